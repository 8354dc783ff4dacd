"""Convert a column of offsets, ranges or tags to spans, and report each cause of invalid rows.

A list of integers can be offsets, tags or one range, so the whole column decides which it is.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scorer.errors import Problem
from scorer.messages import format_count, format_list, quote_value, take_examples
from scorer.tables.table import factorize
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.span_arrays import MAX_OFFSET, Integers, SpanArray, compute_bounds, merge_offsets
from scorer.task_types.span_cells import ListCells, SpanCells, Tag

# The class of the spans that have none, in a gold in which others have one.
NO_CLASS = "(no class)"
# A gold of tags without tokens gets one of these for each token as its text, so that metrics count tokens.
TOKEN_PLACEHOLDER = "\N{WHITE SQUARE}"

_FORMATS_FIX = (
    'Write character offsets such as [4, 5, 6], ranges such as [[4, 7]] or [[4, 7, "class"]], '
    "or a tag for each token such as O B-class I-class. Write [] for an item without spans."
)
_RANGE_FIX = "Count characters from 0, as Python's text[start:end] does: the end is exclusive."
_BINARY_TAGS = [Tag("O"), Tag("I")]
_FIRST_NON_ASCII_SPACE = 0x85


class SpanParser:
    def __init__(self, task_type: TaskType, source: TargetColumns) -> None:
        self.task_type, self.source, self.values = task_type, source, source.columns[0]
        self.cells = SpanCells(self.values)
        self.problems: list[Problem] = []

    def parse(self) -> tuple[SpanArray, list[Problem]]:
        cells = self.cells
        for description, rows in cells.invalid_rows.items():
            self._report("invalid_spans", rows, description, _FORMATS_FIX)
        parts = [np.zeros((4, 0), np.int64)]
        if self._has_only_scalars():
            fix = f"Use one row for each item; in CoNLL, end each sentence with a blank line. {_FORMATS_FIX}"
            self._report("invalid_spans", range(len(self.values)), "a single value instead of spans", fix)
        else:
            if cells.integers.rows:
                parts.append(self._parse_integers())
            if cells.tags.rows:
                parts.append(self._parse_tags(cells.tags, *cells.factorized_tags))
            if cells.ranges.rows:
                parts.append(self._parse_ranges())
        if not self.problems:
            self._check_blank_cells()
        return SpanArray.from_rows(len(self.values), np.hstack(parts)), self.problems

    def _report(self, kind: str, rows: Sequence[int] | NDArray, description: str, fix: str) -> None:
        if len(rows):
            rows = np.unique(rows).tolist()
            self.problems += self.source.table.report_rows(kind, rows, description, fix, values=self.values)

    def _report_details(
        self, kind: str, rows: NDArray, description: str, fix: str, describe: Callable[[int], str]
    ) -> None:
        """`describe` returns the example for an index in `rows`, which may repeat a row."""
        if len(rows):
            distinct, indices = np.unique(rows, return_index=True)
            message = f"{format_count(len(distinct), 'row has', 'rows have')} {description}."
            locate = self.source.table.format_row_location
            examples = take_examples(
                f"{locate(int(rows[index]))}: {describe(index)}" for index in indices.tolist()
            )
            self.problems.append(Problem(kind, message, examples, fix))

    @cached_property
    def _has_placeholder_texts(self) -> bool:
        text = next(filter(None, self.source.texts or ()), "")
        return bool(text) and not text.strip(TOKEN_PLACEHOLDER)

    @cached_property
    def _text_lengths(self) -> Integers:
        """-1 where the text is unknown."""
        texts = self.source.texts or [None] * len(self.values)
        lengths = np.array([-1 if text is None else len(text) for text in texts], np.int64)
        return np.where(lengths, lengths, -1) if self._has_placeholder_texts else lengths

    def _get_texts(self, rows: Sequence[int]) -> list[str]:
        texts = self.source.texts
        return [texts[row] or "" for row in rows] if texts else [""] * len(rows)

    def _describe_text_column(self) -> str:
        table = self.source.table
        indices = [index for index, column in enumerate(table.columns) if column is self.source.texts]
        return f", which was read from {table.format_column_name(indices[0])}" if indices else ""

    def _has_only_scalars(self) -> bool:
        """Return whether this is a column of labels or ids, or has a row for each token."""
        lengths = self.cells.integers.lengths + self.cells.tags.lengths
        is_scalar = len(lengths) == len(self.values) > 1 and max(lengths) == 1
        return is_scalar and not any("[" in cell for cell in self.values)

    def _check_blank_cells(self) -> None:
        """A blank cell means no spans, unless the column would have had another value for that."""
        cells, rows = self.cells, self.cells.blank_rows
        if not rows:
            return
        has_brackets = any(cell.lstrip().startswith("[") for cell in self.values)
        if cells.tags.rows:
            rows = [row for row in rows if self._text_lengths[row]]
        elif not (
            "[]" in self.values or len(rows) == len(self.values) or (has_brackets and not self.source.is_gold)
        ):
            return
        self._report("empty_labels", rows, "an empty cell", "Write [] for an item without spans.")

    # Offsets and ranges

    def _parse_integers(self) -> Integers:
        lists, values = self.cells.integers, self.cells.integer_values
        rows, lengths = np.array(lists.rows), np.array(lists.lengths)
        first_indices = compute_bounds(lengths)[:-1]
        maxima = np.maximum.reduceat(values, first_indices)
        zero_counts = np.add.reduceat(values == 0, first_indices)
        # Offsets may repeat, where a system's spans overlap, but a list of them has more than 0 and 1.
        is_binary = (maxima <= 1) & ((lengths > 2) | (zero_counts > 1) | (lengths - zero_counts > 1))
        if self._are_tags(is_binary | (zero_counts > 1), maxima):
            is_invalid = (values < 0) | (values > 1)
            fix = "Write 0 or 1, or a tag such as B-class. The order of class numbers is never guessed."
            self._report("numeric_labels", lists.element_rows[is_invalid], "a tag other than 0 and 1", fix)
            return self._parse_tags(lists, _BINARY_TAGS, (values == 1).astype(np.int64))
        fix = "Use one form in all rows."
        self._report("invalid_spans", rows[is_binary], "0/1 tags, while other rows have offsets", fix)
        if self._may_be_ranges(lengths):
            fix = "Write a range inside a list, as [[4, 7]]. For single characters, write [[4, 5], [7, 8]]."
            self._report(
                "invalid_spans", rows, "pairs of numbers that could each be a range or two offsets", fix
            )
        element_rows = lists.element_rows
        if values.min() >= 0 and values.max() < MAX_OFFSET:
            spans = merge_offsets(element_rows, values)
        else:
            spans = np.stack([element_rows, values, values + 1])
        spans = spans[:, self._check_ranges(*spans)]
        return np.vstack([spans, self._resolve_classes(spans[0], [""], np.zeros_like(spans[0]))])

    def _may_be_ranges(self, lengths: Integers) -> bool:
        """Return whether the lists of integers could be `[start, end, start, end]`."""
        if (lengths % 2).any():
            return False
        has_gap = np.diff(self.cells.integer_values)[::2] > 1
        if (lengths == 2).all():
            return bool(self.cells.ranges.rows or has_gap.any())
        return bool(has_gap.mean() > 0.5)

    def _are_tags(self, has_repeats: NDArray[np.bool_], maxima: Integers) -> bool:
        """`has_repeats` is whether each list of integers repeats 0 or 1 as only tags do."""
        lists = self.cells.integers
        if 2 * has_repeats.sum() > len(maxima) or (has_repeats.any() and maxima.max() <= 1):
            return True
        # Class numbers, in which any number can stand for O, repeat it far more than offsets can.
        values = self.cells.integer_values
        if np.bincount(values[(values >= 0) & (values < 100)], minlength=1).max() > 3 * len(maxima):
            return True
        is_increasing = (np.diff(values) > 0) | (np.diff(lists.element_rows) > 0)
        if maxima.max() > 1 and is_increasing.all():
            return False
        pairs = zip(lists.lengths, self._get_texts(lists.rows), strict=True)
        return all(length == len(text.split()) for length, text in pairs)

    def _parse_ranges(self) -> Integers:
        start_values, end_values, class_names = zip(*self.cells.ranges.elements, strict=True)
        rows, starts, ends = self.cells.ranges.element_rows, np.array(start_values), np.array(end_values)
        classes = self._resolve_classes(rows, *factorize(class_names))
        return np.stack([rows, starts, ends, classes])[:, self._check_ranges(rows, starts, ends)]

    def _check_ranges(self, rows: Integers, starts: Integers, ends: Integers) -> NDArray[np.bool_]:
        """Return which ranges are valid, and report the others."""
        if self._has_placeholder_texts and not self.source.is_gold:
            fix = "Write a tag for each token, or add the tokens to the gold."
            self._report("invalid_spans", rows, "character offsets, but the gold has no texts", fix)
            return np.zeros(len(rows), bool)
        lengths = self._text_lengths[rows]
        is_negative, is_too_large = starts < 0, np.maximum(starts, ends) > MAX_OFFSET
        is_empty = (ends <= starts) & ~is_negative & ~is_too_large
        is_past_end = (lengths >= 0) & (ends > lengths) & ~is_too_large
        self._report(
            "invalid_offsets", rows[is_negative], "a negative offset", f"Remove any padding. {_RANGE_FIX}"
        )
        self._report(
            "invalid_offsets", rows[is_empty], "a span that does not end after its start", _RANGE_FIX
        )
        description = f"an offset past the end of its text, and past the limit of {MAX_OFFSET:,}"
        self._report("invalid_offsets", rows[is_too_large], description, _RANGE_FIX)
        past_ends, past_lengths = ends[is_past_end], lengths[is_past_end]
        self._report_details(
            "invalid_offsets",
            rows[is_past_end],
            f"an offset past the end of its text{self._describe_text_column()}",
            f"{_RANGE_FIX} Count in the unedited text, and in characters, not bytes or UTF-16 units.",
            lambda index: (
                f"a span includes offset {past_ends[index] - 1}, "
                f"but the text has {format_count(past_lengths[index], 'character')}"
            ),
        )
        return ~(is_negative | is_empty | is_too_large | is_past_end)

    # Tags

    def _parse_tags(self, lists: ListCells, tags: list[Tag], tag_indices: Integers) -> Integers:
        element_rows = lists.element_rows
        prefixes = np.array([tag.prefix for tag in tags])
        is_inside = (prefixes != "O")[tag_indices]
        is_invalid = np.array([not tag.has_prefix for tag in tags])
        if not allows_bare_classes(tags) and is_invalid.any():
            is_invalid &= [self.task_type.get_label_index(tag.class_name) == UNKNOWN for tag in tags]
            indices = np.flatnonzero(is_invalid[tag_indices])
            self._report_details(
                "invalid_spans",
                element_rows[indices],
                "a value that is not a tag",
                _FORMATS_FIX,
                lambda index: quote_value(tags[tag_indices[indices[index]]].class_name),
            )
            if len(indices):
                return np.zeros((4, 0), np.int64)
        indices = np.flatnonzero(is_inside)
        rows, inside_tags = element_rows[indices], tag_indices[indices]
        classes = self._resolve_classes(rows, [tag.class_name for tag in tags], inside_tags)
        # As in conlleval, an I tag that continues no span starts one.
        is_start = np.isin(prefixes, ["B", "S"])[inside_tags] | (np.diff(indices, prepend=-2) > 1)
        is_start[1:] |= np.isin(prefixes, ["E", "S"])[inside_tags[:-1]]
        is_start[1:] |= (np.diff(rows) != 0) | (np.diff(classes) != 0)
        if (offsets := self._locate_tags(lists, indices)) is None:
            return np.zeros((4, 0), np.int64)
        starts, ends = offsets[0][is_start], offsets[1][np.roll(is_start, -1)]
        return np.stack([rows[is_start], starts, ends, classes[is_start]])

    def _locate_tags(self, lists: ListCells, indices: Integers) -> tuple[Integers, Integers] | None:
        """Return the starts and ends of the tokens at `indices`, or None if the tags do not fit the texts."""
        rows, lengths = np.array(lists.rows), np.array(lists.lengths)
        if self.source.texts is None:
            fix = "Write character offsets or ranges, or add a column `text` to the gold."
            self._report("invalid_spans", rows, "token tags, but the gold has no texts", fix)
            return None
        text_lengths = self._text_lengths[rows]
        is_known = text_lengths >= 0  # the reader reports a row that matches no item
        fits_characters = is_known & (lengths == text_lengths)
        if (fits_characters | ~is_known).all():
            return _locate_characters(lengths, indices)
        token_counts, starts, ends = _locate_tokens(self._get_texts(lists.rows), indices)
        is_wrong = is_known & (lengths != token_counts)
        unit = "token"
        if self._has_placeholder_texts or fits_characters.sum() > (is_known & ~is_wrong).sum():
            unit = "token" if self._has_placeholder_texts else "character"
            token_counts, is_wrong = text_lengths, is_known & ~fits_characters
        actual, expected = lengths[is_wrong], token_counts[is_wrong]
        self._report_details(
            "tag_count",
            rows[is_wrong],
            f"more or fewer tags than its text has {unit}s",
            "Give each token of the text one tag. Tokens are separated by white space: merge subwords, "
            "remove padding, and do not truncate long texts.",
            lambda index: f"{format_count(actual[index], 'tag')} for {format_count(expected[index], unit)}",
        )
        if is_wrong.any():
            return None
        # A row without an item only needs an arbitrary target.
        return (starts, ends) if is_known.all() else _locate_characters(lengths, indices)

    # Classes

    def _resolve_classes(self, rows: Integers, names: Sequence[str], name_indices: Integers) -> Integers:
        """Return the class index for each of `name_indices`. An empty name means that the span has none."""
        task_type, labels = self.task_type, self.task_type.labels
        used_names = {names[index] for index in np.flatnonzero(np.bincount(name_indices)).tolist()}
        # A run for a task without classes may still name its one kind of span, as in B-toxic.
        if not labels and len(used_names) <= 1 and not self.source.is_gold:
            return np.zeros_like(name_indices)
        default = 0 if len(labels) <= 1 else task_type.get_label_index(NO_CLASS)
        classes = np.array([task_type.get_label_index(name) if name else default for name in names])
        is_named = np.array(list(map(bool, names)))[name_indices]
        is_unknown = (classes == UNKNOWN)[name_indices]
        fix = f"The classes are {format_list(map(quote_value, labels))}."
        self._report(
            "missing_classes",
            rows[is_unknown & ~is_named],
            "a span without a class",
            f'Write ranges such as [[4, 7, "class"]] or tags such as B-class. {fix}',
        )
        if not labels:
            fix = "This task's spans have no classes: write [start, end], or the tags B, I and O."
        if self.source.has_inferred_labels:
            fix += " If the gold only lacks a real class, list all classes with --labels."
        unknown_indices = name_indices[is_unknown & is_named]
        self._report_details(
            "unknown_labels",
            rows[is_unknown & is_named],
            "an unknown class",
            fix,
            lambda index: quote_value(names[unknown_indices[index]]),
        )
        return np.maximum(classes, 0)[name_indices]


def allows_bare_classes(tags: Sequence[Tag]) -> bool:
    """Return whether a column's distinct `tags` use the IO scheme, in which any word but O is a class."""
    return Tag("O") in tags and all(
        tag.prefix == "O" or (not tag.has_prefix and tag.class_name[:1].isalpha()) for tag in tags
    )


