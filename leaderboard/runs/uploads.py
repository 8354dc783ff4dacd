"""Accept an upload to a task or a track: score it, then check the rules and store it in one transaction."""

import hashlib
import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from operator import attrgetter

from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict, Forbidden, NotFound
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Feedback, Phase, RankedRun, Run, TaskRow, Team, TeamStatus
from leaderboard.policy import answering, quota, rate_limits, schedule
from leaderboard.policy.audit_log import log_organizer_action, log_team_action
from leaderboard.policy.quota import SubmittedRun
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer, find_current_team
from leaderboard.policy.visibility import load_released_scorer
from leaderboard.runs.notices import describe_skipped_tasks
from leaderboard.runs.service import MAX_NAME_LENGTH, clean_description, clean_name
from leaderboard.runs.visible_runs import list_upload_runs
from leaderboard.storage.run_insertion import ScoredRun, insert_runs
from leaderboard.storage.upload_reading import read_upload
from scorer.errors import InputError
from scorer.runs import ReadSummary

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Upload:
    content: bytes
    file_name: str
    name: str = ""
    description: str = ""
    replaces: int | None = None  # the `number` of one of the team's runs
    arrived_at: datetime = field(default_factory=clock.now)
    answers: Mapping[str, str] = field(default_factory=dict)  # to the run questionnaire, by slug

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def safe_file_name(self) -> str:
        return validation.clean_file_name(self.file_name)

    def clean_run_name(self) -> str:
        default = self.safe_file_name.rsplit(".", 1)[0][:MAX_NAME_LENGTH]
        return clean_name(self.name, required=False) or default


@dataclass(frozen=True)
class UploadContext:
    viewer: Viewer
    subject: TaskOrTrack
    phase: Phase
    upload: Upload
    team: Team | None  # the run's owner; None for a baseline
    received_at: datetime  # the time that the deadline and the daily quota apply to

    def __post_init__(self) -> None:
        if isinstance(self.subject, TaskRow) and (track := self.subject.track):
            raise Conflict(
                f"{self.subject.title} belongs to the track {track.title}, whose tasks share one upload. "
                f"Send the file to {track.slug!r} instead. It was not stored."
            )

    @property
    def location(self) -> str:
        return f"{self.subject.slug}, {self.phase.slug}"

    def get_gold_version(self) -> Hashable:
        """Return what reading and scoring depend on, which may change before the write lock is taken."""
        tasks = schedule.list_tasks(self.subject)
        allows_skipping = tasks[0].track is not None and tasks[0].track.allows_skipping
        return tuple((task.id, task.sha256) for task in tasks), self.phase.split, allows_skipping

    def list_earlier_runs(self, db: Session) -> list[SubmittedRun]:
        return quota.list_submitted_runs(db, self.phase, self.subject, self.team.id if self.team else None)


@dataclass(frozen=True)
class Receipt:
    runs: Sequence[Run]  # one for each task that the upload enters
    is_new: bool  # False: `runs` are those of the stored upload with the same bytes
    answer_problems: Sequence[str] = ()

    @property
    def run(self) -> Run:
        return self.runs[0]

    @property
    def message(self) -> str:
        message = "The run is valid and stored." if self.is_new else "This file was already stored."
        if not self.run.is_active:
            return f"{message} It is excluded."
        if self.run.team_status not in (None, TeamStatus.APPROVED):
            return f"{message} It does not count while the team is {self.run.team_status}."
        return message if self.is_new else f"{message} It counts once."


@dataclass(frozen=True)
class CheckResult:
    file_name: str
    item_count: int
    read_summaries: Mapping[TaskRow, ReadSummary]  # of the tasks that the upload enters
    skipped_tasks: Sequence[TaskRow]
    duplicate: Run | None  # the stored run with the same bytes, which a submission would return
    answer_problems: Sequence[str]
    notices: list[str]


@dataclass(frozen=True)
class _ScoredUpload:
    gold_version: Hashable
    runs: dict[TaskRow, ScoredRun]


