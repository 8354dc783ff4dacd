"""Find similar texts by locality-sensitive hashing of rensa's MinHash sketches."""

from collections.abc import Sequence
from itertools import starmap
from struct import Struct

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from data_splits.duplicates.shingles import get_lengths, hash_shingles, iter_batches
from data_splits.duplicates.similarity import SimilarityMatcher
from data_splits.hashing import Hashes, Indices, Mask, mix_bits

# 32 bands of four hashes find 98.8% of the pairs at similarity 0.6, and 99.98% at 0.7.
_PERMUTATION_COUNT = 128
_BAND_COUNT = 32
# Each text is paired with at most this many neighbours in a bucket, which keeps the work linear. rensa's
# index returns whole buckets, which is quadratic in the size of a spam campaign.
_WINDOW_SIZE = 6
_SKETCH_ERROR = 0.18  # four standard errors of a sketch's estimate
_PAIR_BATCH_SIZE = 20_000
_ROW_STRUCT = Struct(f"{_PERMUTATION_COUNT}I")  # twice as fast as numpy at reading rensa's lists


def cluster_similar_texts(matcher: SimilarityMatcher, compared: Indices) -> tuple[Indices, Indices]:
    """Return a cluster number for each of the `compared` texts, and similar pairs that span each cluster."""
    count = len(compared)
    sketches = _compute_sketches([matcher.texts[code] for code in compared.tolist()])
    bands = sketches.view(np.uint64)
    bands ^= matcher.contexts[compared, None]  # texts with different contexts then share no bucket
    # Order by content, so that the candidate pairs do not depend on the row order.
    base_order = np.argsort(mix_bits(bands.sum(axis=1, dtype=np.uint64)), kind="stable")
    clusters = np.arange(count)
    links = [np.empty((0, 2), np.intp)]
    rejected = np.empty(0, np.intp)
    for band in range(_BAND_COUNT):
        pairs = _find_candidate_pairs(bands[:, band], bands[:, band - 1], base_order, clusters)
        estimates = _estimate_similarities(sketches, pairs)
        codes = pairs.min(axis=1) * count + pairs.max(axis=1)
        candidates = np.flatnonzero(estimates >= matcher.threshold - _SKETCH_ERROR)
        # Texts with a shared template make nearly every pair a candidate. Verify only the most similar.
        order = np.argsort(-estimates[candidates], kind="stable")
        candidates = candidates[order[: _PAIR_BATCH_SIZE + count // 4]]
        candidates = candidates[~_is_in_sorted(codes[candidates], rejected)]
        similar = matcher.are_similar(compared[pairs[candidates]])
        rejected = np.sort(np.concatenate([rejected, np.sort(codes[candidates[~similar]])]), kind="stable")
        if similar.any():
            links.append(pairs[candidates[similar]])
            clusters = find_components(clusters[links[-1]], count)[clusters]
    return clusters, compared[np.concatenate(links)]


def find_components(pairs: Indices, count: int) -> Indices:
    """Return the connected component of each of `count` nodes. `pairs` are the edges."""
    graph = coo_array((np.ones(len(pairs), bool), (pairs[:, 0], pairs[:, 1])), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.intp)


def _compute_sketches(texts: Sequence[str]) -> NDArray[np.uint16]:
    """Keep 16 bits of each hash, so that a band is one 64-bit integer."""
    sketches = np.empty((len(texts), _PERMUTATION_COUNT), np.uint16)
    for batch in iter_batches(get_lengths(texts)):
        hashes, counts = hash_shingles(texts[batch])
        offsets = np.append(0, np.cumsum(counts)).astype(np.uint64)
        rows = RMinHash.digest_matrix_from_flat_token_hashes(hashes, offsets, _PERMUTATION_COUNT, 0).to_rows()
        packed = b"".join(starmap(_ROW_STRUCT.pack, rows))
        sketches[batch] = np.frombuffer(packed, np.uint32).reshape(-1, _PERMUTATION_COUNT)
    return sketches


def _find_candidate_pairs(
    band: Hashes, other_band: Hashes, base_order: Indices, clusters: Indices
) -> Indices:
    """Return pairs that agree on `band` and are in different clusters.

    One sort key packs the bucket, then `other_band`, which makes the most similar pairs adjacent, and last
    the text's index, because sorting values is several times faster than argsort.
    """
    index_bits = np.uint64(len(band).bit_length())
    keys = mix_bits(band) >> np.uint64(32) << np.uint64(32) | mix_bits(other_band) >> np.uint64(32)
    keys = keys[base_order] >> index_bits << index_bits | np.arange(len(band), dtype=np.uint64)
    keys.sort()
    order = base_order[keys ^ (keys >> index_bits << index_bits)]
    buckets = keys >> np.uint64(32)
    pair_batches = []
    for distance in range(1, _WINDOW_SIZE + 1):
        indices = np.flatnonzero(buckets[distance:] == buckets[:-distance])
        pair_batches.append(np.column_stack([order[indices], order[indices + distance]]))
    pairs = np.concatenate(pair_batches)
    return pairs[clusters[pairs[:, 0]] != clusters[pairs[:, 1]]]


def _estimate_similarities(sketches: NDArray[np.uint16], pairs: Indices) -> NDArray[np.float64]:
    equal_counts = np.empty(len(pairs))
    for start in range(0, len(pairs), _PAIR_BATCH_SIZE):
        left, right = pairs[start : start + _PAIR_BATCH_SIZE].T
        equal = sketches[left] == sketches[right]
        equal_counts[start : start + _PAIR_BATCH_SIZE] = np.bitwise_count(equal.view(np.uint64)).sum(axis=1)
    return equal_counts / _PERMUTATION_COUNT


def _is_in_sorted(values: Indices, known: Indices) -> Mask:
    return np.searchsorted(known, values, "right") > np.searchsorted(known, values)
