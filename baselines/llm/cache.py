"""Store each answer of a model as it arrives, so that an interrupted run resumes and none is paid twice."""

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from scorer.errors import InputError


def hash_request(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class AnswerCache:
    """Maps a request's digest to a JSON value. It holds no prompt, URL or API key."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.execute("CREATE TABLE IF NOT EXISTS answers (digest TEXT PRIMARY KEY, answer TEXT)")

    def load(self, digest: str) -> Any:
        row = self._connection.execute("SELECT answer FROM answers WHERE digest = ?", [digest]).fetchone()
        return row and json.loads(row[0])

    def store(self, digest: str, answer: Any) -> None:
        self._connection.execute("REPLACE INTO answers VALUES (?, ?)", [digest, json.dumps(answer)])


@contextmanager
def open_cache(path: Path) -> Iterator[AnswerCache]:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=30, autocommit=True)) as connection:
            yield AnswerCache(connection)
    except sqlite3.Error as error:
        raise InputError(f"Cannot use {path} as the cache ({error}). Name another with --cache.") from error
