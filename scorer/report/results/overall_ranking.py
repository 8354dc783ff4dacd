"""Rank teams across all tasks of a competition, so that skipping a task never improves a team's rank.

A mean over the tasks entered would reward a team for skipping the hard ones.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from scorer.messages import format_list
from scorer.report.results.task_result import TaskResult
from scorer.stats.ranking import compute_ranks
from scorer.task_types.metric import Metric


@dataclass(frozen=True)
class OverallRow:
    """`mean` is a mean rank if `has_mixed_directions`, and None if a skipped task has no worst score."""

    rank: int
    team: str
    mean: float | None
    scores: tuple[float | None, ...]  # in the order of the results; None for a skipped task


def has_mixed_directions(results: Sequence[TaskResult]) -> bool:
    return len({result.metric_info.higher_is_better for result in results}) > 1


def list_shared_categories(results: Sequence[TaskResult]) -> list[str]:
    """Return the keys of `rankings` that all `results` have, starting with "" for all teams."""
    return [name for name in results[0].rankings if all(name in result.rankings for result in results)]


def compute_overall_ranking(results: Sequence[TaskResult]) -> list[OverallRow]:
    best_runs = [result.best_runs for result in results]
    teams = sorted({team for result in results for team in result.teams})
    scores = [tuple(runs[team].score if team in runs else None for runs in best_runs) for team in teams]
    ranks = [{team: run.rank or 0 for team, run in runs.items()} for runs in best_runs]
    rank_rows = [[task_ranks.get(team, len(teams) + 1) for task_ranks in ranks] for team in teams]
    if has_mixed_directions(results):
        values = [list(map(float, row)) for row in rank_rows]
    else:
        worst_scores = [_get_worst_score(result.metric_info) for result in results]
        values = [
            [worst if score is None else score for score, worst in zip(row, worst_scores, strict=True)]
            for row in scores
        ]
    means = [fmean(row) if all(map(math.isfinite, row)) else None for row in values]
    higher_is_better = all(result.metric_info.higher_is_better for result in results)
    mean_ranks = iter(
        compute_ranks([mean for mean in means if mean is not None], higher_is_better=higher_is_better)
    )
    keys = [
        (sum(map(math.isinf, row)), sum(rank_row)) for row, rank_row in zip(values, rank_rows, strict=True)
    ]
    overall_ranks = [
        1 + sum(other < key for other in keys) if mean is None else next(mean_ranks)
        for key, mean in zip(keys, means, strict=True)
    ]
    rows = map(OverallRow, overall_ranks, teams, means, scores, strict=True)
    return sorted(rows, key=lambda row: row.rank)


def describe_overall_ranking(results: Sequence[TaskResult]) -> str:
    track_rule = " A track counts as one task, which a team without a mean has skipped."
    return _describe_mean(results) + track_rule * any(result.tasks for result in results)


def _describe_mean(results: Sequence[TaskResult]) -> str:
    if has_mixed_directions(results):
        return (
            "The tasks' metrics have opposite directions, so teams are ranked by their mean rank over all "
            "tasks. A task that a team skipped counts as a rank of one more than the number of teams."
        )
    sentences = [
        "Teams are ranked by the mean of their official scores over all tasks, each task with the same "
        "weight."
    ]
    if not all(result.metric_info.higher_is_better for result in results):
        sentences.append("Lower is better.")
    worst_scores = {
        result.metric_info.inline_title: _get_worst_score(result.metric_info) for result in results
    }
    finite = {title: score for title, score in worst_scores.items() if math.isfinite(score)}
    if len(set(worst_scores.values())) == 1 and finite:
        sentences.append(f"A task that a team skipped counts as {max(finite.values()):g}.")
    elif finite:
        scores = format_list(f"{score:g} for {title}" for title, score in finite.items())
        sentences.append(f"A task that a team skipped counts as the worst possible score: {scores}.")
    if unbounded := [title for title in worst_scores if title not in finite]:
        sentences.append(
            f"There is no worst score for {format_list(unbounded)}, so a team that skipped such a task has "
            "no mean, and is ranked below every team that skipped fewer of them. Teams that skipped as "
            "many are ordered by their mean rank over the tasks."
        )
    return " ".join(sentences)


def _get_worst_score(metric: Metric) -> float:
    low, high = metric.bounds
    return low if metric.higher_is_better else high
