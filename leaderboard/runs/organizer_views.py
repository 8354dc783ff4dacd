"""Organizers' pages for every team's runs and for baselines."""

from flask import request
from flask.typing import ResponseReturnValue

from leaderboard.models import Team, TeamStatus
from leaderboard.models.competitions import list_entries
from leaderboard.runs import export, forms, service, uploads
from leaderboard.runs.views import redirect_to_receipt
from leaderboard.teams import administration
from leaderboard.web import responses
from leaderboard.web.confirmation import require_confirmation
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.fields import ReasonForm
from leaderboard.web.locking import optimistic_lock
from leaderboard.web.request_hooks import accept_upload
from leaderboard.web.routing import create_organizer_blueprint

blueprint = create_organizer_blueprint("manage_runs")


@blueprint.get("/runs")
@blueprint.get("/teams/<id:team_id>/runs")
def list_runs(team_id: int | None = None) -> ResponseReturnValue:
    team = administration.get_team(get_db(), get_viewer(), team_id) if team_id else None
    filters = service.build_run_filter(get_viewer(), team=team)
    pagination = responses.get_pagination(service.count_runs(get_db(), get_viewer(), filters))
    runs = service.list_runs(get_db(), get_viewer(), filters, pagination.item_slice)
    return responses.render_page("manage/runs.html", runs=runs, pagination=pagination, team=team)


@blueprint.get("/runs.csv")
def download_scores() -> ResponseReturnValue:
    content = export.build_runs_csv(get_db(), get_viewer())
    return responses.send_attachment(content, f"{get_viewer().competition.slug}-runs.csv")


@blueprint.app_template_global()
def count_flagged_runs() -> int:
    return service.count_flagged_runs(get_db(), get_viewer())


@blueprint.get("/flagged-runs")
def show_flagged_runs() -> ResponseReturnValue:
    pagination = responses.get_pagination(count_flagged_runs())
    runs = service.list_flagged_runs(get_db(), get_viewer(), pagination.item_slice)
    return responses.render_page("manage/flagged_runs.html", runs=runs, pagination=pagination)


@blueprint.route("/new-run", methods=["GET", "POST"])
@accept_upload("run")
def enter_run() -> ResponseReturnValue:
    choices = {
        f"{task.slug}/{phase.slug}": (task, phase)
        for phase in get_viewer().competition.phases
        for task in list_entries(phase.tasks)
    }
    teams = {team.id: team for team in administration.list_teams(get_db(), get_viewer())}
    form = forms.EnteredRunForm(team=request.args.get("team", 0, type=int))
    form.task_and_phase.choices = {
        key: f"{task.title}, {phase.title}" for key, (task, phase) in choices.items()
    }
    form.team.choices = {0: "A baseline"} | {team.id: _format_team(team) for team in teams.values()}
    if form.validate_on_submit():
        with responses.catch_input_error():
            upload, team = form.build_upload(form.replaces.data), teams.get(form.team.data)
            task, phase = choices[form.task_and_phase.data]
            receipt = uploads.enter_run(get_db(), get_viewer(), task, phase, upload, team=team)
            return redirect_to_receipt(receipt)
    intro = "A baseline, or a run that a team sent you. The deadline does not apply; the team's quota does."
    return responses.render_form_page(form, "Enter a run", "Store the run", intro)


def _format_team(team: Team) -> str:
    status = team.effective_status
    return team.name if status == TeamStatus.APPROVED else f"{team.name} ({status}: its runs do not count)"


def _get_exclusion_state(run_id: int) -> dict[str, str | None]:
    return {"The reason for its exclusion": service.get_run(get_db(), get_viewer(), run_id).excluded_reason}


@blueprint.route("/runs/<id:run_id>/exclusion", methods=["GET", "POST"])
@optimistic_lock(_get_exclusion_state)
def exclude_run(run_id: int) -> ResponseReturnValue:
    run, form = service.get_run(get_db(), get_viewer(), run_id), ReasonForm()
    if form.validate_on_submit():
        service.exclude_run(get_db(), get_viewer(), run, form.reason.data)
        return responses.flash_and_redirect("The run is excluded.", "runs.show_run", run_id=run_id)
    intro = "The run is kept, and its team sees the reason."
    return responses.render_form_page(form, f"Exclude {run.name}", "Exclude", intro)


@blueprint.post("/runs/<id:run_id>/reinstatement")
@optimistic_lock(_get_exclusion_state)
def reinstate_run(run_id: int) -> ResponseReturnValue:
    service.reinstate_run(get_db(), get_viewer(), service.get_run(get_db(), get_viewer(), run_id))
    return responses.flash_and_redirect("The run counts again.", "runs.show_run", run_id=run_id)


@blueprint.post("/runs/<id:run_id>/delete")
@optimistic_lock()
def delete_baseline(run_id: int) -> ResponseReturnValue:
    run = service.get_run(get_db(), get_viewer(), run_id)
    title = f"Delete the baseline {run.name}?"
    service.delete_baseline(get_db(), get_viewer(), run)
    require_confirmation(title, "Its file and its scores cannot be restored.", button="Delete the baseline")
    return responses.flash_and_redirect("The baseline is deleted.", ".list_runs")
