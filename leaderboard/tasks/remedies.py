"""Apply the remedies that leaderboard.policy.exposure.suggestions proposes to a task directory."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from sqlalchemy.orm import Session

from data_splits import remedies, stages
from data_splits.audit import Finding
from data_splits.remedies import RemedyResult
from data_splits.sources.task_editing import get_item_keys
from leaderboard.core.errors import Conflict
from leaderboard.models import TaskRow, TaskVersion
from leaderboard.policy import schedule
from leaderboard.policy.exposure import guard, suggestions
from leaderboard.policy.exposure.grouping import group_violations
from leaderboard.policy.exposure.overrides import ExposureConflict, remove_overridden
from leaderboard.policy.exposure.suggestions import Remedy, RemedyAction, suggest_remedies
from leaderboard.policy.exposure.violations import Violation
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.storage import task_versions
from leaderboard.storage.item_keys import list_item_keys
from leaderboard.tasks import findings, service, versions
from leaderboard.tasks.service import NewTask
from leaderboard.tasks.versions import NewVersion
from scorer.messages import format_count
from scorer.task import Task

MAX_FIX_COUNT = 20


def stage_remedy(
    db: Session, organizer: Viewer, subject: TaskOrTrack, action: RemedyAction
) -> list[TaskVersion]:
    """Resolve every finding that suggests `action` for a task or a track's tasks, in one staged change."""
    organizer.require_organizer()
    tasks = organizer.competition.tasks
    all_staged = list(filter(None, map(versions.find_staged_version, tasks)))
    # The finding was shown with this task's staged version or, in a preview, with another task's.
    for staged in (versions.list_staged_versions(subject), all_staged):
        sha256_by_slug = task_versions.get_sha256_by_slug(tasks, staged)
        directories = {slug: task_versions.load_task(db, sha256) for slug, sha256 in sha256_by_slug.items()}
        unaccepted = remove_overridden(db, guard.list_violations(db, organizer.competition, staged))
        list_findings = cache(partial(_list_findings, db, organizer, staged))
        results: dict[str, RemedyResult] = {}
        for task in schedule.list_tasks(subject):
            remedy = Remedy(action, task.slug)
            if task.slug in results:
                continue
            if violations := _filter_by_remedy(unaccepted, remedy):
                siblings = [each.slug for each in schedule.list_tasks(task.entry)]
                results |= run_remedy(remedy, violations, directories, siblings)
            elif warnings := [
                each for each in list_findings() if suggestions.get_warning_remedy(each) == remedy
            ]:
                results[task.slug] = _resolve_warnings(task.slug, warnings, directories)
        if results:
            new_versions = []
            for slug, result in results.items():
                task, note = organizer.get_task(slug), " ".join(result.notes) or Remedy(action, slug).title
                new_versions.append(NewVersion(task, result.task, note, sha256_by_slug[slug]))
            return versions.stage_versions(db, organizer, new_versions)
    raise Conflict(f"No finding calls for {action} on {subject.slug}. It may be staged already.")


def _list_findings(db: Session, organizer: Viewer, staged: Sequence[TaskVersion]) -> list[Finding]:
    return findings.audit_tasks(
        db, organizer, findings.check_competition(db, organizer, staged), staged
    ).findings


def _resolve_warnings(
    slug: str, warnings: Sequence[Finding], directories: Mapping[str, Task]
) -> RemedyResult:
    slugs = dict.fromkeys(other for warning in warnings for other in warning.tasks if other != slug)
    others = [directories[other] for other in slugs]
    return remedies.run_remedy(warnings[0].remedy, directories[slug], others, warnings[0].split)


def add_with_remedies(
    db: Session,
    organizer: Viewer,
    new_tasks: Sequence[NewTask],
    *,
    override: str = "",
    add: Callable[..., list[TaskRow]] = service.add_tasks,
) -> list[TaskRow]:
    """Add tasks to a public competition, after applying the remedies that change only those tasks.

    A rejected task is not stored, so remedies cannot be staged for it. `add` is called like `add_tasks`.
    """
    new_tasks = list(new_tasks)
    slugs = [new_task.get_slug() for new_task in new_tasks]
    for _ in range(MAX_FIX_COUNT):
        try:
            return add(db, organizer, new_tasks)
        except ExposureConflict as conflict:
            violations = conflict.violations
        tasks = organizer.competition.tasks
        directories = {task.slug: task_versions.load_task(db, task.sha256) for task in tasks}
        directories |= {slug: new_task.directory for slug, new_task in zip(slugs, new_tasks, strict=True)}
        suggested = [
            each for each in findings.create_report(db, violations).remedies if each.task_slug in slugs
        ]
        if not suggested:
            break
        results: dict[str, RemedyResult] = {}
        for remedy in suggested:
            if remedy.action is suggested[0].action and remedy.task_slug not in results:
                results |= run_remedy(remedy, _filter_by_remedy(violations, remedy), directories, slugs)
        for slug, result in results.items():
            old = new_tasks[slugs.index(slug)]
            new_tasks[slugs.index(slug)] = replace(
                old, directory=result.task, notes=[*old.notes, *result.notes]
            )
    return add(db, organizer, new_tasks, override=override)


