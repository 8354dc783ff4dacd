"""Stage and apply new versions of a task, or of a track's tasks. Applying rescores all runs atomically."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from data_splits.make import MakeResult
from leaderboard.core import validation
from leaderboard.core.errors import Conflict, NotFound
from leaderboard.database.transactions import write_transaction
from leaderboard.models import TaskRow, TaskVersion
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.exposure.guard import assume_versions, guard_exposure
from leaderboard.policy.exposure.overrides import delete_overrides
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from leaderboard.storage.run_predictions import find_misread_runs, flag_misread_runs
from leaderboard.storage.run_scores import rescore_runs, store_rescored_runs
from leaderboard.tasks import changes
from leaderboard.tasks.service import check_tasks
from leaderboard.tasks.version_validation import check_replacement, check_version
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_list
from scorer.task import Task

CHECKSUM_DIGITS = 12
MAX_NOTE_LENGTH = 2000

# Takes the latest versions by `TaskRow.name_in_track`, and returns those that it changes.
type Change = Callable[[Mapping[str, Task]], Mapping[str, MakeResult]]


@dataclass(frozen=True)
class NewVersion:
    """`base_sha256` identifies the version that `directory` was derived from, whose staged changes it keeps.

    If it is None, `directory` replaces the staged version, provided that no other organizer has changed it.
    """

    task: TaskRow
    directory: Task
    note: str
    base_sha256: str | None = None


def find_staged_version(task: TaskRow) -> TaskVersion | None:
    return next((version for version in task.versions if version.number > task.version), None)


def list_staged_versions(subject: TaskOrTrack) -> list[TaskVersion]:
    return list(filter(None, map(find_staged_version, schedule.list_tasks(subject))))


def get_latest_sha256(task: TaskRow) -> str:
    """Prefer the staged version, so that the next change keeps its changes."""
    return (find_staged_version(task) or task).sha256


def load_latest_task(db: Session, task: TaskRow) -> Task:
    return task_versions.load_task(db, get_latest_sha256(task))


def get_checksum(versions: Sequence[TaskVersion]) -> str:
    """Identify exactly these versions, so that what is applied is what was previewed."""
    if len(versions) == 1:
        return versions[0].sha256
    return hashlib.sha256(" ".join(version.sha256 for version in versions).encode()).hexdigest()


def stage_changes(
    db: Session, organizer: Viewer, subject: TaskOrTrack, change: Change, note: str
) -> list[TaskVersion]:
    """Stage `change` on top of the latest version of each task."""
    organizer.require_organizer()
    tasks = {task.name_in_track: task for task in schedule.list_tasks(subject)}
    sha256s = {name: get_latest_sha256(task) for name, task in tasks.items()}
    results = change({name: task_versions.load_task(db, sha256) for name, sha256 in sha256s.items()})
    new_versions = [
        NewVersion(tasks[name], result.task, " ".join([note, *result.notes]), sha256s[name])
        for name, result in results.items()
    ]
    return stage_versions(db, organizer, new_versions)


def stage_edit(
    db: Session, organizer: Viewer, subject: TaskOrTrack, edit: Callable[[Task], Task], note: str
) -> list[TaskVersion]:
    """Stage the same `edit` for each task."""

    def edit_tasks(directories: Mapping[str, Task]) -> dict[str, MakeResult]:
        results = {}
        for name, directory in directories.items():
            with prefix_errors(name if len(directories) > 1 else ""):
                results[name] = MakeResult(edit(directory), [])
        return results

    return stage_changes(db, organizer, subject, edit_tasks, note)


def stage_version(db: Session, organizer: Viewer, task: TaskRow, directory: Task, note: str) -> TaskVersion:
    return stage_versions(db, organizer, [NewVersion(task, directory, note)])[0]


def stage_versions(db: Session, organizer: Viewer, new_versions: Sequence[NewVersion]) -> list[TaskVersion]:
    """Store all that differ from the latest version, or none. Teams do not see a staged version."""
    prepared = []
    for new in new_versions:
        with prefix_errors(new.task.slug if len(new_versions) > 1 else ""):
            if version := _prepare_version(db, organizer, new):
                prepared.append((new, version))
    if not prepared:
        raise InputError("That changes nothing: the task, or its staged version, already has this data.")
    sha256s = {new.task: version.sha256 for new, version in prepared}
    siblings = {task: get_latest_sha256(task) for each in sha256s for task in schedule.list_tasks(each.entry)}
    with assume_versions(db, siblings | sha256s):
        check_tasks(organizer.competition)
    with write_transaction(db):
        for new, version in prepared:
            _store_version(db, organizer, new, version)
    return [version for _, version in prepared]


def _prepare_version(db: Session, organizer: Viewer, new: NewVersion) -> TaskVersion | None:
    """Validate outside the write lock. Return None if nothing changes."""
    task, note = new.task, validation.clean_line(new.note, "The note", MAX_NOTE_LENGTH)
    archive = task_versions.build_archive(new.directory)
    sha256 = task_versions.cache_task(db, new.directory, archive)
    if sha256 == task.sha256 and find_staged_version(task):
        raise InputError("That changes nothing in the current version. Discard the staged version instead.")
    if sha256 in (task.sha256, new.base_sha256):
        return None
    if new.base_sha256 is None:
        check_replacement(db, task, new.directory)
    check_version(db, task, sha256)
    base = task_versions.load_task(db, new.base_sha256 or task.sha256)
    change = changes.create_staged_change(organizer, note, base, new.directory)
    return TaskVersion(note=note, sha256=sha256, archive=archive, changes=[change.to_json()])


def _store_version(db: Session, organizer: Viewer, new: NewVersion, version: TaskVersion) -> None:
    task, note, entries = new.task, version.note, changes.read_changes(version)
    if new.base_sha256 not in (None, get_latest_sha256(task)):
        raise Conflict(f"Someone changed {task.title} at the same moment. Send your change again.")
    if staged := find_staged_version(task):
        if new.base_sha256:
            entries = [*changes.read_changes(staged), *entries]
        elif authors := list_other_authors(db, organizer, [staged]):
            raise Conflict(
                f"This would replace changes that {format_list(authors)} staged. "
                "Apply or discard those first."
            )
        else:
            log_organizer_action(
                db, organizer, f"Superseded the staged version of {task.slug}: {staged.note}"
            )
        task.versions.remove(staged)
        db.flush()
    version.number, version.changes = task.version + 1, [entry.to_json() for entry in entries]
    version.note = "; ".join(entry.note.removesuffix(".") for entry in entries)
    task.versions.append(version)
    log_organizer_action(db, organizer, f"Staged version {version.number} of {task.slug}: {note}")


def list_other_authors(db: Session, organizer: Viewer, versions: Sequence[TaskVersion]) -> list[str]:
    """List the names of the other organizers who have a change in `versions`."""
    authors = dict.fromkeys(change.author for version in versions for change in changes.read_changes(version))
    return [author.get_name(db) for author in authors if author != changes.get_author(organizer)]


def discard_staged_version(db: Session, organizer: Viewer, subject: TaskOrTrack) -> None:
    with write_transaction(db):
        for version in require_staged_versions(subject):
            log_organizer_action(db, organizer, f"Discarded the staged version of {version.task.slug}")
            version.task.versions.remove(version)


def apply_staged_version(
    db: Session, organizer: Viewer, subject: TaskOrTrack, checksum: str, *, override: str = ""
) -> int:
    """Make the staged versions with this `get_checksum` current, and return the number of rescored runs."""
    staged = require_staged_versions(subject, checksum)
    for version in staged:  # slow, so cached before taking the write lock
        rescore_runs(db, version.task, version.sha256)
        find_misread_runs(db, version.task, version.sha256)
    with guard_exposure(
        db, organizer, override, incoming_sha256s=task_versions.get_sha256_by_slug((), staged)
    ):
        staged = require_staged_versions(subject, checksum)
        run_count = sum(_apply_version(db, organizer, version) for version in staged)
        check_tasks(organizer.competition)
    return run_count


def _apply_version(db: Session, organizer: Viewer, version: TaskVersion) -> int:
    task = version.task
    check_version(db, task, version.sha256)
    runs = rescore_runs(db, task, version.sha256)
    store_rescored_runs(db, task, runs)
    flag_misread_runs(db, task, version.sha256)
    for split in _list_replaced_splits(db, task, version):
        delete_overrides(db, task, split)
    task.version, task.sha256 = version.number, version.sha256
    task.summary = task_versions.get_summary(db, version.sha256)
    action = f"Applied version {version.number} of {task.slug} to {len(runs)} runs: {version.note}"
    log_organizer_action(db, organizer, action)
    return len(runs)


def _list_replaced_splits(db: Session, task: TaskRow, version: TaskVersion) -> list[str]:
    before, after = (task_versions.load_task(db, each.sha256) for each in (task, version))
    return [
        name
        for name in before.split_names
        if name not in after.split_names or set(before.split(name).texts).isdisjoint(after.split(name).texts)
    ]


def require_staged_versions(subject: TaskOrTrack, checksum: str | None = None) -> list[TaskVersion]:
    if not (versions := list_staged_versions(subject)):
        raise NotFound(f"{subject.title} has no staged version.")
    if checksum not in (None, get_checksum(versions)):
        raise Conflict("Another version was staged after this preview. Look at the preview again.")
    return versions
