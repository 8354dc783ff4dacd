"""Assign public and private parts when items or labels are added to an existing task."""

import secrets
from collections.abc import Sequence

from data_splits.following import locate_texts
from data_splits.options import UNSCORED, MakeOptions
from data_splits.sources import provenance
from data_splits.sources.task_editing import get_item_keys, read_split
from data_splits.splitting.blinding import draw_parts
from data_splits.splitting.folds import encode_strata, find_split_duplicates
from scorer.tables import read_table, write_csv
from scorer.task import Split, Task, TaskInfo

_PARTS_INFO = TaskInfo("parts", ("a", "b"))  # of a task that only carries earlier parts


def get_saved_parts_path(name: str) -> str:
    return f"hidden/parts/{name}.csv"


def serialize_parts(task: Task, name: str) -> dict[str, bytes]:
    """Return the file that stores a split's parts while it has no labels; empty if it has no parts."""
    split = read_split(task, name)
    if not split.parts:
        return {}
    rows = zip(split.ids, split.texts, split.parts, strict=True)
    return {get_saved_parts_path(name): write_csv(("id", "text", "part"), rows)}


def assign_parts(
    task: Task, name: str, split: Split, like: Sequence[Task] = (), *, keep_earlier: bool = True
) -> list[str]:
    """An item keeps its part, because teams may have seen scores on it, and its copies join it.

    Other items take their part in `like`, or a random one. `keep_earlier=False` ignores the current parts.
    """
    before = _read_earlier_parts(task, name) if keep_earlier else Split([], [])
    earlier = dict(zip(get_item_keys(before), before.parts or (), strict=True))
    kept = [earlier.get(key, "") for key in get_item_keys(split)]
    if all(kept):
        return kept
    known = ["" if part == UNSCORED else part for part in kept]
    for tasks in ([Task.build(_PARTS_INFO, {name: before}, ())] if len(before) else [], like):
        if tasks:
            followed = locate_texts(split.texts, tasks).parts
            known = [own or other for own, other in zip(known, followed, strict=True)]
    share = provenance.read_options(task).get("public_share", MakeOptions.public_share)
    classes = encode_strata(split)
    drawn = draw_parts(find_split_duplicates(split), classes, share, secrets.randbits(128), known)
    return [own or part for own, part in zip(kept, drawn, strict=True)]


def _read_earlier_parts(task: Task, name: str) -> Split:
    """Return the items that have a part. Their labels are arbitrary, and only make the split valid."""
    ids, texts, parts = [], [], []
    if name in task.split_names and (split := read_split(task, name)).parts:
        ids, texts, parts = split.ids, split.texts, split.parts
    elif (path := get_saved_parts_path(name)) in task.files:
        ids, texts, parts = map(
            list, read_table(task.files[path], path, column_names=("id", "text", "part")).columns
        )
    return Split(ids, texts, [_PARTS_INFO.labels[0]] * len(ids), parts)