def resolve_upload_phase(
    viewer: Viewer, subject: TaskOrTrack, slug: str | None, timestamp: datetime
) -> Phase:
    """Return the phase named `slug`, or else the current phase of `subject` at `timestamp`."""
    if slug:
        return viewer.get_phase(slug, subject)
    open_phases = schedule.list_open_phases(subject, viewer.team, timestamp)
    if len(open_phases) > 1:
        raise InputError(
            f"Several phases are open. Name one: {', '.join(each.slug for each in open_phases)}."
        )
    if phase := next(iter(open_phases), None) or schedule.get_default_phase(subject, viewer.team, timestamp):
        return phase
    raise Conflict(f"{subject.title} has no phase yet.")


def resolve_entry_phase(organizer: Viewer, subject: TaskOrTrack, slug: str | None) -> Phase:
    """An organizer's late run belongs to a closed phase, so the open one is no default among several."""
    phases = [organizer.get_phase(slug, subject)] if slug else schedule.list_phases(subject)
    if len(phases) != 1:
        slugs = ", ".join(phase.slug for phase in phases)
        raise InputError(
            f"Name a phase with --phase: {slugs}." if slugs else f"{subject.slug} has no phase yet."
        )
    return phases[0]


def check_run(db: Session, viewer: Viewer, subject: TaskOrTrack, phase: Phase, upload: Upload) -> CheckResult:
    """Apply every check of `submit_run`, and store nothing. For an organizer, check only the file."""
    context = UploadContext(viewer, subject, phase, upload, viewer.team, _get_received_at(upload))
    summaries = {task: run.read_summary for task, run in _score_upload(db, context).runs.items()}
    duplicate = None
    if team := context.team:
        earlier_runs = context.list_earlier_runs(db)
        try:
            if not (duplicate := _find_duplicate(db, context, earlier_runs)):
                _require_open_phase(context)
                if upload.replaces is not None:
                    rate_limits.REPLACED_RUNS.check(db, team.id)
                _require_quota(db, context, earlier_runs)
                upload.clean_run_name()
                clean_description(upload.description)
        except InputError as error:
            prefix = f"{upload.safe_file_name} is valid, but Submit would reject it."
            suffix = summaries[subject] if isinstance(subject, TaskRow) else ""
            raise type(error)(f"{prefix} {error.summary} {suffix}".rstrip(), error.problems) from error
    skipped_tasks = [task for task in schedule.list_tasks(subject) if task not in summaries]
    notices = describe_skipped_tasks(skipped_tasks)
    if skipped_tasks and team and not duplicate and phase.ranked_run is RankedRun.LAST:
        notices.append("As your last run, it would leave your team unranked on the mean.")
    return CheckResult(
        upload.safe_file_name,
        sum(task.splits[phase.split]["items"] for task in summaries),
        summaries,
        skipped_tasks,
        duplicate,
        answering.check_upload_answers(db, phase.competition_id, upload.answers)[1] if upload.answers else [],
        notices,
    )


def submit_run(db: Session, viewer: Viewer, subject: TaskOrTrack, phase: Phase, upload: Upload) -> Receipt:
    """Store a team's own upload, subject to its deadline and quota."""
    context = UploadContext(viewer, subject, phase, upload, viewer.require_team(), _get_received_at(upload))
    return _accept_and_log(_accept_team_upload, db, context)


def enter_run(
    db: Session,
    organizer: Viewer,
    subject: TaskOrTrack,
    phase: Phase,
    upload: Upload,
    *,
    team: Team | None = None,
) -> Receipt:
    """Store an organizer's upload, with no deadline: a baseline, or a run within the quota of `team`."""
    organizer.require_organizer()
    context = UploadContext(organizer, subject, phase, upload, team, upload.arrived_at)
    return _accept_and_log(_accept_organizer_upload, db, context)


def _get_received_at(upload: Upload) -> datetime:
    # Without the lower bound, a request held open could carry a file created long after the deadline.
    return max(upload.arrived_at, clock.now() - schedule.UPLOAD_GRACE_PERIOD)


