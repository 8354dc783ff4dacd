"""leaderboard board"""

from datetime import datetime
from typing import Any

import click

from leaderboard.client import Client
from leaderboard.client.connection import Json
from leaderboard.commands.output import echo_sanitized, print_json, print_table
from leaderboard.commands.participant import formatting, track_tables
from leaderboard.commands.participant.options import category_option, pass_client, phase_option, task_option
from scorer.commands.options import json_option
from scorer.report.render.table import Column

RANKED_RUN_NOTES = {"last": "Each team is ranked by its last run."}
UNRANKED_REASONS = {"incomplete": "skipped tasks", "unanswered": "questions unanswered"}


@click.command("board")
@task_option
@phase_option
@click.option("--all-runs", is_flag=True, help="Every run, not only the one that ranks each team.")
@click.option(
    "--part", type=click.Choice(list(formatting.PART_DESCRIPTIONS)), help="If the phase shows several."
)
@click.option("--search", metavar="TEXT", help="Only teams and runs with this in their name.")
@click.option("--intervals", is_flag=True, help="Add each score's 95% confidence interval.")
@category_option
@click.option("--slice", metavar="NAME", help="Rank on this slice of the items, if the phase shows slices.")
@pass_client
@json_option
def print_board(client: Client, intervals: bool, as_json: bool, **query: Any) -> None:
    """Print the leaderboard of a task or track. A public one needs no login."""
    board = client.board(intervals=intervals, **query)
    if as_json:
        print_json(board)
        return
    location = formatting.format_task_and_phase(board)
    if board["part"] is None:
        echo_sanitized(f"{location}: no scores or ranks are shown yet.")
        return
    metric, tasks = board["metric"], [task["slug"] for task in board.get("tasks", ())]
    columns = [
        Column("rank", "Rank", "integer"),
        Column("team", "Team"),
        Column("run", "Run"),
        Column("score", formatting.format_metric_name(board), "score"),
        *track_tables.list_task_columns(tasks),
        *([Column("interval", "95% interval", "interval")] if intervals else []),
        Column("received_at", "Received"),
        Column("tag", ""),
    ]
    rows = [
        [
            *(row[key] for key in ("rank", "team", "run")),
            row["scores"].get(metric),
            *track_tables.list_task_cells(tasks, row),
            *([row["interval"]] if intervals else []),
            datetime.fromisoformat(row["received_at"]),
            _format_tags(row),
        ]
        for row in board["rows"]
    ]
    notes = ["As an organizer, you can see more here than teams do."] if board["secret"] else []
    if rule := RANKED_RUN_NOTES.get(board.get("ranked_run", "")):
        notes.append(rule)
    notes += formatting.list_ranking_notes(board)
    title = f"{location}, on {formatting.PART_DESCRIPTIONS[board['part']]}"
    print_table(
        ", ".join(filter(None, [title, board.get("category"), board.get("slice")])),
        columns,
        rows,
        notes=notes,
    )
    track_tables.print_task_summary(tasks, board["rows"])


def _format_tags(row: Json) -> str:
    owner = "your team" if row["is_own"] else "example" if row["is_example"] else ""
    return ", ".join(
        filter(None, [row.get("category"), UNRANKED_REASONS.get(row.get("unranked_reason", "")), owner])
    )
