"""Make a catalogue entry's task from local or downloaded files."""

import hashlib
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from data_splits.catalogue.download import fetch_file
from data_splits.catalogue.entries import CatalogueEntry, ColumnKey, SourceFile, find_entry, read_catalogue
from data_splits.make import MakeOptions, MakeResult, make_task
from scorer.errors import InputError
from scorer.messages import format_list
from scorer.tables import Table, read_table
from scorer.tables.table import unpack_column
from scorer.task import Task
from scorer.task_types.registry import get_task_type
from scorer.task_types.single_label import normalize_label

# A public seed is safe: the row order depends on the texts, never on labels or line numbers.
SEED = 0


def get_task(name: str, source: Path | None = None) -> Task:
    """Make the task from the files in the directory `source`, or download them if `source` is None."""
    return make_catalogue_task(name, source).task


def make_catalogue_task(
    name: str,
    source: Path | None = None,
    *,
    catalogue: Path | None = None,
    mirror: str = "",
    progress: bool = False,
    encoding: str | None = None,
    replace_invalid_bytes: bool = False,
) -> MakeResult:
    entry = find_entry(name, read_catalogue(catalogue))
    decoding: dict[str, Any] = {"encoding": encoding, "replace_invalid_bytes": replace_invalid_bytes}
    allow_conll = get_task_type(entry.task_type).has_text_offsets

    def read_file(file: SourceFile, file_name: str) -> Table:
        if source is not None:
            in_clone = source / file.path if file_name == file.file else source
            if path := in_clone if in_clone.is_file() else _find_file(source, file_name):
                return read_table(path, allow_conll=allow_conll, **decoding)
            reason = f"There is no {file_name} in {source}."
        elif entry.download and file.sha256 and not file.gold:
            url = (
                f"{(mirror or entry.download).rstrip('/')}/{file_name if mirror else file.path or file_name}"
            )
            content = fetch_file(url, file.sha256, progress=progress)
            return read_table(content, file_name, allow_conll=allow_conll, **decoding)
        else:
            reason = f"{entry.name} cannot be downloaded automatically (licence: {entry.licence})."
        raise InputError(f"{reason} {_describe_manual_download(entry)}")

    tables, like = {}, None
    for split, file in entry.files.items():
        if source is None or not file.optional or _find_file(source, file.file):
            table, gold = read_file(file, file.file), read_file(file, file.gold) if file.gold else None
            tables[split] = _standardize_table(entry, file, table, gold)
    if other_name := entry.splits_of:
        like = make_catalogue_task(other_name, source, catalogue=catalogue, mirror=mirror, **decoding).task
    declared = asdict(entry)
    settings = {item.name: declared[item.name] for item in fields(MakeOptions) if item.name in declared}
    settings |= {"text": "text", "label": list(entry.label_columns) or _get_label_header(entry)}
    settings["id"] = "id" if entry.row_ids or entry.id is not None else None
    if "train" not in tables:
        tables, settings["test_share"] = {"train": tables["test"]}, 1
    # Published splits are kept, overlap included, so that scores are comparable with published ones.
    options = MakeOptions(**settings, seed=SEED, keep_overlap=True, ignore_split_column=True)
    # The fingerprints include the parts, which each entry draws for itself.
    test, dev = tables.get("test"), tables.get("dev")
    result = make_task(tables["train"], options, test, dev, like, follow_parts=False)
    if entry.fingerprint and fingerprint(result.task, entry) != entry.fingerprint:
        result.notes.append(
            "These files differ from the release that the catalogue knows, so scores on this task may not "
            f"be comparable with others' scores on {name}."
        )
    return result


def fingerprint(task: Task, entry: CatalogueEntry) -> str:
    """Hash the ids, texts, labels and parts of the required splits, in order."""
    optional = {split for split, file in entry.files.items() if file.optional}
    splits = [task.labelled(name) for name in task.split_names if name not in optional]
    # The keys and their order are part of every published fingerprint.
    records = [
        {"ids": split.ids, "texts": split.texts, "labels": split.labels, "parts": split.parts}
        | ({"columns": split.columns} if split.columns else {})
        for split in splits
    ]
    return hashlib.sha256(json.dumps(records).encode()).hexdigest()[:16]


def _find_file(directory: Path, name: str) -> Path | None:
    """Search `directory` and then its subdirectories, as in a clone or an extracted archive."""
    for pattern in ("*", "*/*"):
        matches = [path for path in directory.glob(pattern) if path.name.lower() == name.lower()]
        if len(matches) > 1:
            raise InputError(
                f"{directory} has {name} more than once: {format_list(matches)}. Pass one file's directory."
            )
        if matches:
            return matches[0]
    return None


def _describe_manual_download(entry: CatalogueEntry) -> str:
    names = [
        name for file in entry.files.values() if not file.optional for name in (file.file, file.gold) if name
    ]
    return (
        f"Its authors distribute it at {entry.source}\n"
        f"Put {format_list(names)} in a directory, and pass that with --from DIR."
    )


def _standardize_table(entry: CatalogueEntry, file: SourceFile, table: Table, gold: Table | None) -> Table:
    def get_column(declared: ColumnKey) -> list[str]:
        keys = [declared] if isinstance(declared, str | int) else declared
        try:
            return table.get_column(next((key for key in keys if table.has_column(key)), keys[0]))
        except InputError as error:
            raise InputError(f"{file.file} does not have the columns of {entry.name}. {error}") from error

    table.nest_columns(str(entry.label))
    columns = {"text": get_column(entry.text)}
    if not get_task_type(entry.task_type).has_text_offsets:
        # Line endings inside a text depend on the program that last saved the file.
        columns["text"] = [text.replace("\r\n", "\n") for text in columns["text"]]
    if entry.row_ids:
        columns["id"] = list(map(str, range(len(table))))
    if entry.id is not None:
        columns["id"] = [item.strip() for item in get_column(entry.id)]
    label_header = _get_label_header(entry)
    if gold is not None:
        labels = dict(zip(map(str.strip, gold.get_column(1)), gold.get_column(2), strict=True))
        if missing := [item for item in columns["id"] if item not in labels]:
            raise InputError(f"{file.gold} has no label for {file.file}'s ids {format_list(missing, 5)}.")
        columns[label_header] = [labels[item] for item in columns["id"]]
    elif entry.label != "" and (not file.optional or table.has_column(str(entry.label))):
        columns[label_header] = get_column(entry.label)
    # The other columns supply the source ids and the names of the sibling subtasks.
    used = [get_column(declared) for declared in (entry.text, entry.id) if declared is not None]
    used += columns.values()
    for name, cells in zip(table.header or (), table.columns, strict=False):
        is_used = any(cells is other for other in used)
        if not is_used and normalize_label(name) not in map(normalize_label, columns):
            columns[name] = unpack_column(cells)
    return Table(list(columns), list(columns.values()), table.line_numbers)


def _get_label_header(entry: CatalogueEntry) -> str:
    declared = entry.label if isinstance(entry.label, str | int) else entry.label[0]
    return "label" if str(declared).isdecimal() or declared in ("text", "id") else str(declared)
