"""A confirmation step between a POST and its effect, which needs no JavaScript."""

import hashlib

from flask import Flask, request
from flask.typing import ResponseReturnValue

from leaderboard.web import submission
from leaderboard.web.form_recovery import render_subrequest
from leaderboard.web.responses import render_page

DECLINED = "declined"


class ConfirmationRequired(Exception):
    def __init__(self, title: str, consequences: tuple[str, ...], button: str) -> None:
        super().__init__(title)
        self.title, self.consequences, self.button = title, consequences, button
        self.digest = hashlib.sha256(repr((title, consequences)).encode(errors="replace")).hexdigest()


def require_confirmation(title: str, *consequences: str, button: str) -> None:
    """Return only if the user has confirmed this exact text; otherwise end the request with a prompt.

    The prompt carries the posted fields, except files and passwords. An open `write_transaction` rolls back.
    """
    prompt = ConfirmationRequired(title, consequences, button)
    if request.form.get(submission.CONFIRMATION) != prompt.digest:
        raise prompt


def init_app(app: Flask) -> None:
    app.register_error_handler(ConfirmationRequired, _render_prompt)
    app.before_request(_return_if_declined)


def _return_if_declined() -> ResponseReturnValue | None:
    """Skip the view, which may no longer require a confirmation and would then apply the change."""
    if submission.get_posted_values().get(submission.CONFIRMATION) == DECLINED:
        return render_subrequest(submission.get_request_url(), typed_values=submission.get_typed_values())
    return None


def _render_prompt(prompt: ConfirmationRequired) -> ResponseReturnValue:
    values = submission.get_typed_values()
    has_form_page = submission.get_return_url() == submission.get_request_url()
    return render_page("confirmation.html", prompt=prompt, values=values, has_form_page=has_form_page)
