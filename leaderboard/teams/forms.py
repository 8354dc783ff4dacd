"""Forms for a team's details, and for mail to all teams."""

from typing import Any

from flask_wtf import FlaskForm
from wtforms import BooleanField, StringField, TextAreaField
from wtforms.validators import InputRequired

from leaderboard.web.fields import build_required_text_field
from leaderboard.web.locking import EditForm

ANONYMOUS_LABEL = "Stay anonymous on leaderboards and in the results"


class NewTeamForm(FlaskForm):
    name = build_required_text_field("Team name")
    affiliation = StringField("Affiliation", default="")

    def get_details(self) -> dict[str, Any]:
        return {name: value for name, value in self.data.items() if name != "csrf_token"}


class TeamForm(NewTeamForm, EditForm):
    description = TextAreaField("System description", description="Published with the results.", default="")
    anonymous = BooleanField(ANONYMOUS_LABEL)


class AnonymityForm(EditForm):
    anonymous = BooleanField(ANONYMOUS_LABEL)


class ReadmissionForm(FlaskForm):
    reason = StringField("Reason", description="Optional.", default="")


class MailForm(FlaskForm):
    subject = build_required_text_field("Subject")
    body = TextAreaField("Message", [InputRequired()], render_kw={"rows": 12})
