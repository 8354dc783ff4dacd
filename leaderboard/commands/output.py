"""Command output: sanitized text, tables, JSON, and files that are never overwritten."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from leaderboard.client.sanitizing import sanitize_text
from leaderboard.core import clock
from scorer.errors import InputError
from scorer.files import write_file_atomically
from scorer.report.render.table import Column, ReportTable


def echo_sanitized(text: object, *, err: bool = False) -> None:
    click.echo(sanitize_text(str(text)), err=err)


def print_json(value: object) -> None:
    echo_sanitized(json.dumps(value, indent=2, ensure_ascii=False, default=datetime.isoformat))


def print_table(
    title: str,
    columns: Sequence[Column],
    rows: Iterable[Sequence[Any]],
    *,
    notes: Sequence[str] = (),
    as_json: bool = False,
) -> None:
    """Print a text table with local times or, if `as_json`, a list of row objects with ISO 8601 times."""
    if as_json:
        print_json([dict(zip((column.key for column in columns), row, strict=True)) for row in rows])
        return
    rows = [[format_local_time(cell) if isinstance(cell, datetime) else cell for cell in row] for row in rows]
    table = ReportTable("", title, columns, rows, notes)
    echo_sanitized(table.to_text().rstrip() if rows else f"{title}: none yet.")


def format_local_time(timestamp: datetime) -> str:
    return clock.format_timestamp(timestamp, timestamp.astimezone().tzinfo or UTC)


def format_deadline(timestamp: datetime) -> str:
    return f"{format_local_time(timestamp)} ({clock.format_timestamp(timestamp, clock.ANYWHERE_ON_EARTH)})"


def reject_existing_path(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists. Choose a new name, or delete it first.")


def write_new_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Set `private` for hidden labels and emails, which other users of the machine must not read."""
    reject_existing_path(path)
    write_file_atomically(path, content, private=private)
    echo_sanitized(f"Wrote {path}.", err=True)
