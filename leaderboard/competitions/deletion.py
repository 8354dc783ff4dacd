"""Delete a draft competition."""

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from leaderboard.core.errors import Conflict
from leaderboard.database import revisions
from leaderboard.database.transactions import write_transaction
from leaderboard.models import AgreementAcceptance, Competition, LogEntry, Run, Team, Token
from leaderboard.models.exposure import Exposure, StoredItemSet
from leaderboard.policy.viewer import Viewer


def get_deletion_blocker(db: Session, competition: Competition) -> str | None:
    """Return why deletion is not allowed, or None. Others rely on runs, results and exposure records."""
    if competition.is_public:
        return "Only a draft can be deleted."
    if db.scalar(select(Team.id).filter_by(competition_id=competition.id).limit(1)):
        return f"{competition.title} has teams, so it cannot be deleted. It stays hidden as a draft."
    if db.scalar(select(Exposure.id).filter_by(competition_id=competition.id, is_imported=False).limit(1)):
        return f"{competition.title} has published data or results, so it cannot be deleted."
    return None


def delete_competition(db: Session, organizer: Viewer) -> None:
    """Delete a draft with its tasks, phases, pages, baselines and log."""
    organizer.require_organizer()
    competition = organizer.competition
    with write_transaction(db):
        if reason := get_deletion_blocker(db, competition):
            raise Conflict(reason)
        runs = db.scalars(select(Run).filter_by(competition_id=competition.id)).all()
        for rows in (runs, competition.phases, competition.tasks, competition.tracks):
            for row in list(rows):
                db.delete(row)
            db.flush()
        for model in (AgreementAcceptance, Exposure, LogEntry, Token):
            db.execute(delete(model).filter_by(competition_id=competition.id))
        referenced_sha256s = select(Exposure.items_sha256).union(select(Exposure.split_sha256))
        db.execute(delete(StoredItemSet).where(StoredItemSet.sha256.not_in(referenced_sha256s)))
        db.expire(competition)
        revisions.reserve_used_revisions(db, competition)
        db.delete(competition)
