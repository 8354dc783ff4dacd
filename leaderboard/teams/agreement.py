"""The data agreement. Each user must accept its current text before a download."""

import hashlib

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core.errors import Conflict, Forbidden
from leaderboard.database.transactions import write_transaction
from leaderboard.models import AgreementAcceptance, Competition
from leaderboard.policy.viewer import Viewer


def compute_agreement_checksum(competition: Competition) -> str:
    return hashlib.sha256(competition.agreement.encode()).hexdigest()


def has_accepted(db: Session, viewer: Viewer) -> bool:
    competition = viewer.competition
    if not competition.agreement or viewer.is_organizer or viewer.is_impersonating:
        return True
    query = select(AgreementAcceptance.id).filter_by(
        competition_id=competition.id, agreement=competition.agreement
    )
    return viewer.user is not None and db.scalar(query.filter_by(user_id=viewer.user.id).limit(1)) is not None


def accept_agreement(db: Session, viewer: Viewer, checksum: str) -> None:
    """`checksum` identifies the text that the user was shown."""
    user, competition = viewer.require_user(), viewer.competition
    with write_transaction(db):
        if checksum != compute_agreement_checksum(competition):
            raise Conflict("The agreement has just changed. Read it again.")
        if not has_accepted(db, viewer):
            db.add(
                AgreementAcceptance(
                    competition_id=competition.id, user_id=user.id, agreement=competition.agreement
                )
            )


def require_acceptance(db: Session, viewer: Viewer) -> None:
    """Call it before serving any text of the corpus."""
    viewer.require_organizer_or_active_team()
    if not has_accepted(db, viewer):
        raise Forbidden(f"Accept the data agreement of {viewer.competition.title} on its Data page first.")
