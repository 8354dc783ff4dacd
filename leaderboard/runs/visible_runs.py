"""Uploads as one viewer may see them. Run pages, the API and exports read scores only from here."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import batched
from typing import Literal

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from leaderboard.models import Part, Phase, RankedRun, Run, Score, TaskRow, TeamStatus
from leaderboard.policy import schedule, visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.runs.counted_runs import CountedRuns, RunStatus, get_counted_runs
from leaderboard.storage.run_scores import compute_run_details
from leaderboard.storage.split_scorer import PartValues
from scorer.stats.scores import Scores
from scorer.task_types.metric import Metric

type UploadStatus = Literal["counts", "candidate", "partly", "unanswered", "no"]

_IDS_PER_QUERY = 5_000
_SELECT_SCORES = select(Score.run_id, Score.part, Score.values).where(
    Score.run_id.in_(bindparam("runs", expanding=True)), Score.part.in_(bindparam("parts", expanding=True))
)
_NO_COUNTED_RUNS = CountedRuns({}, {}, has_mean=True)


@dataclass(frozen=True)
class VisibleTaskRun:
    """The run of one task of an upload."""

    run: Run
    scores: PartValues
    status: RunStatus

    def get_score(self, part: Part | None) -> float | None:
        """Return the official metric, or None if it is hidden or undefined."""
        return self.scores.get(part, {}).get(self.run.task.metric) if part else None


@dataclass(frozen=True)
class VisibleRun:
    """One upload. `tasks` has one run, or for a track one for each task that the upload enters."""

    tasks: Sequence[VisibleTaskRun]
    viewer: Viewer
    visibility: visibility.ScoreVisibility
    counted_runs: CountedRuns  # of its team; empty if the team is not ranked
    is_chosen: bool  # unlike `Run.chosen`, False if the choice exceeds the phase's limit

    @property
    def run(self) -> Run:
        """The first run, which has the attributes that all share."""
        return self.tasks[0].run

    @property
    def subject(self) -> TaskOrTrack:
        return self.run.task.entry

    @property
    def is_track(self) -> bool:
        return self.run.task.track is not None

    @cached_property
    def metric(self) -> Metric:
        return self.subject.official_metric

    @cached_property
    def skipped_tasks(self) -> list[TaskRow]:
        entered_ids = {each.run.task_id for each in self.tasks}
        return [task for task in schedule.list_tasks(self.subject) if task.id not in entered_ids]

    @property
    def status(self) -> UploadStatus:
        return self.counted_runs.get_upload_status(self.run.upload_id)

    @cached_property
    def scores(self) -> PartValues:
        """A task's metrics, or a track's mean. An upload that skips a task has no mean."""
        if not self.is_track:
            return self.tasks[0].scores
        means = {}
        for part in () if self.skipped_tasks else self.visibility.parts:
            values = [value for each in self.tasks if (value := each.get_score(part)) is not None]
            if len(values) == len(self.tasks):
                means[part] = {self.metric.name: math.fsum(values) / len(values)}
        return means

    @property
    def primary_part(self) -> Part | None:
        return next(iter(self.visibility.parts), None)

    @property
    def primary_score(self) -> tuple[Part, float] | None:
        part = self.primary_part
        score = self.scores.get(part, {}).get(self.metric.name) if part else None
        return None if part is None or score is None else (part, score)

    def compute_details(self, db: Session, task_run: VisibleTaskRun) -> dict[Part, Scores]:
        """Return the per-class scores, confusion matrix and slices of one of `tasks` that may be shown."""
        if not self.visibility.shows_details or not task_run.scores:
            return {}
        run = task_run.run
        filter_slices = partial(visibility.filter_slices, self.viewer, run.phase, run.task)
        return {
            part: replace(scores, slices=filter_slices(part, scores.slices))
            for part, scores in compute_run_details(db, run, task_run.scores).items()
        }


def filter_visible_scores(db: Session, viewer: Viewer, runs: Sequence[Run]) -> list[VisibleRun]:
    """Return the upload that each of `runs` belongs to."""
    get_visibility = cache(partial(visibility.get_score_visibility, viewer))
    get_counted = cache(partial(get_counted_runs, db, viewer))
    list_choices = cache(partial(list_chosen_runs, db))
    runs_by_upload = _load_upload_runs(db, runs)
    visibilities = [get_visibility(run.phase, run.task.entry) for run in runs]
    counted = [
        get_counted(run.phase, run.task.entry, run.team_id)
        if run.team_id and run.team_status == TeamStatus.APPROVED
        else _NO_COUNTED_RUNS
        for run in runs
    ]
    stored_scores: dict[int, PartValues] = {}
    for run, counted_runs in zip(runs, counted, strict=True):
        stored_scores |= counted_runs.get_scores(run.upload_id)
    other_ids = [run.id for group in runs_by_upload.values() for run in group if run.id not in stored_scores]
    stored_scores |= _load_scores(db, other_ids, {part for each in visibilities for part in each.parts})
    visible_runs = []
    for run, score_visibility, counted_runs in zip(runs, visibilities, counted, strict=True):
        phase, subject = run.phase, run.task.entry
        tasks = []
        for each in runs_by_upload[run.upload_id]:
            stored = stored_scores.get(each.id, {})
            scores = {part: stored[part] for part in score_visibility.parts if part in stored}
            tasks.append(VisibleTaskRun(each, scores, counted_runs.get_status(each.id)))
        is_chosen = (
            run.chosen
            and phase.ranked_run is RankedRun.CHOSEN
            and tasks[0].run in list_choices(phase, subject, run.team_id)[: phase.chosen_runs]
        )
        visible_runs.append(VisibleRun(tasks, viewer, score_visibility, counted_runs, is_chosen))
    return visible_runs


def list_chosen_runs(db: Session, phase: Phase, subject: TaskOrTrack, team_id: int | None) -> Sequence[Run]:
    """List the first run of each chosen upload, oldest first. Only the first `phase.chosen_runs` count."""
    query = select(Run).filter_by(phase_id=phase.id, team_id=team_id, chosen=True)
    is_subject = Run.task_id.in_([task.id for task in schedule.list_tasks(subject)])
    return db.scalars(query.where(is_subject, Run.id == Run.upload_id, Run.is_active).order_by(Run.id)).all()


def list_upload_runs(db: Session, run: Run) -> list[Run]:
    """List the runs of the upload that `run` belongs to, in the order of their tasks."""
    return _load_upload_runs(db, [run])[run.upload_id]


def _load_upload_runs(db: Session, runs: Sequence[Run]) -> dict[int, list[Run]]:
    groups = defaultdict(list, {run.upload_id: [run] for run in runs if run.task.track is None})
    for upload_ids in batched({run.upload_id for run in runs} - groups.keys(), _IDS_PER_QUERY, strict=False):
        for run in db.scalars(select(Run).where(Run.upload_id.in_(upload_ids)).order_by(Run.id)):
            groups[run.upload_id].append(run)
    return groups


def _load_scores(db: Session, run_ids: Sequence[int], parts: set[Part]) -> dict[int, PartValues]:
    scores: dict[int, PartValues] = defaultdict(dict)
    for batch in batched(run_ids if parts else (), _IDS_PER_QUERY, strict=False):
        for run_id, part, values in db.connection().execute(
            _SELECT_SCORES, {"runs": batch, "parts": [*parts]}
        ):
            scores[run_id][part] = values
    return scores
