"""Compute the differences between the official rankings of two releases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scorer.messages import format_count
from scorer.report.inputs import Names
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.task_result import TaskResult, flatten_results
from scorer.stats.comparison import RankedRun
from scorer.stats.ranking import TIE_TOLERANCE

RowKey = tuple[str, bool]  # the key of a team or of a baseline's run, and whether it is a baseline


@dataclass(frozen=True)
class RankingChange:
    """One changed row of a task's official ranking. A score is None if the row was added or removed.

    The field names are stored in snapshots. Podium 0.1 did not store the fields that have defaults.
    """

    task: str
    key: str  # of the team or, for a baseline, of the run
    baseline: bool
    rank_before: int | None
    rank_after: int | None
    score_before: float | None
    score_after: float | None
    differs_from_best_before: bool | None = None
    differs_from_best_after: bool | None = None
    changed_verdict_count: int = 0  # among its pairs with the rows that are in both releases
    category: str = ""

    @property
    def has_new_score(self) -> bool:
        before, after = self.score_before, self.score_after
        return before is not None and after is not None and abs(before - after) > TIE_TOLERANCE

    @property
    def has_new_verdict_against_best(self) -> bool:
        return {self.differs_from_best_before, self.differs_from_best_after} == {True, False}


def diff_results(before: Sequence[TaskResult], after: Sequence[TaskResult]) -> Iterator[RankingChange]:
    """A released phase's tasks cannot change, but its categories can."""
    old_rankings, new_rankings = _index_rankings(before), _index_rankings(after)
    for key in new_rankings | old_rankings:
        old, new = old_rankings.get(key), new_rankings.get(key)
        old_rows, new_rows = (_get_rows_by_key(ranking) if ranking else {} for ranking in (old, new))
        verdict_counts = _count_changed_verdicts(old, new) if old and new else {}
        yield from _diff_rows(old_rows, new_rows, verdict_counts, *key)


def _index_rankings(results: Sequence[TaskResult]) -> dict[tuple[str, str], TaskResult]:
    tasks = flatten_results(results)
    return {(task.name, category): ranking for task in tasks for category, ranking in task.rankings.items()}


def _count_changed_verdicts(old: TaskResult, new: TaskResult) -> dict[RowKey, int]:
    common_keys = list(_get_rows_by_key(new).keys() & _get_rows_by_key(old).keys())
    is_changed = _get_verdicts(old, common_keys) != _get_verdicts(new, common_keys)
    return dict(zip(common_keys, is_changed.sum(axis=1).tolist(), strict=True))


def _diff_rows(
    old_rows: dict[RowKey, RankedRun],
    new_rows: dict[RowKey, RankedRun],
    verdict_counts: Mapping[RowKey, int],
    task: str,
    category: str,
) -> Iterator[RankingChange]:
    for key in new_rows | old_rows:
        old, new = old_rows.get(key), new_rows.get(key)
        change = RankingChange(
            task,
            *key,
            rank_before=old.rank if old else None,
            rank_after=new.rank if new else None,
            score_before=old.score if old else None,
            score_after=new.score if new else None,
            differs_from_best_before=_differs_from_best(old),
            differs_from_best_after=_differs_from_best(new),
            changed_verdict_count=verdict_counts.get(key, 0),
            category=category,
        )
        is_same = old and new and old.rank == new.rank and not change.has_new_score
        if not is_same or change.has_new_verdict_against_best or change.changed_verdict_count:
            yield change


def _get_rows_by_key(result: TaskResult) -> dict[RowKey, RankedRun]:
    return {(result.team_by_run.get(run.name, run.name), run.baseline): run for run in result.by_team.runs}


def _differs_from_best(run: RankedRun | None) -> bool | None:
    return None if run is None or run.p_value_vs_best is None else not run.indistinguishable_from_best


def _get_verdicts(result: TaskResult, keys: Sequence[RowKey]) -> NDArray[np.int_]:
    """For each pair of `keys`: 1 if the first is significantly better, -1 if worse, else 0."""
    indices_by_key = {key: index for index, key in enumerate(_get_rows_by_key(result))}
    indices = np.array([indices_by_key[key] for key in keys], int)
    p_values = np.reshape(result.by_team.p_values, (len(indices_by_key),) * 2)
    differences: NDArray[np.intp] = indices - indices[:, None]
    return (p_values[np.ix_(indices, indices)] <= result.by_team.alpha) * np.sign(differences)


def summarize_changes(changes: Sequence[RankingChange]) -> str:
    retained = [change for change in changes if None not in (change.score_before, change.score_after)]
    counts = {
        ("rank", "changed"): sum(change.rank_before != change.rank_after for change in retained),
        ("score", "changed"): sum(change.has_new_score for change in changes),
        ("row", "added"): sum(change.score_before is None for change in changes),
        ("row", "removed"): sum(change.score_after is None for change in changes),
    }
    clauses = [f"{format_count(count, noun)} {verb}" for (noun, verb), count in counts.items() if count]
    sentences = [f"In the official tables, {', '.join(clauses) or 'no rank and no score changed'}."]
    if row_count := sum(change.has_new_verdict_against_best for change in changes):
        sentences.append(f"The verdict against the best changed for {format_count(row_count, 'row')}.")
    if pair_count := sum(change.changed_verdict_count for change in changes) // 2:
        sentences.append(f"The verdict changed for {format_count(pair_count, 'pair')} of rows.")
    return " ".join(sentences)


def build_changes_table(
    changes: Sequence[RankingChange], results: Sequence[TaskResult], names: Names
) -> ReportTable:
    titles = {task.name: task.title for task in flatten_results(results)}
    columns = [
        Column("task", "Task"),
        Column("team", "Team"),
        Column("rank_before", "Rank before", "integer"),
        Column("rank_after", "Rank after", "integer"),
        Column("score_before", "Score before", "score"),
        Column("score_after", "Score after", "score"),
    ]
    if any(change.has_new_verdict_against_best or change.changed_verdict_count for change in changes):
        columns += [
            Column("differs_from_best_before", "Differed from best", "flag"),
            Column("differs_from_best_after", "Differs from best", "flag"),
            Column("changed_verdict_count", "Pairs with a new verdict", "integer"),
        ]
    rows, notes = [], [summarize_changes(changes)]
    for change in changes:
        key = change.key
        name = f"{names.get_run_name(key)} (baseline)" if change.baseline else names.get_team_name(key)
        title = ", ".join(filter(None, [titles[change.task], change.category]))
        rows.append((title, name, *(getattr(change, column.key) for column in columns[2:])))
    return ReportTable("changes", "Ranking changes", columns, rows, notes, key_column_count=2)
