"""The spans task type: ranges of an item's text, each optionally with a class."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_list
from scorer.tables import Table
from scorer.tables.conll import join_tokens
from scorer.tables.normalization import normalize_text
from scorer.tables.table import SENTENCE_UNIT, sample_evenly
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.metric import AdditiveMetric, ClassScores, divide_or_zero
from scorer.task_types.single_label import check_label_spellings
from scorer.task_types.single_label_metrics import ClassCounts
from scorer.task_types.span_arrays import (
    SpanArray,
    compute_majority_spans,
    count_union_characters,
    find_common_spans,
)
from scorer.task_types.span_cells import SpanCells, parse_tag, split_cell
from scorer.task_types.span_parsing import NO_CLASS, TOKEN_PLACEHOLDER, SpanParser, allows_bare_classes
from scorer.task_types.target_hashing import hash_class_values, hash_numbers

MAX_CLASSES = 1_000
_TARGET_NAME = re.compile(r"span|label|gold|^tags$|rationale|entit|ner(?![a-z])", re.IGNORECASE)
_TOKENS_NAME = re.compile(r"tokens?|words?", re.IGNORECASE)
_ENCODER = json.JSONEncoder(ensure_ascii=False)


@dataclass(frozen=True)
class Spans(TaskType):
    """Targets are a `SpanArray`. Without `labels`, spans have no class.

    The statistics are 1, the item's character F1, its character IoU, and then three blocks with a column
    for each class: exactly matched spans, predicted spans and gold spans.
    """

    name = "spans"
    run_format = (
        "a list of character ranges such as `[[4, 7], [12, 16]]`, or `[]` for none. Offsets count from 0 "
        'and exclude the end. If the task has labels, each range ends with one: `[4, 7, "label"]`. '
        "Character offsets and BIO tags also work."
    )
    item_error_description = "1 minus the character F1, averaged with the exact span F1 if there are classes"
    has_text_offsets = True
    has_empty_target = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.labels) > MAX_CLASSES:
            raise InputError(
                f"The spans have {len(self.labels):,} classes; the limit is {MAX_CLASSES:,}. "
                "The third value of a range must be its class, not its text."
            )
        if not all(map(normalize_text, self.labels)):
            raise InputError(f"A class name must not be empty; got {list(self.labels)}.")
        check_label_spellings(self.labels, self.aliases)

    @classmethod
    def select_gold_columns(cls, table: Table, candidates: Sequence[int]) -> list[int] | None:
        names = table.header or [""] * len(table.columns)
        matches = [index for index in candidates if _has_spans(table.columns[index])]
        if table.unit == SENTENCE_UNIT:
            matches = [index for index in matches if _has_tags(table.columns[index])]  # not token numbers
        named = [index for index in candidates if "span" in names[index].lower()]
        if (
            len(named) == 1
            and not _has_spans(table.columns[named[0]])
            and "text" not in names[named[0]].lower()
        ):
            return named  # so that its errors are reported
        matches = [index for index in matches if _TARGET_NAME.search(names[index])] or matches
        if len(matches) > 1:
            columns = format_list(map(table.format_column_name, matches))
            raise InputError(f"The gold's spans could be in {columns}. Choose one with --column.")
        return matches or None

    @classmethod
    def select_texts(cls, gold: TargetColumns) -> Sequence[str] | None:
        """Tags refer to the column of tokens, if there is one. Offsets always refer to the text."""
        table, cells = gold.table, gold.columns[0]
        if not _has_tags(cells):
            return None
        names = enumerate(table.header or ())
        columns = [table.columns[index] for index, name in names if _TOKENS_NAME.fullmatch(name)]
        if (texts := columns[0] if columns else gold.texts) is not None:
            return _join_token_lists([text or "" for text in texts])
        lengths, parsed = dict.fromkeys(range(len(cells)), 0), SpanCells(cells)
        for lists in (parsed.tags, parsed.integers):
            lengths.update(zip(lists.rows, lists.lengths, strict=True))
        # A cell of [] does not give its token count.
        return [TOKEN_PLACEHOLDER * length for length in lengths.values()]

    @classmethod
    def infer(cls, gold: TargetColumns, labels: Sequence[str] | None = None) -> Self:
        if labels is not None:
            return cls(tuple(labels))
        cells = SpanCells(list(set(gold.columns[0])))
        tags = list(map(parse_tag, set(cells.tags.elements)))
        has_bare_classes = allows_bare_classes(tags)
        names = {tag.class_name for tag in tags if tag.prefix != "O" and (tag.has_prefix or has_bare_classes)}
        names |= {class_name for _, _, class_name in cells.ranges.elements}
        if names - {""} and "" in names:
            names.add(NO_CLASS)
        spellings = {normalize_text(name): name for name in sorted(names, reverse=True)}
        return cls(tuple(spellings[key] for key in sorted(spellings) if key))

    def is_target(self, cell: str) -> bool:
        """A single number or word is more likely an id or a label. Bare integers never have a class."""
        cells = SpanCells([cell[:100_000]])
        has_bare_integers = cells.integers.rows and "[" not in cell
        if cells.invalid_rows or cells.blank_rows:
            return False
        if has_bare_integers and (cells.integers.lengths == [1] or len(self.labels) > 1):
            return False
        tags = cells.factorized_tags[0]
        if any(not tag.has_prefix for tag in tags) and not any(tag.prefix == "O" for tag in tags):
            return False
        return all(
            self.get_label_index(tag.class_name) != UNKNOWN
            or (tag.has_prefix and not (tag.class_name and self.labels))
            for tag in tags
        )

    def parse(self, source: TargetColumns) -> tuple[SpanArray, list[Problem]]:
        return SpanParser(self, source).parse()

    def format(self, targets: SpanArray) -> list[str]:
        suffixes = [f", {_ENCODER.encode(label)}]" for label in self.labels] or ["]"]
        ranges = [f"[{start}, {end}{suffixes[index]}" for start, end, index in targets.rows[1:].T.tolist()]
        return [f"[{', '.join(spans)}]" for spans in targets.group_by_item(ranges)]

    def pack_targets(self, targets: SpanArray) -> bytes:
        return targets.rows.astype("<u4").tobytes()

    def unpack_targets(self, content: bytes, item_count: int) -> SpanArray:
        return SpanArray(item_count, *np.frombuffer(content, "<u4").reshape(4, -1).astype(np.int64))

    def to_python(self, targets: SpanArray) -> list[Any]:
        """A target is a list of `[start, end]`, or of `[start, end, class]` if the task has classes."""
        suffixes = [[label] for label in self.labels] or [[]]
        rows = targets.rows[1:].T.tolist()
        return targets.group_by_item([[start, end, *suffixes[index]] for start, end, index in rows])

    def get_highlights(self, targets: SpanArray) -> list[list[tuple[int, int, str]]]:
        names, rows = self.labels or ("",), targets.rows[1:].T.tolist()
        return targets.group_by_item([(start, end, names[index]) for start, end, index in rows])

    def make_sample_targets(self, item_count: int) -> SpanArray:
        return SpanArray.from_rows(item_count, np.zeros((4, 0), np.int64))

    def hash_targets(self, targets: SpanArray) -> NDArray[np.uint64]:
        """Sum a hash of each span. Classes count by name, so their order does not matter."""
        names = self.labels or ("",)
        class_hashes = hash_class_values(np.eye(len(names)), names)[targets.classes]
        hashes = np.zeros(len(targets), np.uint64)
        np.add.at(
            hashes, targets.item_indices, hash_numbers((targets.starts << 24) + targets.ends, class_hashes)
        )
        return hashes

    def get_strata(self, targets: SpanArray) -> tuple[list[str], NDArray[np.bool_]]:
        names = [*(self.labels or ["with spans"]), "without spans"]
        strata = np.zeros((len(targets), len(names)), bool)
        strata[targets.item_indices, targets.classes] = True
        strata[:, -1] = targets.span_counts == 0
        return names, strata

    def summarize(self, targets: SpanArray) -> dict[str, float]:
        span_count = len(targets.starts)
        return {
            "spans": span_count,
            "items without spans": int((targets.span_counts == 0).sum()),
            "mean span length": float((targets.ends - targets.starts).sum() / max(span_count, 1)),
        }

    @cached_property
    def metrics(self) -> Sequence[AdditiveMetric]:
        return _METRICS

    def compute_statistics(self, gold: SpanArray, predictions: SpanArray) -> NDArray[np.float64]:
        match, class_count = _match_spans(gold, predictions), max(len(self.labels), 1)
        statistics = np.zeros((len(gold), 3 + 3 * class_count), order="F")
        statistics[:, :3] = match.character_statistics
        for block, spans in enumerate((match.common, predictions, gold)):
            np.add.at(statistics, (spans.item_indices, 3 + block * class_count + spans.classes), 1)
        return statistics

    def compute_totals(self, gold: SpanArray, predictions: SpanArray) -> NDArray[np.float64]:
        match, class_count = _match_spans(gold, predictions), max(len(self.labels), 1)
        blocks = [
            np.bincount(spans.classes, minlength=class_count) for spans in (match.common, predictions, gold)
        ]
        return np.concatenate([match.character_statistics.sum(axis=0), *blocks])

    def compute_class_scores(self, totals: NDArray) -> dict[str, ClassScores]:
        return ClassCounts.from_totals(totals[3:]).compute_class_scores(self.labels) if self.labels else {}

    def compute_item_errors(self, gold: SpanArray, predictions: SpanArray) -> NDArray[np.float64]:
        """1 minus the character F1. With classes, it is averaged with the item's exact F1, to count them."""
        match = _match_spans(gold, predictions)
        errors = 1 - match.character_statistics[:, 1]
        if not self.labels:
            return errors
        span_counts = gold.span_counts + predictions.span_counts
        return (errors + divide_or_zero(span_counts - 2 * match.common.span_counts, span_counts)) / 2

    def combine_runs(self, runs: Sequence[SpanArray]) -> SpanArray:
        return compute_majority_spans(runs)