def _accept_and_log(
    accept: Callable[[Session, UploadContext], Receipt], db: Session, context: UploadContext
) -> Receipt:
    """Log one line for each upload, as evidence of its arrival time. The log is not secret: no scores."""
    viewer, team, upload = context.viewer, context.team, context.upload
    fields = (
        f"place={viewer.competition.slug}/{context.subject.slug}/{context.phase.slug} "
        f"team={team and team.id} user={viewer.user and viewer.user.id} "
        f"arrived={upload.arrived_at.isoformat()} bytes={len(upload.content)} sha256={upload.sha256}"
    )
    try:
        receipt = accept(db, context)
    except Exception as error:
        log.info("Run refused: %s why=%r", fields, getattr(error, "summary", type(error).__name__))
        raise
    log.info("Run %s: %s id=%d", "stored" if receipt.is_new else "sent again", fields, receipt.run.id)
    return receipt


def _accept_team_upload(db: Session, context: UploadContext) -> Receipt:
    viewer, upload = context.viewer, context.upload
    team = viewer.require_active_team()
    if schedule.get_closed_reason(context.phase, context.subject, team, context.received_at):
        if duplicate := _find_duplicate(db, context, context.list_earlier_runs(db)):
            return _build_duplicate_receipt(db, context, duplicate)
        _require_open_phase(context)
    scored_upload = _score_upload(db, context)
    with write_transaction(db, rules_only=True) as may_have_changed:
        earlier_runs = context.list_earlier_runs(db)
        if duplicate := _find_duplicate(db, context, earlier_runs):
            return _build_duplicate_receipt(db, context, duplicate)
        viewer.require_active_team()
        if may_have_changed and find_current_team(db, viewer.competition, viewer.require_user()) is not team:
            raise Forbidden("You are no longer in this team.")
        _require_open_phase(context)
        receipt = _store_upload(db, context, earlier_runs, scored_upload)
        if upload.replaces is not None:
            rate_limits.REPLACED_RUNS.record_attempt(db, team.id)
            action = f"The team {team.name} replaced its run {upload.replaces} with run {receipt.run.number}"
            log_team_action(db, viewer, f"{action} ({receipt.run.name}) in {context.location}")
        return receipt


def _accept_organizer_upload(db: Session, context: UploadContext) -> Receipt:
    subject, phase, team, upload = context.subject, context.phase, context.team, context.upload
    scored_upload = _score_upload(db, context)
    with write_transaction(db):
        if phase not in schedule.list_phases(subject):
            raise NotFound(f"{subject.title} is not in {phase.title}.")
        earlier_runs = context.list_earlier_runs(db)
        if duplicate := _find_duplicate(db, context, earlier_runs):
            return _build_duplicate_receipt(db, context, duplicate)
        receipt = _store_upload(db, context, earlier_runs, scored_upload)
        action = f"Entered the run {receipt.run.name} {f'for {team.name}' if team else 'as a baseline'}"
        suffix = "" if upload.replaces is None else f", replacing run {upload.replaces}"
        log_organizer_action(db, context.viewer, f"{action} in {context.location}{suffix}")
        return receipt


def _require_open_phase(context: UploadContext) -> None:
    phase = context.phase
    if reason := schedule.get_closed_reason(phase, context.subject, context.team, context.received_at):
        raise Conflict(f"{reason} The file was not stored.")
    if phase.results_at:
        raise Conflict(f"The results of {phase.title} were finalized while the file was being uploaded.")


def _score_upload(db: Session, context: UploadContext) -> _ScoredUpload:
    viewer, upload, gold_version = context.viewer, context.upload, context.get_gold_version()
    tasks = schedule.list_tasks(context.subject)
    scorers = {task: load_released_scorer(db, viewer, task, context.phase) for task in tasks}
    if viewer.team:
        rate_limits.REJECTED_UPLOADS.check(db, viewer.team.id)
    try:
        runs = read_upload(db, scorers, upload.content, upload.safe_file_name)
    except InputError:
        if viewer.team:
            rate_limits.REJECTED_UPLOADS.record_attempt(db, viewer.team.id)
        raise
    return _ScoredUpload(
        gold_version, {task: ScoredRun.from_run(run, scorers[task]) for task, run in runs.items()}
    )


