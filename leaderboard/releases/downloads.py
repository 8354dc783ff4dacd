"""Build the files of a release: the paper kit, the rankings and the gold."""

import hashlib
import threading
from dataclasses import replace

from sqlalchemy.orm import Session

from leaderboard.core.caching import get_or_compute
from leaderboard.core.errors import Forbidden, NotFound, ServiceUnavailable
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.loading import LoadedRelease
from leaderboard.releases.release_sets import ReleaseSet
from leaderboard.storage import task_versions
from leaderboard.teams.agreement import require_acceptance
from scorer.report.render.breakdown_tables import append_breakdown
from scorer.report.render.ranking_tables import build_ranking_table
from scorer.report.render.track_tables import build_team_tasks_table
from scorer.report.results.task_result import TaskResult
from scorer.tables import write_csv
from scorer.task import Task, Track
from scorer.task.storage import zip_files
lazy from scorer.report import kit  # imports matplotlib, which is slow

MAX_WAITING_REQUESTS = 8


class _KitCacheEntry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.waiting_slots = threading.Semaphore(MAX_WAITING_REQUESTS)
        self.content = b""


def build_kit_files(release_set: ReleaseSet) -> dict[str, bytes]:
    files = kit.build_kit_files(
        release_set.title, release_set.results, release_set.names, note=release_set.note
    )
    for loaded in release_set.releases:
        if (table := loaded.changes_table).rows:
            name = f"changes.{loaded.release.phase.slug}"
            files[f"csv/{name}.csv"] = table.to_excel_csv()
            files[f"markdown/{name}.md"] = table.to_markdown().encode()
    return files


def build_kit_zip(db: Session, release_set: ReleaseSet) -> bytes:
    """Built once for each set of names and notes. Few requests may wait: uploads need the threads."""
    checksums = [(loaded.release.phase.slug, loaded.release.sha256) for loaded in release_set.releases]
    notes = [result.notes for result in release_set.results]
    key = repr((checksums, release_set.title, release_set.note, notes, release_set.names)).encode()
    cache_entry = get_or_compute(db, "kits", hashlib.sha256(key).digest(), _KitCacheEntry, max_size=8)
    if cache_entry.content:
        return cache_entry.content
    if not cache_entry.waiting_slots.acquire(blocking=False):
        raise ServiceUnavailable("The paper kit is being generated. Try again in a few seconds.")
    try:
        db.commit()  # returns the connection to the pool
        with cache_entry.lock:
            cache_entry.content = cache_entry.content or zip_files(build_kit_files(release_set))
    finally:
        cache_entry.waiting_slots.release()
    return cache_entry.content


def build_ranking_csv(loaded: LoadedRelease, ranking: TaskResult, all_runs: bool = False) -> bytes:
    comparison = ranking.all_runs if all_runs else ranking.by_team
    table = build_ranking_table(comparison, loaded.names, "")
    return append_breakdown(table, comparison, ranking.task_metrics).to_excel_csv()


def build_team_tasks_csv(loaded: LoadedRelease, ranking: TaskResult) -> bytes:
    return build_team_tasks_table(ranking, loaded.names).to_excel_csv()


def build_gold_csv(db: Session, viewer: Viewer, loaded: LoadedRelease, result: TaskResult) -> bytes:
    """Return the ranked split as a task data file, with exactly the texts that teams labelled."""
    if result.tasks:
        raise NotFound(f"{result.title} is a track. Download its gold as a zip, or that of one of its tasks.")
    split = _load_released_gold(db, viewer, loaded, result).labelled(result.split)
    values = {
        "id": split.ids,
        "text": split.texts,
        **split.columns,
        "label": split.labels,
        "part": split.parts,
    }
    columns = {name: column for name, column in values.items() if column is not None}
    return write_csv(list(columns), zip(*columns.values(), strict=True))


def build_gold_zip(db: Session, viewer: Viewer, loaded: LoadedRelease, result: TaskResult) -> bytes:
    """Return a task or track zip of only the ranked split, which `scorer` accepts as GOLD."""
    if not result.tasks:
        return zip_files(_load_released_gold(db, viewer, loaded, result).files)
    tasks = {task.name_in_track: _load_released_gold(db, viewer, loaded, task) for task in result.tasks}
    return zip_files(Track.build(result.name, tasks).files)


def _load_released_gold(db: Session, viewer: Viewer, loaded: LoadedRelease, result: TaskResult) -> Task:
    """Load the split as it was ranked on, without attachments and hidden slice columns."""
    if not loaded.is_gold_visible(viewer, result):
        raise Forbidden(f"The {result.split} labels of {result.title} have not been released.")
    require_acceptance(db, viewer)
    task = task_versions.load_task(db, loaded.snapshot.versions[result.name])
    info, split = task.info, task.labelled(result.split)
    info = replace(info, attachment="", slices=tuple(name for name in info.slices if name in info.inputs))
    split = replace(split, columns={name: split.columns[name] for name in info.inputs})
    return Task.build(info, {result.split: split}, hidden=(result.split,))
