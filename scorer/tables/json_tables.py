"""Parse JSON and JSON Lines: records, rows, columns, a map from id to label, and pandas' orients."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, chain
from typing import Any

from scorer.errors import InputError
from scorer.tables.cells import format_json_cells, unwrap_singletons
from scorer.tables.column_roles import count_column_names, get_column_role
from scorer.tables.delimited import build_table
from scorer.tables.limits import Limits
from scorer.tables.table import Table, has_digit

# An object is read as a tuple of pairs, so that a repeated key is kept. Numbers stay as they were written.
Pairs = tuple[tuple[str, Any], ...]
_DECODER = json.JSONDecoder(object_pairs_hook=tuple, parse_int=str, parse_float=str, parse_constant=str)
_BATCH_SIZE = 256  # records; several passes over a batch are faster because it stays in the CPU cache
_MAX_SPARSE_KEYS = 50
_NOT_SPACE = re.compile(r"\S")


def read_json(text: str, limits: Limits) -> Iterator[Table]:
    """Yield each table in `text`. Only a list of lists can still have its header as a row."""
    if len(text) // 2 > limits.cells:  # a shorter text cannot exceed the limit
        limits.check(cells=sum(map(text.count, ",\n[{")) // 2)
    try:
        for table in _JsonTableReader(limits).read_tables(text):
            limits.check(rows=len(table) - 1, columns=len(table.columns))
            if re.search(r"\\u[dD][89a-fA-F]", text):
                table.columns = [_replace_surrogates(column) for column in table.columns]
                table.header = table.header and _replace_surrogates(table.header)
            yield table
    except RecursionError:
        limits.check(nesting=limits.nesting + 1)


def find_json_tables(value: Any, limits: Limits) -> Iterator[Table]:
    """Yield each table in a value that is already decoded, with objects as `Pairs`."""
    return _JsonTableReader(limits).find_tables(value, "", 1)


def _decode_value(text: str, start: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _convert_decode_error(error) from error


def _convert_decode_error(error: json.JSONDecodeError) -> InputError:
    hint, character = "", error.doc[error.pos : error.pos + 1]
    if character == "'":
        hint = " JSON needs double quotes: write it with json.dump, not with print or str."
    elif not error.doc[error.pos :].strip() or error.msg.startswith("Unterminated"):
        hint = " The file may have been cut short."
    elif error.doc[: error.pos + 1].rstrip("]} \r\n\t").endswith(","):
        hint = " JSON allows no comma after the last item."
    elif character in ("/", "#"):
        hint = " JSON allows no comments."
    reason = error.msg.removesuffix(" at").lower()
    return InputError(
        f"The JSON is not valid at line {error.lineno}, character {error.colno}: {reason}.{hint}"
    )


class _JsonTableReader:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    def read_tables(self, text: str) -> Iterator[Table]:
        value, end = _decode_value(text, len(text) - len(text.lstrip()))
        if text[end:].strip():
            yield self._read_lines(text)
        else:
            yield from self.find_tables(value, "", 1)

    def _read_lines(self, text: str) -> Table:
        line_end = "\n" if "\n" in text.rstrip() else "\r"
        self.limits.check(rows=text.count(line_end) // 2)
        lines = text.split(line_end)
        line_numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
        try:
            values = _DECODER.decode(f"[{','.join(filter(str.strip, lines))}]")
        except json.JSONDecodeError:
            values = []
        del lines
        if len(values) != len(line_numbers):
            return self._read_concatenated_values(text)
        return self._convert_rows(values, line_numbers, "line")

    def _read_concatenated_values(self, text: str) -> Table:
        """Decode one value at a time. This is slower, but locates errors and allows multi-line values."""
        values: list[Any] = []
        line_numbers: list[int] = []
        start, end, line_number = 0, 0, 1
        while match := _NOT_SPACE.search(text, end):
            line_number += text.count("\n", start, match.start())
            line_numbers.append(line_number)
            start = match.start()
            value, end = _decode_value(text, start)
            values.append(value)
            self.limits.check(rows=len(values) - 1)
        return self._convert_rows(values, line_numbers, "line")

    def find_tables(self, value: Any, name: str, depth: int) -> Iterator[Table]:
        self.limits.check(nesting=depth)
        if table := self._convert_value(value):
            table.name = name
            yield table
        elif value in ([], ()) or (not isinstance(value, tuple) and re.fullmatch(r"pred(s|ictions)", name)):
            yield Table(None, [], (), "record", name)
        elif isinstance(value, tuple):
            for key, inner in value:
                yield from self.find_tables(inner, f"{name}.{key}".lstrip("."), depth + 1)

    def _convert_value(self, value: Any) -> Table | None:
        if not value or not isinstance(value, list | tuple):
            return None
        self.limits.check(rows=len(value) - 1)
        line_numbers = range(1, len(value) + 1)
        if isinstance(value, list):
            return self._convert_rows(value, line_numbers, "record")
        keys, values = [key for key, _ in value], [inner for _, inner in value]
        value_types = set(map(type, values))
        if not value_types & {list, tuple}:
            if count_column_names(keys[:20]) >= 2 and len(keys) < 20 and not re.search(r"\d", keys[0]):
                return self._convert_rows([value], [1], "record")
            return Table(["id", "label"], [keys, self._format_cells(values)], line_numbers, "record")
        if keys == ["schema", "data"]:
            return self._convert_value(values[1])
        if {"columns", "data"} <= set(keys[:3]):
            return self._convert_split_frame(dict(value))
        if tuple not in value_types and _is_map_of_lists(keys, values):
            return Table(["id", "label"], [keys, self._format_cells(values)], line_numbers, "record")
        has_equal_lists = value_types == {list} and len(set(map(len, values))) == 1
        if has_equal_lists and ("id" in map(get_column_role, keys) or not any(map(_has_rows, values))):
            self.limits.check(columns=len(keys))
            return Table(keys, list(map(self._format_cells, values)), range(1, len(values[0]) + 1), "record")
        if value_types == {tuple} and values[0] and len(keys) > 1:
            return self._convert_nested_objects(keys, values)
        return None

    def _convert_split_frame(self, frame: dict[str, Any]) -> Table | None:
        """Convert pandas' orient="split" format."""
        table = self._convert_value(frame["data"])
        if table and isinstance(frame["columns"], list) and len(frame["columns"]) == len(table.columns):
            table.header = self._format_cells(frame["columns"])
            if isinstance(frame.get("index"), list) and len(frame["index"]) == len(table):
                table.header.insert(0, "")
                table.columns.insert(0, self._format_cells(frame["index"]))
        return table

    def _convert_nested_objects(self, keys: list[str], objects: list[Pairs]) -> Table | None:
        """Convert an object of objects: columns by name, as pandas writes them, or records by id."""
        inner = [key for key, _ in objects[0]]
        if _are_column_names(keys) or (len(keys) < len(inner) and not _are_column_names(inner)):
            if any([key for key, _ in pairs] != inner for pairs in objects):
                return None
            columns = [self._format_cells([cell for _, cell in pairs]) for pairs in objects]
            return Table(["", *keys], [inner, *columns], range(1, len(inner) + 1), "record")
        table = self._convert_records(objects, range(1, len(keys) + 1), "record")
        # Where the records have ids of their own, the keys are only a row index.
        has_ids = any(map(_may_be_ids, table.header or (), table.columns, strict=False))
        table.header = ["" if has_ids else "id", *(table.header or ())]
        table.columns.insert(0, keys)
        return table

    def _convert_rows(self, values: list[Any], line_numbers: Sequence[int], unit: str) -> Table:
        value_types = set(map(type, values))
        if value_types == {tuple}:
            return self._convert_records(values, line_numbers, unit)
        if value_types == {list} and not _are_list_cells(values):
            rows = zip(line_numbers, map(self._format_cells, values), strict=True)
            table = build_table(rows, max(1, *map(len, values[:100])), self.limits)
            table.unit = unit
            return table
        if value_types & {list, tuple} and value_types != {list}:
            line_number = next(
                n for n, value in zip(line_numbers, values, strict=True) if type(value) is not type(values[0])
            )
            raise InputError(f"The JSON type of {unit} {line_number} differs from that of the first.")
        return Table(["label"], [self._format_cells(values)], line_numbers, unit)

    def _convert_records(self, records: list[Pairs], line_numbers: Sequence[int], unit: str) -> Table:
        if set(map(len, records)) == {1}:
            names, values = ([record[0][side] for record in records] for side in (0, 1))
            if 2 * len(set(names)) > len(names) > 1:
                return Table(["id", "label"], [names, self._format_cells(values)], line_numbers, unit)
        columns = self._split_columns(records, "", 2, lambda row: f"{unit} {line_numbers[row]}")
        self.limits.check(columns=len(columns), cells=len(columns) * len(records))
        cells = [self._format_cells(values) for _, values in columns]
        return Table([name for name, _ in columns], [*cells], line_numbers, unit)

    def _split_columns(
        self, records: list[Pairs], prefix: str, depth: int, locate_row: Callable[[int], str]
    ) -> list[tuple[str, list[Any]]]:
        """Return each column's name and values. A nested object becomes the columns `name.KEY`."""
        self.limits.check(nesting=depth)
        keys = [key for key, _ in records[0]]
        if transposed := _transpose_records(records, keys):
            fields, types = transposed
            is_flat = not prefix and not any(tuple in value_types for value_types in types)
            has_one_type = all(tuple not in value_types or len(value_types) == 1 for value_types in types)
            if is_flat or (has_one_type and len(set(keys)) == len(keys)):
                columns: list[tuple[str, list[Any]]] = []
                for key, values, value_types in zip(keys, fields, types, strict=True):
                    is_nested = tuple in value_types
                    columns += (
                        self._split_columns(values, f"{prefix}{key}.", depth + 1, locate_row)
                        if is_nested
                        else [(prefix + key, values)]
                    )
                    self.limits.check(columns=len(columns), cells=len(columns) * len(records))
                return columns
        if prefix and _has_sparse_keys(records):
            # A map with keys such as annotators' ids would give hundreds of almost empty columns.
            return [(prefix[:-1], records)]
        values_by_key: dict[str, list[Any]] = {}
        for row, record in enumerate(records):
            seen = set()
            for key, value in self._flatten_record(record, prefix, depth):
                if key in seen:
                    raise InputError(f"The key {key[:40]!r} occurs twice in {locate_row(row)}.")
                seen.add(key)
                if key not in values_by_key:
                    column_count = len(values_by_key) + 1
                    self.limits.check(columns=column_count, cells=column_count * len(records))
                    values_by_key[key] = [""] * len(records)
                values_by_key[key][row] = value
        return list(values_by_key.items())

    def _flatten_record(self, record: Pairs, prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
        self.limits.check(nesting=depth)
        for key, value in record:
            if isinstance(value, tuple):
                yield from self._flatten_record(value, f"{prefix}{key}.", depth + 1)
            else:
                yield prefix + key, value

    def _format_cells(self, values: list[Any]) -> list[str]:
        try:
            max_length = max(map(str.__len__, values), default=0)
        except TypeError:  # not every value is a string
            values = format_json_cells(unwrap_singletons(values), self.limits.nesting - 1)
            max_length = max(map(len, values))
        self.limits.check(field_characters=max_length)
        return values


def _transpose_records(
    records: list[Pairs], keys: list[str]
) -> tuple[list[list[Any]], list[set[type]]] | None:
    """Return each key's values and their types, or None unless every record has `keys`, in that order."""
    columns: list[list[Any]] = [[] for _ in keys]
    types: list[set[type]] = [set() for _ in keys]
    for batch in batched(records, _BATCH_SIZE, strict=False):
        flat: list[Any] = list(chain.from_iterable(chain.from_iterable(batch)))
        if set(map(len, batch)) != {len(keys)} or flat[::2] != keys * len(batch):
            return None
        for index, column in enumerate(columns):
            values = flat[2 * index + 1 :: 2 * len(keys)]
            column += values
            types[index].update(map(type, values))
    return columns, types


def _has_sparse_keys(records: list[Pairs]) -> bool:
    """Return whether there are far more distinct keys than the average record has."""
    max_key_count = max(_MAX_SPARSE_KEYS, 4 * sum(map(len, records)) / len(records))
    keys: set[str] = set()
    for record in records:
        keys.update(dict(record))
        if len(keys) > max_key_count:
            return True
    return False


def _replace_surrogates(cells: Sequence[str]) -> list[str]:
    """An unpaired surrogate, left by truncating an emoji, cannot be encoded as UTF-8."""
    return [cell.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for cell in cells]


def _may_be_ids(name: str, values: Sequence[str]) -> bool:
    is_id_format = get_column_role(name) is None and not re.search(r"[ .]", values[0])
    # The first values usually have a duplicate, which saves hashing the whole column.
    are_distinct = (len(set(part)) == len(part) > 3 for part in (values[:100], values))
    return get_column_role(name) == "id" or (is_id_format and all(are_distinct))


def _is_map_of_lists(keys: list[str], values: list[Any]) -> bool:
    """Return whether an object maps ids to lists, as opposed to naming its columns or its tables."""
    if len(keys) < 2 or _are_column_names(keys):
        return False
    lists = [value for value in values[:100] if type(value) is list]
    if len(keys) > 20 or (len(lists) == len(values) and set(map(len, lists)) == {1}):
        return True
    is_numeric = all(str(element).isdecimal() for value in lists for element in value)
    length_count = len(set(map(len, lists)))
    is_ragged = length_count > (1 if is_numeric else 2)
    return all(map(has_digit, keys)) and (max(map(len, lists)) <= len(keys) or is_ragged)


def _are_list_cells(lists: list[list[Any]]) -> bool:
    """Return whether each list is the value of one cell, as opposed to a row that starts with an id."""
    if any(value and isinstance(value[0], list | tuple) for value in lists):
        return True
    first_elements = [value[0] for value in lists if value]
    has_ids = len(set(first_elements)) > 0.9 * len(lists)
    lengths = set(map(len, lists))
    return not has_ids and (len(lengths) > 2 or (min(lengths) < 2 and lengths != {1}))


def _has_rows(values: list[Any]) -> bool:
    """Return whether `values` starts with an object or an (id, label) pair, and so is not a column."""
    return any(type(first) is tuple or (type(first) is list and len(first) == 2) for first in values[:1])


def _are_column_names(keys: list[str]) -> bool:
    """Return whether `keys` are column names, as opposed to ids such as `text_1`, `text_2`."""
    stems = {re.sub(r"\d+", "", key) for key in keys[:20]}
    return count_column_names(keys[:20]) > 0 and len(stems) >= min(2, len(keys))
