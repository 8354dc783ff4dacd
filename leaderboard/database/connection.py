"""Creates engines and sessions for SQLite and PostgreSQL."""

import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, OperationalError
from sqlalchemy.orm import Session, sessionmaker

from leaderboard.core.errors import ServiceUnavailable
from leaderboard.core.settings import Settings
from leaderboard.database import revisions
from leaderboard.database.transactions import LOCK_TIMEOUT_SECONDS, is_in_write_transaction
from scorer.errors import InputError

_SQLITE_SETUP = (
    "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA foreign_keys=ON; PRAGMA journal_size_limit=16777216"
)
# With the keepalives, a host that disconnects while it holds the write lock loses it within a minute.
_POSTGRESQL_SETUP = (
    f"SET lock_timeout='{LOCK_TIMEOUT_SECONDS}s'; "
    "SET tcp_keepalives_idle=20; SET tcp_keepalives_interval=10; SET tcp_keepalives_count=3; "
    # The default compression takes longer than all other statements of an upload, under the write lock.
    "SELECT set_config(name, 'lz4', false) FROM pg_settings "
    "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals); "
    # A receipt promises durability, also on a server that is tuned to commit asynchronously.
    "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
)


def get_database_url(settings: Settings) -> URL:
    if not settings.database_url:
        return URL.create("sqlite", database=str((settings.home / "podium.sqlite3").resolve()))
    try:
        url = make_url(settings.database_url)
    except (ArgumentError, ValueError) as error:
        raise InputError("PODIUM_DATABASE_URL must look like postgresql://USER@HOST/NAME.") from error
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database:
        return url.set(database=str(Path(url.database).resolve()))
    raise InputError("PODIUM_DATABASE_URL must name a PostgreSQL database or an SQLite file.")


def create_database_engine(settings: Settings) -> Engine:
    url = get_database_url(settings)
    options: dict[str, Any] = {"isolation_level": "AUTOCOMMIT", "hide_parameters": True}
    options |= {"pool_size": 8, "max_overflow": 0, "pool_use_lifo": True}
    if url.get_backend_name() == "sqlite":
        _create_private_file(url)
        engine = create_engine(url, connect_args={"timeout": LOCK_TIMEOUT_SECONDS}, **options)
        event.listen(engine, "connect", lambda connection, _: connection.executescript(_SQLITE_SETUP))
    elif not find_spec("psycopg"):
        raise InputError(
            "PostgreSQL needs psycopg, which is not installed. In Podium's checkout, run: "
            f"{sys.executable} -m pip install '.[postgresql]'"
        )
    else:
        engine = create_engine(url, connect_args={"connect_timeout": 10}, pool_pre_ping=True, **options)
        event.listen(engine, "connect", lambda connection, _: connection.execute(_POSTGRESQL_SETUP))
    return engine


def require_database_file(settings: Settings) -> None:
    """A missing SQLite file usually means the wrong directory, not a new site."""
    url = get_database_url(settings)
    if url.get_backend_name() == "sqlite" and not Path(str(url.database)).exists():
        raise InputError(f"There is no site at {url.database}. Set PODIUM_HOME or PODIUM_DATABASE_URL.")


def _create_private_file(url: URL) -> None:
    """The file holds hidden labels, so only its owner may read it."""
    path = Path(str(url.database))
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)


def create_session_factory(engine: Engine) -> sessionmaker[Session]:
    """The sessions of one factory share the process's write lock and caches through `Session.info`."""
    shared_info = {"write_lock": threading.Lock(), "caches": {}}
    sessions = sessionmaker(engine, expire_on_commit=False, info=shared_info)
    event.listen(sessions, "before_flush", _require_write_transaction)
    event.listen(sessions, "after_flush", lambda db, _context: revisions.increment_revisions(db))
    return sessions


@contextmanager
def open_session(settings: Settings) -> Iterator[Session]:
    """Open a session outside a request, and dispose of its engine afterwards."""
    engine = create_database_engine(settings)
    try:
        with translate_database_errors(), create_session_factory(engine)() as db:
            yield db
    finally:
        engine.dispose()


@contextmanager
def translate_database_errors() -> Iterator[None]:
    """Raise `ServiceUnavailable`, which prints no traceback, if the database is down, full or corrupt."""
    try:
        yield
    except DatabaseError as error:
        if not isinstance(error, OperationalError) and type(error.orig) is not sqlite3.DatabaseError:
            raise
        raise ServiceUnavailable(f"The database cannot be used: {str(error.orig).strip()}") from error


def _require_write_transaction(db: Session, *_details: object) -> None:
    if not is_in_write_transaction(db):
        raise RuntimeError("Rows were changed outside `write_transaction`.")
