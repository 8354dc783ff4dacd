"""The leak check. Every change to tasks, phases, releases or `is_public` runs in `guard_exposure`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy.orm import Session
from sqlalchemy.orm.attributes import set_committed_value

from leaderboard.core import clock
from leaderboard.database.transactions import is_in_write_transaction, write_transaction
from leaderboard.models import Competition, TaskRow, TaskVersion
from leaderboard.models.competitions import TaskSummary
from leaderboard.policy.exposure import item_sets, overrides, protected_splits, record
from leaderboard.policy.exposure.disclosures import Disclosure
from leaderboard.policy.exposure.item_sets import ItemSet
from leaderboard.policy.exposure.protected_splits import ProtectedSplit, is_held_out
from leaderboard.policy.exposure.violations import SearchScope, Violation, find_violations
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions


@dataclass(frozen=True)
class ExposureSnapshot:
    """A copy of the state that the leak check reads, detached from the competition's rows."""

    is_public: bool
    protected_splits: list[ProtectedSplit]
    held_out_splits: list[ProtectedSplit]  # each test set as if it had no phase
    item_sets: list[tuple[str, ItemSet]]  # every split and public part, with its task's slug
    disclosures: list[Disclosure]
    release_times: dict[int, tuple[datetime | None, datetime | None]]  # of results and gold, by phase id


def take_snapshot(db: Session, competition: Competition) -> ExposureSnapshot:
    held_out, slug_item_pairs = [], []
    for task in competition.tasks:
        for name, split in task.splits.items():
            target = protected_splits.create_protected_split(db, task, name)
            slug_item_pairs.append((task.slug, target.items))
            if split["parts"]:
                slug_item_pairs.append((task.slug, item_sets.get_public_items(db, task.sha256, name)))
            if is_held_out(name, split["hidden"]):
                held_out.append(target)
    return ExposureSnapshot(
        competition.is_public,
        [target for task in competition.tasks for target in protected_splits.list_protected_splits(db, task)],
        held_out,
        slug_item_pairs,
        record.list_disclosures(db, competition),
        _get_release_times(competition),
    )


def _take_draft_snapshot(db: Session, competition: Competition) -> ExposureSnapshot:
    """A draft ranks and discloses nothing, but it has stored exposures if it was once public."""
    exposures = record.list_stored_exposures(db, competition)
    return ExposureSnapshot(False, [], [], [], exposures, _get_release_times(competition))


def _get_release_times(competition: Competition) -> dict[int, tuple[datetime | None, datetime | None]]:
    return {phase.id: (phase.results_at, phase.gold_at) for phase in competition.phases}


def _create_scope(
    db: Session, snapshots: Sequence[ExposureSnapshot], foreign: Sequence[Disclosure]
) -> SearchScope:
    scope = SearchScope(db)
    scope.add_disclosures(foreign)
    for snapshot in snapshots:
        scope.add_disclosures(snapshot.disclosures)
        for task_slug, items in snapshot.item_sets:
            scope.add_split(task_slug, items)
        for target in (*snapshot.protected_splits, *snapshot.held_out_splits):
            scope.add_split(target.task_slug, target.items, is_target=True)
    return scope


@contextmanager
def assume_versions(db: Session, sha256s: Mapping[TaskRow, str]) -> Iterator[None]:
    """Temporarily set each task's attributes to another version, without writing to the database."""

    def set_versions(versions: Mapping[TaskRow, tuple[str, TaskSummary]]) -> None:
        for task, (sha256, summary) in versions.items():
            set_committed_value(task, "sha256", sha256)
            set_committed_value(task, "summary", summary)

    stored = {task: (task.sha256, task.summary) for task in sha256s if task.sha256 != sha256s[task]}
    set_versions({task: (sha256s[task], task_versions.get_summary(db, sha256s[task])) for task in stored})
    try:
        yield
    finally:
        set_versions(stored)


def _take_snapshot_after(db: Session, competition: Competition, before: ExposureSnapshot) -> ExposureSnapshot:
    """Date the disclosures that the change adds from now, as preventable. Past ones remain exposed."""
    after, now = take_snapshot(db, competition), clock.now()
    past = {each.key: each for each in before.disclosures if each.has_happened}
    future = [
        replace(each, starts_at=now, has_happened=False) if each.has_happened and not each.origin else each
        for each in after.disclosures
        if each.key not in past
    ]
    return replace(after, disclosures=[*past.values(), *future])


def _take_staged_snapshots(
    db: Session, competition: Competition, staged: Sequence[TaskVersion]
) -> tuple[ExposureSnapshot, ExposureSnapshot]:
    before = take_snapshot(db, competition)
    with assume_versions(db, {version.task: version.sha256 for version in staged}):
        return before, _take_snapshot_after(db, competition, before) if staged else before


