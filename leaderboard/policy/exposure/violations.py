"""Find ranked items that are exposed before their ranking closes, and audit errors of ranked splits."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from sqlalchemy.orm import Session

from data_splits.audit import Finding
from data_splits.audit.label_leaks import MAX_INPUT_SHARE
from data_splits.audit.leak_detection import find_strongest_leak
from data_splits.splitting.folds import encode_strata
from data_splits.splitting.strata import get_rarest_strata
from leaderboard.core import clock
from leaderboard.models import Part
from leaderboard.models.exposure import DisclosureKind
from leaderboard.policy.exposure import item_sets
from leaderboard.policy.exposure.disclosures import Disclosure
from leaderboard.policy.exposure.item_sets import ItemSet
from leaderboard.policy.exposure.matching import SearchResult, TextMatch, search_item_sets
from leaderboard.policy.exposure.protected_splits import ProtectedSplit
from leaderboard.storage import task_versions
from leaderboard.storage.item_keys import ItemKey
from scorer.tables.table import factorize
from scorer.task import Split

# Different authors write "thanks" independently, so short texts count only when this many of them match.
MIN_SHORT_MATCH_COUNT = 3
MIN_SHORT_MATCH_FRACTION = 0.25
OVERLAP_KINDS = ("exact_overlap", "near_overlap")
# Audit errors that the exposure check also reports, per item.
REDUNDANT_AUDIT_KINDS = (*OVERLAP_KINDS, "labels_visible")
MAX_SELECTION_FRACTION = 0.9  # a larger subset is a sibling task that lacks a few posts


@dataclass(frozen=True)
class Violation:
    """The exposed items of a protected split, by index, or an error from its task's own audit."""

    target: ProtectedSplit
    source: Disclosure | Finding
    split: Split = field(repr=False)
    keys: Sequence[str] = field(repr=False)  # of the split's items
    is_downloaded: bool  # teams have had the split's texts, or the training copies that `source` found
    matches: Mapping[int, TextMatch | None] = field(default_factory=dict, repr=False)

    @property
    def cause(self) -> str:
        """A key that overrides store. It is stable across versions, and before and after the disclosure."""
        if isinstance(self.source, Finding):
            return f"audit/{self.source.kind}"
        return "/".join(self.source.key[:-1])

    @property
    def protected_indices(self) -> list[int]:
        """The indices of the items that `source` must not expose."""
        return _list_protected_indices(self.target, self.split, self.source)

    @cached_property
    def item_keys(self) -> frozenset[str]:
        if isinstance(self.source, Finding):
            return frozenset([self.target.items.sha256])
        return frozenset(item_sets.hash_item(self.keys[index]) for index in self.matches)


class SearchScope:
    """The item sets that are searched together. Add them all before the first search.

    The scope is independent of the phases, so the searches can be cached before a change takes the write
    lock. A task is compared with itself in a separate search, as it was when its splits were drawn.
    """

    def __init__(self, db: Session) -> None:
        self.db = db
        self._targets: dict[str, set[ItemSet]] = defaultdict(set)  # by task slug
        self._own_sources: dict[str, set[ItemSet]] = defaultdict(set)  # by task slug
        self._other_sources: dict[str, set[ItemSet]] = defaultdict(set)  # by origin
        self._search_task, self._search_origin = cache(self._run_task_search), cache(self._run_origin_search)

    def add_split(self, task_slug: str, items: ItemSet, *, is_target: bool = False) -> None:
        self._own_sources[task_slug].add(items)
        if is_target:
            self._targets[task_slug].add(items)

    def add_disclosures(self, disclosures: Iterable[Disclosure]) -> None:
        for disclosure in disclosures:
            if disclosure.origin:
                self._other_sources[disclosure.origin].add(disclosure.items)
            else:
                self._own_sources[disclosure.task_slug].add(disclosure.items)

    def search_all(self) -> None:
        for task_slug in self._targets:
            self._search_task(task_slug)
        for origin in ("", *self._other_sources) if self._targets else ():
            self._search_origin(origin)

    def find_matches(
        self, target: ProtectedSplit, disclosure: Disclosure
    ) -> tuple[dict[str, TextMatch], int]:
        """Return the matches by target text, and the number of disclosed texts."""
        own_result = self._search_task(target.task_slug)
        is_own = not disclosure.origin and disclosure.task_slug == target.task_slug
        result = own_result if is_own else self._search_origin(disclosure.origin)
        matches = result.matches.get((target.items.sha256, disclosure.items.sha256), {})
        # Within one split, a near-duplicate across the parts is the audit's warning and not an exposure.
        if own_result.is_templated or disclosure.split_items == target.items:
            matches = {text: match for text, match in matches.items() if match.is_equal}
        return matches, result.text_counts[disclosure.items.sha256]

    def _run_task_search(self, task_slug: str) -> SearchResult:
        return search_item_sets(self.db, self._targets[task_slug], self._own_sources[task_slug])

    def _run_origin_search(self, origin: str) -> SearchResult:
        sources = self._other_sources[origin] if origin else set[ItemSet]().union(*self._own_sources.values())
        return search_item_sets(self.db, set[ItemSet]().union(*self._targets.values()), sources)


