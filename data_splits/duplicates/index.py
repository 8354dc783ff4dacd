"""Find exact duplicates and near-duplicates.

    flag_duplicates(["Hello  there", "new"], ["Hello there"])      # array([ True, False])

Exact duplicates differ only in white space and Unicode normal form. Near-duplicates have equal normalized
texts (see `normalize_texts`), or a Jaccard similarity of at least 0.6 between their character 4-grams. A copy
is either.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from data_splits.duplicates.minhash import cluster_similar_texts
from data_splits.duplicates.shingles import get_lengths, get_weighted_lengths, normalize_texts
from data_splits.duplicates.similarity import SimilarityMatcher
from data_splits.hashing import Hashes, Indices, Mask, hash_texts, rank_in_runs
from data_splits.options import DEFAULT_SIMILARITY
from scorer.tables.table import factorize

# In a shorter text, one changed word makes a different message and not a copy.
_MIN_COMPARED_LENGTH = 16
_MAX_COMPARED_CLUSTER_MEMBERS = 8
TEMPLATED_MESSAGE = "Nearly all texts follow a few templates, so only those with equal words are copies."


def canonicalize_text(text: str) -> str:
    """Collapse white space and apply NFC. Exact duplicates give the same result."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


@dataclass(frozen=True)
class DuplicateIndex:
    """Each public array has one entry for each row. Rows with equal codes are duplicates at that level."""

    exact_codes: Indices
    normalized_codes: Indices
    clusters: Indices  # connected components of the near-duplicate graph
    lengths: Indices  # of the normalized text, in weighted characters
    is_empty: Mask
    is_templated: bool  # if true, only equal normalized texts count as near-duplicates
    _matcher: SimilarityMatcher
    _links: Indices

    def select_rows(self, rows: Indices) -> DuplicateIndex:
        """Return the index of `rows`, in that order, without repeating the search."""
        arrays = (self.exact_codes, self.normalized_codes, self.clusters, self.lengths)
        exact, normalized, clusters, lengths = (array[rows] for array in arrays)
        is_empty = self.is_empty[rows]
        return DuplicateIndex(
            exact, normalized, clusters, lengths, is_empty, self.is_templated, self._matcher, self._links
        )

    @property
    def hashes(self) -> Hashes:
        """The hash of each row's normalized text, which is stable when a file is re-saved."""
        return self._matcher.text_hashes[self.normalized_codes] * (self.lengths > 0)

    def find_exact_copies(self, rows: Indices, others: Indices) -> Indices:
        """Return for each of `rows` an exact duplicate among `others`, or -1. Empty texts match nothing."""
        copies = _find_first_rows(self.exact_codes, others)[self.exact_codes[rows]]
        return np.where(self.is_empty[rows], -1, copies)

    def find_copies(self, rows: Indices, others: Indices) -> Indices:
        """As `find_exact_copies`, but including near-duplicates. Sharing a cluster is not sufficient."""
        row_by_code = _find_first_rows(self.normalized_codes, others, len(self._matcher.texts))
        copy_by_code = row_by_code.copy()
        for source, target in (self._links.T, self._links.T[::-1]):
            usable = (copy_by_code[source] < 0) & (row_by_code[target] >= 0)
            copy_by_code[source[usable]] = row_by_code[target[usable]]
        # `_links` spans each cluster but omits some similar pairs, so compare more members directly.
        members = row_by_code[row_by_code >= 0]
        members = members[np.argsort(self.clusters[members], kind="stable")]
        ranks = rank_in_runs(self.clusters[members])
        for rank in range(min(_MAX_COMPARED_CLUSTER_MEMBERS, int(ranks.max(initial=-1)) + 1)):
            member = _find_first_rows(self.clusters, members[ranks == rank])[self.clusters[rows]]
            untried = (copy_by_code[self.normalized_codes[rows]] < 0) & (member >= 0)
            pairs = self.normalized_codes[np.column_stack([rows[untried], member[untried]])]
            matches = pairs[self._matcher.are_similar(pairs)]
            copy_by_code[matches[:, 0]] = row_by_code[matches[:, 1]]
        exact = self.find_exact_copies(rows, others)
        return np.where(self.is_empty[rows] | (exact >= 0), exact, copy_by_code[self.normalized_codes[rows]])


