"""Preview, publish, schedule, cancel and correct a phase's results, and release its gold.

A preview is computed without the write lock, and stored atomically. Releasing it only sets its publication
time, in one short transaction that first checks that its inputs have not changed.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select
from sqlalchemy.orm import Session

from leaderboard.core import clock, validation
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Phase, Release, Team
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.exposure.guard import guard_exposure
from leaderboard.policy.viewer import Viewer
from leaderboard.releases import readiness
from leaderboard.releases.inputs import collect_phase_inputs, hash_inputs, is_outdated
from leaderboard.releases.snapshot import build_snapshot, load_snapshot
from scorer.errors import InputError


@dataclass(frozen=True)
class ReleaseStatus:
    published_releases: Sequence[Release]
    pending_release: Release | None  # a preview, or a scheduled release
    blocked_reason: str | None
    is_outdated: bool  # the inputs of the newest release or preview have changed
    withdrawn_team_names: Sequence[str]  # teams that withdrew after the first release was scheduled
    warnings: Sequence[str]


def list_releases(db: Session, phase: Phase) -> Sequence[Release]:
    """Oldest first, previews included: check `policy.visibility` before displaying one."""
    return db.scalars(select(Release).filter_by(phase_id=phase.id).order_by(Release.number)).all()


def _load_published_and_pending(db: Session, phase: Phase) -> tuple[Sequence[Release], Release | None]:
    releases = list_releases(db, phase)
    if releases and not releases[-1].is_published(clock.now()):
        return releases[:-1], releases[-1]
    return releases, None


def get_release_status(db: Session, organizer: Viewer, phase: Phase) -> ReleaseStatus:
    organizer.require_organizer()
    published, pending = _load_published_and_pending(db, phase)
    newest = pending or (published[-1] if published else None)
    outdated = newest is not None and is_outdated(db, newest)
    withdrawn_names: Sequence[str] = []
    if pending and pending.finalized_at and not published:
        teams = select(Team.name).filter_by(competition_id=phase.competition_id).order_by(Team.id)
        withdrawn_names = db.scalars(teams.where(Team.withdrawn_at >= pending.finalized_at)).all()
    reason = readiness.get_blocked_reason(db, phase)
    return ReleaseStatus(
        published, pending, reason, outdated, withdrawn_names, readiness.list_warnings(db, phase)
    )


def _require_releasable(db: Session, phase: Phase) -> tuple[Sequence[Release], Release | None]:
    if reason := readiness.get_blocked_reason(db, phase):
        raise Conflict(reason)
    published, pending = _load_published_and_pending(db, phase)
    if pending and pending.published_at:
        timestamp = clock.format_timestamp(pending.published_at)
        raise Conflict(f"Release {pending.number} is scheduled for {timestamp}. Cancel it first.")
    return published, pending


def create_preview(db: Session, organizer: Viewer, phase: Phase) -> Release:
    """Compute the phase's next release, replacing any earlier preview. Only organizers see it."""
    organizer.require_organizer()
    readiness.wait_for_uploads(db, phase)
    published, _ = _require_releasable(db, phase)
    number, inputs = len(published) + 1, collect_phase_inputs(db, phase)
    previous = load_snapshot(db, published[-1]) if published else None
    content = build_snapshot(db, phase, inputs, previous).to_bytes()
    with write_transaction(db):
        published, pending = _require_releasable(db, phase)
        if len(published) + 1 != number or inputs != collect_phase_inputs(db, phase):
            raise Conflict("Runs, labels or releases changed while the preview was being made. Try again.")
        preview = pending or Release(phase=phase, number=number)
        preview.content, preview.sha256 = content, hashlib.sha256(content).hexdigest()
        preview.inputs_sha256 = hash_inputs(inputs)
        db.add(preview)
        log_organizer_action(db, organizer, f"Previewed release {number} of {phase.slug}")
    return preview


