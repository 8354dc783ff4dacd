"""Detect title rows and the header by comparing a table's first rows with the rest."""

import re
from collections.abc import Collection
from functools import cached_property

from scorer.tables.column_roles import count_column_names, get_column_role
from scorer.tables.normalization import normalize_text
from scorer.tables.table import Table, is_free_text, sample_evenly

MAX_LEADING_ROWS = 30
_MAX_COMPARED_COLUMNS = 30
_DIGITS = re.compile(r"\d+")


def _mask_digits(value: str) -> str:
    return _DIGITS.sub("9", value.strip())


def _is_sentence(value: str) -> bool:
    return len(value) > 60 or len(value.split()) > 4


def _get_letter_case(value: str) -> tuple[bool, bool]:
    return value.isupper(), value.islower()


class _CellComparison:
    """Compares a cell of a candidate header row with a sample of the values below it."""

    def __init__(self, cell: str, values: list[str]) -> None:
        self.cell = cell
        self.values = [value.strip() for value in values if value.strip()]
        self.distinct = set(self.values)
        self.is_categorical = len(self.values) >= max(8, 2 * len(self.distinct))

    @cached_property
    def has_numbers(self) -> bool:
        """Whether most values are numbers, or ids that contain digits."""
        count = sum(" " not in value and bool(_DIGITS.search(value)) for value in self.values)
        return count > 0.8 * len(self.values)

    def is_missing_number(self) -> bool:
        return bool(self.cell.strip()) and not _DIGITS.search(self.cell) and self.has_numbers

    def matches_pattern(self) -> bool:
        pattern = _mask_digits(self.cell)
        return self.has_numbers and "9" in pattern and pattern in map(_mask_digits, self.values)

    def matches_value(self) -> bool:
        values = (value for value in self.distinct if len(value) <= 2 * len(self.cell) + 9)
        return normalize_text(self.cell) in map(normalize_text, values)

    def matches_sentence(self) -> bool:
        return _is_sentence(self.cell) and any(map(_is_sentence, self.values))

    def matches_case(self) -> bool:
        return _get_letter_case(self.cell) in map(_get_letter_case, self.values)

    def matches_length(self) -> bool:
        lengths = [len(value) for value in self.values] or [0]
        return min(lengths) <= len(self.cell.strip()) <= max(lengths)


