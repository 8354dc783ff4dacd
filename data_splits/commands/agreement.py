from dataclasses import asdict
from pathlib import Path

import click

from data_splits.commands.common import echo_lines, print_json
from scorer.commands.options import PATH, encoding_option, json_option, replace_invalid_bytes_option
from scorer.messages import format_count
lazy from data_splits.agreement import compute_agreement
lazy from scorer.report.render.table import Column, ReportTable
lazy from scorer.tables import read_table


@click.command("agreement")
@click.argument("file", type=PATH)
@click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME|POSITION",
    help="An annotator's column. Repeatable.  [default: the columns that share a set of labels]",
)
@click.option(
    "--keep-label",
    "kept_labels",
    multiple=True,
    metavar="LABEL",
    help="Count this as a class, though it looks like a missing value or a typo. Repeatable.",
)
@encoding_option
@replace_invalid_bytes_option
@json_option
def print_agreement(
    *,
    file: Path,
    columns: tuple[str, ...],
    kept_labels: tuple[str, ...],
    encoding: str | None,
    replace_invalid_bytes: bool,
    as_json: bool,
) -> None:
    """Print Cohen's kappa and the confusion matrix for each pair of annotators.

    FILE has a row for each item and a column for each annotator. An empty cell, NA or NULL is an item that
    the annotator did not see, and each pair is compared on the items that both labelled.
    """
    table = read_table(
        file, encoding=encoding, replace_invalid_bytes=replace_invalid_bytes, column_names=columns
    )
    pairs = compute_agreement(table, columns, kept_labels)
    if as_json:
        print_json({"pairs": [asdict(pair) for pair in pairs]})
        return
    for pair in pairs:
        kappa = "undefined (one label only)" if pair.kappa is None else f"{pair.kappa:.3f}"
        title = (
            f"{pair.first} (rows) and {pair.second} (columns): Cohen's kappa {kappa}, "
            f"raw agreement {pair.agreement:.1%} on {format_count(pair.items, 'item')}"
        )
        headings = [Column("label", ""), *(Column(label, label, "integer") for label in pair.labels)]
        rows = [[label, *counts] for label, counts in zip(pair.labels, pair.confusion, strict=True)]
        echo_lines(ReportTable("agreement", title, headings, rows).to_text())
