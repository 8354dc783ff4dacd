"""Compute stored runs' scores from their predictions: details for a page, or values for a task version."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sqlalchemy import delete, insert, select
from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import Conflict
from leaderboard.core.progress import track_progress
from leaderboard.models import Part, Phase, Run, Score, TaskRow
from leaderboard.storage import run_review
from leaderboard.storage.run_predictions import (
    UnreadableRunError,
    load_prediction_batches,
    load_predictions,
)
from leaderboard.storage.split_scorer import PartValues, SplitScorer, score_defined_metrics
from leaderboard.storage.task_versions import load_split_scorer
from scorer.errors import InputError
from scorer.stats.evaluation import Evaluator
from scorer.stats.scores import Scores
from scorer.task_types.metric import Targets


class PartRun(NamedTuple):
    """A run's predictions for the items of one part, and their evaluator."""

    evaluator: Evaluator
    predictions: Targets


class RescoredRun(NamedTuple):
    values: PartValues
    confusions: run_review.Confusions  # only if the predictions cannot be recovered


def load_part_runs(
    db: Session, run_ids: Iterable[int], scorer: SplitScorer, part: Part
) -> Iterator[tuple[int, PartRun]]:
    """Yield what a run's scores and intervals on `part` are computed from, also if it cannot be recovered."""
    indices, evaluator = scorer.parts[part]
    for run_id, predictions in load_predictions(db, run_ids, scorer):
        if predictions is not None:
            yield run_id, PartRun(evaluator, predictions[indices])
        elif confusion := _load_confusions(db, db.get_one(Run, run_id), scorer.items.labels).get(part):
            yield run_id, _expand_confusion(evaluator, confusion)


def compute_run_details(db: Session, run: Run, parts: Iterable[Part]) -> dict[Part, Scores]:
    """Return the run's per-class scores, confusion matrix and slices, under its task's current version."""
    scorer = load_split_scorer(db, run.task.sha256, run.phase.split)
    ((_, predictions),) = load_predictions(db, [run.id], scorer)
    if predictions is None:
        confusions = _load_confusions(db, run, scorer.items.labels)
        return {
            part: score_defined_metrics(*_expand_confusion(scorer.parts[part].evaluator, confusions[part]))
            for part in parts
            if part in confusions
        }
    return {
        part: scorer.score_part(predictions, part, with_slices=True) for part in parts if part in scorer.parts
    }


def rescore_runs(
    db: Session, task: TaskRow, version: str, ranked_parts: frozenset[Part] | None = None
) -> dict[int, RescoredRun]:
    """Score every run of `task` against `version`, by run id, or raise Conflict if one does not fit.

    With `ranked_parts`, a result may have only the official metric on those parts, as a preview needs.
    Each task's most recent `version` is cached, so a second call scores only the runs that arrived since.
    """
    caches = _get_rescored_runs(db, task)
    cache = caches.get((version, ranked_parts), {})
    caches.clear()
    caches[version, ranked_parts] = cache
    query = select(Run.id, Phase.split).join(Run.phase).where(Run.task_id == task.id).order_by(Run.id)
    split_by_run_id = dict(db.execute(query).all())
    try:
        for split in set(split_by_run_id.values()):
            run_ids = [key for key, value in split_by_run_id.items() if value == split and key not in cache]
            scorer = load_split_scorer(db, version, split)
            scorer = scorer.restrict_to_ranking(ranked_parts) if ranked_parts else scorer
            cache.update(_rescore_split(db, run_ids, scorer))
    except UnreadableRunError as error:
        owner = error.run.team.name if error.run.team else "the organizers"
        summary = (
            f"The run {error.run.name!r} of {owner} does not fit the new version, so nothing was changed."
        )
        raise Conflict(summary if error.problems else f"{summary} {error.summary}", error.problems) from error
    return {run_id: cache[run_id] for run_id in split_by_run_id}


def store_rescored_runs(db: Session, task: TaskRow, runs: Mapping[int, RescoredRun]) -> None:
    """Replace the scores of all runs of `task`. `runs` must come from the same write transaction."""
    _get_rescored_runs(db, task).clear()
    db.execute(delete(Score).where(Score.run_id.in_(select(Run.id).filter_by(task_id=task.id))))
    rows = [
        {"run_id": run_id, "part": part, "metric_values": values, "confusion": run.confusions.get(part)}
        for run_id, run in runs.items()
        for part, values in run.values.items()
    ]
    if rows:
        db.connection().execute(insert(Score), rows)


def _get_rescored_runs(db: Session, task: TaskRow) -> dict[Hashable, dict[int, RescoredRun]]:
    """By version and run id. The table `runs` never reuses an id, even that of a deleted baseline."""
    return get_or_compute(db, "rescored", task.id, dict, max_size=128)


def _rescore_split(db: Session, run_ids: Sequence[int], scorer: SplitScorer) -> dict[int, RescoredRun]:
    runs = {}
    for batch in load_prediction_batches(db, track_progress(run_ids, "Scoring runs"), scorer):
        readable = {run_id: predictions for run_id, predictions in batch.items() if predictions is not None}
        for run_id, values in zip(readable, scorer.compute_values(list(readable.values())), strict=True):
            runs[run_id] = RescoredRun(values, {})
        for run_id in batch.keys() - readable.keys():
            runs[run_id] = rescore_unrecoverable_run(db, db.get_one(Run, run_id), scorer)
    return runs


def rescore_unrecoverable_run(db: Session, run: Run, scorer: SplitScorer) -> RescoredRun:
    """Compute the metrics of `scorer` from the run's stored confusion matrices."""
    confusions = _load_confusions(db, run, scorer.items.labels)
    values = {
        part: score_defined_metrics(*_expand_confusion(evaluator, confusions[part])).values
        for part, (_, evaluator) in scorer.parts.items()
        if part in confusions
    }
    return RescoredRun(values, confusions)


def _load_confusions(db: Session, run: Run, labels: Sequence[str]) -> run_review.Confusions:
    """Return the run's stored confusion matrices, with their classes in the order of `labels`."""
    if missing := set(run.task.labels).difference(labels):
        message = f"Its predictions cannot be recovered, so the label {min(missing)!r} must stay."
        raise UnreadableRunError(run, InputError(message))
    indices, confusions = [labels.index(label) for label in run.task.labels], {}
    for part, stored_confusion in run_review.load_confusions(db, run.id).items():
        confusion = np.zeros((len(labels), len(labels)), np.int64)
        confusion[np.ix_(indices, indices)] = stored_confusion
        confusions[part] = confusion.tolist()
    return confusions


def _expand_confusion(evaluator: Evaluator, confusion: list[list[int]]) -> PartRun:
    """Return gold labels and predictions that have this confusion matrix."""
    cells = np.repeat(np.arange(len(confusion) ** 2), np.ravel(confusion))
    gold, predictions = np.divmod(cells, len(confusion))
    return PartRun(replace(evaluator, gold=gold, item_keys=None), predictions)
