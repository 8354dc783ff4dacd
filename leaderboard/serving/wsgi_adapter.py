"""Call a WSGI application for an ASGI request (PEP 3333)."""

import contextvars
import io
import os
import sys
from collections.abc import Container
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment

from werkzeug.wsgi import FileWrapper

CHUNK_BYTES = 256 << 10


def build_environ(scope: dict[str, Any], proxy_ips: Container[str] = ()) -> WSGIEnvironment:
    """Convert an ASGI HTTP `scope` to a WSGI environ with an empty body. `proxy_ips` may set its scheme."""
    host, port = scope["server"] or ("localhost", 80)
    environ: WSGIEnvironment = {
        "REQUEST_METHOD": scope["method"],
        "SCRIPT_NAME": os.environ.get("SCRIPT_NAME", ""),
        "PATH_INFO": scope["path"].encode().decode("latin-1"),
        "QUERY_STRING": scope["query_string"].decode("latin-1"),
        "SERVER_NAME": host,
        "SERVER_PORT": str(port or 0),
        "SERVER_PROTOCOL": f"HTTP/{scope['http_version']}",
        "REMOTE_ADDR": scope["client"][0] if scope["client"] else "",
        "wsgi.version": (1, 0),
        "wsgi.url_scheme": scope["scheme"],
        "wsgi.input": io.BytesIO(),
        "wsgi.errors": sys.stderr,
        "wsgi.multithread": True,
        "wsgi.multiprocess": True,
        "wsgi.run_once": False,
        "wsgi.file_wrapper": lambda file, _size=None: FileWrapper(file, CHUNK_BYTES),
    }
    for name, raw_value in scope["headers"]:
        if b"_" in name:  # X_Forwarded_For would get the same key as the proxy's X-Forwarded-For
            continue
        key, value = name.decode("latin-1").upper().replace("-", "_"), raw_value.decode("latin-1")
        if key not in ("CONTENT_LENGTH", "CONTENT_TYPE"):
            key = f"HTTP_{key}"
        separator = "; " if key == "HTTP_COOKIE" else ","
        environ[key] = environ[key] + separator + value if key in environ else value
    if environ["REMOTE_ADDR"] in proxy_ips and environ.get("HTTP_X_FORWARDED_PROTO") == "https":
        environ["wsgi.url_scheme"] = "https"
    return environ


class WsgiResponse:
    """One call of `app`, whose body is read in chunks. The constructor and `read_chunk` block."""

    def __init__(self, app: WSGIApplication, environ: WSGIEnvironment) -> None:
        self._context = contextvars.Context()  # each chunk may be read on a different thread
        self._body = self._context.run(app, environ, self._start_response)
        self._iterator = self._context.run(iter, self._body)
        self.has_more = True
        self.read_chunk()

    def _start_response(self, status: str, headers: list[tuple[str, str]], _exc_info: object = None) -> Any:
        self.status_code = int(status[:3])
        self.headers = [
            (name.encode("latin-1"), value.encode("latin-1"))
            for name, value in headers
            if name != "Date"  # uvicorn adds one
        ]

    def read_chunk(self) -> None:
        """Set `chunk` to the next `CHUNK_BYTES` or more of the body, or to the remainder."""
        self.chunk = b""
        while self.has_more and len(self.chunk) < CHUNK_BYTES:
            if (data := self._context.run(next, self._iterator, None)) is not None:
                self.chunk += data
                continue
            self.has_more = False
            if hasattr(self._body, "close"):
                self._context.run(self._body.close)
