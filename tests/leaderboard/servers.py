"""Real gunicorn and SMTP servers on loopback."""

import email
import email.policy
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
from aiosmtpd.controller import Controller

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def build_environment(settings):
    """Return the environment variables that give a new process these `settings`."""
    values = settings.model_dump(exclude_defaults=True) if settings else {}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("PODIUM_")}
    inherited["PODIUM_PROGRESS_SECONDS"] = "3600"  # on a busy machine, any page could become a job
    return inherited | {f"PODIUM_{name.upper()}": str(value) for name, value in values.items()}


class Server:
    """`python ARGUMENTS`, serving on `port` in a process group of its own."""

    def __init__(self, settings, port, *arguments, python=sys.executable, cwd=REPOSITORY_ROOT):
        self.url = f"http://127.0.0.1:{port}"
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        self.process = subprocess.Popen(
            [python, *map(str, arguments)],
            env=build_environment(settings),
            cwd=cwd,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
        )

    @property
    def output(self):
        return Path(self._log.name).read_text()

    def __enter__(self):
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/healthz", trust_env=False).is_success:
                    return self
            time.sleep(0.1)
        self.kill()
        raise AssertionError(f"The server did not start:\n{self.output}")

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def __exit__(self, *_):
        self.kill()
        self._log.close()


def start_server(settings, workers=2, port=None):
    port = port or find_free_port()
    return Server(settings, port, "-m", "leaderboard", "serve", "--port", port, "--workers", workers)


def start_wsgi_server(settings, workers=2, app="wsgi:app"):
    port = find_free_port()
    options = ["--bind", f"127.0.0.1:{port}", "--workers", workers]
    return Server(settings, port, "-m", "gunicorn", *options, app)


class HttpBrowser(httpx.Client):
    """Posts forms over real HTTP. A bytes value is sent as a file."""

    def __init__(self, url):
        super().__init__(base_url=url, follow_redirects=True, timeout=120, trust_env=False)
        self._session_lock = threading.Lock()

    def post(self, url, **fields):
        with self._session_lock:
            token = re.search(r'name="csrf_token"[^>]*value="([^"]+)"', self.get("/login").text)[1]
        files = {
            name: ("run.csv", fields.pop(name)) for name in list(fields) if isinstance(fields[name], bytes)
        }
        return super().post(url, data=fields | {"csrf_token": token}, files=files or None)


class Mailbox:
    def __init__(self):
        self.messages = []
        self.port = find_free_port()

    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.messages.append((envelope.rcpt_tos, message))
        return "250 OK"

    def get_messages(self, recipient):
        return [message for recipients, message in self.messages if recipient in recipients]

    def get_last_link(self, recipient):
        return re.search(r"http\S+", self.get_messages(recipient)[-1].get_content())[0]

    def build_smtp_settings(self, url="http://localhost"):
        smtp = {"smtp_host": "127.0.0.1", "smtp_port": self.port, "smtp_security": "none"}
        return smtp | {"url": url, "mail_from": "podium@example.org"}


@contextmanager
def run_smtp_server():
    mailbox = Mailbox()
    controller = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port, ready_timeout=60)
    controller.start()
    try:
        yield mailbox
    finally:
        controller.stop()