def list_violations(
    db: Session, competition: Competition, staged: Sequence[TaskVersion] = ()
) -> list[Violation]:
    """List all violations, including overridden ones, as if the `staged` versions were applied.

    A draft is checked as if it became public now.
    """
    before, after = _take_staged_snapshots(db, competition, staged)
    foreign = record.list_foreign_exposures(db, competition)
    scope = _create_scope(db, [before, after], foreign)
    return find_violations(scope, after.protected_splits, [*after.disclosures, *foreign])


def needs_override(db: Session, staged: Sequence[TaskVersion]) -> bool:
    """Whether applying the versions now would be rejected."""
    competition = staged[0].task.competition
    if not competition.is_public:
        return False
    return bool(_find_new_violations(db, competition, *_take_staged_snapshots(db, competition, staged)))


def warm_search_cache(
    db: Session, competition: Competition, incoming_sha256s: Mapping[str, str] | None = None
) -> None:
    """Run the duplicate searches before the write lock is taken. `incoming_sha256s` is keyed by slug."""
    scope = _create_scope(
        db, [take_snapshot(db, competition)], record.list_foreign_exposures(db, competition)
    )
    for task in competition.tasks:
        task_versions.audit_version(db, task.sha256)
    for task_slug, sha256 in (incoming_sha256s or {}).items():
        task_versions.audit_version(db, sha256)
        for name, split in task_versions.get_summary(db, sha256)["splits"].items():
            items = item_sets.create_item_set(item_sets.load_item_keys(db, sha256, name))
            scope.add_split(task_slug, items, is_target=is_held_out(name, split["hidden"]))
            if split["parts"]:
                scope.add_split(task_slug, item_sets.get_public_items(db, sha256, name))
    scope.search_all()


@contextmanager
def guard_exposure(
    db: Session, organizer: Viewer, override: str = "", *, incoming_sha256s: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Open a write transaction that raises ExposureConflict and rolls back if it adds a violation.

    A non-empty `override` is the reason for accepting the violations instead. A draft accepts every change,
    and all its violations count as new when it becomes public. `incoming_sha256s` holds the versions that the
    transaction will add, by task slug.
    """
    competition, reason = organizer.competition, overrides.clean_reason(override)
    if competition.is_public and not is_in_write_transaction(db):
        warm_search_cache(db, competition, incoming_sha256s)
    with write_transaction(db):
        before = (take_snapshot if competition.is_public else _take_draft_snapshot)(db, competition)
        record.store_exposures(db, competition, (each for each in before.disclosures if each.has_happened))
        yield
        db.flush()
        if not competition.is_public:
            return
        after = _take_snapshot_after(db, competition, before)
        if violations := _find_new_violations(db, competition, before, after):
            released_phases = [
                phase
                for phase in competition.phases
                if before.release_times.get(phase.id, (None, None)) != (phase.results_at, phase.gold_at)
            ]
            overrides.accept_violations(db, organizer, violations, reason, released_phases)
        exposures = record.list_exposures(db, competition)
        record.store_exposures(db, competition, (replace(each, starts_at=clock.now()) for each in exposures))


def _find_new_violations(
    db: Session, competition: Competition, before: ExposureSnapshot, after: ExposureSnapshot
) -> list[Violation]:
    """An existing violation counts as new only for a phase's first release, so a competition keeps running.

    One caused by another competition never does; otherwise that organizer could block this one.
    """
    foreign = record.list_foreign_exposures(db, competition)
    scope = _create_scope(db, [before, after], foreign)
    released_ids = {target.phase_id for target in before.protected_splits if target.has_results}
    first_release_ids = {
        target.phase_id for target in after.protected_splits if target.has_results
    } - released_ids
    targets = [
        replace(target, has_results=target.phase_id in released_ids) for target in after.protected_splits
    ]
    violations = find_violations(scope, targets, [*after.disclosures, *foreign])
    violations = overrides.remove_overridden(db, violations)
    if not violations or not before.is_public:
        return violations
    targets = [*before.held_out_splits, *(target for target in before.protected_splits if target.phase_id)]
    existing_keys: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for violation in find_violations(scope, targets, [*before.disclosures, *foreign]):
        existing_keys[_get_violation_key(violation)] |= violation.item_keys

    def is_new(violation: Violation) -> bool:
        is_foreign = isinstance(violation.source, Disclosure) and violation.source.is_foreign
        if violation.target.phase_id in first_release_ids and not is_foreign:
            return True
        return not violation.item_keys <= existing_keys[_get_violation_key(violation)]

    return list(filter(is_new, violations))


def _get_violation_key(violation: Violation) -> tuple[object, ...]:
    return violation.target.task_id, violation.target.split, violation.target.phase_id, violation.cause
