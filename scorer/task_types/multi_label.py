"""Multi-label classification: each item's target is a set of classes, possibly empty."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.tables.normalization import normalize_text
from scorer.tables.table import factorize, sample_evenly
from scorer.task_types import class_cells, class_columns
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.class_cells import SEPARATORS, CellError, DistinctCells, Elements
from scorer.task_types.class_metrics import build_class_statistics, compute_class_bounds
from scorer.task_types.metric import AdditiveMetric, ClassScores, divide_or_zero
from scorer.task_types.number_cells import is_numeric_column, normalize_number, parse_number
from scorer.task_types.single_label_metrics import ClassCounts
from scorer.task_types.target_hashing import hash_class_values

# Excel translates TRUE and FALSE when it writes CSV.
_INDICATORS = dict.fromkeys(("true", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "истина"), 1)
_INDICATORS |= dict.fromkeys(("false", "no", "falsch", "faux", "falso", "ложь"), 0)
_AUXILIARY_AFFIX = r"prob|logit|score|conf|^p\b|^p_"
_THRESHOLD_FIX = "Write 0 or 1 for each class: apply your threshold to the scores."
_METADATA_NAME = re.compile(r"fold|split|batch|round|count|num|^n_|annot|rater|version", re.IGNORECASE)
_PACKED_VECTOR = re.compile(r"[01]{3,}")


def _compute_set_statistics(gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
    """Return 1, the Jaccard index and the exact match of each item. Two empty sets are a match."""
    # `einsum` is several times faster than `sum` on short rows.
    union, difference = (
        np.einsum("ik->i", each, dtype=np.int32) for each in (gold | predictions, gold ^ predictions)
    )
    return np.array([np.ones(len(gold)), 1 - divide_or_zero(difference, union), difference == 0]).T


def _compute_micro_f1(totals: NDArray) -> NDArray:
    counts = ClassCounts.from_totals(totals)
    return divide_or_zero(2 * counts.true_positives.sum(0), (counts.predicted + counts.support).sum(0))


_METRICS = (
    # As in scikit-learn's multi-label average, a class that is neither in the gold nor predicted counts as 0.
    AdditiveMetric(
        "macro_f1",
        "Macro F1",
        compute=lambda totals: ClassCounts.from_totals(totals).compute_f1().mean(axis=0),
        compute_extra_bounds=partial(compute_class_bounds, "macro_f1"),
    ),
    AdditiveMetric("micro_f1", "Micro F1", compute=_compute_micro_f1),
    AdditiveMetric(
        "weighted_f1",
        "Weighted F1",
        compute=lambda totals: ClassCounts.from_totals(totals).compute_weighted_f1(),
    ),
    AdditiveMetric(
        "jaccard",
        "Jaccard",
        compute=lambda totals: divide_or_zero(totals[1], totals[0]),
        compute_statistics=_compute_set_statistics,
    ),
    AdditiveMetric(
        "accuracy",
        "Accuracy",
        compute=lambda totals: divide_or_zero(totals[2], totals[0]),
        compute_statistics=_compute_set_statistics,
    ),
)


@dataclass(frozen=True)
class MultiLabel(TaskType):
    """Targets are a boolean matrix of (items, classes).

    `has_class_order` is False if `labels` were only sorted, so that a 0/1 vector has no defined meaning.
    """

    name = "multi-label"
    run_format = (
        "a set of labels, joined as in `a|b`, or `[]` for none. A 0/1 column for each label also works."
    )
    item_error_description = "1 minus the Jaccard index of the two sets"
    has_class_columns = True
    has_empty_target = True

    has_class_order: bool = field(default=True, compare=False)

    @classmethod
    def select_gold_columns(cls, table: Table, candidates: Sequence[int]) -> list[int] | None:
        eligible = class_columns.list_target_candidates(table, candidates)
        selected = [index for index in eligible if _is_indicator_column(table.columns[index])]
        if len(selected) < 2:
            return None
        for index in (
            set(eligible).intersection(range(selected[0] - 1, selected[-1] + 2)).difference(selected)
        ):
            if _is_intensity_column(table, index):
                raise InputError(
                    f"The gold's {table.format_column_name(index)} is beside the 0/1 columns, but has other "
                    "numbers. Convert it to 0 and 1 if it is a class, or else repeat --column for each class."
                )
        return selected

    @classmethod
    def infer(cls, gold: TargetColumns, labels: Sequence[str] | None = None) -> Self:
        if len(gold.indices) > 1:
            has_class_order = labels is not None or class_columns.is_in_file_order(gold)
            return cls(class_columns.infer_column_labels(gold, labels), has_class_order=has_class_order)
        has_class_order = True
        if labels is None:
            labels, has_class_order = _infer_cell_labels(gold)
        return cls(class_columns.validate_labels(labels), has_class_order=has_class_order)

    def select_run_columns(self, table: Table, candidates: Sequence[int]) -> list[int] | None:
        def has_values(cells: Sequence[str]) -> bool:
            return _is_indicator_column(cells) or is_numeric_column(cells)

        return class_columns.select_class_columns(self, table, candidates, has_values, _AUXILIARY_AFFIX)

    def is_target(self, cell: str) -> bool:
        try:
            elements = self._split_cell(cell)
        except CellError:
            return False
        return bool(cell.strip()) and (self._are_labels(elements) or self._is_vector(elements))

    def parse(self, source: TargetColumns) -> tuple[NDArray[np.bool_], list[Problem]]:
        class_cells.check_matrix_size(len(source.table), len(self.labels))
        if len(source.indices) > 1:
            return self._parse_columns(source)
        distinct = DistinctCells.from_source(source)
        matrix = np.zeros((len(distinct.cells), len(self.labels)), bool)
        has_vectors = self._has_vectors(distinct.cells)
        problems = distinct.parse_into(matrix, partial(self._parse_cell, source, has_vectors))
        if not source.is_gold and len(source.table) > 1 and not "".join(distinct.cells).strip():
            description = f"nothing in {source.table.format_column_name(source.indices[0])}"
            fix = "Fill in the predictions. If the run really predicts no class for any item, write []."
            problems = source.table.report_rows("empty_labels", range(len(source.table)), description, fix)
        targets = matrix[distinct.inverse]
        return targets, problems or self._find_mismatched_empty_sets(source, targets)

    def format(self, targets: NDArray) -> list[str]:
        sets = list(map(tuple, self.to_python(targets)))
        cells = {labels: json.dumps(labels, ensure_ascii=False) for labels in set(sets)}
        return list(map(cells.__getitem__, sets))

    def pack_targets(self, targets: NDArray) -> bytes:
        return np.packbits(targets).tobytes()

    def unpack_targets(self, content: bytes, item_count: int) -> NDArray[np.bool_]:
        bits = np.unpackbits(np.frombuffer(content, np.uint8), count=item_count * len(self.labels))
        return bits.view(bool).reshape(item_count, len(self.labels))

    def to_python(self, targets: NDArray) -> list[list[str]]:
        return [list(compress(self.labels, row)) for row in targets.tolist()]

    def make_sample_targets(self, item_count: int) -> NDArray[np.bool_]:
        return np.tile(np.arange(len(self.labels)) < 2, (item_count, 1))

    def hash_targets(self, targets: NDArray) -> NDArray[np.uint64]:
        return hash_class_values(targets, self.labels)

    def are_equal(self, first: NDArray, second: NDArray) -> NDArray[np.bool_]:
        return (first == second).all(axis=1)

    def get_strata(self, targets: NDArray) -> tuple[list[str], NDArray[np.bool_]]:
        return [*self.labels, "(no label)"], np.column_stack([targets, ~targets.any(axis=1)])

    def summarize(self, targets: NDArray) -> dict[str, float]:
        names, strata = self.get_strata(targets)
        counts = dict(zip(names, strata.sum(axis=0).tolist(), strict=True))
        return counts | {"labels per item": int(targets.sum()) / max(len(targets), 1)}

    @property
    def metrics(self) -> Sequence[AdditiveMetric]:
        macro_f1, *others = _METRICS
        # Unused classes lower macro F1, but do not change the gold's fingerprint.
        return [replace(macro_f1, signature_fields=(f"classes:{len(self.labels)}",)), *others]

    def compute_statistics(self, gold: NDArray, predictions: NDArray) -> NDArray[np.bool_]:
        return build_class_statistics(np.asfortranarray(gold), np.asfortranarray(predictions))

    def compute_totals(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        blocks = (gold & predictions, predictions, gold)
        return np.concatenate([np.einsum("ik->k", each, dtype=np.int32) for each in blocks], dtype=np.float64)

    def compute_class_scores(self, totals: NDArray) -> dict[str, ClassScores]:
        return ClassCounts.from_totals(totals).compute_class_scores(self.labels)

    def compute_item_errors(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        return 1 - _compute_set_statistics(gold, predictions)[:, 1]

    def combine_runs(self, runs: Sequence[NDArray]) -> NDArray[np.bool_]:
        """A class needs the votes of more than half of the runs."""
        return 2 * np.sum(runs, axis=0) > len(runs)

    def _parse_columns(self, source: TargetColumns) -> tuple[NDArray[np.bool_], list[Problem]]:
        table, indices = source.table, class_columns.sort_class_columns(self, source)
        matrix = np.array([_parse_indicators(table.columns[index]) for index in indices])
        if not self.has_class_order and not class_columns.has_named_columns(self, source):
            return matrix.T == 1, class_columns.report_unknown_order(table)
        problems = []
        for position in np.flatnonzero((matrix == UNKNOWN).any(axis=1))[:3].tolist():
            cells, name = table.columns[indices[position]], table.format_column_name(indices[position])
            rows = np.flatnonzero(matrix[position] == UNKNOWN).tolist()
            kind, description, fix = _diagnose_indicators(cells[row] for row in sample_evenly(rows))
            problems += table.report_rows(kind, rows, f"{description} in {name}", fix, values=cells)
        return matrix.T == 1, problems

    def _find_mismatched_empty_sets(self, source: TargetColumns, targets: NDArray) -> list[Problem]:
        """Report a run that writes the empty set where its gold file writes a class such as `none`."""
        if source.is_gold or not source.has_inferred_labels:
            return []
        for label, column in zip(self.labels, targets.T, strict=True):
            if label.casefold() in class_cells.EMPTY_SET_NAMES and not column.any():
                rows, name = np.flatnonzero(~targets.any(axis=1)).tolist(), quote_value(label)
                fix = f"If {name} is a class, predict it. If it means no class, write [] for it in the gold."
                description = f"no class, and none has the gold's {name}"
                return source.table.report_rows("ambiguous_labels", rows, description, fix)
        return []

    def _split_cell(self, cell: str) -> Elements:
        """Prefer a reading in which every element is a class, since a class name may have any character."""
        if self.get_label_index(cell) != UNKNOWN:
            return [cell]
        if len(cell) == len(self.labels) and _PACKED_VECTOR.fullmatch(cell):
            return list(cell)
        if len(cell) <= class_cells.MAX_ELEMENTS and not cell.startswith(('["', "['")):
            for pattern in (*map(re.escape, SEPARATORS), f"[{SEPARATORS}]", r"\s"):
                pieces = list(filter(str.strip, re.split(pattern, cell)))
                if self._are_labels(pieces):
                    return pieces
        return class_cells.split_cell(cell)

    def _are_labels(self, names: Iterable[str]) -> bool:
        return UNKNOWN not in map(self.get_label_index, names)

    def _is_vector(self, elements: Elements) -> bool:
        return isinstance(elements, list) and len(elements) == len(self.labels) and _are_indicators(elements)

    def _has_vectors(self, cells: Sequence[str]) -> bool | None:
        """Return whether a column has 0/1 vectors, or None if all its cells can also be read as class lists.

        With the classes 0 and 1, `[0, 1]` has both readings, so the other cells decide.
        """
        is_ambiguous = bool(cells)
        for cell in cells:
            try:
                elements = self._split_cell(cell)
            except CellError:
                continue
            if not self._is_vector(elements):
                is_ambiguous = False
            elif not self._are_labels(elements) or len(set(map(normalize_text, elements))) < len(elements):
                return True
            elif '"' in cell or "'" in cell:
                is_ambiguous = False
        return None if is_ambiguous else False

    def _parse_cell(self, source: TargetColumns, has_vectors: bool | None, cell: str) -> NDArray[np.bool_]:
        elements, row = self._split_cell(cell), np.zeros(len(self.labels), bool)
        if isinstance(elements, dict):
            indices = class_cells.find_label_indices(self, list(elements), source)
            row[list(compress(indices, _require_indicators(list(elements.values()))))] = True
            return row
        if has_vectors is None:
            description = "a list that could be class names or a 0/1 value for each class"
            raise CellError("ambiguous_labels", description, "Write one 0/1 column for each class.")
        if has_vectors or (
            len(elements) == len(row) and _are_scores(elements) and not self._are_labels(elements)
        ):
            if len(elements) != len(row):
                fix = f"Write 0 or 1 for each of {format_list(map(quote_value, self.labels))}, in that order."
                raise CellError("wrong_length", f"no vector of {len(row)} values, unlike other rows", fix)
            row[:] = _require_indicators(elements)
            if not self.has_class_order:
                raise CellError(*class_columns.UNKNOWN_ORDER)
            return row
        row[class_cells.find_label_indices(self, elements, source)] = True
        return row


@lru_cache(maxsize=256)
def _parse_short_indicator(cell: str) -> int:
    number = parse_number(cell)
    return int(number) if number in (0, 1) else _INDICATORS.get(normalize_text(cell), UNKNOWN)


def _parse_indicator(cell: str) -> int:
    """Return 0, 1 or UNKNOWN."""
    return _parse_short_indicator(cell) if len(cell) < 100 else UNKNOWN


def _parse_indicators(cells: Sequence[str]) -> NDArray[np.int8]:
    text = "".join(cells)
    if len(text) == len(cells) == text.count("0") + text.count("1") and all(cells):
        return np.frombuffer(text.encode(), np.int8) - ord("0")
    distinct, inverse = factorize(cells)
    return np.fromiter(map(_parse_indicator, distinct), np.int8, len(distinct))[inverse]


def _are_indicators(values: Iterable[str]) -> bool:
    return UNKNOWN not in map(_parse_indicator, values)


def _are_scores(values: Sequence[str]) -> bool:
    return class_cells.are_numbers(values) and any(parse_number(value) % 1 for value in values)


def _require_indicators(values: Sequence[str]) -> list[int]:
    if not _are_indicators(values):
        raise CellError(*_diagnose_indicators(values))
    return list(map(_parse_indicator, values))


def _diagnose_indicators(values: Iterable[str]) -> tuple[str, str, str]:
    if any(normalize_number(value) and parse_number(value) % 1 for value in values):
        return "probabilities", "a probability or a score instead of 0 or 1", _THRESHOLD_FIX
    return "invalid_indicators", "a value other than 0 or 1", "Write 0 or 1 for every class of every item."


def _is_indicator_column(cells: Sequence[str]) -> bool:
    """Return whether most nonblank cells are 0 or 1, so that a few invalid cells never hide a class."""
    sample = list(filter(str.strip, sample_evenly(cells))) or sample_evenly(list(filter(str.strip, cells)))
    return 2 * sum(_parse_indicator(cell) != UNKNOWN for cell in sample) > len(sample)


def _is_intensity_column(table: Table, index: int) -> bool:
    """Return whether a column has levels from 0 to 5, and is not named as metadata."""
    values = {parse_number(cell) for cell in sample_evenly(table.columns[index]) if cell.strip()}
    is_metadata = bool(table.header and _METADATA_NAME.search(table.header[index]))
    return not is_metadata and len(values) > 1 and values.issubset(range(6))


def _infer_cell_labels(gold: TargetColumns) -> tuple[list[str], bool]:
    """Return the classes of a gold with one target column, and whether it defines their order."""
    cells = gold.columns[0]
    distinct = list(dict.fromkeys(cells))
    if len(set(map(len, distinct))) == 1 and all(map(_PACKED_VECTOR.fullmatch, distinct)):
        return list(map(str, range(len(distinct[0])))), True
    if len(distinct) > 1 and _are_indicators(distinct):
        raise InputError(
            f"The gold's {gold.table.format_column_name(gold.indices[0])} is one 0/1 column, but a "
            "multi-label task has several classes. Repeat --column for each class, or leave out --task-type."
        )
    plain_text = "".join(cell for cell in distinct if not _is_container(cell))
    separator = next((separator for separator in SEPARATORS if separator in plain_text), SEPARATORS)
    elements_by_cell = class_cells.split_cells(distinct, separator)
    values = list(elements_by_cell.values())
    if any(isinstance(elements, dict) and elements for elements in values):
        return class_cells.infer_key_labels(gold, [list(elements_by_cell.get(cell, ())) for cell in cells])
    vectors = [elements for elements in values if len(elements) > 1 and _are_indicators(elements)]
    if 2 * len(vectors) > len(values) and any(len(set(vector)) < len(vector) for vector in vectors):
        return list(map(str, range(max(map(len, vectors))))), True
    names = {normalize_text(name) for elements in values for name in elements}
    if all(len(elements) < 2 for elements in values):
        _reject_other_separators(names)
    names_by_cell = {
        cell: list(elements) if _is_container(cell) else _split_joined_names(elements, names)
        for cell, elements in elements_by_cell.items()
    }
    labels = class_cells.infer_element_labels(gold, [names_by_cell.get(cell, ()) for cell in cells])
    return labels, labels == list(map(str, range(len(labels))))


def _is_container(cell: str) -> bool:
    return cell.lstrip().startswith(("[", "{", "(", "array(", "c("))


def _split_joined_names(elements: Elements, names: set[str]) -> list[str]:
    """Split each element that is only other `names` joined by a second separator."""
    result: list[str] = []
    for element in elements:
        pieces = re.split(f"[{SEPARATORS}]", element)
        result += pieces if names.issuperset(map(normalize_text, pieces)) else [element]
    return result


def _reject_other_separators(names: set[str]) -> None:
    """Reject `anger fear` or `anger+fear` beside `anger` and `fear`."""
    for name in sorted(names):
        words = re.findall(r"[^\s+/&#_:-]+", name)
        if len(words) > 1 and names.issuperset(words):
            raise InputError(
                f"{quote_value(name)} in the gold could be one class or several. Join classes with |, or "
                "list them all with --labels."
            )
