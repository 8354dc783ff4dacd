"""Replace files of a task. The cards and the audit are removed, since they would be out of date."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from data_splits.duplicates.index import canonicalize_text
from data_splits.sources import provenance
from data_splits.sources.attachments import rename_attachments
from data_splits.sources.item_columns import build_contexts
from data_splits.sources.task_splits import attach_gold
from scorer.errors import prefix_errors, reject_if_problems
from scorer.tables import read_table
from scorer.task import Split, Task, TaskInfo
from scorer.task.validation import find_coverage_problems

REPORT_PATHS = ("README.md", "hidden/card.md", "hidden/audit.json")


def read_split(task: Task, name: str) -> Split:
    """Return the split with its labels, parts and slice columns, as far as the task has them."""
    split = attach_gold(task, name, task.split(name))
    missing = [key for key in task.info.hidden_columns if key not in split.columns]
    if not missing or (path := _get_slices_path(name)) not in task.files:
        return split
    table = read_table(task.files[path], path)
    with prefix_errors(path):
        item_indices = task.items(name).index.find_indices(table.get_column("id"))
        reject_if_problems(
            f"It does not fit {name}.csv.", find_coverage_problems(table, task.items(name), item_indices)
        )
        table.keep_rows(np.argsort(item_indices).tolist())
        return replace(split, columns={**split.columns, **{key: table.get_column(key) for key in missing}})


def get_item_keys(split: Split) -> list[tuple[str, str]]:
    """Return what identifies each item across versions of a task: its id and its canonical text."""
    return list(zip(split.ids, map(canonicalize_text, split.texts), strict=True))


def get_item_contents(info: TaskInfo, split: Split, attachments: Mapping[str, bytes]) -> list[str]:
    """Return what each item's target depends on: its text, inputs and attachment.

    White space in the text is disregarded, unless targets are offsets.
    """
    texts = split.texts if info.bound_type.has_text_offsets else list(map(canonicalize_text, split.texts))
    if contexts := build_contexts(info, split.columns, attachments):
        return list(map("\n".join, zip(texts, contexts, strict=True)))
    return texts


def list_split_paths(task: Task, name: str) -> list[str]:
    """Return the paths of the files that belong to a split, whether or not they exist."""
    attachments = [path for path in task.files if path.startswith(f"attachments/{name}/")]
    return [f"{name}.csv", f"hidden/{name}.csv", _get_slices_path(name), *attachments]


def _get_slices_path(name: str) -> str:
    return f"hidden/slices/{name}.csv"


def replace_files(task: Task, files: Mapping[str, bytes], removed_paths: Collection[str] = ()) -> Task:
    removed = {*removed_paths, *REPORT_PATHS}
    kept = {path: task.files[path] for path in task.files if path not in removed}
    return Task(kept | dict(files))


def replace_splits(
    task: Task,
    splits: Mapping[str, Split],
    hidden: Collection[str],
    provenance_rows: Sequence[provenance.ProvenanceRow] = (),
    removed: Collection[str] = (),
    *,
    attachments: Mapping[str, bytes] = {},
) -> Task:
    """Rewrite `splits` with their gold files, and hidden/source.csv if `provenance_rows` is not empty.

    The splits named in `removed` are deleted. `attachments` has the attached files, if `task` does not.
    """
    splits, files = rename_attachments(task.info, splits, attachments or task.files)
    files = dict(Task.build(task.info, splits, hidden, files).files)
    del files["task.toml"]
    if provenance_rows:
        files[provenance.ROWS_PATH] = provenance.serialize_rows(provenance_rows)
    paths = [path for name in (*splits, *removed) for path in list_split_paths(task, name)]
    return replace_files(task, files, paths)


def replace_labels(task: Task, name: str, split: Split) -> Task:
    """Rewrite only the files with the labels and slices, so participants see no change in a hidden split."""
    hidden = [name] if task.is_hidden(name) else []
    path = f"hidden/{name}.csv" if hidden else f"{name}.csv"
    files = Task.build(task.info, {name: split}, hidden).files
    return replace_files(task, {key: files[key] for key in (path, _get_slices_path(name)) if key in files})
