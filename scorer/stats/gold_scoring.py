"""Connect a `Gold` or `TrackGold`, and the runs that were read for it, to the evaluators."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from scorer.errors import InputError, prefix_errors
from scorer.stats.evaluation import Evaluator, TrackEvaluator
from scorer.stats.scores import Scores
from scorer.task.gold import Gold, TrackGold


def build_evaluator(
    gold: Gold | TrackGold, part: str | None = None, metric: str | None = None
) -> Evaluator | TrackEvaluator:
    """Return the evaluator of the scored items of `part`. `metric` overrides the official metric."""
    if isinstance(gold, Gold):
        return build_task_evaluator(gold, part, metric)
    evaluators = {}
    for name, task_gold in gold.golds.items():
        with prefix_errors(name):
            evaluators[name] = build_task_evaluator(task_gold, part, metric)
    if any(items.texts is None for items in gold.items.values()):
        return TrackEvaluator(evaluators)
    # Tasks may reuse an id for different texts.
    distinct_items: set[tuple[str, str]] = set()
    for task in gold.golds.values():
        distinct_items.update(
            compress(zip(task.items.ids, task.items.texts or (), strict=True), task.get_mask(part))
        )
    return TrackEvaluator(evaluators, distinct_item_count=len(distinct_items))


def build_task_evaluator(gold: Gold, part: str | None = None, metric: str | None = None) -> Evaluator:
    mask = gold.get_mask(part)
    if not mask.any():
        raise InputError(f"There are no {part or 'scored'} items.")
    if mask.all():
        return Evaluator(
            gold.items.task_type, gold.targets, metric or gold.metric, gold.items.index.normalized_hashes
        )
    return _build_evaluator(gold, mask, metric)


def _build_evaluator(gold: Gold, selection: np.ndarray, metric: str | None) -> Evaluator:
    keys = gold.items.index.normalized_hashes[selection]
    return Evaluator(gold.items.task_type, gold.targets[selection], metric or gold.metric, keys)


def select_predictions(gold: Gold | TrackGold, run: Any, part: str | None = None) -> Any:
    """Return the predictions that `build_evaluator(gold, part)` takes. A track's `run` has a Run by task."""
    if isinstance(gold, Gold):
        mask = gold.get_mask(part)
        return run.targets if mask.all() else run.targets[mask]
    return {name: select_predictions(task_gold, run[name], part) for name, task_gold in gold.golds.items()}


def build_slice_evaluators(
    gold: Gold, part: str | None = None, metric: str | None = None
) -> dict[str, tuple[Evaluator, np.ndarray]]:
    """Return the evaluator and the item indices of each slice that has scored items in `part`."""
    mask = gold.get_mask(part)
    selections = {name: indices[mask[indices]] for name, indices in gold.slice_indices.items()}
    return {
        name: (_build_evaluator(gold, indices, metric), indices)
        for name, indices in selections.items()
        if len(indices)
    }


def select_slices(
    gold: Gold | TrackGold, run: Any, part: str | None = None, metric: str | None = None
) -> dict[str, tuple[Evaluator | TrackEvaluator, Any]]:
    """Return each slice's evaluator, and the predictions of `run` for it."""
    if isinstance(gold, Gold):
        evaluators = build_slice_evaluators(gold, part, metric)
        return {key: (evaluator, run.targets[indices]) for key, (evaluator, indices) in evaluators.items()}
    tasks = {name: build_slice_evaluators(task_gold, part, metric) for name, task_gold in gold.golds.items()}
    # A mean over fewer tasks would not be comparable, so only slices that every task has get one.
    return {
        key: (
            TrackEvaluator({name: slices[key][0] for name, slices in tasks.items()}),
            {name: run[name].targets[slices[key][1]] for name, slices in tasks.items()},
        )
        for key in next(iter(tasks.values()))
        if all(key in slices for slices in tasks.values())
    }


def score_run(gold: Gold | TrackGold, run: Any, part: str | None = None, metric: str | None = None) -> Scores:
    """Return the scores of `run`, with those of each slice and a record of what was read."""
    scores = build_evaluator(gold, part, metric).score(select_predictions(gold, run, part))

    def add_slices(scores: Scores, gold: Gold | TrackGold, run: Any) -> Scores:
        slices = {
            key: replace(evaluator.score(predictions, allow_undefined=True), tasks={})
            for key, (evaluator, predictions) in select_slices(gold, run, part, metric).items()
        }
        if isinstance(gold, Gold):
            return replace(scores, slices=slices, read=run.read)
        tasks = {name: add_slices(scores.tasks[name], gold.golds[name], run[name]) for name in gold.golds}
        return replace(scores, slices=slices, tasks=tasks)

    return add_slices(scores, gold, run)
