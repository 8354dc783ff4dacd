"""The calendar file, and the organizer's settings for deadline reminders."""

import hashlib
import hmac

from flask import Response, current_app, request
from flask.typing import ResponseReturnValue
from wtforms import StringField

from leaderboard.core.errors import NotFound
from leaderboard.models import Team
from leaderboard.reminders import settings
from leaderboard.reminders.calendar import build_calendar
from leaderboard.web.context import build_absolute_url, get_db, get_settings, get_viewer
from leaderboard.web.locking import EditForm, optimistic_lock
from leaderboard.web.responses import flash_and_redirect, render_form_page
from leaderboard.web.routing import create_competition_blueprint, create_organizer_blueprint

blueprint = create_competition_blueprint("calendar")
organizer_blueprint = create_organizer_blueprint("manage_reminders")


class ReminderForm(EditForm):
    hours = StringField("Hours before the deadline", description="Such as 72, 24. Empty: no reminders.")


def _sign_team(team_id: int) -> str:
    """A calendar client sends no cookie, so this key in the URL shows it the team's extensions."""
    message = f"calendar {get_viewer().competition.id} {team_id}".encode()
    digest = hmac.new(str(current_app.secret_key).encode(), message, hashlib.sha256).hexdigest()
    return f"{team_id}-{digest[:32]}"


def _get_signed_team(key: str) -> Team:
    digits = key.partition("-")[0]
    team_id = int(digits) if digits.isdecimal() and len(digits) < 10 else 0
    if hmac.compare_digest(_sign_team(team_id).encode(), key.encode()) and (
        team := get_db().get(Team, team_id)
    ):
        return team
    raise NotFound("This calendar link is not valid. Copy it again from the competition's overview.")


@blueprint.app_template_global()
def build_calendar_url() -> str:
    team = get_viewer().team
    return build_absolute_url("calendar.download_calendar", team=team and _sign_team(team.id))


@blueprint.get("/calendar.ics")
def download_calendar() -> ResponseReturnValue:
    viewer, key = get_viewer(), request.args.get("team")
    team = _get_signed_team(key) if key else viewer.team
    content = build_calendar(viewer.competition, team, build_absolute_url("competition.show_overview"))
    disposition = f"attachment; filename={viewer.competition.slug}.ics"
    return Response(content, mimetype="text/calendar", headers={"Content-Disposition": disposition})


@organizer_blueprint.route("/reminders", methods=["GET", "POST"])
@optimistic_lock()
def edit_reminders() -> ResponseReturnValue:
    hours = settings.get_reminder_hours(get_db(), get_viewer().competition.id)
    form = ReminderForm(data={"hours": ", ".join(map(str, hours))})
    if form.validate_on_submit():
        settings.save_reminder_hours(
            get_db(), get_viewer(), settings.parse_reminder_hours(form.hours.data or "")
        )
        return flash_and_redirect("The reminders are saved.", ".edit_reminders")
    intro = "Before each deadline, every team is mailed what it has submitted and which run counts."
    if not get_settings().sends_mail:
        intro += " This site has no mail server, so none is sent yet."
    return render_form_page(form, "Deadline reminders", "Save", intro)
