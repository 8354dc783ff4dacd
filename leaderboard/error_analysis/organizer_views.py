"""Organizers' pages for the error analysis. With `run` in the query they list that run's errors."""

from typing import Any

from flask import flash, g, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import MultiDict

from leaderboard.core.errors import NotFound
from leaderboard.error_analysis import export, service, tags
from leaderboard.models import Phase, Run, TaskRow
from leaderboard.runs.service import get_run
from leaderboard.runs.standings import get_final_standings
from leaderboard.web.context import get_db, get_viewer
from leaderboard.web.responses import get_pagination, render_page, send_attachment
from leaderboard.web.routing import create_organizer_blueprint
from leaderboard.web.submission import FormValues
from leaderboard.web.templating import build_current_url
from scorer.tables import write_csv
from scorer.task.storage import zip_files

blueprint = create_organizer_blueprint("manage_errors")

ERRORS_PATH = "/errors/<phase>/<task>"
PER_PAGE = 25  # a page's label corrections must fit in a URL


def _get_phase_and_task(phase: str, task: str) -> tuple[Phase, TaskRow]:
    task_row = get_viewer().get_task(task)
    return get_viewer().get_phase(phase, task_row), task_row


def _get_requested_run(phase: Phase, task: TaskRow) -> Run | None:
    run_id = request.args.get("run", 0, type=int)
    run = get_run(get_db(), get_viewer(), run_id) if 0 < run_id < 10**9 else None
    if run and (run.phase, run.task) != (phase, task):
        raise NotFound(f"Run {run_id} does not belong to {task.title} in {phase.title}.")
    return run


def _parse_edits(values: FormValues) -> tuple[dict[str, tags.TagEdit], dict[str, str]]:
    """Return the changed tags and labels by item id. Unchanged rows must not overwrite a colleague's tags."""
    rows = list(zip(*map(values.getlist, ("item", "old_type", "type", "label")), strict=False))
    return (
        {item: tags.TagEdit(old, new) for item, old, new, _ in rows if new != old},
        {item: label.strip() for item, _, _, label in rows if label.strip()},
    )


@blueprint.get(ERRORS_PATH)
def show_analysis(phase: str, task: str) -> ResponseReturnValue:
    subject = get_viewer().get_task_or_track(task)
    phase_row = get_viewer().get_phase(phase, subject)
    entered_tasks = service.list_entered_tasks(get_db(), phase_row, subject)
    if not isinstance(subject, TaskRow):
        return redirect(url_for(".show_analysis", phase=phase, task=(entered_tasks or subject.tasks)[0].slug))
    task_row = subject
    analysis, errors = service.get_error_analysis(get_db(), get_viewer(), phase_row, task_row)
    if run := _get_requested_run(phase_row, task_row):
        errors = service.list_run_errors(get_db(), get_viewer(), run)
    items = errors.items
    error_types = tags.load_tags(get_db(), get_viewer(), task_row, phase_row.split)
    pagination = get_pagination(len(items), PER_PAGE)
    ranking = get_final_standings(get_db(), phase_row, task_row).by_team
    tag_edits, label_edits = _parse_edits(g.get("typed_values", MultiDict()))
    return render_page(
        "error_analysis/analysis.html",
        phase=phase_row,
        task=task_row,
        analysis=analysis,
        errors=errors,
        entered_tasks=entered_tasks,
        best=ranking[0].entry if ranking else None,
        names=service.get_real_names(get_db(), get_viewer(), phase_row, task_row),
        run=run,
        items=items[pagination.item_slice],
        pagination=pagination,
        tags=error_types,
        tag_edits=tag_edits,
        label_edits=label_edits,
        known_types=tags.list_error_types(error_types),
        types_table=tags.build_error_types_table(items, error_types),
    )


@blueprint.post(ERRORS_PATH)
def save_edits(phase: str, task: str) -> ResponseReturnValue:
    phase_row, task_row = _get_phase_and_task(phase, task)
    tag_edits, label_edits = _parse_edits(request.form)
    tags.set_tags(get_db(), get_viewer(), task_row, phase_row.split, tag_edits)
    if label_edits:
        corrections = write_csv(("id", "label"), label_edits.items()).decode().partition("\n")[2]
        query: dict[str, Any] = {"split": phase_row.split, "corrections": corrections}
        return redirect(url_for("manage_tasks.stage_corrections", task=task, **query), 303)
    flash("The types are saved.")
    return redirect(build_current_url(), 303)


@blueprint.get(f"{ERRORS_PATH}/errors.zip")
def download_analysis(phase: str, task: str) -> ResponseReturnValue:
    selection = _get_phase_and_task(phase, task)
    files = export.build_error_files(get_db(), get_viewer(), *selection, _get_requested_run(*selection))
    return send_attachment(zip_files(files), f"{task}-{phase}-errors.zip")
