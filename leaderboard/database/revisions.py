"""Maintain Competition.revision, a counter that cache keys include so that no cache needs clearing."""

from collections.abc import Collection
from typing import Any

from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from leaderboard.models import (
    Competition,
    Grant,
    Membership,
    Page,
    Phase,
    Question,
    Run,
    SiteValue,
    TaskRow,
    Team,
    TrackRow,
)

_FIRST_REVISION_KEY = "first_revision"  # in SiteValue
_TRACKED_ON_INSERT = (Page, Phase, Grant, TaskRow, TrackRow, Membership, Question)
_TRACKED_MODELS = (*_TRACKED_ON_INSERT, Team, Run)
_SELECT_REVISION = select(Competition.revision).where(Competition.id == bindparam("id"))


def increment_revisions(db: Session) -> None:
    """Increment the revision of each competition that this flush changes, and copy it to changed teams.

    Inserting a run or a team does not count, because cached standings add those incrementally.
    """
    rows: list[Any] = [
        row for row in db.new if isinstance(row, _TRACKED_ON_INSERT) and not _is_founding_membership(db, row)
    ]
    rows += [row for row in (*db.dirty, *db.deleted) if isinstance(row, _TRACKED_MODELS)]
    competition_ids = {row.competition_id for row in rows}
    competition_ids |= {row.id for row in db.dirty if isinstance(row, Competition)}
    team_ids = {
        row.id if isinstance(row, Team) else row.team_id for row in rows if isinstance(row, Team | Run)
    }
    record_changes(db, competition_ids, team_ids)


def record_changes(db: Session, competition_ids: Collection[int], team_ids: Collection[int | None]) -> None:
    """Call it after a change that bypasses the ORM's flush."""
    if competition_ids:
        increment = update(Competition).values(revision=Competition.revision + 1)
        db.connection().execute(increment.where(Competition.id.in_(competition_ids)))
    if team_ids:
        revision = select(Competition.revision).where(Competition.id == Team.competition_id).scalar_subquery()
        db.connection().execute(update(Team).where(Team.id.in_(team_ids)).values(revision=revision))


def _is_founding_membership(db: Session, row: object) -> bool:
    return isinstance(row, Membership) and row.team in db.new


def get_first_revision(db: Session) -> int:
    """SQLite reuses a deleted competition's id, so a new competition starts above its cached revisions."""
    return int(db.scalar(select(SiteValue.value).filter_by(key=_FIRST_REVISION_KEY)) or 0)


def reserve_used_revisions(db: Session, competition: Competition) -> None:
    """Keep later competitions from reusing the revisions of `competition`. Call it before the deletion."""
    first_revision = max(get_first_revision(db), competition.revision + 1)
    db.merge(SiteValue(key=_FIRST_REVISION_KEY, value=str(first_revision)))


def holds_tracked_rows(db: Session) -> bool:
    return any(isinstance(row, (Competition, *_TRACKED_MODELS)) for row in db.identity_map.values())


def record_loaded_revision(db: Session, competition: Competition | None) -> None:
    """Pass None if the session held tracked rows before, since they may be older."""
    db.info["loaded_revision"] = competition and (competition.id, competition.revision)


def is_loaded_revision_current(db: Session) -> bool:
    """Whether the session's competition, with all its tracked rows, is unchanged since it was loaded."""
    if loaded := db.info.get("loaded_revision"):
        return db.connection().scalar(_SELECT_REVISION, {"id": loaded[0]}) == loaded[1]
    return False
