"""Soft labels: each item's target is a probability for each class."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_list, quote_value, take_examples
from scorer.tables import Table
from scorer.tables.column_roles import narrow_columns
from scorer.tables.table import factorize, sample_evenly
from scorer.task_types import class_cells, class_columns, distribution_metrics
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.class_cells import CellError, DistinctCells, Elements
from scorer.task_types.distribution_inference import GoldForm, infer_classes, list_votes, parse_probability
from scorer.task_types.metric import AdditiveMetric, ClassScores, WeightedMetric
from scorer.task_types.number_cells import is_numeric_column, parse_numbers
from scorer.task_types.single_label_metrics import ClassCounts, build_confusion_matrix
from scorer.task_types.target_hashing import hash_class_values

SUM_TOLERANCE = 0.001
_ROUNDING_ERROR = 1e-9
_AUXILIARY_AFFIX = r"logit|log_?p|count"
_NUMBER_GROUP = r"([-+\d.eE]{1,40}+)"


@dataclass(frozen=True)
class Distribution(TaskType):
    """Targets are a matrix of (items, classes) whose rows sum to 1 within SUM_TOLERANCE.

    `has_class_order` is False if `labels` were only sorted, so that a list has no defined meaning.
    `has_scale` is False if they were sorted alphabetically, so that adjacent classes have none either.
    `gold_form` describes the file that the classes were inferred from. A run always has probabilities.
    """

    name = "distribution"
    run_format = (
        "a list of probabilities in the order of the labels, such as `[0.25, 0.75]`, that sums to 1. "
        "A column for each label also works."
    )
    item_error_description = "the total variation distance (half the Manhattan distance)"
    has_class_columns = True
    has_numeric_targets = True

    has_class_order: bool = field(default=True, compare=False)
    has_scale: bool = field(default=True, compare=False)
    gold_form: GoldForm = field(default=GoldForm.PROBABILITIES, compare=False)

    @classmethod
    def select_gold_columns(cls, table: Table, candidates: Sequence[int]) -> list[int] | None:
        """Select the only column of distributions, or else the numeric columns that sum to 1."""
        eligible = class_columns.list_target_candidates(table, candidates)
        samples = {index: sample_evenly(table.columns[index]) for index in eligible}
        selected = [index for index in eligible if _has_distributions(samples[index])]
        header = table.header or [""] * len(table.columns)
        selected = narrow_columns(selected, lambda index: "soft" in header[index].casefold())
        if len(selected) > 1:
            raise InputError(
                f"The gold's targets could be in {format_list(map(table.format_column_name, selected))}. "
                "Choose one with --column."
            )
        if selected:
            return selected
        values = {i: _parse_probabilities(samples[i]) for i in eligible if _has_probabilities(samples[i])}
        bounded = [index for index in values if np.mean(np.abs(values[index] - 0.5) <= 0.5) > 0.5]
        fractional = [
            index for index in bounded if (np.nan_to_num(values[index], posinf=0, neginf=0) % 1).any()
        ]
        for indices in (bounded, fractional):
            if len(indices) > 1 and np.mean(np.abs(sum(values[i] for i in indices) - 1) < 0.05) > 0.5:
                return indices
        if len(fractional) > 1:
            raise InputError(
                f"The gold's numbers in {format_list(map(table.format_column_name, fractional))} do not sum "
                "to 1. Repeat --column for each class of one distribution."
            )
        return None

    @classmethod
    def infer(cls, gold: TargetColumns, labels: Sequence[str] | None = None) -> Self:
        classes = infer_classes(gold, labels)
        labels = class_columns.validate_labels(classes.labels)
        return cls(
            labels, has_class_order=classes.has_order, has_scale=classes.has_scale, gold_form=classes.form
        )

    def select_run_columns(self, table: Table, candidates: Sequence[int]) -> list[int] | None:
        return class_columns.select_class_columns(
            self, table, candidates, _has_probabilities, _AUXILIARY_AFFIX
        )

    def is_target(self, cell: str) -> bool:
        try:
            elements = class_cells.split_cell(cell)
        except CellError:
            return False
        if isinstance(elements, dict):
            return any(self.get_label_index(key) != UNKNOWN for key in elements)
        return len(elements) == len(self.labels) and not np.isnan(_parse_probabilities(elements)).any()

    def parse(self, source: TargetColumns) -> tuple[NDArray[np.float64], list[Problem]]:
        class_cells.check_matrix_size(len(source.table), len(self.labels))
        form = self.gold_form if source.is_gold else GoldForm.PROBABILITIES
        if len(source.indices) == 1:
            matrix, problems = self._parse_cells(source, form)
        elif form is GoldForm.VOTES:
            matrix, problems = self._parse_vote_columns(source)
        else:
            matrix, problems = self._parse_class_columns(source)
        with np.errstate(over="ignore", invalid="ignore"):
            if form is GoldForm.COUNTS:
                are_counts = ((matrix >= 0) & (matrix % 1 == 0)).all(axis=1)
                matrix[are_counts] = distribution_metrics.normalize_rows(matrix[are_counts])
            problems += _find_invalid_probabilities(source, matrix)
        return np.clip(np.nan_to_num(matrix) if problems else matrix, 0, 1) + 0.0, problems

    def format(self, targets: NDArray) -> list[str]:
        keys = (json.dumps(label, ensure_ascii=False).replace("%", "%%") for label in self.labels)
        template = "{" + ", ".join(f"{key}: %r" for key in keys) + "}"
        return [template % tuple(row) for row in targets.tolist()]

    def pack_targets(self, targets: NDArray) -> bytes:
        return targets.astype("<f8").tobytes()

    def unpack_targets(self, content: bytes, item_count: int) -> NDArray[np.float64]:
        return np.frombuffer(content, "<f8").reshape(item_count, len(self.labels))

    def to_python(self, targets: NDArray) -> list[dict[str, float]]:
        return [dict(zip(self.labels, row, strict=True)) for row in targets.tolist()]

    def make_sample_targets(self, item_count: int) -> NDArray[np.float64]:
        return np.full((item_count, len(self.labels)), 1 / len(self.labels))

    def hash_targets(self, targets: NDArray) -> NDArray[np.uint64]:
        return hash_class_values(targets, self.labels)

    def are_equal(self, first: NDArray, second: NDArray) -> NDArray[np.bool_]:
        return (first == second).all(axis=1)

    def get_strata(self, targets: NDArray) -> tuple[list[str], NDArray[np.bool_]]:
        return list(self.labels), distribution_metrics.mark_argmax(targets)

    def summarize(self, targets: NDArray) -> dict[str, float]:
        """Count the items by their most probable class. The entropy, in bits, measures disagreement."""
        counts = distribution_metrics.mark_argmax(targets).sum(axis=0).tolist()
        entropies = np.sort(distribution_metrics.compute_cross_entropy(targets, targets)) / np.log(2)
        mean_entropy = float(entropies.sum()) / max(len(targets), 1)
        return dict(zip(self.labels, counts, strict=True)) | {"mean entropy": mean_entropy}

    @cached_property
    def metrics(self) -> Sequence[AdditiveMetric]:
        metrics = distribution_metrics.build_metrics(self.labels)
        is_defined = self.has_scale or len(self.labels) == 2
        return [metric for metric in metrics if is_defined or metric.name != "wasserstein"]

    def get_metric(self, name: str | None = None) -> AdditiveMetric | WeightedMetric:
        if name == "wasserstein" and all(metric.name != name for metric in self.metrics):
            raise InputError(
                "The Wasserstein distance needs the order of the classes. Give it with --labels."
            )
        return super().get_metric(name)

    def compute_statistics(self, gold: NDArray, predictions: NDArray) -> NDArray[np.bool_]:
        return distribution_metrics.compute_argmax_statistics(gold, predictions)

    def compute_class_scores(self, totals: NDArray) -> dict[str, ClassScores]:
        return ClassCounts.from_totals(totals).compute_class_scores(self.labels)

    def compute_confusion(self, gold: NDArray, predictions: NDArray) -> NDArray[np.int64]:
        return build_confusion_matrix(gold.argmax(axis=1), predictions.argmax(axis=1), len(self.labels))

    def compute_item_errors(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        """Return the total variation distance."""
        return distribution_metrics.compute_manhattan(gold, predictions) / 2

    def get_probabilities(self, targets: NDArray) -> NDArray[np.float64]:
        return targets

    def combine_runs(self, runs: Sequence[NDArray]) -> NDArray[np.float64]:
        return np.mean(runs, axis=0)

    def _parse_class_columns(self, source: TargetColumns) -> tuple[NDArray, list[Problem]]:
        table, indices = source.table, class_columns.sort_class_columns(self, source)
        matrix = np.column_stack([_parse_probabilities(table.columns[index]) for index in indices])
        is_invalid, problems = ~np.isfinite(matrix), []
        if not self.has_class_order and not class_columns.has_named_columns(self, source):
            problems += class_columns.report_unknown_order(table)
        for position in np.flatnonzero(is_invalid.any(axis=0))[:3].tolist():
            rows, index = np.flatnonzero(is_invalid[:, position]).tolist(), indices[position]
            description = f"a value that is not a finite number in {table.format_column_name(index)}"
            fix = "Write a probability for every class of every item."
            problems += table.report_rows(
                "invalid_numbers", rows, description, fix, values=table.columns[index]
            )
        matrix[is_invalid] = np.nan
        return matrix, problems

    def _parse_vote_columns(self, source: TargetColumns) -> tuple[NDArray, list[Problem]]:
        cells = [json.dumps(votes, ensure_ascii=False) for votes in zip(*source.columns, strict=True)]
        table = Table(None, [cells], source.table.line_numbers, source.table.unit)
        return self._parse_cells(replace(source, table=table, indices=[0]), GoldForm.VOTES)

    def _parse_cells(self, source: TargetColumns, form: GoldForm) -> tuple[NDArray, list[Problem]]:
        """An invalid cell's row is NaN."""
        distinct = DistinctCells.from_source(source)
        matrix = np.full((len(distinct.cells), len(self.labels)), np.nan)
        if form is not GoldForm.VOTES and distinct.cells:
            self._parse_uniform_cells(distinct.cells, matrix)
        remaining = np.flatnonzero(~np.isfinite(matrix).all(axis=1)).tolist()
        matrix[remaining] = np.nan
        problems = distinct.parse_into(matrix, partial(self._parse_cell, source, form), remaining)
        return matrix[distinct.inverse], problems

    def _parse_uniform_cells(self, cells: Sequence[str], matrix: NDArray) -> None:
        """Set the rows of the cells that are plain lists, or maps with the first cell's keys: a fast path."""
        class_count, order = len(self.labels), list(range(len(self.labels)))
        try:
            first = class_cells.split_cell(cells[0])
        except CellError:
            return
        if isinstance(first, dict):
            order = list(map(self.get_label_index, first))
            if sorted(order) != list(range(class_count)) or any(re.search(r"[\\'\"]", key) for key in first):
                return
            members = (f"""(?:"{key}"|'{key}'): ?{_NUMBER_GROUP}""" for key in map(re.escape, first))
            pattern = r"\{" + ", ?".join(members) + r"\}"
        elif self.has_class_order:
            separator = ", ?" if "," in cells[0] else r"\s++"
            pattern = r"\[ *+" + separator.join([_NUMBER_GROUP] * class_count) + r" *+\]"
        else:
            return
        groups = [match and match.groups() for match in map(re.compile(pattern).fullmatch, cells)]
        rows = np.flatnonzero(np.fromiter(map(bool, groups), bool, len(groups)))
        with suppress(ValueError):
            numbers = np.fromiter(map(float, chain.from_iterable(filter(None, groups))), np.float64)
            matrix[rows[:, None], order] = numbers.reshape(-1, class_count)

    def _parse_cell(self, source: TargetColumns, form: GoldForm, cell: str) -> NDArray:
        is_vote = form is GoldForm.VOTES and self.get_label_index(cell) != UNKNOWN
        elements = [cell] if is_vote else class_cells.split_cell(cell)
        class_count = len(self.labels)
        if form is GoldForm.VOTES and not self._is_canonical(elements):
            if not (votes := list_votes(elements)):
                raise CellError("empty_labels", "no vote", "Give every item at least one annotator's label.")
            indices = class_cells.find_label_indices(self, votes, source)
            return np.bincount(indices, minlength=class_count) / len(votes)
        if isinstance(elements, dict) and elements:
            indices = class_cells.find_label_indices(self, list(elements), source)
            return np.bincount(indices, _require_numbers(list(elements.values())), class_count)
        if len(elements) != class_count:
            raise self._build_length_error(elements)
        numbers = _require_numbers(list(elements))
        if not self.has_class_order:
            raise CellError(*class_columns.UNKNOWN_ORDER)
        return numbers

    def _is_canonical(self, elements: Elements) -> bool:
        """Return whether `elements` is a cell of `format`, which is valid whatever `gold_form` is."""
        return (
            isinstance(elements, dict)
            and UNKNOWN not in map(self.get_label_index, elements)
            and not any(map(str.isdecimal, elements.values()))
        )

    def _build_length_error(self, elements: Elements) -> CellError:
        names = format_list(map(quote_value, self.labels))
        fix = (
            f"Write a probability for each of {names}: as a list in that order, a map, or a column for each."
        )
        if not elements:
            return CellError("empty_labels", "no probabilities", fix)
        if len(elements) == 1:
            fix += " If they are in another column, remove this one."
            return CellError("wrong_length", "one label or number instead of a distribution", fix)
        return CellError("wrong_length", f"{len(elements):,} values instead of {len(self.labels):,}", fix)


