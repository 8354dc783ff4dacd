"""Compare two versions of a split."""

from dataclasses import dataclass
from typing import NamedTuple

from data_splits.duplicates.index import canonicalize_text
from data_splits.matching import match_texts
from data_splits.sources.attachments import hash_attachments
from data_splits.sources.task_editing import read_split
from scorer.errors import InputError
from scorer.messages import format_count, format_list, quote_value
from scorer.task import Split, Task


class _Item(NamedTuple):
    text: str  # canonicalized
    label: str
    part: str
    columns: dict[str, str]  # its inputs, slices and attachment's digest


@dataclass(frozen=True)
class SplitChanges:
    """Items are identified by id. An absent label or part is ""."""

    relabelled: list[tuple[str, str, str]]  # id, old label, new label
    moved_parts: list[tuple[str, str, str]]  # id, old part, new part
    changed_texts: list[str]
    added: list[str]
    removed: list[str]
    changed_columns: list[str]


def compare_splits(before: Task, after: Task, split: str) -> SplitChanges:
    """A split that is missing from one version counts as empty."""
    old_items, new_items = _read_items(before, split), _read_items(after, split)
    pairs = [(item, old_items[item], new) for item, new in new_items.items() if item in old_items]
    return SplitChanges(
        relabelled=[(item, old.label, new.label) for item, old, new in pairs if old.label != new.label],
        moved_parts=[(item, old.part, new.part) for item, old, new in pairs if old.part != new.part],
        changed_texts=[item for item, old, new in pairs if old.text != new.text],
        added=[item for item in new_items if item not in old_items],
        removed=[item for item in old_items if item not in new_items],
        changed_columns=[item for item, old, new in pairs if old.columns != new.columns],
    )


def check_stale_labels(before: Task, after: Task) -> None:
    """Reject a version that replaces hidden texts by different ones and changes none of their labels.

    A text that was only edited, so that it is a near-duplicate of its old version, is not a different one,
    unless the edit moves the characters that its spans mark.
    """
    for name in after.split_names:
        if name in before.split_names and before.info.task_type == after.info.task_type:
            _check_stale_spans(read_split(before, name), read_split(after, name), name)
        if not after.is_hidden(name):
            continue
        old, new = _read_items(before, name), _read_items(after, name)
        shared = [item for item in new if item in old]
        changed = [item for item in shared if old[item].text != new[item].text and new[item].label]
        if not changed:
            continue
        old_texts, new_texts = ([items[item].text for item in changed] for items in (old, new))
        indices = match_texts(new_texts, old_texts).indices.tolist()
        # A match with an item of the same label is an edit, or a move that leaves the label right.
        replaced = [
            item
            for item, index in zip(changed, indices, strict=True)
            if index < 0 or old[changed[index]].label != new[item].label
        ]
        if replaced and all(old[item].label == new[item].label for item in shared):
            raise InputError(
                f"In {name}, {format_count(len(replaced), 'item has', 'items have')} a different text "
                f"but the old label: {format_list(map(quote_value, replaced), 5)}. Include the gold of the "
                "new texts, or replace the split from a file that has their labels."
            )


def keeps_offsets(old_text: str, new_text: str) -> bool:
    """Whether the edit, if any, only overwrites characters with one symbol, as a redaction does."""
    if len(old_text) != len(new_text):
        return False
    return (
        old_text == new_text
        or len({new for old, new in zip(old_text, new_text, strict=True) if old != new}) == 1
    )


def _check_stale_spans(old: Split, new: Split, name: str) -> None:
    if not (old.labels and new.labels and new.task_type and new.task_type.has_text_offsets):
        return
    old_items = dict(zip(old.ids, zip(old.texts, old.labels, strict=True), strict=True))
    highlights = new.task_type.get_highlights(new.task_type.parse_cells(new.labels, new.texts)) or ()
    stale = []
    for item, text, label, ranges in zip(new.ids, new.texts, new.labels, highlights, strict=True):
        old_text, old_label = old_items.get(item, (text, label))
        is_shifted = any(old_text[start:end] != text[start:end] for start, end, _ in ranges)
        if is_shifted and label == old_label and not keeps_offsets(old_text, text):
            stale.append(quote_value(item))
    if stale:
        raise InputError(
            f"In {name}, {format_count(len(stale), 'item has', 'items have')} an edited text but the old "
            f"offsets, which now mark other characters: {format_list(stale, 5)}. Update the offsets."
        )


def _read_items(task: Task, name: str) -> dict[str, _Item]:
    if name not in task.split_names:
        return {}
    split = read_split(task, name)
    texts, blanks, columns = map(canonicalize_text, split.texts), [""] * len(split), dict(split.columns)
    if task.info.attachment:
        columns[task.info.attachment] = hash_attachments(columns[task.info.attachment], task.files)
    rows = ({key: cells[row] for key, cells in columns.items()} for row in range(len(split)))
    values = map(_Item, texts, split.labels or blanks, split.parts or blanks, rows, strict=True)
    return dict(zip(split.ids, values, strict=True))
