"""Resolve the text, label and id columns of each input file, whose headers may differ between files."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product

from data_splits.options import DEV, TRAIN, MakeOptions
from data_splits.sources.label_rules import is_missing_value
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.tables import Table
from scorer.tables.column_roles import get_column_roles
from scorer.tables.table import is_free_text, sample_evenly
from scorer.task_types.registry import get_task_type
from scorer.task_types.single_label import normalize_label

FILE_NAMES = ("source", "dev", "test")  # indexed by TRAIN, DEV and TEST
_MAX_SIBLING_CLASSES = 100
_Key = str | int  # a header name, or a position from 1


@dataclass(frozen=True)
class ColumnIndices:
    """Indices in `Table.columns`."""

    text: int
    label: int | None
    id: int | None
    group: int | None

    def __post_init__(self) -> None:
        if self.label is not None and self.label in (self.text, self.id):
            raise InputError("The label cannot be in the same column as the text or the id.")


def resolve_columns(tables: Mapping[int, Table], options: MakeOptions) -> dict[int, ColumnIndices]:
    columns = {}
    for file, table in tables.items():
        with prefix_errors(f"The {FILE_NAMES[file]} file"):
            if not len(table):
                raise InputError("There are no rows.")
            if file == TRAIN:
                columns[file] = _resolve_source_columns(table, options)
                continue
            columns[file] = _resolve_held_out_columns(table, tables[TRAIN], options)
            if file == DEV and columns[file].label is None:
                raise InputError(f"There is no label column {options.label!r}. Name it with --test-label.")
    return columns


def _resolve_source_columns(source: Table, options: MakeOptions) -> ColumnIndices:
    text, label = get_column_indices(source, options.text, options.label_keys[0])
    optional = (None if key is None else source.get_column_index(key) for key in (options.id, options.group))
    return ColumnIndices(text, label, *optional)


def _resolve_held_out_columns(table: Table, source: Table, options: MakeOptions) -> ColumnIndices:
    """Find the source's columns in a test or dev file. `label` is None if the file has no labels."""

    def find_column(key: str | int | None, override: str | int | None = None) -> int | None:
        if override is not None and (table.has_column(override) or _is_position(table, override)):
            return table.get_column_index(override)
        if key is None:
            return None
        name = get_header(source, source.get_column_index(key))
        if name and table.has_column(name):
            return table.get_column_index(name)
        same_layout = not (table.header and source.header) or len(table.columns) == len(source.columns)
        return table.get_column_index(key) if same_layout and _is_position(table, key) else None

    text = find_column(options.text, options.test_text)
    label = find_column(options.label_keys[0], options.test_label)
    id_index, group = find_column(options.id), find_column(options.group)
    # A column with a header of the source file keeps its meaning, so it cannot be a renamed one.
    renamed = [
        index
        for index in range(len(table.columns))
        if index not in (text, label, id_index, group)
        and not (get_header(table, index) and source.has_column(get_header(table, index)))
    ]
    if text is None:
        text = find_text_column(table, renamed)
    if text is None:
        try:
            header = get_header(source, source.get_column_index(options.text))
            text = table.get_column_index(options.test_text or header)
        except InputError as error:
            raise InputError(f"{error.summary} Name its text column with --test-text.") from error
    if label is None and options.test_label is not None:
        label = table.get_column_index(options.test_label)
    if label is None:
        cells = set(source.get_column(options.label_keys[0]))
        known = [*cells, *options.label_map.values(), *options.labels]
        for index in find_label_columns(table, renamed, known):
            raise InputError(
                f"There is no column {options.label!r}, but {table.format_column_name(index)} holds labels. "
                "Name it with --test-label."
            )
    if id_index is None and options.id is not None:
        id_index = _find_only_column(table, renamed, "id")
        id_index = table.get_column_index(options.id) if id_index is None else id_index
    if group is None and options.group is not None:
        group = table.get_column_index(options.group)
    return ColumnIndices(text, label, id_index, group)


def find_target_indices(table: Table, source: Table, label_index: int, options: MakeOptions) -> list[int]:
    """Return all of a file's target columns, given the first. They match the source's by name if it can."""
    indices = get_column_indices(source, *options.label_keys)
    if table is source:
        return indices
    if len(indices) == 1 or (options.test_label and table.has_column(options.test_label)):
        return [label_index]
    if table.header and source.header:
        return get_column_indices(table, *(source.header[index] for index in indices))
    return get_column_indices(table, *(index + 1 for index in indices))


