"""Split cells that hold several classes or values, infer their classes, and report invalid ones."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.tables.decoding import find_invalid_bytes
from scorer.tables.limits import Limits
from scorer.tables.normalization import normalize_text
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.label_inference import infer_labels
from scorer.task_types.number_cells import normalize_number, parse_number
lazy from scorer.tables.cells import parse_structured_cell

SEPARATORS = "|;,"  # in order of precedence, so that a class name may contain a comma
MAX_ELEMENTS = 10_000
EMPTY_SET_NAMES = frozenset(("none", "nan", "null", "na", "n/a", "-", "neutral"))
_NUMBER_SEQUENCE = re.compile(r"[-+\d.,eE]++(\s++[-+\d.,eE]++)++")

type Elements = list[str] | dict[str, str]


class CellError(ValueError):
    """An invalid cell. The arguments are the `kind`, `description` and `fix` of `Table.report_rows`."""


@dataclass(frozen=True)
class DistinctCells:
    """The distinct `cells` of one target column, so that each is parsed once. `inverse` maps rows to them."""

    source: TargetColumns
    cells: list[str]
    inverse: NDArray[np.intp]

    @classmethod
    def from_source(cls, source: TargetColumns) -> DistinctCells:
        return cls(source, *source.factorized)

    def parse_into(
        self, matrix: NDArray, parse_cell: Callable[[str], NDArray], indices: Sequence[int] | None = None
    ) -> list[Problem]:
        """Set the rows `indices` of `matrix`, by default all. Return a problem for each cause of failure."""
        indices_by_cause: dict[tuple[str, str, str], list[int]] = {}
        for index in range(len(self.cells)) if indices is None else indices:
            try:
                matrix[index] = parse_cell(self.cells[index])
            except CellError as error:
                indices_by_cause.setdefault(error.args, []).append(index)
        table, column_index = self.source.table, self.source.indices[0]
        problems = []
        for (kind, description, fix), failed in list(indices_by_cause.items())[:5]:
            rows = np.flatnonzero(np.isin(self.inverse, failed)).tolist()
            problems += find_invalid_bytes(table, column_index, rows) or table.report_rows(
                kind, rows, description, fix, values=table.columns[column_index]
            )
        return problems


def check_matrix_size(row_count: int, class_count: int) -> None:
    if row_count * class_count > Limits.cells:
        raise InputError(
            f"{row_count:,} rows of {class_count:,} classes exceed the limit of {Limits.cells:,} values."
        )


def split_cell(cell: str, separators: str = SEPARATORS) -> Elements:
    """Return the elements of a list or map, or the cell split at the first of `separators` that it has."""
    cell = cell.strip()
    if len(cell) > MAX_ELEMENTS and max(map(cell.count, f"{SEPARATORS} \n\t'\"[")) > 4 * MAX_ELEMENTS:
        raise _build_length_error()
    elements = _parse_container(cell)
    if elements is None:
        separator = next((separator for separator in separators if separator in cell), None)
        if _NUMBER_SEQUENCE.fullmatch(cell) and ", " not in cell:
            elements = cell.split()
        else:
            elements = list(filter(None, map(str.strip, cell.split(separator) if separator else [cell])))
    if len(elements) > MAX_ELEMENTS:
        raise _build_length_error()
    return elements


def _build_length_error() -> CellError:
    return CellError("invalid_cells", f"more than the limit of {MAX_ELEMENTS:,} values", "Check the column.")


def _parse_container(cell: str) -> Elements | None:
    fix = "Write the whole list or map as JSON, for example with json.dumps."
    try:
        value = parse_structured_cell(cell)
    except ValueError as error:
        raise CellError("invalid_cells", str(error), fix) from None
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], list):
        value = value[0]  # a batch of one item
    if isinstance(value, dict) and len(set(map(normalize_text, value))) < len(value):
        raise CellError("invalid_cells", "a map with a repeated key", "Name each class once.")
    if value == [""]:
        return []  # the result of "".split("|")
    if isinstance(value, list) and value and all(map(_is_label_score, value)):
        pairs = {element["label"]: element["score"] for element in value}
        value = pairs if len(pairs) == len(value) else value
    if not all(
        isinstance(inner, str) for inner in (value.values() if isinstance(value, dict) else value or ())
    ):
        raise CellError("invalid_cells", "a nested list or map", "Write one flat list or map for each item.")
    return value


def _is_label_score(element: object) -> bool:
    """Return whether `element` is one class's entry in the output of a transformers pipeline."""
    return (
        isinstance(element, dict) and set(element) == {"label", "score"} and isinstance(element["label"], str)
    )


