"""Error analysis across runs: hardest items, ensemble scores and near-identical runs.

It reveals gold labels, so it is for organizers, and for a team only after the gold is released.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from scipy import sparse

from scorer.errors import InputError
from scorer.report.inputs import Entry, TaskData, select_counted_entries
from scorer.report.results.selection import select_best_entries
from scorer.stats.scores import Scores
from scorer.task_types.base import Highlight
from scorer.task_types.metric import Targets

_MAX_SIMILAR_PAIRS = 10_000
_MAX_LIKELY_CLASSES = 6
_OUTCOMES = ("", "missed", "spurious", "matched")
_ITEM_FACTOR = np.uint64(2**32 + 1)  # odd, and above any item count


@dataclass(frozen=True)
class MisclassifiedItem:
    index: int  # in the whole split, from 0
    id: str
    text: str
    gold: str
    predicted: str  # the most frequent incorrect label
    error_count: int
    agreement_count: int  # runs that predict `predicted`
    run_count: int


@dataclass(frozen=True)
class ItemError:
    """An item of any task type. `gold` and `predicted` are values of `TaskType.to_python`.

    `predicted` is the ensemble's target. The highlights are None unless targets mark ranges of the text.
    `gold_cell` and `predicted_cell` are in the notation of a file.
    """

    index: int  # in the whole split, from 0
    id: str
    text: str
    gold: Any
    predicted: Any
    mean_error: float
    min_error: float
    gold_highlights: list[Highlight] | None
    predicted_highlights: list[Highlight] | None
    gold_cell: str
    predicted_cell: str

    def split_text(self) -> list[tuple[str, str]]:
        """Return the text in segments, each with "matched", "missed", "spurious", or "" if it is unmarked."""
        codes = np.zeros(len(self.text), np.int8)
        for bit, highlights in ((1, self.gold_highlights), (2, self.predicted_highlights)):
            for start, end, _ in highlights or ():
                codes[start:end] |= bit
        starts = np.flatnonzero(np.diff(codes, prepend=-1)).tolist()
        return [
            (self.text[start:end], _OUTCOMES[codes[start]]) for start, end in pairwise([*starts, len(codes)])
        ]

    def list_likely_classes(self) -> list[str]:
        """For probabilities, return the classes that are most likely in either target, in class order."""
        by_probability = sorted(self.gold, key=lambda label: -max(self.gold[label], self.predicted[label]))
        return [label for label in self.gold if label in by_probability[:_MAX_LIKELY_CLASSES]]


type AnalysedItem = MisclassifiedItem | ItemError


@dataclass(frozen=True)
class SimilarRunPair:
    first_key: str
    second_key: str
    disagreement_count: int
    error_overlap: float  # Jaccard index of the two sets of (item, incorrect target)
    is_constant: bool  # both predict one target for all items, so similarity does not suggest copying

    @property
    def is_identical(self) -> bool:
        return self.disagreement_count == 0


@dataclass(frozen=True)
class ErrorAnalysis:
    """A system is a team's official run or a baseline."""

    system_keys: Sequence[str]
    hardest_items: Sequence[AnalysedItem]
    ensemble_scores: dict[str, Scores]  # "Majority vote" or "Mean", and "Oracle"
    similar_runs: Sequence[SimilarRunPair]
    stratum_errors: dict[str, tuple[int, list[float]]]  # see `compute_stratum_errors`

    @property
    def system_count(self) -> int:
        return len(self.system_keys)


def analyse_errors(
    task: TaskData,
    entries: Sequence[Entry],
    *,
    include_all_parts: bool = False,
    max_items: int | None = None,
    systems: Sequence[Entry] = (),
) -> ErrorAnalysis:
    """With `include_all_parts`, items and similar runs come from every scored item, not only `task.part`.

    `systems` replaces each team's best run on this task, where another rule selects the official runs.
    """
    # One vote per team: otherwise five variants of one system would outvote four other teams.
    systems = systems or select_best_entries(task, select_counted_entries(task, entries))
    searched_task = task.select_part(None) if include_all_parts else task
    return ErrorAnalysis(
        system_keys=[system.key for system in systems],
        hardest_items=find_item_errors(searched_task, systems, limit=max_items),
        ensemble_scores=score_ensembles(task, systems),
        similar_runs=find_similar_runs(searched_task, entries)[:_MAX_SIMILAR_PAIRS],
        stratum_errors=compute_stratum_errors(task, systems),
    )


