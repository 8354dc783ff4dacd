from flask import Flask, Response
from werkzeug import Request

from leaderboard.serving.wsgi_adapter import CHUNK_BYTES, WsgiResponse, build_environ


def build_scope(path="/", headers=()):
    return {
        "method": "GET",
        "scheme": "http",
        "http_version": "1.1",
        "path": path,
        "query_string": b"q=%E0%B7%81",
        "headers": headers,
        "server": ("127.0.0.1", 8000),
        "client": ("127.0.0.2", 50000),
    }


def test_the_environ_preserves_unicode_paths_and_repeated_headers():
    headers = [(b"cookie", b"a=1"), (b"cookie", b"b=2"), (b"accept", b"text/csv"), (b"accept", b"*/*")]
    request = Request(build_environ(build_scope("/c/කප්", headers)))
    assert (request.path, request.args["q"], request.remote_addr) == ("/c/කප්", "ශ", "127.0.0.2")
    assert (request.cookies.to_dict(), request.headers["Accept"]) == ({"a": "1", "b": "2"}, "text/csv,*/*")


def test_a_header_with_underscores_cannot_extend_the_proxys_header():
    headers = [(b"x-forwarded-for", b"192.0.2.1"), (b"x_forwarded_for", b"192.0.2.2")]
    assert build_environ(build_scope(headers=headers))["HTTP_X_FORWARDED_FOR"] == "192.0.2.1"


def test_only_a_trusted_proxy_sets_the_scheme():
    scope = build_scope(headers=[(b"x-forwarded-proto", b"https")])
    assert build_environ(scope, ["127.0.0.2"])["wsgi.url_scheme"] == "https"
    assert build_environ(scope, ["127.0.0.1"])["wsgi.url_scheme"] == "http"


def test_a_streamed_body_is_read_in_chunks_and_closed_once():
    app, closings = Flask(__name__), []

    @app.get("/")
    def stream_body():
        response = Response(iter([b"a" * CHUNK_BYTES, b"b", b"", b"c"]), status=201)
        response.call_on_close(lambda: closings.append(True))
        return response

    response = WsgiResponse(app, build_environ(build_scope()))
    assert (response.status_code, len(response.chunk), response.has_more) == (201, CHUNK_BYTES, True)
    response.read_chunk()
    assert (response.chunk, response.has_more, closings) == (b"bc", False, [True])
