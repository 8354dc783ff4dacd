"""Task versions: zipped task directories in the database, keyed by SHA-256 and cached per process."""

import hashlib
import io
import zipfile
from collections.abc import Iterable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from data_splits.audit import Audit, audit
from data_splits.options import UNSCORED
from leaderboard.core.caching import get_or_compute, memoize
from leaderboard.models import Part, TaskRow, TaskVersion
from leaderboard.models.competitions import SplitSummary, TaskSummary
from leaderboard.storage.item_keys import list_item_keys
from leaderboard.storage.split_scorer import SplitScorer
from scorer.tables import Limits
from scorer.task import Task
from scorer.task.slices import build_slice_indices
from scorer.task.storage import zip_files

MAX_CACHED_TASKS = 128  # an upload to a track needs all of its tasks
MAX_CACHED_LARGE_TASKS = 4
LARGE_ARCHIVE_BYTES = 16 * 2**20
MAX_ARCHIVE_BYTES = 900 * 2**20  # both databases limit a value to about 1 GB


def build_archive(directory: Task) -> bytes:
    """Zip the whole directory, including hidden/. Equal directories give equal bytes."""
    Limits(unpacked_bytes=MAX_ARCHIVE_BYTES).check(unpacked_bytes=sum(map(len, directory.files.values())))
    return zip_files(directory.files)


def hash_texts(texts: Iterable[str]) -> str:
    """Return the digest that identifies a set of texts. It is stored, so it must not change."""
    return hashlib.sha256(repr(sorted(texts)).encode()).hexdigest()


def build_summary(directory: Task) -> TaskSummary:
    """Build the stored JSON summary that pages and policy read. It also validates every split."""
    splits: dict[str, SplitSummary] = {}
    for name in directory.split_names:
        gold = directory.gold(name) if directory.has_gold(name) else None
        build_slice_indices(gold.slices if gold is not None else {})
        parts = set(gold.parts or [Part.ALL]) - {UNSCORED} if gold is not None else set()
        splits[name] = {
            "items": len(directory.items(name)),
            "hidden": directory.is_hidden(name),
            "texts": hash_texts(directory.split(name).texts),
            "gold": bool(parts),
            "parts": {Part.PUBLIC, Part.PRIVATE} <= parts,
        }
        if directory.info.visible_columns:
            splits[name]["keys"] = hash_texts(list_item_keys(directory, name))
    info = directory.info
    return {
        "name": info.name,
        "parent": info.parent,
        "language": info.language,
        "metric": info.metric,
        "description": info.description,
        "licence": info.licence,
        "citation": info.citation,
        "labels": list(info.labels),
        "split_names": list(directory.split_names),
        "splits": splits,
        "task_type": info.task_type,
        "metrics": {
            metric.name: metric.as_dict() for metric in (*info.bound_type.metrics, info.get_metric())
        },
        "positive": list(info.positive),
        "inputs": list(info.inputs),
        "slices": list(info.slices),
        "attachment": info.attachment,
    }


def load_task(db: Session, sha256: str) -> Task:
    if unstored := db.info.get("unstored tasks", {}).get(sha256):
        return unstored

    def unzip_task() -> Task:
        content = db.scalars(select(TaskVersion.archive).filter_by(sha256=sha256).limit(1)).one()
        # The limits on uploads must never make a stored task unreadable.
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return Task({path: archive.read(path) for path in archive.namelist()})

    query = select(func.length(TaskVersion.archive)).filter_by(sha256=sha256).limit(1)
    size = get_or_compute(db, "task sizes", sha256, lambda: db.scalars(query).one(), max_size=4096)
    if size > LARGE_ARCHIVE_BYTES:
        return get_or_compute(db, "large tasks", sha256, unzip_task, max_size=MAX_CACHED_LARGE_TASKS)
    return get_or_compute(db, "tasks", sha256, unzip_task, max_size=MAX_CACHED_TASKS)


def cache_task(db: Session, directory: Task, archive: bytes) -> str:
    """Make a version that is not stored yet available to this session, and return its SHA-256."""
    sha256 = hashlib.sha256(archive).hexdigest()
    db.info.setdefault("unstored tasks", {})[sha256] = Task(dict(directory.files))
    return sha256


@memoize(max_size=MAX_CACHED_TASKS)
def get_summary(db: Session, sha256: str) -> TaskSummary:
    return build_summary(load_task(db, sha256))


@memoize(max_size=2 * MAX_CACHED_TASKS)
def audit_version(db: Session, sha256: str) -> Audit:
    return audit([load_task(db, sha256)])


@memoize(max_size=4 * MAX_CACHED_TASKS)
def load_split_scorer(db: Session, sha256: str, split: str) -> SplitScorer:
    directory = load_task(db, sha256)
    if directory.info.attachment:  # a cached scorer refers to its task
        directory = Task(
            {path: data for path, data in directory.files.items() if not path.startswith("attachments/")}
        )
    return SplitScorer.from_task(directory, split)


def get_sha256_by_slug(tasks: Iterable[TaskRow], staged: Iterable[TaskVersion] = ()) -> dict[str, str]:
    """Identify each task's version: the one in `staged`, else its current one."""
    return {task.slug: task.sha256 for task in tasks} | {each.task.slug: each.sha256 for each in staged}


def move_labels(directory: Task, split_names: Iterable[str], *, hide: bool) -> Task:
    """Return a copy with the labels of `split_names` under hidden/, or else in the splits' own files."""
    splits = {name: directory.labelled(name) for name in split_names if directory.is_hidden(name) != hide}
    replaced_paths = {path for name in splits for path in (f"{name}.csv", f"hidden/{name}.csv")}
    other_files = {path: content for path, content in directory.files.items() if path not in replaced_paths}
    return Task.build(directory.info, splits, hidden=splits if hide else (), extra_files=other_files)