@dataclass(frozen=True)
class _SpanMatch:
    """`common` has the exactly matched spans, and `character_statistics` the columns 1, F1 and IoU."""

    common: SpanArray
    character_statistics: NDArray[np.float64]


@lru_cache(maxsize=1)  # each metric and its interval ask for the same pair
def _match_spans(gold: SpanArray, predictions: SpanArray) -> _SpanMatch:
    total, union = (
        gold.character_counts + predictions.character_counts,
        count_union_characters(gold, predictions),
    )
    f1, iou = divide_or_zero(2 * (total - union), total), divide_or_zero(total - union, union)
    statistics = np.array([np.ones(len(gold)), f1 + (total == 0), iou + (total == 0)]).T
    return _SpanMatch(find_common_spans(gold, predictions), statistics)


def _compute_character_statistics(gold: SpanArray, predictions: SpanArray) -> NDArray[np.float64]:
    return _match_spans(gold, predictions).character_statistics


def _count_exact_matches(gold: SpanArray, predictions: SpanArray) -> NDArray[np.int64]:
    common = _match_spans(gold, predictions).common
    return np.array([2 * common.span_counts, gold.span_counts + predictions.span_counts]).T


_METRICS = (
    AdditiveMetric(
        "span_f1",
        "Span F1",
        compute=lambda totals: divide_or_zero(totals[1], totals[0]),
        compute_statistics=_compute_character_statistics,
    ),
    AdditiveMetric(
        "span_iou",
        "Span IoU",
        compute=lambda totals: divide_or_zero(totals[2], totals[0]),
        compute_statistics=_compute_character_statistics,
    ),
    AdditiveMetric(
        "exact_span_f1",
        "Exact span F1",
        compute=lambda totals: divide_or_zero(totals[0], totals[1]),
        compute_statistics=_count_exact_matches,
    ),
)


def _has_spans(cells: Sequence[str]) -> bool:
    sample = sample_evenly([cell for cell in sample_evenly(cells, 1000) if cell])
    return 2 * sum(map(Spans().is_target, sample)) > len(sample)


def _has_tags(cells: Sequence[str]) -> bool:
    sample = SpanCells(sample_evenly([cell for cell in cells if cell not in ("[]", "")]))
    if len(sample.tags.rows) > len(sample.integers.rows) + len(sample.ranges.rows):
        return True
    return max(sample.integers.lengths, default=0) > 2 and bool(sample.integer_values.max() <= 1)


def _join_token_lists(texts: list[str]) -> list[str]:
    """Join each list of tokens with spaces, if all of `texts` are lists."""
    if not all(text.startswith("[") and text.endswith("]") for text in texts):
        return texts
    try:
        return [join_tokens(list(map(str, split_cell(text)))) for text in texts]
    except ValueError:
        return texts
