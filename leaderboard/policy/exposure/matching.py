"""Find the duplicates between target and source item sets, with one search for all pairs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from sqlalchemy.orm import Session

from data_splits.duplicates.index import DuplicateIndex, find_duplicates, find_text_duplicates
from data_splits.hashing import Indices
from data_splits.matching import match_rows
from leaderboard.core.caching import get_or_compute
from leaderboard.policy.exposure.item_sets import ItemSet
from leaderboard.storage.item_keys import ItemKey


@dataclass(frozen=True, slots=True)
class TextMatch:
    source_key: str
    is_equal: bool  # after normalization; otherwise it is a near-duplicate
    is_distinctive: bool  # long enough that the match is not a coincidence


@dataclass(frozen=True)
class SearchResult:
    matches: dict[tuple[str, str], dict[str, TextMatch]]  # by target and source SHA-256, then by target key
    text_counts: dict[str, int]  # distinct texts, by SHA-256
    is_templated: bool


def search_item_sets(db: Session, targets: Collection[ItemSet], sources: Collection[ItemSet]) -> SearchResult:
    """The cache key holds digests only: an ItemSet's loader refers to the session that created it."""
    key = tuple(frozenset(items.sha256 for items in group) for group in (targets, sources))
    return get_or_compute(
        db, "item matches", key, lambda: _compute_matches(set(targets), set(sources)), max_size=1024
    )


def _compute_matches(targets: set[ItemSet], sources: set[ItemSet]) -> SearchResult:
    """Items with the same columns are copies if all of those agree. Other items are compared by text."""
    index_by_key: dict[str, int] = {}
    indices_by_sha256 = {}
    for items in sorted(targets | sources, key=lambda items: items.sha256):
        indices = [index_by_key.setdefault(key, len(index_by_key)) for key in sorted(set(items.load_texts()))]
        indices_by_sha256[items.sha256] = np.array(indices, np.intp)
    text_counts = {sha256: len(indices) for sha256, indices in indices_by_sha256.items()}
    if not index_by_key:
        return SearchResult({}, text_counts, is_templated=False)
    keys = list(index_by_key)
    parsed = list(map(ItemKey.parse, keys))
    texts = [key.text for key in parsed]
    by_text = by_item = find_text_duplicates(texts, [key.attachment_digest for key in parsed])
    if any(key.context for key in parsed):
        by_item = find_duplicates(texts, contexts=[key.context for key in parsed])
    layouts = {
        sha256: {parsed[i].layout for i in indices[:1]} for sha256, indices in indices_by_sha256.items()
    }
    matches = {}
    for target in targets:
        rows = indices_by_sha256[target.sha256]
        is_target_cluster = np.zeros((2, len(keys)), bool)
        is_target_cluster[0, by_text.clusters[rows]] = is_target_cluster[1, by_item.clusters[rows]] = True
        for source in sources:
            is_comparable = layouts[target.sha256] == layouts[source.sha256] != {""}
            duplicates, source_rows = by_item if is_comparable else by_text, indices_by_sha256[source.sha256]
            if is_target_cluster[int(is_comparable), duplicates.clusters[source_rows]].any():
                matches[target.sha256, source.sha256] = _match_keys(duplicates, keys, rows, source_rows)
    return SearchResult(matches, text_counts, by_text.is_templated)


def _match_keys(
    duplicates: DuplicateIndex, keys: Sequence[str], rows: Indices, source_rows: Indices
) -> dict[str, TextMatch]:
    result = match_rows(duplicates, rows, source_rows)
    is_equal = duplicates.normalized_codes[rows] == duplicates.normalized_codes[result.indices]
    return {
        keys[rows[index]]: TextMatch(
            keys[result.indices[index]], bool(is_equal[index]), bool(result.distinctive[index])
        )
        for index in np.flatnonzero(result.matched).tolist()
    }
