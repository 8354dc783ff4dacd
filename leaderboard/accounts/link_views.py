"""Views for one-time links. A GET does not consume a link, because mail scanners follow links too."""

from flask import Blueprint, flash
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm

from leaderboard.accounts import forms, invitations, profile, service
from leaderboard.accounts.views import PASSWORD_CHANGE_WARNING, continue_after_login, sign_up_and_log_in
from leaderboard.core.errors import ServiceUnavailable
from leaderboard.mail.delivery import is_server_available
from leaderboard.mail.outbox import MAX_LINK_MAILS_PER_HOUR
from leaderboard.models import Competition, TokenPurpose
from leaderboard.policy import tokens
from leaderboard.policy.membership import list_inviting_teams
from leaderboard.web import context
from leaderboard.web.context import get_client_ip, get_current_user, get_db, get_settings, require_user
from leaderboard.web.responses import catch_input_error, flash_and_redirect, render_form_page, render_page

blueprint = Blueprint("links", __name__)

RESET_QUEUED = (
    "If that email has an account, a link is on its way. "
    f"Each account gets at most {MAX_LINK_MAILS_PER_HOUR} links an hour."
)
MAIL_SERVER_DOWN = (
    "The site's mail server is not working, so no mail has been sent yet. If that email has an account, "
    "its link is queued and is retried for a day. Your competition's organizers can also give you one."
)


@blueprint.route("/forgot", methods=["GET", "POST"])
def request_password_reset() -> ResponseReturnValue:
    if not get_settings().sends_mail:
        return render_page("accounts/no_mail.html")
    form = forms.EmailForm()
    if form.validate_on_submit():
        with catch_input_error():
            service.queue_password_reset(get_db(), form.email.data, get_client_ip())
            # The probe involves no recipient, so its result is the same with and without an account.
            if not is_server_available(get_settings()):
                raise ServiceUnavailable(MAIL_SERVER_DOWN)
            return flash_and_redirect(RESET_QUEUED, "accounts.log_in")
    return render_form_page(form, "Reset your password", "Send me a link")


@blueprint.route("/reset/<secret>", methods=["GET", "POST"])
def reset_password(secret: str) -> ResponseReturnValue:
    tokens.get_link_token(get_db(), secret, TokenPurpose.RESET)
    form = forms.NewPasswordForm()
    if form.validate_on_submit():
        context.log_in(service.reset_password(get_db(), secret, form.password.data))
        flash("Your password is changed.")
        return continue_after_login()
    return render_form_page(form, "Choose a new password", "Save password", PASSWORD_CHANGE_WARNING)


@blueprint.route("/verify/<secret>", methods=["GET", "POST"])
def verify_email(secret: str) -> ResponseReturnValue:
    token = tokens.get_link_token(get_db(), secret, TokenPurpose.VERIFY, TokenPurpose.EMAIL)
    form = FlaskForm()
    if form.validate_on_submit():
        user = profile.confirm_email(get_db(), secret)
        message = f"Your email {user.email} is confirmed."
        if teams := list_inviting_teams(get_db(), user):
            return flash_and_redirect(message, "team.show_team", competition=teams[0].competition.slug)
        return flash_and_redirect(message, "home.show_home")
    intro = f"Your account's email becomes {token.name}." if token.purpose is TokenPurpose.EMAIL else ""
    return render_form_page(form, "Confirm your email", "Confirm", intro)


@blueprint.route("/invitation/<secret>", methods=["GET", "POST"])
def accept_invitation(secret: str) -> ResponseReturnValue:
    db, user = get_db(), get_current_user()
    token = tokens.get_link_token(db, secret, *invitations.INVITATION_PURPOSES)
    invited_to = db.get(Competition, token.competition_id) if token.competition_id else None
    form = FlaskForm() if user else forms.SignUpForm()
    if form.validate_on_submit():
        with catch_input_error():
            if user is None:
                user = sign_up_and_log_in(form)
            if competition := invitations.accept_invitation(db, secret, user):
                message = "You are now an organizer."
                return flash_and_redirect(message, "manage.show_dashboard", competition=competition.slug)
            return flash_and_redirect("You can now create competitions.", "home.show_home")
    return render_page("accounts/invitation.html", form=form, invited_to=invited_to)


@blueprint.post("/account/host-link")
def create_host_link() -> ResponseReturnValue:
    link = context.build_absolute_url(
        ".accept_invitation", secret=invitations.invite_host(get_db(), require_user())
    )
    purpose = "Whoever opens it first, within a week, can create competitions."
    return render_page("link.html", link=link, purpose=purpose)
