"""The files in deploy/, and the page that explains them."""

import re
import shlex
import socket
import ssl
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
from dotenv import dotenv_values

from leaderboard.commands.serve import serve_site
from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run
from leaderboard.policy import rate_limits
from tests import requirements
from tests.leaderboard.factories import PASSWORD, Site, build_run_csv
from tests.leaderboard.forked_server import ForkedServer, send_run, wait_until
from tests.leaderboard.raw_http import build_multipart_body, build_upload_headers, read_response
from tests.leaderboard.servers import REPOSITORY_ROOT, find_free_port

DEPLOY = REPOSITORY_ROOT / "deploy"
MAIN_CONFIG = """
daemon off;
master_process off;
pid {directory}/pid;
error_log {directory}/error.log;
events {{}}
http {{
    client_body_temp_path {directory}/body; proxy_temp_path {directory}/proxy;
    fastcgi_temp_path {directory}/a; uwsgi_temp_path {directory}/b; scgi_temp_path {directory}/c;
    include {directory}/podium.conf;
}}
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_nginx(directory, site_port, http_port, https_port):
    """deploy/nginx.conf with only its ports and paths changed. Yields a TLS context that trusts it."""
    program = requirements.require_program("nginx", "/usr/sbin:/usr/bin:/usr/local/bin:/opt/homebrew/bin")
    certificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=podium-test"
    files = "-keyout privkey.pem -out fullchain.pem -addext subjectAltName=IP:127.0.0.1"
    command = [requirements.require_program("openssl"), *certificate.split(), *files.split()]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    config = re.sub(r" *listen \[::\].*\n", "", (DEPLOY / "nginx.conf").read_text())
    for original, replacement in {
        "listen 80;": f"listen 127.0.0.1:{http_port};",
        "listen 443 ": f"listen 127.0.0.1:{https_port} ",
        "127.0.0.1:8000;": f"127.0.0.1:{site_port};",
        "/etc/letsencrypt/live/tasks.example.org": str(directory),
        "/var/log/nginx": str(directory),
    }.items():
        assert original in config
        config = config.replace(original, replacement)
    (directory / "podium.conf").write_text(config)
    (directory / "nginx.conf").write_text(MAIN_CONFIG.format(directory=directory))
    with subprocess.Popen(
        [program, "-e", directory / "error.log", "-c", directory / "nginx.conf"]
    ) as process:
        try:
            wait_until(lambda: process.poll() is not None or is_listening(https_port))
            assert process.poll() is None, (directory / "error.log").read_text()
            yield ssl.create_default_context(cafile=directory / "fullchain.pem")
        finally:
            process.terminate()


class ProxiedSite:
    """A site behind nginx, with the settings of deploy/podium.env."""

    def __init__(self, site, server, directory, http_port, https_port, tls_context):
        self.site, self.server, self.directory, self.tls_context = site, server, directory, tls_context
        self.http_port, self.https_port = http_port, https_port
        self.organizer = site.create_competition()
        self.phase = site.create_phase(self.organizer)
        self.member = site.create_team(self.organizer, "Owls")
        self.token = site.create_api_token(self.member)

    def create_client(self, ip_address="127.0.0.1", **headers):
        transport = httpx.HTTPTransport(verify=self.tls_context, local_address=ip_address)
        return httpx.Client(
            base_url=self.site.settings.url, transport=transport, headers=headers, timeout=60, trust_env=False
        )

    def open_tls_connection(self, data):
        plain = socket.create_connection(("127.0.0.1", self.https_port), timeout=60)
        connection = self.tls_context.wrap_socket(plain, server_hostname="127.0.0.1")
        connection.sendall(data)
        return connection


@pytest.fixture
def proxied(tmp_path):
    http_port, https_port = find_free_port(), find_free_port()
    proxies = int(dotenv_values(DEPLOY / "podium.env")["PODIUM_PROXIES"])
    url = f"https://127.0.0.1:{https_port}"
    site = Site(Settings.model_construct(home=tmp_path / "home", url=url, proxies=proxies))
    with (
        ForkedServer(site.settings, "--link-file", tmp_path / "link", workers=1) as server,
        run_nginx(tmp_path, server.port, http_port, https_port) as tls_context,
    ):
        yield ProxiedSite(site, server, tmp_path, http_port, https_port, tls_context)
    site.close()


def post_form(client, url, **fields):
    token = re.search(r'name="csrf_token"[^>]*value="([^"]+)"', client.get(url).text)[1]
    return client.post(url, data=fields | {"csrf_token": token})


def test_the_first_organizer_signs_up_over_https_and_no_log_keeps_the_link(proxied):
    link = (proxied.directory / "link").read_text().strip()
    path = httpx.URL(link).path
    with proxied.create_client(Referer=link) as client:
        plain = httpx.get(f"http://127.0.0.1:{proxied.http_port}{path}", trust_env=False)
        assert plain.headers["Location"] == f"https://tasks.example.org{path}"
        assert "max-age" in client.get("/healthz").headers["Strict-Transport-Security"]
        signed_up = post_form(
            client, f"/signup?next={path}", name="A", email="a@example.org", password=PASSWORD
        )
        assert "Secure" in signed_up.headers["Set-Cookie"]
        assert post_form(client, link).is_redirect
        assert client.get("/new").status_code == 200
        proxied.server.kill()
        assert client.get(link).status_code == 502
    wait_until(lambda: " 502 " in (proxied.directory / "podium.log").read_text())
    logs = "".join(file.read_text() for file in proxied.directory.glob("*.log")) + proxied.server.output
    assert '"POST /invitation/[secret]" 303' in logs
    assert path.rpartition("/")[2] not in logs


def test_behind_nginx_arrival_decides_lateness_and_no_header_changes_it(proxied):
    body, late_body = build_multipart_body(build_run_csv([1])), build_multipart_body(build_run_csv([2]))
    on_time = proxied.open_tls_connection(build_upload_headers(len(body), proxied.token) + body[:40])
    incomplete_headers = proxied.open_tls_connection(build_upload_headers(len(late_body), proxied.token)[:-2])
    with proxied.create_client() as client:
        client.get("/healthz")  # the only worker has now received the first request's headers
    with write_transaction(proxied.site.db):
        deadline = proxied.phase.closes_at = clock.now()
    on_time.sendall(body[40:])
    incomplete_headers.sendall(b"\r\n" + late_body)
    assert (read_response(on_time)[0], read_response(incomplete_headers)[0]) == (201, 409)
    assert proxied.site.db.get(Run, 1).received_at < deadline

    early = deadline - timedelta(minutes=1)
    forged_headers = {"X-Request-Start": f"t={early.timestamp()}", "podium.arrived_at": early.isoformat()}
    with proxied.create_client(Authorization=f"Bearer {proxied.token}", **forged_headers) as client:
        assert "closed on" in send_run(client, build_run_csv([3])).json()["message"]


def test_behind_nginx_rate_limits_use_the_clients_ip_address(proxied):
    wrong_login = {"email": proxied.member.user.email, "password": "a wrong guess"}
    statuses = []
    for attempt in range(rate_limits.LOGINS_BY_ACCOUNT_AND_IP.max_attempts + 1):
        with proxied.create_client("127.0.0.2", **{"X-Forwarded-For": f"192.0.2.{attempt}"}) as client:
            statuses.append(post_form(client, "/login", **wrong_login).status_code)
    assert statuses == [401] * 10 + [429]
    with proxied.create_client("127.0.0.3") as owner:
        assert post_form(owner, "/login", **wrong_login | {"password": PASSWORD}).is_redirect


def test_behind_nginx_a_large_run_is_accepted_and_a_rejected_one_gets_the_sites_message(proxied):
    large = build_run_csv() + b" " * (5 << 20)
    with (
        proxied.create_client(Authorization=f"Bearer {proxied.token}") as team,
        proxied.create_client() as anonymous,
    ):
        assert send_run(team, large).status_code == 201
        assert "limit of 64 MiB" in send_run(team, large * 13).json()["message"]
        assert "Log in" in send_run(anonymous, large).json()["message"]


def test_systemd_accepts_the_units_and_podium_their_options(tmp_path):
    bin_directory = Path(sys.executable).parent
    for unit in DEPLOY.glob("podium*.[st]*"):
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/podium/bin", str(bin_directory)))
    command = [requirements.require_program("systemd-analyze"), "verify", *sorted(tmp_path.iterdir())]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (len(command), result.returncode, "podium" in result.stderr) == (5, 0, False), result.stderr
    options = re.search(r"leaderboard serve (.*)", (DEPLOY / "podium.service").read_text())[1]
    port = serve_site.make_context("serve", shlex.split(options)).params["port"]
    assert f"proxy_pass http://127.0.0.1:{port};" in (DEPLOY / "nginx.conf").read_text()


def test_every_setting_is_documented_and_no_other():
    settings = {f"PODIUM_{name.upper()}" for name in Settings.model_fields}
    page = (REPOSITORY_ROOT / "docs/deployment.md").read_text()
    assert set(re.findall(r"^\| `(PODIUM_\w+)` \|", page, re.MULTILINE)) == settings
    assert set(re.findall(r"PODIUM_\w+", (DEPLOY / "podium.env").read_text())) <= settings
