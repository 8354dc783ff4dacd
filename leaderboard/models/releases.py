"""A phase's result snapshots, and the error categories that organizers assign to items."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.models.base import Base, IdMixin
from leaderboard.models.competitions import Phase


class Release(IdMixin, Base):
    """A preview while `published_at` is None, scheduled until that time, and immutable after it."""

    __tablename__ = "releases"
    __table_args__ = (UniqueConstraint("phase_id", "number"),)

    phase_id: Mapped[int] = mapped_column(ForeignKey("phases.id", ondelete="CASCADE"))
    number: Mapped[int]
    note: Mapped[str] = mapped_column(default="")
    # Both digests depend on the gold, so only organizers see them.
    inputs_sha256: Mapped[str] = mapped_column("basis")  # of the task versions and runs that were ranked
    sha256: Mapped[str]  # of `content`
    content: Mapped[bytes] = mapped_column(deferred=True)  # see leaderboard.releases.snapshot
    finalized_at: Mapped[datetime | None] = mapped_column("fixed_at")  # when it was published or scheduled
    published_at: Mapped[datetime | None] = mapped_column("shown_at")

    phase: Mapped[Phase] = relationship()

    def is_published(self, timestamp: datetime) -> bool:
        return self.published_at is not None and self.published_at <= timestamp


class ErrorTag(Base):
    __tablename__ = "error_tags"

    task_id: Mapped[int] = mapped_column(ForeignKey("tasks.id", ondelete="CASCADE"), primary_key=True)
    split: Mapped[str] = mapped_column(primary_key=True)
    item: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
