"""The preconditions of a release: the last deadline has passed, and every on-time upload is stored."""

import time
from collections.abc import Container, Iterator
from datetime import datetime, timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock
from leaderboard.database.transactions import LOCK_TIMEOUT_SECONDS, is_in_write_transaction
from leaderboard.models import Competition, Phase, Run, Team, TeamStatus
from leaderboard.policy import answers, schedule
from leaderboard.releases.inputs import list_omitted_team_ids
from leaderboard.runs.standings import get_final_standings
from leaderboard.web import pending_uploads
from scorer.messages import format_list

UPLOAD_TIMEOUT_SECONDS = 10
# After the grace period no upload is on time, but one that just was may still be waiting for the write lock.
_UPLOAD_CUTOFF = schedule.UPLOAD_GRACE_PERIOD + timedelta(seconds=LOCK_TIMEOUT_SECONDS)


def get_blocked_reason(db: Session, phase: Phase) -> str | None:
    """Return why the results of `phase` cannot be previewed or released now."""
    if reason := schedule.get_release_blocker(phase, clock.now()):
        return " ".join([reason, *_describe_extensions(db, phase)])
    return _get_pending_upload_reason(db, phase)


def list_warnings(db: Session, phase: Phase) -> list[str]:
    """Name the teams that have runs, but that a release would omit from a ranking."""
    query = (
        select(Team).where(Team.id.in_(select(Run.team_id).filter_by(phase_id=phase.id))).order_by(Team.id)
    )
    teams = db.scalars(query).all()
    warnings = [
        f"The runs of {team.name} do not count: the team is waiting for approval."
        for team in teams
        if team.status is TeamStatus.PENDING and not team.withdrawn_at
    ]
    entries = [entry for task in phase.tasks for entry in get_final_standings(db, phase, task).best_entries]
    has_categories = bool(answers.load_answers(db, phase.competition_id, phase).categories)
    groups: dict[str, Container[int | None]] = {
        "Not ranked, because required questions were not answered": {
            team_id for task in phase.tasks for team_id in list_omitted_team_ids(db, phase, task)
        },
        "Ranked only among all teams, because the run that counts has no category": {
            entry.team_id for entry in entries if has_categories and not entry.category
        },
    }
    for reason, team_ids in groups.items():
        if names := [team.name for team in teams if team.id in team_ids]:
            warnings.append(f"{reason}: {format_list(names, max_count=len(names))}.")
    return warnings


def wait_for_uploads(db: Session, phase: Phase) -> None:
    """Block for up to `UPLOAD_TIMEOUT_SECONDS` while an on-time upload is pending."""
    if is_in_write_transaction(db):  # the upload needs the lock that this session holds
        return
    if deadline := _get_latest_deadline(phase.competition):
        time.sleep(max(0, (deadline + pending_uploads.PUBLICATION_DELAY - clock.now()).total_seconds()))
    timeout_at = time.monotonic() + UPLOAD_TIMEOUT_SECONDS
    while _get_pending_upload_reason(db, phase) and time.monotonic() < timeout_at:
        time.sleep(pending_uploads.POLL_SECONDS)


def _get_latest_deadline(competition: Competition) -> datetime | None:
    """Consider every closed ranked phase without results: one task's gold can help a run for another."""
    deadlines = [
        schedule.get_last_deadline(phase)
        for phase in competition.phases
        if phase.is_ranked and not phase.results_at
    ]
    return max((deadline for deadline in deadlines if deadline and deadline <= clock.now()), default=None)


def _get_pending_upload_reason(db: Session, phase: Phase) -> str | None:
    deadline = _get_latest_deadline(phase.competition)
    if deadline is None or clock.now() >= deadline + _UPLOAD_CUTOFF:
        return None
    if not pending_uploads.has_pending_upload(db, phase.competition_id, arrived_before=deadline):
        return None
    return (
        "An upload that arrived before the deadline is still being received. Try again in a moment: "
        f"the wait ends by {clock.format_timestamp(deadline + _UPLOAD_CUTOFF)}."
    )


def _describe_extensions(db: Session, phase: Phase) -> Iterator[str]:
    """Yield a sentence for each extension that keeps a closed ranked phase on the same split open."""
    now = clock.now()
    for other in phase.competition.phases:
        if not other.is_ranked or other.split != phase.split or not other.closes_at or other.closes_at > now:
            continue
        for grant in other.grants:
            if grant.closes_at and grant.closes_at > now:
                team, deadline = db.get_one(Team, grant.team_id), clock.format_timestamp(grant.closes_at)
                suffix = "" if team.effective_status == TeamStatus.APPROVED else f" ({team.effective_status})"
                yield f"The team {team.name}{suffix} has an extension in {other.title} until {deadline}."
