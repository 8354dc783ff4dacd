"""Score runs of any task type under resampled item weights, or with items swapped between runs."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scorer.stats.units import Units, UnitStatistics
from scorer.task_types.base import TaskType
from scorer.task_types.metric import AdditiveMetric, Targets, WeightedMetric, divide_or_zero

# Above this many items, a metric with an influence function is resampled through it.
MAX_EXACT_ITEMS = 150
_MAX_WEIGHTS_PER_CALL = 2**17  # keeps a weighted metric's arrays in the CPU cache

type _Function = Callable[[NDArray], NDArray]


class TaskResampler:
    """Scores `runs` of one task by `metrics`. Results have the shape (metrics, runs, resamples)."""

    def __init__(
        self,
        task_type: TaskType,
        gold: Targets,
        runs: Sequence[Targets],
        metrics: Sequence[AdditiveMetric | WeightedMetric],
        units: Units,
    ) -> None:
        self.metrics, self.units = metrics, units
        self._task_type, self._runs = task_type, runs
        # For each metric: its statistics, and its function of their sums.
        self._additive: list[tuple[UnitStatistics, _Function]] = []
        # For each metric that is resampled exactly: each run's function of item weights.
        self._weighted: dict[int, list[_Function]] = {}

        def collect_sums(run_sums: Iterable[NDArray]) -> UnitStatistics:
            return UnitStatistics(run_sums, len(runs), len(gold))

        statistics_by_function: dict[object, UnitStatistics] = {}  # metrics often share their statistics
        for index, metric in enumerate(metrics):
            if isinstance(metric, AdditiveMetric):
                key = metric.compute_statistics
                if key not in statistics_by_function:
                    function = key or task_type.compute_statistics
                    sums = (units.sum_items(function(gold, run)) for run in runs)
                    statistics_by_function[key] = collect_sums(sums)
                self._additive.append((statistics_by_function[key], metric.compute))
                continue
            if metric.is_slow or len(gold) <= MAX_EXACT_ITEMS:
                self._weighted[index] = [metric.prepare(gold, run) for run in runs]
            linearized = collect_sums(self._linearize(metric, gold, run) for run in runs)
            self._additive.append((linearized, _compute_mean))
        self.totals = [statistics.totals for statistics, _ in self._additive]
        self.scores = self._compute(self.totals)

    @property
    def swap_cost(self) -> int:
        costs = (metric.cost if isinstance(metric, AdditiveMetric) else 1 for metric in self.metrics)
        return sum(cost * len(totals) for cost, totals in zip(costs, self.totals, strict=True))

    @property
    def has_only_counts(self) -> bool:
        return all(statistics.has_only_counts for statistics, _ in self._additive)

    def compute_scores(self, weights: NDArray[np.uint8]) -> NDArray[np.float64]:
        """`weights` has the shape (shared units, resamples). An undefined score becomes the observed one."""
        weights = self.units.select_weights(weights)
        totals = {statistics: statistics.apply_weights(weights) for statistics in dict(self._additive)}
        scores = self._compute([totals[statistics] for statistics, _ in self._additive])
        for index, functions in self._weighted.items():
            float_weights = weights.astype(np.float64)
            scores[index] = [self._call_weighted(function, float_weights) for function in functions]
        return np.where(np.isfinite(scores) & (weights.max(axis=0) > 0), scores, self.scores)

    def compute_jackknife_scores(self, run_index: int) -> NDArray[np.float64]:
        """Return one run's scores without each unit in turn, in the shape (metrics, units)."""
        scores = self._compute(
            [
                statistics.totals[:, run_index] - statistics.values[:, run_index]
                for statistics, _ in self._additive
            ]
        )
        return np.where(np.isfinite(scores), scores, self.scores[:, run_index])

    def prepare_swaps(self, masks: NDArray[np.uint8], dtype: DTypeLike) -> Callable[[slice, slice], NDArray]:
        """Return a function that scores runs whose masked units are replaced by those of other runs.

        `masks` has the shape (shared units, swaps). Only the first metric is computed, from sums in `dtype`.
        """
        masks, (statistics, compute) = self.units.select_weights(masks), self._additive[0]
        swapped = statistics.apply_weights(masks, dtype)
        if statistics.has_only_counts:
            kept = statistics.totals.astype(dtype) - swapped
        else:  # subtraction would lose all precision beside an outlier
            kept = statistics.apply_weights(1 - masks, dtype)
        return lambda runs, other_runs: compute(kept[:, runs] + swapped[:, other_runs])

    def count_informative_items(self, metric_index: int, run_index: int) -> int:
        """Count the items with a nonzero statistic in one run: for recall, the positive ones.

        If items are grouped, the count of such units is a lower bound.
        """
        is_informative = self._additive[metric_index][0].values[:, run_index].any(axis=0)
        return len(self.units.indices) if is_informative.all() else max(int(is_informative.sum()), 1)

    def hash_units(self) -> NDArray[np.uint64]:
        """Hash each run's predictions by unit. The result has the shape (runs, shared units)."""
        hashes = np.zeros((len(self._runs), self.units.shared_count), np.uint64)
        indices = self.units.shared_indices[self.units.indices]
        # Distinct odd factors make a unit's hash depend on which of its items has which prediction.
        factors = 2 * np.arange(len(indices), dtype=np.uint64) + 1
        for run_hashes, run in zip(hashes, self._runs, strict=True):
            np.add.at(run_hashes, indices, self._task_type.hash_targets(run) * factors)
        return hashes

    def _compute(self, totals: Sequence[NDArray]) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):
            pairs = zip(self._additive, totals, strict=True)
            return np.array([compute(metric_totals) for (_, compute), metric_totals in pairs], np.float64)

    def _call_weighted(self, function: _Function, unit_weights: NDArray) -> NDArray:
        step = max(_MAX_WEIGHTS_PER_CALL // len(self.units.indices), 1)
        batches = (unit_weights[:, start : start + step] for start in range(0, unit_weights.shape[1], step))
        with np.errstate(all="ignore"):
            return np.concatenate([function(batch[self.units.indices]) for batch in batches])

    def _linearize(self, metric: WeightedMetric, gold: Targets, run: Targets) -> NDArray:
        """Return each unit's size and the sum of its pseudo-values, whose mean is the score."""
        sizes, function = self.units.sizes, metric.prepare(gold, run)
        score = function(np.ones((len(gold), 1)))[0]
        if metric.compute_influence:
            influence = self.units.sum_items(metric.compute_influence(gold, run)[:, None])[0]
        else:
            jackknife = self._call_weighted(function, 1 - np.eye(len(sizes)))
            influence = np.where(np.isfinite(jackknife), score - jackknife, 0) * (len(gold) - sizes)
        return np.array([sizes, influence + sizes * (score - influence.sum() / len(gold))])


class MeanResampler:
    """Scores runs by the mean of one metric of each task, for `compute_paired_p_values`."""

    def __init__(self, tasks: Sequence[TaskResampler]) -> None:
        self.tasks = tasks
        self.unit_count = tasks[0].units.shared_count
        self.swap_cost = sum(task.swap_cost for task in tasks)
        self.swap_width = max(task.swap_cost for task in tasks)
        self.scores = np.mean([task.scores[0] for task in tasks], axis=0)
        # Sums of real numbers depend on their order, by more than counts do.
        self.tolerances = 1e-10 * np.maximum(np.abs(self.scores[:, 0]), 1e-2)
        self.has_only_counts = all(task.has_only_counts for task in tasks)

    def compute_scores(self, weights: NDArray) -> NDArray:
        return np.mean([task.compute_scores(weights)[0] for task in self.tasks], axis=0)

    def prepare_swaps(self, masks: NDArray, dtype: DTypeLike) -> Callable[[slice, slice], NDArray]:
        first, *others = (task.prepare_swaps(masks, dtype) for task in self.tasks)

        def compute_swapped_scores(runs: slice, other_runs: slice) -> NDArray:
            with np.errstate(all="ignore"):
                scores = first(runs, other_runs).astype(np.float64, copy=False)
                if others:
                    scores = sum((function(runs, other_runs) for function in others), scores) / len(
                        self.tasks
                    )
            is_defined = np.isfinite(scores)
            return scores if is_defined.all() else np.where(is_defined, scores, self.scores[runs])

        return compute_swapped_scores

    def compute_min_p_values(self) -> NDArray | float:
        """Bound the p-values of runs that differ on k units by 2 / 2^k, as an exact randomization test does.

        Swapping influence values only approximates that test, and poorly if a few items change a lot.
        """
        if not any(isinstance(task.metrics[0], WeightedMetric) for task in self.tasks):
            return 0
        hashes = np.stack([task.hash_units() for task in self.tasks], axis=1)
        counts = np.array([(hashes != run_hashes).any(axis=1).sum(axis=1) for run_hashes in hashes])
        return np.minimum(0.5 ** (counts - 1), 1)


def _compute_mean(totals: NDArray) -> NDArray:
    return divide_or_zero(totals[1], totals[0])
