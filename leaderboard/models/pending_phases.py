"""Imported phases that have no task yet. A `Phase` always has one."""

from typing import Any

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from leaderboard.models.base import Base, IdMixin


class PendingPhase(IdMixin, Base):
    __tablename__ = "pending_phases"

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id", ondelete="CASCADE"))
    settings: Mapped[dict[str, Any]] = mapped_column(JSON)  # the fields of `PhaseSettings`
