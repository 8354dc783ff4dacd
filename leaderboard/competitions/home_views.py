"""The home page, the health check, and the pages that create or import a competition."""

from flask import Blueprint
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from leaderboard.competitions import bundles, forms, service
from leaderboard.models import SiteValue
from leaderboard.policy.viewer import require_host
from leaderboard.web.context import get_current_user, get_db, require_user
from leaderboard.web.fields import read_uploaded_file
from leaderboard.web.request_hooks import accept_upload
from leaderboard.web.responses import flash_and_redirect, render_form_page, render_page

blueprint = Blueprint("home", __name__)


@blueprint.get("/")
def show_home() -> ResponseReturnValue:
    competitions = service.list_visible_competitions(get_db(), get_current_user())
    return render_page("home.html", competitions=competitions)


@blueprint.get("/healthz")
def check_health() -> ResponseReturnValue:
    get_db().scalars(select(SiteValue.key)).all()
    return "ok\n", {"Content-Type": "text/plain"}


@blueprint.route("/new", methods=["GET", "POST"])
def create_competition() -> ResponseReturnValue:
    user, form = require_host(require_user()), forms.NewCompetitionForm()
    if form.validate_on_submit():
        settings = service.CompetitionSettings(form.title.data, form.summary.data)
        slug = service.create_competition(get_db(), user, form.slug.data, settings).competition.slug
        return flash_and_redirect("Created as a draft.", "manage.show_dashboard", competition=slug)
    intro = "It stays a draft, seen only by you, until you open it."
    return render_form_page(form, "New competition", "Create", intro)


@blueprint.route("/import", methods=["GET", "POST"])
@accept_upload("task")
def import_bundle() -> ResponseReturnValue:
    user, form = require_host(require_user()), forms.ImportForm()
    if form.validate_on_submit():
        content, shift_days = read_uploaded_file(form.bundle).content, form.shift_days.data or 0
        slug = bundles.import_bundle(get_db(), user, content, form.slug.data, shift_days).competition.slug
        return flash_and_redirect("Imported as a draft.", "manage.show_dashboard", competition=slug)
    intro = "Its settings, pages, tasks and phases become a draft."
    return render_form_page(form, "Import a competition", "Import", intro)
