"""Withdraw a team: it is removed from rankings that are not finalized, and masked in those that are."""

from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Team
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action, log_team_action
from leaderboard.policy.viewer import Viewer


def withdraw_team(db: Session, viewer: Viewer, team: Team | None = None) -> None:
    """Withdraw the viewer's own team or, for an organizer, `team`. Its runs are kept."""
    withdrawn_team = team or viewer.require_team()
    with write_transaction(db):
        if withdrawn_team.withdrawn_at:
            raise Conflict(f"{withdrawn_team.name} has already withdrawn.")
        withdrawn_team.withdrawn_at = clock.now()
        if team:
            log_organizer_action(db, viewer, f"Withdrew the team {team.name}")
        else:
            log_team_action(db, viewer, f"The team {withdrawn_team.name} withdrew")
        end_extensions(db, viewer, withdrawn_team)


def undo_withdrawal(db: Session, organizer: Viewer, team: Team) -> None:
    """For organizers only, or a team could wait to see its score before it chose to be ranked."""
    with write_transaction(db):
        if team.withdrawn_at is None:
            raise Conflict(f"{team.name} has not withdrawn.")
        team.withdrawn_at = None
        log_organizer_action(db, organizer, f"Undid the withdrawal of the team {team.name}")


def end_extensions(db: Session, viewer: Viewer, team: Team) -> None:
    """End the extensions of a team, which would block the release. Call it inside `write_transaction`."""
    for phase in viewer.competition.phases:
        grant = schedule.find_grant(phase, team)
        if grant and grant.closes_at and grant.closes_at > clock.now():
            grant.closes_at = None
            log_team_action(db, viewer, f"Ended the extension of the team {team.name} in {phase.slug}")
