"""Read the texts to predict from a table or a plain text file."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.tables import Limits, Table, decode, read_table
from scorer.tables.column_roles import count_column_names, get_column_roles
from scorer.tables.sources import read_bytes
from scorer.tables.table import is_free_text, sample_evenly, unpack_column
from scorer.task import Split
from scorer.task.items import Items
from scorer.task.validation import find_id_problems


def number_texts(texts: list[str]) -> Split:
    return Split([str(number) for number in range(1, len(texts) + 1)], texts)


def read_input_texts(
    path: Path,
    text_column: str | None,
    id_column: str | None,
    input_names: Sequence[str] = (),
    **decoding: Any,
) -> Split:
    """A table must have the columns `input_names`. `decoding` holds the options of `scorer.tables.decode`."""
    may_be_lines = path.suffix.lower() == ".txt" and not (text_column or id_column or input_names)
    if may_be_lines and (lines := _read_lines(path, decoding)):
        return lines
    table = read_table(path, column_names=(text_column, id_column, *input_names), **decoding)
    with prefix_errors(str(path)):
        input_indices = {name: table.get_column_index(name) for name in input_names}
        columns = {name: unpack_column(table.columns[index]) for name, index in input_indices.items()}
        text_index = (
            table.get_column_index(text_column) if text_column else _find_text_column(table, input_indices)
        )
        texts = unpack_column(table.columns[text_index])
        if not any(map(str.strip, texts)):
            raise InputError(f"There are no posts in {table.format_column_name(text_index)}.")
        id_index = table.get_column_index(id_column) if id_column else _find_id_column(table, text_index)
        if id_index is None:
            return replace(number_texts(texts), columns=columns)
        ids = [item.strip() for item in table.columns[id_index]]
        if id_errors := find_id_problems(table, Items((), ids)):
            name = table.format_column_name(id_index)
            raise InputError(f"The ids in {name} are invalid. Select another column with --id.", id_errors)
        return Split(ids, texts, columns=columns)


def _read_lines(path: Path, decoding: dict[str, Any]) -> Split | None:
    """Read one text per line, with the line number as its id. Return None if the file is a table."""
    with prefix_errors(str(path)):
        lines = re.split(r"\r\n?|\n", decode(read_bytes(path, Limits()), **decoding))
    texts = {str(number): line for number, line in enumerate(lines, start=1) if line.strip()}
    has_header = any(count_column_names(re.findall(r'[^,;\t|"]+', line)) > 1 for line in lines[:5])
    if has_header or all("\t" in text.strip() for text in texts.values()):
        return None
    return Split(list(texts), list(texts.values()))


def _find_text_column(table: Table, input_indices: Mapping[str, int]) -> int:
    indices = [index for index in range(len(table.columns)) if index not in input_indices.values()]
    roles = get_column_roles(table.header, len(table.columns))
    matches = [index for index in indices if roles[index] == "text"]
    if not matches:
        matches = [i for i in indices if roles == [None] or is_free_text(sample_evenly(table.columns[i]))]
    if len(matches) != 1:
        choices = format_list(map(table.format_column_name, matches or indices))
        cause = (
            "The text column is ambiguous:" if matches else "No column looks like text. The candidates are"
        )
        raise InputError(f"{cause} {choices}. Select one with --text COLUMN.")
    return matches[0]


def _find_id_column(table: Table, text_index: int) -> int | None:
    if table.header is None:
        return 0 if text_index and len(set(table.columns[0])) == len(table) else None
    if table.has_column("id"):
        return table.get_column_index("id")
    roles = get_column_roles(table.header, len(table.columns))
    matches = [index for index, role in enumerate(roles) if role == "id"]
    unique = [index for index in matches if len(set(table.columns[index])) == len(table)]
    if len(unique) > 1:
        choices = format_list(map(table.format_column_name, unique))
        raise InputError(f"The id column is ambiguous: {choices}. Select one with --id COLUMN.")
    return next(iter(unique or matches), None)
