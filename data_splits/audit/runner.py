"""Run every audit check and collect the findings."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

from data_splits.audit import quality
from data_splits.audit.audited_task import (
    AuditedTask,
    find_cross_task_duplicates,
    find_item_duplicates,
    read_audited_tasks,
)
from data_splits.audit.cross_task import check_task_pair, resolve_mutual_selection
from data_splits.audit.findings import SEVERITIES, Audit, Finding
from data_splits.audit.label_leaks import check_label_leaks, check_omitted_columns, check_stray_files
from data_splits.audit.overlap import (
    Overlap,
    check_repeated_items,
    check_shared_attachments,
    get_training_splits,
)
from data_splits.audit.power import report_smallest_difference
from data_splits.duplicates.index import TEMPLATED_MESSAGE, DuplicateIndex
from data_splits.options import DEFAULT_SIMILARITY
from scorer.errors import InputError
from scorer.messages import format_list
from scorer.task import Task


def audit(
    tasks: Sequence[Task],
    *,
    split: str = "test",
    similarity: float = DEFAULT_SIMILARITY,
    duplicates: DuplicateIndex | None = None,
) -> Audit:
    """Check every split of each task, and each pair of tasks. The statistics describe `split`.

    Pass `MakeResult.duplicates` as `duplicates` to skip the duplicate search.
    """
    texts: list[str] = []
    audited_tasks = read_audited_tasks(tasks, texts)
    duplicates = duplicates or find_item_duplicates(audited_tasks, texts, similarity)
    findings: list[Finding] = []
    if split != "test" and not any(split in task.splits for task in audited_tasks):
        split_names = format_list(audited_tasks[0].splits)
        raise InputError(f"There is no split {split!r}. The splits are {split_names}.")
    statistics = {task.name: _audit_task(task, split, duplicates, findings) for task in audited_tasks}
    duplicates = find_cross_task_duplicates(audited_tasks, texts, similarity, duplicates)
    findings += _check_pairs(audited_tasks, duplicates)
    return Audit(sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)), statistics)


def audit_task_pairs(tasks: Sequence[Task]) -> list[Finding]:
    """Return only those findings of `audit` that involve two tasks."""
    texts: list[str] = []
    audited_tasks = read_audited_tasks(tasks, texts)
    return _check_pairs(audited_tasks, find_cross_task_duplicates(audited_tasks, texts, DEFAULT_SIMILARITY))


def _check_pairs(tasks: Sequence[AuditedTask], duplicates: DuplicateIndex) -> list[Finding]:
    clusters = {task.name: set(duplicates.clusters[task.rows].tolist()) for task in tasks if len(tasks) > 1}
    findings: list[Finding] = []
    for task, other in permutations(tasks, 2):
        if not clusters[task.name].isdisjoint(clusters[other.name]):
            findings += check_task_pair(task, other, duplicates)
    return resolve_mutual_selection(findings)


def _audit_task(
    task: AuditedTask, split_name: str, duplicates: DuplicateIndex, findings: list[Finding]
) -> dict[str, Any]:
    statistics: dict[str, Any] = {
        "items": {name: len(split.rows) for name, split in task.splits.items()},
        "test_in_train": 0,
        "test_near_train": 0,
        "smallest_difference": None,
    }
    for split in task.splits.values():
        if others := get_training_splits(split, task):
            overlap = Overlap(task, split, task, others, duplicates)
            findings += overlap.report_findings()
            if split.name == split_name:
                statistics["test_in_train"] = int(overlap.matches.exact.sum())
                statistics["test_near_train"] = int(overlap.matches.near.sum())
    findings += check_label_leaks(task)
    findings += quality.check_conflicting_labels(task, duplicates)
    findings += quality.check_empty_texts(task, duplicates)
    findings += quality.check_garbled_texts(task)
    findings += quality.check_classes(task)
    findings += check_repeated_items(task, duplicates)
    findings += check_shared_attachments(task)
    findings += check_stray_files(task)
    findings += check_omitted_columns(task)
    names = (task.name,)
    if duplicates.is_templated:
        fix = "If the templates are unintended, remove the shared text and make the task again."
        findings.append(Finding("warning", "templated_texts", names, TEMPLATED_MESSAGE, fix=fix))
    if (target := task.splits.get(split_name)) is None:
        message = f"There is no {split_name} set. Systems can be compared by cross-validation."
        findings.append(Finding("note", "no_test", names, message))
    elif target.classes is None:
        message = f"The {split_name} labels are missing, so the checks that need them were skipped."
        findings.append(Finding("note", "no_gold", names, message, split_name))
    elif target.scored.any():
        statistics["smallest_difference"], finding = report_smallest_difference(target, task)
        findings.append(finding)
    return statistics
