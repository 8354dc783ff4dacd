"""Users, tokens, rate-limit counters and site-wide values."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, true
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.models.base import Base, CreatedAtMixin, IdMixin


class SiteValue(Base):
    __tablename__ = "site_values"

    key: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Role(StrEnum):
    MEMBER = "member"
    HOST = "host"  # may create competitions
    OWNER = "owner"  # the first organizer, who may also invite hosts


class User(IdMixin, CreatedAtMixin, Base):
    __tablename__ = "users"

    email: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    password_hash: Mapped[str]
    role: Mapped[Role] = mapped_column(default=Role.MEMBER)
    verified: Mapped[bool] = mapped_column(default=False)
    gets_reminders: Mapped[bool] = mapped_column(default=True, server_default=true())

    @property
    def can_host(self) -> bool:
        return self.role is not Role.MEMBER


class TokenPurpose(StrEnum):
    LOGIN = "login"
    API = "api"
    RESET = "reset"
    VERIFY = "verify"
    EMAIL = "email"  # `Token.name` is the new email
    OWNER = "owner"
    HOST = "host"
    ORGANIZER = "organizer"
    MEMBER = "member"  # `Token.name` is the team id


class Token(IdMixin, CreatedAtMixin, Base):
    """A browser login, an API token or a one-time link. Only the secret's hash is stored."""

    __tablename__ = "tokens"

    purpose: Mapped[TokenPurpose]
    sha256: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str] = mapped_column(default="")
    user_id: Mapped[int | None] = mapped_column(ForeignKey("users.id"), index=True)
    competition_id: Mapped[int | None] = mapped_column(ForeignKey("competitions.id"))
    expires_at: Mapped[datetime | None] = mapped_column(index=True)

    user: Mapped[User | None] = relationship(lazy="joined")


class AttemptCount(Base):
    __tablename__ = "attempt_counts"

    key: Mapped[str] = mapped_column(primary_key=True)
    count: Mapped[int]
    expires_at: Mapped[datetime] = mapped_column(index=True)
