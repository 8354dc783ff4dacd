"""leaderboard submit"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from leaderboard.client import Client, Refused
from leaderboard.client.connection import Json
from leaderboard.client.run_files import read_recorded_description, read_run
from leaderboard.client.sanitizing import sanitize_text
from leaderboard.commands.output import echo_sanitized, format_deadline, print_json
from leaderboard.commands.participant import formatting
from leaderboard.commands.participant.options import answer_option, pass_client
from scorer.commands.options import PATH, json_option
from scorer.errors import InputError
from scorer.messages import format_count


@click.command("submit")
@click.argument("run", type=PATH)
@click.option(
    "--task", required=True, metavar="NAME", help="A task or a track, as `leaderboard tasks` lists it."
)
@click.option("--check", is_flag=True, help="Run every check, but store nothing and use no quota.")
@click.option("--name", help="The run's name.  [default: the file name]")
@click.option("--description", help="The system description.  [default: from a matching RUN.json]")
@click.option(
    "--replace",
    type=click.IntRange(1),
    metavar="NUMBER",
    help="In a blind phase, replace this run, and use no more quota.",
)
@click.option("--phase", metavar="NAME", help="Required while several phases are open.")
@answer_option
@click.option("--same-answers", is_flag=True, help="Reuse the answers about your last answered run.")
@pass_client
@json_option
def submit_run(
    *, client: Client, run: Path, task: str, check: bool, same_answers: bool, as_json: bool, **fields: Any
) -> None:
    """Submit a RUN file, and print its receipt.

    For a track, RUN is a zip or a directory with a file for each task, or one file with a column for each.

    A rejected file uses no quota: every error is printed, and the exit status is 1. A request whose
    connection is lost is retried. That is safe, since the same file is never stored twice in a phase.
    """
    if not check and fields["description"] is None:
        fields["description"] = _confirm_recorded_description(run)
    if same_answers:
        fields["answers"] = client.fetch_answers(task=task)["previous_run_answers"] | fields["answers"]
    try:
        response = (client.check if check else client.submit)(run, task, **fields)
    except Refused as rejection:
        if as_json:
            print_json(rejection.as_dict())
        raise
    if as_json:
        print_json(response)
    elif check:
        _print_check_result(run, response)
    else:
        _print_receipt(client, response)


def _print_check_result(run: Path, result: Json) -> None:
    location, items = formatting.format_task_and_phase(result), format_count(result["items"], "item")
    echo_sanitized(f"{run} is valid for {location}: {items}. Not stored.")
    duplicate = result.get("duplicate_of") and f"already stored as run {result['duplicate_of']}"
    skipped = ", ".join(result.get("skipped_tasks", ()))
    formatting.print_fields(
        {"Columns": formatting.format_read_summary(result), "Skipped": skipped, "Duplicate": duplicate}
    )
    formatting.print_matched_tasks(result)
    _print_notices([*result.get("notices", ()), *result.get("answer_problems", ())])


def _print_notices(notices: Sequence[str]) -> None:
    if notices:
        echo_sanitized("\n" + "\n".join(notices))


def _confirm_recorded_description(run: Path) -> str:
    # A pipe can be read only once, and has no record.
    recorded = read_recorded_description(run, read_run(run)[1]) if run.is_file() else ""
    if recorded and sys.stdin.isatty():
        question = sanitize_text(f"{run}.json describes this run as:\n  {recorded}\nSend that description?")
        return recorded if click.confirm(question, default=True, err=True) else ""
    if recorded:
        echo_sanitized(f"Using the description in {run}.json.", err=True)
    return recorded


def _print_receipt(client: Client, receipt: Json) -> None:
    run = receipt["run"]
    location = f"run {run['number']} in {formatting.format_task_and_phase(run)}, on {client.site}"
    status = "It counts once." if run["state"] == "stands" else "It is excluded, and does not count."
    echo_sanitized(
        f"Stored as {location}." if receipt["is_new"] else f"This file is already {location}. {status}"
    )
    formatting.print_fields(formatting.build_run_fields(run))
    with suppress(InputError):  # the run is stored even if this request fails
        for phase in client.task(run["task"])["phases"]:
            if phase["slug"] == run["phase"]:
                deadline = phase["deadline"] and format_deadline(datetime.fromisoformat(phase["deadline"]))
                formatting.print_fields(
                    {"Runs left": formatting.format_runs_left(phase), "Deadline": deadline}
                )
    formatting.print_matched_tasks(run)
    notices = [*receipt.get("notices", ()), *receipt.get("answer_problems", ())]
    if missing := receipt.get("missing_answers"):
        notices.append(f"The run is stored, but {formatting.format_missing_answers(run, missing)}")
    _print_notices(notices)
