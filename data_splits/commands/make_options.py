"""The options of the commands that make tasks from labelled files, here and on the site."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import click

from data_splits.commands.common import similarity_option
from data_splits.options import MakeOptions
from scorer.commands.options import PATH, encoding_option, replace_invalid_bytes_option
from scorer.task_types.registry import TASK_TYPE_NAMES
lazy from data_splits.commands.label_options import parse_label_map, split_labels
lazy from data_splits.corpus_files import Corpus, read_corpora
lazy from data_splits.sources.source_file import SourceFile
lazy from scorer.errors import prefix_errors
lazy from scorer.task import Task


def _check_pairs(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> tuple[str, ...]:
    """Check the syntax only. Parsing needs the files' labels, which may contain commas."""
    for value in values:
        _, equals, target = value.rpartition("=")
        if not equals or not target.strip():
            raise click.BadParameter(f"{value!r} should look like {parameter.metavar}.")
    return values


def _build_pair_option(flag: str, name: str, metavar: str, help: str) -> Any:
    help += " Repeatable."
    return click.option(flag, name, multiple=True, metavar=metavar, callback=_check_pairs, help=help)


def _build_share_option(name: str, help: str) -> Any:
    default = getattr(MakeOptions, f"{name}_share")
    share_type = click.FloatRange(0, 1, max_open=name != "test")
    return click.option(f"--{name}-share", type=share_type, default=default, show_default=True, help=help)


_PARAMETERS = [
    click.argument("file", type=PATH),
    click.option(
        "--task-type", type=click.Choice(TASK_TYPE_NAMES), default=MakeOptions.task_type, show_default=True
    ),
    click.option("--text", default="", metavar="COLUMN", help="A header name, or a position from 1."),
    click.option(
        "--label",
        "label_columns",
        multiple=True,
        metavar="COLUMN",
        help="The labels. Repeat it for subtasks, or for a multi-label or distribution task's classes.",
    ),
    click.option(
        "--input",
        "inputs",
        multiple=True,
        metavar="COLUMN",
        help="Also give participants this column. Repeatable.",
    ),
    click.option(
        "--slice-by",
        "slices",
        multiple=True,
        metavar="COLUMN",
        help="Break scores down by this hidden column. Repeatable.",
    ),
    click.option(
        "--attachment", metavar="COLUMN", help="Release the files that this column names, renamed by id."
    ),
    click.option(
        "--attachment-dir",
        "source_directory",
        type=PATH,
        metavar="DIR",
        help="Where those files are.  [default: beside FILE, or one level down]",
    ),
    click.option(
        "--test-attachment-dir",
        "test_directory",
        type=PATH,
        metavar="DIR",
        help="Where those of --test are, if elsewhere.",
    ),
    click.option("--test", type=PATH, metavar="FILE", help="A predefined test set, with or without labels."),
    click.option("--dev", type=PATH, metavar="FILE", help="A predefined dev set."),
    click.option(
        "--test-text", metavar="COLUMN", help="The texts of --test and --dev, if named differently."
    ),
    click.option(
        "--test-label", metavar="COLUMN", help="The labels of --test and --dev, if named differently."
    ),
    click.option("--split-column", metavar="COLUMN", help="Keep the published split: train, dev or test."),
    _build_pair_option(
        "--map-split", "split_map", "VALUE[,VALUE]=SPLIT", "Map other values of --split-column."
    ),
    click.option(
        "--ignore-split-column", is_flag=True, help="Draw a new split although FILE has a published one."
    ),
    encoding_option,
    replace_invalid_bytes_option,
    click.option(
        "--id", metavar="COLUMN", help="Keep these ids. By default, new ids are generated that leak nothing."
    ),
    click.option(
        "--group", metavar="COLUMN", help="Rows with one value, such as a thread, stay in one split."
    ),
    _build_share_option("test", "Fraction of FILE. 0 makes no test set, and 1 a test set alone."),
    _build_share_option("dev", "Fraction of FILE. 0 makes no dev set."),
    _build_share_option("public", "Fraction of a hidden split that the live leaderboard scores."),
    click.option("--hide-dev", is_flag=True, help="Hide the dev labels too, for a scored practice phase."),
    _build_pair_option("--map", "label_map", "OLD[,OLD]=NEW", "Rename or merge labels."),
    click.option(
        "--drop-label",
        "drop_labels",
        multiple=True,
        metavar="LABEL",
        help="Drop rows with LABEL. Repeatable.",
    ),
    click.option(
        "--labels", metavar="A,B", multiple=True, help="Every label, in the order to show them. Repeatable."
    ),
    _build_pair_option("--alias", "aliases", "ALIAS=LABEL", "Accept this spelling in runs."),
    click.option(
        "--keep-order",
        is_flag=True,
        help="Do not shuffle a published test or dev set, and accept runs without ids.",
    ),
    click.option("--mask", is_flag=True, help="Replace handles with @USER and links with URL."),
    click.option(
        "--keep-overlap", is_flag=True, help="Keep training rows that duplicate a predefined test or dev set."
    ),
    similarity_option,
    click.option(
        "--like",
        type=PATH,
        multiple=True,
        metavar="TASK",
        help="Follow the splits and parts of another task on the same texts. Repeatable.",
    ),
    click.option("--parent", type=PATH, metavar="TASK", help="As --like, for the next level of a hierarchy."),
    click.option(
        "--seed", type=int, help="Reproduce an earlier split.  [default: a secret, kept in hidden/make.json]"
    ),
    click.option("--metric", default="", help="The official metric.  [default: the task type's first]"),
    click.option(
        "--positive", multiple=True, metavar="LABEL", help="Rank by the F1 of this class. Repeatable."
    ),
    click.option("--language", default="", help="A language code, such as mr."),
    click.option("--title", default="", help="For the data card and the site."),
    click.option("--licence", default="", help="The licence of the data."),
    click.option("--citation", default="", help="The paper to cite."),
]


