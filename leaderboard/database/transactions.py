"""Write transactions and read snapshots.

Reads autocommit and hold no lock between statements. Every change happens inside `write_transaction`,
which admits one writer at a time across all workers and machines. Its checks therefore hold until it
commits, and row ids are assigned in commit order.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection
from sqlalchemy.orm import Session

from leaderboard.core.errors import ServiceUnavailable
from leaderboard.database import revisions

LOCK_TIMEOUT_SECONDS = 60
POSTGRESQL_WRITE_LOCK = 0x706F6469756D  # "podium"
MOVED_KEY = "moved"  # the `SiteValue` key that marks the source database of `leaderboard move`


def is_in_write_transaction(db: Session) -> bool:
    return db.info.get("in_write_transaction", False)


@contextmanager
def acquire_file_lock(connection: Connection) -> Iterator[None]:
    """Let one process at a time write to an SQLite database.

    SQLite's own lock is not enough. Its waiters poll, and it lets a checkpoint overlap another connection's
    commit, which can corrupt the write-ahead log before version 3.51.3. Checkpoints run inside commits, so
    this lock serializes them too.
    """
    if connection.dialect.name != "sqlite":
        yield
        return
    descriptor = os.open(f"{connection.engine.url.database}-lock", os.O_RDONLY | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def begin_exclusive_transaction(connection: Connection) -> None:
    """Call it inside `acquire_file_lock`, and end the transaction there too."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        # Under a stricter server default, the snapshot would predate the lock and miss the previous writer.
        connection.exec_driver_sql(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({POSTGRESQL_WRITE_LOCK})"
        )


def begin_snapshot(connection: Connection) -> None:
    """Begin a read-only transaction that sees one consistent state and blocks no writer."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql("BEGIN" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")


def reject_moved_database(connection: Connection) -> None:
    if connection.exec_driver_sql(f"SELECT 1 FROM site_values WHERE key = '{MOVED_KEY}'").first():
        raise ServiceUnavailable(
            "This site has moved to another database, and stores nothing here. "
            "Its server must be started with the new PODIUM_DATABASE_URL."
        )


@contextmanager
def write_transaction(db: Session, *, rules_only: bool = False) -> Iterator[bool]:
    """Run the block in one durable, exclusive transaction. A nested call joins the outer transaction.

    Rows that were loaded earlier are expired. `rules_only` asserts that the block relies only on rows that
    `Competition.revision` covers; they are then expired only if that revision has changed. The block
    receives False if they are known to be unchanged.
    """
    if is_in_write_transaction(db):
        yield True
        db.flush()
        return
    connection = db.connection()
    with _acquire_write_lock(db), acquire_file_lock(connection):
        try:
            begin_exclusive_transaction(connection)
            reject_moved_database(connection)
            if may_have_changed := not (rules_only and revisions.is_loaded_revision_current(db)):
                db.expire_all()
            yield may_have_changed
            db.commit()
        except BaseException:
            db.rollback()
            raise


@contextmanager
def _acquire_write_lock(db: Session) -> Iterator[None]:
    if not db.info["write_lock"].acquire(timeout=LOCK_TIMEOUT_SECONDS):
        raise ServiceUnavailable("The site is too busy, and stored nothing. Send this again in a minute.")
    db.info["in_write_transaction"] = True
    try:
        yield
    finally:
        db.info["in_write_transaction"] = False
        db.info["write_lock"].release()
