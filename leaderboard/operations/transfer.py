"""Back up a site, restore it, or move it to another database. A backup is an SQLite file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, NullPool, create_engine, insert, select
from sqlalchemy.exc import DataError, IntegrityError

from leaderboard.core import clock
from leaderboard.core.errors import Conflict
from leaderboard.core.settings import Settings
from leaderboard.database import connection, transactions
from leaderboard.migrations.schema import get_schema_version, schema_transaction, upgrade_schema
from leaderboard.models import Base, Competition, SiteValue, User
from leaderboard.operations.table_copy import RowCounts, copy_site
from scorer.errors import InputError
from scorer.files import create_file_atomically


def create_backup(settings: Settings, path: Path) -> RowCounts:
    """Copy a consistent snapshot of the site, which may be serving. It is not migrated first."""
    if not path.parent.is_dir():
        raise InputError(f"The directory {path.parent} does not exist.")
    _reject_existing_file(path)
    with (
        _connect_to_site(settings) as source,
        create_file_atomically(path, private=True, durable=True) as temporary_path,
    ):
        transactions.begin_snapshot(source)
        with _connect_to_file(temporary_path, "rw") as target:
            target.exec_driver_sql("PRAGMA journal_mode=OFF")  # an incomplete file is discarded
            target.exec_driver_sql("BEGIN")
            row_counts = copy_site(source, target)
            target.commit()
        _reject_existing_file(path)
    return row_counts


def restore_backup(path: Path, settings: Settings) -> RowCounts:
    """Restore a backup of this or any earlier schema version into an empty site, atomically."""
    with path.open("rb") as file:
        if file.read(16) != b"SQLite format 3\0":
            raise InputError(f"{path} is not a Podium backup.")
    with _connect_to_file(path, "ro") as source:
        try:
            with connection.translate_database_errors():
                transactions.begin_snapshot(source)
                errors = check_sqlite_integrity(source)
        except InputError as error:
            errors = [error.summary]
        if errors:
            raise InputError(f"{path} is damaged or incomplete, so nothing was restored. {errors[0]}")
        if get_schema_version(source) is None:
            raise InputError(f"{path} is not a Podium backup.")
        return _copy_into_empty_site(settings, source)


def move_site(settings: Settings, target_settings: Settings) -> RowCounts:
    """Copy the site under the write lock, and mark the old database so that it rejects every write."""
    if connection.get_database_url(settings) == connection.get_database_url(target_settings):
        raise InputError("The site is already in that database.")
    with _connect_to_site(settings) as source, transactions.acquire_file_lock(source):
        transactions.begin_exclusive_transaction(source)
        transactions.reject_moved_database(source)
        row_counts = _copy_into_empty_site(target_settings, source)
        source.execute(insert(SiteValue).values(key=transactions.MOVED_KEY, value=clock.now().isoformat()))
        source.commit()
    return row_counts


def check_sqlite_integrity(source: Connection) -> list[str]:
    if source.dialect.name != "sqlite":
        return []
    return [line for line in source.exec_driver_sql("PRAGMA integrity_check").scalars() if line != "ok"]


def _copy_into_empty_site(settings: Settings, source: Connection) -> RowCounts:
    with (
        connection.translate_database_errors(),
        schema_transaction(connection.create_database_engine(settings)) as target,
    ):
        if get_schema_version(target):
            upgrade_schema(target)
            if any(target.scalar(select(model.id).limit(1)) for model in (User, Competition)):
                raise Conflict(
                    "That database already holds a site, and nothing was changed. "
                    "Use an empty directory or a new database."
                )
            Base.metadata.drop_all(target)
            target.exec_driver_sql("DROP TABLE alembic_version")
        try:
            row_counts = copy_site(source, target)
        except (DataError, IntegrityError) as error:
            cause = str(error.orig).splitlines()[0]
            raise InputError(f"Nothing was changed: the database rejected a row ({cause}).") from error
        upgrade_schema(target)
        return row_counts


@contextmanager
def _connect_to_site(settings: Settings) -> Iterator[Connection]:
    connection.require_database_file(settings)
    with connection.open_session(settings) as db:
        if get_schema_version(db.connection()) is None:
            raise InputError("There is no site in the database that the PODIUM_ settings name.")
        yield db.connection()


def _connect_to_file(path: Path, mode: str) -> Connection:
    url = URL.create("sqlite", database=path.resolve().as_uri(), query={"mode": mode, "uri": "true"})
    engine = create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool, hide_parameters=True)
    return engine.connect()


def _reject_existing_file(path: Path) -> None:
    if path.exists():
        raise Conflict(f"{path} already exists, and a backup never overwrites. Give another name.")
