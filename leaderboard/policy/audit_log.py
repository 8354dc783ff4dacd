"""The audit log. Each entry is written in the transaction of the action that it describes."""

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.models import LogEntry
from leaderboard.policy.viewer import Viewer


def log_organizer_action(db: Session, organizer: Viewer, action: str) -> None:
    """Every organizer action is logged here, so this is also a final permission check."""
    organizer.require_organizer()
    log_team_action(db, organizer, action)


def log_team_action(db: Session, member: Viewer, action: str) -> None:
    """Log an action that needs no organizer permission, such as a withdrawal."""
    db.add(LogEntry(competition_id=member.competition.id, user=member.user, action=action))


def list_entries(db: Session, organizer: Viewer) -> list[LogEntry]:
    organizer.require_organizer()
    query = select(LogEntry).filter_by(competition_id=organizer.competition.id)
    return list(db.scalars(query.order_by(LogEntry.id.desc())))
