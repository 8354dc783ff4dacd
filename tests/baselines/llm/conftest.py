import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from baselines.llm import endpoint


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PODIUM_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(endpoint.API_KEY_VARIABLE, raising=False)
    monkeypatch.setattr(endpoint, "FIRST_DELAY_SECONDS", 0.001)


class ChatHandler(BaseHTTPRequestHandler):
    """`server.respond` maps a prompt to a reply's text, or to (status, JSON body, headers)."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        prompt = body["messages"][0]["content"]
        self.server.requests.append(
            {**body, "path": self.path, "headers": dict(self.headers), "prompt": prompt}
        )
        response = self.server.respond(prompt)
        if isinstance(response, str):
            response = 200, {"choices": [{"message": {"content": response}, "finish_reason": "stop"}]}, {}
        status, document, headers = response
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *arguments):
        pass


class ChatServer(ThreadingHTTPServer):
    request_queue_size = 64


@pytest.fixture
def server():
    with ChatServer(("127.0.0.1", 0), ChatHandler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
