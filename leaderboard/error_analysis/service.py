"""Analyse errors: of all runs for organizers, and of a team's own runs once the gold is released."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import Conflict, Forbidden
from leaderboard.models import Part, Phase, Run, TaskRow, Team
from leaderboard.policy import visibility
from leaderboard.policy.schedule import TaskOrTrack, list_upload_tasks
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.inputs import InputRun, TaskInputs, collect_task_inputs
from leaderboard.releases.report_data import find_upload_runs, load_entries, load_task_data
from leaderboard.runs.standings import get_final_standings
from leaderboard.teams.agreement import require_acceptance
from scorer.report.inputs import Names, RunName, TaskData
from scorer.report.results.error_analysis import AnalysedItem, ErrorAnalysis, analyse_errors, find_item_errors

# The similarity search compares every pair of runs. Above this count, it uses only the official ones.
MAX_RUN_COUNT = 2500


class ItemErrors(NamedTuple):
    task: TaskData
    items: Sequence[AnalysedItem]
    columns: Mapping[str, Sequence[str]]  # the inputs and, for organizers, the slices, by `index` of an item


def get_error_analysis(
    db: Session, organizer: Viewer, phase: Phase, task: TaskRow
) -> tuple[ErrorAnalysis, ItemErrors]:
    """Analyse the runs that count, on every scored item: a wrong label matters in the public part too."""
    organizer.require_organizer()
    if not visibility.get_score_visibility(organizer, phase, task).shows_gold:
        raise Conflict(f"{task.entry.title} has no {phase.split} labels yet.")
    inputs = collect_task_inputs(db, phase, task)
    is_large = len(inputs.runs) > MAX_RUN_COUNT
    runs = tuple(run for run in inputs.runs if (run.official_in if is_large else run.counted_in))
    if not runs:
        raise Conflict(f"{task.title} has no runs in {phase.title} yet.")
    inputs = replace(inputs, runs=runs)
    return get_or_compute(db, "error analyses", inputs, lambda: _analyse_inputs(db, inputs), max_size=4)


def _analyse_inputs(db: Session, inputs: TaskInputs) -> tuple[ErrorAnalysis, ItemErrors]:
    data, entries = load_task_data(db, inputs), load_entries(db, inputs)
    if not entries:
        raise Conflict("The predictions of no run that counts can be recovered.")
    official_keys = {str(run.id) for run in inputs.runs if "" in run.official_in}
    systems = [entry for entry in entries if entry.key in official_keys]
    analysis = analyse_errors(data, entries, include_all_parts=True, systems=systems)
    return analysis, ItemErrors(data, analysis.hardest_items, {**data.inputs, **data.slices})


def list_entered_tasks(db: Session, phase: Phase, subject: TaskOrTrack) -> list[TaskRow]:
    """List the tasks in which some run counts, among `subject` and the other tasks of its track."""
    return [task for task in list_upload_tasks(subject) if get_final_standings(db, phase, task).entries]


def get_real_names(db: Session, organizer: Viewer, phase: Phase, task: TaskRow) -> Names:
    organizer.require_organizer()
    query = select(Run.id, Run.name, Run.team_id, Team.name).outerjoin(Run.team)
    rows = db.execute(query.where(Run.phase_id == phase.id, Run.task_id == task.id).order_by(Run.id)).all()
    return Names(
        {str(team_id or ""): team or "Baseline" for _, _, team_id, team in rows},
        {str(run_id): RunName(str(team_id or ""), name) for run_id, name, team_id, _ in rows},
    )


def list_run_errors(db: Session, viewer: Viewer, run: Run) -> ItemErrors:
    """Return the errors of `run` on every scored item. The caller checks that the viewer may read `run`."""
    if not visibility.get_score_visibility(viewer, run.phase, run.task).shows_gold:
        raise Forbidden("A run's errors are shown once the organizers have released the labels.")
    require_acceptance(db, viewer)
    runs = (InputRun(run.id, run.team_id),)
    inputs = TaskInputs(run.task.slug, run.task.sha256, run.phase.split, Part.ALL, runs)
    data, entries = load_task_data(db, inputs), load_entries(db, inputs)
    if not entries:
        raise Conflict("This run's predictions cannot be recovered from its file, so its errors are unknown.")
    columns = {**data.inputs, **(data.slices if viewer.is_organizer else {})}
    return ItemErrors(data, find_item_errors(data, entries), columns)


def list_upload_runs(db: Session, run: Run) -> dict[TaskRow, int]:
    """Return the id of the run for each task that the upload of `run` entered."""
    run_ids = find_upload_runs(db, [run.upload_id])[run.upload_id]
    return {task: run_ids[task.slug] for task in run.phase.tasks if task.slug in run_ids}
