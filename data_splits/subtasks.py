"""Make all subtasks or levels of one file at once, with shared splits, ids and parts.

subtasks = name_subtasks("olid", ["subtask_a", "subtask_b"])
level_a, level_b = make_subtasks(table, MakeOptions("olid", text="tweet", label=""), subtasks)
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from data_splits.make import MakeResult, collect_tables, make_tasks
from data_splits.options import TRAIN, MakeOptions
from data_splits.sources.columns import complete_columns, get_column_indices, resolve_columns
from data_splits.sources.item_columns import AttachmentDirectories
from data_splits.sources.label_rules import LabelRules
from data_splits.sources.label_validation import check_options_match, quote_labels
from scorer.errors import InputError, prefix_errors
from scorer.tables import Table
from scorer.task import Task
from scorer.task_types.single_label import normalize_label


@dataclass(frozen=True)
class Subtask:
    """`label` is its label column. An empty `parent` is inferred from the training rows."""

    name: str
    label: str | int | Sequence[str | int]
    title: str = ""
    parent: str = ""


def name_subtasks(prefix: str, label_columns: Iterable[str | int]) -> list[Subtask]:
    """Name each subtask PREFIX-COLUMN, or PREFIX-NUMBER if the column's name is not ASCII."""
    subtasks = []
    for position, column in enumerate(label_columns, 1):
        suffix = "-".join(re.findall(r"[a-z0-9]+", str(column).lower())) if str(column).isascii() else ""
        subtasks.append(Subtask(f"{prefix}-{suffix or position}", column))
    return subtasks


def make_subtasks(
    source: Table,
    options: MakeOptions,
    subtasks: Sequence[Subtask],
    test: Table | None = None,
    dev: Table | None = None,
    *,
    like: Task | Sequence[Task] | None = None,
    attachment_directories: AttachmentDirectories | None = None,
) -> list[MakeResult]:
    """Return one result for each of `subtasks`, whose names and label columns replace those of `options`.

    Mappings, dropped labels, declared labels and aliases apply to the columns that hold their labels.
    """
    if not subtasks:
        raise InputError("Name at least one label column.")
    task_options = [
        replace(
            options,
            name=subtask.name,
            label=subtask.label,
            title=subtask.title or options.title,
            parent=subtask.parent,
        )
        for subtask in subtasks
    ]
    tables = collect_tables(source, test, dev, [key for own in task_options for key in own.label_keys])
    if len(subtasks) > 1:
        with prefix_errors("The source file"):
            used = replace(options, label=[key for own in task_options for key in own.label_keys])
            text = complete_columns(tables[TRAIN], used).text
        task_options = [replace(own_options, text=text) for own_options in task_options]
        _check_subtasks(tables[TRAIN], task_options)
        task_options = _distribute_options(tables, options, task_options, subtasks)
    return make_tasks(
        tables,
        task_options,
        like,
        default_parent=options.parent,
        attachment_directories=attachment_directories,
    )


def _distribute_options(
    tables: Mapping[int, Table],
    options: MakeOptions,
    task_options: list[MakeOptions],
    subtasks: Sequence[Subtask],
) -> list[MakeOptions]:
    """Give each subtask its title, and the label options that concern its column."""
    cell_counts = [_count_label_cells(tables, own_options) for own_options in task_options]
    check_options_match(sum(cell_counts, Counter()), options)
    task_options = [
        replace(
            _restrict_options(own_options, cells),
            title=subtask.title or (options.title and f"{options.title}: {subtask.label}"),
        )
        for own_options, cells, subtask in zip(task_options, cell_counts, subtasks, strict=True)
    ]
    unused = {*options.labels, *options.aliases.values(), *options.positive}.difference(
        label
        for own_options in task_options
        for label in (*own_options.labels, *own_options.aliases.values(), *own_options.positive)
    )
    if unused:
        raise InputError(f"No label column holds {quote_labels(unused)}, which an option names.")
    return task_options


def _check_subtasks(source: Table, subtasks: Sequence[MakeOptions]) -> None:
    label_keys = [key for subtask in subtasks for key in subtask.label_keys]
    for index, count in Counter(get_column_indices(source, *label_keys)).items():
        if count > 1:
            raise InputError(f"The label column is {source.format_column_name(index)} for {count} subtasks.")
    for name, count in Counter(subtask.name for subtask in subtasks).items():
        if count > 1:
            raise InputError(f"{count} subtasks would be named {name!r}. Rename a label column.")
    if subtasks[0].test_label is not None:
        raise InputError("--test-label needs a single label column. Use the same headers in every file.")


def _count_label_cells(tables: Mapping[int, Table], options: MakeOptions) -> Counter[str]:
    counts: Counter[str] = Counter()
    for file, columns in resolve_columns(tables, options).items():
        if columns.label is not None:
            counts.update(tables[file].columns[columns.label])
    return counts


def _restrict_options(options: MakeOptions, cells: Iterable[str]) -> MakeOptions:
    """Keep the label options that concern a column with these `cells`."""
    rules = LabelRules(options.label_map, options.drop_labels, options.labels)
    source_labels = set(map(normalize_label, cells))
    labels = {normalize_label(rules.map_label(cell)) for cell in cells if not rules.get_drop_reason(cell)}
    label_map = {old: new for old, new in options.label_map.items() if normalize_label(old) in source_labels}
    aliases = {alias: label for alias, label in options.aliases.items() if normalize_label(label) in labels}
    return replace(
        options,
        label_map=label_map,
        drop_labels=[label for label in options.drop_labels if normalize_label(label) in source_labels],
        labels=[label for label in options.labels if normalize_label(label) in labels],
        aliases=aliases,
        positive=[label for label in options.positive if normalize_label(label) in labels],
    )
