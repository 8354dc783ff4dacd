"""Add, edit, close and delete phases, and grant a team extra runs or time."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime, tzinfo

from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict
from leaderboard.models import Feedback, Grant, Phase, RankedRun, TaskRow, Team
from leaderboard.models.competitions import list_entries
from leaderboard.phases.validation import guard_schedule, has_runs
from leaderboard.policy import schedule
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from scorer.errors import InputError

MAX_QUOTA = 100_000


@dataclass(frozen=True)
class PhaseSettings:
    """The field names are also Phase attributes, form fields and stored keys of the bundle."""

    slug: str
    title: str
    tasks: Sequence[str]  # a track's slug stands for all its tasks
    opens_at: datetime
    closes_at: datetime | None
    feedback: Feedback = Feedback.BLIND
    split: str = "test"
    max_runs: int | None = 5
    daily_runs: int | None = None
    chosen_runs: int = 2
    shows_details: bool = False
    zone: str = "UTC"  # for editing and display only; the timestamps are absolute
    ranked_run: RankedRun | None = None  # None: the default for `feedback`
    requires_answers: bool = False

    @classmethod
    def from_phase(cls, phase: Phase) -> PhaseSettings:
        values = {name: getattr(phase, name) for name in cls.__dataclass_fields__}
        values["tasks"] = [entry.slug for entry in list_entries(phase.tasks)]
        return cls(**values)

    def unset_default_rule(self) -> PhaseSettings:
        """Return a copy for editing, in which a rule that is the default follows a change of `feedback`."""
        is_default = self.ranked_run is schedule.get_default_ranked_run(self.feedback)
        return replace(self, ranked_run=None) if is_default else self

    def validate(self) -> PhaseSettings:
        """Return a normalized copy, or raise InputError."""
        if not self.tasks:
            raise InputError("A phase needs at least one task.")
        if any(timestamp and timestamp.tzinfo is None for timestamp in (self.opens_at, self.closes_at)):
            raise InputError("`opens_at` and `closes_at` must have a time zone.")
        if self.closes_at is None and self.feedback != Feedback.OPEN:
            raise InputError("A blind or live phase needs a closing time.")
        if self.closes_at and self.closes_at <= self.opens_at:
            raise InputError("A phase must close after it opens.")
        clock.get_zone(self.zone)
        for name in ("max_runs", "daily_runs", "chosen_runs"):
            if (quota := getattr(self, name)) is not None and not 1 <= quota <= MAX_QUOTA:
                raise InputError(f"`{name}` must be between 1 and {MAX_QUOTA:,}; got {quota}.")
        slug = validation.clean_slug(self.slug, "The short name")
        title = validation.clean_line(self.title, "The title", 80)
        split = validation.clean_line(self.split, "The split", 60)
        feedback = Feedback(self.feedback)
        if self.ranked_run not in (None, *RankedRun):
            raise InputError(f"`ranked_run` must be best, last or chosen; got {self.ranked_run!r}.")
        ranked_run = RankedRun(self.ranked_run or schedule.get_default_ranked_run(feedback))
        return replace(self, slug=slug, title=title, split=split, feedback=feedback, ranked_run=ranked_run)

    def format_dates(self, zone: tzinfo = UTC) -> str:
        deadline = clock.format_timestamp(self.closes_at, zone) if self.closes_at else "no end"
        return f"{clock.format_timestamp(self.opens_at, zone)} to {deadline}"


def save_phase(
    db: Session, organizer: Viewer, settings: PhaseSettings, phase: Phase | None = None, *, override: str = ""
) -> Phase:
    """Update `phase`, or add a phase if it is None."""
    settings, competition = settings.validate(), organizer.competition
    with guard_schedule(db, organizer, override):
        tasks = _resolve_tasks(organizer, settings.tasks)
        if any(other.slug == settings.slug and other is not phase for other in competition.phases):
            raise Conflict(f"There is already a phase named {settings.slug}.")
        if phase:
            _check_frozen_fields(db, phase, settings, tasks)
            if settings.ranked_run is not phase.ranked_run:
                change = f"from {phase.ranked_run} to {settings.ranked_run}"
                log_organizer_action(db, organizer, f"Changed the ranked run of {phase.slug} {change}")
        with db.no_autoflush:
            if phase is None:
                competition.phases.append(phase := Phase(competition_id=competition.id))
            for name, value in (asdict(settings) | {"tasks": tasks}).items():
                setattr(phase, name, value)
        details = f"{phase.feedback} on {phase.split}, {settings.format_dates()}"
        quota = phase.max_runs or "unlimited"
        rule = f"ranked run: {phase.ranked_run}" + ", answers required" * phase.requires_answers
        log_organizer_action(db, organizer, f"Saved the phase {phase.slug}: {details}, {quota} runs, {rule}")
    return phase


def _resolve_tasks(organizer: Viewer, slugs: Sequence[str]) -> list[TaskRow]:
    tasks = {task for slug in slugs for task in schedule.list_tasks(organizer.get_task_or_track(slug))}
    for track in {task.track for task in tasks if task.track}:
        if not tasks.issuperset(track.tasks):
            raise InputError(f"A phase has all tasks of a track or none. Name the track: {track.slug}.")
    return sorted(tasks, key=lambda task: task.id)


def _check_frozen_fields(db: Session, phase: Phase, settings: PhaseSettings, tasks: list[TaskRow]) -> None:
    if phase.results_at and settings.slug != phase.slug:
        raise Conflict("This phase has results, whose URL may be cited, so its short name is fixed.")
    if phase.results_at and set(tasks) != set(phase.tasks):
        raise Conflict("This phase has results, so its tasks are fixed.")
    if (settings.split, settings.feedback) != (phase.split, phase.feedback) and is_in_use(db, phase):
        raise Conflict("This phase has runs, so its split and its feedback are fixed. Add another phase.")
    # Only `chosen` reads `chosen_runs`.
    is_limit_changed = settings.chosen_runs != phase.chosen_runs and phase.ranked_run is RankedRun.CHOSEN
    if phase.results_at and (settings.ranked_run is not phase.ranked_run or is_limit_changed):
        raise Conflict("This phase has results, so its rule for the ranked run is fixed.")
    for task in phase.tasks:
        if task not in tasks and has_runs(db, phase, task):
            raise Conflict(f"{task.title} has runs in this phase, so it must stay in it.")


def is_in_use(db: Session, phase: Phase) -> bool:
    return phase.results_at is not None or has_runs(db, phase)


def close_phase(db: Session, organizer: Viewer, phase: Phase) -> None:
    """Set the deadline to now. Extensions remain valid."""
    with guard_schedule(db, organizer):
        now = clock.now()
        if now <= phase.opens_at or (phase.closes_at and phase.closes_at <= now):
            raise Conflict(f"{phase.title} is not open.")
        phase.closes_at = now
        log_organizer_action(db, organizer, f"Closed the phase {phase.slug}")


def delete_phase(db: Session, organizer: Viewer, phase: Phase, *, override: str = "") -> None:
    with guard_schedule(db, organizer, override):
        if is_in_use(db, phase):
            raise Conflict("This phase has runs or results, so it cannot be deleted.")
        log_organizer_action(db, organizer, f"Deleted the phase {phase.slug}")
        db.delete(phase)
        db.flush()
        db.expire(organizer.competition, ["phases"])


def save_grant(
    db: Session,
    organizer: Viewer,
    phase: Phase,
    team: Team,
    *,
    extra_runs: int = 0,
    closes_at: datetime | None = None,
    override: str = "",
) -> None:
    """Replace the team's grant in `phase`. The default arguments revoke it."""
    if not 0 <= extra_runs <= MAX_QUOTA:
        raise InputError(f"`extra_runs` must be between 0 and {MAX_QUOTA:,}; got {extra_runs}.")
    with guard_schedule(db, organizer, override):
        if closes_at and (phase.closes_at is None or closes_at <= phase.closes_at):
            raise InputError(f"An extension must end after {phase.title} closes.")
        team_grant = schedule.find_grant(phase, team)
        if team_grant is None:
            team_grant = Grant(team_id=team.id, competition_id=team.competition_id, extra_runs=0)
            phase.grants.append(team_grant)
        team_grant.extra_runs, team_grant.closes_at = extra_runs, closes_at
        deadline = f"until {clock.format_timestamp(closes_at)}" if closes_at else "no extra time"
        log_organizer_action(
            db, organizer, f"Granted {team.name} in {phase.slug}: {extra_runs} extra runs, {deadline}"
        )
