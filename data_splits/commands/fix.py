from pathlib import Path
from typing import cast, get_args

import click

from data_splits.audit.findings import Remedy
from data_splits.commands.common import output_directory_option, task_argument, write_tasks
from scorer.commands.options import PATH
from scorer.files import check_empty_directory
lazy from data_splits.make import MakeResult
lazy from data_splits.remedies import run_remedy
lazy from scorer.task import Task


@click.command("fix")
@click.argument(
    "remedy",
    metavar="REMEDY",
    type=click.Choice([name.replace("_", "-") for name in get_args(Remedy) if name]),
)
@task_argument
@output_directory_option
@click.option(
    "--other", "other_paths", type=PATH, multiple=True, metavar="TASK", help="A related task. Repeatable."
)
@click.option("--split", default="test", show_default=True, help="The split to shuffle or to hide.")
def fix_task(remedy: str, task: Path, out: Path, other_paths: tuple[Path, ...], split: str) -> None:
    """Write a copy of a task with an audit finding resolved, and audit it.

    \b
    REMEDY is one of:
      remove-training-copies  drop training rows that copy its or --other's held-out items
      follow-splits           move its items to the splits and parts that they have in --other
      align-parts             take the public and private parts of --other
      set-parent              record that its test texts leak the gold of --other
      shuffle-split           give --split a random order and new ids
      hide-labels             move the labels of --split under hidden/
    """
    check_empty_directory(out)
    others = [Task.open(path) for path in other_paths]
    result = run_remedy(cast(Remedy, remedy.replace("-", "_")), Task.open(task), others, split)
    write_tasks([MakeResult(result.task, result.notes or ["Nothing needed to change."])], out)
