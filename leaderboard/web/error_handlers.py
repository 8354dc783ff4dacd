"""Converts exceptions to an error page, or to JSON under /api/."""

import errno
import logging
from dataclasses import asdict

from flask import Flask, g, jsonify, make_response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge
from werkzeug.http import HTTP_STATUS_CODES

from leaderboard.core.errors import Unauthorized, get_http_status
from leaderboard.core.settings import MEBIBYTE
from leaderboard.web.context import close_db, get_current_user
from leaderboard.web.form_recovery import FormExpired, return_to_form
from leaderboard.web.submission import get_request_url, get_typed_values, is_same_origin
from scorer.errors import InputError

log = logging.getLogger(__name__)

MIN_ECHOED_WORDS = 3  # an error page echoes typed text of this length, so that it can be copied
TITLES = {403: "Not allowed", 404: "Not found", 409: "Conflict", 422: "Invalid input"}
MESSAGES = {
    404: "There is no page at this URL.",
    500: "Something went wrong on our side. Tell the organizers what you did, and when.",
}


def init_app(app: Flask) -> None:
    app.register_error_handler(InputError, _handle_input_error)
    app.register_error_handler(HTTPException, _handle_http_error)
    app.register_error_handler(OperationalError, _handle_database_error)
    app.register_error_handler(PoolTimeoutError, _handle_database_error)
    app.register_error_handler(OSError, _handle_os_error)


def _is_api_request() -> bool:
    return request.path.startswith("/api/")


def _build_error_response(error: InputError, status: int) -> ResponseReturnValue:
    if _is_api_request():
        problems = [asdict(problem) for problem in error.problems]
        return jsonify(message=error.summary, problems=problems), status
    g.rejection = error
    if request.method == "POST" and status < 500 and (response := return_to_form(error, status)):
        return response
    return render_error(error, status)


def render_error(error: InputError, status: int) -> ResponseReturnValue:
    if status >= 500:  # this page must not need the database
        close_db()
        g.user = None
        g.pop("viewer", None)
    else:
        get_current_user()
    title = TITLES.get(status, HTTP_STATUS_CODES[status])
    typed_values = get_typed_values() if is_same_origin() else {}
    long_texts = [value for value in typed_values.values() if len(value.split()) >= MIN_ECHOED_WORDS]
    values = {"error": error, "title": title, "status": status, "long_texts": long_texts}
    return render_template("error.html", **values), status


def _handle_input_error(error: InputError) -> ResponseReturnValue:
    if isinstance(error, Unauthorized) and not _is_api_request() and request.method != "POST":
        return redirect(url_for("accounts.log_in", next=get_request_url()))
    return _build_error_response(error, get_http_status(error))


def _handle_http_error(error: HTTPException) -> ResponseReturnValue:
    status = error.code or 500
    message = MESSAGES.get(status, error.description or "")
    if isinstance(error, RequestEntityTooLarge):
        message = f"That is larger than the limit of {(request.max_content_length or 0) // MEBIBYTE} MiB."
    input_error = FormExpired() if isinstance(error, CSRFError) else InputError(message)
    response = make_response(_build_error_response(input_error, status))
    response.headers.update([header for header in error.get_headers() if header[0] != "Content-Type"])
    return response


def _handle_database_error(error: Exception) -> ResponseReturnValue:
    log.error("The database failed during %s: %r", request.endpoint, getattr(error, "orig", error))
    return _build_retry_response(
        "The site cannot use its database just now: it is down, busy or out of disk space."
    )


def _handle_os_error(error: OSError) -> ResponseReturnValue:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        raise error
    log.error("The disk is full during %s: %s", request.endpoint, error)
    return _build_retry_response("The site is out of disk space, and stored nothing.")


def _build_retry_response(cause: str) -> ResponseReturnValue:
    message = f"{cause} Send this again in a minute: a run is never stored twice."
    response = make_response(_build_error_response(InputError(message), 503))
    response.headers["Retry-After"] = "60"
    return response
