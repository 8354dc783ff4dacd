"""Parse CSV, TSV and other delimited text."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from scorer.tables.column_roles import count_column_names, get_column_role
from scorer.tables.dialect import Dialect, convert_spaces_to_tabs, detect_dialect
from scorer.tables.limits import Limits
from scorer.tables.records import RecordParser, has_literal_quotes
from scorer.tables.table import Table
lazy from scorer.tables.packed_column import PackedColumn
lazy from scorer.tables.packed_rows import split_packed_columns

_CHUNK_SIZE = 2**17
_SAMPLE_LINES = 200
_ID_AND_LIST = re.compile(r"[^,;\"\[\s]++(?:, ?| )\[.*\]\s*")
_LINE = re.compile(r".*\n|.+")
_LIST = re.compile(r'("?)(\[.*\])\1\s*')


def read_delimited(text: str, limits: Limits) -> Table:
    """Return all rows of `text`, including any header."""
    if re.match(r"[^\r\n]*\r(?![\r\n])", text[:_CHUNK_SIZE]):
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    declaration = re.match(r'"?sep=([^\w\s"]|\t)"?[;,\t]*(?=\r?\n)', text, re.IGNORECASE)
    if declaration:
        text = text[declaration.end() :]
    text = _separate_unquoted_lists(text)
    first_lines = [match[0] for match in islice(_LINE.finditer(text, 0, _CHUNK_SIZE), _SAMPLE_LINES)]
    dialect = detect_dialect(first_lines, declaration[1] if declaration else None)
    line_count = text.count("\n")
    # Check before splitting, since cells take many times the memory of their text.
    limits.check(columns=dialect.width, rows=line_count // 10 if '"' in text else line_count - 1)
    if "\r" in text:
        limits.check(rows=text.count("\r") // 10)
    if len(text) > limits.cells:
        limits.check(cells=line_count + text.count(dialect.separator))
    if dialect.width == 1 and (tsv_text := convert_spaces_to_tabs(text, first_lines)):
        text = tsv_text
        dialect = detect_dialect(text[:_CHUNK_SIZE].splitlines()[:_SAMPLE_LINES], "\t")
    text = _unify_header_separator(text, dialect)
    is_unquoted = dialect.separator == "\t" and '"' in text and has_literal_quotes(text, dialect.width)
    table = _split_regular_rows(text, dialect, limits, is_unquoted)
    if table is None:
        lines = [line for chunk in _iter_chunks(text) for line in io.StringIO(chunk, newline="\n")]
        long_rows: dict[int, list[str]] = {}

        def split_lines() -> Iterator[tuple[int, list[str]]]:
            plain_rows = enumerate(line.rstrip("\r\n").split("\t") for line in lines)
            for index, fields in plain_rows if is_unquoted else RecordParser(lines, dialect):
                if len(fields) > dialect.width:
                    raw_fields = lines[index].rstrip("\r\n").split(dialect.separator)
                    if len(raw_fields) == len(fields) and not dialect.has_space_after_separator:
                        long_rows[index + 1] = raw_fields
                yield index + 1, fields

        table = build_table(split_lines(), dialect.width, limits)
        table.long_rows, table.separator = long_rows, dialect.separator
    return table


def read_list_lines(text: str, limits: Limits) -> Table | None:
    """Read a list on each line, quoted as CSV or printed by Python, which only resembles JSON Lines."""
    lines = text[:_CHUNK_SIZE].split("\n", _SAMPLE_LINES)[:-1]
    if not all(map(_LIST.fullmatch, lines)):
        return None
    # Printed lists of equal length are more likely rows that start with an id.
    is_printed = any(line.startswith("['") for line in lines) and len({line.count(",") for line in lines}) > 2
    if not is_printed and not any(line.startswith('"') for line in lines):
        return None
    limits.check(rows=text.count("\n") - 1)
    cells = (
        line[1:-1].replace('""', '"') if line[:1] == line[-1:] == '"' else line
        for line in map(str.strip, text.split("\n"))
    )
    table = build_table(((number, [cell]) for number, cell in enumerate(cells, 1)), 1, limits)
    table.header = ["label"]
    return table


def _separate_unquoted_lists(text: str) -> str:
    """Rewrite lines such as `17,[0.4, 0.6]` with a tab, so that the commas of the list separate nothing."""
    first, *lines = text[:_CHUNK_SIZE].split("\n", _SAMPLE_LINES)[:-1] or [""]
    is_two_columns = first.count(",") == 1 or _ID_AND_LIST.fullmatch(first)
    if not lines or not is_two_columns or not all(map(_ID_AND_LIST.fullmatch, filter(str.strip, lines))):
        return text
    has_inner_commas = any(line.count(",") > 1 for line in (first, *lines))
    return (
        re.sub(r"(?m)^([^,\s]*+(?= \[)|[^,\n]*+)(?:, ?| )", "\\1\t", text)
        if has_inner_commas and "\t" not in text
        else text
    )


def _unify_header_separator(text: str, dialect: Dialect) -> str:
    """Rewrite a header that uses another separator than the rows, so that its names are recognized."""
    start = 0
    for line in text[:2000].split("\n")[:-1] if dialect.width > 1 else ():
        if dialect.separator in line:
            break
        names = re.split(r" *[\t;,|] *", line.strip())
        names = line.split() if len(names) == 1 else names
        if len(names) == dialect.width and "id" in map(get_column_role, names):
            return text[:start] + dialect.separator.join(names) + text[start + len(line) :]
        start += len(line) + 1
    return text


def _iter_chunks(text: str) -> Iterator[str]:
    """Yield chunks of whole lines that fit in the CPU cache."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _CHUNK_SIZE) + 1 or len(text)
        yield text[start:end]
        start = end