def _locate_characters(lengths: Integers, indices: Integers) -> tuple[Integers, Integers]:
    bounds = compute_bounds(lengths)
    starts = indices - bounds[np.searchsorted(bounds, indices, "right") - 1]
    return starts, starts + 1


def _locate_tokens(texts: Sequence[str], indices: Integers) -> tuple[Integers, Integers, Integers]:
    """Return each text's token count, as `str.split` gives it, and the starts and ends of some tokens.

    `indices` count the tokens of all texts. One past the last token gets arbitrary offsets.
    """
    codes = np.frombuffer("\n".join(["", *texts, "_", ""]).encode("utf-32-le", "surrogatepass"), np.uint32)
    spaces = np.flatnonzero((codes <= ord(" ")) | (codes >= _FIRST_NON_ASCII_SPACE))
    spaces = spaces[np.strings.isspace(codes[spaces].view("U1"))]
    gaps = np.flatnonzero(np.diff(spaces) > 1)
    text_starts = compute_bounds(np.fromiter(map(len, texts), np.int64, len(texts)) + 1)
    token_bounds = np.searchsorted(spaces[gaps], text_starts)
    gaps = gaps.take(indices, mode="clip")
    shifts = text_starts[np.searchsorted(token_bounds, indices, "right") - 1]
    return np.diff(token_bounds), spaces[gaps] - shifts, spaces[gaps + 1] - shifts - 1
