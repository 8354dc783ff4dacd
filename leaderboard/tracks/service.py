"""Add tracks, and change their settings and tasks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from sqlalchemy.orm import Session

from data_splits.corpus_files import MAX_TASKS
from data_splits.tracks import list_children
from leaderboard.core import validation
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition, TaskRow, TrackRow
from leaderboard.phases.validation import guard_schedule, has_runs
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from leaderboard.tasks import service as tasks_service
from leaderboard.tasks.remedies import add_with_remedies
from leaderboard.tasks.service import NewTask, check_tasks, insert_tasks, require_unused_slug
from scorer.errors import InputError
from scorer.messages import format_list
from scorer.task import Task
from scorer.task.track import Track


class Grouping(StrEnum):
    """What several new tasks become."""

    TRACK = "track"
    SKIPPABLE_TRACK = "skippable"
    SEPARATE = "separate"


@dataclass(frozen=True)
class NewTrack:
    slug: str
    tasks: Sequence[NewTask]
    title: str = ""
    allows_skipping: bool = False

    @classmethod
    def from_directory(
        cls, opened: Track | Sequence[Task], *, slug: str = "", title: str = "", allows_skipping: bool = False
    ) -> NewTrack:
        """An empty `slug` or `title` defaults to the name in track.toml."""
        if not isinstance(opened, Track):
            return cls(slug, [NewTask(task) for task in opened], title, allows_skipping)
        tasks = [NewTask(task, _convert_to_slug(name)) for name, task in opened.tasks.items()]
        return cls(slug or _convert_to_slug(opened.name), tasks, title or opened.name, allows_skipping)


def _convert_to_slug(name: str) -> str:
    return re.sub(r"[\s.]+", "-", name.strip().lower())


def add_new_tasks(
    db: Session,
    organizer: Viewer,
    new: NewTrack,
    grouping: Grouping,
    *,
    fix: bool = False,
    override: str = "",
) -> list[TaskRow]:
    """Add all of `new.tasks` or none. `fix` applies the leak check's remedies to them.

    A single task takes the slug and title of `new`. The levels of a hierarchy form no track.
    """
    tasks, add = list(new.tasks), tasks_service.add_tasks
    if len(tasks) == 1:
        tasks = [replace(tasks[0], slug=new.slug or tasks[0].slug, title=new.title)]
    elif grouping is not Grouping.SEPARATE and not list_children([task.directory for task in tasks]):
        new = replace(new, allows_skipping=grouping is Grouping.SKIPPABLE_TRACK)
        tasks, add = _name_tasks(organizer.competition, new), partial(_insert_track, new)
    return (partial(add_with_remedies, add=add) if fix else add)(db, organizer, tasks, override=override)


def add_track(db: Session, organizer: Viewer, new_track: NewTrack, *, override: str = "") -> TrackRow:
    """Add the track and all its tasks in one transaction."""
    tasks = _name_tasks(organizer.competition, new_track)
    track = _insert_track(new_track, db, organizer, tasks, override=override)[0].track
    assert track
    return track


def _name_tasks(competition: Competition, track: NewTrack) -> list[NewTask]:
    """Prefix the track's slug if a name is taken, as when two tracks have the same languages."""
    if not 2 <= len(track.tasks) <= MAX_TASKS:
        raise InputError(f"A track has from 2 to {MAX_TASKS} tasks; got {len(track.tasks)}.")
    require_unused_slug(competition, slug := _clean_slug(track.slug))
    used_slugs = {slug, *(row.slug for row in competition.tasks), *(row.slug for row in competition.tracks)}
    if used_slugs.isdisjoint(task.get_slug() for task in track.tasks):
        return list(track.tasks)
    return [
        replace(
            task,
            slug=f"{slug}-{task.get_slug()}",
            title=task.title or task.directory.info.title or f"{track.title or slug}: {task.get_slug()}",
        )
        for task in track.tasks
    ]


def _insert_track(
    new_track: NewTrack, db: Session, organizer: Viewer, new_tasks: Sequence[NewTask], *, override: str = ""
) -> list[TaskRow]:
    with insert_tasks(db, organizer, new_tasks, override) as tasks:
        _create_track(db, organizer, new_track, tasks)
    return tasks


def _clean_slug(slug: str) -> str:
    if not slug.strip():
        raise InputError("These tasks make a track, which needs a short name.")
    return validation.clean_slug(slug, "The track's short name")


def _clean_title(title: str) -> str:
    return validation.clean_line(title, "The track's title", 200)


