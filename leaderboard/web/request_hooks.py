"""Hooks that run around every view: body size limits, CSRF protection and security headers."""

from collections.abc import Callable
from typing import Any, Literal

from flask import Flask, Response, current_app, g, request
from flask_wtf import CSRFProtect
from werkzeug.exceptions import RequestEntityTooLarge, RequestTimeout

from leaderboard.core import clock
from leaderboard.core.errors import Unauthorized
from leaderboard.core.settings import MEBIBYTE
from leaderboard.models import TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.policy.viewer import load_viewer, require_host
from leaderboard.web import environ
from leaderboard.web.context import close_db, get_current_user, get_db, get_settings
from leaderboard.web.idempotency import begin_submission

UploadKind = Literal["run", "task"]

MAX_FORM_BYTES = environ.DEFAULT_BODY_LIMIT
SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # URLs may contain one-time secrets
}

csrf = CSRFProtect()


def accept_upload[View: Callable[..., Any]](kind: UploadKind) -> Callable[[View], View]:
    """Raise a view's body size limit to that of a RUN file or a task, for users who may upload one."""

    def mark_view(view: View) -> View:
        view.upload_kind = kind  # type: ignore[attr-defined]
        return view

    return mark_view


def init_app(app: Flask) -> None:
    app.before_request(_receive_body)
    app.before_request(begin_submission)
    csrf.init_app(app)
    app.after_request(_add_security_headers)


def _receive_body() -> Response | None:
    g.arrived_at = request.environ.get(environ.ARRIVED_AT) or clock.now()
    if body_error := request.environ.get(environ.BODY_ERROR):
        timeout_error = RequestTimeout("The request timed out, and nothing was stored. Send it again.")
        raise timeout_error if isinstance(body_error, TimeoutError) else body_error
    kind = getattr(current_app.view_functions.get(request.endpoint or ""), "upload_kind", None)
    limits_mib = {"run": get_settings().max_run_mb, "task": get_settings().max_task_mb}
    limit = request.max_content_length = limits_mib[kind] * MEBIBYTE if kind else MAX_FORM_BYTES
    if (request.content_length or 0) > limit:
        raise RequestEntityTooLarge
    is_pending = environ.BODY_PENDING in request.environ
    if kind and (is_pending or (request.content_length or 0) > MAX_FORM_BYTES):
        _require_upload_permission(kind)
        close_db()  # under another WSGI server, a slow client must hold no connection
        g.pop("user", None)
    if is_pending:
        request.environ[environ.BODY_LIMIT] = limit
        return Response()
    if request.method not in ("GET", "HEAD") and request.endpoint:
        request.get_data(parse_form_data=True)
        g.is_body_parsed = True
    return None


def _require_upload_permission(kind: UploadKind) -> None:
    """Authorize a large body before it is received. The view repeats the check in full."""
    user = _get_uploader()
    if user is None:
        raise Unauthorized("Log in first, or send a valid API token.")
    if "competition" not in g:
        require_host(user)
        return
    viewer = load_viewer(get_db(), g.competition, user)
    if kind == "task":
        viewer.require_organizer()
    else:
        viewer.require_organizer_or_active_team()


def _get_uploader() -> User | None:
    if request.path.startswith("/api/") and request.authorization:
        return tokens.find_token_user(get_db(), request.authorization.token or "", TokenPurpose.API)
    return get_current_user()


def _add_security_headers(response: Response) -> Response:
    response.headers.update(SECURITY_HEADERS)
    if request.endpoint != "static":
        response.headers["Cache-Control"] = "no-store"
    if get_settings().url.startswith("https:"):
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response
