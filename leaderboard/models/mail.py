"""The outbox: each mail, and the status of its delivery to each recipient."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.core import clock
from leaderboard.models.accounts import TokenPurpose
from leaderboard.models.base import Base, CreatedAtMixin, IdMixin


class DeliveryStatus(StrEnum):
    QUEUED = "queued"
    SENDING = "sending"
    SENT = "sent"
    FAILED = "failed"


class Mail(IdMixin, CreatedAtMixin, Base):
    __tablename__ = "mails"

    # None: a mail about an account, which no organizer sees.
    competition_id: Mapped[int | None] = mapped_column(
        ForeignKey("competitions.id", ondelete="CASCADE"), index=True
    )
    subject: Mapped[str]
    body: Mapped[str]
    # If set, a one-time link is issued at each attempt and appended to `body`. It is never stored.
    link_purpose: Mapped[TokenPurpose | None]

    deliveries: Mapped[list[Delivery]] = relationship(back_populates="mail", order_by="Delivery.id")


class Delivery(IdMixin, Base):
    __tablename__ = "mail_deliveries"

    mail_id: Mapped[int] = mapped_column(ForeignKey("mails.id", ondelete="CASCADE"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    email: Mapped[str]
    status: Mapped[DeliveryStatus] = mapped_column(default=DeliveryStatus.QUEUED)
    attempt_count: Mapped[int] = mapped_column(default=0)
    # While SENDING, the end of the sender's lease. None once SENT or FAILED.
    next_attempt_at: Mapped[datetime | None] = mapped_column(default=clock.now, index=True)
    last_attempt_at: Mapped[datetime | None]
    last_error: Mapped[str] = mapped_column(default="")
    expires_at: Mapped[datetime]  # no retry is made after it

    mail: Mapped[Mail] = relationship(back_populates="deliveries")
