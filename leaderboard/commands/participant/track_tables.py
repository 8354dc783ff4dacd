"""Fit a track's scores in a terminal: a column for each task if there are few, and otherwise a row."""

from collections.abc import Sequence

from leaderboard.client.connection import Json
from leaderboard.commands.output import echo_sanitized, print_table
from scorer.messages import format_list
from scorer.report.render.table import Column

MAX_TASK_COLUMNS = 6


def list_task_columns(slugs: Sequence[str]) -> list[Column]:
    if len(slugs) > MAX_TASK_COLUMNS:
        return [Column("task_count", "Tasks", "integer")]
    return [Column(slug, slug, "score") for slug in slugs]


def list_task_cells(slugs: Sequence[str], row: Json) -> list[object]:
    scores = row.get("tasks", {})
    if len(slugs) > MAX_TASK_COLUMNS:
        return [len(scores)]
    return [scores.get(slug, {}).get("score") for slug in slugs]


def print_task_summary(slugs: Sequence[str], rows: Sequence[Json]) -> None:
    """Print each task's best team among `rows` and your team's result, unless the tasks had columns."""
    if len(slugs) <= MAX_TASK_COLUMNS or not rows:
        return
    columns = [
        Column("task", "Task"),
        Column("best_team", "Best team"),
        Column("best_score", "Its score", "score"),
        Column("own_score", "Your score", "score"),
        Column("own_rank", "Your rank", "integer"),
    ]
    summary_rows = []
    for slug in slugs:
        results = [row | row["tasks"][slug] for row in rows if slug in row["tasks"]]
        best = [each for each in results if each["rank"] == 1]
        best_teams = format_list(dict.fromkeys(each["team"] for each in best), 2)
        own: Json = next((each for each in results if each.get("is_own")), {})
        summary_rows.append(
            [slug, best_teams, best[0]["score"] if best else None, own.get("score"), own.get("rank")]
        )
    column_count = len(columns) if any(row.get("is_own") for row in rows) else 3
    echo_sanitized("")
    print_table(
        "By task",
        columns[:column_count],
        [row[:column_count] for row in summary_rows],
        notes=[f"For one task's ranking, name it: --task {slugs[0]}."],
    )
