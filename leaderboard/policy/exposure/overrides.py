"""Overrides, the only way to bypass the leak check. Each has a reason that is logged and published."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from leaderboard.core import validation
from leaderboard.core.errors import Conflict
from leaderboard.models import Phase, TaskRow
from leaderboard.models.exposure import Override
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.exposure import messages
from leaderboard.policy.exposure.grouping import group_violations
from leaderboard.policy.exposure.violations import Violation
from leaderboard.policy.viewer import Viewer

MAX_REASON_LENGTH = 500


class ExposureConflict(Conflict):
    """A change was rejected by the leak check, and would be accepted with an override."""

    def __init__(self, violations: Sequence[Violation]) -> None:
        self.violations = violations
        super().__init__(
            "This would rank teams on exposed items or on a compromised task, so nothing was changed. "
            "Fix the findings, or override the check with a reason, which is printed with the results.",
            [messages.create_error_detail(group.merged) for group in group_violations(violations)],
        )


def clean_reason(reason: str) -> str:
    return validation.clean_line(
        reason, "The override's reason", MAX_REASON_LENGTH, required=bool(reason.strip())
    )


def list_overrides(db: Session, phase: Phase) -> list[Override]:
    """Return the overrides to publish with the phase's results, oldest first, once per task and reason.

    An override made for another phase after these results were published is omitted.
    """
    task_ids = [task.id for task in phase.tasks]
    query = select(Override).where(Override.task_id.in_(task_ids), Override.split == phase.split)
    overrides: dict[tuple[int, str], Override] = {}
    for override in db.scalars(query.order_by(Override.id)):
        is_later = phase.results_at is not None and phase.results_at <= override.created_at
        if not (is_later and override.phase_ids and phase.id not in override.phase_ids):
            overrides.setdefault((override.task_id, override.reason), override)
    return list(overrides.values())


def delete_overrides(db: Session, task: TaskRow, split: str) -> None:
    """Call this when all items of `split` are replaced. The audit log keeps the reasons."""
    db.execute(delete(Override).filter_by(task_id=task.id, split=split))


def find_override(db: Session, violation: Violation) -> Override | None:
    """Return the latest override of the violation's cause, if overrides accept all its items."""
    query = select(Override).filter_by(task_id=violation.target.task_id, split=violation.target.split)
    overrides = [each for each in db.scalars(query.order_by(Override.id)) if violation.cause in each.accepted]
    accepted_keys = {key for override in overrides for key in override.accepted[violation.cause]}
    return overrides[-1] if violation.item_keys <= accepted_keys else None


def remove_overridden(db: Session, violations: Sequence[Violation]) -> list[Violation]:
    return [violation for violation in violations if find_override(db, violation) is None]


def accept_violations(
    db: Session,
    organizer: Viewer,
    violations: Sequence[Violation],
    reason: str,
    released_phases: Sequence[Phase],
) -> None:
    """Store an override, or raise ExposureConflict if `reason` is empty.

    The reason is also published with the results of `released_phases`.
    """
    if not reason:
        raise ExposureConflict(violations)
    accepted: dict[tuple[int, str], dict[str, set[str]]] = {
        (task.id, phase.split): defaultdict(set) for phase in released_phases for task in phase.tasks
    }
    for violation in violations:
        causes = accepted.setdefault((violation.target.task_id, violation.target.split), defaultdict(set))
        causes[violation.cause] |= violation.item_keys
    violated_ids = filter(None, (violation.target.phase_id for violation in violations))
    phase_ids = sorted({phase.id for phase in released_phases}.union(violated_ids))
    for (task_id, split), causes in accepted.items():
        keys = {cause: sorted(item_keys) for cause, item_keys in causes.items()}
        db.add(Override(task_id=task_id, split=split, reason=reason, phase_ids=phase_ids, accepted=keys))
    findings = " ".join(messages.summarize_violation(group.merged) for group in group_violations(violations))
    log_organizer_action(db, organizer, f"Overrode the leak check. Reason: {reason} Findings: {findings}")
