"""Load a competition with its pages, tasks and phases, which nearly every request needs, in one query."""

import pickle

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from leaderboard.core.caching import memoize
from leaderboard.database import revisions
from leaderboard.database.transactions import begin_snapshot, is_in_write_transaction
from leaderboard.models import Competition

_SELECT_COMPETITION = select(Competition).where(Competition.slug == bindparam("slug"))
_SELECT_REVISION = _SELECT_COMPETITION.with_only_columns(Competition.id, Competition.revision)


def find_competition(db: Session, slug: str) -> Competition | None:
    """Give `db` its own copy of the rows that this process has cached for the current revision."""
    if is_in_write_transaction(db) or revisions.holds_tracked_rows(db):
        revisions.record_loaded_revision(db, None)
        return db.scalar(_SELECT_COMPETITION, {"slug": slug})
    if (row := db.connection().execute(_SELECT_REVISION, {"slug": slug}).first()) is None:
        return None
    if competition := pickle.loads(_pickle_competition(db, *row)):
        db.add(competition)
        revisions.record_loaded_revision(db, competition)
    return competition


@memoize(max_size=128)
def _pickle_competition(db: Session, competition_id: int, _min_revision: int) -> bytes:
    """The slug is no key, since another competition can take it and reach the same revision."""
    connection = db.connection()
    begin_snapshot(connection)
    try:
        with Session(connection) as reader:
            if competition := reader.get(Competition, competition_id):
                _load_relationships(competition)
            return pickle.dumps(competition)
    finally:
        connection.exec_driver_sql("ROLLBACK")


def _load_relationships(competition: Competition) -> None:
    """Reading a relationship loads it. `Competition.revision` must cover every row that is loaded here."""
    _ = competition.pages, [task.track for task in competition.tasks]
    for rows in (competition.tracks, competition.tasks, competition.phases):
        _ = [row.competition for row in rows]
