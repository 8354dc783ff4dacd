"""Views for sign-up, login, the account page and API tokens."""

from typing import Any

from flask import Blueprint, flash, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from leaderboard.accounts import forms, profile, service
from leaderboard.core.errors import Conflict, TooManyRequests
from leaderboard.mail import outbox
from leaderboard.models import TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.web import context
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import get_client_ip, get_db, get_settings, require_user
from leaderboard.web.form_recovery import resume_after_login
from leaderboard.web.responses import catch_input_error, flash_and_redirect, render_form_page, render_page
from leaderboard.web.submission import DRAFT, get_return_url, match_route

blueprint = Blueprint("accounts", __name__)

PASSWORD_CHANGE_WARNING = "This ends your other logins and API tokens."


def continue_after_login() -> ResponseReturnValue:
    """Go to the interrupted form, else to an opened invitation, else to the page that asked for the login."""
    url = request.args.get("next", "")
    if DRAFT not in request.form:
        url = session.pop(context.INVITATION_URL, url)
    return resume_after_login(url if match_route(url, "GET") else url_for("home.show_home"))


def sign_up_and_log_in(form: forms.SignUpForm) -> User:
    user = service.sign_up(get_db(), form.email.data, form.name.data, form.password.data, get_client_ip())
    context.log_in(user)
    return user


def get_verification_values() -> dict[str, Any]:
    """Return the template values of the notice that the user has yet to confirm their email."""
    if require_user().verified or not get_settings().sends_mail:
        return {"needs_verification": False}
    verification = outbox.find_latest_link_delivery(get_db(), require_user(), TokenPurpose.VERIFY)
    return {"needs_verification": True, "verification": verification}


def _queue_verification(user: User) -> None:
    service.queue_verification(get_db(), user, get_client_ip())
    flash(f"A link to confirm {user.email} is on its way. Your account page shows its status.")


@blueprint.route("/signup", methods=["GET", "POST"])
def sign_up() -> ResponseReturnValue:
    form = forms.SignUpForm()
    if form.validate_on_submit():
        user = sign_up_and_log_in(form)
        if get_settings().sends_mail:
            try:
                _queue_verification(user)
            except TooManyRequests as error:
                flash(f"Your account exists, but no link was mailed to confirm it. {error}", "warn")
        return continue_after_login()
    return render_page("accounts/signup.html", form=form)


@blueprint.route("/login", methods=["GET", "POST"])
def log_in() -> ResponseReturnValue:
    form = forms.LoginForm()
    if form.validate_on_submit():
        with catch_input_error():
            context.log_in(
                service.authenticate(get_db(), form.email.data, form.password.data, get_client_ip())
            )
            return continue_after_login()
    return render_page("accounts/login.html", form=form)


@blueprint.post("/logout")
def log_out() -> ResponseReturnValue:
    context.log_out()
    return flash_and_redirect("You are logged out.", "home.show_home")


@blueprint.route("/account", methods=["GET", "POST"])
def show_account() -> ResponseReturnValue:
    user, form, secret = require_user(), forms.TokenForm(), None
    if form.validate_on_submit():
        secret = tokens.issue_api_token(get_db(), user, form.name.data)
    return render_page(
        "accounts/account.html",
        form=form,
        secret=secret,
        sends_mail=get_settings().sends_mail,
        tokens=tokens.list_api_tokens(get_db(), user),
        email_change=profile.find_email_change(get_db(), user),
        **get_verification_values(),
    )


@blueprint.post("/account/tokens/<id:token_id>/revoke")
def revoke_token(token_id: int) -> ResponseReturnValue:
    for token in tokens.list_api_tokens(get_db(), require_user()):
        if token.id == token_id:
            consequence = "Programs that use it must log in again."
            require_confirmation(f"Revoke the token “{token.name}”?", consequence, button="Revoke the token")
            tokens.revoke_api_token(get_db(), require_user(), token_id)
    return flash_and_redirect("The token no longer works.", ".show_account")


@blueprint.post("/account/verification")
def resend_verification() -> ResponseReturnValue:
    if require_user().verified or not get_settings().sends_mail:
        raise Conflict("Your email address needs no confirmation.")
    _queue_verification(require_user())
    return redirect(get_return_url() or url_for(".show_account"), 303)


@blueprint.route("/account/password", methods=["GET", "POST"])
def change_password() -> ResponseReturnValue:
    user, form = require_user(), forms.ChangePasswordForm()
    if form.validate_on_submit():
        service.change_password(get_db(), user, form.old.data, form.password.data, get_client_ip())
        context.log_in(user)
        return flash_and_redirect("Your password is changed.", ".show_account")
    return render_form_page(form, "Change your password", "Change password", PASSWORD_CHANGE_WARNING)
