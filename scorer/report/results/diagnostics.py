"""Aggregate a run's predictions against the gold, for the plots and tables that suit its task type.

Like a confusion matrix, the aggregates hold no id or text, so a result may store and publish them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scorer.report.inputs import Entry, TaskData
from scorer.task_types.base import Highlight

SPAN_OUTCOMES = ("exact", "wrong_class", "wrong_boundaries", "missed", "spurious")
CALIBRATION_BIN_COUNT = 10
SCATTER_STEP_COUNT = 40

# The gold value, the predicted value and the number of observations that the point stands for.
type Point = tuple[float, float, int]


@dataclass(frozen=True)
class Diagnostics:
    """A field is empty unless the task type supplies its data. The field names are stored as keys."""

    scatter: tuple[Point, ...] = ()
    calibration: tuple[Point, ...] = ()
    span_outcomes: Mapping[str, int] = field(default_factory=dict)

    @property
    def calibration_error(self) -> float:
        """The expected calibration error: the weighted mean distance of the bins from the diagonal."""
        gold, predicted, counts = np.transpose(self.calibration)
        return float(np.average(np.abs(gold - predicted), weights=counts))

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if value}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Diagnostics:
        scatter, calibration = (tuple(map(tuple, data.get(key, ()))) for key in ("scatter", "calibration"))
        return cls(scatter, calibration, dict(data.get("span_outcomes", {})))


def compute_diagnostics(task: TaskData, entries: Sequence[Entry]) -> dict[str, Diagnostics]:
    """Return the diagnostics by entry key; none if the task type supplies no data for them."""
    task_type, gold = task.task_type, task.scored_gold
    numbers, probabilities = task_type.get_numbers(gold), task_type.get_probabilities(gold)
    highlights = task_type.get_highlights(gold)
    diagnostics = {}
    for entry in entries:
        run = task.select_scored(entry.predictions)
        fields: dict[str, Any] = {}
        if numbers is not None:
            fields["scatter"] = _bin_numbers(numbers, np.asarray(task_type.get_numbers(run)))
        if probabilities is not None:
            predicted = np.asarray(task_type.get_probabilities(run))
            fields["calibration"] = _bin_probabilities(probabilities.ravel(), predicted.ravel())
        if highlights is not None:
            fields["span_outcomes"] = _count_outcomes(highlights, task_type.get_highlights(run) or [])
        if fields:
            diagnostics[entry.key] = Diagnostics(**fields)
    return diagnostics


def _bin_numbers(gold: NDArray, predicted: NDArray) -> tuple[Point, ...]:
    """Round both values to a grid over their own range, and count the items at each grid point."""
    grids, indices = [], []
    for values in (gold, predicted):
        low, high = float(values.min()), float(values.max())
        grids.append(np.linspace(low, high, SCATTER_STEP_COUNT + 1))
        indices.append(np.rint((values - low) / (high - low or 1) * SCATTER_STEP_COUNT).astype(int))
    cells, counts = np.unique(indices[0] * (SCATTER_STEP_COUNT + 1) + indices[1], return_counts=True)
    rows, columns = np.divmod(cells, SCATTER_STEP_COUNT + 1)
    return tuple(zip(grids[0][rows].tolist(), grids[1][columns].tolist(), counts.tolist(), strict=True))


def _bin_probabilities(gold: NDArray, predicted: NDArray) -> tuple[Point, ...]:
    """Return the mean of both probabilities in each non-empty bin of the predicted probability."""
    # The offset keeps 0.3 in one bin, whether it was written as such or computed as 1 - 0.7.
    bins = np.clip((predicted * CALIBRATION_BIN_COUNT + 1e-9).astype(int), 0, CALIBRATION_BIN_COUNT - 1)
    masks = (bins == index for index in np.unique(bins))
    return tuple((float(gold[mask].mean()), float(predicted[mask].mean()), int(mask.sum())) for mask in masks)


def _count_outcomes(gold: Sequence[list[Highlight]], run: Sequence[list[Highlight]]) -> dict[str, int]:
    """Count each gold span under its closest match. A predicted span is spurious if it overlaps none."""
    counts = dict.fromkeys(SPAN_OUTCOMES, 0)
    for gold_spans, predicted_spans in zip(gold, run, strict=True):
        if gold_spans == predicted_spans:
            counts["exact"] += len(gold_spans)
            continue
        exact_spans, ranges = set(predicted_spans), {span[:2] for span in predicted_spans}
        for span in gold_spans:
            if span[:2] in ranges:
                counts["exact" if span in exact_spans else "wrong_class"] += 1
            else:
                counts["wrong_boundaries" if _has_overlap(span, predicted_spans) else "missed"] += 1
        counts["spurious"] += sum(not _has_overlap(span, gold_spans) for span in predicted_spans)
    return counts


def _has_overlap(span: Highlight, others: Sequence[Highlight]) -> bool:
    return any(start < span[1] and span[0] < end for start, end, _ in others)
