"""Defaults of gunicorn, PostgreSQL and the shell that Podium must not depend on."""

import re
import socket
import socketserver
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import psycopg
import pytest
from sqlalchemy import text

from leaderboard.client import Client, Unreachable
from leaderboard.core import clock
from leaderboard.core.settings import Settings
from leaderboard.database.connection import open_session
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run, SiteValue
from scorer.errors import InputError
from tests.leaderboard.factories import Site, build_run_csv
from tests.leaderboard.forked_server import send_run
from tests.leaderboard.raw_http import build_multipart_body, build_upload_headers, read_response
from tests.leaderboard.servers import REPOSITORY_ROOT, build_environment, find_free_port, start_wsgi_server


def run_python(settings, *arguments, cwd=REPOSITORY_ROOT):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=build_environment(settings), cwd=cwd, capture_output=True, text=True, timeout=120
    )


@pytest.fixture
def sqlite_site(tmp_path):
    with closing(Site(Settings.model_construct(home=tmp_path / "home"))) as site:
        yield site


def test_plain_gunicorn_timestamps_an_upload_while_a_slow_one_is_arriving(sqlite_site):
    organizer = sqlite_site.create_competition()
    sqlite_site.create_phase(organizer)
    token = sqlite_site.create_api_token(sqlite_site.create_team(organizer, "Owls"))
    body, headers = build_multipart_body(build_run_csv([1])), {"Authorization": f"Bearer {token}"}
    with (
        start_wsgi_server(sqlite_site.settings, workers=1) as server,
        socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60) as slow_upload,
        httpx.Client(base_url=server.url, headers=headers, timeout=20, trust_env=False) as client,
    ):
        slow_upload.sendall(build_upload_headers(len(body), token) + body[:40])
        assert send_run(client, build_run_csv([2])).status_code == 201
        completed_at = clock.now()
        slow_upload.sendall(body[40:])
        assert read_response(slow_upload)[0] == 201
    assert sqlite_site.db.get(Run, 2).received_at < completed_at


def test_plain_gunicorn_prints_the_first_link_and_commands_use_its_port(sqlite_site):
    user = sqlite_site.create_user("ada")
    with start_wsgi_server(sqlite_site.settings, workers=1) as server:
        first_link = re.search(r"first organizer: (\S+)", server.output)[1]
        reset_link = run_python(
            sqlite_site.settings, "-m", "leaderboard", "reset-link", user.email
        ).stdout.strip()
        for link in (first_link, reset_link):
            assert link.startswith(f"{server.url}/")
            assert httpx.get(link, trust_env=False, follow_redirects=True).is_success


def test_gunicorn_without_the_settings_fails_to_start(sqlite_site, tmp_path):
    options = ["--pythonpath", REPOSITORY_ROOT, "--bind", f"127.0.0.1:{find_free_port()}", "--preload"]
    result = run_python(sqlite_site.settings, "-m", "gunicorn", *options, "wsgi:app", cwd=tmp_path)
    assert result.returncode == 1
    assert "-c python:leaderboard.gunicorn_config" in result.stderr


def test_moving_to_postgresql_without_its_driver_names_the_extra(sqlite_site):
    code = "import sys; sys.modules['psycopg'] = None; from leaderboard.cli import main; main()"
    url = f"postgresql://127.0.0.1:{find_free_port()}/podium"
    result = run_python(sqlite_site.settings, "-c", code, "move", url)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert "pip install '.[postgresql]'" in result.stderr


def create_database(postgresql, server_default):
    url = postgresql.create_database()
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {server_default}")
    settings = Settings.model_construct(database_url=url)
    Site(settings).close()
    return settings


@pytest.mark.parametrize("isolation_level", ["repeatable read", "serializable"])
def test_a_waiting_writer_sees_the_previous_writers_rows(postgresql, isolation_level):
    settings = create_database(postgresql, f"default_transaction_isolation = '{isolation_level}'")

    def read_as_next_writer():
        with open_session(settings) as db, write_transaction(db):
            return db.scalar(text("SELECT value FROM site_values WHERE key = 'quota'"))

    with ThreadPoolExecutor() as pool, open_session(settings) as db:
        with write_transaction(db):
            db.add(SiteValue(key="quota", value="used"))
            value = pool.submit(read_as_next_writer)
            while not value.done() and not db.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted")):
                time.sleep(0.01)
        assert value.result() == "used"


@pytest.mark.parametrize(("server_default", "expected"), [("off", "on"), ("remote_apply", "remote_apply")])
def test_commits_are_synchronous_whatever_the_servers_default(postgresql, server_default, expected):
    with open_session(create_database(postgresql, f"synchronous_commit = {server_default}")) as db:
        assert db.scalar(text("SHOW synchronous_commit")) == expected


@contextmanager
def run_socks_proxy(monkeypatch, greeting=b"\x05\x00"):
    """A SOCKS5 proxy that responds to each HTTP request itself. Yields the requested host names."""
    hosts = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(3)
            self.wfile.write(greeting)
            if request := self.rfile.read(5):
                hosts.append(self.rfile.read(request[4] + 2)[:-2].decode())
                self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
                while self.rfile.readline().strip():
                    pass
                self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"name": "Ada"}')

    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("all_proxy", f"socks5h://127.0.0.1:{server.server_address[1]}")
        monkeypatch.setenv("http_proxy", "")
        try:
            yield hosts
        finally:
            server.shutdown()


def test_the_client_uses_a_socks_proxy(monkeypatch):
    with run_socks_proxy(monkeypatch) as hosts:
        assert Client("http://podium.invalid", "token").me() == {"name": "Ada"}
    assert hosts == ["podium.invalid"]


def test_a_malformed_socks_reply_raises_unreachable(monkeypatch):
    with run_socks_proxy(monkeypatch, greeting=b"??"), pytest.raises(Unreachable, match="Malformed reply"):
        Client("http://podium.invalid", "token", retry_delays=()).me()


@pytest.mark.parametrize("scheme", ["socks", "socks4"])
def test_an_unsupported_proxy_scheme_raises_an_input_error(monkeypatch, scheme):
    monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{find_free_port()}")
    with pytest.raises(InputError, match=r"ALL_PROXY must start with.*socks5://"):
        Client("http://podium.invalid", "token")
