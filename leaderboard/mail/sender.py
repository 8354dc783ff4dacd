"""A background thread in each web worker that sends queued mail, so that no separate service is needed."""

import atexit
import logging
import threading
from collections.abc import Callable
from functools import partial

from flask import Flask
from sqlalchemy import event
from sqlalchemy.orm import Session, sessionmaker

from leaderboard.core.settings import Settings
from leaderboard.mail.delivery import send_due_mail
from leaderboard.mail.outbox import HAS_QUEUED_MAIL

POLL_INTERVAL_SECONDS = 5
SHUTDOWN_TIMEOUT_SECONDS = 10
_EXTENSION = "podium.mail_sender"

type Step = Callable[[Session, Settings], None]

log = logging.getLogger(__name__)


class MailSender:
    def __init__(self, settings: Settings, sessions: sessionmaker[Session], queue_due_mail: Step) -> None:
        self._settings, self._sessions, self._queue_due_mail = settings, sessions, queue_due_mail
        self._thread: threading.Thread | None = None
        self._start_lock = threading.Lock()
        self._wakeup, self._stopping = threading.Event(), threading.Event()
        event.listen(sessions, "after_commit", self._wake_if_queued)

    def start(self) -> None:
        """Start the thread unless it is running in this process. Threads do not survive a fork."""
        with self._start_lock:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._run, name="mail-sender", daemon=True)
                self._thread.start()
                atexit.register(self._stop, self._thread)

    def _stop(self, thread: threading.Thread) -> None:
        """Wait for the message in progress, which would otherwise be sent again after a restart."""
        self._stopping.set()
        self._wakeup.set()
        thread.join(SHUTDOWN_TIMEOUT_SECONDS)

    def _wake_if_queued(self, db: Session) -> None:
        if db.info.pop(HAS_QUEUED_MAIL, False):
            self._wakeup.set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            self._wakeup.clear()
            for step in (self._queue_due_mail, partial(send_due_mail, should_stop=self._stopping.is_set)):
                try:
                    with self._sessions() as db:
                        step(db, self._settings)
                except Exception as error:  # the thread must outlive a database outage
                    log.error("The outbox could not be processed: %r", getattr(error, "orig", error))
            self._wakeup.wait(POLL_INTERVAL_SECONDS)


def init_app(app: Flask, queue_due_mail: Step) -> None:
    """`queue_due_mail` runs before each poll of the outbox, to queue mail that the passing of time causes."""
    site = app.extensions["podium"]
    if site.settings.sends_mail:
        app.extensions[_EXTENSION] = MailSender(site.settings, site.sessions, queue_due_mail)
        # For a WSGI server that does not call `start_sender`. Tests call `send_due_mail` themselves.
        app.before_request(lambda: None if app.testing else start_sender(app))


def start_sender(app: object) -> None:
    """Call it in each worker process. It does nothing unless `app` is a site with a mail server."""
    if sender := getattr(app, "extensions", {}).get(_EXTENSION):
        sender.start()
