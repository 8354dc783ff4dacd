"""Group items into slices by the values of some columns."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.tables.table import factorize
lazy from scorer.tables.cells import parse_structured_cell

MAX_SLICES = 1_000


def build_slice_indices(columns: Mapping[str, Sequence[str]]) -> dict[str, NDArray[np.intp]]:
    """Return the item indices of each slice. An empty cell is in no slice, and a list in several.

    A slice is named by its value, or by `column=value` if several columns have that value.
    """
    groups = {column: _group_rows(column, cells) for column, cells in columns.items()}
    column_counts = Counter(value for group in groups.values() for value in group)
    return {
        value if column_counts[value] == 1 else f"{column}={value}": indices
        for column, group in groups.items()
        for value, indices in group.items()
    }


def _group_rows(column: str, cells: Sequence[str]) -> dict[str, NDArray[np.intp]]:
    distinct, inverse = factorize(cells)
    cell_indices: defaultdict[str, list[int]] = defaultdict(list)
    for index, cell in enumerate(distinct):
        for value in filter(None, map(str.strip, _split_cell(cell))):
            cell_indices[value].append(index)
        if len(cell_indices) > MAX_SLICES:
            raise InputError(f"The slice column {quote_value(column)} has more than {MAX_SLICES:,} values.")
    return {value: np.flatnonzero(np.isin(inverse, cell_indices[value])) for value in sorted(cell_indices)}


def _split_cell(cell: str) -> list[str]:
    with suppress(ValueError):
        values = parse_structured_cell(cell) if cell.startswith("[") else None
        if isinstance(values, list) and all(isinstance(value, str) for value in values):
            return values
    return [cell]