def find_duplicates(
    texts: Sequence[str], similarity: float = DEFAULT_SIMILARITY, contexts: Sequence[str] = ()
) -> DuplicateIndex:
    """With `similarity=1`, only equal normalized texts are near-duplicates.

    `contexts` has the rest of each row's item, such as its input columns. Rows whose contexts differ are
    never copies, and a row with a context is not empty.
    """
    distinct, exact_codes = factorize(list(map(canonicalize_text, texts)))
    normalized_texts = normalize_texts(distinct)
    sizes = get_weighted_lengths(normalized_texts)[exact_codes]
    is_empty = (get_lengths(distinct) == 0)[exact_codes]
    # A text of only handles, links and punctuation matches only its exact duplicates.
    normalized_texts, codes = factorize([text or f" {code}" for code, text in enumerate(normalized_texts)])
    del distinct
    codes, text_contexts = codes[exact_codes], None
    if any(contexts):
        has_context = get_lengths(contexts) > 0
        hashes = hash_texts(contexts) * has_context
        _, first_rows, split_codes = np.unique(
            np.column_stack([codes.astype(np.uint64), hashes]), axis=0, return_index=True, return_inverse=True
        )
        normalized_texts = [normalized_texts[code] for code in codes[first_rows].tolist()]
        codes, text_contexts, is_empty = split_codes, hashes[first_rows], is_empty & ~has_context
        exact_codes = np.unique(exact_codes * len(texts) + codes, return_inverse=True)[1]
        sizes = sizes + get_lengths(contexts)  # a short text with a long context matches by no coincidence
    compared = np.flatnonzero(get_weighted_lengths(normalized_texts) >= _MIN_COMPARED_LENGTH)
    matcher = SimilarityMatcher(normalized_texts, compared, similarity, text_contexts)
    clusters, links, is_templated = np.arange(len(normalized_texts)), np.empty((0, 2), np.intp), False
    if similarity < 1 and len(compared) > 1:
        components, pairs = cluster_similar_texts(matcher, compared)
        is_templated = _is_templated(components, len(normalized_texts))
        if not is_templated:
            clusters[compared] = compared[_find_first_rows(components, np.arange(len(compared)))[components]]
            links = pairs
    return DuplicateIndex(exact_codes, codes, clusters[codes], sizes, is_empty, is_templated, matcher, links)


def find_text_duplicates(
    texts: Sequence[str], contexts: Sequence[str], similarity: float = DEFAULT_SIMILARITY
) -> DuplicateIndex:
    """Compare rows by their texts alone, and by their `contexts` only where the text is empty."""
    contexts = ["" if text.strip() else context for text, context in zip(texts, contexts, strict=False)]
    return find_duplicates(texts, similarity, contexts)


def flag_duplicates(texts: Sequence[str], others: Sequence[str], *, near: bool = True) -> Mask:
    """Return which `texts` have an exact duplicate or, with `near`, a near-duplicate in `others`."""
    duplicates = find_duplicates([*texts, *others], DEFAULT_SIMILARITY if near else 1)
    find_copies = duplicates.find_copies if near else duplicates.find_exact_copies
    return find_copies(np.arange(len(texts)), np.arange(len(others)) + len(texts)) >= 0


def _is_templated(components: Indices, total: int) -> bool:
    """Whether five clusters hold nearly all texts, in which case similarity does not indicate copying."""
    largest = np.sort(np.bincount(components))[-5:]
    return bool(largest[largest >= 10].sum() >= 0.95 * total)


def _find_first_rows(codes: Indices, rows: Indices, size: int = 0) -> Indices:
    """Return for each code the first of `rows` that has it, or -1."""
    first_rows = np.full(max(size, int(codes.max(initial=0)) + 1), len(codes))
    np.minimum.at(first_rows, codes[rows], rows)
    return np.where(first_rows < len(codes), first_rows, -1)
