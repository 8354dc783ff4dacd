"""Score runs against a gold, with confidence intervals, for any task type and for tracks.

    evaluator = Evaluator(task_type, gold_targets, "spearman")
    evaluator.score(predictions).spearman, evaluator.compute_intervals(predictions)["spearman"]

`compare_runs` in `comparison.py` ranks and tests several runs with either class of this module.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import batched
from typing import Unpack

import numpy as np
from numpy.typing import NDArray

from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.stats.intervals import compute_confidence_intervals
from scorer.stats.resampling import (
    DEFAULT_LEVEL,
    DEFAULT_RESAMPLES,
    ItemSampler,
    ResamplingSettings,
    validate_resampling_settings,
)
from scorer.stats.scores import Scores
from scorer.task_types.base import TaskType
from scorer.task_types.class_metrics import ConfusionMetric
from scorer.task_types.metric import AdditiveMetric, Interval, Metric, Targets, WeightedMetric
lazy from scorer.stats import item_intervals
lazy from scorer.stats.item_resampling import MeanResampler, TaskResampler
lazy from scorer.stats.units import Units, assign_units

# The most units that are resampled. Grouping items adds an error of 1 / sqrt(2 * units) to a standard error.
_MAX_INTERVAL_UNITS = 1_000
_MAX_PAIRED_UNITS = 2_000
_MAX_SLOW_UNITS = 500
# Comparisons with more than this many runs × statistics × units get fewer units, to bound time and memory.
_MAX_UNIT_STATISTICS = 20_000_000
_MIN_PAIRED_UNITS = 250
_MAX_SLOW_RESAMPLES = 1_000
_MAX_BATCH_VALUES = 4_000_000  # bounds the memory of the runs whose intervals are computed together

type _TotalsFunction = Callable[[Callable[[Targets, Targets], NDArray] | None], NDArray]


class UndefinedMetricError(InputError):
    """A custom metric has no value for these items, as recall has none without positive items."""


def _limit_resamples(metrics: Iterable[Metric], resamples: int, level: float) -> int:
    limit = max(_MAX_SLOW_RESAMPLES, round(20 / (1 - level)))
    return min(resamples, limit) if any(metric.is_slow for metric in metrics) else resamples


@dataclass(frozen=True, eq=False)
class Evaluator:
    """One task's gold targets and official metric, by default the task type's first.

    `item_keys` has an integer that identifies each item, such as a hash of its id. It makes resampling
    independent of the row order, and pairs the items of a track's tasks. The default is the position.
    """

    task_type: TaskType
    gold: Targets
    metric_name: str | None = None
    item_keys: NDArray | None = None

    def __post_init__(self) -> None:
        if not len(self.gold):
            raise InputError("There are no items to score.")

    @cached_property
    def metric(self) -> AdditiveMetric | WeightedMetric:
        return self.task_type.get_metric(self.metric_name)

    @cached_property
    def metrics(self) -> dict[str, AdditiveMetric | WeightedMetric]:
        """The task type's metrics, and the official one if it is a plug-in."""
        return {metric.name: metric for metric in (*self.task_type.metrics, self.metric)}

    @property
    def labels(self) -> tuple[str, ...]:
        return self.task_type.labels

    @property
    def item_count(self) -> int:
        return len(self.gold)

    @property
    def keys(self) -> NDArray[np.uint64]:
        return np.asarray(np.arange(len(self.gold)) if self.item_keys is None else self.item_keys, np.uint64)

    def select(self, selection: NDArray) -> Evaluator:
        """Return the evaluator of the items in a mask or an array of indices, such as a part or a slice."""
        return replace(self, gold=self.gold[selection], item_keys=self.keys[selection])

    def score(self, predictions: Targets, *, allow_undefined: bool = False) -> Scores:
        """An undefined metric raises InputError. With `allow_undefined`, as for a slice, it is omitted."""
        if len(predictions) != len(self.gold):
            raise ValueError(f"predictions has {len(predictions)} items, but gold has {len(self.gold)}")
        compute_totals, values = self.prepare_totals(predictions), {}
        for name, metric in self.metrics.items():
            try:
                values[name] = self.compute_score(metric, predictions, compute_totals)
            except UndefinedMetricError:
                if not allow_undefined:
                    raise
        return Scores(
            values,
            {name: self.metrics[name].strip_functions() for name in values},
            self.item_count,
            self.labels,
            self.task_type.compute_confusion(self.gold, predictions),
            self.task_type.compute_class_scores(compute_totals(None)),
        )

    def compute_intervals(
        self,
        predictions: Targets,
        *,
        resamples: int = DEFAULT_RESAMPLES,
        seed: int = 0,
        level: float = DEFAULT_LEVEL,
        metrics: Iterable[str] | None = None,
    ) -> dict[str, Interval]:
        """Return the confidence interval of each of `metrics`, by default all. Each contains its score."""
        validate_resampling_settings(resamples, seed, level)
        selected = [self.metrics[name] for name in metrics or self.metrics]
        intervals = {}
        if names := [metric.name for metric in selected if isinstance(metric, ConfusionMetric)]:
            confusion = self.task_type.compute_confusion(self.gold, predictions)
            intervals = compute_confidence_intervals(
                confusion, resamples=resamples, seed=seed, level=level, metrics=names
            )
        remaining = [metric for metric in selected if metric.name not in intervals]
        for is_slow in (False, True):
            if group := [metric for metric in remaining if metric.is_slow == is_slow]:
                count = _limit_resamples(group, resamples, level)
                intervals |= self._resample_items([predictions], group, count, seed, level)[0]
        return {metric.name: intervals[metric.name] for metric in selected}

    def compute_official_intervals(
        self,
        runs: Sequence[Targets],
        *,
        resamples: int = DEFAULT_RESAMPLES,
        seed: int = 0,
        level: float = DEFAULT_LEVEL,
    ) -> list[Interval]:
        """Return what `compute_intervals` gives each run for the official metric, with shared resamples."""
        validate_resampling_settings(resamples, seed, level)
        name, resamples = self.metric.name, self.limit_resamples(resamples, level)
        if isinstance(self.metric, ConfusionMetric) or not runs:
            settings: ResamplingSettings = {"resamples": resamples, "seed": seed, "level": level}
            return [self.compute_intervals(run, **settings, metrics=[name])[name] for run in runs]
        run_size = self.count_statistics(runs[0]) * _MAX_INTERVAL_UNITS + resamples
        return [
            intervals[name]
            for batch in batched(runs, max(_MAX_BATCH_VALUES // run_size, 1), strict=False)
            for intervals in self._resample_items(batch, [self.metric], resamples, seed, level)
        ]

    def limit_resamples(self, resamples: int, level: float = DEFAULT_LEVEL) -> int:
        """Return how many resamples the official metric gets, which the signature records."""
        return _limit_resamples([self.metric], resamples, level)

    def compute_official_score(self, predictions: Targets) -> float:
        return self.compute_score(self.metric, predictions, self.prepare_totals(predictions))

    def draw_official_scores(
        self, runs: Sequence[Targets], units: Units, resamples: int, sampler: ItemSampler
    ) -> NDArray[np.float64]:
        """Return scores of shape (runs, resamples). `sampler` is not advanced, so tasks can share weights."""
        batch_size = max(_MAX_BATCH_VALUES // (self.count_statistics(runs[0]) * units.count), 1)
        scores = []
        for batch in batched(runs, batch_size, strict=False):
            resampler = TaskResampler(self.task_type, self.gold, batch, [self.metric], units)
            scores += [
                item_intervals.draw_resampled_scores(
                    resampler.compute_scores, units.shared_count, resamples, copy(sampler)
                )[0]
            ]
        return np.concatenate(scores)

    def hash_run(self, predictions: Targets) -> bytes:
        """Return bytes that are equal exactly for runs with equal predictions."""
        return self.task_type.hash_targets(predictions).tobytes()

    def build_resampler(self, runs: Sequence[Targets], sampler: ItemSampler) -> MeanResampler:
        return _build_mean_resampler([self], [runs], sampler)

    def count_statistics(self, predictions: Targets) -> int:
        """Return how many sums the official metric needs for one run."""
        if isinstance(self.metric, WeightedMetric):
            return 2
        function, first = self.metric.compute_statistics or self.task_type.compute_statistics, np.arange(1)
        return function(self.gold[first], predictions[first]).shape[1]

    def prepare_totals(self, predictions: Targets) -> _TotalsFunction:
        """Return a function that sums the result of a metric's `compute_statistics` once for all metrics."""
        totals: dict[object, NDArray] = {}

        def compute_totals(compute_statistics: Callable[[Targets, Targets], NDArray] | None) -> NDArray:
            if compute_statistics not in totals:
                totals[compute_statistics] = (
                    compute_statistics(self.gold, predictions).sum(0, np.float64)
                    if compute_statistics
                    else self.task_type.compute_totals(self.gold, predictions)
                )
            return totals[compute_statistics]

        return compute_totals

    def compute_score(
        self, metric: AdditiveMetric | WeightedMetric, predictions: Targets, compute_totals: _TotalsFunction
    ) -> float:
        if isinstance(metric, WeightedMetric):
            score = float(metric.prepare(self.gold, predictions)(np.ones((len(self.gold), 1)))[0])
        else:
            score = float(metric.compute(compute_totals(metric.compute_statistics)))
        low, high = metric.bounds
        if not math.isfinite(score):
            raise UndefinedMetricError(f"The metric {metric.name!r} is undefined for this run.")
        if not low - 1e-6 <= score <= high + 1e-6:
            raise InputError(f"The metric {metric.name!r} is outside its bounds, {low:g} to {high:g}.")
        return min(max(score, low), high)

    def _resample_items(
        self,
        runs: Sequence[Targets],
        metrics: Sequence[AdditiveMetric | WeightedMetric],
        resamples: int,
        seed: int,
        level: float,
    ) -> list[dict[str, Interval]]:
        sampler = ItemSampler(seed)
        max_units = _MAX_SLOW_UNITS if metrics[0].is_slow else _MAX_INTERVAL_UNITS
        (units,) = assign_units([self.keys], max_units, sampler)
        resampler = TaskResampler(self.task_type, self.gold, runs, metrics, units)
        resampled = item_intervals.draw_resampled_scores(
            resampler.compute_scores, units.count, resamples, sampler
        )

        def compute_scores(run: Targets) -> list[float]:
            if metrics == [self.metric]:
                return [self.compute_official_score(run)]
            compute_totals = self.prepare_totals(run)
            return [self.compute_score(metric, run, compute_totals) for metric in metrics]

        def compute_interval(index: int, run_index: int, score: float, jackknife: NDArray) -> Interval:
            metric, position = metrics[index], (index, run_index)
            bounds = [*item_intervals.compute_bootstrap_bounds(score, resampled[position], jackknife, level)]
            # A few degenerate resamples, such as those without a positive item, may still differ.
            if score in metric.bounds or bounds[1] - bounds[0] <= 1e-9 * abs(score):
                count = resampler.count_informative_items(*position)
                bounds += item_intervals.compute_constant_bounds(metric, score, count, level)
            if isinstance(metric, AdditiveMetric) and metric.compute_extra_bounds:
                bounds += metric.compute_extra_bounds(resampler.totals[index][:, run_index, 0], level)
            return item_intervals.build_interval(metric, score, bounds)

        intervals = []
        for run_index, run in enumerate(runs):
            scores, jackknife = compute_scores(run), resampler.compute_jackknife_scores(run_index)
            intervals.append(
                {
                    metric.name: compute_interval(index, run_index, scores[index], jackknife[index])
                    for index, metric in enumerate(metrics)
                }
            )
        return intervals


@dataclass(frozen=True, eq=False)
class TrackEvaluator:
    """The mean of the official metrics of several tasks. Its predictions map each task's name to targets.

    The mean has the name of the tasks' metric, or "mean" if they have different ones.

    Items with equal keys are paired. That is valid even where tasks reuse an id for unrelated items, but
    only the caller can count those, from their texts, as `distinct_item_count`.
    """

    tasks: Mapping[str, Evaluator]
    distinct_item_count: int | None = None
    labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        get_mean_metric([task.metric for task in self.tasks.values()])

    @cached_property
    def metric(self) -> Metric:
        return get_mean_metric([self.tasks[name].metric for name in sorted(self.tasks)])

    @cached_property
    def item_count(self) -> int:
        """An item that several tasks share counts once."""
        keys = [task.keys for task in self.tasks.values()]
        return self.distinct_item_count or len(np.unique(np.concatenate(keys)))

    def score(self, predictions: Mapping[str, Targets], *, allow_undefined: bool = False) -> Scores:
        tasks = {}
        for name, task in self.tasks.items():
            with prefix_errors(name):
                tasks[name] = task.score(predictions[name], allow_undefined=allow_undefined)
        values = [tasks[name].values.get(task.metric.name, math.nan) for name, task in self.tasks.items()]
        if math.isnan(mean := math.fsum(values) / len(values)):
            return Scores({}, {}, self.item_count, tasks=tasks)
        return Scores({self.metric.name: mean}, {self.metric.name: self.metric}, self.item_count, tasks=tasks)

    def compute_official_score(self, predictions: Mapping[str, Targets]) -> float:
        scores = []
        for name, task in self.tasks.items():
            with prefix_errors(name):
                scores.append(task.compute_official_score(predictions[name]))
        return math.fsum(scores) / len(scores)

    def compute_intervals(
        self,
        predictions: Mapping[str, Targets],
        *,
        metrics: Iterable[str] | None = None,
        **settings: Unpack[ResamplingSettings],
    ) -> dict[str, Interval]:
        """Return the interval of the mean, the only metric. `tasks[name]` gives each task's intervals."""
        return {self.metric.name: self.compute_official_intervals([predictions], **settings)[0]}

    def compute_official_intervals(
        self,
        runs: Sequence[Mapping[str, Targets]],
        *,
        resamples: int = DEFAULT_RESAMPLES,
        seed: int = 0,
        level: float = DEFAULT_LEVEL,
    ) -> list[Interval]:
        """Return the interval of each run's mean. No run's interval depends on the others."""
        validate_resampling_settings(resamples, seed, level)
        if not runs:
            return []
        sampler, names = ItemSampler(seed), sorted(self.tasks)
        tasks = [self.tasks[name] for name in names]
        task_units = _assign_paired_units(tasks, [[runs[0][name]] for name in names], sampler)
        count = self.limit_resamples(resamples, level)

        def compute_margins(scores: NDArray, resampled: NDArray) -> NDArray:
            bounds = item_intervals.compute_percentile_bounds(scores, np.sort(resampled), level)
            return np.maximum([scores - bounds[0], bounds[1] - scores], 0)

        # The joint resamples keep the pairing. Each task adds the variance by which its own interval is
        # wider than its resamples, because of rare classes, skew or a perfect score.
        task_scores, resampled_sums, excess = [], np.zeros((len(runs), count)), np.zeros((2, len(runs)))
        for name, task, units in zip(names, tasks, task_units, strict=True):
            task_runs = [run[name] for run in runs]
            with prefix_errors(name):
                task_scores.append(scores := np.array(list(map(task.compute_official_score, task_runs))))
            resampled = task.draw_official_scores(task_runs, units, count, sampler)
            resampled_sums += resampled
            intervals = task.compute_official_intervals(
                task_runs, resamples=resamples, seed=seed, level=level
            )
            excess += np.maximum(
                (np.transpose(intervals) - scores) ** 2 - compute_margins(scores, resampled) ** 2, 0
            )
        means = np.array([math.fsum(column) / len(tasks) for column in zip(*task_scores, strict=True)])
        margins = np.sqrt(compute_margins(means, resampled_sums / len(tasks)) ** 2 + excess / len(tasks) ** 2)
        return [
            item_intervals.build_interval(self.metric, mean, [mean - below, mean + above])
            for mean, below, above in zip(means.tolist(), *margins.tolist(), strict=True)
        ]

    def limit_resamples(self, resamples: int, level: float = DEFAULT_LEVEL) -> int:
        return _limit_resamples([task.metric for task in self.tasks.values()], resamples, level)

    def hash_run(self, predictions: Mapping[str, Targets]) -> bytes:
        return b"".join(self.tasks[name].hash_run(predictions[name]) for name in sorted(self.tasks))

    def build_resampler(self, runs: Sequence[Mapping[str, Targets]], sampler: ItemSampler) -> MeanResampler:
        names = sorted(self.tasks)
        task_runs = [[run[name] for run in runs] for name in names]
        return _build_mean_resampler([self.tasks[name] for name in names], task_runs, sampler)


def get_mean_metric(metrics: Sequence[Metric]) -> Metric:
    """Describe the mean of `metrics`, or raise InputError unless they share a direction."""
    if len({metric.higher_is_better for metric in metrics}) != 1:
        names = format_list(sorted({metric.name for metric in metrics}))
        raise InputError(f"A track's metrics must all be better when higher, or all when lower; got {names}.")
    first = metrics[0]
    is_uniform = all(metric.name == first.name for metric in metrics)
    low, high = (sum(metric.bounds[side] for metric in metrics) / len(metrics) for side in (0, 1))
    fields = first.signature_fields
    descriptions = [" ".join([metric.name, *metric.signature_fields]) for metric in metrics]
    if len(set(descriptions)) > 1:
        fields = (f"tasks:{';'.join(descriptions)}",)
    return Metric(
        first.name if is_uniform else "mean",
        f"Mean {first.inline_title}" if is_uniform else "Mean score",
        first.higher_is_better,
        (low, high),
        fields,
    )


def _assign_paired_units(
    tasks: Sequence[Evaluator], task_runs: Sequence[Sequence[Targets]], sampler: ItemSampler
) -> list[Units]:
    max_units = _MAX_SLOW_UNITS if any(task.metric.is_slow for task in tasks) else _MAX_PAIRED_UNITS
    width = sum(
        len(runs) * task.count_statistics(runs[0]) for task, runs in zip(tasks, task_runs, strict=True)
    )
    max_units = min(max_units, max(_MAX_UNIT_STATISTICS // width, _MIN_PAIRED_UNITS))
    return assign_units([task.keys for task in tasks], max_units, sampler)


def _build_mean_resampler(
    tasks: Sequence[Evaluator], task_runs: Sequence[Sequence[Targets]], sampler: ItemSampler
) -> MeanResampler:
    task_units = _assign_paired_units(tasks, task_runs, sampler)
    return MeanResampler(
        [
            TaskResampler(task.task_type, task.gold, runs, [task.metric], units)
            for task, runs, units in zip(tasks, task_runs, task_units, strict=True)
        ]
    )
