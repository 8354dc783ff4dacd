from pathlib import Path

import click

from data_splits.commands.common import output_directory_option, seed_option, task_argument
lazy from data_splits.derived_tasks import make_fold_tasks, save_tasks
lazy from scorer.task import Task


@click.command("folds")
@task_argument
@output_directory_option
@click.option("-k", "--folds", "k", type=click.IntRange(2), default=5, show_default=True, help="Fold count.")
@seed_option
def write_fold_tasks(task: Path, out: Path, k: int, seed: int) -> None:
    """Write k task directories for cross-validation on the visible labelled rows.

    Each has one fold as its test set and the rest as train. The folds are stratified, and duplicates and
    near-duplicates share one.
    """
    tasks = make_fold_tasks(Task.open(task), k, seed)
    save_tasks(tasks, out)
    for name, fold in tasks.items():
        click.echo(f"{out / name}: {len(fold.split('train')):,} train, {len(fold.split('test')):,} test")
