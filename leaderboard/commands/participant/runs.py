"""leaderboard runs"""

from pathlib import Path

import click

from leaderboard.client import Client
from leaderboard.client.connection import Json
from leaderboard.client.sanitizing import sanitize_text
from leaderboard.commands.output import echo_sanitized, print_json, print_table, write_new_file
from leaderboard.commands.participant import formatting
from leaderboard.commands.participant.options import pass_client
from scorer.commands.options import PATH, json_option
from scorer.errors import InputError
from scorer.messages import format_list
from scorer.report.render.table import Column


@click.command("runs")
@click.argument("number", type=int, required=False)
@click.option("--task", metavar="NAME", help="Filter by task or track.")
@click.option("--phase", metavar="NAME", help="Filter by phase.")
@click.option("--out", type=PATH, metavar="FILE", help="Save the file of run NUMBER, as it was uploaded.")
@click.option(
    "--choose/--unchoose",
    "chosen",
    default=None,
    help="Whether run NUMBER counts, if the phase lets teams choose.",
)
@pass_client
@json_option
def show_runs(
    *,
    client: Client,
    number: int | None,
    task: str | None,
    phase: str | None,
    out: Path | None,
    chosen: bool | None,
    as_json: bool,
) -> None:
    """List your team's runs, or show, save or choose one.

    NUMBER is the one on the receipt, which counts from 1 in each task and phase.
    """
    if number is None and (out or chosen is not None):
        raise click.UsageError("--out, --choose and --unchoose need the run's NUMBER.")
    runs = client.runs(task, phase=phase)
    if number is None:
        rows = map(formatting.build_run_row, runs)
        print_json(runs) if as_json else print_table("Your team's runs", formatting.RUN_COLUMNS, rows)
        return
    run = find_run(runs, number)
    if out:
        write_new_file(out, client.file(run))
    run = client.details(run) if chosen is None else client.choose(run, chosen)
    print_json(run) if as_json else _print_run(run)


def find_run(runs: list[Json], number: int) -> Json:
    matches = [run for run in runs if run["number"] == number]
    if not matches:
        raise InputError(f"Your team has no run {number}.")
    if len(matches) > 1:
        locations = format_list(f"({formatting.format_task_and_phase(run)})" for run in matches)
        advice = "Select one with --task, --phase or --competition."
        raise InputError(sanitize_text(f"There is a run {number} in each of {locations}. {advice}"))
    return matches[0]


def _print_run(run: Json) -> None:
    echo_sanitized(f"Run {run['number']} in {formatting.format_task_and_phase(run)}")
    formatting.print_fields(formatting.build_run_fields(run))
    formatting.print_matched_tasks(run)
    for part, details in run["details"].items():
        location = formatting.PART_DESCRIPTIONS[part]
        echo_sanitized("")
        print_table(
            f"Scores on {location}",
            [Column("metric", "Metric"), Column("score", "Score", "score")],
            run["scores"][part].items(),
        )
        if slices := details.get("slices"):
            columns = [
                Column("slice", "Slice"),
                Column("items", "Items", "integer"),
                Column("score", run["metric"], "score"),
            ]
            echo_sanitized("")
            print_table(
                f"Slices of {location}",
                columns,
                ([name, each["items"], each["scores"][run["metric"]]] for name, each in slices.items()),
            )
        if details["per_class"]:
            _print_class_scores(details, location)


def _print_class_scores(details: Json, location: str) -> None:
    keys, confusion = (
        ("precision", "recall", "f1"),
        dict(zip(details["labels"], details["confusion"], strict=False)),
    )
    columns = [
        Column("label", "Gold"),
        *(Column(key, key.title(), "score") for key in keys),
        *(Column(label, f"as {label}", "integer") for label in confusion),
    ]
    rows = [
        [label, *(scores[key] for key in keys), *confusion.get(label, ())]
        for label, scores in details["per_class"].items()
    ]
    echo_sanitized("")
    print_table(f"Per-class scores on {location}", columns, rows)
