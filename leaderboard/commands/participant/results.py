"""leaderboard results"""

import textwrap
from collections.abc import Sequence
from typing import Any

import click

from leaderboard.client import Client
from leaderboard.client.connection import Json
from leaderboard.commands.output import print_json, print_table
from leaderboard.commands.participant import formatting, track_tables
from leaderboard.commands.participant.options import category_option, pass_client, task_option
from scorer.commands.options import json_option
from scorer.messages import format_list
from scorer.report.render.table import Column


@click.command("results")
@task_option
@click.option("--phase", metavar="NAME", help="[default: the last one that has results]")
@category_option
@pass_client
@json_option
def print_results(client: Client, as_json: bool, **query: Any) -> None:
    """Print the official results, once they are released."""
    results = client.results(**query)
    if as_json:
        print_json(results)
        return
    slugs = results.get("tasks", [])
    partial_teams = [{"run": "skipped tasks"} | team for team in results.get("teams_without_mean", ())]
    rows = _add_task_ranks([*results["rows"], *partial_teams], results.get("higher_is_better", True))
    if best := next((row for row in rows if row.get("rank") == 1), None):
        best["p_value_vs_best"] = None  # the API compares it with itself
    columns = [
        Column("rank", "Rank", "integer"),
        Column("team", "Team"),
        Column("run", "Run"),
        Column("score", formatting.format_metric_name(results), "score"),
        Column("interval", "95% interval", "interval"),
        Column("p_value_vs_best", "p vs best", "p"),
    ]
    notes = [
        results.get("rule"),
        *formatting.list_ranking_notes(results),
        results["note"],
        *results["notices"],
    ]
    if unanswered_teams := results.get("unanswered_teams"):
        notes.append(f"Not ranked, because of unanswered questions: {format_list(unanswered_teams)}.")
    title = [
        formatting.format_task_and_phase(results),
        f"release {results['release']}",
        results.get("category"),
    ]
    print_table(
        ", ".join(filter(None, title)),
        [*columns, *track_tables.list_task_columns(slugs)],
        (
            [*(row.get(column.key) for column in columns), *track_tables.list_task_cells(slugs, row)]
            for row in rows
        ),
        notes=[line for note in filter(None, notes) for line in textwrap.wrap(note, 100)],
    )
    track_tables.print_task_summary(slugs, rows)


def _add_task_ranks(rows: Sequence[Json], higher_is_better: bool) -> list[Json]:
    """Give each row the "tasks" of a board's row. Only the best teams get a rank, since no other is shown."""
    team_scores = [row.get("task_scores", {}) for row in rows if not row.get("is_baseline")]
    select_best = max if higher_is_better else min
    slugs = {slug for scores in team_scores for slug in scores}
    best = {slug: select_best(scores[slug] for scores in team_scores if slug in scores) for slug in slugs}
    return [
        row
        | {
            "tasks": {
                slug: {
                    "score": score,
                    "rank": 1 if score == best.get(slug) and not row.get("is_baseline") else None,
                }
                for slug, score in row.get("task_scores", {}).items()
            }
        }
        for row in rows
    ]
