"""Group and deduplicate violations into the findings shown to organizers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from data_splits.audit import Finding
from leaderboard.models.exposure import DisclosureKind
from leaderboard.policy.exposure.violations import REDUNDANT_AUDIT_KINDS, Violation
from scorer.messages import format_list


@dataclass(frozen=True)
class ViolationGroup:
    """A single violation, or those caused in one split by several labelled splits of one task."""

    members: Sequence[Violation]

    @cached_property
    def merged(self) -> Violation:
        first = self.members[0]
        if isinstance(source := first.source, Finding):
            return first
        splits = format_list(dict.fromkeys(member.source.split for member in self.members))
        description = source.description.replace(f"the {source.split} labels", f"the {splits} labels", 1)
        matches = {index: match for member in self.members for index, match in member.matches.items()}
        return replace(
            first, source=replace(source, description=description), matches=dict(sorted(matches.items()))
        )


def group_violations(violations: Sequence[Violation]) -> list[ViolationGroup]:
    """Group `violations`, dropping each whose items a more informative one lists for the same split."""
    distinct: list[Violation] = []
    for violation in sorted(violations, key=_get_sort_key):
        if not any(_is_superset(other, violation) for other in distinct):
            distinct.append(violation)
    members: dict[object, list[Violation]] = defaultdict(list)
    for violation in distinct:
        members[_get_group_key(violation)].append(violation)
    return [ViolationGroup(group) for group in members.values()]


def _get_sort_key(violation: Violation) -> tuple[bool, int, int]:
    if isinstance(source := violation.source, Finding):
        return True, len(DisclosureKind), 0
    return not source.has_happened, list(DisclosureKind).index(source.kind), -len(violation.matches)


def _get_group_key(violation: Violation) -> object:
    """Only the train and dev labels of one task share a key."""
    target, source = violation.target, violation.source
    if isinstance(source, Finding) or source.kind is not DisclosureKind.LABELS:
        return id(violation)
    if source.split not in ("train", "dev") or source.items == target.items:
        return id(violation)
    return target, source.origin, source.task_slug, source.has_happened


def _is_superset(first: Violation, second: Violation) -> bool:
    target = second.target
    if (first.target.task_id, first.target.split) != (target.task_id, target.split):
        return False
    if not isinstance(second.source, Finding):
        return second.item_keys <= first.item_keys
    is_own_labels = first.cause.startswith(f"/{DisclosureKind.LABELS}/{target.task_slug}/")
    return first.cause == second.cause or (is_own_labels and second.source.kind in REDUNDANT_AUDIT_KINDS)
