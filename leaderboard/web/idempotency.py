"""Makes every form's POST idempotent: a duplicate gets the first response, and has no effect of its own.

Each rendered form has a random `request_id`. The first transaction that a POST commits also inserts a
`FormSubmission`, so only one of several duplicates takes effect, on any worker, even if that worker then
crashes. A POST that is rejected before it commits anything costs no write.

The response may contain a new token or login. It is stored encrypted, under a key that is derived from the
request and is not stored.
"""

import hashlib
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta

from cryptography.fernet import InvalidToken
from flask import Flask, Response, current_app, g, make_response, redirect, request, session
from flask.typing import ResponseReturnValue
from sqlalchemy import delete, event, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import Conflict, ServiceUnavailable
from leaderboard.database.transactions import is_in_write_transaction, write_transaction
from leaderboard.models import FormSubmission
from leaderboard.web.context import get_db
from leaderboard.web.encryption import decrypt_value, encrypt_value
from leaderboard.web.error_handlers import render_error
from leaderboard.web.submission import REQUEST_ID, get_posted_values, get_request_url

RETENTION = timedelta(days=30)  # as long as a login, which a form cannot outlive
WAIT_TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.05

log = logging.getLogger(__name__)


class DuplicateSubmission(Exception):
    """Rolls back the transaction of a POST whose duplicate committed first."""


@dataclass
class _Submission:
    secret: bytes
    session_id: str | None
    is_claimed: bool = False

    @property
    def key(self) -> str:
        return hashlib.sha256(b"key" + self.secret).hexdigest()


def generate_request_id() -> str:
    return secrets.token_hex(16)


def init_app(app: Flask) -> None:
    sessions = app.extensions["podium"].sessions
    event.listen(sessions, "before_commit", _claim_submission)
    event.listen(sessions, "after_commit", _mark_claimed)
    app.register_error_handler(DuplicateSubmission, lambda _error: _replay_response(g.pop("submission")))
    app.after_request(_finish_submission)


def begin_submission() -> ResponseReturnValue | None:
    """Replay a duplicate POST. It precedes the CSRF check, as the first POST may have changed the login."""
    view = current_app.view_functions.get(request.endpoint or "")
    # A run is deduplicated by its checksum, which keeps uploads at one transaction.
    if not get_posted_values().get(REQUEST_ID) or getattr(view, "upload_kind", None) == "run":
        return None
    submission = _Submission(_hash_request(), _get_session_id())
    if _is_recorded(get_db(), submission):
        return _replay_response(submission)
    g.submission = get_db().info["submission"] = submission
    return None


def _hash_request() -> bytes:
    """Include the content, so that a form that is edited and sent again is a new submission."""
    files = []
    for name, file in request.files.items(multi=True):
        files.append((name, hashlib.file_digest(file.stream, "sha256").digest()))  # type: ignore[call-overload]
        file.stream.seek(0)
    parts = (request.full_path, list(request.form.items(multi=True)), files)
    return hashlib.sha256(ascii(parts).encode()).digest()


def _get_session_id() -> str | None:
    return session.get("login") or session.get("csrf_token")


def _is_recorded(db: Session, submission: _Submission) -> bool:
    return db.scalar(select(FormSubmission.key).filter_by(key=submission.key)) is not None


def _claim_submission(db: Session) -> None:
    if is_in_write_transaction(db) and (submission := db.info.get("submission")):
        if _is_recorded(db, submission):
            raise DuplicateSubmission
        db.add(FormSubmission(key=submission.key, expires_at=clock.now() + RETENTION))


def _mark_claimed(db: Session) -> None:
    if is_in_write_transaction(db) and (submission := db.info.pop("submission", None)):
        submission.is_claimed = True


def _finish_submission(response: Response) -> Response:
    if (submission := g.pop("submission", None)) is None:
        return response
    try:
        is_successful = response.status_code == 303 and "rejection" not in g
        if not submission.is_claimed and is_successful and g.get("user"):
            with suppress(DuplicateSubmission), write_transaction(get_db()):
                pass  # claims a POST whose only effect is on the session
        if submission.is_claimed:
            _store_response(submission, response)
        elif response.status_code < 500 and _is_recorded(get_db(), submission):
            # It was rejected because a concurrent duplicate had just taken effect.
            return make_response(_replay_response(submission))
    except (SQLAlchemyError, ServiceUnavailable) as error:
        log.error("The response to %s could not be stored for replay: %r", request.endpoint, error)
    return response


def _store_response(submission: _Submission, response: Response) -> None:
    """A rejection or a download releases the claim instead, so that a repeat runs again."""
    with write_transaction(get_db()):
        get_db().execute(delete(FormSubmission).where(FormSubmission.expires_at <= clock.now()))
        row = get_db().get_one(FormSubmission, submission.key)
        is_rejected = ("rejection" in g or response.status_code >= 400) and response.status_code != 500
        if is_rejected or response.direct_passthrough:
            get_db().delete(row)
            return
        stored = {
            "response": (response.get_data(), response.status_code, list(response.headers)),
            "session": dict(session),
            "session_ids": [submission.session_id, _get_session_id()],
        }
        row.response = encrypt_value(submission.secret, stored)


def _replay_response(submission: _Submission) -> ResponseReturnValue:
    """Wait for the first POST to finish, and return its response."""
    deadline = time.monotonic() + WAIT_TIMEOUT_SECONDS
    query = select(FormSubmission.response).filter_by(key=submission.key)
    while (row := get_db().execute(query).first()) and row.response is None and time.monotonic() < deadline:
        get_db().rollback()  # releases the connection
        time.sleep(POLL_INTERVAL_SECONDS)
    if row is None:
        return redirect(get_request_url(), 307)  # the claim was released, so the browser posts again
    try:
        stored = decrypt_value(submission.secret, row.response or b"")
    except InvalidToken:  # no response is stored, or it is unreadable
        message = "This form was already received. It is still being processed, or was interrupted."
        return render_error(Conflict(f"{message} Check the result before you fill it in again."), 409)
    if submission.session_id not in stored["session_ids"]:
        return render_error(Conflict("This form was already sent, during an earlier login."), 409)
    session.clear()
    session.update(stored["session"])
    return Response(*stored["response"])
