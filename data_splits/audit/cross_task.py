"""Check whether one task leaks the labels of another."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from data_splits.audit.audited_task import AuditedSplit, AuditedTask, concatenate_rows
from data_splits.audit.findings import Finding
from data_splits.audit.leak_detection import find_strongest_leak
from data_splits.audit.overlap import Advice, Overlap
from data_splits.duplicates.index import DuplicateIndex
from data_splits.hashing import Indices, Mask
from data_splits.options import SPLITS
from scorer.messages import format_count


def check_task_pair(task: AuditedTask, other: AuditedTask, duplicates: DuplicateIndex) -> Iterator[Finding]:
    """Yield the findings about what `other` leaks of `task`."""
    for split in task.ranked_splits:
        overlap = Overlap(task, split, other, other.visible_splits, duplicates)
        if overlap.matches.matched.any():
            yield from overlap.report_findings(_advise_following(task, other, duplicates))
        for other_split in other.splits.values():
            if other_split.is_hidden and len(other_split.rows):
                matches = _match_items(split, other_split, duplicates)
                if (matches >= 0).any():
                    yield from _check_shared_items(split, other_split, matches, task, other)
                    yield from _check_parts(split, other_split, matches, task, other)


def resolve_mutual_selection(findings: list[Finding]) -> list[Finding]:
    """Replace the advice for two tasks that leak each other's gold: neither can be released first."""
    pairs = {finding.tasks for finding in findings if finding.kind == "selected_by_label"}
    fix = "The tasks leak each other's gold. Give both the same test items, or remove shared ones from one."
    return [
        replace(finding, fix=fix, remedy="", remedy_task="")
        if finding.kind == "selected_by_label" and finding.tasks[::-1] in pairs
        else finding
        for finding in findings
    ]


def _order_pair(first: AuditedTask, second: AuditedTask) -> tuple[AuditedTask, AuditedTask]:
    """Return the leader and the follower. The follower is the smaller task, or else the later one."""
    leader, follower = sorted((first, second), key=lambda task: (-len(task.rows), task.rows[:1].tolist()))
    return leader, follower


def _advise_following(first: AuditedTask, second: AuditedTask, duplicates: DuplicateIndex) -> Advice | None:
    """If both tasks split one corpus differently, advise one action that resolves both tasks' findings."""
    leader, follower = _order_pair(first, second)
    splits = [follower.splits[name] for name in SPLITS if name in follower.splits]
    have_tests = "test" in leader.splits and "test" in follower.splits
    if not have_tests or any(split.classes is None for split in splits):
        return None
    clusters = duplicates.clusters[follower.splits["test"].rows]
    in_training = np.isin(clusters, duplicates.clusters[concatenate_rows(leader.visible_splits)])
    misplaced = in_training & ~np.isin(clusters, duplicates.clusters[leader.splits["test"].rows])
    is_shared = np.isin(duplicates.clusters[follower.rows], duplicates.clusters[leader.rows])
    if misplaced.sum() <= len(clusters) / 4 or is_shared.mean() <= 0.5:
        return None
    fix = (
        f"The two tasks split the same texts differently. Redraw the splits of {follower.name} to follow "
        f"{leader.name}, before teams get the data of {follower.name}."
    )
    return Advice(fix, "follow_splits", follower.name)


