"""A competition's definition: its pages, tasks, tracks and phases."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

from sqlalchemy import JSON, Column, ForeignKey, Table, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.models.accounts import User
from leaderboard.models.base import Base, CreatedAtMixin, IdMixin
from scorer.task_types.metric import Metric
from scorer.task_types.registry import DEFAULT_TASK_TYPE
from scorer.task_types.single_label_metrics import METRICS

organizers = Table(
    "organizers",
    Base.metadata,
    Column("competition_id", ForeignKey("competitions.id"), primary_key=True),
    Column("user_id", ForeignKey("users.id"), primary_key=True),
)

phase_tasks = Table(
    "phase_tasks",
    Base.metadata,
    Column("phase_id", ForeignKey("phases.id"), primary_key=True),
    Column("task_id", ForeignKey("tasks.id"), primary_key=True),
)


class Registration(StrEnum):
    OPEN = "open"
    APPROVAL = "approval"
    CLOSED = "closed"


class Feedback(StrEnum):
    BLIND = "blind"
    LIVE = "live"
    OPEN = "open"


class RankedRun(StrEnum):
    """Which of a team's runs ranks it; see leaderboard.runs.standings."""

    BEST = "best"
    LAST = "last"
    CHOSEN = "chosen"


class Competition(IdMixin, CreatedAtMixin, Base):
    __tablename__ = "competitions"

    slug: Mapped[str] = mapped_column(unique=True)
    title: Mapped[str]
    summary: Mapped[str] = mapped_column(default="")
    overview: Mapped[str] = mapped_column(default="")
    agreement: Mapped[str] = mapped_column(default="")
    registration: Mapped[Registration] = mapped_column(default=Registration.OPEN)
    team_size: Mapped[int] = mapped_column(default=5)
    offensive: Mapped[bool] = mapped_column(default=True)
    is_public: Mapped[bool] = mapped_column(default=False)
    # Incremented by every change other than a new run; see leaderboard.database.revisions.
    revision: Mapped[int] = mapped_column(default=0)

    organizers: Mapped[list[User]] = relationship(secondary=organizers, order_by=User.id)
    pages: Mapped[list[Page]] = relationship(order_by="Page.id", cascade="all, delete-orphan")
    announcements: Mapped[list[Announcement]] = relationship(
        order_by="Announcement.id.desc()", cascade="all, delete-orphan"
    )
    tasks: Mapped[list[TaskRow]] = relationship(back_populates="competition", order_by=lambda: TaskRow.id)
    tracks: Mapped[list[TrackRow]] = relationship(back_populates="competition", order_by=lambda: TrackRow.id)
    phases: Mapped[list[Phase]] = relationship(
        back_populates="competition", order_by="(Phase.opens_at, Phase.id)"
    )

    @property
    def entries(self) -> list[TaskRow | TrackRow]:
        return list_entries(self.tasks)


class Page(IdMixin, Base):
    __tablename__ = "pages"
    __table_args__ = (UniqueConstraint("competition_id", "slug"),)

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    slug: Mapped[str]
    title: Mapped[str]
    body: Mapped[str]


class Announcement(IdMixin, CreatedAtMixin, Base):
    __tablename__ = "announcements"

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    title: Mapped[str]
    body: Mapped[str]


class LogEntry(IdMixin, CreatedAtMixin, Base):
    __tablename__ = "log_entries"

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))  # None: from the command line
    action: Mapped[str]

    user: Mapped[User | None] = relationship(lazy="joined")


class SplitSummary(TypedDict):
    items: int
    hidden: bool  # its labels, if any, are under hidden/
    texts: str  # the digest from `hash_texts`
    keys: NotRequired[str]  # that of `list_item_keys`, if items have inputs or attachments
    gold: bool  # it has labels
    parts: bool  # it has both a public and a private part


class TaskSummary(TypedDict):
    """Stored as JSON, from task.toml. Rows from before task types lack the optional keys."""

    name: str
    parent: str
    language: str
    metric: str
    description: str
    licence: str
    citation: str
    labels: list[str]
    split_names: list[str]
    splits: dict[str, SplitSummary]
    task_type: NotRequired[str]
    metrics: NotRequired[dict[str, dict[str, Any]]]  # `Metric.as_dict` by name
    positive: NotRequired[list[str]]
    inputs: NotRequired[list[str]]
    slices: NotRequired[list[str]]
    attachment: NotRequired[str]


def read_metrics(summary: TaskSummary) -> dict[str, Metric]:
    """Return the description of each metric that the task's runs are scored with."""
    if "metrics" not in summary:
        return {name: Metric(name, title) for name, title in METRICS.items()}
    return {name: Metric.from_dict(name, data) for name, data in summary["metrics"].items()}


