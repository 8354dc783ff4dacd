"""Builds views' responses: pages, forms with their errors, redirects and downloads."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flask import Response, flash, g, make_response, redirect, render_template, request, send_file, url_for
from flask_wtf import FlaskForm
from werkzeug import Response as BaseResponse

from leaderboard.core.errors import get_http_status
from leaderboard.core.pagination import Pagination
from leaderboard.database.transactions import is_in_write_transaction
from leaderboard.web.context import get_current_user, get_db, get_viewer
from leaderboard.web.locking import EditForm
from leaderboard.web.submission import FORM_VERSION, FormValues
from scorer.errors import InputError


def render_page(template: str, **values: Any) -> Response:
    get_current_user()
    if "competition" in g:
        values["competition"] = get_viewer().competition
    form = values.get("form")
    if form and "typed_values" in g:
        _restore_typed_values(form, g.typed_values)
    status = get_http_status(g.rejection) if "rejection" in g else 422 if form and form.errors else 200
    return make_response(render_template(template, **values), status)


def _restore_typed_values(form: FlaskForm, values: FormValues) -> None:
    for field in form:
        field.process(values, field.object_data)
    if isinstance(form, EditForm):
        form.posted_version = values.get(FORM_VERSION, "")


def get_pagination(item_count: int, page_size: int = 50) -> Pagination:
    """Return the pagination of a list, at the request's `page` argument."""
    return Pagination(item_count, request.args.get("page", 1, type=int), page_size)


def render_form_page(form: FlaskForm, title: str, button: str, intro: str = "") -> Response:
    return render_page("form.html", form=form, title=title, button=button, intro=intro)


@contextmanager
def catch_input_error() -> Iterator[None]:
    """Store an `InputError` in `g.rejection` and continue, so that the view renders its form with it."""
    try:
        yield
    except InputError as error:
        if is_in_write_transaction(get_db()):
            raise  # rolls back first; leaderboard.web.form_recovery then shows the form
        g.rejection = error


def flash_and_redirect(message: str, endpoint: str, **values: Any) -> BaseResponse:
    flash(message)
    return redirect(url_for(endpoint, **values), 303)


def send_attachment(content: bytes, name: str) -> Response:
    """Send `content` as an untyped attachment, because teams control some of these files and their names."""
    return send_file(io.BytesIO(content), "application/octet-stream", as_attachment=True, download_name=name)
