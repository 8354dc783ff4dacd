"""The questions that an organizer asks at registration and for each run, and the teams' answers."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from leaderboard.models.base import Base, IdMixin

NO_UPLOAD = 0  # the `Answer.upload_id` of a registration answer; NULL would escape the unique constraint


class Questionnaire(StrEnum):
    REGISTRATION = "registration"
    RUN = "run"


class QuestionKind(StrEnum):
    TEXT = "text"
    CHOICE = "choice"
    LINK = "link"


class Question(IdMixin, Base):
    __tablename__ = "questions"
    __table_args__ = (
        UniqueConstraint("competition_id", "slug"),
        {"sqlite_autoincrement": True},  # a cached answer must never match a later question
    )

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id", ondelete="CASCADE"))
    questionnaire: Mapped[Questionnaire]
    position: Mapped[int]
    slug: Mapped[str]
    label: Mapped[str]
    hint: Mapped[str]
    kind: Mapped[QuestionKind]
    choices: Mapped[list[str]] = mapped_column(JSON)
    required_since: Mapped[datetime | None]  # None: optional
    is_public: Mapped[bool]
    is_category: Mapped[bool]  # its choices split the ranking

    @property
    def is_required(self) -> bool:
        return self.required_since is not None


class Answer(IdMixin, Base):
    """Rows are replaced and never updated, so a cache loads every change by `id`; see policy.answers."""

    __tablename__ = "answers"
    __table_args__ = (
        UniqueConstraint("team_id", "upload_id", "question_id"),
        Index(None, "competition_id", "id"),
        {"sqlite_autoincrement": True},
    )

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"))
    upload_id: Mapped[int]
    question_id: Mapped[int] = mapped_column(ForeignKey("questions.id", ondelete="CASCADE"), index=True)
    value: Mapped[str]  # empty: the answer was cleared
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"))  # None: an organizer entered it
    first_answered_at: Mapped[datetime]
    is_confirmed: Mapped[bool]  # an organizer has saved it, so it counts even if it was late
