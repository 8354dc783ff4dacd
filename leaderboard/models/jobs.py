"""Slow requests that continue after their browser was sent to a progress page; see leaderboard.web.jobs."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from leaderboard.models.base import Base


class Job(Base):
    __tablename__ = "jobs"

    key: Mapped[str] = mapped_column(primary_key=True)
    login_digest: Mapped[str]  # of the only login that may see the job
    method: Mapped[str]
    url: Mapped[str]
    started_at: Mapped[datetime]
    updated_at: Mapped[datetime]
    description: Mapped[str] = mapped_column(default="")
    completed: Mapped[int] = mapped_column(default=0)
    total: Mapped[int] = mapped_column(default=0)
    is_download: Mapped[bool] = mapped_column(default=False)
    response_head: Mapped[bytes | None]  # the encrypted status and headers; None until the job has finished

    @property
    def is_finished(self) -> bool:
        return self.response_head is not None


class JobChunk(Base):
    """An encrypted part of a job's response body."""

    __tablename__ = "job_chunks"

    job_key: Mapped[str] = mapped_column(ForeignKey("jobs.key", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]
