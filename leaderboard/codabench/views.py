"""The page that imports a Codabench bundle."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from flask_wtf import FlaskForm
from wtforms import SelectField, StringField

from leaderboard.policy.viewer import require_host
from leaderboard.web import fields
from leaderboard.web.context import get_db, require_user
from leaderboard.web.request_hooks import accept_upload
from leaderboard.web.responses import render_form_page, render_page
from scorer.task_types.registry import TASK_TYPE_NAMES
lazy from leaderboard.codabench import service
lazy from leaderboard.codabench.bundle import Bundle

blueprint = Blueprint("codabench", __name__)


class CodabenchForm(FlaskForm):
    bundle = fields.build_required_file_field(
        "Bundle", "A zip with competition.yaml, from Codabench or CodaLab."
    )
    slug = StringField("Short name", description="For the URL. Empty: from the title.", default="")
    shift_days = fields.build_optional_integer_field(
        "Move the phases by", "Days. Empty keeps the dates; 364 keeps the weekdays one year later."
    )
    task_type = SelectField(
        "Task type",
        choices={"": "Guess from the data"} | {name: name for name in TASK_TYPE_NAMES},
        default="",
    )
    metric = StringField(
        "Metric", description="Such as macro_f1. Empty: guess from the leaderboard.", default=""
    )


@blueprint.route("/import-codabench", methods=["GET", "POST"])
@accept_upload("task")
def import_competition() -> ResponseReturnValue:
    user, form = require_host(require_user()), CodabenchForm()
    if form.validate_on_submit():
        bundle = Bundle.from_zip(fields.read_uploaded_file(form.bundle).content)
        options = service.ImportOptions(
            form.slug.data.strip(), form.shift_days.data or 0, form.task_type.data, form.metric.data.strip()
        )
        organizer, report = service.import_competition(get_db(), user, bundle, options)
        return render_page("codabench/report.html", imported=organizer.competition, report=report)
    intro = "Its pages, terms, phases and reference data become a draft. None of its programs is run."
    return render_form_page(form, "Import from Codabench", "Import", intro)
