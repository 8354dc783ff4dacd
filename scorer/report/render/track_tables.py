"""Tables of a track: its teams by its tasks, and a summary of each task."""

import statistics

from scorer.report.inputs import Names
from scorer.report.render.breakdown_tables import build_task_columns
from scorer.report.render.ranking_tables import (
    RANK_COLUMN,
    TEAM_COLUMN,
    build_direction_notes,
    build_metric_column,
    format_caption,
    format_system_label,
)
from scorer.report.render.table import Column, ReportTable
from scorer.report.results.task_result import TaskResult
from scorer.report.results.track_ranking import list_team_task_scores

NO_MEAN_NOTE = "A team that skipped a task is ranked in the tasks that it entered, and has no mean."


def build_team_tasks_table(track: TaskResult, names: Names) -> ReportTable:
    rows = list_team_task_scores(track)
    columns = [RANK_COLUMN, TEAM_COLUMN, build_metric_column(track.metric_info)]
    cells = [
        (row.run.rank, format_system_label(row.run, names), row.run.score, *row.scores)
        if row.run
        else (None, names.get_team_name(row.team), None, *row.scores)
        for row in rows
    ]
    notes = [*build_direction_notes([track.metric_info]), "The best team's score in each column is bold."]
    all_ranks = [(row.run and row.run.rank, *row.ranks) for row in rows]
    return ReportTable(
        "team-scores",
        format_caption(track, f"Scores of each team's {track.rule.run_noun} on each task"),
        [*columns, *build_task_columns(track.task_metrics)],
        cells,
        notes + [NO_MEAN_NOTE] * any(row.run is None for row in rows),
        bold_rows={index for index, ranks in enumerate(all_ranks) if ranks[0] == 1},
        italic_rows={index for index, row in enumerate(rows) if not row.team},
        bold_cells={
            (index, column)
            for index, ranks in enumerate(all_ranks)
            for column, rank in enumerate(ranks, start=2)
            if rank == 1
        },
        key_column_count=2,
    )


def build_task_winners_table(track: TaskResult, names: Names) -> ReportTable:
    columns = [
        Column("task", "Task"),
        Column("items", "Items", "integer"),
        Column("teams", "Teams", "integer"),
        Column("best_team", "Best team"),
        Column("best_score", "Best score", "score"),
        Column("indistinguishable_teams", "Teams n.s. vs. best", "integer"),
        Column("median_score", "Median score", "score"),
        Column("best_baseline", "Best baseline", "score"),
    ]
    rows = []
    for name, task in zip(track.task_metrics, track.tasks, strict=True):
        runs = task.best_runs
        winners = [names.get_team_name(team) for team, run in runs.items() if run.rank == 1]
        rows.append(
            (
                name,
                task.by_team.item_count,
                len(runs),
                " and ".join(winners) if len(winners) < 3 else f"{len(winners)} teams",
                task.by_team.best.score if task.by_team.best else None,
                sum(run.indistinguishable_from_best and run.rank != 1 for run in runs.values()),
                statistics.median(run.score for run in runs.values()) if runs else None,
                task.baselines[0].score if task.baselines else None,
            )
        )
    notes = [
        *build_direction_notes([track.metric_info]),
        "n.s.: other teams that are not significantly different from the best.",
    ]
    table = ReportTable("winners", format_caption(track, "Best team in each task"), columns, rows, notes)
    return (
        table
        if any(task.baselines for task in track.tasks)
        else table.select_columns(range(len(columns) - 1))
    )
