"""Audit a competition's tasks in cached pieces, so that a change to one of 30 tasks audits only that one."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import combinations

from sqlalchemy.orm import Session

from data_splits.audit import Audit, Finding
from data_splits.audit.audited_task import get_unique_names
from data_splits.audit.runner import audit_task_pairs
from data_splits.duplicates.index import find_text_duplicates
from leaderboard.core.caching import get_or_compute, memoize
from leaderboard.core.progress import track_progress
from leaderboard.policy.exposure.item_sets import load_item_keys
from leaderboard.storage import task_versions
from leaderboard.storage.item_keys import ItemKey


def audit_competition(db: Session, sha256_by_slug: Mapping[str, str]) -> Audit:
    """Audit each task, and each pair that shares a text. The findings name their tasks by slug."""
    slugs, sha256s = list(sha256_by_slug), list(sha256_by_slug.values())
    directories = [task_versions.load_task(db, sha256) for sha256 in sha256s]
    findings, statistics = [], {}
    tasks = list(zip(slugs, sha256s, get_unique_names(directories), strict=True))
    for slug, sha256, name in track_progress(tasks, "Auditing tasks"):
        audit = task_versions.audit_version(db, sha256)
        ((own_name, statistics[name]),) = audit.statistics.items()
        findings += _rename_tasks(audit.findings, {own_name: slug})
    for group in _group_by_shared_texts(db, sha256s):
        names = get_unique_names([directories[index] for index in group])
        pair_findings = _audit_pairs(db, *(sha256s[index] for index in group))
        findings += _rename_tasks(
            pair_findings, dict(zip(names, (slugs[index] for index in group), strict=True))
        )
    return Audit(findings, statistics)


def _rename_tasks(findings: Iterable[Finding], slugs: Mapping[str, str]) -> list[Finding]:
    return [
        replace(
            each, tasks=tuple(slugs[name] for name in each.tasks), remedy_task=slugs.get(each.remedy_task, "")
        )
        for each in findings
    ]


@memoize(max_size=64)
def _audit_pairs(db: Session, *sha256s: str) -> list[Finding]:
    return audit_task_pairs([task_versions.load_task(db, sha256) for sha256 in sha256s])


def _group_by_shared_texts(db: Session, sha256s: list[str]) -> list[list[int]]:
    """Return the indices of each connected set of two or more tasks. Cached by their texts."""
    splits = [task_versions.get_summary(db, sha256)["splits"] for sha256 in sha256s]

    def compute_groups() -> list[list[int]]:
        owners: list[int] = []
        keys: list[ItemKey] = []
        for index, sha256 in enumerate(sha256s):
            for name in splits[index]:
                keys += map(ItemKey.parse, load_item_keys(db, sha256, name))
            owners += [index] * (len(keys) - len(owners))
        duplicates = find_text_duplicates([key.text for key in keys], [key.attachment_digest for key in keys])
        clusters: list[set[int]] = [set() for _ in sha256s]
        for owner, cluster in zip(owners, duplicates.clusters.tolist(), strict=True):
            clusters[owner].add(cluster)
        groups = [frozenset([index]) for index in range(len(sha256s))]
        for first, second in combinations(range(len(sha256s)), 2):
            if not clusters[first].isdisjoint(clusters[second]):
                merged = groups[first] | groups[second]
                groups = [merged if index in merged else group for index, group in enumerate(groups)]
        return [sorted(group) for group in dict.fromkeys(groups) if len(group) > 1]

    key = tuple(tuple(split.get("keys", split["texts"]) for split in own.values()) for own in splits)
    return get_or_compute(db, "task groups", key, compute_groups) if len(sha256s) > 1 else []
