"""The audit report for organizers: leaks with their remedies, then warnings and notes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from data_splits.audit import Audit, Finding
from data_splits.audit.findings import SEVERITIES, FindingItem, export_findings_csv
from leaderboard.core.errors import Conflict
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Competition, TaskVersion
from leaderboard.policy import schedule
from leaderboard.policy.exposure import guard, messages, overrides
from leaderboard.policy.exposure.grouping import ViolationGroup, group_violations
from leaderboard.policy.exposure.suggestions import Remedy, get_warning_remedy, suggest_remedies
from leaderboard.policy.exposure.violations import Violation
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from leaderboard.storage.item_keys import ItemKey
from leaderboard.tasks.auditing import audit_competition
from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.report.escaping import to_single_line

EXAMPLE_COUNT = 3


@dataclass(frozen=True)
class Leak:
    group: ViolationGroup
    message: str
    advice: str
    remedies: Sequence[Remedy]
    override_reason: str  # empty unless it is overridden

    @property
    def violation(self) -> Violation:
        return self.group.merged

    @property
    def item_count(self) -> int:
        source = self.violation.source
        return len(source.items if isinstance(source, Finding) else self.violation.matches)

    @property
    def examples(self) -> tuple[str, ...]:
        if isinstance(source := self.violation.source, Finding):
            return source.examples
        split, indices = self.violation.split, list(self.violation.matches)[:EXAMPLE_COUNT]
        return tuple(
            f"{to_single_line(split.ids[index])} {quote_value(split.texts[index], 70)}" for index in indices
        )

    def to_finding(self) -> Finding:
        target = self.violation.target
        reason = f" Overridden: {self.override_reason}" if self.override_reason else ""
        return Finding(
            "error",
            messages.get_finding_kind(self.violation),
            (target.task_slug,),
            self.message + reason,
            target.split,
            count=self.item_count or None,
            examples=self.examples,
            fix=self.advice,
            items=tuple(item for member in self.group.members for item in _list_items(member)),
        )


def _list_items(violation: Violation) -> Iterator[FindingItem]:
    """Another competition's texts are never quoted."""
    split, source = violation.split, violation.source
    if isinstance(source, Finding):
        yield from source.items
        return
    for index, match in violation.matches.items():
        label = split.labels[index] if split.labels else ""
        item = FindingItem(violation.target.split, split.ids[index], split.texts[index], label)
        if match and not source.is_foreign:
            item = item._replace(
                other_task=source.task_slug,
                other_split=source.split,
                other_text=ItemKey.parse(match.source_key).text,
            )
        yield item


@dataclass(frozen=True)
class LeakReport:
    leaks: Sequence[Leak]

    @property
    def blocking_leaks(self) -> list[Leak]:
        return [leak for leak in self.leaks if not leak.override_reason]

    @property
    def remedies(self) -> list[Remedy]:
        return list(dict.fromkeys(remedy for leak in self.blocking_leaks for remedy in leak.remedies))


def check_competition(db: Session, organizer: Viewer, staged: Sequence[TaskVersion] = ()) -> LeakReport:
    """Report the competition's leaks, as if the `staged` versions were applied."""
    organizer.require_organizer()
    return create_report(db, guard.list_violations(db, organizer.competition, staged))


def create_report(db: Session, violations: Sequence[Violation]) -> LeakReport:
    by_reason: dict[str, list[Violation]] = {"": []}
    for violation in violations:
        override = overrides.find_override(db, violation)
        by_reason.setdefault(override.reason if override else "", []).append(violation)
    return LeakReport(
        [
            Leak(group, messages.describe_violation(group.merged), *suggest_remedies(group.merged), reason)
            for reason, members in by_reason.items()
            for group in group_violations(members)
        ]
    )


def audit_tasks(
    db: Session,
    organizer: Viewer,
    report: LeakReport,
    staged: Sequence[TaskVersion] = (),
    *,
    is_complete: bool = False,
) -> Audit:
    """Audit all tasks together, with the leaks of `report` as the errors.

    `is_complete` also keeps audit errors that repeat a leak, with the items that the leak does not list.
    """
    tasks = organizer.competition.tasks
    if not tasks:
        return Audit([], {})
    audit = audit_competition(db, task_versions.get_sha256_by_slug(tasks, staged))
    entries = {task.slug: task.entry for task in tasks}
    leaking_splits = {(leak.violation.target.task_slug, leak.violation.target.split) for leak in report.leaks}
    ancestor_pairs = {(other.slug, task.slug) for task in tasks for other in schedule.list_ancestors(task)}
    findings = [leak.to_finding() for leak in report.leaks]
    listed_kinds = {(finding.tasks[0], finding.split, finding.kind) for finding in findings}
    listed_items = {(finding.tasks[0], item.split, item.id) for finding in findings for item in finding.items}
    for finding in audit.findings:
        task_slugs = finding.tasks
        if finding.kind == "shared_items" and len({entries[slug] for slug in task_slugs}) == 1:
            continue  # a track's tasks close together
        if finding.kind == "selected_by_label" and finding.tasks in ancestor_pairs:
            fix = "None needed: the site withholds these texts until the parent task has closed."
            findings.append(replace(finding, severity="note", fix=fix))
        elif finding.severity != "error":
            findings.append(finding)
        elif (task_slugs[0], finding.split) not in leaking_splits:  # its ranking is over or unaffected
            findings.append(replace(finding, severity="warning", fix="", remedy="", remedy_task=""))
        elif is_complete and (finding.tasks[0], finding.split, finding.kind) not in listed_kinds:
            items = (
                each for each in finding.items if (task_slugs[0], each.split, each.id) not in listed_items
            )
            findings.append(replace(finding, items=tuple(items)))
    return replace(audit, findings=sorted(findings, key=lambda each: SEVERITIES.index(each.severity)))


def list_remedies(report: LeakReport, audit: Audit) -> list[Remedy]:
    return list(dict.fromkeys([*report.remedies, *filter(None, map(get_warning_remedy, audit.findings))]))


def list_track_remedies(competition: Competition, remedies: Sequence[Remedy]) -> list[Remedy]:
    """Return a remedy for each track in which several tasks need the same one."""
    tracks = {task.slug: task.track.slug for task in competition.tasks if task.track}
    counts = Counter(
        Remedy(each.action, tracks[each.task_slug]) for each in remedies if each.task_slug in tracks
    )
    return [remedy for remedy, count in counts.items() if count > 1]


def export_finding_items(db: Session, organizer: Viewer, staged: Sequence[TaskVersion] = ()) -> bytes:
    """Return a CSV row for every item of every finding, including hidden labels."""
    report = check_competition(db, organizer, staged)
    return export_findings_csv(audit_tasks(db, organizer, report, staged, is_complete=True).findings)


def override_findings(db: Session, organizer: Viewer, reason: str) -> None:
    """Accept all current violations of the competition."""
    if not (reason := overrides.clean_reason(reason)):
        raise InputError("An override needs a reason.")
    guard.warm_search_cache(db, organizer.competition)
    with write_transaction(db):
        violations = overrides.remove_overridden(db, guard.list_violations(db, organizer.competition))
        if not violations:
            raise Conflict("There is no finding to override.")
        overrides.accept_violations(db, organizer, violations, reason, released_phases=())
