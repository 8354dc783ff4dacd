"""Make a task from labelled source files.

result = make_task(read_table(Path("posts.csv")), MakeOptions("posts", text="tweet", label="class"))
result.task.save("posts")
"""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from data_splits.assignment.joint_rows import JointRows
from data_splits.assignment.splits import SplitAssigner
from data_splits.duplicates.index import (
    TEMPLATED_MESSAGE,
    DuplicateIndex,
    find_duplicates,
    find_text_duplicates,
)
from data_splits.following import UNKNOWN, TextLocations, infer_parent, locate_texts
from data_splits.hashing import Indices
from data_splits.options import DEV, SPLITS, TEST, TRAIN, MakeOptions
from data_splits.sources import provenance
from data_splits.sources.attachments import rename_attachments
from data_splits.sources.columns import (
    FILE_NAMES,
    complete_columns,
    describe_columns,
    find_sibling_columns,
    get_column_indices,
    get_header,
    nest_label_columns,
)
from data_splits.sources.item_columns import (
    AttachmentDirectories,
    ItemColumns,
    build_contexts,
    read_item_columns,
)
from data_splits.sources.label_set import resolve_labels
from data_splits.sources.rows import DROPPED, SourceRows, read_source_rows
from data_splits.sources.split_column import reject_unused_split_column
from data_splits.sources.task_splits import has_hidden_dev
from data_splits.splitting.blinding import draw_blind_order, draw_parts, generate_ids
from scorer.errors import prefix_errors
from scorer.tables import Table
from scorer.task import Split, Task, TaskInfo

__all__ = ["MakeOptions", "MakeResult", "make_task"]


@dataclass(frozen=True)
class MakeResult:
    """`notes` describes every dropped or changed row, and is for organizers only."""

    task: Task
    notes: list[str]
    duplicates: DuplicateIndex | None = None  # over train, dev and test in that order, for reuse by `audit`


@dataclass(frozen=True)
class _Assignment:
    """Shared by all tasks of one file. `ids` and `parts` have one entry for each row."""

    seed: int
    duplicates: DuplicateIndex
    hidden_splits: set[int]
    order: Indices  # the rows that were kept: train, dev and test, each shuffled
    ids: NDArray[np.object_]
    parts: NDArray[np.object_]
    columns: ItemColumns


def make_task(
    source: Table,
    options: MakeOptions,
    test: Table | None = None,
    dev: Table | None = None,
    like: Task | Sequence[Task] | None = None,
    *,
    follow_parts: bool = True,
    attachment_directories: AttachmentDirectories | None = None,
) -> MakeResult:
    """Split `source`, except where `test` or `dev` is given, or follow the splits and parts of `like`.

    `attachment_directories` lists for "source", "dev" and "test" where that file's attachments are.
    """
    tables = collect_tables(source, test, dev, options.label_keys)
    return make_tasks(
        tables, [options], like, follow_parts=follow_parts, attachment_directories=attachment_directories
    )[0]


def collect_tables(
    source: Table, test: Table | None, dev: Table | None, label_keys: Sequence[str | int]
) -> dict[int, Table]:
    files = {TRAIN: source, DEV: dev, TEST: test}
    return nest_label_columns({file: table for file, table in files.items() if table is not None}, label_keys)


def make_tasks(
    tables: Mapping[int, Table],
    task_options: Sequence[MakeOptions],
    like: Task | Sequence[Task] | None = None,
    *,
    follow_parts: bool = True,
    attachment_directories: AttachmentDirectories | None = None,
    default_parent: str = "",
) -> list[MakeResult]:
    """Make one task for each of `task_options`. The first decides how the rows are split for all.

    `default_parent` is the parent of each task that has none among the others.
    """
    is_inferred = task_options[0].text == "" or not task_options[0].label_keys
    with prefix_errors("The source file"):
        task_options = [complete_columns(tables[TRAIN], own_options) for own_options in task_options]
    options = task_options[0]
    others = [like] if isinstance(like, Task) else list(like or ())
    all_label_keys = [key for own_options in task_options for key in own_options.label_keys]
    columns = read_item_columns(tables, replace(options, label=all_label_keys), attachment_directories or {})
    has_attachment = list(map(bool, columns.cells.get(columns.attachment, ())))
    task_rows = []
    for own_options in task_options:
        with prefix_errors(own_options.name if len(task_options) > 1 else ""):
            task_rows.append(read_source_rows(tables, own_options, has_attachment))
    joint = JointRows.combine(task_rows)
    if is_inferred:
        joint.notes.append(describe_columns(tables[TRAIN], options))
    locations = locate_texts(joint.texts, others, options.similarity, joint.ids) if others else None
    if locations and not follow_parts:
        locations = replace(locations, parts=[""] * len(joint.texts))
    draws_splits = locations is None or UNKNOWN in locations.splits[joint.get_indices(TRAIN)]
    is_split_known = options.split_column is not None or options.ignore_split_column or options.is_test_only
    if draws_splits and not is_split_known:
        used_keys = [options.text, options.group, *all_label_keys]
        reject_unused_split_column(tables[TRAIN], get_column_indices(tables[TRAIN], *used_keys))
    assignment = _assign_rows(joint, columns, options, others, locations)
    joint.propagate_splits()
    results = []
    for index, (rows, own_options) in enumerate(zip(task_rows, task_options, strict=True)):
        if not own_options.parent:
            parent_index = joint.find_parent(index)
            parent = default_parent if parent_index is None else task_options[parent_index].name
            if parent := parent or infer_parent(own_options.name, rows.get_texts(TRAIN), others):
                own_options = replace(own_options, parent=parent)
                rows.notes.append(f"Set the parent to {parent}, whose labels select this task's items.")
        with prefix_errors(own_options.name if len(task_options) > 1 else ""):
            results.append(_build_task(rows, assignment, tables[TRAIN], own_options))
    return results


