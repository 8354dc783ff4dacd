"""Rank runs, with confidence intervals and paired significance tests.

    comparison = compare_runs(Evaluator(task_type, gold), {"svm": svm, "bert": bert})
    comparison.best.name, comparison.p_value("svm", "bert"), comparison["svm"].rank_interval

Results depend on the gold, the predictions and the settings, and not on the runs' names, their order
or duplicates among them.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scorer.errors import InputError, prefix_errors
from scorer.stats.evaluation import Evaluator, TrackEvaluator
from scorer.stats.intervals import compute_confidence_intervals
from scorer.stats.ranking import compute_ranks
from scorer.stats.resampling import (
    DEFAULT_LEVEL,
    DEFAULT_RESAMPLES,
    ItemSampler,
    ResamplingSettings,
    validate_resampling_settings,
)
from scorer.stats.scores import STANDARD_METRICS, Scores
from scorer.stats.signature import format_signature
from scorer.stats.significance import compute_paired_p_values
from scorer.task_types.class_metrics import ConfusionMetric
from scorer.task_types.metric import Interval, Metric, Targets
from scorer.task_types.single_label import SingleLabel
lazy from scorer.stats.paired_counts import PairedCounts  # imports SciPy

MAX_RUNS = 5_000


@dataclass(frozen=True)
class RankedRun:
    """One row of a ranking. A baseline is tested like any run, but has no rank and affects no rank."""

    name: str
    baseline: bool
    rank: int | None
    rank_interval: tuple[int, int] | None
    score: float
    interval: tuple[float, float]
    p_value_vs_best: float | None
    indistinguishable_from_best: bool
    scores: Scores

    def as_dict(self) -> dict[str, Any]:
        """The keys are stored in release snapshots and printed by `--format json`."""
        return {
            "name": self.name,
            "baseline": self.baseline,
            "rank": self.rank,
            "rank_interval": self.rank_interval and list(self.rank_interval),
            "score": self.score,
            "interval": list(self.interval),
            "p_value_vs_best": self.p_value_vs_best,
            "indistinguishable_from_best": self.indistinguishable_from_best,
            "scores": self.scores.as_dict(),
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> RankedRun:
        return cls(
            name=data["name"],
            baseline=data["baseline"],
            rank=data["rank"],
            rank_interval=data["rank_interval"] and tuple(data["rank_interval"]),
            score=data["score"],
            interval=tuple(data["interval"]),
            p_value_vs_best=data["p_value_vs_best"],
            indistinguishable_from_best=data["indistinguishable_from_best"],
            scores=Scores.from_dict(data["scores"]),
        )


@dataclass(frozen=True)
class Comparison:
    """`runs` is sorted best first, and the rows and columns of `p_values` are in that order.

    `p_values` is empty in the result of `extend_ranking`, which runs no tests.
    """

    metric_info: Metric  # its title, direction and bounds
    labels: tuple[str, ...]
    item_count: int
    resamples: int
    seed: int
    level: float
    signature: str
    runs: tuple[RankedRun, ...]
    p_values: tuple[tuple[float, ...], ...]
    parent_family: str = ""  # set by `select_runs`, whose p-values are corrected for more pairs than it has

    def __getitem__(self, name: str) -> RankedRun:
        return self.runs[self._index_by_name[name]]

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {run.name: index for index, run in enumerate(self.runs)}

    @property
    def metric(self) -> str:
        return self.metric_info.name

    @property
    def alpha(self) -> float:
        return round(1 - self.level, 12)

    @property
    def settings(self) -> ResamplingSettings:
        return {"resamples": self.resamples, "seed": self.seed, "level": self.level}

    @property
    def best(self) -> RankedRun | None:
        return next((run for run in self.runs if run.rank == 1), None)

    @property
    def family(self) -> str:
        """A description of the family of comparisons that the p-values are corrected for."""
        if self.parent_family:
            return self.parent_family
        count = len(self.p_values)
        if count < 2:
            return "no pairs"
        pairs = "the one pair" if count == 2 else f"all {count * (count - 1) // 2:,} pairs"
        baselines = ", baselines included" if any(run.baseline for run in self.runs) else ""
        return f"{pairs} of the {count:,} runs{baselines}"

    def p_value(self, one: str, other: str) -> float:
        return self.p_values[self._index_by_name[one]][self._index_by_name[other]]

    def is_significant(self, first: str, second: str) -> bool:
        return self.p_value(first, second) <= self.alpha

    def as_dict(self) -> dict[str, Any]:
        is_standard = self.metric_info == STANDARD_METRICS.get(self.metric)
        return {
            "metric": self.metric,
            **({} if is_standard else {"metric_info": self.metric_info.as_dict()}),
            "labels": list(self.labels),
            "items": self.item_count,
            "resamples": self.resamples,
            "seed": self.seed,
            "level": self.level,
            "signature": self.signature,
            "test": "paired bootstrap and randomization, two-sided, step-down max-T",
            "family": self.family,
            "runs": [run.as_dict() for run in self.runs],
            "p_values": [list(row) for row in self.p_values],
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Comparison:
        name, info = data["metric"], data.get("metric_info")
        return cls(
            metric_info=Metric.from_dict(name, info) if info else STANDARD_METRICS[name],
            labels=tuple(data["labels"]),
            item_count=data["items"],
            resamples=data["resamples"],
            seed=data["seed"],
            level=data["level"],
            signature=data["signature"],
            runs=tuple(map(RankedRun.from_dict, data["runs"])),
            p_values=tuple(map(tuple, data["p_values"])),
        )


def compare_predictions(
    gold: ArrayLike,
    runs: Mapping[str, NDArray],
    labels: Sequence[str],
    metric: str = "macro_f1",
    **options: Any,
) -> Comparison:
    """Call `compare_runs` with its `options` on single-label runs, given as label indices."""
    return compare_runs(Evaluator(SingleLabel(tuple(labels)), np.asarray(gold), metric), runs, **options)


def compare_runs(
    evaluator: Evaluator | TrackEvaluator,
    runs: Mapping[str, Targets],
    *,
    resamples: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    level: float = DEFAULT_LEVEL,
    fingerprint: str | None = None,
    baselines: Collection[str] = (),
) -> Comparison:
    """Rank `runs` by the official metric of `evaluator`, and test all pairs as one family."""
    validate_resampling_settings(resamples, seed, level)
    if len(runs) > MAX_RUNS:
        raise InputError(f"At most {MAX_RUNS:,} runs can be compared at once; got {len(runs):,}.")
    metric, resamples = evaluator.metric, evaluator.limit_resamples(resamples, level)
    scores = _score_runs(evaluator, runs)
    names, p_values = _test_pairs(evaluator, runs, scores, resamples, seed)
    intervals = _compute_intervals(evaluator, runs, {"resamples": resamples, "seed": seed, "level": level})
    empty = Comparison(
        metric_info=metric.strip_functions(),
        labels=evaluator.labels,
        item_count=evaluator.item_count,
        resamples=resamples,
        seed=seed,
        level=level,
        signature=format_signature(
            metric, fingerprint=fingerprint, resamples=resamples, seed=seed, level=level
        ),
        runs=(),
        p_values=(),
    )
    rows = [_build_row(name, metric.name, scores[name], intervals[name], name in baselines) for name in names]
    return rank_tested_runs(empty, rows, p_values)


def rank_tested_runs(comparison: Comparison, rows: Sequence[RankedRun], p_values: NDArray) -> Comparison:
    """Return `comparison` with `rows`, which are sorted best first, and the ranks that `p_values` imply."""
    values = np.array([comparison.metric_info.sign * row.score for row in rows])
    is_ranked = np.array([not row.baseline for row in rows], bool)
    ranks = np.zeros(len(rows), int)
    ranks[is_ranked] = compute_ranks(values[is_ranked].tolist())
    is_significant = (p_values <= comparison.alpha) & is_ranked
    best_ranks = 1 + (is_significant & (values > values[:, None])).sum(axis=1)
    worst_ranks = is_ranked.sum() - (is_significant & (values < values[:, None])).sum(axis=1)
    runs = []
    for index, row in enumerate(rows):
        p_value = max(p_values[index, ranks == 1].tolist(), default=None)
        run = replace(
            row,
            rank=int(ranks[index]) or None,
            rank_interval=None if row.baseline else (int(best_ranks[index]), int(worst_ranks[index])),
            p_value_vs_best=p_value,
            indistinguishable_from_best=p_value is not None and p_value > comparison.alpha,
        )
        runs.append(run)
    return replace(comparison, runs=tuple(runs), p_values=tuple(map(tuple, p_values.tolist())))


def select_runs(tested: Comparison, names: Collection[str]) -> Comparison:
    """Rank only the runs in `names` and the baselines. Each pair keeps its p-value."""
    indices = np.flatnonzero([run.baseline or run.name in names for run in tested.runs])
    p_values = np.reshape(tested.p_values, (len(tested.runs),) * 2)[np.ix_(indices, indices)]
    rows = [tested.runs[index] for index in indices]
    return rank_tested_runs(replace(tested, parent_family=tested.family), rows, p_values)


def extend_ranking(
    official: Comparison,
    other_runs: Mapping[str, Scores],
    intervals: Mapping[str, Interval] | None = None,
) -> Comparison:
    """Insert `other_runs` into the ranking of `official`, with intervals but without tests.

    The official runs keep their p-values against the best, so no pair is tested twice. Without
    `intervals`, each run's interval comes from its confusion matrix, which suits only the standard metrics.
    """
    if not other_runs:
        return official
    metric, sign, rows = official.metric, official.metric_info.sign, list(official.runs)
    if intervals is None and any(scores.metrics != STANDARD_METRICS for scores in other_runs.values()):
        raise ValueError(f"intervals are required for the metric {metric!r}; use add_untested_runs")
    for name, scores in sorted(other_runs.items(), key=lambda run: (run[1].confusion.tobytes(), run[0])):
        interval = (
            intervals[name]
            if intervals
            else compute_confidence_intervals(scores.confusion, **official.settings, metrics=[metric])[metric]
        )
        rows.append(_build_row(name, metric, scores, interval))
    order = np.argsort(compute_ranks([sign * row.score for row in rows]), kind="stable")
    rows = [rows[index] for index in order]
    ranks = iter(compute_ranks([sign * row.score for row in rows if not row.baseline]))
    rows = [row if row.baseline else replace(row, rank=next(ranks), rank_interval=None) for row in rows]
    return replace(official, runs=tuple(rows), p_values=())


def add_untested_runs(
    official: Comparison, evaluator: Evaluator | TrackEvaluator, runs: Mapping[str, Targets]
) -> Comparison:
    """Score `runs` of any task type with `evaluator`, and pass them to `extend_ranking`."""
    scores = _score_runs(evaluator, runs)
    return extend_ranking(official, scores, _compute_intervals(evaluator, runs, official.settings))


def _build_row(
    name: str, metric: str, scores: Scores, interval: Interval, is_baseline: bool = False
) -> RankedRun:
    return RankedRun(name, is_baseline, None, None, scores.values[metric], interval, None, False, scores)


def _compute_intervals(
    evaluator: Evaluator | TrackEvaluator, runs: Mapping[str, Targets], settings: ResamplingSettings
) -> dict[str, Interval]:
    return dict(zip(runs, evaluator.compute_official_intervals(list(runs.values()), **settings), strict=True))


def _score_runs(evaluator: Evaluator | TrackEvaluator, runs: Mapping[str, Targets]) -> dict[str, Scores]:
    scores = {}
    for name, run in runs.items():
        with prefix_errors(name):
            scores[name] = evaluator.score(run)
    return scores


def _test_pairs(
    evaluator: Evaluator | TrackEvaluator,
    runs: Mapping[str, Targets],
    scores: Mapping[str, Scores],
    resamples: int,
    seed: int,
) -> tuple[list[str], NDArray[np.float64]]:
    """Return the run names, best first, and the matrix of p-values in that order."""
    metric = evaluator.metric
    values = [metric.sign * scores[name].values[metric.name] for name in runs]
    ranks = dict(zip(runs, compute_ranks(values), strict=True))
    rank_counts = Counter(ranks.values())
    tied_names = [name for name in runs if rank_counts[ranks[name]] > 1]
    # Sort tied runs by content and drop duplicates, so that neither order nor repetition affects a sample.
    if isinstance(evaluator, Evaluator) and isinstance(metric, ConfusionMetric) and evaluator.gold.ndim == 1:
        label_map, used_labels = _sort_labels(evaluator.labels, scores.values())
        gold, runs = label_map[evaluator.gold], {name: label_map[run] for name, run in runs.items()}
        cells = np.ix_(used_labels, used_labels)
        contents = {
            name: scores[name].confusion[cells].tobytes() + runs[name].tobytes() for name in tied_names
        }
        test_runs = partial(_test_label_runs, gold, len(used_labels), metric.name)
    else:
        contents = {name: evaluator.hash_run(runs[name]) for name in tied_names}
        test_runs = partial(_test_runs, evaluator)
    keys = {name: (ranks[name], contents.get(name, b"")) for name in runs}
    names = sorted(runs, key=lambda name: (keys[name], name))
    distinct = {keys[name]: runs[name] for name in names}
    if len(distinct) < 2:
        return names, np.ones((len(names), len(names)))
    p_values = test_runs(list(distinct.values()), resamples=resamples, sampler=ItemSampler(seed))
    index_by_key = {key: index for index, key in enumerate(distinct)}
    rows = [index_by_key[keys[name]] for name in names]
    return names, p_values[np.ix_(rows, rows)].round(6)


def _test_label_runs(
    gold: NDArray,
    label_count: int,
    metric: str,
    runs: Sequence[NDArray],
    *,
    resamples: int,
    sampler: ItemSampler,
) -> NDArray[np.float64]:
    return compute_paired_p_values(PairedCounts(gold, runs, label_count, metric, sampler), resamples, sampler)


def _test_runs(
    evaluator: Evaluator | TrackEvaluator, runs: Sequence[Targets], *, resamples: int, sampler: ItemSampler
) -> NDArray[np.float64]:
    resampler = evaluator.build_resampler(runs, sampler)
    return np.maximum(
        compute_paired_p_values(resampler, resamples, sampler), resampler.compute_min_p_values()
    )


def _sort_labels(labels: Sequence[str], scores: Iterable[Scores]) -> tuple[NDArray, list[int]]:
    """Return a map to the alphabetical order of the labels that occur, and their indices in that order."""
    occurrences = sum((run.confusion.sum(0) + run.confusion.sum(1) for run in scores), np.zeros(len(labels)))
    used_labels = sorted(np.flatnonzero(occurrences).tolist(), key=lambda index: labels[index])
    label_map = np.zeros(len(labels), np.min_scalar_type(len(labels)))
    label_map[used_labels] = np.arange(len(used_labels))
    return label_map, used_labels
