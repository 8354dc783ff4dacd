"""Compute how many runs a team may still submit in one phase of a task or track. An upload is one run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session, aliased

from leaderboard.models import Feedback, Membership, Phase, Run, Team
from leaderboard.policy import schedule
from leaderboard.policy.schedule import TaskOrTrack


class SubmittedRun(NamedTuple):
    """The columns of an upload's first `Run` that quotas and duplicate detection need."""

    id: int
    number: int
    sha256: str
    received_at: datetime
    replaced_by: int | None
    is_active: bool


# Built once, because every upload executes them.
_current = aliased(Membership)
_SELECT_FORMER_TEAMS = (
    select(Membership.team_id, func.max(Membership.left_at))
    .join(_current, (_current.user_id == Membership.user_id) & _current.left_at.is_(None))
    .where(_current.team_id == bindparam("team"), Membership.team_id != bindparam("team"))
    .where(Membership.competition_id == _current.competition_id)
    .group_by(Membership.team_id)
)
_SELECT_RUNS = select(Run.id, Run.number, Run.sha256, Run.received_at, Run.replaced_by, Run.is_active).where(
    Run.phase_id == bindparam("phase"),
    Run.task_id.in_(bindparam("tasks", expanding=True)),
    Run.id == Run.upload_id,
)
_SELECT_TEAM_RUNS = _SELECT_RUNS.where(Run.team_id == bindparam("team"))
_SELECT_BASELINES = _SELECT_RUNS.where(Run.team_id.is_(None))


@dataclass(frozen=True)
class RunQuota:
    used_count: int
    remaining_count: int | None  # None: no limit
    remaining_today_count: int | None
    can_replace: bool  # the phase is blind, and the team has an active run

    @property
    def rejection_reason(self) -> str | None:
        advice = " To correct a run, use Replace on its page, or --replace NUMBER." * self.can_replace
        if self.remaining_count == 0:
            return f"Your team has no runs left: it has used {self.used_count}.{advice}"
        if self.remaining_today_count == 0:
            return f"Your team has used today's runs. The day changes at 00:00 UTC.{advice}"
        return None


def list_submitted_runs(
    db: Session, phase: Phase, subject: TaskOrTrack, team_id: int | None
) -> list[SubmittedRun]:
    """Return the runs of a team, or the baselines if `team_id` is None."""
    query = _SELECT_TEAM_RUNS if team_id else _SELECT_BASELINES
    task_ids = [task.id for task in schedule.list_upload_tasks(subject)]
    rows = db.connection().execute(query, {"phase": phase.id, "tasks": task_ids, "team": team_id}).all()
    return list(map(SubmittedRun._make, rows))


def get_run_quota(
    db: Session,
    phase: Phase,
    subject: TaskOrTrack,
    team: Team,
    timestamp: datetime,
    *,
    runs: Sequence[SubmittedRun] | None = None,
) -> RunQuota:
    """Runs of its members' former teams are charged too, so changing teams does not reset the quota.

    Pass the team's `runs` if they are already loaded.
    """
    runs = list_submitted_runs(db, phase, subject, team.id) if runs is None else runs
    can_replace = phase.feedback is Feedback.BLIND and any(run.is_active for run in runs)
    charge_times = _list_charge_times(runs)
    for former_team_id, left_at in db.execute(_SELECT_FORMER_TEAMS, {"team": team.id}).all():
        former_times = _list_charge_times(list_submitted_runs(db, phase, subject, former_team_id))
        charge_times += [time for time in former_times if left_at and time <= left_at]
    today_count = sum(time.date() == timestamp.astimezone(UTC).date() for time in charge_times)
    remaining_count, remaining_today_count = (
        None if limit is None else max(0, limit + _get_extra_run_count(phase, team) - used_count)
        for limit, used_count in ((phase.max_runs, len(charge_times)), (phase.daily_runs, today_count))
    )
    return RunQuota(len(charge_times), remaining_count, remaining_today_count, can_replace)


def count_excess_runs(phase: Phase, team: Team, runs: Sequence[SubmittedRun]) -> int:
    """Return by how many runs the team's own `runs` exceed the total limit or the daily limit."""
    charge_times = _list_charge_times(runs)
    max_daily_count = max(Counter(time.date() for time in charge_times).values(), default=0)
    usage = ((phase.max_runs, len(charge_times)), (phase.daily_runs, max_daily_count))
    extra_count = _get_extra_run_count(phase, team)
    return max([0, *(count - limit - extra_count for limit, count in usage if limit is not None)])


def _get_extra_run_count(phase: Phase, team: Team) -> int:
    grant = schedule.find_grant(phase, team)
    return grant.extra_runs if grant else 0


def _list_charge_times(runs: Sequence[SubmittedRun]) -> list[datetime]:
    """Return when each run that uses the quota was received. A replacement uses the replaced run's slot."""
    replacement_numbers = {run.replaced_by for run in runs}
    return [run.received_at for run in runs if run.number not in replacement_numbers]
