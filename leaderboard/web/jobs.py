"""Turn any slow request of an organizer's browser into a job, which outlives its connection.

The view runs as usual. If it takes too long, the gateway redirects the browser to a progress page, and later
stores the view's response. The progress page, on any worker, then delivers that response once.
"""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from typing import Any

from flask import Flask, Response, current_app, g, request, session, url_for
from sqlalchemy import Select, delete, insert, select, update
from sqlalchemy.orm import Session
from werkzeug.datastructures import Headers

from leaderboard.core import clock
from leaderboard.core.progress import Progress, progress_listener
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Job, JobChunk
from leaderboard.web import environ
from leaderboard.web.context import SiteState, get_current_user, get_db
from leaderboard.web.encryption import build_cipher, decrypt_value, encrypt_value
from leaderboard.web.submission import get_request_url

RETENTION = timedelta(days=1)
JOB_ARGUMENT = "job"  # in the URL of a GET, whose stored page must appear at its own URL


@dataclass
class JobRecorder:
    """The gateway calls its methods, outside the request's thread and context."""

    site: SiteState
    login: str
    method: str
    url: str
    key: str
    page_url: str
    progress: Progress = field(default_factory=Progress)

    def set_progress(self, progress: Progress) -> None:
        self.progress = progress

    def start(self) -> None:
        now = clock.now()
        values = {"login_digest": _hash_login(self.login), "method": self.method, "url": self.url}
        with self.site.sessions() as db, write_transaction(db):
            db.execute(delete(Job).where(Job.updated_at < now - RETENTION))
            db.execute(insert(Job).values(key=self.key, started_at=now, updated_at=now, **values))

    def store_progress(self) -> None:
        with self.site.sessions() as db, write_transaction(db):
            self._update(db, **self.progress._asdict())

    def store_response(self, status: int, headers: Sequence[tuple[str, str]], body: Iterable[bytes]) -> None:
        """Each chunk of `body` has its own transaction, so that a large file delays no upload."""
        secret = self.login.encode()
        with self.site.sessions() as db:
            for number, content in enumerate(map(build_cipher(secret).encrypt, body)):
                with write_transaction(db):
                    db.execute(insert(JobChunk).values(job_key=self.key, number=number, content=content))
                    self._update(db)
            is_download = "Content-Disposition" in Headers(headers)
            with write_transaction(db):
                self._update(
                    db, response_head=encrypt_value(secret, (status, headers)), is_download=is_download
                )

    def _update(self, db: Session, **values: Any) -> None:
        db.execute(update(Job).filter_by(key=self.key).values(updated_at=clock.now(), **values))


def init_app(app: Flask) -> None:
    app.before_request(_prepare_job)
    app.add_template_global(list_posted_jobs)


def find_job(key: str) -> Job | None:
    """The cookie alone is not enough: its login may have been revoked since the job started."""
    return get_db().scalar(_select_own_jobs().filter_by(key=key)) if get_current_user() else None


def list_posted_jobs() -> Sequence[Job]:
    """List the actions of this login whose result has not been shown, as after a tab was closed."""
    if get_current_user() is None:
        return []
    query = _select_own_jobs().where(Job.method == "POST", Job.updated_at >= clock.now() - RETENTION)
    return get_db().scalars(query.order_by(Job.started_at)).all()


def deliver_response(job: Job) -> Response:
    """Return a finished job's response. The job is deleted once all of it has been read."""
    key, secret, sessions = job.key, session["login"].encode(), current_app.extensions["podium"].sessions

    def iter_body() -> Iterator[bytes]:
        for number in count():
            with sessions() as db:  # a slow download holds no connection
                content = db.scalar(select(JobChunk.content).filter_by(job_key=key, number=number))
                if content is None:
                    with write_transaction(db):
                        db.execute(delete(Job).filter_by(key=key))
                    return
            yield build_cipher(secret).decrypt(content)

    return Response(iter_body(), *decrypt_value(secret, job.response_head or b""))


def build_result_url(job: Job) -> str:
    return f"{job.url}{'&' if '?' in job.url else '?'}{JOB_ARGUMENT}={job.key}"


def _prepare_job() -> Response | None:
    """A script would not follow a progress page, and an internal subrequest has no gateway."""
    is_browser = "text/html" in request.headers.get("Accept", "")
    if not (is_browser and environ.ARRIVED_AT in request.environ and "login" in session):
        return None
    job = find_job(request.args[JOB_ARGUMENT]) if JOB_ARGUMENT in request.args else None
    if job and job.is_finished and request.method == job.method == "GET":
        return deliver_response(job)
    key = secrets.token_hex(16)
    page_url = url_for("jobs.show_job", key=key)
    recorder = JobRecorder(
        current_app.extensions["podium"], session["login"], request.method, get_request_url(), key, page_url
    )
    request.environ[environ.JOB_RECORDER] = recorder
    if "competition" not in g and request.files:  # an import, which creates the user's competition
        request.environ[environ.IS_ORGANIZER] = True
    progress_listener.set(recorder.set_progress)  # the gateway gives each request a context of its own
    return None


def _select_own_jobs() -> Select[Job]:
    return select(Job).filter_by(login_digest=_hash_login(session.get("login", "")))


def _hash_login(login: str) -> str:
    return hashlib.sha256(f"job{login}".encode()).hexdigest()
