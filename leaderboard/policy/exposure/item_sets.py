"""Sets of item keys (see leaderboard.storage.item_keys), identified by their SHA-256 and loaded lazily."""

import hashlib
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from sqlalchemy import select
from sqlalchemy.orm import Session

from data_splits.duplicates.index import canonicalize_text
from data_splits.sources.task_editing import read_split
from leaderboard.core.caching import memoize
from leaderboard.models import Part, TaskRow
from leaderboard.models.exposure import StoredItemSet
from leaderboard.storage import task_versions
from leaderboard.storage.item_keys import list_item_keys
from scorer.task import Split


@dataclass(frozen=True)
class ItemSet:
    sha256: str
    load_texts: Callable[[], Sequence[str]] = field(compare=False, repr=False)


def create_item_set(texts: Iterable[str]) -> ItemSet:
    sorted_texts = sorted(texts)
    return ItemSet(task_versions.hash_texts(sorted_texts), lambda: sorted_texts)


@memoize(max_size=4 * task_versions.MAX_CACHED_TASKS)
def load_split(db: Session, version_sha256: str, split_name: str) -> Split:
    return read_split(task_versions.load_task(db, version_sha256), split_name)


@memoize(max_size=4 * task_versions.MAX_CACHED_TASKS)
def load_item_keys(db: Session, version_sha256: str, split_name: str) -> list[str]:
    return list_item_keys(task_versions.load_task(db, version_sha256), split_name)


def get_split_items(db: Session, task: TaskRow, split_name: str) -> ItemSet:
    """The digest comes from the task's summary, so the split is not loaded yet."""
    version_sha256 = task.sha256  # read now: the row may have another version when the texts are loaded
    split = task.splits[split_name]
    return ItemSet(split.get("keys", split["texts"]), lambda: load_item_keys(db, version_sha256, split_name))


@memoize(max_size=4 * task_versions.MAX_CACHED_TASKS)
def get_public_items(db: Session, version_sha256: str, split_name: str) -> ItemSet:
    parts = load_split(db, version_sha256, split_name).parts or ()
    pairs = zip(load_item_keys(db, version_sha256, split_name), parts, strict=True)
    return create_item_set(key for key, part in pairs if part == Part.PUBLIC)


def get_stored_items(db: Session, sha256: str) -> ItemSet:
    def load_texts() -> list[str]:
        content = db.scalars(select(StoredItemSet.content).filter_by(sha256=sha256)).one()
        return json.loads(zlib.decompress(content))

    return ItemSet(sha256, load_texts)


def store_item_set(db: Session, items: ItemSet) -> None:
    if db.scalar(select(StoredItemSet.sha256).filter_by(sha256=items.sha256)) is None:
        content = json.dumps(sorted(items.load_texts()), ensure_ascii=False).encode()
        db.add(StoredItemSet(sha256=items.sha256, content=zlib.compress(content, 1)))
        db.flush()


def hash_item(text: str) -> str:
    """Return a key for an item that is independent of its id and version. Overrides store it."""
    return hashlib.blake2b(canonicalize_text(text).encode(), digest_size=8).hexdigest()