def find_item_errors(
    task: TaskData, entries: Sequence[Entry], *, limit: int | None = None
) -> Sequence[AnalysedItem]:
    """Return the items that most of `entries` get wrong, in the form that suits the task type."""
    if task.task_type.has_label_targets:
        return find_hardest_items(task, entries, limit=limit)
    return find_largest_errors(task, entries, limit=limit)


def find_hardest_items(
    task: TaskData, entries: Sequence[Entry], *, min_error_rate: float = 0.5, limit: int | None = None
) -> list[MisclassifiedItem]:
    """Return the items of a single-label task misclassified by more than `min_error_rate` of the runs.

    The most likely annotation errors come first. For a single run, the result is its errors.
    """
    runs = select_counted_entries(task, entries)
    if not runs:
        return []
    votes, gold = _count_incorrect_votes(task, runs), task.scored_gold
    error_counts, agreement_counts, predicted = votes.sum(axis=1), votes.max(axis=1), votes.argmax(axis=1)
    order = np.lexsort((-agreement_counts, -error_counts))
    indices = order[error_counts[order] > min_error_rate * len(runs)][:limit]
    items = []
    for index, gold_cell in zip(indices, task.task_type.format(gold[indices]), strict=True):
        item_index = int(task.scored_indices[index])
        items.append(
            MisclassifiedItem(
                index=item_index,
                id=_get_id(task, item_index),
                text="" if task.texts is None else task.texts[item_index],
                gold=gold_cell,
                predicted=task.labels[predicted[index]],
                error_count=int(error_counts[index]),
                agreement_count=int(agreement_counts[index]),
                run_count=len(runs),
            )
        )
    return items


def find_largest_errors(
    task: TaskData, entries: Sequence[Entry], *, limit: int | None = None
) -> list[ItemError]:
    """Return the items on which more than half of the runs have an error, by descending mean error."""
    task_type, gold, runs = task.task_type, task.scored_gold, _select_predictions(task, entries)
    errors = np.array([task_type.compute_item_errors(gold, run) for run in runs])
    mean_errors, min_errors = errors.mean(axis=0), errors.min(axis=0)
    order = np.lexsort((-min_errors, -mean_errors))
    indices = order[(errors > 0).mean(axis=0)[order] > 0.5][:limit]
    if not indices.size:
        return []
    item_indices = task.scored_indices[indices].tolist()
    texts = ["" if task.texts is None else task.texts[index] for index in item_indices]
    targets = gold[indices], (task_type.combine_runs(runs) if len(runs) > 1 else runs[0])[indices]
    values = [task_type.to_python(column) for column in targets]
    no_highlights = [None] * len(texts)
    highlights: list[Sequence[list[Highlight] | None]] = [
        (task.texts is not None and task_type.get_highlights(column)) or no_highlights for column in targets
    ]
    ids = [_get_id(task, index) for index in item_indices]
    error_columns = mean_errors[indices].tolist(), min_errors[indices].tolist()
    columns = (
        item_indices,
        ids,
        texts,
        *values,
        *error_columns,
        *highlights,
        *map(task_type.format, targets),
    )
    return list(map(ItemError, *columns, strict=True))


def compute_stratum_errors(task: TaskData, entries: Sequence[Entry]) -> dict[str, tuple[int, list[float]]]:
    """Return the item count and each run's mean error, for each non-empty stratum of the gold."""
    gold, runs = task.scored_gold, _select_predictions(task, entries)
    errors = np.array([task.task_type.compute_item_errors(gold, run) for run in runs])
    names, membership = task.task_type.get_strata(gold)
    return {
        name: (int(mask.sum()), errors[:, mask].mean(axis=1).tolist())
        for name, mask in zip(names, membership.T, strict=True)
        if mask.any()
    }


