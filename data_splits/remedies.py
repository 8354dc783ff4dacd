"""Actions that resolve audit findings. Each returns a new task, with notes on what changed.

result = apply_remedy(audit(tasks).findings[0], tasks)
"""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from data_splits.assignment.parts import assign_parts
from data_splits.audit.audited_task import find_cross_task_duplicates, get_unique_names, read_audited_tasks
from data_splits.audit.findings import Finding, Remedy
from data_splits.audit.overlap import describe_emptied, find_training_copies
from data_splits.following import UNKNOWN, locate_texts
from data_splits.options import DEFAULT_SIMILARITY, SPLITS, UNSCORED
from data_splits.sources.provenance import ProvenanceRow, read_rows
from data_splits.sources.task_editing import read_split, replace_labels, replace_splits
from data_splits.sources.task_splits import has_hidden_dev, read_extra_columns
from data_splits.splitting.blinding import draw_blind_order, generate_ids, has_generated_ids
from data_splits.splitting.folds import concatenate_splits, select_items
from data_splits.splitting.strata import compute_strata, count_strata
from data_splits.stages import with_parent
from scorer.errors import InputError
from scorer.messages import format_count, format_list, quote_value
from scorer.task import Split, Task


@dataclass(frozen=True)
class RemedyResult:
    task: Task
    notes: list[str]


def apply_remedy(finding: Finding, tasks: Sequence[Task]) -> RemedyResult:
    """Apply `finding.remedy` to `finding.remedy_task`. `tasks` are those that were audited, in that order."""
    task_by_name = dict(zip(get_unique_names(tasks), tasks, strict=True))
    if not finding.remedy:
        raise InputError(f"The finding {finding.kind} has no automatic remedy. {finding.fix}")
    others = [task_by_name[name] for name in finding.tasks if name != finding.remedy_task]
    return run_remedy(finding.remedy, task_by_name[finding.remedy_task], others, finding.split)


def run_remedy(remedy: Remedy, task: Task, others: Sequence[Task], split: str) -> RemedyResult:
    result = _dispatch_remedy(remedy, task, others, split)
    for name in task.split_names:
        columns = read_extra_columns(task, name)
        if columns and result.task.files.get(f"{name}.csv") != task.files[f"{name}.csv"]:
            headers = format_list(map(quote_value, columns))
            result.notes.append(f"Rewrote {name}.csv without its columns {headers}.")
    return result


def _dispatch_remedy(remedy: Remedy, task: Task, others: Sequence[Task], split: str) -> RemedyResult:
    match remedy, others:
        case "remove_training_copies", _:
            return remove_training_copies(task, others)
        case "shuffle_split", _:
            return shuffle_split(task, split)
        case "hide_labels", _:
            return hide_labels(task, split, others)
        case "follow_splits", [_, *_]:
            return follow_splits(task, others)
        case "align_parts", [_, *_]:
            return align_parts(task, others)
        case "set_parent", [parent]:
            name = parent.info.name
            return RemedyResult(with_parent(task, name), [f"Set the parent to {name}."])
    raise InputError(f"{remedy.replace('_', '-')} needs one other task; got {len(others)}.")


def remove_training_copies(task: Task, others: Sequence[Task] = ()) -> RemedyResult:
    """Drop the training rows that copy a held-out item of `task` or of `others`. Test items all stay."""
    reason = f"a copy is held out in {format_list(other.info.name for other in [task, *others])}"
    removed_counts: dict[str, int] = {}
    # Which shingles count as boilerplate depends on the corpus, so a second search can find more copies.
    while True:
        texts: list[str] = []
        audited_task, *audited_others = audited_tasks = read_audited_tasks([task, *others], texts)
        duplicates = find_cross_task_duplicates(audited_tasks, texts, DEFAULT_SIMILARITY)
        if not (removed := find_training_copies(audited_task, audited_others, duplicates)):
            return RemedyResult(task, [_describe_removal(*item, reason) for item in removed_counts.items()])
        if emptied := describe_emptied(audited_task, removed):
            raise InputError(
                f"Removing the copies would empty {emptied}. Replace the held-out items instead."
            )
        for name, selected in removed.items():
            ids = [item.id for item in audited_task.splits[name].list_items(selected)]
            task = remove_items(task, name, ids, reason).task
            removed_counts[name] = removed_counts.get(name, 0) + len(ids)


def remove_items(task: Task, split: str, ids: Collection[str], reason: str) -> RemedyResult:
    """Drop items of any split, and record `reason` for them in hidden/source.csv."""
    before, removed = read_split(task, split), set(ids)
    if unknown := sorted(removed.difference(before.ids)):
        raise InputError(f"{split} has no item with the id {format_list(map(quote_value, unknown))}.")
    if not removed:
        return RemedyResult(task, [])
    if len(removed) == len(before):
        raise InputError(f"That would leave no item of {split}. Remove or replace the split instead.")
    after = select_items(before, np.flatnonzero([item not in removed for item in before.ids]))
    rows = [
        row._replace(split="", id="", dropped_because=reason)
        if row.split == split and row.id in removed
        else row
        for row in _read_provenance(task, [split])
    ]
    task = replace_splits(task, {split: after}, [split] if task.is_hidden(split) else [], rows)
    return RemedyResult(task, [_describe_removal(split, len(removed), reason)])


