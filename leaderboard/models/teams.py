"""Teams, memberships, accepted data agreements and pending invitations."""

import secrets
from datetime import datetime
from enum import StrEnum
from typing import Literal

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from leaderboard.core import clock
from leaderboard.models.accounts import User
from leaderboard.models.base import Base, CreatedAtMixin, IdMixin
from leaderboard.models.competitions import Competition


class TeamStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DISQUALIFIED = "disqualified"


class Team(IdMixin, CreatedAtMixin, Base):
    __tablename__ = "teams"
    __table_args__ = (UniqueConstraint("competition_id", "name_key"),)

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    name: Mapped[str]
    name_key: Mapped[str]
    affiliation: Mapped[str]
    description: Mapped[str] = mapped_column(default="")
    status: Mapped[TeamStatus]
    status_reason: Mapped[str] = mapped_column(default="", server_default="")  # shown to its members only
    invitation: Mapped[str] = mapped_column(unique=True)
    anonymous: Mapped[bool] = mapped_column(default=False)
    withdrawn_at: Mapped[datetime | None]
    is_example: Mapped[bool] = mapped_column(default=False)
    # The competition's revision at the last change to this team or one of its runs.
    revision: Mapped[int] = mapped_column(default=0)

    competition: Mapped[Competition] = relationship()
    memberships: Mapped[list[Membership]] = relationship(back_populates="team", order_by="Membership.id")

    @property
    def members(self) -> list[User]:
        return [membership.user for membership in self.memberships if membership.left_at is None]

    @property
    def effective_status(self) -> Literal["pending", "approved", "disqualified", "withdrawn"]:
        return "withdrawn" if self.withdrawn_at else self.status.value

    def renew_invitation(self) -> None:
        self.invitation = secrets.token_hex(16)


class Membership(IdMixin, Base):
    """Kept after the user leaves, because the team's runs count toward their next team's quota."""

    __tablename__ = "memberships"
    __table_args__ = (
        Index(
            "ix_memberships_one_team",
            "competition_id",
            "user_id",
            unique=True,
            sqlite_where=text("left_at IS NULL"),
            postgresql_where=text("left_at IS NULL"),
        ),
    )

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id"), index=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    joined_at: Mapped[datetime] = mapped_column(default=clock.now)
    left_at: Mapped[datetime | None]

    team: Mapped[Team] = relationship(back_populates="memberships")
    user: Mapped[User] = relationship(lazy="joined")


class AgreementAcceptance(IdMixin, Base):
    __tablename__ = "acceptances"
    __table_args__ = (Index(None, "competition_id", "user_id"),)

    competition_id: Mapped[int] = mapped_column(ForeignKey("competitions.id"))
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"))
    agreement: Mapped[str]  # the accepted text
    accepted_at: Mapped[datetime] = mapped_column(default=clock.now)


class PendingInvitation(Base):
    """An invitation link that a user has opened and not yet accepted."""

    __tablename__ = "pending_invitations"

    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), primary_key=True)
    team_id: Mapped[int] = mapped_column(ForeignKey("teams.id", ondelete="CASCADE"), primary_key=True)
    sha256: Mapped[str]  # of the link's secret, so that replacing the link invalidates it

    team: Mapped[Team] = relationship()