class _HeaderDetector:
    """Classifies each leading row of a table by comparing it with the rows below it."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.width = len(table.columns)
        self.candidate_count = min(len(table), MAX_LEADING_ROWS)

    def compare_cells(self, row: int, size: int = 40) -> list[_CellComparison]:
        table, cells = self.table, self.table.get_row(row)
        # A duplicate of the row is no evidence that it is data: concatenated files repeat their header.
        others = [
            other
            for other in sample_evenly(range(row + 1, len(table)), size)
            if self.width == 1 or not _is_row_equal(table, other, cells)
        ]
        pairs = zip(cells[:_MAX_COMPARED_COLUMNS], table.columns, strict=False)
        return [_CellComparison(cell, [column[other] for other in others]) for cell, column in pairs]

    def _is_malformed_data_row(self, row: int) -> bool:
        """Return whether a ragged row has a text and a label like those of the rows below it."""
        line = self.table.line_numbers[row]
        if line not in self.table.ragged_field_counts and line not in self.table.long_rows:
            return False
        fields = self.table.long_rows.get(line) or self.table.get_row(row)
        words = " ".join(fields).split()
        candidates = {*map(str.strip, fields), *words[:1], *words[-1:]}
        columns = self.compare_cells(row, 1000)
        has_label = any(column.is_categorical and candidates & column.distinct for column in columns)
        has_text = is_free_text([" ".join(words)]) and any(is_free_text(column.values) for column in columns)
        return has_label and has_text

    def is_title(self, row: int) -> bool:
        if self._is_malformed_data_row(row):
            return False
        cells = self.table.get_row(row)
        filled_count = sum(bool(cell.strip()) for cell in cells)
        has_one_cell = self.width > 1 and not "".join(cells[1:]).strip() and not get_column_role(cells[0])
        has_one_cell |= self.width > 2 and filled_count == 1 and not count_column_names(cells)
        if not has_one_cell and self.table.line_numbers[row] not in self.table.ragged_field_counts:
            return False
        columns = self.compare_cells(row)
        if has_one_cell and not any(column.values for column in columns[1:]):
            return False  # every row has one cell and a trailing separator
        has_id = any(column.matches_pattern() for column in columns)
        return not has_id and (has_one_cell or not self.is_data(row))

    def is_data(self, row: int) -> bool:
        if self._is_numbered_header(row):
            return False
        if self._is_malformed_data_row(row):
            return True
        if self._is_id_header(row):
            return False
        # A row's label may be too rare for a small sample to repeat it.
        columns = self.compare_cells(row, 40 if count_column_names(self.table.get_row(row)) > 1 else 1000)
        has_label = any(column.is_categorical and column.matches_value() for column in columns)
        # A conventional column name can also be an id (`id_7`), a label (`target`) or a text (`No comment`).
        roles = [
            get_column_role(column.cell)
            for column in columns
            if count_column_names([column.cell])
            and not (column.matches_pattern() or (self.width > 1 and column.matches_value()))
            and not (has_label and " " in column.cell.strip())
        ]
        if len(roles) > 1 or "id" in roles:
            return False
        missing_numbers = [column.is_missing_number() and not column.matches_value() for column in columns]
        if any(column.matches_pattern() for column in columns):
            return not missing_numbers[0]
        if roles or any(missing_numbers):
            return False
        if any(column.matches_value() or column.matches_sentence() for column in columns):
            return True
        if self.width == 1:
            return " " in columns[0].cell.strip() or columns[0].matches_case() or not columns[0].values
        if not columns[0].values:
            return any(_DIGITS.fullmatch(column.cell.strip()) for column in columns)
        if all(column.is_categorical for column in columns):
            return False
        return all(column.matches_length() and column.matches_case() for column in columns)

    def _is_id_header(self, row: int) -> bool:
        """Return whether `row` starts with a name such as `id` above ids: a fast path for the usual file."""
        name, *values = sample_evenly(self.table.columns[0][row:], 20)
        is_name = get_column_role(name) == "id" and name.isidentifier() and not _DIGITS.search(name)
        return is_name and _CellComparison(name, values).has_numbers and name not in values

    def _is_numbered_header(self, row: int) -> bool:
        """Return whether `row` is the `0,1` that pandas writes for unnamed columns."""
        cells = self.table.get_row(row)
        if not is_numeric_header(cells) or self.width == 1:
            return cells == ["0"] and not self.compare_cells(row)[0].has_numbers
        columns = self.compare_cells(row)
        if not cells[0] or any(column.cell and not column.matches_pattern() for column in columns):
            return True
        # It could be item 0 with label 1, unless id 0 occurs later or the other ids are longer.
        ids = self.table.columns[0][row + 1 :]
        return len(set(ids)) == len(ids) > 1 and ("0" in ids or min(map(len, ids)) > 2)

    def find_header(self) -> tuple[int | None, int]:
        """Return the index of the header row, or None, and the index of the first data row."""
        first = next((row for row in range(self.candidate_count) if not self.is_title(row)), 0)
        header = None if self.is_data(first) else first
        names = 0 if header is None else count_column_names(self.table.get_row(header))
        if names < 2 and (later_header := self._find_later_header(first)) is not None:
            header = later_header
        elif header is not None and not names:
            while header + 2 < self.candidate_count and self._is_header_continuation(header + 1):
                header += 1
        return (None, first) if header is None else (header, header + 1)

    def _is_header_continuation(self, row: int) -> bool:
        """Return whether `row` has a word in a numeric column, and no cell that resembles data."""
        columns = self.compare_cells(row)
        has_data = any(c.matches_pattern() or c.matches_value() or _is_sentence(c.cell) for c in columns)
        return not has_data and any(column.is_missing_number() for column in columns)

    def _resembles_data(self, row: int) -> bool:
        columns = self.compare_cells(row)
        matches = [c.matches_pattern() or c.matches_value() or c.matches_sentence() for c in columns]
        return matches[0] or (any(matches) and not columns[0].has_numbers)

    def _find_later_header(self, first: int) -> int | None:
        """Return the index of an unambiguous header below metadata rows such as `Exported,2024`."""
        for row in range(first + 1, self.candidate_count):
            cells = self.table.get_row(row)
            if count_column_names(cells) >= 2 or (self.width > 1 and is_numeric_header(cells)):
                copy_count = sum(_is_row_equal(self.table, i, cells) for i in range(self.candidate_count))
                if len(set(cells)) < count_column_names(cells) or copy_count > 1 or self.is_data(row):
                    return None
                return None if any(map(self._resembles_data, range(first, row))) else row
        return None


def _is_row_equal(table: Table, row: int, cells: list[str]) -> bool:
    """Compare `row` with `cells`, ignoring the byte-order marks that concatenating files leaves."""
    pairs = zip(table.columns, cells, strict=True)
    return all(column[row].strip('\ufeff" ') == cell.strip('\ufeff" ') for column, cell in pairs)


def is_numeric_header(cells: list[str]) -> bool:
    names = [cell for cell in cells if cell]
    return bool(names) and names == [str(number) for number in range(len(names))] and "" not in cells[1:2]


def _find_row_with_names(table: Table, column_names: Collection[str | int | None]) -> int | None:
    strings = [name for name in column_names if isinstance(name, str) and name]
    names = {normalize_text(name) for name in strings if not name.isdecimal()}
    rows = range(min(len(table), MAX_LEADING_ROWS)) if names else ()
    return next((row for row in rows if names <= set(map(normalize_text, table.get_row(row)))), None)


def extract_header(table: Table, column_names: Collection[str | int | None] = ()) -> None:
    """Set `table.header`, and move the title and header rows to `table.leading_rows`."""
    header, start = _HeaderDetector(table).find_header()
    # In a later row the name is a value, as with `--label spam` on a file without a header.
    named_row = _find_row_with_names(table, column_names)
    if named_row is not None and named_row <= (start if header is None else header):
        header, start = named_row, named_row + 1
    if header is not None:
        table.header = [name.strip().lstrip("\ufeff") for name in table.get_row(header)]
    table.remove_leading_rows(start)
    if table.header and len(table.header) > 1:
        _drop_repeated_headers(table, table.leading_rows[-1][1])


def _drop_repeated_headers(table: Table, header: list[str]) -> None:
    last = max(index for index, name in enumerate(header) if name or not index)
    if is_numeric_header(header) and header[0] and last and table.columns[0].count("0") < 2:
        return  # the one `0,1` that remains is an item
    if header[last] in table.columns[last]:
        rows = [row for row, cell in enumerate(table.columns[last]) if cell == header[last]]
        copies = {row for row in rows if _is_row_equal(table, row, header)}
        # Where the first name is also a value in other rows, a row that equals the header is data.
        if table.columns[0].count(header[0]) <= len(copies) or not header[0]:
            table.remove_rows(copies)