def shuffle_split(task: Task, split: str, seed: int | None = None) -> RemedyResult:
    """Give a split a random order and new ids. The old ids become source ids where there were none."""
    before = read_split(task, split)
    seed = secrets.randbits(128) if seed is None else seed
    shuffled = select_items(before, draw_blind_order(before.texts, before.ids, seed))
    after = replace(shuffled, ids=generate_ids(split, shuffled.texts))
    moves = {(split, old): (split, new) for old, new in zip(shuffled.ids, after.ids, strict=True)}
    hidden = [split] if task.is_hidden(split) else []
    task = replace_splits(task, {split: after}, hidden, _move_provenance(task, moves))
    note = f"Shuffled the {format_count(len(after), 'item')} of {split} and gave them new ids."
    return RemedyResult(task, [note])


def hide_labels(task: Task, split: str, like: Sequence[Task] = ()) -> RemedyResult:
    """Move a visible split's labels under hidden/, and draw its parts unless it has some."""
    if task.is_hidden(split):
        raise InputError(f"The labels of {split} are hidden already.")
    visible = read_split(task, split)
    after = replace(visible, parts=assign_parts(task, split, visible, like))
    return RemedyResult(replace_splits(task, {split: after}, [split]), [f"Hid the labels of {split}."])


def align_parts(task: Task, others: Sequence[Task]) -> RemedyResult:
    """Give hidden items the public or private part that they have in `others`. Unscored items stay so."""
    notes = []
    for name in task.split_names:
        if not task.is_hidden(name) or not (before := read_split(task, name)).parts:
            continue
        pairs = zip(before.parts, locate_texts(before.texts, others).parts, strict=True)
        parts = [own if own == UNSCORED else other or own for own, other in pairs]
        if moved_count := sum(map(str.__ne__, before.parts, parts, strict=True)):
            task = replace_labels(task, name, replace(before, parts=parts))
            notes.append(f"Moved {format_count(moved_count, 'item')} of {name} to the other part.")
    return RemedyResult(task, notes)


def follow_splits(task: Task, others: Sequence[Task]) -> RemedyResult:
    """Move each item of train, dev and test to the split and part that its text has in `others`.

    Items that `others` lack stay where they are. Only for data that teams do not have yet.
    """
    before = {name: task.labelled(name) for name in SPLITS if name in task.split_names}
    items = concatenate_splits(before.values())
    origins = [name for name, split in before.items() for _ in split.ids]
    old_parts = np.array([part for split in before.values() for part in split.parts or [""] * len(split)])
    locations = locate_texts(items.texts, others)
    if (locations.splits == UNKNOWN).all():
        raise InputError(f"No text of {task.info.name} is in {locations.task_names}.")
    targets = np.where(locations.splits == UNKNOWN, list(map(SPLITS.index, origins)), locations.splits)
    # Generated ids name their split, and other ids may repeat from one split to the next.
    needs_ids = has_generated_ids(items.ids) or len(set(items.ids)) < len(items)
    hidden = {"test", "dev"} if any(map(has_hidden_dev, [task, *others])) else {"test"}
    seed = secrets.randbits(128)
    after: dict[str, Split] = {}
    moves = {}
    for index, name in enumerate(SPLITS):
        if not len(rows := np.flatnonzero(targets == index)):
            continue
        members = select_items(items, rows)
        rows = rows[draw_blind_order(members.texts, members.ids, seed)]
        split = select_items(items, rows)
        if needs_ids:
            split = replace(split, ids=generate_ids(name, split.texts))
        if name in hidden:
            parts = assign_parts(task, name, split, others, keep_earlier=False)
            split = replace(split, parts=np.where(old_parts[rows] == UNSCORED, UNSCORED, parts).tolist())
        after[name] = split
        for row, item in zip(rows.tolist(), split.ids, strict=True):
            moves[origins[row], items.ids[row]] = (name, item)
    classes = [_list_classes(task, split) for split in (items, after.get("train", Split([], [])))]
    if missing := sorted(classes[0] - classes[1]):
        raise InputError(
            f"Following {locations.task_names} would leave train no row of {format_list(missing)}."
        )
    moved = replace_splits(task, after, hidden, _move_provenance(task, moves), before.keys() - after.keys())
    result = remove_training_copies(moved, others)
    moved_count = sum(old[0] != new[0] for old, new in moves.items())
    note = f"Moved {format_count(moved_count, 'item')} to the split that each has in {locations.task_names}."
    return RemedyResult(result.task, [note, *result.notes])


def _list_classes(task: Task, split: Split) -> set[str]:
    names, strata = compute_strata(task.info.bound_type, split.labels or [], split.texts)
    return set(compress(task.info.labels, count_strata(strata, len(names)).tolist()))


def _describe_removal(split: str, count: int, reason: str) -> str:
    return f"Removed {format_count(count, 'row')} from {split}: {reason}."


def _read_provenance(task: Task, splits: Collection[str]) -> list[ProvenanceRow]:
    """Read hidden/source.csv. Each of `splits` that it does not record is added as its own source."""
    rows = read_rows(task)
    recorded = {row.split for row in rows}
    return rows + [
        ProvenanceRow(name, "", item, name, item)
        for name in splits
        if name not in recorded
        for item in task.split(name).ids
    ]


def _move_provenance(task: Task, moves: Mapping[tuple[str, str], tuple[str, str]]) -> list[ProvenanceRow]:
    """`moves` maps an item's old split and id to its new ones."""
    rows = _read_provenance(task, dict.fromkeys(split for split, _ in moves))
    for index, row in enumerate(rows):
        if target := moves.get((row.split, row.id)):
            rows[index] = ProvenanceRow(row.file, row.line, row.source_id or row.id, *target)
    return rows
