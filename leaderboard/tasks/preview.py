"""Show what staged versions would change: labels, the audit, and the final ranks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from data_splits.audit import Audit
from leaderboard.models import Phase, TaskVersion
from leaderboard.models.competitions import TaskSummary, read_metrics
from leaderboard.policy import schedule
from leaderboard.policy.exposure.guard import needs_override
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.runs import standings
from leaderboard.storage import task_versions
from leaderboard.storage.run_scores import rescore_runs
from leaderboard.storage.split_scorer import PartValues
from leaderboard.tasks import changes, findings, versions
from leaderboard.tasks.changes import LabelChange
from scorer.task_types.metric import Metric


@dataclass(frozen=True)
class VersionChanges:
    version: TaskVersion
    task_summary: TaskSummary
    staged_by: list[tuple[str, str]]  # each change's note and author
    descriptions: list[str]


@dataclass(frozen=True)
class RankChange:
    """The standing of a team or baseline under the current and the staged versions."""

    name: str
    is_baseline: bool
    old_rank: int | None
    new_rank: int | None
    old_score: float | None
    new_score: float | None


@dataclass(frozen=True)
class RankChanges:
    phase: Phase
    subject: TaskOrTrack
    old_metric: Metric
    new_metric: Metric
    rows: list[RankChange]

    @property
    def title(self) -> str:
        is_alone = len(schedule.list_upload_tasks(self.subject)) == 1
        return f"Final ranks in {self.phase.title}{'' if is_alone else f': {self.subject.title}'}"

    @property
    def caption(self) -> str:
        before = f", instead of {self.old_metric.inline_title}"
        direction = "higher" if self.new_metric.higher_is_better else "lower"
        is_same = self.old_metric.name == self.new_metric.name
        return f"Ranked by {self.new_metric.inline_title} ({direction} is better){'' if is_same else before}."


@dataclass(frozen=True)
class Preview:
    checksum: str
    versions: list[VersionChanges]
    label_changes: list[LabelChange]
    report: findings.LeakReport
    audit: Audit
    needs_override: bool
    rankings: list[RankChanges]

    @property
    def version_groups(self) -> list[list[VersionChanges]]:
        """Group the tasks whose changes read the same."""
        groups: dict[object, list[VersionChanges]] = {}
        for each in self.versions:
            groups.setdefault((*each.staged_by, *each.descriptions), []).append(each)
        return list(groups.values())


def list_staged_label_changes(db: Session, organizer: Viewer, subject: TaskOrTrack) -> list[LabelChange]:
    organizer.require_organizer()
    staged = versions.require_staged_versions(subject)
    return [change for version in staged for change in changes.list_label_changes(db, version)]


def build_preview(db: Session, organizer: Viewer, subject: TaskOrTrack) -> Preview:
    organizer.require_organizer()
    staged = versions.require_staged_versions(subject)
    report = findings.check_competition(db, organizer, staged)
    audit, slugs = findings.audit_tasks(db, organizer, report, staged), {each.task.slug for each in staged}
    relevant = [each for each in audit.findings if each.severity == "error" or slugs.intersection(each.tasks)]
    return Preview(
        versions.get_checksum(staged),
        [_describe_version(db, version) for version in staged],
        list_staged_label_changes(db, organizer, subject),
        report,
        replace(audit, findings=relevant),
        bool(report.blocking_leaks) and needs_override(db, staged),
        _compare_rankings(db, staged),
    )


def _describe_version(db: Session, version: TaskVersion) -> VersionChanges:
    before, after = (task_versions.load_task(db, each.sha256) for each in (version.task, version))
    return VersionChanges(
        version,
        task_versions.get_summary(db, version.sha256),
        [(change.note, change.author.get_name(db)) for change in changes.read_changes(version)],
        changes.summarize_changes(before, after),
    )


def _compare_rankings(db: Session, staged: Sequence[TaskVersion]) -> list[RankChanges]:
    """Compare a track's mean, and a task's own ranking if no other task changes with it."""
    metrics = {}
    values: dict[int, PartValues] = {}
    for version in staged:
        summary = task_versions.get_summary(db, version.sha256)
        metrics[version.task.id] = read_metrics(summary)[summary["metric"]]
        phases = schedule.list_phases(version.task)
        parts = frozenset(part for phase in phases for part in schedule.list_final_parts(phase, version.task))
        runs = rescore_runs(db, version.task, version.sha256, parts)
        values |= {key: run.values for key, run in runs.items()}
    task, rankings = staged[0].task, []
    for phase in schedule.list_phases(task):
        for subject in dict.fromkeys([task.entry, task] if len(staged) == 1 else [task.entry]):
            before = standings.get_final_standings(db, phase, subject)
            after = standings.simulate_final_standings(db, phase, subject, metrics, values)
            if rows := _list_rank_changes(before, after):
                rankings.append(RankChanges(phase, subject, before.metric, after.metric, rows))
    return rankings


def _list_rank_changes(before: standings.Standings, after: standings.Standings) -> list[RankChange]:
    old_rows, rank_changes = {row.entry.owner_key: row for row in before.by_team}, []
    for row in after.by_team:
        entry, old = row.entry, old_rows.get(row.entry.owner_key)
        rank_changes.append(
            RankChange(
                entry.team_name or entry.run_name,
                not entry.team_id,
                old.rank if old else None,
                row.rank,
                old.entry.scores.get(before.metric.name) if old else None,
                entry.scores.get(after.metric.name),
            )
        )
    return rank_changes