def find_violations(
    scope: SearchScope, targets: Iterable[ProtectedSplit], disclosures: Sequence[Disclosure]
) -> list[Violation]:
    violations: list[Violation] = []
    for target in targets:
        split = item_sets.load_split(scope.db, target.version_sha256, target.split)
        keys = item_sets.load_item_keys(scope.db, target.version_sha256, target.split)
        is_downloaded = any(
            each.has_happened and not each.origin and each.split_items == target.items for each in disclosures
        )
        exposed = {
            disclosure: matches
            for disclosure in disclosures
            if _can_expose(disclosure, target)
            and (matches := _find_exposed_items(scope, target, split, disclosure))
        }
        violations += [
            Violation(target, each, split, keys, is_downloaded, matches) for each, matches in exposed.items()
        ]
        has_copies = any(each.has_happened and each.task_slug == target.task_slug for each in exposed)
        violations += [
            Violation(
                target, finding, split, keys, is_downloaded or (has_copies and finding.kind in OVERLAP_KINDS)
            )
            for finding in _find_audit_errors(scope.db, target)
        ]
    return violations


def _list_protected_indices(target: ProtectedSplit, split: Split, source: Disclosure | Finding) -> list[int]:
    """A live phase shows scores on its public part by design, but not that part's labels."""
    if split.parts is None:
        return list(range(len(split)))
    is_scores = isinstance(source, Disclosure) and source.kind is DisclosureKind.SCORES
    is_private_only = target.part is Part.PRIVATE and (is_scores or not target.is_live)
    parts = (Part.PRIVATE,) if is_private_only else (Part.PUBLIC, Part.PRIVATE)
    return [index for index, part in enumerate(split.parts) if part in parts]


def _can_expose(disclosure: Disclosure, target: ProtectedSplit) -> bool:
    if target.ends_at is not None and target.ends_at <= disclosure.starts_at:
        return False
    if disclosure.kind is DisclosureKind.LABELS:
        return True
    # A child task's items are selected by its parent's labels, so the parent's scores add nothing.
    is_parent = not disclosure.is_foreign and disclosure.task_slug in target.ancestor_slugs
    return target.phase_id is not None and not is_parent


def _find_exposed_items(
    scope: SearchScope, target: ProtectedSplit, split: Split, disclosure: Disclosure
) -> Mapping[int, TextMatch | None]:
    matches_by_text, source_count = scope.find_matches(target, disclosure)
    if not matches_by_text:
        return {}
    indices = _list_protected_indices(target, split, disclosure)
    keys = item_sets.load_item_keys(scope.db, target.version_sha256, target.split)
    match_by_index = {index: matches_by_text.get(keys[index]) for index in indices}
    if disclosure.kind is DisclosureKind.TEXTS:
        is_child = not disclosure.is_foreign and disclosure.task_slug in target.descendant_slugs
        # Without gold labels, assume that another task's subset of the texts was selected by label.
        is_subset = (
            split.labels is None
            and not disclosure.is_foreign
            and disclosure.task_slug != target.task_slug
            and source_count / 2 < len(matches_by_text)
            and source_count <= MAX_SELECTION_FRACTION * len(set(keys))
        )
        return (
            match_by_index if is_child or is_subset or _reveals_labels(split, keys, matches_by_text) else {}
        )
    if split.labels is None and target.part is Part.PRIVATE and disclosure.items != disclosure.split_items:
        return {}  # the parts are drawn when the gold is added, which runs the check again
    matches = {index: match for index, match in match_by_index.items() if match}
    equal_count = sum(match.is_equal for match in matches.values())
    min_equal_count = max(MIN_SHORT_MATCH_COUNT, MIN_SHORT_MATCH_FRACTION * min(len(indices), source_count))
    counts_short_texts = equal_count >= min_equal_count or disclosure.split_items == target.items
    return {
        index: match
        for index, match in matches.items()
        if match.is_distinctive or (match.is_equal and counts_short_texts)
    }


def _reveals_labels(split: Split, keys: Sequence[str], matches: Mapping[str, TextMatch]) -> bool:
    """Whether being among the disclosed items, or one of their further inputs, predicts an item's label."""
    if split.labels is None:
        return False
    is_selected = np.array([key in matches for key in keys], np.intp)
    inputs: dict[int, list[str]] = defaultdict(lambda: [""] * len(keys))
    for index, key in enumerate(keys):
        if key in matches and matches[key].source_key != key:
            for column, value in enumerate(ItemKey.parse(matches[key].source_key).inputs):
                if value not in ItemKey.parse(key).inputs:
                    inputs[column][index] = value
    if is_selected.all() and not inputs:
        return False
    classes = get_rarest_strata(encode_strata(split))
    by_selection = find_strongest_leak({"membership": is_selected}, classes)
    by_input = find_strongest_leak(
        {str(column): factorize(cells)[1] for column, cells in inputs.items()}, classes
    )
    return bool(
        (by_selection and by_selection.severity == "error")
        or (by_input and by_input.information_share >= MAX_INPUT_SHARE)
    )


def _find_audit_errors(db: Session, target: ProtectedSplit) -> Iterator[Finding]:
    has_ended = target.ends_at is not None and target.ends_at <= clock.now()
    if has_ended and (target.has_results or target.phase_id is None):
        return
    ignored = {"extra_column"}  # teams' downloads are written without such columns
    if has_ended:
        # The exposure record covers these if teams got them before the deadline.
        ignored |= set(REDUNDANT_AUDIT_KINDS)
    for finding in task_versions.audit_version(db, target.version_sha256).findings:
        if finding.severity == "error" and finding.split == target.split and finding.kind not in ignored:
            yield finding
