"""What a board computes from its runs' predictions: intervals, and scores on a slice."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, groupby
from typing import Any

from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.models import Part, TaskRow
from leaderboard.storage.run_predictions import load_predictions
from leaderboard.storage.run_scores import PartRun, load_part_runs
from leaderboard.storage.split_scorer import score_defined_metrics
from leaderboard.storage.task_versions import load_split_scorer
from scorer.errors import InputError
from scorer.stats.evaluation import Evaluator
from scorer.task_types.metric import Interval, Targets

BATCH_SIZE = 10  # runs that share one draw of resampling weights


@dataclass(frozen=True)
class ScoredItems:
    """The items that a board is scored on. It is a cache key."""

    version: str
    split: str
    part: Part
    slice_name: str | None = None


def list_slice_evaluators(db: Session, task: TaskRow, split: str, part: Part) -> dict[str, Evaluator]:
    """Filter the result through `policy.visibility.filter_slices`."""
    if not task.summary.get("slices"):
        return {}
    slices = load_split_scorer(db, task.sha256, split).slices.get(part, {})
    return {name: evaluator for name, (_, evaluator) in slices.items()}


def compute_intervals(db: Session, items: ScoredItems, run_ids: Iterable[int]) -> dict[int, Interval]:
    """Map run ids to intervals of the official metric, equal to those that a release would give."""
    return _compute_cached(db, items, run_ids, _compute_intervals)


def compute_values(db: Session, items: ScoredItems, run_ids: Iterable[int]) -> dict[int, dict[str, float]]:
    return _compute_cached(db, items, run_ids, _compute_values)


def _compute_intervals(evaluator: Evaluator, runs: list[Targets]) -> Sequence[Interval | None]:
    try:
        return evaluator.compute_official_intervals(runs)
    except InputError:  # a custom metric failed for one of the runs, or is not installed
        return [None] if len(runs) == 1 else [_compute_intervals(evaluator, [run])[0] for run in runs]


def _compute_values(evaluator: Evaluator, runs: list[Targets]) -> list[dict[str, float]]:
    return [score_defined_metrics(evaluator, run).values for run in runs]


def _load_part_runs(db: Session, items: ScoredItems, run_ids: Sequence[int]) -> Iterator[tuple[int, PartRun]]:
    """On a slice, omit the runs whose predictions cannot be recovered."""
    scorer = load_split_scorer(db, items.version, items.split)
    if items.slice_name is None:
        yield from load_part_runs(db, run_ids, scorer, items.part)
        return
    indices, evaluator = scorer.slices[items.part][items.slice_name]
    for run_id, predictions in load_predictions(db, run_ids, scorer):
        if predictions is not None:
            yield run_id, PartRun(evaluator, predictions[indices])


def _create_cache() -> tuple[threading.Lock, dict[int, Any]]:
    return threading.Lock(), {}


def _compute_cached[T](
    db: Session,
    items: ScoredItems,
    run_ids: Iterable[int],
    compute: Callable[[Evaluator, list[Targets]], Sequence[T | None]],
) -> dict[int, T]:
    """Omit the runs for which `compute` gives None."""
    lock, cache = get_or_compute(db, compute.__name__, items, _create_cache, max_size=256)
    run_ids = list(run_ids)
    for batch in batched((run_id for run_id in run_ids if run_id not in cache), BATCH_SIZE, strict=False):
        with lock:  # or each of many simultaneous readers would compute the same rows
            part_runs = _load_part_runs(db, items, [run_id for run_id in batch if run_id not in cache])
            # An unrecoverable run has its own evaluator.
            for evaluator, group in groupby(part_runs, lambda pair: pair[1].evaluator):
                runs = {run_id: part_run.predictions for run_id, part_run in group}
                cache.update(zip(runs, compute(evaluator, list(runs.values())), strict=True))
    return {run_id: value for run_id in run_ids if (value := cache.get(run_id)) is not None}
