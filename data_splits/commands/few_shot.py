from pathlib import Path

import click

from data_splits.commands.common import output_directory_option, seed_option, task_argument
lazy from data_splits.derived_tasks import make_few_shot_tasks, save_tasks
lazy from scorer.task import Task


def _parse_sizes(context: click.Context, parameter: click.Parameter, value: str | None) -> list[int]:
    try:
        return sorted({int(size) for size in value.split(",")}) if value else []
    except ValueError as error:
        raise click.BadParameter(f"{value!r} should look like 100,200,300.") from error


@click.command("few-shot")
@task_argument
@output_directory_option
@click.option(
    "--sizes", metavar="N,N", callback=_parse_sizes, help="Rows to train on.  [default: 100,200,... to 1000]"
)
@seed_option
def write_few_shot_tasks(task: Path, out: Path, sizes: list[int], seed: int) -> None:
    """Write copies of a task with small, nested training sets.

    Each training set is stratified and holds all the smaller ones. The other splits stay as they are.
    """
    tasks = make_few_shot_tasks(Task.open(task), sizes, seed)
    save_tasks(tasks, out)
    for name in tasks:
        click.echo(out / name)
