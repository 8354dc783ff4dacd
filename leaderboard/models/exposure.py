"""The record of exposed items, and the overrides that rank on them anyway."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.models.base import Base, CreatedAtMixin, IdMixin
from leaderboard.models.competitions import TaskRow


class DisclosureKind(StrEnum):
    """What teams can learn about a set of items, most informative first."""

    LABELS = "labels"
    SELECTION = "selection"  # which of them a child task contains
    SCORES = "scores"
    TEXTS = "texts"  # exposes another task's items only if the set was selected by their labels


class StoredItemSet(Base):
    """Texts are kept apart from tasks, so that the record outlives a task's versions and its deletion."""

    __tablename__ = "item_sets"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]  # see leaderboard.policy.exposure.item_sets


class Exposure(IdMixin, Base):
    """Append-only. `task_slug` and `split` describe the source; items are matched by text alone."""

    __tablename__ = "exposures"

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"), index=True)
    kind: Mapped[DisclosureKind]
    task_slug: Mapped[str]
    split: Mapped[str]
    items_sha256: Mapped[str] = mapped_column(ForeignKey("item_sets.sha256"))
    split_sha256: Mapped[str] = mapped_column(ForeignKey("item_sets.sha256"))  # a superset of the items
    description: Mapped[str]
    exposed_at: Mapped[datetime]
    is_imported: Mapped[bool] = mapped_column(default=False)  # from a bundle: applies to no other competition


class Override(IdMixin, CreatedAtMixin, Base):
    """An organizer's decision to rank on a split although it fails the leak check."""

    __tablename__ = "overrides"

    task_id: Mapped[int] = mapped_column(ForeignKey("tasks.id", ondelete="CASCADE"), index=True)
    split: Mapped[str]
    reason: Mapped[str]
    phase_ids: Mapped[list[int]] = mapped_column(JSON)  # empty if the split had no ranked phase yet
    accepted: Mapped[dict[str, Any]] = mapped_column(deferred=True)  # Violation.cause -> its item keys

    task: Mapped[TaskRow] = relationship()

    @property
    def notice(self) -> str:
        """Public text, so it contains nothing that depends on the labels."""
        return (
            f"The organizers overrode the leak check for the {self.split} split of {self.task.title}. "
            f"Reason: {self.reason}"
        )
