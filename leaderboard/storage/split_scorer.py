"""Score predictions on the parts of one split: all items, the public part and the private part."""

import hashlib
import json
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from leaderboard.models import Part
from scorer.errors import InputError
from scorer.stats.evaluation import Evaluator
from scorer.stats.gold_scoring import build_slice_evaluators, build_task_evaluator
from scorer.stats.scores import Scores
from scorer.task import Task
from scorer.task.gold import Gold
from scorer.task.items import Items
from scorer.task_types.metric import AdditiveMetric, Targets, WeightedMetric

log = logging.getLogger(__name__)

# Each metric's value on each part. A custom metric is absent where it is undefined.
type PartValues = dict[Part, dict[str, float]]


class PartGold(NamedTuple):
    indices: NDArray[np.intp]  # of the part's items in the split
    evaluator: Evaluator


def score_defined_metrics(evaluator: Evaluator, predictions: Targets) -> Scores:
    """Omit a custom metric that is undefined, fails or is not installed.

    Its error may depend on hidden labels, so it must neither reject a run nor reach a team.
    """
    try:
        return evaluator.score(predictions, allow_undefined=True)
    except InputError as error:
        log.warning("A run has no value for its official metric. %s", error.summary)
        return replace(evaluator, metric_name=None).score(predictions, allow_undefined=True)


@dataclass(frozen=True)
class SplitScorer:
    """A split's items, and the evaluator of each non-empty part. Without `gold`, `parts` is empty."""

    items: Items
    parts: dict[Part, PartGold]
    gold: Gold | None = None
    is_official_only: bool = False

    @classmethod
    def from_task(cls, directory: Task, split: str) -> SplitScorer:
        if not directory.has_gold(split):
            return cls(directory.items(split), {})
        gold, parts = directory.gold(split), {}
        for part in Part if gold.parts is not None else [Part.ALL]:
            if len(indices := np.flatnonzero(gold.get_mask(part.scorer_part))):
                parts[part] = PartGold(indices, build_task_evaluator(gold, part.scorer_part))
        return cls(gold.items, parts, gold)

    @cached_property
    def reader_key(self) -> str:
        """A digest of the inputs of the reader, which a gold correction does not change. It is stored."""
        items = self.items
        settings = [items.task_type.name, items.labels, sorted(items.aliases.items()), items.by_order]
        inputs = [*settings, items.label_column, items.sibling_columns, items.ids, items.texts]
        return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]

    @cached_property
    def slices(self) -> dict[Part, dict[str, PartGold]]:
        """The slices that have items in each part. Filter them through leaderboard.policy.visibility."""
        return {
            part: {
                name: PartGold(indices, evaluator)
                for name, (evaluator, indices) in build_slice_evaluators(self.gold, part.scorer_part).items()
            }
            for part in self.parts
            if self.gold
        }

    def restrict_to_ranking(self, parts: Collection[Part]) -> SplitScorer:
        """Return a copy whose `compute_values` computes only the official metric, on `parts`."""
        selected = {part: gold for part, gold in self.parts.items() if part in parts}
        return replace(self, parts=selected, is_official_only=True)

    def compute_values(self, runs: Sequence[Targets]) -> list[PartValues]:
        """Return the metrics of each of `runs`, without per-class scores, confusion matrix or slices."""
        selections = [
            (evaluator, run if len(indices) == len(run) else run[indices])
            for indices, evaluator in self.parts.values()
            for run in runs
        ]
        if selections and self._built_in_metrics:
            rows = self._compute_batch(selections)
        else:
            rows = [score_defined_metrics(*selection).values for selection in selections]
        return [dict(zip(self.parts, rows[index :: len(runs)], strict=True)) for index in range(len(runs))]

    def score_part(self, predictions: Targets, part: Part, *, with_slices: bool = False) -> Scores:
        """`predictions` has a target for every item of the split."""
        indices, evaluator = self.parts[part]
        scores = score_defined_metrics(evaluator, predictions[indices])
        if not with_slices:
            return scores
        slices = self.slices[part].items()
        return replace(
            scores,
            slices={
                name: score_defined_metrics(subset, predictions[rows]) for name, (rows, subset) in slices
            },
        )

    def score_predictions(self, predictions: Targets) -> dict[Part, Scores]:
        return {part: self.score_part(predictions, part) for part in self.parts}

    @cached_property
    def _built_in_metrics(self) -> Sequence[AdditiveMetric | WeightedMetric]:
        """Empty if the official metric is a plug-in, which may fail or be undefined for a run."""
        metrics = self.items.task_type.metrics
        official = [metric for metric in metrics if self.gold and metric.name == self.gold.metric]
        return official if self.is_official_only or not official else metrics

    def _compute_batch(self, selections: Sequence[tuple[Evaluator, Targets]]) -> list[dict[str, float]]:
        """Compute each additive metric once for all `selections`, which is faster than `Evaluator.score`."""
        metrics, rows = self._built_in_metrics, []
        for evaluator, run in selections:
            get_totals = evaluator.prepare_totals(run)
            rows.append(
                [
                    get_totals(metric.compute_statistics)
                    if isinstance(metric, AdditiveMetric)
                    else evaluator.compute_score(metric, run, get_totals)
                    for metric in metrics
                ]
            )
        columns = {}
        for metric, column in zip(metrics, zip(*rows, strict=True), strict=True):
            # Each run's totals are contiguous, so NumPy sums them in the same order as for a single run.
            values = metric.compute(np.array(column).T) if isinstance(metric, AdditiveMetric) else column
            columns[metric.name] = np.clip(values, *metric.bounds).tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