def _split_regular_rows(text: str, dialect: Dialect, limits: Limits, is_unquoted: bool) -> Table | None:
    """Parse without a loop over rows. Return None unless each line is one complete row."""
    if dialect.has_space_after_separator:
        return None
    if "\r" in text and "\r" in (text := text.replace("\r\n", "\n").replace("\r\n", "\n").rstrip("\r\n")):
        return None
    has_quotes = '"' in text and not is_unquoted
    columns: Sequence[Sequence[str]] | None = split_packed_columns(text, dialect, has_quotes)
    if columns is None and has_quotes and dialect.width > 1:
        columns = _parse_quoted_rows(text.rstrip("\n") + "\n", dialect, limits)
    if columns is None:
        return None
    limits.check(rows=len(columns[0]) - 1)
    for column in columns:
        if isinstance(column, PackedColumn) and column.max_bytes > limits.field_characters:
            limits.check(field_characters=max(map(len, column)))
    return Table(None, list(columns), range(1, len(columns[0]) + 1))


def _parse_quoted_rows(text: str, dialect: Dialect, limits: Limits) -> list[list[str]] | None:
    """Return the columns of `text` if each line is one complete row of standard CSV."""
    columns: list[list[str]] = [[] for _ in range(dialect.width)]
    for chunk in _iter_chunks(text):
        lines = chunk.split("\n")[:-1]
        try:
            rows = list(csv.reader(lines, delimiter=dialect.separator, strict=True))
        except csv.Error:
            return None
        if len(rows) != len(lines) or set(map(len, rows)) != {dialect.width}:
            return None
        cells = list(chain.from_iterable(rows))
        if len(chunk) > limits.field_characters:
            limits.check(field_characters=max(map(len, cells)))
        for index, column in enumerate(columns):
            column += cells[index :: dialect.width]
        limits.check(rows=len(columns[0]) - 1)
    return columns


def build_table(rows: Iterable[tuple[int, list[str]]], width: int, limits: Limits) -> Table:
    """Build a table from (line number, fields). Ragged rows are truncated or padded, and recorded."""
    limits.check(columns=width)
    max_rows = min(limits.rows + 1, limits.cells // width)
    cells: list[str] = []
    lines: list[int] = []
    ragged: dict[int, int] = {}
    for line, fields in rows:
        if len(fields) != width:
            if not "".join(fields).strip():
                continue
            if len(fields) < width or "".join(fields[width:]).strip():
                ragged[line] = len(fields)
            fields = fields[:width] + [""] * (width - len(fields))
        cells += fields
        lines.append(line)
        if len(lines) > max_rows:
            limits.check(rows=len(lines) - 1, cells=len(cells))
    limits.check(field_characters=max(map(len, cells), default=0))
    table = Table(None, [cells[index::width] for index in range(width)], lines, ragged_field_counts=ragged)
    _align_short_header(table)
    return table


def _align_short_header(table: Table) -> None:
    """Align a header that has no name for the first column, as R and `DataFrame.to_string` write it."""
    if len(table) < 2 or table.ragged_field_counts != {table.line_numbers[0]: len(table.columns) - 1}:
        return
    header = table.get_row(0)
    if not count_column_names(header):
        return
    table.ragged_field_counts.clear()
    first, second = table.columns[0][1:], table.columns[1][1:]
    role = get_column_role(header[0])
    has_row_names = role in ("label", "prediction") and len(set(first)) == len(first)
    has_row_numbers = "".join(first).isdigit() and (role != "id" or len(set(second)) == len(second))
    if has_row_names or has_row_numbers:
        table.replace_rows({0: ["", *header[:-1]]})
