from pathlib import Path
from typing import Any

import click

from data_splits.commands.common import output_directory_option, write_tasks
from data_splits.commands.make_options import make_options, read_make_arguments
from scorer.files import check_empty_directory
lazy from data_splits.corpus_files import make_corpus_tasks


@click.command("make")
@output_directory_option
@click.option("--name", help="The task's name.  [default: that of DIR]")
@make_options
def make_task_directory(
    out: Path, name: str | None, label_columns: tuple[str, ...], **arguments: Any
) -> None:
    """Make a task directory from a labelled file, and audit it.

    The splits are stratified and shuffled, and duplicates and near-duplicates share a split. Training rows
    that duplicate a predefined test set are dropped. Every dropped row is listed in hidden/source.csv.

    With several subtasks, DIR gets a task for each, and they share their splits, ids and parts.

    FILE may be a directory or zip of files named SPLIT/LANGUAGE.csv, LANGUAGE/SPLIT.csv or
    LANGUAGE_SPLIT.csv. DIR is then a track with a task for each language.
    """
    check_empty_directory(out)
    corpora, options, followed = read_make_arguments(name or out.resolve().name, label_columns, **arguments)
    write_tasks(make_corpus_tasks(corpora, options, label_columns, lambda _: followed), out, options.name)
