"""Organizers' team administration: listing, creation, approval and disqualification."""

import codecs
from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload

from leaderboard.core import validation
from leaderboard.core.errors import NotFound
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.models import AgreementAcceptance, Run, Team, TeamStatus, TokenPurpose
from leaderboard.policy import tokens
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.membership import end_membership
from leaderboard.policy.viewer import Viewer
from leaderboard.teams import notifications
from leaderboard.teams.service import insert_team
from leaderboard.teams.withdrawal import end_extensions
from scorer.report.escaping import escape_formula
from scorer.tables import write_csv

MAX_REASON_LENGTH = 300


def list_teams(db: Session, organizer: Viewer, item_slice: slice = slice(0, None)) -> Sequence[Team]:
    """Return the teams by name, those with pending approval first."""
    organizer.require_organizer()
    query = select(Team).filter_by(competition_id=organizer.competition.id)
    query = query.order_by(Team.status != TeamStatus.PENDING, Team.name_key).slice(
        item_slice.start, item_slice.stop
    )
    return db.scalars(query.options(selectinload(Team.memberships))).all()


def get_team(db: Session, organizer: Viewer, id_or_name: int | str) -> Team:
    organizer.require_organizer()
    competition_id = organizer.competition.id
    if isinstance(id_or_name, int):
        team = db.get(Team, id_or_name)  # no query for a team that a list has loaded
    else:
        name_key = validation.normalize_name(id_or_name)
        team = db.scalar(select(Team).filter_by(competition_id=competition_id, name_key=name_key))
    if team and team.competition_id == competition_id:
        return team
    raise NotFound(f"There is no team {id_or_name}.")


def count_teams_by_status(db: Session, organizer: Viewer) -> dict[TeamStatus, int]:
    query = select(Team.status, func.count()).filter_by(competition_id=organizer.competition.id)
    return dict(db.execute(query.group_by(Team.status)).all())


def count_runs_by_team(db: Session, organizer: Viewer) -> dict[int | None, int]:
    query = select(Run.team_id, func.count()).filter_by(competition_id=organizer.competition.id)
    return dict(db.execute(query.where(Run.id == Run.upload_id).group_by(Run.team_id)).all())


def create_team(db: Session, organizer: Viewer, name: str, affiliation: str = "") -> Team:
    """Create a team without members, such as one that sent its runs by mail."""
    with write_transaction(db):
        team = insert_team(db, organizer, name, affiliation, None)
        log_organizer_action(db, organizer, f"Created the team {team.name}")
    return team


def invite_member(db: Session, organizer: Viewer, team: Team) -> str:
    """Return the secret of a one-time invitation to `team`, which works after registration has closed.

    The user must accept it: adding an account directly would let an organizer reset its password.
    """
    with write_transaction(db):
        log_organizer_action(db, organizer, f"Made a link that adds a member to {team.name}")
        return tokens.issue_token(
            db, TokenPurpose.MEMBER, organizer.user, name=str(team.id), competition=organizer.competition
        )


def approve_team(
    db: Session, organizer: Viewer, team: Team, reason: str = "", *, settings: Settings | None = None
) -> None:
    """Approve `team`. Its members are notified if `settings` has a mail server."""
    reason = validation.clean_line(reason, "The reason", MAX_REASON_LENGTH, required=False)
    with write_transaction(db):
        if team.status is TeamStatus.APPROVED:
            return
        team.status, team.status_reason = TeamStatus.APPROVED, ""
        log_organizer_action(db, organizer, f"Approved the team {team.name}{f': {reason}' if reason else ''}")
        notifications.notify_status_change(db, settings, team, reason)


def disqualify_team(
    db: Session, organizer: Viewer, team: Team, reason: str, *, settings: Settings | None = None
) -> None:
    """Remove `team` from the leaderboards. Its members see `reason`, and are mailed as by `approve_team`."""
    reason = validation.clean_line(reason, "The reason", MAX_REASON_LENGTH)
    with write_transaction(db):
        if (team.status, team.status_reason) == (TeamStatus.DISQUALIFIED, reason):
            return
        team.status, team.status_reason = TeamStatus.DISQUALIFIED, reason
        log_organizer_action(db, organizer, f"Disqualified the team {team.name}: {reason}")
        end_extensions(db, organizer, team)
        notifications.notify_status_change(db, settings, team, reason)


def remove_member(
    db: Session, organizer: Viewer, team: Team, user_id: int, *, settings: Settings | None = None
) -> None:
    with write_transaction(db):
        user = end_membership(team, user_id)
        log_organizer_action(db, organizer, f"Removed {user.email} from the team {team.name}")
        notifications.notify_removed_member(db, settings, team, user, "The organizers")


def build_roster_csv(db: Session, organizer: Viewer) -> bytes:
    """Return one row per member, with spreadsheet formulas escaped."""
    runs_by_team = count_runs_by_team(db, organizer)
    acceptance_query = select(
        AgreementAcceptance.user_id, func.max(AgreementAcceptance.accepted_at)
    ).group_by(AgreementAcceptance.user_id)
    accepted_at = dict(db.execute(acceptance_query.filter_by(competition_id=organizer.competition.id)).all())
    rows = [
        [
            team.name,
            team.affiliation,
            team.effective_status,
            str(runs_by_team.get(team.id, 0)),
            member.name,
            member.email,
            accepted_at[member.id].isoformat(timespec="seconds") if member.id in accepted_at else "",
        ]
        for team in list_teams(db, organizer)
        for member in team.members
    ]
    header = ["team", "affiliation", "status", "runs", "name", "email", "agreement_accepted"]
    # The byte-order mark is what makes Excel read UTF-8.
    return codecs.BOM_UTF8 + write_csv(header, ([escape_formula(cell) for cell in row] for row in rows))
