"""Describe what a staged version changes, and who staged each change."""

import getpass
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, dataclass, field
from typing import Any

from sqlalchemy.orm import Session

from data_splits.changes import compare_splits
from data_splits.duplicates.index import canonicalize_text
from data_splits.sources.task_editing import list_split_paths, read_split
from data_splits.stages import UNSCORED
from leaderboard.models import Part, TaskVersion, User
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from scorer.messages import format_count
from scorer.report.escaping import escape_formula
from scorer.tables import write_csv
from scorer.task import Task

_DESCRIBED_SETTINGS = (
    "name", "parent", "task_type", "metric", "labels", "positive", "inputs", "slices", "attachment",
)  # fmt: skip


@dataclass(frozen=True)
class Author:
    """Both fields are empty for a change that was staged before authors were recorded."""

    user_id: int | None = None
    shell_user: str = ""

    def get_name(self, db: Session) -> str:
        if self.shell_user:
            return f"{self.shell_user} on the command line"
        user = db.get(User, self.user_id) if self.user_id else None
        return user.name if user else "an unknown organizer"


def get_author(organizer: Viewer) -> Author:
    if organizer.user:
        return Author(organizer.user.id)
    try:
        return Author(shell_user=os.environ.get("SUDO_USER") or getpass.getuser())
    except OSError:  # a container's user may have no name
        return Author(shell_user=f"user {os.getuid()}")


@dataclass(frozen=True)
class StagedChange:
    """One entry of TaskVersion.changes."""

    note: str
    author: Author
    relabelled_ids: dict[str, list[str]] = field(default_factory=dict)  # by split

    def to_json(self) -> dict[str, Any]:
        author = {"user_id": self.author.user_id, "shell_user": self.author.shell_user}
        return {"note": self.note, "author": author, "relabelled_ids": self.relabelled_ids}


def read_changes(version: TaskVersion) -> list[StagedChange]:
    changes = []
    for entry in version.changes:
        author = Author(entry["author"]["user_id"], entry["author"]["shell_user"])
        changes.append(StagedChange(entry["note"], author, entry["relabelled_ids"]))
    return changes or [StagedChange(version.note, Author())]


def create_staged_change(organizer: Viewer, note: str, before: Task, after: Task) -> StagedChange:
    ids: dict[str, list[str]] = {}
    for split, item_id, *_ in _list_relabelled(before, after, include_first_labels=True):
        ids.setdefault(split, []).append(item_id)
    return StagedChange(note, get_author(organizer), ids)


@dataclass(frozen=True)
class LabelChange:
    split: str
    id: str
    text: str
    old_label: str  # a target, or "unscored"
    new_label: str
    author: str
    task: str


def list_label_changes(db: Session, version: TaskVersion) -> list[LabelChange]:
    """List each changed label with the author of its last change in the staged `version`."""
    before, after = (task_versions.load_task(db, each.sha256) for each in (version.task, version))
    changes = read_changes(version)
    authors: dict[tuple[str, str], str] = {}
    for change in changes:
        name = change.author.get_name(db)
        authors |= {(split, each): name for split, ids in change.relabelled_ids.items() for each in ids}
    first_author = changes[0].author.get_name(db)
    return [
        LabelChange(*row, authors.get(row[:2], first_author), version.task.slug)
        for row in _list_relabelled(before, after)
    ]


def _list_relabelled(
    before: Task, after: Task, *, include_first_labels: bool = False
) -> Iterator[tuple[str, str, str, str, str]]:
    """Yield split, id, text, old label and new label. An item with a new id is matched by its text."""
    for name in _list_changed_splits(before, after):
        old_items = _read_labels(before, name)
        by_id = {item_id: (canonicalize_text(text), label) for item_id, text, label in old_items}
        by_text: dict[str, list[str]] = {}
        for text, label in by_id.values():
            by_text.setdefault(text, []).append(label)
        for item_id, text, label in _read_labels(after, name):
            key, (old_text, old_label) = canonicalize_text(text), by_id.get(item_id, (None, ""))
            old_labels = [old_label] if old_text == key else by_text.get(key, [old_label])
            if label and label not in old_labels and (old_labels[0] or include_first_labels):
                yield name, item_id, text, old_labels[0], label


def _list_changed_splits(before: Task, after: Task) -> list[str]:
    """Comparing bytes avoids parsing the training data for a change to the gold."""
    return [
        name
        for name in dict.fromkeys([*before.split_names, *after.split_names])
        if any(before.files.get(path) != after.files.get(path) for path in list_split_paths(after, name))
    ]


def _read_labels(directory: Task, name: str) -> list[tuple[str, str, str]]:
    if name not in directory.split_names:
        return []
    split = read_split(directory, name)
    blanks = [""] * len(split)
    columns = zip(split.ids, split.texts, split.labels or blanks, split.parts or blanks, strict=True)
    return [(item, text, UNSCORED if part == UNSCORED else label) for item, text, label, part in columns]


def summarize_changes(before: Task, after: Task) -> list[str]:
    """Return a sentence for each setting and each split that differs."""
    old, new = asdict(before.info), asdict(after.info)
    sentences = [
        f"The {name} changes from {_format_setting(old[name])} to {_format_setting(new[name])}."
        for name in _DESCRIBED_SETTINGS
        if old[name] != new[name]
    ]
    for name in _list_changed_splits(before, after):
        difference = compare_splits(before, after, name)
        counts = {
            "added": len(difference.added),
            "removed": len(difference.removed),
            "with another text": len(difference.changed_texts),
            "with another input, slice or attachment": len(difference.changed_columns),
            "labelled for the first time": sum(not old for _, old, _ in difference.relabelled),
            "no longer labelled": sum(not new for _, _, new in difference.relabelled),
            "moved between the public and private parts": sum(
                {old, new} == {Part.PUBLIC, Part.PRIVATE} for _, old, new in difference.moved_parts
            ),
        }
        phrases = [f"{format_count(count, 'item')} {change}" for change, count in counts.items() if count]
        is_in_both = name in before.split_names and name in after.split_names
        if is_in_both and before.is_hidden(name) != after.is_hidden(name):
            phrases.append("labels now hidden" if after.is_hidden(name) else "labels now given to teams")
        if phrases:
            sentences.append(f"In {name}: {', '.join(phrases)}.")
    return sentences


def _format_setting(value: str | tuple[str, ...]) -> str:
    return (value if isinstance(value, str) else ", ".join(value)) or "none"


def export_label_changes(changes: Sequence[LabelChange]) -> bytes:
    rows = (list(map(escape_formula, astuple(change))) for change in changes)
    header = ["split", "id", "text", "old_label", "new_label", "staged_by", "task"]
    return b"\xef\xbb\xbf" + write_csv(header, rows)  # the byte-order mark is for Excel
