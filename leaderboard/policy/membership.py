"""Rules of team membership that both accounts and teams apply."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import NotFound
from leaderboard.models import PendingInvitation, Phase, Run, Team, TeamStatus, Token, TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.policy.viewer import find_current_team


def get_member(team: Team, user_id: int) -> User:
    for member in team.members:
        if member.id == user_id:
            return member
    raise NotFound("That person is not in the team.")


def end_membership(team: Team, user_id: int) -> User:
    """The team keeps its runs. Its invitation link is replaced, so that the user cannot rejoin with it."""
    user = get_member(team, user_id)
    for membership in team.memberships:
        if membership.user_id == user_id and membership.left_at is None:
            membership.left_at = clock.now()
    team.renew_invitation()
    return user


def list_abandoned_phases(db: Session, team: Team) -> list[Phase]:
    """Return the phases in which `team` would hold a rank with no member, if one member left."""
    if len(team.members) > 1 or team.withdrawn_at or team.status is TeamStatus.DISQUALIFIED:
        return []
    phase_ids = select(Run.phase_id).filter_by(team_id=team.id, replaced_by=None)
    return list(db.scalars(select(Phase).where(Phase.id.in_(phase_ids)).order_by(Phase.id)))


def list_valid_invitations(db: Session, user: User) -> dict[Team, Token | None]:
    """Return each team whose link still works, with its token if the link is an organizer's."""
    valid = {}
    for invitation in db.scalars(select(PendingInvitation).filter_by(user_id=user.id)).all():
        token = tokens.find_token_by_hash(db, invitation.sha256, TokenPurpose.MEMBER)
        if token or tokens.hash_secret(invitation.team.invitation) == invitation.sha256:
            valid[invitation.team] = token
    return valid


def list_inviting_teams(db: Session, user: User) -> list[Team]:
    """Leave out the competitions in which `user` has a team."""
    teams = list_valid_invitations(db, user)
    return [
        team
        for team in teams
        if team.competition.is_public and not find_current_team(db, team.competition, user)
    ]
