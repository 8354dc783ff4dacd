"""`scorer compare`."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from scorer.commands.options import GoldOptions, add_gold_options, gold_argument
from scorer.commands.ranking_options import add_ranking_options
from scorer.report.inputs import Names, build_report_data
from scorer.report.render.breakdown_tables import append_breakdown, build_slices_table, build_tasks_table
from scorer.report.render.latex_table import render_latex_table
from scorer.report.render.ranking_tables import build_ranking_table, format_team_label
from scorer.report.render.table import ReportTable
from scorer.report.results.selection import select_tested_entries
from scorer.report.results.task_result import compare_entries, rank_all_entries
from scorer.report.roster import RosterRow, describe_reads, read_entries

_RENDERERS: dict[str, Callable[[ReportTable], str]] = {
    "text": ReportTable.to_text,
    "csv": ReportTable.to_csv,
    "markdown": ReportTable.to_markdown,
    "latex": render_latex_table,
}


@click.command()
@gold_argument
@add_gold_options
@add_ranking_options
@click.option("--by-team", is_flag=True, help="Keep only each team's best run, as the official table does.")
@click.option("--all-runs", is_flag=True, help="With --by-team, also list the teams' other runs, untested.")
@click.option(
    "--category", default="", metavar="NAME", help="With --by-team, rank only this category of --teams."
)
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json", "csv", "markdown", "latex"]),
    default="text",
    show_default=True,
    help="JSON also has every pair's p-value, and each run's other scores.",
)
def compare(
    *,
    gold_path: Path,
    gold_options: GoldOptions,
    files: list[RosterRow],
    part: str | None,
    metric: str | None,
    by_team: bool,
    all_runs: bool,
    category: str,
    output_format: str,
    **settings: Any,
) -> None:
    """Rank runs against GOLD, with confidence intervals and significance tests.

    Each run gets a rank, intervals for its score and rank, and a paired test against the best. All pairs
    are tested as one family. The results do not depend on the order or names of the runs. Scores on
    slices and on a track's tasks follow in further tables, or in CSV as further columns.
    """
    has_teams = any(file.team for file in files)
    if by_team and not has_teams:
        raise click.UsageError("--by-team needs --teams or --team-folders.")
    if all_runs and not by_team:
        raise click.UsageError("--all-runs needs --by-team. Without it, every run is listed and tested.")
    if category and not (by_team and any(file.category == category for file in files)):
        raise click.UsageError(
            f"--category needs --by-team, and a run in --teams whose category is {category!r}."
        )
    gold = gold_options.load_gold_or_track(gold_path, files[0].path)
    task = build_report_data(gold, "The gold", part=part).select_metric(metric)
    metric_title = task.evaluator.metric.inline_title  # rejects an unknown metric before runs are read
    # The other formats are for publication, and the fingerprint is as secret as the gold.
    fingerprint = gold.compute_fingerprint(part) if output_format in ("text", "json") else None
    entries = read_entries(files, gold.items, gold_options.encoding)
    names = Names.of(entries)
    ranked, categories = select_tested_entries(task, entries) if by_team else (entries, {})
    tested = compare_entries(task, ranked, fingerprint=fingerprint, **settings)
    comparison = rank_all_entries(task, entries, tested) if all_runs else tested
    if runs := categories.get(category):
        runs = runs if all_runs else replace(runs, counted=runs.official)
        _, comparison = runs.select_rankings(tested, comparison)

    if output_format == "json":
        data = comparison.as_dict()
        paths = {entry.key: str(file.path) for entry, file in zip(entries, files, strict=True)}
        reads = {entry.key: {key: read.as_dict() for key, read in entry.reads.items()} for entry in entries}
        for row, run in zip(data["runs"], comparison.runs, strict=True):
            team = format_team_label(run, names) if has_teams and not run.baseline else None
            read = reads[run.name] if task.task_metrics else reads[run.name][""]
            row.update(file=paths[run.name], team=team, run=names.get_run_name(run.name), read=read)
        click.echo(json.dumps(data))
        return
    title = f"{'Teams' if by_team and not all_runs else 'Runs'} by {metric_title}"
    table = build_ranking_table(
        comparison, names, title + (f", on the {part} part" if part else ""), show_teams=has_teams
    )
    if output_format == "csv":
        tables = [append_breakdown(table, comparison, task.task_metrics)]
    else:
        breakdowns = [
            build_tasks_table(comparison, names, task.task_metrics, show_teams=has_teams),
            build_slices_table(comparison, names, show_teams=has_teams),
        ]
        tables = [table, *(breakdown for breakdown in breakdowns if breakdown.rows)]
    rendered = "\n".join(map(_RENDERERS[output_format], tables))
    # Write file formats as bytes, to bypass the console's encoding and newline translation.
    click.echo(rendered if output_format == "text" else rendered.encode(), nl=False)
    if output_format == "text" and not tables[-1].notes:
        click.echo()
    # For file formats, write the read summary to stderr so that it is not published.
    click.echo("\n".join(describe_reads(entries)), err=output_format != "text")
