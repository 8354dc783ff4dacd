"""A table of text cells, stored by column."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

lazy import numpy as np
lazy from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_column, format_count, format_list, quote_value, take_examples
from scorer.tables.normalization import normalize_text
lazy from scorer.tables.cells import format_json_cell
lazy from scorer.tables.packed_column import PackedColumn, factorize_keys, get_keys

Row = tuple[int, list[str]]
SENTENCE_UNIT = "sentence on line"  # the `unit` of a table from a CoNLL file
TABLE_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx", ".xls", ".ods", ".gz", ".zip")


@dataclass
class Table:
    """`line_numbers` locates each row in its file: as a line, sheet row or JSON record, according to `unit`.

    `name` is the archive member, sheet or JSON key. `leading_rows` has the title and header rows.
    `ragged_field_counts` has, by line number, the field count of each row of the wrong width, and
    `long_rows` the fields of each row that has too many, as split at `separator`.
    An archive member that cannot be parsed is a table with an `error` and no columns.
    """

    header: list[str] | None
    columns: list[Sequence[str]]
    line_numbers: Sequence[int]
    unit: str = "line"
    name: str = ""
    leading_rows: list[Row] = field(default_factory=list)
    ragged_field_counts: dict[int, int] = field(default_factory=dict)
    long_rows: dict[int, list[str]] = field(default_factory=dict)
    separator: str = ""
    error: InputError | None = None

    def __len__(self) -> int:
        return len(self.line_numbers)

    @property
    def is_blank(self) -> bool:
        return not self.columns and self.error is None

    @property
    def has_table_suffix(self) -> bool:
        return self.name.lower().endswith(TABLE_SUFFIXES)

    def get_column(self, key: str | int) -> list[str]:
        """Return the column that has the name `key`, or the 1-based position `key`."""
        return unpack_column(self.columns[self.get_column_index(key)])

    def get_column_index(self, key: str | int) -> int:
        """Return the index in `columns` for the name or 1-based position `key`."""
        name = quote_value(str(key))
        if matches := self._find_named_columns(key):
            if len(matches) > 1:
                positions = format_list(index + 1 for index in matches)
                raise InputError(f"Columns {positions} are all called {name}. Select one by its position.")
            return matches[0]
        if str(key) in map(str, range(1, len(self.columns) + 1)):
            return int(key) - 1
        if self.header is None:
            hint = f"The file has no header: give a position from 1 to {len(self.columns)}."
        else:
            hint = f"The columns are {format_list(map(quote_value, self.header), max_count=20)}."
        raise InputError(f"There is no column {name}. {hint}")

    def has_column(self, name: str | int) -> bool:
        """Return whether the header has `name`, ignoring case."""
        return bool(self._find_named_columns(name))

    def get_row(self, index: int) -> list[str]:
        return [column[index] for column in self.columns]

    def format_row_location(self, row: int) -> str:
        """Return text such as "line 6"."""
        return f"{self.unit} {self.line_numbers[row]}"

    def format_column_name(self, index: int) -> str:
        return format_column(index + 1, self.header[index] if self.header else None)

    def format_cell(self, row: int, values: Sequence[str]) -> str:
        return f"{self.format_row_location(row)}: {quote_value(values[row])}"

    def report_rows(
        self, kind: str, rows: Sequence[int], description: str, fix: str, *, values: Sequence[str] = ()
    ) -> list[Problem]:
        """Return the problem "N rows have `description`", if there are `rows`. Examples quote `values`."""
        message = f"{format_count(len(rows), 'row has', 'rows have')} {description}."
        examples = (
            self.format_cell(row, values) if values else self.format_row_location(row) for row in rows
        )
        return [Problem(kind, message, take_examples(examples), fix)] if rows else []

    def list_nested_objects(self) -> dict[str, list[str]]:
        """Return the keys of each nested object, whose fields are the columns `name.KEY`."""
        objects: dict[str, list[str]] = {}
        for name, separator, key in (column.partition(".") for column in self.header or ()):
            if separator:
                objects.setdefault(name, []).append(key)
        return objects

    def nest_columns(self, name: str) -> None:
        """Replace the columns `name.KEY`, which come from a nested object, by one column of JSON objects."""
        header, prefix = self.header or [], f"{name}."
        indices = [index for index, column_name in enumerate(header) if column_name.startswith(prefix)]
        if not indices or self.has_column(name):
            return
        keys = [header[index].removeprefix(prefix) for index in indices]
        rows = list(zip(*(self.columns[index] for index in indices), strict=True))
        object_by_row = {
            cells: format_json_cell(tuple(pair for pair in zip(keys, cells, strict=True) if pair[1]))
            for cells in set(rows)
        }
        objects = list(map(object_by_row.__getitem__, rows))
        kept = [index for index in range(len(header)) if index not in indices[1:]]
        self.header = [name if index == indices[0] else header[index] for index in kept]
        self.columns = [objects if index == indices[0] else self.columns[index] for index in kept]

    def keep_rows(self, rows: Sequence[int]) -> None:
        self.columns = [[column[row] for row in rows] for column in map(unpack_column, self.columns)]
        self.line_numbers = [self.line_numbers[row] for row in rows]
        counts = self.ragged_field_counts
        self.ragged_field_counts = {line: counts[line] for line in self.line_numbers if line in counts}

    def replace_rows(self, cells_by_row: Mapping[int, Sequence[str]]) -> None:
        columns = list(map(list, self.columns))
        for row, cells in cells_by_row.items():
            for column, cell in zip(columns, cells, strict=True):
                column[row] = cell
        self.columns = [*columns]

    def remove_rows(self, rows: Collection[int]) -> None:
        self.keep_rows([row for row in range(len(self)) if row not in rows])

    def remove_leading_rows(self, row_count: int) -> None:
        """Move the first `row_count` rows from the data to `leading_rows`."""
        self.leading_rows += [(self.line_numbers[row], self.get_row(row)) for row in range(row_count)]
        for line in self.line_numbers[:row_count]:
            self.ragged_field_counts.pop(line, None)
        self.columns = [column[row_count:] for column in self.columns]
        self.line_numbers = self.line_numbers[row_count:]

    def build_ragged_problem(self, line_numbers: Sequence[int]) -> Problem:
        counts, width = self.ragged_field_counts, len(self.columns)
        return Problem(
            "ragged_rows",
            f"{format_count(len(line_numbers), 'row has', 'rows have')} more or fewer than {width} fields.",
            take_examples(
                f"{self.unit} {line}: {format_count(counts[line], 'field')}"
                + (", so a separator is missing" if counts[line] < width else "")
                for line in line_numbers
            ),
            "Add any missing separator, put quotes around a text that holds the separator or a line break, "
            "and check that the file was not cut short.",
        )

    def _find_named_columns(self, key: str | int) -> list[int]:
        if isinstance(key, int) or self.header is None:
            return []
        exact = [index for index, name in enumerate(self.header) if name == key]
        return exact or [
            i for i, name in enumerate(self.header) if normalize_text(name) == normalize_text(key)
        ]


def unpack_column(column: Sequence[str]) -> list[str]:
    """Return the cells as a list, without a copy where one exists."""
    if isinstance(column, list):
        return column
    return column.cells if isinstance(column, PackedColumn) else list(column)


def sample_evenly[Value](column: Sequence[Value], size: int = 60) -> Sequence[Value]:
    """Return up to `size` evenly spaced values, so that a sorted column is represented fairly."""
    return column[:: -(-len(column) // size) or 1]


def has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def is_id_like(value: str) -> bool:
    return len(value.split(None, 1)) == 1 and has_digit(value)


def is_free_text(values: Sequence[str]) -> bool:
    """Return whether `values` are texts, not labels or ids: mostly distinct, and long or multi-word."""
    long_count = sum(value.count(" ") >= 2 or (len(value) > 12 and not value.isascii()) for value in values)
    return long_count > len(values) / 2 and len(set(values)) > 0.75 * len(values)


def factorize(values: Sequence[str]) -> tuple[list[str], NDArray[np.intp]]:
    """Return the distinct values in order of first appearance, and each value's index among them."""
    if (keys := get_keys(values)) is not None and (result := factorize_keys(keys)):
        return [values[row] for row in result[0]], result[1]
    index_by_value: defaultdict[str, int] = defaultdict(count().__next__)
    inverse = np.fromiter(map(index_by_value.__getitem__, values), np.intp, len(values))
    return list(index_by_value), inverse


def find_unmatched_rows(values: Sequence[str], indices: NDArray[np.intp]) -> tuple[list[int], list[int]]:
    """Return the rows where `indices` is negative: those with a blank value, then the others."""
    rows = np.flatnonzero(indices < 0).tolist()
    return [row for row in rows if not values[row].strip()], [row for row in rows if values[row].strip()]
