"""Views that change, export or delete the user's account."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from leaderboard.accounts import export, forms, profile, service
from leaderboard.web.context import get_client_ip, get_db, get_settings, log_out, require_user
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.responses import flash_and_redirect, render_form_page, render_page, send_attachment

blueprint = Blueprint("profile", __name__, url_prefix="/account")


@blueprint.route("/name", methods=["GET", "POST"])
@optimistic_lock()
def change_name() -> ResponseReturnValue:
    form = forms.NameForm(obj=require_user())
    if form.validate_on_submit():
        service.rename_user(get_db(), require_user(), form.name.data)
        return flash_and_redirect("Your name is changed.", "accounts.show_account")
    return render_form_page(form, "Change your name", "Save", "Your teammates and the organizers see it.")


@blueprint.route("/email", methods=["GET", "POST"])
def change_email() -> ResponseReturnValue:
    user, form = require_user(), forms.ChangeEmailForm()
    if form.validate_on_submit():
        service.require_password(get_db(), user, form.password.data, get_client_ip())
        if not get_settings().sends_mail:
            profile.change_email(get_db(), user, form.email.data, is_verified=False)
            return flash_and_redirect(f"Your email is now {user.email}.", "accounts.show_account")
        email = profile.request_email_change(get_db(), user, form.email.data, get_client_ip())
        message = f"A link is queued for {email}. Open it to finish the change."
        return flash_and_redirect(message, "accounts.show_account")
    intro = f"You log in with {user.email}."
    if get_settings().sends_mail:
        intro += " It changes when you open the link that is sent to the new email."
    return render_form_page(form, "Change your email", "Change email", intro)


@blueprint.post("/reminders")
@optimistic_lock(lambda: {"Getting deadline reminders": require_user().gets_reminders})
def set_reminders() -> ResponseReturnValue:
    is_on = request.form.get("reminders") == "on"
    profile.set_reminders(get_db(), require_user(), is_on)
    return flash_and_redirect(f"Deadline reminders are {'on' if is_on else 'off'}.", "accounts.show_account")


@blueprint.get("/export.json")
def export_account() -> ResponseReturnValue:
    return send_attachment(export.export_account(get_db(), require_user()), "podium-account.json")


@blueprint.route("/delete", methods=["GET", "POST"])
def delete_account() -> ResponseReturnValue:
    user, form = require_user(), forms.DeleteAccountForm()
    if form.validate_on_submit():
        service.require_password(get_db(), user, form.password.data, get_client_ip())
        profile.delete_account(get_db(), user)
        log_out()
        return flash_and_redirect("Your account is deleted.", "home.show_home")
    blockers = profile.list_deletion_blockers(get_db(), user)
    teams = profile.list_current_teams(get_db(), user)
    return render_page("accounts/delete.html", form=form, blockers=blockers, teams=teams)