def _check_shared_items(
    split: AuditedSplit, other_split: AuditedSplit, matches: Indices, task: AuditedTask, other: AuditedTask
) -> Iterator[Finding]:
    shared = matches >= 0
    total = int(shared.sum())
    name, other_name = f"{task.name}'s {split.name}", f"{other.name}'s {other_split.name}"
    items = split.list_copies(np.where(shared, other_split.rows[matches], -1), other)
    names = (task.name, other.name)
    template = Finding("warning", "shared_items", names, "", split.name, count=total, items=items)
    fix = f"Release {other_name} texts only after {task.name} has closed for everyone."
    selection = replace(template, fix=fix)
    if not other.original.info.parent:
        fix = f"Make {task.name} the parent of {other.name}. {fix}"
        selection = replace(selection, fix=fix, remedy="set_parent", remedy_task=other.name)
    if split.classes is None:
        if len(other_split.rows) / 2 < total < len(shared) and len(other_split.rows) < len(shared):
            message = f"{other_name} texts are a subset of {name} ({total:,}), possibly selected by label."
            yield replace(selection, message=message)
        return
    if leak := find_strongest_leak({f"being in {other_name}": shared.astype(np.intp)}, split.classes):
        description = _describe_selection(shared, split.classes, task, name, other_name)
        message = f"{description}, so their texts leak its gold."
        yield replace(selection, severity=leak.severity, kind="selected_by_label", message=message)
    if other_split.classes is not None:
        features = {f"the gold of {other.name}": other_split.classes[matches[shared]]}
        if leak := find_strongest_leak(features, split.classes[shared]):
            message = f"{format_count(total, 'item')} of {name} are also in {other_name}, where {leak}."
            fix = "Release the gold and the final scores of neither task until both have closed."
            yield replace(template, message=message, fix=fix)


def _check_parts(
    split: AuditedSplit, other_split: AuditedSplit, matches: Indices, task: AuditedTask, other: AuditedTask
) -> Iterator[Finding]:
    """Scores on an item that is public in one task leak its label in the task where it is private."""
    own_public, other_public = split.select_part("public"), other_split.select_part("public")
    if _order_pair(task, other)[1] is not task or not (own_public.any() and other_public.any()):
        return
    is_scored_in_both = (matches >= 0) & split.scored & other_split.scored[matches]
    differs = is_scored_in_both & (own_public != other_public[matches])
    if count := int(differs.sum()):
        message = (
            f"{format_count(count, 'item')} of {split.name} would be public in one of {task.name} and "
            f"{other.name}, and private in the other."
        )
        fix = f"Give {task.name} the public and private parts of {other.name}, before it shows scores."
        items = split.list_copies(np.where(differs, other_split.rows[matches], -1), other)
        finding = Finding("warning", "cross_task_parts", (task.name, other.name), message, split.name)
        yield replace(finding, count=count, fix=fix, remedy="align_parts", remedy_task=task.name, items=items)


def _match_items(split: AuditedSplit, other_split: AuditedSplit, duplicates: DuplicateIndex) -> Indices:
    """Return each item's index in `other_split`, or -1. Shared ids disambiguate equal texts."""
    copies = duplicates.find_copies(split.rows, other_split.rows)
    index_by_id = {item: index for index, item in enumerate(other_split.items.ids)}
    by_id = np.array([index_by_id.get(item, -1) for item in split.items.ids])
    by_id[duplicates.clusters[split.rows] != duplicates.clusters[other_split.rows[by_id]]] = -1
    if (by_id >= 0).sum() > (copies >= 0).sum() / 2:
        return by_id
    exact = duplicates.find_exact_copies(split.rows, other_split.rows)
    rows = exact if (exact >= 0).sum() > (copies >= 0).sum() / 2 else copies
    return np.where(rows >= 0, rows - other_split.rows[0], -1)


def _describe_selection(shared: Mask, classes: Indices, task: AuditedTask, name: str, other_name: str) -> str:
    totals = np.bincount(classes)
    inside = np.bincount(classes[shared], minlength=len(totals))
    if np.all((inside == 0) | (inside == totals)):
        selected_labels = " or ".join(task.labels[code] for code in np.flatnonzero(inside))
        return f"{other_name} items are exactly the {inside.sum():,} labelled {selected_labels} in {name}"
    code = int(np.argmax(inside / inside.sum() - totals / totals.sum()))
    within, without = (counts[code] / counts.sum() for counts in (inside, totals - inside))
    return (
        f"Of the {inside.sum():,} items that {other_name} shares with {name}, {within:.0%} are "
        f"{task.labels[code]} there, against {without:.0%} of the others"
    )
