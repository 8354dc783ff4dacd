"""Map item ids to source files and line numbers, and record the options. Both are stored in hidden/."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from data_splits.options import MakeOptions
from scorer.errors import InputError
from scorer.tables import Table, read_table, write_csv
from scorer.tables.column_roles import get_column_roles
from scorer.task import Task

ROWS_PATH = "hidden/source.csv"
SETTINGS_PATH = "hidden/make.json"


class ProvenanceRow(NamedTuple):
    """One source row. The field names are the header of hidden/source.csv."""

    file: str
    line: str
    source_id: str
    split: str = ""
    id: str = ""
    dropped_because: str = ""


def serialize_rows(rows: Iterable[Sequence[str]]) -> bytes:
    return write_csv(ProvenanceRow._fields, rows)


def read_rows(task: Task) -> list[ProvenanceRow]:
    if ROWS_PATH not in task.files:
        return []
    table = read_table(task.files[ROWS_PATH], ROWS_PATH)
    return list(map(ProvenanceRow, *map(table.get_column, ProvenanceRow._fields), strict=True))


def read_source_ids(task: Task, split: str) -> dict[str, str]:
    """Map each item id of `split` to its id in the source file, in the order of the source's rows."""
    return {row.id: row.source_id for row in read_rows(task) if row.split == split}


def serialize_settings(options: MakeOptions, seed: int, notes: Sequence[str]) -> bytes:
    # The seed is a string, because many JSON parsers round a 128-bit integer.
    record = {"options": asdict(options) | {"seed": str(seed)}, "notes": notes}
    return json.dumps(record, indent=2, ensure_ascii=False, default=sorted).encode()


def read_options(task: Task) -> dict[str, Any]:
    """Return the recorded MakeOptions fields, or {} for a task that `make_task` did not write."""
    try:
        return dict(json.loads(task.files[SETTINGS_PATH])["options"]) if SETTINGS_PATH in task.files else {}
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{SETTINGS_PATH} is damaged. Restore it or delete it.") from error


def find_source_ids(table: Table, used: Sequence[Sequence[str] | None]) -> list[str]:
    """Return the ids in a column that is not in `used`, or empty strings. A later gold file may use them."""
    columns = zip(get_column_roles(table.header, len(table.columns)), table.columns, strict=True)
    # A row index is not an id: an unrelated file has the same row numbers.
    for role, column in sorted(columns, key=lambda pair: pair[0] != "id"):
        is_unique = role in ("id", None) and all(column) and len(set(column)) == len(column)
        if is_unique and not any(column is other for other in used):
            return [value.strip() for value in column]
    return [""] * len(table)
