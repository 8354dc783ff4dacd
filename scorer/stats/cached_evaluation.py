"""An evaluator that computes each run's scores and official interval once.

A report needs them repeatedly: to rank a task, and for the mean of its track.
"""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import Unpack

from numpy.typing import NDArray

from scorer.stats.evaluation import Evaluator
from scorer.stats.resampling import ResamplingSettings
from scorer.stats.scores import Scores
from scorer.task_types.metric import Interval, Targets


class CachedEvaluator(Evaluator):
    """The cache is unbounded, so an instance must not outlive its report."""

    def select(self, selection: NDArray) -> Evaluator:
        return Evaluator(self.task_type, self.gold, self.metric_name, self.item_keys).select(selection)

    def score(self, predictions: Targets, *, allow_undefined: bool = False) -> Scores:
        if allow_undefined or len(predictions) != len(self.gold):
            return super().score(predictions, allow_undefined=allow_undefined)
        if (key := self._compute_key(predictions)) not in self._scores:
            self._scores[key] = super().score(predictions)
        return self._scores[key]

    def compute_official_score(self, predictions: Targets) -> float:
        scores = self._scores.get(self._compute_key(predictions))
        return scores.values[self.metric.name] if scores else super().compute_official_score(predictions)

    def compute_official_intervals(
        self, runs: Sequence[Targets], **settings: Unpack[ResamplingSettings]
    ) -> list[Interval]:
        intervals = self._intervals.setdefault(frozenset(settings.items()), {})
        keys = list(map(self._compute_key, runs))
        missing = {key: run for key, run in zip(keys, runs, strict=True) if key not in intervals}
        computed = super().compute_official_intervals(list(missing.values()), **settings)
        intervals.update(zip(missing, computed, strict=True))
        return [intervals[key] for key in keys]

    def _compute_key(self, predictions: Targets) -> bytes:
        return hashlib.sha256(self.task_type.pack_targets(predictions)).digest()

    @cached_property
    def _scores(self) -> dict[bytes, Scores]:
        return {}

    @cached_property
    def _intervals(self) -> dict[frozenset, dict[bytes, Interval]]:
        return {}
