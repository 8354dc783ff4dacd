"""The server's timeouts and size limits, under clients that are slow or send too much."""

import gzip
import io
import os
import resource
import signal
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import pytest

from leaderboard.core.settings import Settings
from leaderboard.models import Run
from leaderboard.policy.viewer import Viewer
from leaderboard.serving import gateway, timeouts
from tests.leaderboard.factories import PASSWORD, Site, build_run_csv
from tests.leaderboard.forked_server import ForkedServer, send_run, wait_until
from tests.leaderboard.raw_http import (
    MULTIPART_TYPE,
    RUNS_PATH,
    build_multipart_body,
    build_upload_headers,
    open_connection,
    read_response,
)
from tests.leaderboard.servers import HttpBrowser

MIB = 1 << 20


@pytest.fixture
def site(tmp_path):
    site = Site(Settings.model_construct(home=tmp_path))
    site.organizer = site.create_competition()
    site.create_phase(site.organizer)
    site.member = site.create_team(site.organizer, "Owls")
    site.token = site.create_api_token(site.member)
    yield site
    site.close()


def build_large_download_request(site, client):
    """Upload a run far larger than a socket's buffers, and return the request that downloads it."""
    run_id = send_run(client, build_run_csv([9]) + b" " * 12 * MIB).json()["run"]["id"]
    head = f"GET /api/v1/competitions/cup/runs/{run_id}/file HTTP/1.1\r\nHost: localhost\r\n"
    return f"{head}Authorization: Bearer {site.token}\r\n\r\n".encode()


def test_more_slow_clients_than_threads_block_no_other_request(site):
    body, client_count = build_multipart_body(build_run_csv([1])), gateway.THREAD_COUNT + 10
    request_prefixes = [
        b"",
        b"GET /healthz HTTP/1.1\r\nHost: local",
        b"GET /healthz HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",  # the client never closes
        build_upload_headers(50 * MIB, site.token) + body[:50],
        build_upload_headers(None, site.token) + b"ff\r\n",
        build_upload_headers(len(body), site.token) + body[:50],
    ]
    with (
        ForkedServer(site.settings, workers=1) as server,
        server.create_client(site.token) as client,
        ExitStack() as stack,
    ):
        connections = [
            stack.enter_context(open_connection(server.port, data))
            for data in request_prefixes
            for _ in range(client_count)
        ]
        assert send_run(client, build_run_csv()).status_code == 201
        assert client.get("/c/cup/board").status_code == 200
        connections[-1].sendall(body[50:])
        assert read_response(connections[-1])[0] == 201
    assert site.count_rows(Run) == 2


def _shorten_timeouts():
    timeouts.HEADER_TIMEOUT_SECONDS = timeouts.WRITE_TIMEOUT_SECONDS = 2
    gateway.UPLOAD_GRACE_PERIOD, gateway.MIN_BYTES_PER_SECOND = timedelta(seconds=2), 1 << 40
    gateway.LINGER_SECONDS = 0.1


def test_stalled_clients_are_disconnected_and_store_nothing(site):
    body = build_multipart_body(build_run_csv())
    with ForkedServer(site.settings, workers=1, prepare=_shorten_timeouts) as server:
        with server.create_client(site.token) as client:
            request = build_large_download_request(site, client)
        with (
            open_connection(server.port, b"GET /healthz HT") as header,
            open_connection(server.port, request) as reader,
        ):
            status, message = read_response(
                open_connection(server.port, build_upload_headers(len(body), site.token) + body[:-20])
            )
            assert (status, "nothing was stored" in message) == (408, True)
            assert header.recv(1) == b""
            assert reader.recv(12) == b"HTTP/1.1 200"
            (worker,) = server.workers
            wait_until(
                lambda: all(connection.status != "ESTABLISHED" for connection in worker.net_connections())
            )
    assert site.count_rows(Run) == 1


def test_a_large_body_is_rejected_unread_unless_its_sender_is_authorized(site):
    outsider_token = site.create_api_token(Viewer(site.organizer.competition, site.create_user("nobody")))
    with ForkedServer(site.settings, workers=1) as server:

        def send_headers(*arguments, **options):
            """Return the status of a request whose body is never sent."""
            return read_response(open_connection(server.port, build_upload_headers(*arguments, **options)))[0]

        assert send_headers(60 * MIB) == send_headers(None) == send_headers(60 * MIB, "a wrong token") == 401
        assert send_headers(60 * MIB, outsider_token) == 403
        assert send_headers(65 * MIB, site.token) == send_headers(3 * MIB, path="/login") == 413
        for path in ("/import", "/c/cup/manage/new-task/zip"):
            assert send_headers(500 * MIB, path=path) == 401
        with HttpBrowser(server.url) as browser:
            browser.post("/login", email=site.member.user.email, password=PASSWORD)
            cookie = {"Cookie": f"podium={browser.cookies['podium']}"}
            assert send_headers(500 * MIB, path="/import", **cookie) == 403
            large_run = build_run_csv() + b" " * 3 * MIB
            assert "valid and stored" in browser.post("/c/cup/submit/toy", file=large_run).text
            assert "limit of 64 MiB" in browser.post("/c/cup/submit/toy", file=b" " * 65 * MIB).text


