"""Form fields that several features use. A field only parses its value; services validate it."""

from datetime import datetime
from functools import cache
from typing import Any
from zoneinfo import available_timezones

from flask_wtf import FlaskForm
from flask_wtf.file import FileField, FileRequired
from wtforms import DateTimeLocalField, IntegerField, SelectField, StringField
from wtforms.validators import InputRequired, Optional

from leaderboard.core import clock
from leaderboard.storage.uploaded_file import UploadedFile


def build_required_text_field(label: str, description: str = "", **options: Any) -> StringField:
    return StringField(label, [InputRequired()], description=description, **options)


def build_optional_integer_field(label: str, description: str = "", **options: Any) -> IntegerField:
    return IntegerField(label, [Optional()], description=description, **options)


def build_required_file_field(label: str, description: str = "") -> FileField:
    return FileField(label, [FileRequired("Choose a file.")], description=description)


def read_uploaded_file(field: FileField) -> UploadedFile:
    return UploadedFile(field.data.read(), field.data.filename or "")


def build_datetime_field(label: str, description: str = "") -> DateTimeLocalField:
    formats = ["%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S"]
    return DateTimeLocalField(label, [Optional()], format=formats, description=description)


@cache
def _get_time_zone_choices() -> dict[str, str]:
    zone_names = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    return {"UTC": "UTC", "AoE": "Anywhere on Earth (UTC−12)"} | {name: name for name in zone_names}


def build_time_zone_field() -> SelectField:
    return SelectField("Time zone", choices=_get_time_zone_choices(), default="UTC")


def get_utc_timestamp(form: FlaskForm, name: str) -> datetime | None:
    """Convert the datetime field `name` from the form's `zone` to UTC."""
    return form[name].data and clock.convert_to_utc(form.zone.data, form[name].data)


class ReasonForm(FlaskForm):
    reason = build_required_text_field("Reason")
