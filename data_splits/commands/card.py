from dataclasses import replace
from pathlib import Path

import click

from data_splits.commands.common import list_tasks, task_argument
lazy from data_splits.cards.data_card import build_data_card
lazy from scorer.report.render.latex_table import render_latex_table
lazy from scorer.report.render.table import ReportTable
lazy from scorer.task.track import open_task_or_track


@click.command("card")
@task_argument
@click.option(
    "--with-hidden", is_flag=True, help="Count hidden labels too. Such a card is for organizers only."
)
@click.option("--split", "splits", multiple=True, help="Cover only this split. Repeatable.  [default: all]")
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["markdown", "text", "latex"]),
    default="markdown",
    show_default=True,
    help="Text and LaTeX give the tables alone.",
)
def print_card(task: Path, with_hidden: bool, splits: tuple[str, ...], output_format: str) -> None:
    """Print the data card: class counts, text lengths and the words specific to each class."""
    tasks = list_tasks(open_task_or_track(task)).values()
    cards = [build_data_card(member, with_hidden, splits or None) for member in tasks]
    if output_format == "markdown":
        click.echo("\n".join(card.to_markdown() for card in cards), nl=False)
        return
    tables = [
        replace(table, title=f"{card.info.name}: {table.title}", name=f"{card.info.name}-{table.name}")
        if len(cards) > 1
        else table
        for card in cards
        for table in card.build_tables()
    ]
    click.echo(
        "\n".join(map(render_latex_table if output_format == "latex" else ReportTable.to_text, tables))
    )
