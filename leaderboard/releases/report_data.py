"""Load the gold and the predictions that `TaskInputs` name, in the form that `scorer.report` takes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import batched

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.models import Run, TaskRow
from leaderboard.releases.inputs import InputRun, TaskInputs
from leaderboard.storage import task_versions
from leaderboard.storage.run_predictions import load_predictions
from scorer.report.inputs import Entry, TaskData, TrackData, compact_targets
from scorer.task_types.metric import Targets

_MAX_QUERY_IDS = 5_000


def load_task_data(db: Session, inputs: TaskInputs) -> TaskData:
    def load_gold() -> TaskData:
        return TaskData.from_task(task_versions.load_task(db, inputs.version), split=inputs.split)

    data = get_or_compute(db, "task data", (inputs.version, inputs.split), load_gold, max_size=8)
    return replace(data, name=inputs.task, part=inputs.part.scorer_part)


def load_track_data(db: Session, inputs: TaskInputs) -> TrackData:
    return TrackData(inputs.task, {task.name_in_track: load_task_data(db, task) for task in inputs.tasks})


def load_entries(db: Session, inputs: TaskInputs) -> list[Entry]:
    """Skip the runs whose predictions cannot be recovered."""
    run_ids = [run.id for run in inputs.runs]
    predictions: Mapping[int, Targets]
    if inputs.tasks:
        predictions = _load_upload_predictions(db, inputs, run_ids)
    else:
        predictions = _load_run_predictions(db, inputs, run_ids)
    return [_build_entry(run, predictions[run.id]) for run in inputs.runs if run.id in predictions]


def _build_entry(run: InputRun, predictions: Targets) -> Entry:
    return Entry(
        str(run.id),
        str(run.team_id or ""),
        predictions,
        is_baseline=not run.team_id,
        is_counted=bool(run.counted_in),
        is_on_public_board=run.is_on_public_board,
        is_category_only="" not in run.counted_in,
    )


def _load_run_predictions(db: Session, inputs: TaskInputs, run_ids: Sequence[int]) -> dict[int, Targets]:
    scorer = task_versions.load_split_scorer(db, inputs.version, inputs.split)
    return {
        run_id: compact_targets(targets, scorer.items.task_type)
        for run_id, targets in load_predictions(db, run_ids, scorer)
        if targets is not None
    }


def _load_upload_predictions(
    db: Session, inputs: TaskInputs, upload_ids: Sequence[int]
) -> dict[int, dict[str, Targets]]:
    run_ids = find_upload_runs(db, upload_ids)
    uploads: dict[int, dict[str, Targets]] = {upload_id: {} for upload_id in upload_ids}
    for task in inputs.tasks:
        upload_by_run = {runs[task.task]: key for key, runs in run_ids.items() if task.task in runs}
        for run_id, targets in _load_run_predictions(db, task, list(upload_by_run)).items():
            uploads[upload_by_run[run_id]][task.name_in_track] = targets
    return {key: runs for key, runs in uploads.items() if len(runs) == len(inputs.tasks)}


def find_upload_runs(db: Session, upload_ids: Sequence[int]) -> dict[int, dict[str, int]]:
    """Map each upload's id to the ids of its runs, by task slug."""
    run_ids: dict[int, dict[str, int]] = {}
    query = select(Run.upload_id, TaskRow.slug, Run.id).join(Run.task)
    for batch in batched(upload_ids, _MAX_QUERY_IDS, strict=False):
        for upload_id, slug, run_id in db.execute(query.where(Run.upload_id.in_(batch))).all():
            run_ids.setdefault(upload_id, {})[slug] = run_id
    return run_ids
