"""Read an item's columns besides its text and target: inputs, slices and the attachment."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product

from data_splits.duplicates.index import canonicalize_text
from data_splits.duplicates.masking import mask_text
from data_splits.options import TRAIN, MakeOptions
from data_splits.sources.attachments import AttachmentDirectory, hash_attachments, read_attachments
from data_splits.sources.columns import FILE_NAMES, get_column_indices, get_header, resolve_columns
from data_splits.sources.label_rules import is_missing_value
from scorer.errors import InputError, prefix_errors
from scorer.tables import Table
from scorer.task import TaskInfo

# The directories that hold each file's attachments, by its name in FILE_NAMES.
type AttachmentDirectories = Mapping[str, Sequence[AttachmentDirectory]]


@dataclass(frozen=True)
class ItemColumns:
    """`cells` has a column for each name, over the rows of all files. `contents` has the attachments."""

    inputs: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()
    attachment: str = ""
    cells: dict[str, list[str]] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)


def read_item_columns(
    tables: Mapping[int, Table], options: MakeOptions, directories: AttachmentDirectories
) -> ItemColumns:
    """A slice may be absent from some of the files, such as the training data."""
    source = tables[TRAIN]
    inputs, slices = (_get_names(source, keys) for keys in (options.inputs, options.slices))
    (attachment,) = _get_names(source, [options.attachment]) if options.attachment else [""]
    _reject_target_columns(source, options)
    held_out_targets = _find_held_out_targets(tables, options) if inputs or attachment else set()
    result = ItemColumns(inputs, slices, attachment)
    for name in dict.fromkeys(filter(None, [*inputs, *slices, attachment])):
        cells = result.cells[name] = []
        indices = {file: _find_column(table, source, name) for file, table in tables.items()}
        is_optional = name not in (*inputs, attachment) and any(i is not None for i in indices.values())
        for file, table in tables.items():
            with prefix_errors(f"The {FILE_NAMES[file]} file"):
                if (index := indices[file]) is None and is_optional:
                    cells += [""] * len(table)
                    continue
                index = table.get_column_index(name) if index is None else index
                if (file, index) in held_out_targets and name in (*inputs, attachment):
                    raise InputError(
                        f"{name!r} would be read from {table.format_column_name(index)}, which holds the "
                        "labels. Participants would get the gold. Use the same headers in every file."
                    )
                column = table.columns[index]
                if name == attachment:
                    own_directories = directories.get(FILE_NAMES[file], ())
                    cells += read_attachments(table, index, own_directories, result.contents)
                elif name in inputs:
                    cells += map(mask_text, column) if options.mask else column
                else:
                    cells += ("" if is_missing_value(cell) else cell.strip() for cell in column)
    return result


def build_contexts(
    names: ItemColumns | TaskInfo, cells: Mapping[str, Sequence[str]], contents: Mapping[str, bytes]
) -> list[str]:
    """Return what distinguishes items with the same text, for `find_duplicates`; [] if nothing does."""
    columns = [[canonicalize_text(mask_text(c)).casefold() for c in cells[name]] for name in names.inputs]
    if names.attachment:
        columns.append(hash_attachments(cells[names.attachment], contents))
    return ["\n".join(row) if any(row) else "" for row in zip(*columns, strict=True)]


def _get_names(source: Table, keys: Sequence[str | int]) -> tuple[str, ...]:
    """A column without a header is called column_POSITION. A name that `source` lacks is kept as it is."""
    names = []
    for key in keys:
        if source.has_column(key) or str(key).isdecimal():
            index = source.get_column_index(key)
            key = get_header(source, index).strip() or f"column_{index + 1}"
        names.append(str(key))
    return tuple(dict.fromkeys(names))


def _find_column(table: Table, source: Table, name: str) -> int | None:
    """Match by name, or else by position if the files are equally wide and one lacks the header."""
    if table.has_column(name):
        return table.get_column_index(name)
    if len(table.columns) != len(source.columns):
        return None
    if source.has_column(name):
        return None if table.header else source.get_column_index(name)
    position = name.removeprefix("column_")
    return table.get_column_index(position) if position.isdecimal() else None


def _find_held_out_targets(tables: Mapping[int, Table], options: MakeOptions) -> set[tuple[int, int | None]]:
    """Return the file and index of each label column of the dev and test files, whose layouts may differ."""
    targets = set()
    for file, key in product(tables.keys() - {TRAIN}, options.label_keys):
        with suppress(InputError):  # reported when the rows are read
            columns = resolve_columns({TRAIN: tables[TRAIN], file: tables[file]}, replace(options, label=key))
            targets.add((file, columns[file].label))
    return targets


def _reject_target_columns(source: Table, options: MakeOptions) -> None:
    for option, keys in (("--input", options.inputs), ("--attachment", [options.attachment or None])):
        with prefix_errors("The source file"):
            indices = get_column_indices(source, *keys)
            targets = get_column_indices(source, *options.label_keys)
        for index in set(indices) & set(targets):
            raise InputError(
                f"{option} names {source.format_column_name(index)}, which holds the labels. "
                "Participants would get the gold."
            )
