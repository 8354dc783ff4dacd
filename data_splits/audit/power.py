"""Estimate the smallest score difference that a test set can show to be significant."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from data_splits.audit.audited_task import AuditedSplit, AuditedTask
from data_splits.audit.findings import Finding
from data_splits.hashing import Mask, hash_texts, mix_bits
from scorer.messages import format_count
from scorer.stats.evaluation import Evaluator
from scorer.stats.intervals import compute_confidence_intervals
from scorer.task_types.class_metrics import ConfusionMetric
from scorer.task_types.metric import Interval, Metric

# The two simulated systems each predict this share of the items correctly and sample the rest from the class
# distribution (F1 0.8 on two balanced classes). Their scores have this correlation.
_KNOWN_SHARE = 0.6
_CORRELATION = 0.5
_ONE_DEVIATION = NormalDist().cdf(1) - NormalDist().cdf(-1)


def report_smallest_difference(split: AuditedSplit, task: AuditedTask) -> tuple[float, Finding]:
    metrics, name = task.original.info.bound_type.metrics, task.original.info.metric
    # A plug-in may be slow, or not installed here, so the type's default metric stands in for it.
    metric = next((each for each in metrics if each.name == name), metrics[0])
    if isinstance(metric, ConfusionMetric) and not metric.name.endswith("f1"):
        metric = metrics[0]
    is_private = split.select_part("private")
    difference = _estimate_for_items(split, task, split.scored, metric)
    message = (
        f"With {format_count(int(split.scored.sum()), f'{split.name} item')}, the smallest statistically "
        f"significant difference in {metric.inline_title} is about {difference:.3f}"
    )
    if 0 < is_private.sum() < split.scored.sum():
        message += f" ({_estimate_for_items(split, task, is_private, metric):.3f} on the private part)"
    return difference, Finding("note", "smallest_difference", (task.name,), message + ".", split.name)


def _estimate_for_items(split: AuditedSplit, task: AuditedTask, selected: Mask, metric: Metric) -> float:
    assert split.classes is not None and split.items.labels is not None
    if isinstance(metric, ConfusionMetric):
        return estimate_smallest_difference(np.bincount(split.classes[selected]), metric.name)
    task_type = task.original.info.bound_type
    gold = task_type.parse_cells(split.items.labels, split.items.texts)[selected]
    # Where the simulated system does not know an item, it predicts the target of a random one.
    keys = hash_texts(split.items.ids)[selected]
    is_known = keys % np.uint64(1000) < 1000 * _KNOWN_SHARE
    guesses = (mix_bits(keys) % np.uint64(len(keys))).astype(np.intp)
    predictions = gold[np.where(is_known, np.arange(len(keys)), guesses)]
    if task_type.has_numeric_targets and task_type.labels:
        # Unlike a gold, a real system gives no class probability 0, which would dominate the cross-entropy.
        predictions = task_type.combine_runs([predictions] * 4 + [task_type.make_sample_targets(len(keys))])
    evaluator = Evaluator(task_type, gold, metric.name)
    intervals = evaluator.compute_intervals(
        predictions, resamples=2000, level=_ONE_DEVIATION, metrics=[metric.name]
    )
    return _get_critical_difference(intervals[metric.name])


def _get_critical_difference(interval: Interval) -> float:
    """`interval` spans one standard error on each side of one system's score."""
    low, high = interval
    return NormalDist().inv_cdf(0.975) * (high - low) / 2 * (2 * (1 - _CORRELATION)) ** 0.5


def estimate_smallest_difference(sizes: ArrayLike, metric: str = "macro_f1") -> float:
    """Return the score difference between two typical systems at which a paired test reaches p < 0.05."""
    counts = np.array([size for size in np.asarray(sizes) if size], float)
    expected = _KNOWN_SHARE * np.diag(counts) + (1 - _KNOWN_SHARE) * np.outer(counts, counts) / counts.sum()
    is_diagonal = np.eye(len(counts), dtype=bool)
    confusion = np.zeros(expected.shape)
    for cells in (is_diagonal, ~is_diagonal):
        # Rounding the cumulative sum preserves the total, however small each cell is.
        confusion[cells] = np.diff(np.rint(np.cumsum(expected[cells])), prepend=0)
    intervals = compute_confidence_intervals(confusion, resamples=2000, level=_ONE_DEVIATION)
    difference = _get_critical_difference(intervals[metric])
    # No exact test reaches p < 0.05 unless the systems differ on six items.
    return min(1.0, max(difference, 6 / float(counts.sum())))
