"""Creating, joining, editing and leaving a team."""

import re
from collections.abc import Mapping
from dataclasses import replace

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict, Forbidden, NotFound
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import (
    Membership,
    PendingInvitation,
    Registration,
    Team,
    TeamStatus,
    Token,
    TokenPurpose,
    User,
)
from leaderboard.models.competitions import list_entries
from leaderboard.policy import quota, schedule, tokens
from leaderboard.policy.answering import save_answers
from leaderboard.policy.answers import load_answers
from leaderboard.policy.audit_log import log_organizer_action, log_team_action
from leaderboard.policy.membership import (
    end_membership,
    get_member,
    list_abandoned_phases,
    list_valid_invitations,
)
from leaderboard.policy.viewer import Viewer, find_current_team
from leaderboard.teams import notifications
from scorer.errors import InputError

INVALID_INVITATION = "This invitation is no longer valid. Ask the team for its current link."
_RESERVED_NAME = re.compile(r"(anonymous|withdrawn)team\d*|baselines?|organi[sz]ers?")


def _require_available_name(
    db: Session, viewer: Viewer, name: str, team: Team | None = None
) -> tuple[str, str]:
    name = validation.clean_line(name, "The team's name", 60)
    key = validation.normalize_name(name)
    existing_team = db.scalar(select(Team).filter_by(competition_id=viewer.competition.id, name_key=key))
    if existing_team not in (None, team) or _RESERVED_NAME.fullmatch(key):
        raise Conflict(f"The name {name} is taken.")
    return name, key


def _require_no_team(db: Session, viewer: Viewer) -> User:
    user, competition = viewer.require_user(), viewer.competition
    if user in competition.organizers:
        raise Forbidden("Organizers can read the hidden labels, so they cannot be in a team.")
    if find_current_team(db, competition, user):
        raise Conflict("You are already in a team in this competition. Leave it first.")
    return user


def _require_eligible_user(db: Session, viewer: Viewer, verified_only: bool) -> User:
    """`verified_only` rejects a user who has not confirmed their email. Sites that send mail set it."""
    user = _require_no_team(db, viewer)
    if verified_only and not user.verified:
        raise Forbidden("Confirm your email first. Your account page can send the link again.")
    if viewer.competition.registration is Registration.CLOSED:
        raise Forbidden("Registration has closed.")
    return user


def insert_team(db: Session, viewer: Viewer, name: str, affiliation: str, creator: User | None) -> Team:
    """Call it inside `write_transaction`."""
    competition = viewer.competition
    name, key = _require_available_name(db, viewer, name)
    is_approved = viewer.is_organizer or competition.registration is Registration.OPEN
    team = Team(
        competition_id=competition.id,
        name=name,
        name_key=key,
        affiliation=validation.clean_line(affiliation, "The affiliation", 200, required=False),
        status=TeamStatus.APPROVED if is_approved else TeamStatus.PENDING,
        memberships=[Membership(competition_id=competition.id, user_id=creator.id)] if creator else [],
    )
    team.renew_invitation()
    db.add(team)
    return team


def create_team(
    db: Session,
    viewer: Viewer,
    name: str,
    affiliation: str,
    *,
    verified_only: bool = False,
    answers: Mapping[str, str] | None = None,
) -> Team:
    """`answers` must include the required registration questions. If it is None, the team answers later."""
    with write_transaction(db):
        team = insert_team(db, viewer, name, affiliation, _require_eligible_user(db, viewer, verified_only))
        if answers is not None:
            db.flush()
            save_answers(db, replace(viewer, team=team), team, answers)
            if missing := load_answers(db, team.competition_id).list_missing(team.id):
                labels = ", ".join(f"“{question.label}”" for question in missing)
                raise InputError(f"A required answer is missing: {labels}.")
    return team


def get_inviting_team(db: Session, viewer: Viewer, invitation: str) -> tuple[Team, Token | None]:
    """Return the team that the secret `invitation` belongs to, and its token if an organizer issued it."""
    token = tokens.find_token(db, invitation, TokenPurpose.MEMBER)
    condition = Team.id == int(token.name) if token else Team.invitation == invitation
    query = select(Team).where(Team.competition_id == viewer.competition.id, condition)
    if invitation.isalnum() and (team := db.scalar(query)):
        return team, token
    raise NotFound(INVALID_INVITATION)


def join_team(db: Session, viewer: Viewer, invitation: str, *, verified_only: bool = False) -> Team:
    with write_transaction(db):
        team, token = get_inviting_team(db, viewer, invitation)
        accept_invitation(db, viewer, team, token, verified_only=verified_only)
    return team


def accept_invitation(
    db: Session, viewer: Viewer, team: Team, token: Token | None, *, verified_only: bool
) -> None:
    """Call it inside `write_transaction`. An organizer's `token` bypasses closed registration."""
    user = _require_no_team(db, viewer) if token else _require_eligible_user(db, viewer, verified_only)
    if token:
        db.delete(token)
    _add_member(db, team, user)
    db.execute(delete(PendingInvitation).filter_by(user_id=user.id, team_id=team.id))