def nest_label_columns(tables: Mapping[int, Table], label_keys: Iterable[_Key]) -> dict[int, Table]:
    """Return copies in which a label column that was a nested object, as in JSON, is one column again."""
    copies = {file: replace(table) for file, table in tables.items()}
    for key, table in product(label_keys, copies.values()):
        table.nest_columns(str(key))
    return copies


def complete_columns(source: Table, options: MakeOptions) -> MakeOptions:
    """Find the text and label columns that `options` leaves empty."""
    if options.text != "" and options.label_keys:
        return options
    roles = get_column_roles(source.header, len(source.columns))
    keys = [options.text or None, *options.label_keys, options.id, options.group, options.split_column]
    used = get_column_indices(source, *keys, *options.inputs, options.attachment)
    used += get_column_indices(source, *filter(source.has_column, options.slices))
    candidates = [index for index, role in enumerate(roles) if role != "id" and index not in used]
    if options.text == "":
        if (text_index := find_text_column(source, candidates)) is None:
            raise InputError(f"Name the text column with --text. {_list_columns(source)}")
        candidates.remove(text_index)
        options = replace(options, text=_get_key(source, text_index))
    if not options.label_keys:
        indices = get_task_type(options.task_type).select_gold_columns(source, candidates)
        if not indices:
            indices = [index for index in candidates if roles[index] == "label"] or candidates
            if len(indices) != 1:
                raise InputError(f"Name the label column with --label. {_list_columns(source)}")
        label_keys = [_get_key(source, index) for index in indices]
        options = replace(options, label=label_keys if len(label_keys) > 1 else label_keys[0])
    return options


def describe_columns(source: Table, options: MakeOptions) -> str:
    text, *labels = map(
        source.format_column_name, get_column_indices(source, options.text, *options.label_keys)
    )
    return f"Read the texts from {text} and the labels from {format_list(labels, 30)}."


def _get_key(table: Table, index: int) -> _Key:
    header = get_header(table, index)
    return header if header and (table.header or []).count(header) == 1 else index + 1


def _list_columns(table: Table) -> str:
    return f"The file has {format_list(map(table.format_column_name, range(len(table.columns))), 20)}."


def find_text_column(table: Table, candidates: Collection[int]) -> int | None:
    """Return the only candidate that is named like a text column or, failing that, holds sentences."""
    prose_indices = [index for index in candidates if is_free_text(sample_evenly(table.columns[index]))]
    named = _find_only_column(table, candidates, "text")
    return prose_indices[0] if named is None and len(prose_indices) == 1 else named


def find_label_columns(table: Table, candidates: Iterable[int], labels: Iterable[str]) -> list[int]:
    """Return the candidates in which most non-missing cells are among `labels`."""
    known = set(map(normalize_label, labels))
    matches = []
    for index in candidates:
        sample = sample_evenly(table.columns[index], 500)
        cells = [normalize_label(cell) for cell in sample if not is_missing_value(cell)]
        if cells and sum(cell in known for cell in cells) >= 0.8 * len(cells):
            matches.append(index)
    return matches


def find_sibling_columns(source: Table, options: MakeOptions, rows: Iterable[int]) -> tuple[str, ...]:
    """Return the names of the other columns that are categorical in `rows`: other subtasks' labels."""
    if not (sampled_rows := sample_evenly(list(rows), 2000)):
        return ()
    keys = [options.text, *options.label_keys, options.id, options.group, options.split_column]
    keys += [key for key in (*options.inputs, *options.slices) if source.has_column(key)]
    used = get_column_indices(source, *keys, options.attachment)
    names = []
    for index, role in enumerate(get_column_roles(source.header, len(source.columns))):
        if source.header and index not in used and role in ("label", None):
            class_count = len({source.columns[index][row] for row in sampled_rows})
            if class_count <= min(_MAX_SIBLING_CLASSES, len(sampled_rows) / 2):
                names.append(source.header[index])
    own_name = normalize_label(get_header(source, source.get_column_index(options.label_keys[0])))
    return tuple(name for name in dict.fromkeys(names) if normalize_label(name) != own_name)


def get_column_indices(table: Table, *keys: str | int | None) -> list[int]:
    """Return the index of each of `keys` that is not None."""
    return [table.get_column_index(key) for key in keys if key is not None]


def get_header(table: Table, index: int) -> str:
    return table.header[index] if table.header else ""


def _is_position(table: Table, key: str | int) -> bool:
    return str(key) in map(str, range(1, len(table.columns) + 1))


def _find_only_column(table: Table, candidates: Collection[int], role: str) -> int | None:
    column_roles = get_column_roles(table.header, len(table.columns))
    matches = [index for index in candidates if column_roles[index] == role]
    return matches[0] if len(matches) == 1 else None