def release_preview(
    db: Session,
    organizer: Viewer,
    phase: Phase,
    sha256: str,
    *,
    note: str = "",
    publish_at: datetime | None = None,
    override: str = "",
) -> Release:
    """Publish the preview with the checksum `sha256`. See `guard_exposure` for `override`."""
    note = validation.clean_text(note, "The note", 2000)
    readiness.wait_for_uploads(db, phase)
    with guard_exposure(db, organizer, override):
        _, pending = _require_releasable(db, phase)
        if pending is None:
            raise Conflict(f"{phase.title} has no preview to release.")
        if pending.sha256 != sha256:
            raise Conflict("Another preview was made after the one you saw. Look at it first.")
        if is_outdated(db, pending):
            raise Conflict("Runs or labels that count have changed since the preview. Make a new preview.")
        if pending.number > 1 and not note:
            raise InputError("A correction needs a public note that says why it was made.")
        now = clock.now()
        published_at = _resolve_publication_time(publish_at, now)
        pending.note, pending.finalized_at, pending.published_at = note, now, published_at
        if pending.number == 1:
            phase.results_at = published_at
        _log_publication(db, organizer, f"release {pending.number} of {phase.slug}", published_at)
    return pending


def publish_results(
    db: Session,
    organizer: Viewer,
    phase: Phase,
    note: str = "",
    publish_at: datetime | None = None,
    *,
    override: str = "",
) -> Release:
    """Create a preview and release it."""
    _resolve_publication_time(publish_at, clock.now())
    sha256 = create_preview(db, organizer, phase).sha256
    return release_preview(db, organizer, phase, sha256, note=note, publish_at=publish_at, override=override)


def cancel_release(db: Session, organizer: Viewer, phase: Phase) -> None:
    """Turn a scheduled release back into a preview. Cancelling the first also cancels the gold's release."""
    with write_transaction(db):
        _, pending = _load_published_and_pending(db, phase)
        if pending is None or pending.published_at is None:
            raise Conflict(f"{phase.title} has no scheduled release. Published releases are permanent.")
        pending.note, pending.finalized_at, pending.published_at = "", None, None
        if pending.number == 1:
            phase.results_at = phase.gold_at = None
        action = f"Cancelled the scheduled release {pending.number} of {phase.slug}"
        log_organizer_action(db, organizer, action)


def discard_preview(db: Session, organizer: Viewer, phase: Phase) -> None:
    with write_transaction(db):
        _, pending = _load_published_and_pending(db, phase)
        if pending is None or pending.published_at:
            raise Conflict(f"{phase.title} has no preview to discard.")
        db.delete(pending)
        action = f"Discarded the preview of release {pending.number} of {phase.slug}"
        log_organizer_action(db, organizer, action)


def release_gold(
    db: Session, organizer: Viewer, phase: Phase, publish_at: datetime | None = None, *, override: str = ""
) -> datetime:
    """Release the labels now or at `publish_at`, but not before the results. Return the effective time."""
    readiness.wait_for_uploads(db, phase)
    with guard_exposure(db, organizer, override):
        now = clock.now()
        if reason := readiness.get_blocked_reason(db, phase):
            raise Conflict(reason)
        if phase.results_at is None:
            raise Conflict(f"Release or schedule the results of {phase.title} first.")
        if phase.gold_at and phase.gold_at <= now:
            raise Conflict(f"The gold of {phase.title} is already released.")
        phase.gold_at = published_at = max(_resolve_publication_time(publish_at, now), phase.results_at)
        _log_publication(db, organizer, f"the gold of {phase.slug}", published_at)
    return published_at


def cancel_gold(db: Session, organizer: Viewer, phase: Phase) -> None:
    with write_transaction(db):
        if phase.gold_at is None or phase.gold_at <= clock.now():
            raise Conflict(f"The gold of {phase.title} is not scheduled. A gold release is permanent.")
        phase.gold_at = None
        log_organizer_action(db, organizer, f"Cancelled the scheduled gold of {phase.slug}")


def _resolve_publication_time(publish_at: datetime | None, now: datetime) -> datetime:
    # Otherwise a wrong time zone would publish immediately what was meant to be scheduled.
    if publish_at and publish_at < now:
        timestamp = clock.format_timestamp(publish_at)
        raise InputError(f"{timestamp} has passed. Give a later time, or none to release now.")
    return publish_at or now


def _log_publication(db: Session, organizer: Viewer, subject: str, published_at: datetime) -> None:
    scheduled = f"Scheduled {subject} for {clock.format_timestamp(published_at)}"
    log_organizer_action(db, organizer, scheduled if published_at > clock.now() else f"Published {subject}")