def _find_duplicate(db: Session, context: UploadContext, earlier_runs: Sequence[SubmittedRun]) -> Run | None:
    """Return the run that the upload is a retry of. Two baselines may be equal, so their names must match."""
    upload = context.upload
    for earlier_run in sorted(earlier_runs, key=attrgetter("id"), reverse=True):
        if earlier_run.sha256 != upload.sha256 or earlier_run.replaced_by is not None:
            continue
        if _is_resubmission(context, earlier_run, earlier_runs):
            return None
        run = db.get_one(Run, earlier_run.id)
        if run.team_id is None and run.name != upload.clean_run_name():
            continue
        if upload.replaces is not None and _get_run(earlier_runs, upload.replaces).replaced_by != run.number:
            raise Conflict(
                f"This file is already your run {run.number}, so it cannot replace run {upload.replaces}."
            )
        return run
    return None


def _is_resubmission(context: UploadContext, run: SubmittedRun, earlier_runs: Sequence[SubmittedRun]) -> bool:
    """Where the last run counts, a team that sends an older file again wants it to be the last."""
    phase, team = context.phase, context.team
    counts_last = phase.ranked_run is RankedRun.LAST or (
        phase.ranked_run is RankedRun.CHOSEN and phase.feedback is Feedback.BLIND
    )
    if not (counts_last and team and run.is_active):
        return False
    last = max((each for each in earlier_runs if each.is_active), key=attrgetter("received_at", "id"))
    is_open = context.viewer.is_organizer or not schedule.get_closed_reason(
        phase, context.subject, team, context.received_at
    )
    return is_open and last is not run and last.received_at <= context.received_at


def _build_duplicate_receipt(db: Session, context: UploadContext, run: Run) -> Receipt:
    answers = context.upload.answers
    problems = answering.store_upload_answers(db, context.viewer, run, answers, is_new_upload=False)
    return Receipt(list_upload_runs(db, run), is_new=False, answer_problems=problems)


def _get_run(runs: Sequence[SubmittedRun], number: int) -> SubmittedRun:
    for run in runs:
        if run.number == number:
            return run
    raise NotFound(f"Your team has no run {number} in this task and phase.")


def _require_quota(db: Session, context: UploadContext, earlier_runs: Sequence[SubmittedRun]) -> list[Run]:
    """Return the runs that the upload replaces: none if it uses a free slot of the quota."""
    phase, team, replaces = context.phase, context.team, context.upload.replaces
    if replaces is None:
        if team:
            run_quota = quota.get_run_quota(
                db, phase, context.subject, team, context.received_at, runs=earlier_runs
            )
            if run_quota.rejection_reason:
                raise Conflict(f"{run_quota.rejection_reason} The file was not stored.")
        return []
    replaced_run = db.get_one(Run, _get_run(earlier_runs, replaces).id)
    if phase.feedback is not Feedback.BLIND:
        raise Conflict("A run can be replaced only in a blind phase, where its score is still unknown.")
    if not replaced_run.is_active:
        raise Conflict(f"Run {replaces} has already been replaced or excluded.")
    return list_upload_runs(db, replaced_run)


def _store_upload(
    db: Session, context: UploadContext, earlier_runs: Sequence[SubmittedRun], scored_upload: _ScoredUpload
) -> Receipt:
    viewer, upload = context.viewer, context.upload
    if context.get_gold_version() != scored_upload.gold_version:
        scored_upload = _score_upload(db, context)
    number = max((run.number for run in earlier_runs), default=0) + 1
    replaced_runs = _require_quota(db, context, earlier_runs)
    is_chosen = any(run.chosen for run in replaced_runs)
    for run in replaced_runs:
        run.replaced_by, run.chosen = number, False
    runs = insert_runs(
        db,
        upload.content,
        scored_upload.runs,
        competition_id=context.phase.competition_id,
        phase=context.phase,
        team=context.team,
        user_id=viewer.user and viewer.user.id,
        number=number,
        name=upload.clean_run_name(),
        description=clean_description(upload.description),
        file_name=upload.safe_file_name,
        size=len(upload.content),
        sha256=upload.sha256,
        received_at=context.received_at,
        by_organizer=viewer.is_organizer,
        chosen=is_chosen,
    )
    problems = answering.store_upload_answers(db, viewer, runs[0], upload.answers)
    return Receipt(runs, is_new=True, answer_problems=problems)
