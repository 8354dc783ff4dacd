"""A served site with a failing disk, database or mail server, and with a second server."""

import re
import resource
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from sqlalchemy import select

from leaderboard.core.settings import Settings
from leaderboard.mail import delivery, smtp
from leaderboard.models import Run, RunContent
from leaderboard.operations.verification import verify_site
from leaderboard.policy import tokens
from tests.leaderboard.factories import PASSWORD, Site, build_run_csv
from tests.leaderboard.forked_server import ForkedServer, send_run, wait_until
from tests.leaderboard.kill_scenarios import build_numbered_run
from tests.leaderboard.postgresql import PostgreSQL
from tests.leaderboard.raw_http import (
    build_multipart_body,
    build_upload_headers,
    open_connection,
    read_response,
)
from tests.leaderboard.servers import HttpBrowser

only_sqlite = pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)
UNLIMITED = resource.RLIM_INFINITY


def create_open_competition(site, feedback="blind", **rules):
    organizer = site.create_competition()
    site.create_phase(organizer, feedback, **rules)
    member = site.create_team(organizer, "Owls")
    return member, site.create_api_token(member)


def test_two_servers_on_one_database_share_logins_quotas_and_boards(site):
    member, token = create_open_competition(site, "live", max_runs=8)
    with ExitStack() as stack, ThreadPoolExecutor(20) as pool:
        servers = [stack.enter_context(ForkedServer(site.settings)) for _ in range(2)]
        clients = [stack.enter_context(server.create_client(token)) for server in servers]
        browsers = [stack.enter_context(HttpBrowser(server.url)) for server in servers]

        browsers[0].post("/login", email=member.user.email, password=PASSWORD)
        browsers[1].cookies = browsers[0].cookies
        assert browsers[1].get("/account").url.path == "/account"

        for run_index in range(4):
            run = send_run(clients[run_index % 2], build_numbered_run(run_index)).json()["run"]
            board = clients[1 - run_index % 2].get("/api/v1/competitions/cup/tasks/toy/board?runs=all").json()
            assert (board["page"]["total"], run["number"]) == (run_index + 1, run_index + 1)
        browsers[0].post("/c/cup/team", name="Barn owls")
        assert "Barn owls" in browsers[1].get("/c/cup/board").text

        concurrent_statuses = pool.map(
            lambda index: send_run(clients[index % 2], build_numbered_run(index)).status_code, range(4, 24)
        )
        assert Counter(concurrent_statuses) == {201: 4, 409: 16}

        browsers[0].post("/logout")
        assert browsers[1].get("/account").url.path == "/login"
        wrong_credentials = {"email": member.user.email, "password": "a wrong guess"}
        statuses = [
            browsers[index % 2].post("/login", **wrong_credentials).status_code for index in range(12)
        ]
        assert statuses == [401] * 10 + [429] * 2


@only_sqlite
def test_a_full_disk_returns_503_and_the_site_recovers_without_a_restart(site):
    _member, token = create_open_competition(site, max_runs=None)
    stored = []
    with ForkedServer(site.settings) as server, server.create_client(token) as client:
        wait_until(lambda: len(server.workers) == 2)

        def limit_file_size(size):
            for worker in server.workers:
                worker.rlimit(resource.RLIMIT_FSIZE, (size, UNLIMITED))

        limit_file_size((site.settings.home / "podium.sqlite3-wal").stat().st_size + 200_000)
        for run_index in range(100):
            if (response := send_run(client, build_numbered_run(run_index))).status_code != 201:
                break
            stored.append(build_numbered_run(run_index))
        assert (response.status_code, "disk space" in response.json()["message"]) == (503, True)
        assert client.get("/c/cup/").status_code == 200

        large = send_run(client, build_run_csv() + b"\n" * 20_000_000)  # too large even to receive
        assert (large.status_code, "out of disk space" in large.json()["message"]) == (503, True)

        limit_file_size(UNLIMITED)
        assert send_run(client, build_numbered_run(run_index)).json()["run"]["number"] == len(stored) + 1
    assert site.db.scalars(select(RunContent.content).order_by(RunContent.run_id)).all() == [
        *stored,
        build_numbered_run(run_index),
    ]
    assert stored
    assert verify_site(site.db).errors == []


