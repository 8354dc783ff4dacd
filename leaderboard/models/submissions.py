"""The form submissions that have taken effect; see leaderboard.web.idempotency."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from leaderboard.models.base import Base


class FormSubmission(Base):
    __tablename__ = "form_submissions"

    key: Mapped[str] = mapped_column(primary_key=True)
    response: Mapped[bytes | None]  # encrypted; None until the request has finished
    expires_at: Mapped[datetime] = mapped_column(index=True)
