"""Report a port that is in use, for which gunicorn logs a dozen errors and no remedy."""

import errno
import os
import time
lazy import socket

import click

from scorer.errors import InputError

# As long as gunicorn retries, because the workers of a killed server hold its port for a moment.
TIMEOUT_SECONDS = 5.0
_POLL_SECONDS = 0.1


def wait_for_free_port(host: str, port: int, remedy: str) -> None:
    """Raise InputError, ending in `remedy`, if another process keeps listening on `port`."""
    has_inherited_socket = "GUNICORN_PID" in os.environ or "LISTEN_FDS" in os.environ
    if has_inherited_socket or not _is_in_use(host, port):
        return
    click.echo(f"Waiting for port {port} to become free...", err=True)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while _is_in_use(host, port):
        if time.monotonic() >= deadline:
            raise InputError(f"Port {port} is in use, perhaps by another Podium site or demo. {remedy}")
        time.sleep(_POLL_SECONDS)


def _is_in_use(host: str, port: int) -> bool:
    try:
        with socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind((host, port))
    except OSError as error:
        return error.errno == errno.EADDRINUSE  # gunicorn reports any other error
    return False
