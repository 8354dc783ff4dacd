"""Add, rename and delete tasks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy.orm import Session

from data_splits.cards.data_card import render_data_card
from leaderboard.core import validation
from leaderboard.core.caching import memoize
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition, TaskRow, TaskVersion
from leaderboard.phases.validation import check_schedule
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.exposure.guard import guard_exposure
from leaderboard.policy.exposure.record import list_exposures, store_exposures
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from scorer.errors import prefix_errors
from scorer.messages import format_list
from scorer.task import Task
from scorer.task.storage import zip_files
from scorer.task.track import Track


@dataclass(frozen=True)
class NewTask:
    """An empty `slug` or `title` defaults to task.toml's. `notes` describe how the rows were split."""

    directory: Task
    slug: str = ""
    title: str = ""
    notes: Sequence[str] = ()

    def get_slug(self) -> str:
        return validation.clean_slug(self.slug or self.directory.info.name, "The task's short name")


def add_task(
    db: Session, organizer: Viewer, directory: Task, *, slug: str = "", title: str = "", override: str = ""
) -> TaskRow:
    return add_tasks(db, organizer, [NewTask(directory, slug, title)], override=override)[0]


def add_tasks(
    db: Session, organizer: Viewer, new_tasks: Sequence[NewTask], *, override: str = ""
) -> list[TaskRow]:
    """Add all tasks in one transaction."""
    with insert_tasks(db, organizer, new_tasks, override) as tasks:
        return tasks


@contextmanager
def insert_tasks(
    db: Session, organizer: Viewer, new_tasks: Sequence[NewTask], override: str
) -> Iterator[list[TaskRow]]:
    """Insert the tasks in a guarded transaction, in which the caller can make further changes."""
    competition, tasks = organizer.competition, []
    for new_task in new_tasks:
        with prefix_errors(new_task.get_slug() if len(new_tasks) > 1 else ""):
            tasks.append(_create_task_row(db, new_task))
    with guard_exposure(db, organizer, override, incoming_sha256s=task_versions.get_sha256_by_slug(tasks)):
        for task in tasks:
            require_unused_slug(competition, task.slug)
            task.competition_id = competition.id
            competition.tasks.append(task)
            log_organizer_action(db, organizer, f"Added the task {task.slug}")
        yield tasks
        check_tasks(competition)


def check_tasks(competition: Competition) -> None:
    """Raise Conflict if the current versions do not fit the phases, or the tracks that they are in."""
    check_schedule(competition)
    for track in competition.tracks:
        tasks = track.tasks
        if len({task.official_metric.higher_is_better for task in tasks}) > 1:
            metrics = format_list(sorted({task.metric for task in tasks}))
            raise Conflict(f"{track.title} cannot average metrics of opposite directions: {metrics}.")
        if len({task.name_in_track for task in tasks}) < len(tasks):
            raise Conflict(f"Two tasks of {track.title} would have the same name in an upload.")
        for task in tasks:
            if parents := [other for other in schedule.list_ancestors(task) if other in tasks]:
                raise Conflict(
                    f"The items of {task.title} reveal the labels of {parents[0].title}, so they cannot be "
                    "in one track, whose tasks are released together."
                )


def require_unused_slug(competition: Competition, slug: str) -> None:
    if any(task.slug == slug for task in competition.tasks):
        raise Conflict(f"There is already a task named {slug}. Give it a new version, or use another name.")
    if any(track.slug == slug for track in competition.tracks):
        raise Conflict(f"There is already a track named {slug}. Use another name.")


def _create_task_row(db: Session, new_task: NewTask) -> TaskRow:
    info, archive = new_task.directory.info, task_versions.build_archive(new_task.directory)
    sha256 = task_versions.cache_task(db, new_task.directory, archive)
    note = " ".join(["Added.", *new_task.notes])
    return TaskRow(
        slug=new_task.get_slug(),
        title=validation.clean_line(new_task.title or info.title or info.name, "The task's title", 200),
        version=1,
        sha256=sha256,
        summary=task_versions.get_summary(db, sha256),
        versions=[TaskVersion(number=1, note=note, sha256=sha256, archive=archive)],
    )


def rename_task(db: Session, organizer: Viewer, task: TaskRow, title: str) -> None:
    with write_transaction(db):
        task.title = validation.clean_line(title, "The task's title", 200)
        log_organizer_action(db, organizer, f"Retitled the task {task.slug}: {task.title}")


def delete_task(db: Session, organizer: Viewer, task: TaskRow) -> None:
    delete_tasks(db, organizer, [task])


def delete_tasks(db: Session, organizer: Viewer, tasks: Sequence[TaskRow]) -> None:
    with write_transaction(db):
        for task in tasks:
            if phases := schedule.list_phases(task):
                raise Conflict(f"Remove {task.entry.title} from {phases[0].title} first.")
            if children := schedule.list_descendants(task):
                raise Conflict(f"{children[0].title} is a child task of {task.title}. Delete it first.")
            if task.track and len(set(task.track.tasks).difference(tasks)) < 2:
                raise Conflict(f"{task.track.title} needs two tasks or more. Delete the track first.")
        store_exposures(db, organizer.competition, list_exposures(db, organizer.competition))
        for task in tasks:
            log_organizer_action(db, organizer, f"Deleted the task {task.slug}")
            db.delete(task)
        db.flush()
        db.expire(organizer.competition, ["tasks"])


def export_directory(db: Session, organizer: Viewer, subject: TaskOrTrack) -> bytes:
    """Zip the current version of a task or a track, including hidden/."""
    organizer.require_organizer()
    tasks = {
        task.name_in_track: task_versions.load_task(db, task.sha256) for task in schedule.list_tasks(subject)
    }
    directory = (
        tasks[subject.name_in_track] if isinstance(subject, TaskRow) else Track.build(subject.slug, tasks)
    )
    return zip_files(directory.files)


def get_organizer_data_card(db: Session, organizer: Viewer, task: TaskRow) -> str:
    """Return the data card whose statistics include the hidden labels."""
    organizer.require_organizer()
    return _render_data_card(db, task.sha256)


@memoize()
def _render_data_card(db: Session, sha256: str) -> str:
    return render_data_card(task_versions.load_task(db, sha256), with_hidden=True)
