"""The page on which an organizer assigns tasks to the imported phases that have none."""

from flask.typing import ResponseReturnValue
from wtforms import SelectField

from leaderboard.codabench import pending_phases
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.locking import EditForm, optimistic_lock
from leaderboard.web.responses import flash_and_redirect, render_form_page
from leaderboard.web.routing import create_organizer_blueprint

blueprint = create_organizer_blueprint("manage_import")

FIELD_PREFIX = "phase."
DISCARD = "(discard)"  # not a valid slug


@blueprint.app_template_global()
def count_pending_phases() -> int:
    return len(pending_phases.list_pending_phases(get_db(), get_viewer()))


@blueprint.route("/imported-phases", methods=["GET", "POST"])
@optimistic_lock()
def resolve_pending_phases() -> ResponseReturnValue:
    if not (phases := pending_phases.list_pending_phases(get_db(), get_viewer())):
        return flash_and_redirect("No imported phase is pending.", "manage.show_dashboard")
    entries = {entry.slug: entry.title for entry in get_viewer().competition.entries}
    fields = {
        FIELD_PREFIX + phase.slug: SelectField(
            phase.title,
            choices={"": "Decide later"} | entries | {DISCARD: "Discard this phase"},
            default="",
            description=f"Imported as {pending_phases.describe_phase(phase)}.",
        )
        for phase in phases
    }
    form = type("PendingPhasesForm", (EditForm,), fields)()
    if form.validate_on_submit():
        values = {name.removeprefix(FIELD_PREFIX): form[name].data for name in fields if form[name].data}
        tasks = {slug: [] if value == DISCARD else [value] for slug, value in values.items()}
        pending_phases.resolve_pending_phases(get_db(), get_viewer(), tasks)
        return flash_and_redirect("The phases are saved.", "manage.show_dashboard")
    intro = "Select each phase's task or track." if entries else "Add a task on the dashboard first."
    return render_form_page(form, "Imported phases", "Save", intro)
