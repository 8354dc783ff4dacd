"""The API's schemas of a run. Scores come only from a `VisibleRun`, which omits the hidden ones."""

from datetime import datetime
from typing import Any, Literal

from sqlalchemy.orm import Session

from leaderboard.models import Part
from leaderboard.runs.visible_runs import VisibleRun, VisibleTaskRun
from leaderboard.web.api.operations import ResponseSchema
from scorer.stats.scores import Scores


class ClassFiguresSchema(ResponseSchema):
    precision: float
    recall: float
    f1: float
    support: int


class RunSliceSchema(ResponseSchema):
    items: int
    scores: dict[str, float]


class DetailsSchema(ResponseSchema):
    labels: list[str]
    per_class: dict[str, ClassFiguresSchema]
    """Empty for a task without classes."""
    confusion: list[list[int]]
    """Rows are gold labels and columns predicted ones, in the order of `labels`. It may be empty."""
    slices: dict[str, RunSliceSchema]
    """The scores on subsets of the items, by the slice's name."""

    @classmethod
    def from_scores(cls, scores: Scores) -> DetailsSchema:
        return cls(
            labels=list(scores.labels),
            per_class={label: ClassFiguresSchema(**vars(each)) for label, each in scores.per_class.items()},
            confusion=scores.confusion.tolist(),
            slices={
                name: RunSliceSchema(items=each.item_count, scores=each.values)
                for name, each in scores.slices.items()
            },
        )


class RunMetricSchema(ResponseSchema):
    title: str
    higher_is_better: bool
    bounds: list[float | None]
    """The lowest and the highest possible value. Null: there is no bound."""


class ReadSchema(ResponseSchema):
    """What was read from a RUN file. Positions count from 1, and a column without a header has no name."""

    table: str | None
    """The archive member, sheet or JSON key. Null for a file that is one table."""
    id_column: str | None
    id_position: int | None
    prediction_column: str | None
    prediction_position: int
    class_positions: tuple[int, ...] = ()
    """The columns of a prediction that has one for each class."""


class TaskRunSchema(ResponseSchema):
    """One task of a run in a track. The fields mean the same as those of the run."""

    task: str
    read: ReadSchema | None
    reader_problem: str | None
    counts: Literal["counts", "candidate", "unanswered", "no"]
    metric: str
    score: float | None
    scores: dict[Part, dict[str, float]]

    @classmethod
    def from_task_run(cls, task_run: VisibleTaskRun, part: Part | None) -> TaskRunSchema:
        run = task_run.run
        return cls(
            task=run.task.slug,
            read=ReadSchema(**run.read_summary_json) if run.read_summary_json else None,
            reader_problem=run.reader_error,
            counts=task_run.status,
            metric=run.task.metric,
            score=task_run.get_score(part),
            scores=task_run.scores,
        )


class DetailedTaskRunSchema(TaskRunSchema):
    details: dict[Part, DetailsSchema]


class RunFieldsSchema(ResponseSchema):
    id: int
    number: int
    """Counts from 1 within its team, task and phase."""
    competition: str
    task: str
    """The task, or the track."""
    phase: str
    team: str | None
    """Null for a baseline."""
    team_status: Literal["pending", "approved", "disqualified", "withdrawn"] | None
    """Only an approved team's runs enter a ranking. Null for a baseline."""
    name: str
    description: str
    file_name: str
    size: int
    sha256: str
    """The checksum of the uploaded bytes."""
    read: ReadSchema | None
    """Null in a track, and for a run of Podium 0.1 that has not been read since or cannot be recovered."""
    reader_problem: str | None
    """Why an upload of the same file would now be rejected or read differently. The run keeps its score."""
    received_at: datetime
    state: Literal["stands", "replaced", "excluded"]
    replaced_by: int | None
    """The number of the run that replaced it."""
    excluded_reason: str | None
    chosen: bool
    counts: Literal["counts", "candidate", "partly", "unanswered", "no"]
    """Whether the run ranks its team. Of several `candidate` runs, the best on a score that is hidden from
    you does. `partly`: only in some tasks of the track. `unanswered`: once its questions are answered.
    """
    metric: str
    """The task's official metric. In a track, it names the mean of the tasks' official metrics."""
    higher_is_better: bool
    part: Part | None
    """The part of the split that `score` is computed on. Null while scores are hidden from you."""
    score: float | None
    """`metric` on `part`. Null if it is hidden or undefined, or if the run skips a task of its track."""
    scores: dict[Part, dict[str, float]]
    """Every metric, unrounded, on each part that you may see. In a track, only the mean."""
    skipped_tasks: list[str]
    """The tasks of the track that the run does not enter."""


class RunSchema(RunFieldsSchema):
    tasks: list[TaskRunSchema]
    """The tasks of the track that the run enters. Empty outside a track."""

    @classmethod
    def from_visible_run(cls, visible_run: VisibleRun) -> RunSchema:
        run, part = visible_run.run, visible_run.primary_part
        tasks = [TaskRunSchema.from_task_run(each, part) for each in visible_run.tasks]
        values: dict[str, Any] = {"read": tasks[0].read, "reader_problem": run.reader_error, "tasks": []}
        if visible_run.is_track:
            problems = [f"{each.task}: {each.reader_problem}" for each in tasks if each.reader_problem]
            values = {"read": None, "reader_problem": " ".join(problems) or None, "tasks": tasks}
        return cls.from_attributes(
            run,
            competition=run.task.competition.slug,
            task=visible_run.subject.slug,
            phase=run.phase.slug,
            team=run.team.name if run.team else None,
            chosen=visible_run.is_chosen,
            counts=visible_run.status,
            metric=visible_run.metric.name,
            higher_is_better=visible_run.metric.higher_is_better,
            part=part,
            score=visible_run.primary_score[1] if visible_run.primary_score else None,
            scores=visible_run.scores,
            skipped_tasks=[task.slug for task in visible_run.skipped_tasks],
            **values,
        )


class DetailedRunSchema(RunFieldsSchema):
    tasks: list[DetailedTaskRunSchema]
    """The tasks of the track that the run enters, each with its `details`. Empty outside a track."""
    details: dict[Part, DetailsSchema]
    """Empty in a track, and unless the phase shows per-class scores."""
    metrics: dict[str, RunMetricSchema]
    """The metrics of the run's tasks."""

    @classmethod
    def from_visible_run(cls, db: Session, visible_run: VisibleRun) -> DetailedRunSchema:
        summary = RunSchema.from_visible_run(visible_run)
        details = [
            {
                part: DetailsSchema.from_scores(each)
                for part, each in visible_run.compute_details(db, run).items()
            }
            for run in visible_run.tasks
        ]
        metrics = {visible_run.metric.name: visible_run.metric}
        for task_run in visible_run.tasks:
            metrics |= task_run.run.task.metrics
        return cls.from_attributes(
            summary,
            tasks=[
                DetailedTaskRunSchema.from_attributes(task, details=task_details)
                for task, task_details in zip(summary.tasks, details, strict=False)
            ],
            details={} if visible_run.is_track else details[0],
            metrics={name: RunMetricSchema(**metric.as_dict()) for name, metric in metrics.items()},
        )
