"""Returns the user to the form after a failed POST, with the values that they typed."""

import io
import json
from contextlib import suppress
from typing import Any
from urllib.parse import unquote_to_bytes, urlsplit

from flask import Response, current_app, flash, g, make_response, redirect, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import HTTPException
from werkzeug.urls import iri_to_uri

from leaderboard.core.errors import NotFound, Unauthorized
from leaderboard.web import submission
from leaderboard.web.context import get_current_user, get_db
from scorer.errors import InputError

LOGIN_EXPIRED = "Your login has expired, so nothing was stored. Log in to return to the form."
NOT_STORED_YET = "You are logged in again, but nothing has been stored yet."


class FormExpired(InputError):
    """The CSRF token is missing, or belongs to an earlier browser session."""

    status = 400

    def __init__(self) -> None:
        super().__init__("This form had expired, so nothing was stored. Send it again.")


def render_subrequest(url: str, **g_values: Any) -> Response:
    """Dispatch an internal GET of `url`, with `g_values` in `g`. The view's errors propagate."""
    parts = urlsplit(iri_to_uri(url))
    environ = {key: value for key, value in request.environ.items() if not key.startswith("podium.")} | {
        "REQUEST_METHOD": "GET",
        "PATH_INFO": unquote_to_bytes(parts.path.removeprefix(request.script_root)).decode("latin-1"),
        "QUERY_STRING": parts.query,
        "CONTENT_LENGTH": "0",
        "wsgi.input": io.BytesIO(),
    }
    values = dict(session)
    get_db().rollback()  # one request holds at most one connection
    with current_app.app_context(), current_app.request_context(environ):
        session.clear()
        session.update(values)
        vars(g).update(g_values)
        response = make_response(current_app.preprocess_request() or current_app.dispatch_request())
        values = dict(session)
    if values != dict(session):
        session.clear()
        session.update(values)
    return response


def return_to_form(error: InputError, status: int) -> ResponseReturnValue | None:
    """Show `error` on the page that the POST came from. Return None if that page cannot be shown."""
    url = submission.get_return_url()
    # A cross-site POST has no cookie: a form's page would replace the session, and show untrusted text.
    if url is None or not submission.is_same_origin():
        return None
    is_anonymous = get_current_user() is None
    # To an anonymous user, a draft competition does not exist.
    is_hidden_draft = isinstance(error, NotFound) and "competition" in g
    is_button = url != submission.get_request_url()
    if is_anonymous and (is_hidden_draft or isinstance(error, Unauthorized)):
        return _render_login(url, is_button)
    if is_button:
        if is_anonymous and isinstance(error, FormExpired):
            return _render_login(url, is_button)
        flash(str(error), "bad")
        return redirect(url, 303)
    try:
        response = render_subrequest(url, rejection=error, typed_values=submission.get_typed_values())
    except InputError, HTTPException:
        needs_login = is_anonymous and isinstance(error, FormExpired)
        return _render_login(url, is_button) if needs_login else None
    if response.location:
        return None
    response.status_code = status
    return response


def _render_login(url: str, is_button: bool) -> Response:
    values = [] if is_button else list(submission.get_typed_values().items(multi=True))
    draft = json.dumps(values, ensure_ascii=False)
    login_url = url_for("accounts.log_in", next=url)
    return render_subrequest(login_url, rejection=Unauthorized(LOGIN_EXPIRED), draft=draft)


def resume_after_login(url: str) -> ResponseReturnValue:
    """Redirect to `url`. If an expired login interrupted its form, restore that from the posted `draft`."""
    if submission.DRAFT not in request.form:
        return redirect(url, 303)
    if values := _parse_draft(request.form[submission.DRAFT]):
        flash(f"{NOT_STORED_YET} Check the form, choose any file again, and send it.", "warn")
        with suppress(InputError, HTTPException):
            return render_subrequest(url, typed_values=values)
    else:
        flash(f"{NOT_STORED_YET} Try again.", "warn")
    return redirect(url, 303)


def _parse_draft(draft: str) -> submission.FormValues:
    try:
        return MultiDict([(str(name), str(value)) for name, value in json.loads(draft)])
    except ValueError, TypeError:
        return MultiDict()