def make_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add FILE and the options that `read_make_arguments` takes."""
    return reduce(lambda inner, parameter: parameter(inner), reversed(_PARAMETERS), command)


def read_make_arguments(
    name: str,
    label_columns: Sequence[str],
    *,
    file: Path,
    test: Path | None,
    dev: Path | None,
    like: tuple[Path, ...],
    parent: Path | None,
    encoding: str | None,
    replace_invalid_bytes: bool,
    source_directory: Path | None,
    test_directory: Path | None,
    **settings: Any,
) -> tuple[list[Corpus], MakeOptions, list[Task]]:
    """Return the corpora, the options, and the tasks whose splits to follow."""
    followed = [Task.open(path) for path in (*like, parent) if path]
    entries = {key: settings.pop(key) for key in ("label_map", "labels", "aliases")}
    settings["split_map"] = parse_label_map(settings["split_map"], (), "--map-split")
    options = MakeOptions(name=name, label="", parent=followed[-1].info.name if parent else "", **settings)

    def open_file(path: Path, directory: Path | None) -> SourceFile:
        return SourceFile(path, str(path), encoding, replace_invalid_bytes, [directory] if directory else [])

    held_out = {"dev": (dev, source_directory), "test": (test, test_directory or source_directory)}
    files = {split: open_file(path, directory) for split, (path, directory) in held_out.items() if path}
    corpora = read_corpora(open_file(file, source_directory), options, label_columns, files)
    # A label may contain a comma, so the option parser needs every cell and header that could be one.
    cells: set[str] = set()
    for source in (corpus.source for corpus in corpora):
        keys = [key for key in label_columns if source.has_column(key) or key.isdecimal()]
        with prefix_errors("The source file"):
            cells.update(source.header or (), *map(source.get_column, keys))
    label_map = parse_label_map(entries["label_map"], cells, "--map")
    known = [*cells, *label_map.values()]
    labels = [label for text in entries["labels"] if text for label in split_labels(text, known)]
    aliases = parse_label_map(entries["aliases"], cells, "--alias")
    return corpora, replace(options, label_map=label_map, labels=labels, aliases=aliases), followed
