"""Build what teams download for a task or a track: its data, a sample RUN file and a starter notebook."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import PurePosixPath

from sqlalchemy.orm import Session

from data_splits import sample_run
from data_splits.pack import build_participant_files, zip_task
from leaderboard.core import clock
from leaderboard.core.caching import memoize
from leaderboard.core.errors import Conflict, NotFound
from leaderboard.models import Phase, TaskRow
from leaderboard.models.competitions import TrackRow
from leaderboard.policy import schedule, visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.starter.notebook import NotebookSettings, render_notebook
from leaderboard.storage import task_versions
from leaderboard.teams.agreement import require_acceptance
from scorer.task import Task
from scorer.task.track import Track
from scorer.task_types.registry import get_task_type

type Download = tuple[bytes, str]  # the content and the file name
type _ReleasedTask = tuple[str, tuple[tuple[str, bool], ...]]  # a SHA-256, and `get_downloadable_splits`


@dataclass(frozen=True)
class DataListing:
    """What the Data page shows of a task or a track. It is built without unzipping a task."""

    entry: TaskOrTrack
    splits_by_task: Mapping[TaskRow, Mapping[str, bool]]

    @classmethod
    def from_entry(cls, entry: TaskOrTrack) -> DataListing:
        return cls(
            entry, {task: visibility.get_downloadable_splits(task) for task in schedule.list_tasks(entry)}
        )

    @property
    def tasks(self) -> list[TaskRow]:
        return list(self.splits_by_task)

    @property
    def has_data(self) -> bool:
        return any(self.splits_by_task.values())

    @property
    def split_names(self) -> list[str]:
        return list(dict.fromkeys(name for task in self.tasks for name in task.summary["split_names"]))

    @property
    def sample_phases(self) -> list[Phase]:
        """One phase for each split that runs label and that every task has released."""
        phases = {phase.split: phase for phase in schedule.list_phases(self.tasks[0])}
        all_splits = self.splits_by_task.values()
        return [phase for split, phase in phases.items() if all(split in splits for splits in all_splits)]

    @property
    def run_formats(self) -> dict[str, str]:
        """The Markdown that describes a target, by task type."""
        return {task.task_type: get_task_type(task.task_type).run_format for task in self.tasks}

    def list_values(self, key: str) -> list[object]:
        """Return the distinct values of `key` in the tasks' summaries, without empty ones."""
        values = [task.summary.get(key) for task in self.tasks]
        return [value for index, value in enumerate(values) if value and value not in values[:index]]


def build_data_zip(db: Session, viewer: Viewer, entry: TaskOrTrack) -> Download:
    """Return the zip that teams can download now, also if `viewer` is an organizer."""
    require_acceptance(db, viewer)
    return _zip_listing(db, DataListing.from_entry(entry))


def build_phase_data_zip(db: Session, organizer: Viewer, entry: TaskOrTrack, phase: Phase) -> Download:
    """Return the zip that teams have at the end of `phase`, which may be in the past or the future."""
    organizer.require_organizer()
    timestamp = (
        phase.closes_at - timedelta.resolution if phase.closes_at else max(phase.opens_at, clock.now())
    )
    splits_by_task = {}
    for task in schedule.list_tasks(entry):
        names = schedule.list_released_splits(task, timestamp)
        if phase.split not in names:
            raise Conflict(f"{task.title} does not release its {phase.split} texts during {phase.title}.")
        splits = {name: visibility.are_labels_released(task, name, timestamp) for name in names}
        splits_by_task[task] = splits | {phase.split: schedule.has_visible_labels(task, phase.split)}
    return _zip_listing(db, DataListing(entry, splits_by_task))


def _zip_listing(db: Session, listing: DataListing) -> Download:
    entry = listing.entry
    if not listing.has_data:
        raise NotFound(f"No data of {entry.title} has been released yet.")
    tasks = tuple(
        (task.name_in_track, (task.sha256, tuple(splits.items())))
        for task, splits in listing.splits_by_task.items()
    )
    return _zip_released_tasks(db, entry.slug, tasks), f"{entry.slug}.zip"


@memoize(max_size=16)
def _zip_released_tasks(db: Session, slug: str, tasks: tuple[tuple[str, _ReleasedTask], ...]) -> bytes:
    copies = {name: _build_participant_copy(db, *released) for name, released in tasks}
    if len(copies) == 1:
        (copy,) = copies.values()
        return zip_task(copy, copy.files)
    track = Track.build(slug, copies)
    files = {
        path: track.files[path] for path in track.files if not path.endswith(f"/{sample_run.SAMPLE_RUN_PATH}")
    }
    if all("test" in copy.split_names for copy in copies.values()):
        files.update([sample_run.build_track_sample_run(track)])
    return zip_task(track, files)


def _build_participant_copy(db: Session, sha256: str, splits: tuple[tuple[str, bool], ...]) -> Task:
    directory = task_versions.load_task(db, sha256)
    if not splits:  # it keeps its subdirectory in a track, but its source would identify the test set
        return Task.build(replace(directory.info, source=""), {})
    labelled_splits = [name for name, has_labels in splits if has_labels]
    directory = task_versions.move_labels(directory, labelled_splits, hide=False)
    return Task(build_participant_files(directory, [name for name, _ in splits]))


def build_sample_run(db: Session, viewer: Viewer, entry: TaskOrTrack, phase: Phase) -> Download:
    """Build a valid RUN file with constant predictions."""
    directories = {}
    for task in schedule.list_tasks(entry):
        visibility.load_released_scorer(db, viewer, task, phase)
        directories[task.name_in_track] = task_versions.load_task(db, task.sha256)
    if isinstance(entry, TrackRow):
        name, content = sample_run.build_track_sample_run(Track.build(entry.slug, directories), phase.split)
    else:
        name = sample_run.SAMPLE_RUN_PATH
        content = sample_run.build_sample_run(directories[entry.name_in_track], phase.split)
    return content, f"{entry.slug}-sample-run{PurePosixPath(name).suffix}"


def build_starter_notebook(viewer: Viewer, entry: TaskOrTrack, site_url: str) -> Download:
    """A task of a track gets the track's notebook, since runs go to the track."""
    entry = entry.entry if isinstance(entry, TaskRow) else entry
    competition = viewer.competition
    settings = NotebookSettings(site_url, competition.slug, entry.slug, f"{competition.title}: {entry.title}")
    return render_notebook(settings), f"{entry.slug}-starter.ipynb"