def _parse_probabilities(cells: Sequence[str]) -> NDArray[np.float64]:
    if "%" not in "".join(cells):
        return parse_numbers(cells)
    distinct, inverse = factorize(cells)
    return np.fromiter(map(parse_probability, distinct), np.float64, len(distinct))[inverse]


def _require_numbers(values: Sequence[str]) -> NDArray[np.float64]:
    numbers = _parse_probabilities(values)
    if not np.isfinite(numbers).all():
        fix = "Write a probability for every class of every item."
        raise CellError("invalid_numbers", "a value that is not a finite number", fix)
    return numbers


def _has_probabilities(cells: Sequence[str]) -> bool:
    return is_numeric_column([cell.removesuffix("%") for cell in sample_evenly(cells)])


def _has_distributions(cells: Sequence[str]) -> bool:
    """Return whether most `cells` are lists or maps of numbers that sum to about 1."""
    elements_by_cell = class_cells.split_cells([cell for cell in cells if len(cell) < 100_000])
    is_valid = {
        cell: isinstance(elements, dict) + len(elements) > 1
        and abs(sum(map(parse_probability, list_votes(elements))) - 1) < 0.05
        for cell, elements in elements_by_cell.items()
    }
    return 2 * sum(is_valid.get(cell, False) for cell in cells) > len(cells)


def _find_invalid_probabilities(source: TargetColumns, matrix: NDArray) -> list[Problem]:
    """Rows with NaN are skipped: their cause is already reported."""
    table, sums = source.table, np.einsum("ik->i", matrix)
    is_negative = (matrix < -_ROUNDING_ERROR).any(axis=1)
    fix = "Write probabilities, not logits or their logarithms: apply softmax."
    problems = table.report_rows(
        "invalid_probabilities", np.flatnonzero(is_negative).tolist(), "a negative probability", fix
    )
    rows = np.flatnonzero((np.abs(sums - 1) > SUM_TOLERANCE + _ROUNDING_ERROR) & ~is_negative).tolist()
    fix = "Divide each item's values by their sum, and write them with at least six decimals."
    if source.is_gold:
        fix += " If they are annotators' votes, list the classes with --labels."
    description = f"probabilities that do not sum to 1 within {SUM_TOLERANCE}"
    examples = take_examples(f"{table.format_row_location(row)}: the sum is {sums[row]:.6g}" for row in rows)
    sum_problems = table.report_rows("invalid_probabilities", rows, description, fix)
    return problems + [replace(problem, examples=examples) for problem in sum_problems]
