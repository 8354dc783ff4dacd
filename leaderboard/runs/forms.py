"""Forms that upload or describe a run."""

from flask import g, request
from flask_wtf import FlaskForm
from wtforms import SelectField, StringField, TextAreaField

from leaderboard.runs.uploads import Upload
from leaderboard.web import fields
from leaderboard.web.answer_fields import read_answer_fields
from leaderboard.web.locking import EditForm


class RunForm(FlaskForm):
    file = fields.build_required_file_field(
        "RUN file", "An id and a prediction for each item: CSV, TSV, JSON, xlsx, Parquet, or a zip."
    )
    name = StringField("Run name", description="Empty: the file's name.", default="")
    description = TextAreaField(
        "Description", description="What the system is, in a line or two.", default="", render_kw={"rows": 2}
    )

    def build_upload(self, replaces: int | None = None) -> Upload:
        file = fields.read_uploaded_file(self.file)
        name, description, answers = self.name.data, self.description.data, read_answer_fields(request.form)
        return Upload(file.content, file.name, name, description, replaces, g.arrived_at, answers)


class EnteredRunForm(RunForm):
    task_and_phase = SelectField("Task and phase")
    team = SelectField("Team", coerce=int, default=0)
    replaces = fields.build_optional_integer_field(
        "Replaces run", "Optional, in a blind phase: the number of one of their runs."
    )


class DescriptionForm(EditForm):
    name = fields.build_required_text_field("Run name")
    description = TextAreaField("Description", default="", render_kw={"rows": 3})