def split_cells(cells: Sequence[str], separators: str = SEPARATORS) -> dict[str, Elements]:
    """Split each distinct cell. Malformed cells are omitted, since `parse` reports them."""
    elements_by_cell = {}
    for cell in dict.fromkeys(cells):
        try:
            elements_by_cell[cell] = split_cell(cell, separators)
        except CellError:
            continue
    return elements_by_cell


def find_label_indices(task_type: TaskType, names: Sequence[str], source: TargetColumns) -> list[int]:
    """Return the index of each class in `names`, or raise CellError."""
    indices = list(map(task_type.get_label_index, names))
    if UNKNOWN not in indices:
        return indices
    name, labels = names[indices.index(UNKNOWN)], task_type.labels
    fix = f"The classes are {format_list(map(quote_value, labels))}."
    if name.isdecimal() and not any(map(str.isdecimal, labels)):
        fix = f"Map the class numbers to names; their order is never guessed. {fix}"
        raise CellError("numeric_labels", "class numbers instead of class names", fix)
    if task_type.has_empty_target and name.casefold() in EMPTY_SET_NAMES:
        fix += " Write [] for an item without a class."
    elif any("," in label for label in labels):
        fix += " A class name contains a comma, so join the classes with | or write a JSON list."
    elif source.has_inferred_labels:
        fix += " If a real class is missing, list them all with --labels."
    raise CellError("unknown_labels", f"the unknown class {quote_value(name)}", fix)


def infer_element_labels(gold: TargetColumns, names_by_row: Sequence[Sequence[str]]) -> list[str]:
    """Return the classes in `names_by_row`, sorted, with the checks that single labels get."""
    table, index = gold.table, gold.indices[0]
    line_numbers = np.repeat(table.line_numbers, list(map(len, names_by_row))).tolist()
    if not line_numbers:
        raise InputError(
            f"The gold's {table.format_column_name(index)} names no class. Check --column and --task-type, "
            "or list the classes with --labels."
        )
    names = list(chain.from_iterable(names_by_row))
    elements = Table(table.header, [names] * len(table.columns), line_numbers, table.unit)
    labels = infer_labels(TargetColumns(elements, [index], is_gold=True))
    return sorted(labels, key=parse_number) if are_numbers(labels) else labels


def infer_key_labels(gold: TargetColumns, keys_by_row: Sequence[Sequence[str]]) -> tuple[list[str], bool]:
    """Return the classes that are the keys of maps, and whether the gold defines their order."""
    labels = infer_element_labels(gold, keys_by_row)
    index_by_key = {normalize_text(label): index for index, label in enumerate(labels)}
    orders = {
        tuple(index_by_key.get(normalize_text(key), UNKNOWN) for key in keys)
        for keys in set(map(tuple, keys_by_row))
        if keys
    }
    if are_numbers(labels):
        return labels, len(orders) > 1 or all(list(order) == sorted(order) for order in orders)
    if len(orders) == 1 and sorted(order := orders.pop()) == list(range(len(labels))):
        return [labels[index] for index in order], True
    return labels, False


def are_numbers(names: Sequence[str]) -> bool:
    return all(map(normalize_number, names))