def test_a_postgresql_crash_returns_503_and_the_site_recovers_without_a_restart(tmp_path):
    with ExitStack() as stack:
        database = PostgreSQL(fsync="off")
        stack.callback(database.remove)
        settings = Settings.model_construct(home=tmp_path, database_url=database.create_database())
        site = Site(settings)
        _member, token = create_open_competition(site)
        site.close()
        server = stack.enter_context(ForkedServer(settings, workers=1))
        client = stack.enter_context(server.create_client(token))
        assert send_run(client, build_run_csv([1])).status_code == 201

        database.stop()
        try:
            for response in (
                send_run(client, build_run_csv([2])),
                client.get("/c/cup/"),
                client.get("/healthz"),
            ):
                assert (response.status_code, "cannot use its database" in response.text) == (503, True)
        finally:
            database.start()
        assert send_run(client, build_run_csv([2])).json()["run"]["number"] == 2

        database.stop()
        database.start()  # between requests, so the pool still holds closed connections
        assert send_run(client, build_run_csv([3])).json()["run"]["number"] == 3
        assert (site.count_rows(Run), verify_site(site.db).errors) == (3, [])
        site.close()


@only_sqlite
def test_sigterm_waits_for_an_upload_in_progress(site):
    _member, token = create_open_competition(site)
    body = build_multipart_body(build_run_csv())
    with ForkedServer(site.settings, workers=1) as server, server.create_client() as client:
        upload = open_connection(server.port, build_upload_headers(len(body), token) + body[:50])
        idle_connection = open_connection(server.port, b"")
        client.get("/healthz", headers={"Connection": "close"})  # by now the worker has both connections
        server.process.terminate()
        with idle_connection:
            assert idle_connection.recv(1) == b""  # the shutdown has begun
        upload.sendall(body[50:])
        assert read_response(upload)[0] == 201
        assert server.process.wait(60) == 0


def extend_smtp_timeouts():
    smtp.TIMEOUT_SECONDS = delivery.PROBE_TIMEOUT_SECONDS = 600


@only_sqlite
def test_an_unresponsive_mail_server_blocks_no_upload(new_site):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(12) as pool:
        listener.settimeout(60)
        options = {"smtp_host": "127.0.0.1", "smtp_port": listener.getsockname()[1], "smtp_security": "none"}
        site = new_site(url="http://localhost", mail_from="podium@example.org", **options)
        _member, token = create_open_competition(site)
        emails = [site.create_user(f"person{run_index}").email for run_index in range(12)]
        server = ForkedServer(site.settings, workers=1, prepare=extend_smtp_timeouts)
        with server, server.create_client(token) as client, HttpBrowser(server.url) as browser:
            futures = [pool.submit(browser.post, "/forgot", email=email) for email in emails]
            # One for each request, which is more than the server has database connections, and the sender's.
            connections = [listener.accept()[0] for _ in range(len(emails) + 1)]
            assert send_run(client, build_run_csv()).status_code == 201
            for connection in connections:
                connection.close()
            for response in futures:
                assert "no mail has been sent yet" in response.result().text


@only_sqlite
def test_the_log_has_a_line_for_each_upload_and_no_secret(site, tmp_path):
    member, token = create_open_competition(site, max_runs=1)
    link_file = tmp_path / "link"
    server = ForkedServer(site.settings, "--link-file", link_file, prepare=break_link_lookup)
    with server, server.create_client(token) as client, HttpBrowser(server.url) as browser:
        for content in (
            build_run_csv(),
            build_run_csv(),
            build_run_csv([1]),
            b"id,label\nforged\nRun stored,line\n",
        ):
            send_run(client, content)
        browser.post("/login", email=member.user.email, password=PASSWORD)
        link = link_file.read_text().strip()
        assert browser.get(link).status_code == 500
        log = server.output
    lines = re.findall(r"\] Run (stored|sent again|refused): place=cup/toy/blind team=1 (.*)", log)
    assert [outcome for outcome, _ in lines] == ["stored", "sent again", "refused", "refused"]
    assert f"sha256={site.db.get(Run, 1).sha256}" in lines[0][1]
    assert "no runs left" in lines[2][1]
    assert "Exception on /invitation/[secret]" in log
    assert not any(secret in log for secret in (token, PASSWORD, link.rpartition("/")[2]))
    assert link_file.stat().st_mode & 0o077 == 0


def break_link_lookup():
    tokens.get_link_token = lambda _db, secret, *_: int(secret)  # its traceback quotes the secret