def test_a_chunked_body_is_accepted_up_to_the_limit(site):
    with ForkedServer(site.settings, workers=1) as server, server.create_client(site.token) as client:
        client.headers["Content-Type"] = MULTIPART_TYPE
        body = build_multipart_body(build_run_csv())
        assert client.post(RUNS_PATH, content=iter([body])).status_code == 201
        assert client.post(RUNS_PATH, content=(b" " * MIB for _ in range(80))).status_code == 413


def _shorten_header_and_read_timeouts():
    timeouts.HEADER_TIMEOUT_SECONDS, gateway.READ_TIMEOUT_SECONDS = 1, 4


def test_the_header_timeout_applies_to_each_request_and_the_read_timeout_to_its_body(site):
    body = build_multipart_body(build_run_csv())
    prefix = build_upload_headers(len(body), site.token) + body[:-20]
    with ForkedServer(site.settings, workers=1, prepare=_shorten_header_and_read_timeouts) as server:
        slow, stalled = open_connection(server.port, prefix), open_connection(server.port, prefix)
        with open_connection(server.port, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n") as reused:
            assert read_response(reused.dup())[0] == 200
            reused.sendall(b"GET /healthz HT")
            assert reused.recv(1) == b""
        slow.sendall(body[-20:])  # more than the header timeout after its headers
        assert (read_response(slow)[0], read_response(stalled)[0]) == (201, 408)


def test_an_upload_in_progress_completes_during_a_graceful_shutdown(site):
    body = build_multipart_body(build_run_csv())
    with ForkedServer(site.settings, workers=1) as server:
        upload = open_connection(server.port, build_upload_headers(len(body), site.token) + body[:-20])
        with server.create_client() as client:
            client.get("/healthz")  # the only worker has now received the upload's headers
        (worker,) = server.workers
        server.process.terminate()
        wait_until(lambda: all(connection.status != "LISTEN" for connection in worker.net_connections()))
        upload.sendall(body[-20:])
        assert read_response(upload)[0] == 201
        assert server.process.wait(60) == 0
        assert "ERROR" not in server.output


def test_an_interrupted_server_drops_an_upload_so_that_the_client_retries(site):
    body = build_multipart_body(build_run_csv())
    with ForkedServer(site.settings, workers=1) as server:
        upload = open_connection(server.port, build_upload_headers(len(body), site.token) + body[:-20])
        with server.create_client() as client:
            redirect = client.get("/api/v1", headers={"X-Forwarded-Proto": "https"})
        assert redirect.headers["Location"].startswith("https://")
        os.kill(server.process.pid, signal.SIGINT)
        with pytest.raises(ConnectionError):
            read_response(upload)
        assert server.process.wait(60) == 0
        assert "ERROR" not in server.output and "Traceback" not in server.output


def test_a_request_with_two_body_framings_is_rejected(site):
    body = build_multipart_body(build_run_csv())
    headers = build_upload_headers(None, site.token, **{"Content-Length": 4})
    with ForkedServer(site.settings, workers=1) as server:
        upload = open_connection(server.port, headers + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
        assert read_response(upload)[0] == 400
    assert site.count_rows(Run) == 0


def build_zip(members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        for name, chunks in members.items():
            with file.open(name, "w") as member:
                member.writelines(chunks)
    return archive.getvalue()


def test_zip_bombs_and_oversized_files_are_rejected_under_a_memory_limit(site):
    bomb = build_zip({"run.csv": [b"t00,HOF\n" * (MIB // 8)] * 400})
    understated = bomb.replace((400 * MIB).to_bytes(4, "little"), (400).to_bytes(4, "little"))
    files = [
        bomb,
        understated,
        build_zip({"inner.zip": [bomb]}),
        gzip.compress(b"0" * MIB) * 1000,
        build_zip({"run.csv": [b"a,b\n" * (MIB // 4)] * 15}),
        build_zip({"run.csv": [b"," * MIB] * 15}),
        build_zip({"run.json": [b"[", *[b"{}," * (MIB // 3)] * 15, b"{}]"]}),
        b"[" * MIB,
        b"t00,HOF\n" * (60 * MIB // 8),
    ]
    with ForkedServer(site.settings, workers=1) as server, server.create_client(site.token) as client:
        assert send_run(client, build_run_csv()).status_code == 201
        (worker,) = server.workers
        memory_limit = worker.memory_info().data + 600 * MIB
        worker.rlimit(resource.RLIMIT_DATA, (memory_limit, memory_limit))
        with ThreadPoolExecutor(len(files)) as pool:
            responses = list(pool.map(lambda content: send_run(client, content), files * 2))
        assert [response.status_code for response in responses] == [422] * len(responses), server.output
        assert send_run(client, build_run_csv([1])).status_code == 201
        assert server.workers == [worker]
