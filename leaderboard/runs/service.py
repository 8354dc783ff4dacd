"""Query and edit stored uploads. A change to one run applies to every run of its upload."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session, aliased, selectinload

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict, NotFound
from leaderboard.database import revisions
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Phase, RankedRun, Run, Team
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.runs.visible_runs import (
    VisibleRun,
    filter_visible_scores,
    list_chosen_runs,
    list_upload_runs,
)
from leaderboard.storage import run_scores
from leaderboard.storage.run_review import ensure_reviewed, review_runs
from leaderboard.storage.task_versions import load_task

MAX_NAME_LENGTH = 80


def build_run_filter(
    viewer: Viewer, task_slug: str | None = None, phase_slug: str | None = None, team: Team | None = None
) -> list[ColumnElement[bool]]:
    """Return the `conditions` of `count_runs` and `list_runs` for the arguments that are not empty."""
    conditions = [Run.team_id == team.id] if team else []
    if task_slug:
        conditions.append(
            Run.task_id.in_([task.id for task in schedule.list_tasks(viewer.get_task_or_track(task_slug))])
        )
    if phase_slug:
        conditions.append(Run.phase_id == viewer.get_phase(phase_slug).id)
    return conditions


def _select_readable_runs(viewer: Viewer, *conditions: ColumnElement[bool]) -> Select[Run]:
    """A team may read its own runs, and an organizer all runs of the competition."""
    query = select(Run).filter_by(competition_id=viewer.competition.id).where(*conditions)
    return query if viewer.is_organizer else query.filter_by(team_id=viewer.require_team().id)


def get_run(db: Session, viewer: Viewer, run_id: int) -> Run:
    if run := db.scalar(_select_readable_runs(viewer, Run.id == run_id)):
        return run
    raise NotFound(f"There is no such run: id {run_id}.")


def get_visible_run(db: Session, viewer: Viewer, run: Run) -> VisibleRun:
    return filter_visible_scores(db, viewer, [ensure_reviewed(db, run)])[0]


def count_runs(db: Session, viewer: Viewer, conditions: Sequence[ColumnElement[bool]] = ()) -> int:
    """Count the uploads that have a run which meets `conditions`."""
    query = _select_readable_runs(viewer, *conditions)
    return db.scalars(query.with_only_columns(func.count(Run.upload_id.distinct()))).one()


def list_runs(
    db: Session,
    viewer: Viewer,
    conditions: Sequence[ColumnElement[bool]] = (),
    item_slice: slice = slice(0, None),
) -> list[VisibleRun]:
    """List the uploads that have a run which meets `conditions`, newest first."""
    upload_ids = _select_readable_runs(viewer, *conditions).with_only_columns(Run.upload_id).distinct()
    upload_ids = upload_ids.order_by(Run.upload_id.desc()).slice(item_slice.start, item_slice.stop)
    first = aliased(Run)
    query = select(first).where(first.id.in_(upload_ids)).options(selectinload(first.team))
    return filter_visible_scores(db, viewer, db.scalars(query.order_by(first.id.desc())).all())


def count_flagged_runs(db: Session, organizer: Viewer) -> int:
    return count_runs(db, organizer, _build_flagged_filter(db, organizer))


def list_flagged_runs(db: Session, organizer: Viewer, item_slice: slice) -> list[VisibleRun]:
    return list_runs(db, organizer, _build_flagged_filter(db, organizer), item_slice)


def _build_flagged_filter(db: Session, organizer: Viewer) -> list[ColumnElement[bool]]:
    """Select the runs that the reader now rejects or reads differently."""
    organizer.require_organizer()
    review_runs(db, organizer.competition.id)
    return [Run.reader_error.is_not(None)]


def get_choice_blocker(phase: Phase, subject: TaskOrTrack, team: Team | None) -> str | None:
    """Return why the team cannot select or deselect a run now, or None."""
    if phase.ranked_run is not RankedRun.CHOSEN:
        return f"Runs are not chosen in {phase.title}. {schedule.describe_ranked_run(phase)}"
    if schedule.get_state(phase, subject, team, clock.now()) is not schedule.PhaseState.OPEN:
        return f"Runs are chosen only while {phase.title} is open."
    return None


def set_run_chosen(db: Session, viewer: Viewer, run: Run, chosen: bool) -> None:
    """Select or deselect one of the team's uploads for the final ranking."""
    team = viewer.require_active_team()
    with write_transaction(db):
        phase = run.phase
        if reason := get_choice_blocker(phase, run.task.entry, team):
            raise Conflict(reason)
        if chosen and not run.is_active:
            raise Conflict(f"This run is {run.state}, so it cannot count.")
        chosen_runs = list_chosen_runs(db, phase, run.task.entry, team.id)
        for excess_run in chosen_runs[phase.chosen_runs :]:
            _update_upload(db, excess_run, chosen=False)
        if chosen and not run.chosen and len(chosen_runs) >= phase.chosen_runs:
            raise Conflict(f"At most {phase.chosen_runs} of your runs can count. Deselect one first.")
        _update_upload(db, run, chosen=chosen)


