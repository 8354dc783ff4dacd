"""The single-label task type, and functions that normalize and validate labels."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, Problem
from scorer.messages import format_list, quote_value
from scorer.tables.normalization import normalize_text
from scorer.task_types.base import UNKNOWN, TargetColumns, TaskType
from scorer.task_types.class_metrics import CONFUSION_METRICS, build_class_statistics, compute_class_bounds
from scorer.task_types.metric import AdditiveMetric, ClassScores
from scorer.task_types.single_label_metrics import ClassCounts, build_confusion_matrix
lazy from scorer.tables.cells import parse_structured_cell
lazy from scorer.task_types.label_inference import infer_labels
lazy from scorer.task_types.label_problems import diagnose_labels

_FRACTION = re.compile(r"[-+]?(\d*[.,]\d*[1-9]\d*|\d([.,]\d+)?[eE]-\d+|[\d.,]+ ?%)")
# `[deleted]` and `[POS]` are labels, not lists.
_LIST_START = re.compile(r"""\s*\[\s*(["'\]]|-?\d|np\.)""")
_PLACEHOLDER = re.compile(r"to ?do|tb[acd]|fixme|\?+|nan|<na>|#n/a|#[a-z/0]+[!?]")


@dataclass(frozen=True)
class SingleLabel(TaskType):
    """A target is an index in `labels`.

    A gold that accepts several labels has the shape (items, labels), padded with UNKNOWN. A prediction is
    correct if it is any of them; otherwise the first one counts as the gold.
    """

    name = "single-label"
    run_format = "the name of one class."
    has_label_targets = True

    def __post_init__(self) -> None:
        for label in self.positive:
            if self.get_label_index(label) == UNKNOWN:
                raise InputError(f"--positive {quote_value(label)} is not a label. {self._describe_labels()}")

    @classmethod
    def infer(cls, gold: TargetColumns, labels: Sequence[str] | None = None) -> Self:
        if labels is None:
            return cls(tuple(infer_labels(gold)))
        check_labels(labels, {})
        return cls(tuple(labels))

    def is_target(self, cell: str) -> bool:
        return self._parse_cell(cell, is_gold=False) != [UNKNOWN]

    def parse(self, source: TargetColumns) -> tuple[NDArray[np.intp], list[Problem]]:
        distinct, inverse = source.factorized
        accepted = [self._parse_cell(cell, source.is_gold) for cell in distinct]
        width = max(map(len, accepted), default=1)
        padded = np.array([indices + [UNKNOWN] * (width - len(indices)) for indices in accepted], np.intp)
        targets = padded.reshape(-1, width)[inverse] if width > 1 else padded.reshape(-1)[inverse]
        if [UNKNOWN] in accepted:
            return targets, diagnose_labels(source, _get_first_labels(targets), self.labels)
        return targets, []

    def format(self, targets: NDArray) -> list[str]:
        values = self.to_python(targets)
        return [
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values
        ]

    def pack_targets(self, targets: NDArray) -> bytes:
        return targets.astype(self._packed_type).tobytes()

    def unpack_targets(self, content: bytes, item_count: int) -> NDArray[np.intp]:
        return np.frombuffer(content, self._packed_type).reshape(item_count).astype(np.intp)

    def to_python(self, targets: NDArray) -> list[Any]:
        """A target is its label, or the list of them if a gold accepts several."""
        if targets.ndim == 1:
            return [self.labels[index] for index in targets.tolist()]
        accepted = ([self.labels[index] for index in row if index != UNKNOWN] for row in targets.tolist())
        return [labels if len(labels) > 1 else labels[0] for labels in accepted]

    def make_sample_targets(self, item_count: int) -> NDArray[np.intp]:
        return np.zeros(item_count, np.intp)

    def are_equal(self, first: NDArray, second: NDArray) -> NDArray[np.bool_]:
        return first == second if first.ndim == second.ndim == 1 else super().are_equal(first, second)

    def get_strata(self, targets: NDArray) -> tuple[list[str], NDArray[np.bool_]]:
        return list(self.labels), _get_first_labels(targets)[:, None] == np.arange(len(self.labels))

    def summarize(self, targets: NDArray) -> dict[str, float]:
        counts = np.bincount(_get_first_labels(targets), minlength=len(self.labels))
        return dict(zip(self.labels, counts.tolist(), strict=True))

    @cached_property
    def metrics(self) -> Sequence[AdditiveMetric]:
        if not self.positive:
            return CONFUSION_METRICS
        indices = sorted(set(map(self.get_label_index, self.positive)))
        class_f1 = AdditiveMetric(
            "class_f1",
            "Class F1",
            signature_fields=(f"positive:{','.join(sorted(self.labels[index] for index in indices))}",),
            compute=lambda totals: ClassCounts.from_totals(totals).compute_f1().mean(axis=0),
            compute_statistics=partial(_count_classes, np.array(indices)),
            compute_extra_bounds=partial(compute_class_bounds, "macro_f1"),
        )
        return (*CONFUSION_METRICS, class_f1)

    def compute_statistics(self, gold: NDArray, predictions: NDArray) -> NDArray[np.bool_]:
        return _count_classes(np.arange(len(self.labels)), gold, predictions)

    def compute_totals(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        gold = _resolve_gold(gold, predictions)
        blocks = [(gold, gold == predictions), (predictions, None), (gold, None)]
        counts = [np.bincount(labels, weights, len(self.labels)) for labels, weights in blocks]
        return np.concatenate(counts, dtype=np.float64)

    def compute_class_scores(self, totals: NDArray) -> dict[str, ClassScores]:
        return ClassCounts.from_totals(totals).compute_class_scores(self.labels)

    def compute_confusion(self, gold: NDArray, predictions: NDArray) -> NDArray[np.int64]:
        return build_confusion_matrix(_resolve_gold(gold, predictions), predictions, len(self.labels))

    def compute_item_errors(self, gold: NDArray, predictions: NDArray) -> NDArray[np.float64]:
        return (_resolve_gold(gold, predictions) != predictions).astype(np.float64)

    def combine_runs(self, runs: Sequence[NDArray]) -> NDArray[np.intp]:
        """A tied vote goes to the label that the runs predict most overall."""
        votes = np.zeros((len(runs[0]), len(self.labels)), np.int32)
        for run in runs:
            votes[np.arange(len(run)), run] += 1
        labels_by_frequency = np.argsort(-votes.sum(axis=0), kind="stable")
        return labels_by_frequency[votes[:, labels_by_frequency].argmax(axis=1)]

    @cached_property
    def _packed_type(self) -> np.dtype:
        return np.min_scalar_type(len(self.labels) - 1).newbyteorder("<")

    def _parse_cell(self, cell: str, is_gold: bool) -> list[int]:
        """Only a gold may list several labels."""
        if (index := self.get_label_index(cell)) != UNKNOWN or "[" not in cell:
            return [index]
        indices = list(dict.fromkeys(map(self.get_label_index, split_label_list(cell))))
        is_valid = UNKNOWN not in indices and (len(indices) == 1 or (is_gold and 1 < len(indices) <= 100))
        return indices if is_valid else [UNKNOWN]

    def _describe_labels(self) -> str:
        return f"The labels are {format_list(map(quote_value, self.labels))}."


def split_label_list(cell: str) -> list[str]:
    """Return the elements of a list of labels, or else the cell itself."""
    try:
        values = parse_structured_cell(cell) if len(cell) < 10_000 and _LIST_START.match(cell) else None
    except ValueError:
        values = None
    return values if isinstance(values, list) and all(isinstance(v, str) for v in values) else [cell]


def get_label_indices(targets: Any) -> NDArray[np.intp]:
    """Return `targets` if they are one label index for each item, so that no other type is misread."""
    if isinstance(targets, np.ndarray) and targets.ndim == 1 and targets.dtype.kind in "iu":
        return targets
    raise InputError("This needs a single-label task with exactly one gold label for each item.")


def _get_first_labels(targets: NDArray) -> NDArray:
    return targets if targets.ndim == 1 else targets[:, 0]


def _resolve_gold(gold: NDArray, predictions: NDArray) -> NDArray:
    """Return one gold label for each item: the prediction if the gold accepts it, or else its first."""
    if gold.ndim == 1:
        return gold
    return np.where((gold == predictions[:, None]).any(axis=1), predictions, gold[:, 0])


def _count_classes(classes: NDArray, gold: NDArray, predictions: NDArray) -> NDArray[np.bool_]:
    return build_class_statistics(
        _resolve_gold(gold, predictions)[:, None] == classes, predictions[:, None] == classes
    )


def normalize_label(label: str) -> str:
    """Return the key by which labels are compared and fingerprinted."""
    return normalize_text(label)


def is_score(value: str) -> bool:
    """Return whether `value` is a probability or a logit, or a list of them."""
    value = value.strip()[:200]
    return bool(_FRACTION.fullmatch(value) or re.match(r"(tensor\(|\[)+\s*-?\d+\.\d", value))


def is_placeholder(label: str, row_fraction: float) -> bool:
    """Return whether `label` marks an unlabelled row or a formula error: TODO, #N/A.

    `row_fraction` is the fraction of the rows that have `label`. A frequent value is taken to be a class.
    """
    return row_fraction < 0.25 and bool(_PLACEHOLDER.fullmatch(normalize_label(label)))


def check_labels(labels: Sequence[str], aliases: Mapping[str, str]) -> None:
    """Raise InputError unless there are two or more `labels` and each spelling identifies one of them."""
    if len(labels) < 2 or not all(map(normalize_label, labels)):
        raise InputError(f"There must be at least two labels, none of them empty; got {list(labels)}.")
    check_label_spellings(labels, aliases)


def check_label_spellings(labels: Sequence[str], aliases: Mapping[str, str]) -> None:
    if len(set(labels)) < len(labels):
        raise InputError(f"The labels {list(labels)} name one label twice.")
    label_by_key: dict[str, str] = {}
    for spelling, label in [*zip(labels, labels, strict=True), *aliases.items()]:
        if label not in labels:
            raise InputError(f"The alias {spelling!r} stands for {label!r}, which is not a label.")
        if label_by_key.setdefault(normalize_label(spelling), label) != label:
            raise InputError(
                f"{spelling!r} would mean both {label_by_key[normalize_label(spelling)]!r} and {label!r}: "
                "labels and aliases must differ by more than case and spaces."
            )
