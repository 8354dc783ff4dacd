"""leaderboard tasks and download"""

import sys
from collections import Counter
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from leaderboard.client import Client
from leaderboard.client.connection import Json
from leaderboard.client.run_files import guess_suffix
from leaderboard.commands import output
from leaderboard.commands.participant import formatting
from leaderboard.commands.participant.options import pass_client, task_option
from scorer.commands.options import PATH, json_option
from scorer.errors import InputError
from scorer.messages import format_list
from scorer.report.render.table import Column
lazy from leaderboard.client.task_directory import DirectoryChanges

COLUMNS = [
    Column(name, name)
    for name in ("Competition", "Task", "Phase", "Feedback", "State", "Runs left", "Deadline", "Ranked run")
]


@click.command("tasks")
@pass_client
@json_option
def list_tasks(client: Client, as_json: bool) -> None:
    """List your tasks and tracks, with deadlines and the runs left."""
    tasks = client.tasks()
    if as_json:
        output.print_json(tasks)
        return
    tasks_by_entry: dict[tuple[str, str], list[Json]] = {}
    for task in tasks:
        tasks_by_entry.setdefault((task["competition"], task.get("track") or task["slug"]), []).append(task)
    rows = [
        [*key, *cells]
        for key, members in tasks_by_entry.items()
        for cells in list(map(_format_phase_cells, members[0]["phases"]))
        or [[None, None, "no phase yet", None, None, None]]
    ]
    notes = [
        f"{slug} is a track of {', '.join(task['slug'] for task in members)}."
        for (_, slug), members in tasks_by_entry.items()
        if len(members) > 1
    ]
    output.print_table(f"Tasks on {client.site}", COLUMNS, rows, notes=notes)


def _format_phase_cells(phase: Json) -> list[str | None]:
    state = phase["state"]
    if state == "upcoming":
        state = f"opens {output.format_local_time(datetime.fromisoformat(phase['opens_at']))}"
    deadline = (
        output.format_deadline(datetime.fromisoformat(phase["deadline"])) if phase["deadline"] else "none"
    )
    runs_left = None if state == "closed" else formatting.format_runs_left(phase)
    return [phase["slug"], phase["feedback"], state, runs_left, deadline, phase.get("ranked_run")]


@click.command("download")
@task_option
@click.option(
    "--out",
    type=PATH,
    metavar="PATH",
    help="A new or empty directory, or an earlier download.  [default: the task's name]",
)
@click.option("--accept-agreement", is_flag=True, help="Accept the data agreement without a prompt.")
@click.option("--sample", is_flag=True, help="Download a valid RUN file instead of the data.")
@click.option("--notebook", is_flag=True, help="Download the starter notebook instead of the data.")
@click.option("--phase", metavar="NAME", help="The sample's phase.  [default: the open one]")
@pass_client
@json_option
def download_task(
    *,
    client: Client,
    task: str | None,
    out: Path | None,
    accept_agreement: bool,
    sample: bool,
    notebook: bool,
    phase: str | None,
    as_json: bool,
) -> None:
    """Download the data of a task or track as a directory.

    It contains the splits released so far, ready for `baselines run` and `scorer check`. When more are
    released, the same command updates the directory. Your own files stay, and a task file that you edited is
    renamed to NAME.edited.
    """
    if phase and not sample:
        raise click.UsageError("--phase requires --sample. The data is the same in every phase.")
    if sample and notebook:
        raise click.UsageError("Give either --sample or --notebook.")
    client.me()  # fails early without a valid token
    task_json = client.task(task)
    name, changes = Path(task_json["slug"]).name, None
    if sample:
        content = client.sample(task, phase=phase)
        output.write_new_file(out := out or Path(f"{name}-sample-run{guess_suffix(content)}"), content)
    elif notebook:
        output.write_new_file(out := out or Path(f"{name}-starter.ipynb"), client.fetch_notebook(task))
    else:
        _ensure_agreement_accepted(client, client.agreement(task), accept_agreement)
        changes = client.update_directory(task, out := out or Path(name))
    if as_json:
        output.print_json({"path": str(out), "task": task_json, "changes": changes and asdict(changes)})
    elif changes:
        _print_download(out, task_json, changes)


def _print_download(directory: Path, task: Json, changes: DirectoryChanges) -> None:
    item_counts: Counter[str] = Counter()
    for member in task.get("tasks", [task]):
        for split in member["splits"]:
            item_counts[f"{split['name']}{'' if split['has_labels'] else ' (no labels)'}"] += split["items"]
    summary = ", ".join(f"{count:,} {name}" for name, count in item_counts.items())
    summary += f", in {len(task['tasks'])} tasks" if "tasks" in task else ""
    paths = {"Added": changes.added, "Updated": changes.updated, "Removed": changes.removed}
    if changes.is_new:
        output.echo_sanitized(f"Wrote {directory}: {summary}.")
    elif any(paths.values()):
        output.echo_sanitized(f"Updated {directory}: {summary}.")
        formatting.print_fields({key: format_list(names, 6) for key, names in paths.items()})
    else:
        output.echo_sanitized(f"{directory} is up to date: {summary}.")
    for name, backup in changes.backups.items():
        output.echo_sanitized(f"Your version of {name} differed from the site's, and is kept as {backup}.")


def _ensure_agreement_accepted(client: Client, agreement: Json, is_accepted: bool) -> None:
    if agreement["offensive"]:
        output.echo_sanitized("Warning: this data contains offensive language.", err=True)
    if agreement["accepted"]:
        return
    output.echo_sanitized(
        f"The data agreement of {agreement['competition']}:\n\n{agreement['text']}\n", err=True
    )
    if not (is_accepted or (sys.stdin.isatty() and click.confirm("Do you accept it?", err=True))):
        raise InputError("The download requires the data agreement. To accept it, add --accept-agreement.")
    client.accept(agreement)