def _filter_by_remedy(violations: Sequence[Violation], remedy: Remedy) -> list[Violation]:
    groups = (group for group in group_violations(violations) if remedy in suggest_remedies(group.merged)[1])
    return [member for group in groups for member in group.members]


def run_remedy(
    remedy: Remedy, violations: Sequence[Violation], directories: Mapping[str, Task], siblings: Sequence[str]
) -> dict[str, RemedyResult]:
    """Return the changed tasks. `directories` holds the versions in which `violations` were found.

    Both are keyed by slug. The `siblings` with the same items are shuffled alike, so one file can cover them.
    """
    if remedy.action is not RemedyAction.SHUFFLE:
        return {remedy.task_slug: _change_task(remedy, violations, directories)}
    results: dict[str, RemedyResult] = {}
    for split in dict.fromkeys(violation.target.split for violation in violations):
        seed, items = secrets.randbits(128), _list_items(directories[remedy.task_slug], split)
        for slug in siblings:
            if split in directories[slug].split_names and _list_items(directories[slug], split) == items:
                before = results.get(slug, RemedyResult(directories[slug], []))
                step = remedies.shuffle_split(before.task, split, seed)
                results[slug] = RemedyResult(step.task, [*before.notes, *step.notes])
    return results


def _list_items(directory: Task, split: str) -> list[tuple[str, str]]:
    return get_item_keys(directory.split(split))


def _change_task(
    remedy: Remedy, violations: Sequence[Violation], directories: Mapping[str, Task]
) -> RemedyResult:
    directory = directories[remedy.task_slug]
    slugs = {violation.target.task_slug for violation in violations}
    slugs |= {each.source.task_slug for each in violations if not isinstance(each.source, Finding)}
    others = [other for slug, other in directories.items() if slug in slugs and slug != remedy.task_slug]
    match remedy.action:
        case RemedyAction.REMOVE_COPIES:
            return _remove_copies(directory, violations, others)
        case RemedyAction.FOLLOW_SPLITS:
            return remedies.follow_splits(directory, others[:1])
        case RemedyAction.ALIGN_PARTS:
            return remedies.align_parts(directory, others[:1])
        case RemedyAction.SET_PARENT:
            return remedies.run_remedy("set_parent", directory, others[-1:], "")
    result = RemedyResult(directory, [])
    for split in dict.fromkeys(violation.target.split for violation in violations):
        if remedy.action is RemedyAction.HIDE_LABELS:
            step = remedies.hide_labels(result.task, split, others)
        else:
            step = _exclude_items(result.task, split, violations)
        result = RemedyResult(step.task, [*result.notes, *step.notes])
    return result


def _remove_copies(directory: Task, violations: Sequence[Violation], others: Sequence[Task]) -> RemedyResult:
    result = remedies.remove_training_copies(directory, others)
    # The site's search covers all its tasks, and can find a borderline pair that this one did not.
    for violation in violations:
        if not isinstance(source := violation.source, Finding):
            keys = {match.source_key for match in violation.matches.values() if match}
            pairs = zip(
                result.task.items(source.split).ids, list_item_keys(result.task, source.split), strict=True
            )
            ids = [item_id for item_id, key in pairs if key in keys]
            step = remedies.remove_items(result.task, source.split, ids, "a copy is held out")
            result = RemedyResult(step.task, [*result.notes, *step.notes])
    return result


def _exclude_items(directory: Task, split: str, violations: Sequence[Violation]) -> RemedyResult:
    """Mark the items as unscored, which keeps stored runs valid. Without hidden gold, remove them."""
    ids = {
        violation.split.ids[index]
        for violation in violations
        if violation.target.split == split
        for index in suggestions.list_affected_indices(violation)
    }
    if not (directory.is_hidden(split) and directory.has_gold(split)):
        return remedies.remove_items(directory, split, ids, "the item is exposed")
    changed = stages.with_corrections(directory, split, dict.fromkeys(sorted(ids), stages.UNSCORED))
    return RemedyResult(changed, [f"Marked {format_count(len(ids), 'item')} of {split} as unscored."])