def score_ensembles(task: TaskData, entries: Sequence[Entry]) -> dict[str, Scores]:
    """Score the runs' ensemble, and an oracle that replaces its prediction wherever a run's is better."""
    task_type, gold, runs = task.task_type, task.scored_gold, _select_predictions(task, entries)
    candidates = [task_type.combine_runs(runs), *runs]
    best_errors, choices = np.full(len(gold), np.inf), np.zeros(len(gold), np.intp)
    for index, candidate in enumerate(candidates):
        errors = task_type.compute_item_errors(gold, candidate)
        choices[errors < best_errors] = index
        best_errors = np.minimum(errors, best_errors)
    return {
        "Mean" if task_type.has_numeric_targets else "Majority vote": task.evaluator.score(
            candidates[0], allow_undefined=True
        ),
        "Oracle": task.evaluator.score(_merge_runs(task, candidates, choices), allow_undefined=True),
    }


def _merge_runs(task: TaskData, runs: Sequence[Targets], choices: NDArray[np.intp]) -> Targets:
    """Return the targets in which item `i` has the prediction of `runs[choices[i]]`."""
    selections = [(runs[index], choices == index) for index in np.unique(choices).tolist()]
    if all(isinstance(run, np.ndarray) and run.shape == runs[0].shape for run in runs):
        merged = runs[0].copy()
        for run, mask in selections:
            merged[mask] = run[mask]
        return merged
    cells = np.empty(len(choices), object)
    for run, mask in selections:
        cells[mask] = task.task_type.format(run[mask])
    return task.task_type.parse_cells(cells.tolist(), task.scored_texts)


def find_similar_runs(
    task: TaskData, entries: Sequence[Entry], *, threshold: float = 0.9
) -> list[SimilarRunPair]:
    """Return pairs from different teams whose error overlap is at least `threshold`, closest first.

    Good systems agree on most items by being correct, so raw agreement would flag them all.
    """
    runs = select_counted_entries(task, entries)
    if len(runs) < 2:
        return []
    task_type, gold, predictions = task.task_type, task.scored_gold, _select_predictions(task, runs)
    codes = predictions if task_type.has_label_targets else list(map(task_type.hash_targets, predictions))
    errors = []
    for run, run_codes in zip(predictions, codes, strict=True):
        error_indices = np.flatnonzero(task_type.compute_item_errors(gold, run) > 0)
        # One integer identifies an item with its prediction. A hash wraps around, and stays a hash.
        errors.append(
            run_codes[error_indices].astype(np.uint64) * _ITEM_FACTOR + error_indices.astype(np.uint64)
        )
    error_counts = np.array([len(run_errors) for run_errors in errors])
    distinct, columns = np.unique(np.concatenate(errors), return_inverse=True)
    matrix = sparse.csr_array(
        (np.ones(len(columns), np.int32), columns, np.r_[0, error_counts.cumsum()]),
        shape=(len(runs), len(distinct)),
    )
    intersections = (matrix @ matrix.T).toarray()
    unions = error_counts[:, None] + error_counts - intersections
    overlap = np.where(unions > 0, intersections / np.maximum(unions, 1), 1.0)
    is_constant = [bool((run_codes == run_codes[0]).all()) for run_codes in codes]
    pairs = [
        SimilarRunPair(
            runs[first].key,
            runs[second].key,
            int(np.count_nonzero(codes[first] != codes[second])),
            float(overlap[first, second]),
            is_constant[first] and is_constant[second],
        )
        for first, second in np.argwhere(np.triu(overlap >= threshold, 1))
        if _are_from_different_teams(runs[first], runs[second])
    ]
    return sorted(
        pairs, key=lambda pair: (pair.is_constant, pair.disagreement_count, pair.first_key, pair.second_key)
    )


def _are_from_different_teams(first: Entry, second: Entry) -> bool:
    if first.is_baseline or second.is_baseline:
        return first.is_baseline != second.is_baseline
    return first.team != second.team


def _get_id(task: TaskData, index: int) -> str:
    return str(index + 1) if task.ids is None else task.ids[index]


def _select_predictions(task: TaskData, entries: Sequence[Entry]) -> list[Targets]:
    if not (runs := select_counted_entries(task, entries)):
        raise InputError(f"{task.name} has no runs to analyse.")
    return [task.select_scored(run.predictions) for run in runs]


def _count_incorrect_votes(task: TaskData, entries: Sequence[Entry]) -> NDArray[np.int32]:
    votes = np.zeros((len(task.scored_indices), len(task.labels)), np.int32)
    items = np.arange(len(task.scored_indices))
    for run in _select_predictions(task, entries):
        votes[items, run] += task.task_type.compute_item_errors(task.scored_gold, run) > 0
    return votes
