"""Tables that summarize all tasks of a competition."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from scorer.report.inputs import Names
from scorer.report.render.ranking_tables import RANK_COLUMN, TEAM_COLUMN, build_direction_notes
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.overall_ranking import (
    compute_overall_ranking,
    describe_overall_ranking,
    has_mixed_directions,
    list_shared_categories,
)
from scorer.report.results.task_result import TaskResult


def build_summary_tables(results: Sequence[TaskResult], names: Names) -> list[ReportTable]:
    rankings = [ranking for result in results for ranking in result.rankings.values()]
    tables = [build_participation_table(rankings), build_score_summary_table(rankings)]
    return [table for table in tables if table.rows] + build_overall_tables(results, names)


def build_overall_tables(results: Sequence[TaskResult], names: Names) -> list[ReportTable]:
    """Rank all teams, then each category, across `results`. A single result has no such table."""
    tables = []
    for number, category in enumerate(list_shared_categories(results) if len(results) > 1 else ()):
        table = build_overall_table([result.rankings[category] for result in results], names)
        tables.append(replace(table, name=f"overall-category-{number}") if category else table)
    return [table for table in tables if table.rows]


def build_participation_table(results: Sequence[TaskResult]) -> ReportTable:
    """A track's teams include those without a mean, and its runs are the uploads that have one."""
    count_columns = [Column(title.lower(), title, "integer") for title in ("Teams", "Runs", "Baselines")]
    rows = [
        (
            result.full_title,
            "" if result.tasks else result.language,
            len(result.teams),
            len(result.team_by_run),
            len(result.baselines),
        )
        for result in results
    ]
    notes = []
    if any(len(result.teams) > len(result.best_runs) for result in results):
        notes.append("A track's runs are those that enter all its tasks; its teams are those in any task.")
    if len(tasks := [result for result in results if not result.category]) > 1:
        teams = {team for task in tasks for team in task.teams}
        run_counts = sum(len(task.team_by_run) for task in tasks), sum(len(task.baselines) for task in tasks)
        rows.append(("All tasks", "", len(teams), *run_counts))
        notes.append("The last row counts each team once.")
    columns = [Column("task", "Task"), Column("language", "Language"), *count_columns]
    return ReportTable("participation", "Teams and runs in the final ranking", columns, rows, notes)


def build_score_summary_table(results: Sequence[TaskResult]) -> ReportTable:
    statistic_titles = {
        "minimum": "Min.",
        "median": "Median",
        "mean": "Mean",
        "deviation": "SD",
        "maximum": "Max.",
    }
    columns = [Column("task", "Task"), Column("over", "Runs"), Column("count", "N", "integer")]
    columns += [Column(key, title, "score") for key, title in statistic_titles.items()]
    rows = []
    for result in results:
        for population, comparison in (
            (f"{result.rule.run_noun}s", result.by_team),
            ("all runs", result.all_runs),
        ):
            scores = [run.score for run in comparison.runs if not run.baseline]
            if scores:
                deviation = statistics.stdev(scores) if len(scores) > 1 else None
                averages = statistics.median(scores), statistics.fmean(scores), deviation
                rows.append((result.full_title, population, len(scores), min(scores), *averages, max(scores)))
    metrics = {result.metric_info.inline_title for result in results}
    title = f"Summary of {metrics.pop() if len(metrics) == 1 else 'the official scores'}"
    note = "Baselines are excluded. SD is the sample standard deviation."
    notes = [
        *_build_metric_notes(results),
        *build_direction_notes([result.metric_info for result in results]),
        note,
    ]
    return ReportTable("score-summary", title, columns, rows, notes, key_column_count=2)


def _build_metric_notes(results: Sequence[TaskResult]) -> list[str]:
    """Return a note that names each task's metric, unless all have the same."""
    if len({result.metric_info.title for result in results}) < 2:
        return []
    metrics = "; ".join(
        f"{result.metric_info.inline_title} for {result.title}"
        for result in results
        if result.category == results[0].category
    )
    return [f"Metrics: {metrics}."]


def build_overall_table(results: Sequence[TaskResult], names: Names) -> ReportTable:
    columns = [
        RANK_COLUMN,
        TEAM_COLUMN,
        Column("mean_rank", "Mean rank", "score")
        if has_mixed_directions(results)
        else Column("mean", "Mean", "score"),
    ]
    columns += [Column(f"task_{result.name}", result.title, "score") for result in results]
    ranking = compute_overall_ranking(results)
    rows = [(row.rank, names.get_team_name(row.team), row.mean, *row.scores) for row in ranking]
    winners = {index for index, row in enumerate(ranking) if row.rank == 1}
    return ReportTable(
        "overall",
        ", ".join(filter(None, ["Overall ranking", results[0].category])),
        columns,
        rows,
        [describe_overall_ranking(results), *_build_metric_notes(results)],
        bold_rows=winners,
        key_column_count=2,
    )
