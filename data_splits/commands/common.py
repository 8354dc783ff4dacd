"""Options and output shared by several `data-splits` commands."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
lazy import shlex

import click

from data_splits.options import DEFAULT_SIMILARITY
from scorer.commands.options import PATH
from scorer.errors import InputError
from scorer.files import write_file_atomically
from scorer.messages import escape_controls, format_count, format_list
lazy from data_splits.audit.findings import Audit
lazy from data_splits.audit.runner import audit
lazy from data_splits.cards.report_files import add_report_files
lazy from data_splits.derived_tasks import save_tasks
lazy from data_splits.make import MakeResult
lazy from data_splits.tracks import list_children, remove_track_findings
lazy from scorer.task import Task
lazy from scorer.task.track import Track

task_argument = click.argument("task", type=PATH)
output_directory_option = click.option(
    "--out", type=PATH, required=True, metavar="DIR", help="A new or empty directory."
)
seed_option = click.option("--seed", type=int, default=0, show_default=True, help="The random seed.")
catalogue_option = click.option(
    "--catalogue", type=PATH, metavar="FILE", help="A TOML file that declares more corpora."
)
similarity_option = click.option(
    "--similarity",
    type=click.FloatRange(0.5, 1),
    default=DEFAULT_SIMILARITY,
    show_default=True,
    help="Minimum Jaccard similarity of near-duplicates' character 4-grams. 1 requires the same words.",
)


def print_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False))


def echo_lines(text: str) -> None:
    """Print text that may hold a user's labels, with control characters other than line feeds escaped."""
    click.echo("\n".join(map(escape_controls, text.split("\n"))))


def list_tasks(opened: Task | Track) -> dict[str, Task]:
    """Map the path prefix of each task's files to the task. It is empty for a task outside a track."""
    if isinstance(opened, Track):
        return {f"{name}/": task for name, task in opened.tasks.items()}
    return {"": opened}


def write_tasks(results: Sequence[MakeResult], directory: Path, track_name: str = "") -> None:
    """Audit and write each task, even a compromised one, and print its notes and findings.

    Several tasks go into subdirectories named after them, as a track unless one is another's parent.
    """
    reports, tasks = {}, {}
    for result in results:
        name = result.task.info.name
        reports[name] = audit([result.task], duplicates=result.duplicates)
        tasks[name] = add_report_files(result.task, reports[name])
    if len(tasks) == 1:
        tasks[name].save(directory)
    elif children := list_children(list(tasks.values())):
        save_tasks(tasks, directory)
        echo_lines(f"The tasks form no track: {format_list(children)} must be released after a parent.\n")
    else:
        Track.build(track_name or directory.resolve().name, tasks).save(directory)
        echo_lines(f"Wrote {directory}: a track of {len(tasks)} tasks.\n")
    for index, (name, report) in enumerate(reports.items()):
        path = directory if len(tasks) == 1 else directory / name
        sizes = report.statistics[name]["items"]
        splits = ", ".join(f"{size:,} {split}" for split, size in sizes.items())
        heading = f"Wrote {path}: {format_count(sum(sizes.values()), 'item')} ({splits})."
        notes = [f"- {note}" for note in results[index].notes]
        echo_lines("\n".join([*[""] * bool(index), heading, *notes, ""]))
        print_audit(report, {name: path})


def print_track_audit(track: Track, directory: Path) -> None:
    report = remove_track_findings(audit(list(track.tasks.values())), track.tasks)
    print_audit(report, {name: directory / name for name in track.tasks})


def print_audit(report: Audit, path_by_name: Mapping[str, Path]) -> None:
    """Print the findings, each with the command that applies its remedy."""
    for finding in report.findings:
        click.echo(finding)
        if finding.remedy:
            remedy = finding.remedy.replace("_", "-")
            command = ["data-splits", "fix", remedy, str(path_by_name[finding.remedy_task])]
            for name in finding.tasks:
                command += ["--other", str(path_by_name[name])] if name != finding.remedy_task else []
            if finding.remedy in ("shuffle_split", "hide_labels"):
                command += ["--split", finding.split]
            echo_lines(f"    Run: {shlex.join(command)} --out DIR")
    click.echo(report.verdict)


def write_new_file(path: Path, data: bytes) -> None:
    """Write atomically. An existing file is accepted only if it has this content already."""
    if path.exists() and not (path.is_file() and path.read_bytes() == data):
        raise InputError(f"{path} already exists. Choose a new name, or delete it first.")
    write_file_atomically(path, data)
