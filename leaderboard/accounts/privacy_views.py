"""Views that show and edit the privacy notice."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from leaderboard.accounts import forms, privacy
from leaderboard.core.errors import Forbidden
from leaderboard.models import Role
from leaderboard.web.context import get_db, require_user
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.responses import flash_and_redirect, render_form_page, render_page

blueprint = Blueprint("privacy", __name__, url_prefix="/privacy")


@blueprint.get("")
def show_notice() -> ResponseReturnValue:
    return render_page("accounts/privacy.html", notice=privacy.get_privacy_notice(get_db()))


@blueprint.route("/edit", methods=["GET", "POST"])
@optimistic_lock()
def edit_notice() -> ResponseReturnValue:
    if require_user().role is not Role.OWNER:
        raise Forbidden("Only the site's first organizer can edit the privacy notice.")
    form = forms.PrivacyNoticeForm(body=privacy.get_privacy_notice(get_db()))
    if form.validate_on_submit():
        privacy.save_privacy_notice(get_db(), form.body.data)
        return flash_and_redirect("The privacy notice is saved.", ".show_notice")
    intro = "Add who operates this site, how to reach them, and how long backups are kept."
    return render_form_page(form, "Edit the privacy notice", "Save", intro)