def _create_track(db: Session, organizer: Viewer, new: NewTrack, tasks: Sequence[TaskRow]) -> TrackRow:
    slug, competition = _clean_slug(new.slug), organizer.competition
    require_unused_slug(competition, slug)
    track = TrackRow(
        competition_id=competition.id,
        slug=slug,
        title=_clean_title(new.title or slug),
        allows_skipping=new.allows_skipping,
    )
    competition.tracks.append(track)
    for task in tasks:
        task.track = track
    slugs = format_list((task.slug for task in tasks), MAX_TASKS)
    log_organizer_action(db, organizer, f"Made the track {slug} of {slugs}")
    return track


def group_tasks(
    db: Session, organizer: Viewer, new: NewTrack, task_slugs: Sequence[str], *, override: str = ""
) -> TrackRow:
    """Make a track of existing tasks. `new.tasks` is ignored."""
    with guard_schedule(db, organizer, override):
        tasks = _select_tasks(db, organizer, task_slugs, None)
        track = _create_track(db, organizer, new, tasks)
        _share_phases(track)
    return track


def set_tasks(
    db: Session, organizer: Viewer, track: TrackRow, task_slugs: Sequence[str], *, override: str = ""
) -> None:
    """An added task joins the track's phases. A removed one stays in them, as a task of its own."""
    with guard_schedule(db, organizer, override):
        tasks = _select_tasks(db, organizer, task_slugs, track)
        for task in dict.fromkeys([*track.tasks, *tasks]):
            task.track = track if task in tasks else None
        _share_phases(track)
        slugs = format_list((task.slug for task in tasks), MAX_TASKS)
        log_organizer_action(db, organizer, f"Set the tasks of the track {track.slug}: {slugs}")


def _select_tasks(
    db: Session, organizer: Viewer, slugs: Sequence[str], track: TrackRow | None
) -> list[TaskRow]:
    tasks = [organizer.get_task(slug) for slug in dict.fromkeys(slugs)]
    if not 2 <= len(tasks) <= MAX_TASKS:
        raise InputError(f"A track has from 2 to {MAX_TASKS} tasks; got {len(tasks)}.")
    for task in tasks:
        if task.track and task.track is not track:
            raise Conflict(f"{task.title} is in the track {task.track.title}. Remove it from there first.")
    _require_no_runs(db, [*tasks, *(track.tasks if track else ())])
    return tasks


def _share_phases(track: TrackRow) -> None:
    """Put the tasks that are in no phase into the phases of the others."""
    scheduled = {task: phases for task in track.tasks if (phases := schedule.list_phases(task))}
    first, phases = next(iter(scheduled.items()), (None, []))
    for task in track.tasks:
        if first and scheduled.get(task, phases) != phases:
            raise Conflict(
                f"{first.title} and {task.title} are in different phases. Give them the same ones."
            )
    for phase in phases:
        phase.tasks = sorted({*phase.tasks, *track.tasks}, key=lambda task: task.id)
    check_tasks(track.competition)


def find_change_blocker(db: Session, tasks: Sequence[TaskRow]) -> str | None:
    """Return why `tasks` cannot join or leave a track, which would change what their uploads mean."""
    for task in tasks:
        for phase in schedule.list_phases(task):
            if phase.results_at or has_runs(db, phase, task):
                return (
                    f"{task.title} has runs or results in {phase.title}, so the tasks that share its uploads "
                    "are fixed. If the only runs are baselines, delete them first."
                )
    return None


def _require_no_runs(db: Session, tasks: Sequence[TaskRow]) -> None:
    if reason := find_change_blocker(db, tasks):
        raise Conflict(reason)


def update_track(
    db: Session, organizer: Viewer, track: TrackRow, *, title: str, allows_skipping: bool
) -> None:
    with write_transaction(db):
        if track.allows_skipping and not allows_skipping and find_change_blocker(db, track.tasks):
            raise Conflict(f"{track.title} has runs, so teams keep the right to skip tasks.")
        track.title, track.allows_skipping = _clean_title(title), allows_skipping
        rule = "teams may skip tasks" if allows_skipping else "a run covers every task"
        log_organizer_action(db, organizer, f"Saved the track {track.slug}: {track.title}; {rule}")


def delete_track(db: Session, organizer: Viewer, track: TrackRow, *, with_tasks: bool = False) -> None:
    """Unless `with_tasks`, its tasks stay as tasks of their own."""
    with write_transaction(db):
        tasks = track.tasks
        _require_no_runs(db, tasks)
        for task in tasks:
            task.track = None
        log_organizer_action(db, organizer, f"Deleted the track {track.slug}")
        db.flush()
        db.delete(track)
        db.flush()
        db.expire(organizer.competition, ["tracks"])
        if with_tasks:
            tasks_service.delete_tasks(db, organizer, tasks)
