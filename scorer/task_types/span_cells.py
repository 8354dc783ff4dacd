"""The syntax of a cell of spans: a list of integers, of tags or of ranges. It needs no text and no class."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from scorer.tables.normalization import normalize_text
from scorer.tables.table import factorize
from scorer.task_types.span_arrays import MAX_OFFSET, Integers
lazy from scorer.tables.cells import parse_structured_cell

_INTEGER_LIST = re.compile(r"\[\d{1,9}+(?:, ?\d{1,9}+)*+\]", re.ASCII)
_RANGE = r'\[(?:0|[1-9]\d{0,8}+), ?(?:0|[1-9]\d{0,8}+)(?:, ?"[^"\\\x00-\x20][^"\\\x00-\x1f]*+")?\]'
_RANGE_LIST = re.compile(rf"\[{_RANGE}(?:, ?{_RANGE})*+\]", re.ASCII)
_JOINED_TAGS = re.compile(r"[OBI][\w -]*+")
_QUOTED_TAGS = re.compile(r"""\[(["'])[OBI][\w-]*+\1(?:, ?\1[\w-]++\1)*+\]""")
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d++)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_TAG = re.compile(r"([BIESLUM])(?:[-_](.+))?|(.+)-([BIES])", re.IGNORECASE)
_PREFIX_SYNONYMS = {"L": "E", "U": "S", "M": "I"}
# An unquoted null, which `parse_structured_cell` would return as a class name.
_NULL_CLASS = re.compile(r"(?<=[,:] )(?:None|null)(?=[\])},])")
_START_KEYS = ("start", "begin", "start_offset", "start_char")
_END_KEYS = ("end", "end_offset", "end_char")
_CLASS_KEYS = ("label", "class", "entity_group", "type", "tag", "entity", "category", "labels")

type Range = tuple[int, int, str]


@dataclass(frozen=True)
class Tag:
    """`prefix` is B, I, E, S or O. A class name with no prefix, as in `O PER PER`, is an I tag."""

    prefix: str
    class_name: str = ""
    has_prefix: bool = True


@lru_cache(maxsize=4096)
def parse_tag(word: str) -> Tag:
    """Accept 0/1, IO, BIO, BIOES and BILOU tags."""
    key = normalize_text(word)
    if key in ("o", "0", "false"):
        return Tag("O")
    if key in ("1", "true"):
        return Tag("I")
    if match := _TAG.fullmatch(word.strip()):
        prefix = (match[1] or match[4]).upper()
        return Tag(_PREFIX_SYNONYMS.get(prefix, prefix), match[2] or match[3] or "")
    return Tag("I", word.strip(), has_prefix=False)


@dataclass
class ListCells:
    """The cells of one form: their row indices, the length of each list, and all their elements."""

    rows: list[int] = field(default_factory=list)
    lengths: list[int] = field(default_factory=list)
    elements: list[Any] = field(default_factory=list)

    def append(self, row: int, elements: Sequence[Any]) -> None:
        self.rows.append(row)
        self.lengths.append(len(elements))
        self.elements += elements

    @property
    def element_rows(self) -> Integers:
        return np.repeat(np.array(self.rows, np.int64), np.array(self.lengths, np.int64))


class SpanCells:
    """A column's cells, grouped by form. `invalid_rows` is keyed by text that completes "N rows have".

    For speed, an element of `integers.elements` is the comma-joined integers of a whole cell.
    """

    def __init__(self, cells: Sequence[str]) -> None:
        self.integers, self.tags, self.ranges = ListCells(), ListCells(), ListCells()
        self.blank_rows: list[int] = []
        self.invalid_rows: defaultdict[str, list[int]] = defaultdict(list)
        for row, cell in enumerate(cells):
            if cell == "[]":
                continue
            if _INTEGER_LIST.fullmatch(cell):
                self._add_integers(row, cell[1:-1])
            elif _JOINED_TAGS.fullmatch(cell):
                self.tags.append(row, cell.split())
            elif _RANGE_LIST.fullmatch(cell):
                self.ranges.append(row, [(*values, "")[:3] for values in json.loads(cell)])
            elif _QUOTED_TAGS.fullmatch(cell):
                self.tags.append(row, cell[1:-1].replace(cell[1], "").replace(",", " ").split())
            elif not cell.strip():
                self.blank_rows.append(row)
            else:
                try:
                    self._add_values(row, split_cell(_NULL_CLASS.sub('""', cell)))
                except ValueError as error:
                    self.invalid_rows[str(error)].append(row)

    @cached_property
    def integer_values(self) -> Integers:
        return np.fromstring(",".join(self.integers.elements), np.int64, sep=",")

    @cached_property
    def factorized_tags(self) -> tuple[list[Tag], Integers]:
        words, inverse = factorize(self.tags.elements)
        return list(map(parse_tag, words)), inverse

    def _add_integers(self, row: int, joined: str) -> None:
        self.integers.rows.append(row)
        self.integers.lengths.append(joined.count(",") + 1)
        self.integers.elements.append(joined)

    def _add_values(self, row: int, values: list[Any]) -> None:
        if not values:
            return
        if not any(isinstance(value, str) for value in values):
            self.ranges.append(row, list(map(_parse_range, values)))
        elif not all(isinstance(value, str) for value in values):
            raise ValueError("a list that mixes ranges with single values")
        elif all(is_number := [bool(_NUMBER.fullmatch(value)) for value in values]):
            self._add_integers(row, ",".join([str(_parse_integer(value)) for value in values]))
        elif not all(map(str.strip, values)):
            raise ValueError("a list with a missing value")
        elif is_number == [True, True, False] and values[1] not in ("0", "1"):
            self.ranges.append(row, [_parse_range(values)])
        else:
            self.tags.append(row, values)


def split_cell(cell: str) -> list[Any]:
    """Return the elements of a list, which may lack its brackets, or raise ValueError."""
    value = parse_structured_cell(cell)
    if value is None:
        return re.findall(r"[^\s,;|]+", cell) or [cell]
    return [value] if isinstance(value, dict) else value


def _parse_integer(value: Any) -> int:
    """A value past MAX_OFFSET is clamped to just past it, so that it fits an array and is then rejected."""
    if not isinstance(value, str) or not _NUMBER.fullmatch(value):
        raise ValueError("a start or end that is not a number")
    if not (number := min(float(value), MAX_OFFSET + 1.0)).is_integer():
        raise ValueError("a number that is not an integer, such as a probability or NaN")
    return int(max(number, -1))


def _parse_range(value: list[Any] | dict[str, Any]) -> Range:
    if isinstance(value, dict):
        fields = {key.lower(): inner for key, inner in value.items()}
        value = [
            next((fields[key] for key in keys if key in fields), "")
            for keys in (_START_KEYS, _END_KEYS, _CLASS_KEYS)
        ]
        if "" in value[:2]:
            raise ValueError("a span without the keys 'start' and 'end'")
    if len(value) > 3 and all(element in ("0", "1") for element in value):
        raise ValueError("a list of 0/1 tags for each annotator, which must be merged into one list")
    if len(value) not in (2, 3):
        raise ValueError("a span that is not [start, end] or [start, end, class]")
    class_name = value[2] if len(value) == 3 else ""
    if isinstance(class_name, list) and len(class_name) == 1:
        class_name = class_name[0]
    if not isinstance(class_name, str):
        raise ValueError("a span with several classes")
    return _parse_integer(value[0]), _parse_integer(value[1]), class_name.strip()
