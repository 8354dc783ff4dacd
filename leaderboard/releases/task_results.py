"""Compute the result of a task or track. The standings have already decided which runs count."""

import math
from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy.orm import Session

from leaderboard.core.progress import track_progress
from leaderboard.models import Part, TaskRow, TrackRow
from leaderboard.policy import visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.inputs import TaskInputs
from leaderboard.releases.report_data import load_entries, load_task_data
from leaderboard.releases.untested_runs import add_unrecoverable_runs
from scorer.report.inputs import ReportData, TaskData, TrackData
from scorer.report.results.selection import CategoryRuns, compute_rank_changes
from scorer.report.results.task_result import TaskResult, build_result, compare_entries
from scorer.stats.resampling import DEFAULT_RESAMPLES
from scorer.stats.scores import Scores

# The bootstrap's resamples, by the most runs × statistics per run that get them. The signature records them.
_RESAMPLE_LIMITS = ((10_000, DEFAULT_RESAMPLES), (100_000, 2_000), (math.inf, 1_000))


def compute_result(db: Session, subject: TaskOrTrack, inputs: TaskInputs) -> TaskResult:
    if isinstance(subject, TrackRow):
        return _compute_track_result(db, subject, inputs)
    data = _load_publishable_data(db, subject, inputs)
    return _rank_runs(db, data, inputs, _limit_resamples([data], [inputs]))


def _compute_track_result(db: Session, track: TrackRow, inputs: TaskInputs) -> TaskResult:
    tasks = {
        task.name_in_track: _load_publishable_data(db, task, task_inputs)
        for task, task_inputs in zip(track.tasks, inputs.tasks, strict=True)
    }
    resamples = _limit_resamples(tasks.values(), inputs.tasks)
    results = tuple(
        replace(_rank_runs(db, tasks[task.name_in_track], task, resamples), name_in_track=task.name_in_track)
        for task in track_progress(inputs.tasks, "Ranking the track's tasks")
    )
    return replace(
        _rank_runs(db, TrackData(track.slug, tasks, track.title), inputs, resamples), tasks=results
    )


def _limit_resamples(tasks: Iterable[TaskData], inputs: Iterable[TaskInputs]) -> int:
    size = sum(
        len(task_inputs.runs) * task.evaluator.count_statistics(task.task_type.make_sample_targets(1))
        for task, task_inputs in zip(tasks, inputs, strict=True)
    )
    return next(resamples for max_size, resamples in _RESAMPLE_LIMITS if size <= max_size)


def _load_publishable_data(db: Session, task: TaskRow, inputs: TaskInputs) -> TaskData:
    data = load_task_data(db, inputs)
    released_splits = visibility.list_visible_splits(Viewer(task.competition), task)
    slice_sizes = {name: Scores({}, {}, len(indices)) for name, indices in data.slice_indices.items()}
    return replace(
        data,
        title=task.title,
        other_splits=tuple(split for split in data.other_splits if split.name in released_splits),
        omitted_slices=slice_sizes.keys() - visibility.filter_publishable_slices(slice_sizes).keys(),
    )


def _rank_runs(db: Session, data: ReportData, inputs: TaskInputs, resamples: int) -> TaskResult:
    entries = load_entries(db, inputs)
    official_keys = {str(run.id) for run in inputs.runs if run.official_in}
    counted = [entry for entry in entries if entry.is_counted]
    by_team = compare_entries(
        data, [entry for entry in counted if entry.key in official_keys], resamples=resamples
    )
    result = replace(
        build_result(data, counted, by_team),
        rule=inputs.rule,
        categories=_group_runs(inputs),
        omitted_teams=tuple(map(str, inputs.omitted_team_ids)),
    )
    if len(entries) < len(inputs.runs):
        return add_unrecoverable_runs(db, result, inputs)
    # If the whole split is ranked, its parts were never disclosed.
    return (
        result
        if inputs.part is Part.ALL
        else replace(result, rank_changes=compute_rank_changes(data, entries))
    )


def _group_runs(inputs: TaskInputs) -> dict[str, CategoryRuns]:
    runs = [run for run in inputs.runs if run.team_id]
    return {
        name: CategoryRuns(
            tuple(str(run.id) for run in runs if name in run.official_in),
            tuple(str(run.id) for run in runs if name in run.counted_in),
        )
        for name in (("", *inputs.categories) if inputs.categories else ())
    }
