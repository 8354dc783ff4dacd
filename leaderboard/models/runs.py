"""Runs: the uploaded bytes, which are the source of truth, and the scores derived from them."""

from datetime import datetime
from enum import StrEnum
from typing import Any, Literal

from sqlalchemy import JSON, ColumnElement, ForeignKey, Index
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.models.accounts import User
from leaderboard.models.base import Base, IdMixin
from leaderboard.models.competitions import Phase, TaskRow
from leaderboard.models.teams import Team
from scorer.runs.read_summary import ReadSummary


class Part(StrEnum):
    ALL = "all"
    PUBLIC = "public"
    PRIVATE = "private"

    @property
    def description(self) -> str:
        return "the whole split" if self is Part.ALL else f"the {self} part"

    @property
    def scorer_part(self) -> str | None:
        return None if self is Part.ALL else self.value


class Run(IdMixin, Base):
    __tablename__ = "runs"
    __table_args__ = (
        Index(None, "team_id", "phase_id", "task_id"),
        Index(None, "phase_id", "task_id", "id"),
        {"sqlite_autoincrement": True},  # board caches rely on run ids never being reused
    )

    # The id of the first run of the same upload. An upload to a track has a run for each task that it
    # enters, and they differ only in their task and what was read. The default lasts until the id is known.
    upload_id: Mapped[int] = mapped_column(server_default="0", index=True)
    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    phase_id: Mapped[int] = mapped_column(ForeignKey("phases.id"))
    task_id: Mapped[int] = mapped_column(ForeignKey("tasks.id"))
    team_id: Mapped[int | None] = mapped_column(ForeignKey("teams.id"))  # None: a baseline
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))  # None: from the command line
    number: Mapped[int]  # counts from 1 within its team, phase, and task or track
    name: Mapped[str]
    description: Mapped[str]
    file_name: Mapped[str]
    size: Mapped[int]
    sha256: Mapped[str]
    received_at: Mapped[datetime]
    by_organizer: Mapped[bool]
    chosen: Mapped[bool] = mapped_column(default=False)
    replaced_by: Mapped[int | None]  # the `number` of the replacing run
    excluded_reason: Mapped[str | None]
    # The archive member or sheet and the columns that were read. Null until an older run has been reviewed.
    read_summary_json: Mapped[dict[str, Any] | None] = mapped_column("reading", JSON(none_as_null=True))
    # Why the current reader rejects this stored file, or reads other predictions from it.
    reader_error: Mapped[str | None] = mapped_column("reader_problem")
    # For a run with a `reader_error`: the predictions that it was accepted with, as an `id,label` file.
    recovered_content: Mapped[bytes | None] = mapped_column(deferred=True)

    phase: Mapped[Phase] = relationship()
    task: Mapped[TaskRow] = relationship()
    team: Mapped[Team | None] = relationship()
    user: Mapped[User | None] = relationship()
    file: Mapped[RunContent | None] = relationship(cascade="delete")  # only the first run of an upload has it
    scores: Mapped[list[Score]] = relationship(cascade="delete")

    @hybrid_property
    def is_active(self) -> bool:
        return self.replaced_by is None and self.excluded_reason is None

    @is_active.inplace.expression
    @classmethod
    def _build_active_filter(cls) -> ColumnElement[bool]:
        return cls.replaced_by.is_(None) & cls.excluded_reason.is_(None)

    @property
    def state(self) -> Literal["stands", "replaced", "excluded"]:
        return "stands" if self.is_active else "replaced" if self.replaced_by else "excluded"

    @property
    def team_status(self) -> Literal["pending", "approved", "disqualified", "withdrawn"] | None:
        """None for a baseline. Only an approved team's runs enter a ranking."""
        return self.team.effective_status if self.team else None

    @property
    def read_summary(self) -> ReadSummary | None:
        return ReadSummary(**self.read_summary_json) if self.read_summary_json else None


class RunContent(Base):
    """The bytes of one upload. `run_id` is its `Run.upload_id`."""

    __tablename__ = "run_files"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    content: Mapped[bytes]


class RunPredictions(Base):
    """A run's parsed targets, so that rescoring reads no file; see leaderboard.storage.run_predictions."""

    __tablename__ = "run_predictions"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id", ondelete="CASCADE"), primary_key=True)
    reader_key: Mapped[str] = mapped_column(primary_key=True)  # `SplitScorer.reader_key`
    content: Mapped[bytes]  # from `TaskType.pack_targets`


class Score(Base):
    """Filter scores through leaderboard.policy.visibility before passing them to a page or the API."""

    __tablename__ = "scores"

    run_id: Mapped[int] = mapped_column(ForeignKey("runs.id"), primary_key=True)
    part: Mapped[Part] = mapped_column(primary_key=True)
    # By metric name. A custom metric is absent if it is undefined for this run on this part.
    values: Mapped[dict[str, float]] = mapped_column("metric_values", JSON)
    # Only for runs of Podium 0.1, whose predictions it identifies or replaces; see storage.run_review.
    confusion: Mapped[list[list[int]] | None] = mapped_column(JSON(none_as_null=True), deferred=True)


class PendingUpload(Base):
    """The earliest unfinished upload of one server process; see leaderboard.web.pending_uploads."""

    __tablename__ = "pending_uploads"

    publisher_id: Mapped[str] = mapped_column(primary_key=True)
    competition_id: Mapped[int] = mapped_column(
        ForeignKey("competitions.id", ondelete="CASCADE"), primary_key=True
    )
    arrived_at: Mapped[datetime]
    expires_at: Mapped[datetime]
