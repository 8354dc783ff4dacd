"""`leaderboard serve`, forked from a process that has imported it already, so that restarts are quick."""

import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import httpx
import psutil

from leaderboard.cli import main
from tests.leaderboard.servers import Server, build_environment, find_free_port

_FORK_CONTEXT = multiprocessing.get_context("forkserver")
# SciPy is imported lazily by the exposure check, which would cost each restarted worker over a second.
_FORK_CONTEXT.set_forkserver_preload(
    [
        __name__,
        "tests.leaderboard.kill_scenarios",
        "alembic.command",
        "leaderboard.serving.server",
        "scipy.sparse.csgraph",
    ]
)


def _run_server(environment, arguments, log_path, prepare):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    descriptor = os.open(log_path, os.O_WRONLY | os.O_APPEND)
    for stream in (sys.stdout, sys.stderr):
        os.dup2(descriptor, stream.fileno())
    if prepare:
        prepare()
    main(["serve", *map(str, arguments)])


class _Process(_FORK_CONTEXT.Process):
    """Adds the methods of `subprocess.Popen` that `Server` uses."""

    def poll(self):
        return self.exitcode

    def wait(self, timeout=None):
        self.join(timeout)
        if self.exitcode is None:
            raise subprocess.TimeoutExpired("serve", timeout)
        return self.exitcode


class ForkedServer(Server):
    """`prepare` is called in the server's process before it starts, to set a limit or install a hook."""

    def __init__(self, settings, *options, workers=2, prepare=None):
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._log = tempfile.NamedTemporaryFile("a")  # noqa: SIM115
        arguments = ["--port", self.port, "--workers", workers, *options]
        self._arguments = (build_environment(settings), arguments, self._log.name, prepare)
        self.start()

    def start(self):
        self.process = _Process(target=_run_server, args=self._arguments)
        self.process.start()

    def restart(self):
        self.kill()
        self.start()
        self.__enter__()

    def kill(self):
        with suppress(psutil.NoSuchProcess):
            workers = self.workers if self.process.is_alive() else []
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.kill()
            wait_until(lambda: not any(map(_is_alive, workers)))
        self.process.wait()

    @property
    def workers(self):
        return psutil.Process(self.process.pid).children()

    def create_client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"The condition is still false after {timeout_seconds} seconds."
        time.sleep(0.02)


def send_run(client, content, task="toy", **options):
    return client.post(
        f"/api/v1/competitions/cup/tasks/{task}/runs", files={"file": ("run.csv", content)}, **options
    )
