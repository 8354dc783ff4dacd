"""gunicorn's settings and hooks, for `leaderboard serve` and for gunicorn.conf.py."""

import os

from gunicorn.arbiter import Arbiter
from gunicorn.workers.base import Worker

from leaderboard.mail.sender import start_sender
from leaderboard.serving.site_url import announce_site

bind = "127.0.0.1:8000"
workers = min(os.cpu_count() or 1, 4)
worker_class = "leaderboard.serving.worker.Worker"
timeout = 60
keepalive = 5
preload_app = True
control_socket_disable = True  # all sites of one user would share the socket's path


def when_ready(arbiter: Arbiter) -> None:
    if site := arbiter.app.wsgi().extensions.get("podium"):
        announce_site(site.settings, str(arbiter.LISTENERS[0]))


def post_worker_init(worker: Worker) -> None:
    """Resume the mail outbox without waiting for a request."""
    start_sender(worker.app.wsgi())
