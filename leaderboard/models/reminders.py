"""When a competition's deadline reminders are sent, and which ones have been queued."""

from datetime import datetime

from sqlalchemy import JSON, ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from leaderboard.models.base import Base


class ReminderSchedule(Base):
    """A competition without a row uses the default; see leaderboard.reminders.settings."""

    __tablename__ = "reminder_schedules"

    competition_id: Mapped[int] = mapped_column(
        ForeignKey("competitions.id", ondelete="CASCADE"), primary_key=True
    )
    hours_before: Mapped[list[int]] = mapped_column(JSON)


class QueuedReminder(Base):
    """Inserted in the transaction that queues the mail, so that each reminder is queued once."""

    __tablename__ = "queued_reminders"

    phase_id: Mapped[int] = mapped_column(ForeignKey("phases.id", ondelete="CASCADE"), primary_key=True)
    deadline: Mapped[datetime] = mapped_column(primary_key=True)
    hours_before: Mapped[int] = mapped_column(primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), primary_key=True)
    mail_id: Mapped[int | None] = mapped_column(ForeignKey("mails.id", ondelete="SET NULL"), index=True)