class TrackRow(IdMixin, Base):
    """Tasks that share one upload and are ranked on the mean of their official metrics.

    Tracks and tasks share one slug namespace. A phase has all tasks of a track or none.
    """

    __tablename__ = "tracks"
    __table_args__ = (UniqueConstraint("competition_id", "slug"),)

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    slug: Mapped[str]
    title: Mapped[str]
    allows_skipping: Mapped[bool] = mapped_column(default=False)  # an upload may omit tasks

    competition: Mapped[Competition] = relationship(back_populates="tracks")

    @property
    def tasks(self) -> list[TaskRow]:
        """Filtered from the competition's tasks, which every request has loaded."""
        return [task for task in self.competition.tasks if task.track is self]

    @property
    def official_metric(self) -> Metric:
        """The description of the mean. Its name is "mean" if the tasks' official metrics differ."""
        metrics = [task.official_metric for task in self.tasks]
        first, is_shared = metrics[0], len({metric.name for metric in metrics}) == 1
        return Metric(
            first.name if is_shared else "mean",
            f"Mean {first.inline_title}" if is_shared else "Mean score",
            first.higher_is_better,
            (min(metric.bounds[0] for metric in metrics), max(metric.bounds[1] for metric in metrics)),
        )


class TaskRow(IdMixin, Base):
    """A task's current version. The columns are denormalized from it, so that pages need not unzip it."""

    __tablename__ = "tasks"
    __table_args__ = (UniqueConstraint("competition_id", "slug"),)

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    slug: Mapped[str]
    title: Mapped[str]
    version: Mapped[int]
    sha256: Mapped[str]
    summary: Mapped[TaskSummary] = mapped_column("outline", JSON)  # see leaderboard.storage.task_versions
    track_id: Mapped[int | None] = mapped_column(ForeignKey("tracks.id"))

    competition: Mapped[Competition] = relationship(back_populates="tasks")
    track: Mapped[TrackRow | None] = relationship()
    versions: Mapped[list[TaskVersion]] = relationship(
        back_populates="task", order_by="TaskVersion.number", cascade="all, delete-orphan"
    )

    @property
    def metric(self) -> str:
        return self.summary["metric"]

    @property
    def task_type(self) -> str:
        return self.summary.get("task_type", DEFAULT_TASK_TYPE)

    @property
    def metrics(self) -> dict[str, Metric]:
        return read_metrics(self.summary)

    @property
    def official_metric(self) -> Metric:
        if descriptions := self.summary.get("metrics"):
            return Metric.from_dict(self.metric, descriptions[self.metric])
        return self.metrics[self.metric]

    @property
    def entry(self) -> TaskRow | TrackRow:
        """What teams upload to and pages list: the task's track, or else the task."""
        return self.track or self

    @property
    def name_in_track(self) -> str:
        """The name of the task's file or column in an upload. Two tracks can both have a task `mar`."""
        return self.slug.removeprefix(f"{self.track.slug}-") if self.track else self.slug

    @property
    def labels(self) -> list[str]:
        return self.summary["labels"]

    @property
    def splits(self) -> dict[str, SplitSummary]:
        return self.summary["splits"]

    def has_gold(self, split: str) -> bool:
        return split in self.splits and self.splits[split]["gold"]


def list_entries(tasks: Iterable[TaskRow]) -> list[TaskRow | TrackRow]:
    """Return `tasks` with the tasks of each track replaced by the track, once."""
    return list(dict.fromkeys(task.entry for task in tasks))


class TaskVersion(CreatedAtMixin, Base):
    """A zipped task directory, with hidden/. A `number` above `TaskRow.version` is staged, not applied."""

    __tablename__ = "task_versions"

    task_id: Mapped[int] = mapped_column(ForeignKey("tasks.id"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    note: Mapped[str]
    sha256: Mapped[str] = mapped_column(index=True)
    archive: Mapped[bytes] = mapped_column(deferred=True)
    # The staged changes that produced this version, with their authors; see leaderboard.tasks.changes.
    changes: Mapped[list[dict[str, Any]]] = mapped_column(JSON, default=list, deferred=True)

    task: Mapped[TaskRow] = relationship(back_populates="versions")


class Phase(IdMixin, Base):
    __tablename__ = "phases"
    __table_args__ = (UniqueConstraint("competition_id", "slug"),)

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    slug: Mapped[str]
    title: Mapped[str]
    split: Mapped[str]
    feedback: Mapped[Feedback]
    opens_at: Mapped[datetime]
    closes_at: Mapped[datetime | None]
    zone: Mapped[str] = mapped_column(default="UTC")  # the time zone of its edit form
    max_runs: Mapped[int | None]
    daily_runs: Mapped[int | None]
    chosen_runs: Mapped[int]
    ranked_run: Mapped[RankedRun] = mapped_column(default=RankedRun.BEST)
    requires_answers: Mapped[bool] = mapped_column(default=False)  # to be in the official ranking
    shows_details: Mapped[bool]
    results_at: Mapped[datetime | None]  # when its first release is published
    gold_at: Mapped[datetime | None]

    competition: Mapped[Competition] = relationship(back_populates="phases")
    tasks: Mapped[list[TaskRow]] = relationship(secondary=phase_tasks, order_by=TaskRow.id, lazy="selectin")
    grants: Mapped[list[Grant]] = relationship(
        back_populates="phase", cascade="all, delete-orphan", lazy="selectin"
    )

    @property
    def is_ranked(self) -> bool:
        return self.feedback is not Feedback.OPEN


class Grant(Base):
    """Extra runs or a deadline extension for one team in one phase."""

    __tablename__ = "grants"

    phase_id: Mapped[int] = mapped_column(ForeignKey("phases.id"), primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), primary_key=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    extra_runs: Mapped[int]
    closes_at: Mapped[datetime | None]

    phase: Mapped[Phase] = relationship(back_populates="grants")
