"""The scores of one run: every metric, the per-class scores and the confusion matrix.

Scores.from_predictions([0, 0, 1], [0, 1, 1], ["HOF", "NOT"]).macro_f1
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorer.runs.read_summary import ReadSummary
from scorer.task_types.class_metrics import CONFUSION_METRICS
from scorer.task_types.metric import ClassScores, Metric
from scorer.task_types.single_label_metrics import METRICS, ClassCounts, build_confusion_matrix
lazy from scorer.stats.score_tables import format_scores_html

# Stored results omit the descriptions of these metrics.
STANDARD_METRICS = {metric.name: metric.strip_functions() for metric in CONFUSION_METRICS}


@dataclass(frozen=True, eq=False)
class Scores:
    """`values` has the score of each of `metrics`, which is also an attribute: `scores.macro_f1`.

    `per_class` and `confusion` are empty for a task type without them. `per_class` has zeros for a label
    that is neither in the gold nor predicted. A track has only its mean, and each task's scores in `tasks`.
    `slices` has the scores of subsets of the items, by the slice's name.
    """

    values: dict[str, float]
    metrics: Mapping[str, Metric] = field(repr=False)
    item_count: int
    labels: tuple[str, ...] = ()
    confusion: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    per_class: dict[str, ClassScores] = field(default_factory=dict)
    tasks: Mapping[str, Scores] = field(default_factory=dict)
    slices: Mapping[str, Scores] = field(default_factory=dict)
    read: ReadSummary | None = None  # set by `scorer.score`

    def __getattr__(self, name: str) -> float:
        values = vars(self).get("values", {})  # absent while an instance is copied or unpickled
        if name not in values:
            raise AttributeError(f"Scores has no attribute {name!r}. Its metrics are: {', '.join(values)}.")
        return values[name]

    @classmethod
    def from_confusion(cls, confusion: ArrayLike, labels: Sequence[str]) -> Scores:
        matrix = np.array(confusion, dtype=np.int64)
        if matrix.shape != (len(labels), len(labels)):
            raise ValueError(f"confusion has shape {matrix.shape}, but there are {len(labels)} labels")
        counts = ClassCounts.from_confusion(matrix)
        values = {metric: float(counts.compute_metric(metric)) for metric in METRICS}
        per_class = counts.compute_class_scores(labels)
        return cls(values, STANDARD_METRICS, int(matrix.sum()), tuple(labels), matrix, per_class)

    @classmethod
    def from_predictions(cls, gold: ArrayLike, predictions: ArrayLike, labels: Sequence[str]) -> Scores:
        """Score single-label predictions. `Evaluator.score` scores any task type."""
        return cls.from_confusion(build_confusion_matrix(gold, predictions, len(labels)), labels)

    def drop_confusion(self) -> Scores:
        """Return a copy without the confusion matrix, whose size is the square of the class count."""
        return replace(self, confusion=np.zeros((0, 0), np.int64))

    def as_dict(self) -> dict[str, Any]:
        """The keys are stored in release snapshots and printed by `--json`. Empty parts are omitted."""
        parts = {
            "labels": list(self.labels),
            "per_class": {label: asdict(scores) for label, scores in self.per_class.items()},
            "confusion": self.confusion.tolist(),
            "tasks": {name: scores.as_dict() for name, scores in self.tasks.items()},
            "slices": {name: scores.as_dict() for name, scores in self.slices.items()},
            "read": self.read and self.read.as_dict(),
        }
        if self.metrics != STANDARD_METRICS:
            parts["items"] = self.item_count
            parts["metrics"] = {name: metric.as_dict() for name, metric in self.metrics.items()}
        return self.values | {key: value for key, value in parts.items() if value}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Scores:
        """The inverse of `as_dict`, except for `read`."""
        metrics = {name: Metric.from_dict(name, metric) for name, metric in data.get("metrics", {}).items()}
        if "items" not in data or (not metrics and "macro_f1" in data):
            metrics = STANDARD_METRICS
        rows = data.get("confusion", [])
        confusion = np.array(rows, np.int64).reshape(len(rows), len(rows))
        return cls(
            values={name: data[name] for name in metrics},
            metrics=metrics,
            item_count=data.get("items", int(confusion.sum())),
            labels=tuple(data.get("labels", ())),
            confusion=confusion,
            per_class={label: ClassScores(**scores) for label, scores in data.get("per_class", {}).items()},
            tasks={name: cls.from_dict(scores) for name, scores in data.get("tasks", {}).items()},
            slices={name: cls.from_dict(scores) for name, scores in data.get("slices", {}).items()},
        )

    def _repr_html_(self) -> str:
        """Notebooks call this to show the scores as tables."""
        return format_scores_html(self)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Scores):
            return NotImplemented
        fields = ("values", "labels", "per_class", "tasks")
        are_fields_equal = all(getattr(self, name) == getattr(other, name) for name in fields)
        return are_fields_equal and np.array_equal(self.confusion, other.confusion)