def _update_upload(db: Session, run: Run, **values: object) -> None:
    for each in list_upload_runs(db, run):
        for name, value in values.items():
            setattr(each, name, value)


def clean_name(name: str, *, required: bool = True) -> str:
    return validation.clean_line(name, "The run's name", MAX_NAME_LENGTH, required=required)


def clean_description(description: str) -> str:
    return validation.clean_text(description, "The run's description", 2000)


def update_run_description(db: Session, viewer: Viewer, run: Run, name: str, description: str) -> None:
    with write_transaction(db):
        viewer.require_organizer_or_active_team()
        _update_upload(db, run, name=clean_name(name), description=clean_description(description))
        if viewer.is_organizer:
            log_organizer_action(db, viewer, f"Edited the name and description of run {run.upload_id}")


def exclude_run(db: Session, organizer: Viewer, run: Run, reason: str) -> None:
    """The run is kept, and still uses its slot in the quota. Its team sees `reason`."""
    with write_transaction(db):
        _update_upload(db, run, excluded_reason=validation.clean_line(reason, "The reason", 300))
        log_organizer_action(
            db, organizer, f"Excluded run {run.upload_id} ({run.name}): {run.excluded_reason}"
        )


def reinstate_run(db: Session, organizer: Viewer, run: Run) -> None:
    """A chosen run is deselected if its team has since chosen the maximum number of other runs."""
    with write_transaction(db):
        chosen_ids = [each.id for each in list_chosen_runs(db, run.phase, run.task.entry, run.team_id)]
        has_slot = run.upload_id in chosen_ids or len(chosen_ids) < run.phase.chosen_runs
        _update_upload(db, run, chosen=run.chosen and has_slot, excluded_reason=None)
        log_organizer_action(db, organizer, f"Reinstated run {run.upload_id} ({run.name})")


def delete_baseline(db: Session, organizer: Viewer, run: Run) -> None:
    with write_transaction(db):
        if run.team_id or run.phase.results_at:
            raise Conflict("Only a baseline can be deleted, and only before the results. Exclude it instead.")
        log_organizer_action(db, organizer, f"Deleted the baseline {run.name}")
        for each in list_upload_runs(db, run):
            db.delete(each)


def rescore_all_runs(db: Session, organizer: Viewer) -> int:
    """Recompute every score, as after a custom metric was installed or upgraded. Return the run count."""
    organizer.require_organizer()
    competition, run_count = organizer.competition, 0
    for task in list(competition.tasks):
        load_task(db, task.sha256).info.get_metric()  # rejects a custom metric that is not installed
        run_scores.rescore_runs(db, task, task.sha256)  # slow, so cached before taking the write lock
        with write_transaction(db):
            runs = run_scores.rescore_runs(db, task, task.sha256)
            run_scores.store_rescored_runs(db, task, runs)
            team_ids = db.scalars(select(Run.team_id).filter_by(task_id=task.id).distinct()).all()
            revisions.record_changes(db, [competition.id], team_ids)
            log_organizer_action(db, organizer, f"Rescored {len(runs)} runs of {task.slug}")
        run_count += len(runs)
    return run_count
