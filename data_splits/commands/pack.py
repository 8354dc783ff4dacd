from collections.abc import Iterator
from pathlib import Path

import click

from data_splits.commands.common import echo_lines, list_tasks, task_argument, write_new_file
from scorer.commands.options import PATH
from scorer.messages import format_count, format_list, quote_value
lazy from data_splits.pack import build_participant_files, zip_task
lazy from data_splits.sources.task_splits import read_extra_columns
lazy from scorer.task import Task
lazy from scorer.task.track import open_task_or_track


@click.command("pack")
@task_argument
@click.option("--out", type=PATH, required=True, metavar="ZIP", help="A new file.")
@click.option(
    "--split",
    "splits",
    multiple=True,
    help="Pack only this split. Repeatable.  [default: train, dev, test, and others of only ids and texts]",
)
def pack_task(task: Path, out: Path, splits: tuple[str, ...]) -> None:
    """Write the participants' zip of a task or a track: task.toml, the splits, attachments and a data card.

    It is built from parsed data, so it never contains hidden/, other files, extra columns or comments. The
    omitted files and columns are listed.
    """
    opened = open_task_or_track(task)
    files = build_participant_files(opened, splits or None)
    write_new_file(out, zip_task(opened, files))
    paths = [path for path in files if "attachments" not in path.split("/")[:2]]
    attachments = [format_count(len(files) - len(paths), "attachment")] if len(paths) < len(files) else []
    echo_lines(f"Wrote {out}: {', '.join(paths + attachments)}.")
    for prefix, member in list_tasks(opened).items():
        packed = {path.removeprefix(prefix) for path in files if path.startswith(prefix)}
        for line in _describe_omissions(member, packed, splits):
            echo_lines(f"{prefix.removesuffix('/')}: {line}" if prefix else line)


def _describe_omissions(task: Task, packed: set[str], splits: tuple[str, ...]) -> Iterator[str]:
    names = [name for name in task.split_names if f"{name}.csv" in packed and task.info.attachment]
    renamed = {path for name in names for path in task.split(name).columns[task.info.attachment]}
    known = packed | renamed
    if others := [path for path in task.files if path not in known and not path.startswith("hidden/")]:
        yield f"Left out: {format_list(others, 10)}."
    for name in splits or task.split_names:
        if f"{name}.csv" in packed:
            if columns := read_extra_columns(task, name):
                headers = format_list(map(quote_value, columns), len(columns))
                yield f"Left out these columns of {name}.csv: {headers}."
        elif splits:
            yield f"{name}.csv labels the texts of a hidden split, so it is never packed."
        else:
            yield f"If {name}.csv is meant for participants, name it and the others with --split."
    if task.info.parent and "test.csv" in packed:
        yield f"These test texts leak the gold of {task.info.parent}: wait until it has closed."
