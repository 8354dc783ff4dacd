"""The spans of many items in flat arrays, and set operations whose cost does not depend on span length."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

type Integers = NDArray[np.int64]

MAX_OFFSET = 10_000_000
# A position is `item index * _STRIDE + offset`, so that one sort orders the offsets of all items.
_STRIDE = MAX_OFFSET + 1


@dataclass(frozen=True, eq=False)
class SpanArray:
    """The distinct spans of `item_count` items, sorted by item, start, end and class. An end is exclusive.

    `classes` are indices in the task's labels, or 0 if it has none. `len()` and indexing refer to items.
    """

    item_count: int
    item_indices: Integers
    starts: Integers
    ends: Integers
    classes: Integers

    @classmethod
    def from_rows(cls, item_count: int, rows: Integers) -> SpanArray:
        """`rows` has the shape (4, spans): item index, start, end and class, in any order, with repeats."""
        if (np.diff(rows[0] * _STRIDE + rows[1]) <= 0).any():
            rows, is_repeat = _sort_spans(rows)
            rows = rows[:, ~is_repeat]
        return cls(item_count, *rows)

    def __len__(self) -> int:
        return self.item_count

    def __getitem__(self, selection: NDArray | slice) -> SpanArray:
        selected = np.arange(self.item_count)[selection]
        counts = self.span_counts[selected]
        shifts = compute_bounds(self.span_counts)[selected] - compute_bounds(counts)[:-1]
        indices = np.arange(counts.sum()) + np.repeat(shifts, counts)
        item_indices = np.repeat(np.arange(len(selected)), counts)
        return SpanArray(
            len(selected), item_indices, self.starts[indices], self.ends[indices], self.classes[indices]
        )

    @property
    def rows(self) -> Integers:
        return np.stack([self.item_indices, self.starts, self.ends, self.classes])

    @cached_property
    def span_counts(self) -> Integers:
        return np.bincount(self.item_indices, minlength=self.item_count)

    @cached_property
    def character_counts(self) -> NDArray[np.float64]:
        """How many characters of each item are in at least one span."""
        return _count_characters(self.item_count, *self.positions)

    @cached_property
    def positions(self) -> tuple[Integers, Integers]:
        base = self.item_indices * _STRIDE
        return base + self.starts, base + self.ends

    def group_by_item[Value](self, values: list[Value]) -> list[list[Value]]:
        """Split `values`, which has one element for each span, into a list for each item."""
        return [values[start:end] for start, end in pairwise(compute_bounds(self.span_counts).tolist())]


def compute_bounds(counts: NDArray) -> Integers:
    """Return the index at which each group of `counts` elements starts, and then their total."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def count_union_characters(first: SpanArray, second: SpanArray) -> NDArray[np.float64]:
    starts, ends = np.hstack([first.positions, second.positions])
    order = np.argsort(starts, kind="stable")
    return _count_characters(len(first), starts[order], ends[order])


def find_common_spans(first: SpanArray, second: SpanArray) -> SpanArray:
    rows, is_repeat = _sort_spans(np.hstack([first.rows, second.rows]))
    return SpanArray(len(first), *rows.compress(is_repeat, axis=1))


def compute_majority_spans(runs: Sequence[SpanArray]) -> SpanArray:
    """Return the characters to which more than half of `runs` give the same class, as spans.

    Spans that a majority predicts exactly are kept whole, so adjacent and nested ones are not merged.
    """
    rows, is_repeat = _sort_spans(np.hstack([run.rows for run in runs]))
    first_indices = np.flatnonzero(~is_repeat)
    has_majority = 2 * np.diff(first_indices, append=len(is_repeat)) > len(runs)
    exact = SpanArray(len(runs[0]), *rows[:, first_indices[has_majority]])
    parts = [exact.rows]
    for class_index in np.unique(rows[3]).tolist():
        # A character of an exact span gets so many negative votes that it is not returned twice.
        ranges = [_get_new_ranges(*np.array(run.positions)[:, run.classes == class_index]) for run in runs]
        ranges.append(_get_new_ranges(*np.array(exact.positions)[:, exact.classes == class_index]))
        weights = np.repeat([1] * len(runs) + [-len(runs)], [len(starts) for starts, _ in ranges])
        positions, inverse = np.unique(np.hstack(ranges).ravel(), return_inverse=True)
        votes = np.cumsum(np.bincount(inverse, np.concatenate([weights, -weights])))
        starts, ends = positions[np.diff(2 * votes > len(runs), prepend=False)].reshape(-1, 2).T
        classes = np.full(len(starts), class_index)
        parts.append(np.stack([starts // _STRIDE, starts % _STRIDE, ends % _STRIDE, classes]))
    return SpanArray.from_rows(len(exact), np.hstack(parts))


def merge_offsets(item_indices: Integers, offsets: Integers) -> Integers:
    """Return each maximal sequence of consecutive `offsets` as a column of (item index, start, end)."""
    positions = item_indices * _STRIDE + offsets
    if (positions[1:] < positions[:-1]).any():
        positions.sort()
    is_start = np.diff(positions, prepend=-2) > 1
    starts, last_positions = positions[is_start], positions[np.roll(is_start, -1)]
    return np.stack([starts // _STRIDE, starts % _STRIDE, last_positions % _STRIDE + 1])


def _sort_spans(rows: Integers) -> tuple[Integers, NDArray[np.bool_]]:
    """Return the sorted spans, and which of them equal their predecessor."""
    # The input is a few sorted sequences, which two stable sorts merge much faster than `lexsort`.
    positions = rows[0] * _STRIDE + rows[1]
    order = np.argsort(positions, kind="stable")
    start_ranks = np.cumsum(np.diff(positions[order], prepend=-1) != 0)
    keys = (start_ranks << 34) + ((rows[2] << 10) + rows[3])[order]  # an end has 24 bits, a class 10
    key_order = np.argsort(keys, kind="stable")
    return rows.take(order[key_order], axis=1), np.diff(keys[key_order], prepend=-1) == 0


def _get_new_ranges(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """Trim from each range what earlier ranges cover, which may leave it empty. `starts` is sorted."""
    covered_ends = np.maximum.accumulate(np.concatenate([[0], ends]))
    return np.maximum(starts, covered_ends[:-1]), covered_ends[1:]


def _count_characters(item_count: int, starts: Integers, ends: Integers) -> NDArray[np.float64]:
    starts, ends = _get_new_ranges(starts, ends)
    return np.bincount(starts // _STRIDE, ends - starts, item_count).astype(np.float64)
