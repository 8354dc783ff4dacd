"""One-time links that organizers issue: role invitations and password resets."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from leaderboard.accounts.profile import list_current_teams, list_organized_competitions
from leaderboard.accounts.service import get_user
from leaderboard.core.errors import Conflict, Forbidden
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition, Role, Token, TokenPurpose, User
from leaderboard.policy import tokens
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer, find_current_team

INVITATION_PURPOSES = (TokenPurpose.OWNER, TokenPurpose.HOST, TokenPurpose.ORGANIZER)


def issue_owner_invitation(db: Session) -> str | None:
    """Return the secret of an invitation to the owner role, or None if the site has an owner."""
    with write_transaction(db):
        if db.scalar(select(User.id).filter_by(role=Role.OWNER).limit(1)):
            return None
        return tokens.issue_token(db, TokenPurpose.OWNER)


def invite_host(db: Session, inviter: User) -> str:
    if inviter.role is not Role.OWNER:
        raise Forbidden("Only the site's first organizer can let others create competitions.")
    return tokens.issue_token(db, TokenPurpose.HOST)


def invite_organizer(db: Session, organizer: Viewer) -> str:
    with write_transaction(db):
        log_organizer_action(db, organizer, "Made a link that adds an organizer")
        return tokens.issue_token(
            db, TokenPurpose.ORGANIZER, organizer.user, competition=organizer.competition
        )


def accept_invitation(db: Session, secret: str, user: User) -> Competition | None:
    with write_transaction(db):
        token = tokens.get_link_token(db, secret, *INVITATION_PURPOSES)
        db.delete(token)
        if token.purpose is TokenPurpose.ORGANIZER:
            competition = db.get_one(Competition, token.competition_id)
            add_organizer(db, Viewer(competition, user, is_organizer=True), user)
            return competition
        if token.purpose is TokenPurpose.OWNER:
            db.flush()
            db.execute(delete(Token).filter_by(purpose=TokenPurpose.OWNER))
            user.role = Role.OWNER
        elif user.role is Role.MEMBER:
            user.role = Role.HOST
        return None


def add_organizer(db: Session, organizer: Viewer, user: User) -> None:
    competition = organizer.competition
    with write_transaction(db):
        if find_current_team(db, competition, user):
            raise Conflict("A member of a team cannot organize the same competition. Leave the team first.")
        if user not in competition.organizers:
            competition.organizers.append(user)
            log_organizer_action(db, organizer, f"Added the organizer {user.email}")


def remove_organizer(db: Session, organizer: Viewer, user_id: int) -> None:
    competition = organizer.competition
    with write_transaction(db):
        remaining = [user for user in competition.organizers if user.id != user_id]
        if not remaining:
            raise Conflict("A competition needs at least one organizer.")
        for user in set(competition.organizers) - set(remaining):
            log_organizer_action(db, organizer, f"Removed the organizer {user.email}")
            db.execute(delete(Token).filter_by(user_id=user.id, competition_id=competition.id))
        competition.organizers = remaining


def issue_password_reset(db: Session, organizer: Viewer, email: str) -> str:
    """The link grants control of the account, so the account must have no access that `organizer` lacks."""
    with write_transaction(db):
        user = get_user(db, email)
        if organizer.user and not _can_reset_password(db, user, organizer.user):
            raise Forbidden(
                f"{user.email} is not only in teams of your competitions, so the server's operator must "
                "create the link: leaderboard reset-link ADDRESS"
            )
        log_organizer_action(db, organizer, f"Made a password link for {user.email}")
        return tokens.issue_token(db, TokenPurpose.RESET, user)


def _can_reset_password(db: Session, user: User, organizer: User) -> bool:
    if user.can_host or list_organized_competitions(db, user):
        return False
    if teams := list_current_teams(db, user):
        return all(organizer in team.competition.organizers for team in teams)
    return organizer.role is Role.OWNER