def _assign_rows(
    rows: SourceRows,
    columns: ItemColumns,
    options: MakeOptions,
    others: Sequence[Task],
    locations: TextLocations | None,
) -> _Assignment:
    """Assign each row its split, position, id and part."""
    seed = secrets.randbits(128) if options.seed is None else options.seed
    contexts = build_contexts(columns, columns.cells, columns.contents)
    duplicates = text_duplicates = find_duplicates(rows.texts, options.similarity, contexts)
    if contexts:
        text_duplicates = find_text_duplicates(rows.texts, contexts, options.similarity)
    if duplicates.is_templated:
        rows.notes.append(TEMPLATED_MESSAGE)
    # Visible labels on another task's hidden dev texts would leak its gold.
    hidden_splits = {TEST, DEV} if options.hide_dev or any(map(has_hidden_dev, others)) else {TEST}
    parts = np.full(len(rows.texts), "", object)
    assigner = SplitAssigner(rows, duplicates, text_duplicates.clusters, options, seed)
    if locations:
        parts[:] = locations.parts
    if options.is_test_only:
        rows.notes.append("Made a test set with no training data. Its list of labels comes from its gold.")
    elif locations:
        assigner.follow_locations(locations, hidden_splits)
    else:
        assigner.draw_splits()
    ids = np.array(rows.ids, object) if options.id is not None else np.full(len(rows.texts), "", object)
    texts = np.array(rows.texts, object) + np.array(contexts or "", object)
    shuffled = []
    for split, name in enumerate(SPLITS):
        if not len(members := rows.get_indices(split)):
            continue
        if not (options.keep_order and split in rows.published_splits):
            members = members[draw_blind_order(texts[members].tolist(), ids[members].tolist(), seed)]
        if options.id is None:
            ids[members] = generate_ids(name, texts[members].tolist())
        if split in hidden_splits:
            classes, known = rows.encode_classes(members), parts[members].tolist()
            parts[members] = draw_parts(
                text_duplicates.select_rows(members), classes, options.public_share, seed, known
            )
        shuffled.append(members)
    return _Assignment(seed, duplicates, hidden_splits, np.concatenate(shuffled), ids, parts, columns)


def _build_task(rows: SourceRows, assignment: _Assignment, source: Table, options: MakeOptions) -> MakeResult:
    labels, label_by_code = resolve_labels(rows, assignment.hidden_splits, options)
    order = assignment.order[rows.splits[assignment.order] != DROPPED]
    splits, columns = {}, assignment.columns
    for split, name in enumerate(SPLITS):
        if not len(members := order[rows.splits[order] == split]):
            continue
        codes = rows.spelling_codes[members].tolist()
        item_labels = [label_by_code[code] for code in codes] if codes[0] >= 0 else None
        has_parts = item_labels and split in assignment.hidden_splits
        parts = assignment.parts[members].tolist() if has_parts else None
        texts = [rows.texts[row] for row in members.tolist()]
        cells = {key: [column[row] for row in members.tolist()] for key, column in columns.cells.items()}
        splits[name] = Split(assignment.ids[members].tolist(), texts, item_labels, parts, cells)
    notes = rows.describe_drops() + rows.notes
    info = _build_info(rows, labels, columns, source, options)
    splits, files = rename_attachments(info, splits, columns.contents)
    files[provenance.ROWS_PATH] = _build_provenance_csv(rows, assignment.ids)
    settings = replace(options, metric=info.metric)
    files[provenance.SETTINGS_PATH] = provenance.serialize_settings(settings, assignment.seed, notes)
    task = Task.build(info, splits, [SPLITS[split] for split in assignment.hidden_splits], files)
    return MakeResult(task, notes, assignment.duplicates.select_rows(order))


def _build_info(
    rows: SourceRows, labels: list[str], columns: ItemColumns, source: Table, options: MakeOptions
) -> TaskInfo:
    label_headers = [get_header(source, index) for index in get_column_indices(source, *options.label_keys)]
    settings: dict[str, Any] = asdict(options) | {
        "labels": labels,
        "label_column": label_headers[0] if len(label_headers) == 1 else "",
        # Only training rows decide, because task.toml must not depend on hidden labels.
        "sibling_columns": find_sibling_columns(source, options, rows.get_indices(TRAIN).tolist()),
        "by_order": options.keep_order,
        "inputs": columns.inputs,
        "slices": columns.slices,
        "attachment": columns.attachment,
    }
    return TaskInfo(**{item.name: settings[item.name] for item in fields(TaskInfo) if item.name in settings})


def _build_provenance_csv(rows: SourceRows, item_ids: NDArray[np.object_]) -> bytes:
    reasons = np.full(len(rows.texts), "", object)
    for dropped_rows, reason, _ in rows.drops:
        reasons[dropped_rows] = reason
    files = [FILE_NAMES[file] for file in rows.files.tolist()]
    splits = [(*SPLITS, "")[split] for split in rows.splits.tolist()]
    ids = np.where(rows.splits == DROPPED, "", item_ids).tolist()
    lines = map(str, rows.lines.tolist())
    return provenance.serialize_rows(zip(files, lines, rows.ids, splits, ids, reasons.tolist(), strict=True))
