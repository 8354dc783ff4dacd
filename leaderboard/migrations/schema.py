"""Reads a database's schema version, and migrates it to the current one."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, insert, inspect, select
lazy from alembic import command  # slow to import, and most starts have nothing to migrate
lazy from alembic.config import Config

from leaderboard.database import transactions
from leaderboard.database.connection import translate_database_errors
from leaderboard.models import SiteValue
from scorer.errors import InputError

SCRIPT_DIRECTORY = Path(__file__).parent


def list_schema_versions() -> list[str]:
    """Return the versions in ascending order. Each is the prefix of its script's file name."""
    return sorted(script.name.partition("_")[0] for script in SCRIPT_DIRECTORY.glob("versions/[0-9]*.py"))


def get_schema_version(connection: Connection) -> str | None:
    """Return None if the database holds no site."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    version = connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
    if version not in (None, *list_schema_versions()):
        raise InputError(f"This database was written by a later Podium (format {version}). Upgrade Podium.")
    return version


def upgrade_schema(connection: Connection, version: str = "head") -> None:
    get_schema_version(connection)  # rejects a later release's database
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(SCRIPT_DIRECTORY).replace("%", "%%"))
    command.upgrade(config, version)


@contextmanager
def schema_transaction(engine: Engine) -> Iterator[Connection]:
    """Open an exclusive transaction in which tables may be rebuilt."""
    with engine.connect() as connection, transactions.acquire_file_lock(connection):
        is_sqlite = connection.dialect.name == "sqlite"
        try:
            if is_sqlite:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                # SQLite alters a table by copying and dropping it, so foreign keys are checked at the end.
                connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            transactions.begin_exclusive_transaction(connection)
            yield connection
            if is_sqlite and (orphan := connection.exec_driver_sql("PRAGMA foreign_key_check").first()):
                raise InputError(
                    f"Nothing was changed: a row of {orphan[0]} refers to a missing row of {orphan[2]}."
                )
            connection.commit()
        finally:
            connection.invalidate()  # closes it inside the lock, and keeps its settings out of the pool


def migrate_database(engine: Engine) -> None:
    """Apply all pending migrations atomically. Several servers may call it concurrently."""
    with translate_database_errors():
        with engine.connect() as connection:
            version = get_schema_version(connection)
            if version:
                transactions.reject_moved_database(connection)
            if version == list_schema_versions()[-1] and _has_write_ahead_log(connection):
                return
        with schema_transaction(engine) as connection:
            upgrade_schema(connection)
            if connection.scalar(select(SiteValue.value).where(SiteValue.key == "secret_key")) is None:
                connection.execute(insert(SiteValue).values(key="secret_key", value=secrets.token_hex(32)))


def _has_write_ahead_log(connection: Connection) -> bool:
    """A backup that was copied over a site's database file is not in WAL mode yet."""
    is_sqlite = connection.dialect.name == "sqlite"
    return not is_sqlite or connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
