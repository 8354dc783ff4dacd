"""Track the uploads that a process is receiving or scoring, so that a release can wait for them.

An upload costs one dictionary entry. Only while one is older than `PUBLISH_AFTER_SECONDS` does a background
thread write the process's earliest arrival time to the database, where every worker and machine reads it.
"""

import logging
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from wsgiref.types import StartResponse

from flask import Flask
from sqlalchemy import delete, or_, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session
from werkzeug.exceptions import HTTPException

from leaderboard.core import clock
from leaderboard.core.errors import ServiceUnavailable
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition
from leaderboard.models.runs import PendingUpload

log = logging.getLogger(__name__)

_IS_TRACKED = "podium.is_tracked"  # a key of the WSGI environment
_EXTENSION = "pending_uploads"

POLL_SECONDS = 0.25
PUBLISH_AFTER_SECONDS = 0.5
# An unfinished upload of this age is in the database. The margin covers a busy writer and clock skew.
PUBLICATION_DELAY = timedelta(seconds=2)
# The rows of a killed process expire. A running process renews its rows.
ROW_LIFETIME = timedelta(seconds=15)
RENEWAL_SECONDS = 3


class _Request(NamedTuple):
    path: str
    arrived_at: datetime
    monotonic_start: float


class UploadTracker:
    def __init__(self, app: Flask) -> None:
        self._app = app
        self._lock = threading.Lock()
        self._requests: dict[object, _Request] = {}
        self._is_publishing = False

    @contextmanager
    def track_request(self, environ: dict[str, Any], arrived_at: datetime) -> Iterator[None]:
        """Count a POST as pending until the outermost such block ends."""
        if environ["REQUEST_METHOD"] != "POST" or _IS_TRACKED in environ:
            yield
            return
        environ[_IS_TRACKED], key = True, object()
        with self._lock:
            self._requests[key] = _Request(environ.get("PATH_INFO", ""), arrived_at, time.monotonic())
            if not self._is_publishing:
                threading.Thread(target=self._publish_until_idle, daemon=True).start()
                self._is_publishing = True
        try:
            yield
        finally:
            with self._lock:
                del self._requests[key]

    def _publish_until_idle(self) -> None:
        publisher_id, renew_at = secrets.token_hex(8), 0.0
        published: dict[str, datetime] = {}
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                if not self._requests and not published:
                    self._is_publishing = False
                    return
                requests = list(self._requests.values())
            arrivals = self._find_earliest_arrivals(requests)
            if arrivals != published or (arrivals and time.monotonic() >= renew_at):
                try:
                    self._write_arrivals(publisher_id, arrivals)
                except (SQLAlchemyError, OSError, ServiceUnavailable) as error:
                    log.warning("Could not record the pending uploads: %r", getattr(error, "orig", error))
                published, renew_at = arrivals, time.monotonic() + RENEWAL_SECONDS

    def _find_earliest_arrivals(self, requests: Iterable[_Request]) -> dict[str, datetime]:
        """Map each competition's slug to the earliest arrival time of its slow run uploads."""
        routes, latest_start = self._app.url_map.bind(""), time.monotonic() - PUBLISH_AFTER_SECONDS
        arrivals: dict[str, datetime] = {}
        for request in requests:  # in order of arrival
            if request.monotonic_start > latest_start:
                break
            with suppress(HTTPException):
                endpoint, arguments = routes.match(request.path, "POST")
                if getattr(self._app.view_functions[endpoint], "upload_kind", None) == "run":
                    arrivals.setdefault(arguments["competition"], request.arrived_at)
        return arrivals

    def _write_arrivals(self, publisher_id: str, arrivals: dict[str, datetime]) -> None:
        with self._app.extensions["podium"].sessions() as db, write_transaction(db):
            now = clock.now()
            is_obsolete = or_(PendingUpload.publisher_id == publisher_id, PendingUpload.expires_at <= now)
            db.execute(delete(PendingUpload).where(is_obsolete))
            db.add_all(
                PendingUpload(
                    publisher_id=publisher_id,
                    competition_id=competition_id,
                    arrived_at=arrivals[slug],
                    expires_at=now + ROW_LIFETIME,
                )
                for slug, competition_id in db.execute(select(Competition.slug, Competition.id)).all()
                if slug in arrivals
            )


def init_app(app: Flask) -> None:
    """Track requests in a middleware, for WSGI servers without the gateway, which tracks them earlier."""
    tracker = app.extensions[_EXTENSION] = UploadTracker(app)
    wsgi_app = app.wsgi_app

    def call_tracked(environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
        with tracker.track_request(environ, clock.now()):
            return wsgi_app(environ, start_response)

    app.wsgi_app = call_tracked  # type: ignore[method-assign]


def get_tracker(app: object) -> UploadTracker | None:
    """Return None for a WSGI application other than the site's."""
    return getattr(app, "extensions", {}).get(_EXTENSION)


def has_pending_upload(db: Session, competition_id: int, arrived_before: datetime) -> bool:
    query = select(PendingUpload.publisher_id).where(
        PendingUpload.competition_id == competition_id,
        PendingUpload.arrived_at < arrived_before,
        PendingUpload.expires_at > clock.now(),
    )
    return db.scalar(query.limit(1)) is not None
