"""Arguments and options that several `scorer` commands take."""

import csv
import functools
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import click

from scorer.messages import format_list, quote_value
from scorer.task_types.registry import TASK_TYPE_NAMES
lazy from scorer.task.gold import Gold, TrackGold
lazy from scorer.task.gold_loading import load_gold, load_gold_or_track
lazy from scorer.task.gold_table import find_singleton_labels

# A missing file is invalid input (exit status 1), not a usage error (2), so click must not check it.
PATH = click.Path(path_type=Path, readable=False)

gold_argument = click.argument("gold_path", metavar="GOLD", type=PATH)
split_option = click.option("--split", default="test", show_default=True, help="The split of a task.")
part_option = click.option(
    "--part", type=click.Choice(["public", "private"]), help="Score only this part.  [default: both]"
)
by_order_option = click.option(
    "--by-order", is_flag=True, help="Match a run without ids by the order of its rows."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    help="The encoding of text files without a byte-order mark, such as windows-1252.  [default: UTF-8]",
)
replace_invalid_bytes_option = click.option(
    "--replace-invalid-bytes",
    is_flag=True,
    help="Read bytes that are invalid in the encoding as U+FFFD, instead of rejecting the file.",
)


@dataclass(frozen=True)
class GoldOptions:
    """The command-line options that are passed to `load_gold`."""

    split: str
    task_type: str | None
    column: tuple[str, ...]
    positive: tuple[str, ...]
    slice_by: tuple[str, ...]
    id_column: str | None
    labels: list[str] | None
    by_order: bool
    encoding: str | None

    def load_gold(self, path: Path, run: Path | None = None) -> Gold:
        gold = load_gold(path, run=run, **asdict(self))
        self._warn_of_singletons(path, gold)
        return gold

    def load_gold_or_track(self, path: Path, run: Path | None = None) -> Gold | TrackGold:
        gold = load_gold_or_track(path, run=run, **asdict(self))
        for task_gold in gold.golds.values() if isinstance(gold, TrackGold) else [gold]:
            self._warn_of_singletons(path, task_gold)
        return gold

    def _warn_of_singletons(self, path: Path, gold: Gold) -> None:
        if gold.items.layout and self.labels is None and (singletons := find_singleton_labels(gold)):
            click.echo(
                f"Note: {path} has only one item labelled {format_list(map(quote_value, singletons))}. "
                "It counts as a whole class in macro averages: correct it if it is a typing error.",
                err=True,
            )


def add_gold_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `GoldOptions` to `command`, which receives them as one argument."""

    @click.option(
        "--task-type",
        type=click.Choice(TASK_TYPE_NAMES),
        help="What the targets of a gold file are.  [default: single-label]",
    )
    @click.option(
        "--column",
        metavar="NAME|POSITION",
        multiple=True,
        help="The gold's label column, and the run's if it has one of that name. A position counts from 1, "
        "and also applies to a run with as many columns. Repeat it for the classes of a multi-label or "
        "distribution task, or for the tasks of a track. With a task directory, the run's column.",
    )
    @click.option(
        "--positive", metavar="LABEL", multiple=True, help="A class that class_f1 averages over. Repeatable."
    )
    @click.option(
        "--slice-by", metavar="COLUMN", multiple=True, help="Also score each value of this gold column."
    )
    @click.option(
        "--id-column", metavar="NAME|POSITION", help="The gold's id column, if it cannot be detected."
    )
    @click.option(
        "--labels",
        metavar="A,B,...",
        callback=_parse_labels,
        help="All the labels, if the gold file lacks one. Put double quotes around one with a comma.",
    )
    @by_order_option
    @encoding_option
    @split_option
    @functools.wraps(command)
    def invoke_command(**values: Any) -> None:
        options = GoldOptions(**{field.name: values.pop(field.name) for field in fields(GoldOptions)})
        command(gold_options=options, **values)

    return invoke_command


def _parse_labels(_context: click.Context, _option: click.Parameter, text: str | None) -> list[str] | None:
    if text is None:
        return None
    return [label.strip() for label in next(csv.reader([text.replace("\n", " ")], skipinitialspace=True), [])]
