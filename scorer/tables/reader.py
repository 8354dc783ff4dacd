"""Read a file that must contain exactly one table, such as a corpus or a gold file."""

import os
from collections.abc import Collection
from typing import Any

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list, quote_value
from scorer.tables.limits import Limits
from scorer.tables.sources import FileSource, find_tables
from scorer.tables.table import Table, is_id_like, sample_evenly, unpack_column


def read_table(source: FileSource, name: str = "", **options: Any) -> Table:
    """Return the only table in `source`. Columns are lists of strings, exactly as written.

    The arguments are those of `read_packed_table`.
    """
    table = read_packed_table(source, name, **options)
    table.columns = [unpack_column(column) for column in table.columns]
    return table


def read_packed_table(
    source: FileSource,
    name: str = "",
    *,
    limits: Limits | None = None,
    encoding: str | None = None,
    replace_invalid_bytes: bool = False,
    column_names: Collection[str | int | None] = (),
    allow_conll: bool = False,
) -> Table:
    """Return the only table in `source`. A column may be a `PackedColumn`.

    `name` prefixes error messages. `encoding` and `replace_invalid_bytes` are passed to `decode`.
    `column_names` are the columns that the user requested: a leading row that contains them is the header.
    """
    with prefix_errors(get_source_name(source, name)):
        tables = find_tables(
            source,
            limits or Limits(),
            encoding,
            replace_invalid_bytes=replace_invalid_bytes,
            column_names=column_names,
            rejoin_texts=True,
            allow_conll=allow_conll,
        )
        for table in tables:
            if table.error and (table.has_table_suffix or len(tables) == 1):
                raise table.error
        tables = [table for table in tables if table.columns]
        # Ignore empty sheets and notes if there is a real table.
        tables = [table for table in tables if len(table.columns) > 1 and len(table) > 1] or tables
        if not tables:
            raise InputError("The file is empty.")
        if len(tables) > 1:
            names = format_list(quote_value(table.name) for table in tables)
            raise InputError(f"The file has {len(tables)} tables: {names}. Save one of them on its own.")
        if malformed_lines := _find_malformed_lines(tables[0]):
            raise InputError(
                "The table cannot be read safely.", [tables[0].build_ragged_problem(malformed_lines)]
            )
        return tables[0]


def _find_malformed_lines(table: Table) -> list[int]:
    """Return the line numbers of ragged rows, except those that only omit trailing empty cells."""
    width, ragged = len(table.columns), table.ragged_field_counts
    if not ragged:
        return []
    required_width = width
    while required_width > 2 and table.columns[required_width - 1].count("") > max(1, len(table) / 20):
        required_width -= 1
    # If most rows include their empty last cell, a short row has lost a separator instead.
    short_count = sum(field_count < width for field_count in ragged.values())
    if table.columns[-1].count("") > 2 * short_count and list(ragged) != [table.line_numbers[-1]]:
        required_width = width
    first_cells = dict(zip(table.line_numbers, table.columns[0], strict=True))
    # The continuation line of a text with an unquoted line break has no id.
    has_ids = all(
        is_id_like(first_cells[line]) for line in sample_evenly(table.line_numbers) if line not in ragged
    )
    return [
        line
        for line, field_count in ragged.items()
        if not required_width <= field_count < width
        or (has_ids and not is_id_like(first_cells.get(line, "")))
    ]


def get_source_name(source: FileSource, name: str = "") -> str:
    return name or ("" if isinstance(source, bytes) else os.fspath(source))