def save_invitation(db: Session, user: User, team: Team, secret: str) -> None:
    """Store an opened invitation with the account, so that it survives a change of browser."""
    sha256 = tokens.hash_secret(secret)
    saved = db.get(PendingInvitation, (user.id, team.id))
    if saved is None or saved.sha256 != sha256:
        with write_transaction(db):
            db.merge(PendingInvitation(user_id=user.id, team_id=team.id, sha256=sha256))


def accept_saved_invitation(db: Session, viewer: Viewer, team_id: int, *, verified_only: bool) -> Team:
    with write_transaction(db):
        for team, token in list_valid_invitations(db, viewer.require_user()).items():
            if (team.id, team.competition_id) == (team_id, viewer.competition.id):
                accept_invitation(db, viewer, team, token, verified_only=verified_only)
                return team
    raise NotFound(INVALID_INVITATION)


def decline_invitation(db: Session, user: User, team_id: int) -> None:
    with write_transaction(db):
        db.execute(delete(PendingInvitation).filter_by(user_id=user.id, team_id=team_id))


def _add_member(db: Session, team: Team, user: User) -> None:
    competition, now = team.competition, clock.now()
    if team.status is TeamStatus.DISQUALIFIED or team.withdrawn_at:
        raise Conflict("This team is no longer taking part.")
    if len(team.members) >= competition.team_size:
        raise Conflict(f"This team is full: the limit is {competition.team_size}.")
    phases = [
        phase
        for phase in competition.phases
        if phase.is_ranked and not schedule.is_closed_for_all_teams(phase, now)
    ]
    quotas_before = {
        (phase, task): quota.get_run_quota(db, phase, task, team, now)
        for phase in phases
        for task in list_entries(phase.tasks)
    }
    team.memberships.append(Membership(competition_id=team.competition_id, user=user))
    for (phase, task), quota_before in quotas_before.items():
        added_run_count = quota.get_run_quota(db, phase, task, team, now).used_count - quota_before.used_count
        if quota_before.remaining_count is not None and added_run_count > quota_before.remaining_count:
            raise Conflict(
                f"The {added_run_count} runs used in an earlier team would take it past its quota in "
                f"{task.title}, {phase.title}. The organizers can grant it more."
            )


def update_team(
    db: Session,
    viewer: Viewer,
    name: str,
    affiliation: str,
    description: str,
    *,
    anonymous: bool,
    team: Team | None = None,
) -> None:
    """Update the viewer's own team or, for an organizer, `team`."""
    with write_transaction(db):
        if team:
            log_organizer_action(db, viewer, f"Edited the details of the team {team.name}")
        elif (team := viewer.require_team()).status is TeamStatus.DISQUALIFIED:
            raise Forbidden("Your team has been disqualified, so it can change only whether it is anonymous.")
        team.name, team.name_key = _require_available_name(db, viewer, name, team)
        team.affiliation = validation.clean_line(affiliation, "The affiliation", 200, required=False)
        team.description = validation.clean_text(description, "The system description", 5000)
        team.anonymous = anonymous


def set_anonymous(db: Session, viewer: Viewer, anonymous: bool) -> None:
    """A disqualified team may change this too, because published results may still name it."""
    with write_transaction(db):
        viewer.require_team().anonymous = anonymous


def renew_invitation(db: Session, viewer: Viewer) -> None:
    with write_transaction(db):
        viewer.require_team().renew_invitation()


def leave_team(db: Session, viewer: Viewer) -> None:
    team = viewer.require_team()
    with write_transaction(db):
        if team.status is TeamStatus.DISQUALIFIED:
            raise Forbidden("Members of a disqualified team cannot start again in another.")
        if list_abandoned_phases(db, team):  # or one person could hold a rank with each of several teams
            raise Conflict(
                f"You are the last member of {team.name}, which has submitted runs. "
                "Withdraw the team before you leave."
            )
        end_membership(team, viewer.require_user().id)


def list_removable_members(viewer: Viewer) -> list[User]:
    """Return the members who joined after `viewer`, so that a leaked link cannot take over a team."""
    team = viewer.require_team()
    members = team.members
    if team.status is TeamStatus.DISQUALIFIED or viewer.user not in members:
        return []
    return members[members.index(viewer.require_user()) + 1 :]


def remove_teammate(db: Session, viewer: Viewer, user_id: int, settings: Settings) -> None:
    team = viewer.require_team()
    with write_transaction(db):
        if get_member(team, user_id) not in list_removable_members(viewer):
            raise Forbidden(
                "You can remove only a member who joined after you, and none from a disqualified team. "
                "Ask the organizers."
            )
        user = end_membership(team, user_id)
        log_team_action(db, viewer, f"Removed {user.email} from the team {team.name}")
        notifications.notify_removed_member(db, settings, team, user, "A teammate")
