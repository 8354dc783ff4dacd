"""Forms for a competition's settings, pages and announcements."""

from flask_wtf import FlaskForm
from wtforms import BooleanField, IntegerField, SelectField, StringField, TextAreaField
from wtforms.validators import InputRequired

from leaderboard.competitions.service import CompetitionSettings
from leaderboard.models import Registration
from leaderboard.web.fields import (
    build_optional_integer_field,
    build_required_file_field,
    build_required_text_field,
)
from leaderboard.web.locking import EditForm

SLUG_DESCRIPTION = "For the URL: lower-case letters, digits and hyphens."


class NewCompetitionForm(FlaskForm):
    title = build_required_text_field("Title")
    slug = build_required_text_field("Short name", SLUG_DESCRIPTION)
    summary = StringField("Summary", description="One sentence for the home page.", default="")


class ImportForm(FlaskForm):
    bundle = build_required_file_field("Bundle", "A zip exported from a competition's Manage page.")
    slug = build_required_text_field("Short name", SLUG_DESCRIPTION)
    shift_days = build_optional_integer_field(
        "Move the phases by", "Days. 364 keeps the same weekdays one year later.", default=364
    )


class RenameForm(EditForm):
    slug = build_required_text_field("Short name", SLUG_DESCRIPTION)


class SettingsForm(EditForm):
    title = build_required_text_field("Title")
    summary = StringField("Summary", description="One sentence for the home page.", default="")
    overview = TextAreaField("Overview", description="Markdown.", default="", render_kw={"rows": 12})
    agreement = TextAreaField(
        "Data agreement",
        description="Markdown, or empty. Each person accepts it before a download, and again if it changes.",
        default="",
    )
    registration = SelectField(
        "Registration",
        choices={"open": "Open to anyone", "approval": "By approval", "closed": "Closed"},
        coerce=Registration,
    )
    team_size = IntegerField("Maximum team size", [InputRequired()])
    offensive = BooleanField("Warn that the data contains offensive language")

    def get_settings(self) -> CompetitionSettings:
        names = CompetitionSettings.__dataclass_fields__
        return CompetitionSettings(**{name: self[name].data for name in names})


class PageForm(EditForm):
    title = build_required_text_field("Title")
    slug = build_required_text_field("Short name", SLUG_DESCRIPTION)
    body = TextAreaField("Text", description="Markdown.", default="", render_kw={"rows": 16})


class AnnouncementForm(FlaskForm):
    title = build_required_text_field("Title")
    body = TextAreaField("Text", description="Markdown.", default="")
