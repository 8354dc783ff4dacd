"""Normalize texts, and compare them by their sets of shingles (character 4-grams)."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from data_splits.duplicates.masking import mask_text
from data_splits.hashing import Hashes, Indices, mix_bits

SHINGLE_SIZE = 4
_BATCH_CHARACTERS = 200_000  # small enough for the arrays to stay in the processor's cache
_SHINGLE_MASK = np.uint64(2**40 - 1)
_PLACEHOLDERS = re.compile(r"URL\b(?<!\w...)|RT\b(?<!\w..)|&(?:amp|lt|gt|quot|#\d+);|<(?:user|url)>")
_IDEOGRAPH = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")
_LATIN_ACCENTS = range(0x300, 0x370)
_VARIATION_SELECTORS = range(0xFE00, 0xFE10)


def normalize_texts(texts: Sequence[str]) -> list[str]:
    """Keep only letters, vowel signs, digits and emoji, case-folded, and remove handles and links.

    `texts` must not contain line feeds.
    """
    kept = np.zeros(0x110000, np.int8)  # for each code point: 0 if unclassified, 1 to keep, -1 to drop
    kept[ord("\n")] = 1
    result: list[str] = []
    for batch in iter_batches(get_lengths(texts)):
        joined = "\n".join([mask_text(text, " ", " ") for text in texts[batch]])
        points = _get_code_points(unicodedata.normalize("NFKD", _PLACEHOLDERS.sub(" ", joined)).casefold())
        for code_point in set(points[kept[points] == 0].tolist()):
            kept[code_point] = 1 if _is_content_character(code_point) else -1
        result += points[kept[points] > 0].tobytes().decode("utf-32-le").split("\n")
    return result


def _is_content_character(code_point: int) -> bool:
    if code_point in _LATIN_ACCENTS or code_point in _VARIATION_SELECTORS:
        return False
    category = unicodedata.category(chr(code_point))
    # Unassigned code points are, in practice, emoji newer than this Python.
    return category[0] in "LMN" or category in ("So", "Cn")


def hash_shingles(texts: Sequence[str]) -> tuple[Hashes, Indices]:
    """Return all shingle hashes, concatenated, and each text's count. Texts need SHINGLE_SIZE characters."""
    points = _get_code_points("".join(texts)).astype(np.uint64)
    count = len(points) - SHINGLE_SIZE + 1
    hashes = points[:count].copy()
    for offset in range(1, SHINGLE_SIZE):
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes += points[offset : count + offset]
    sizes = get_lengths(texts)
    is_valid = np.ones(len(points), bool)
    for offset in range(1, SHINGLE_SIZE):
        is_valid[np.cumsum(sizes) - offset] = False
    return mix_bits(hashes[is_valid[:count]]), sizes - SHINGLE_SIZE + 1


def count_shared_shingles(
    left: Sequence[str], right: Sequence[str], ignored: Hashes | None = None
) -> tuple[Indices, Indices]:
    """Return for each pair of texts the sizes of the intersection and union of their shingle sets."""
    shared, total = np.empty((2, len(left)), np.intp)
    for batch in iter_batches(get_lengths(left) + get_lengths(right)):
        merged = np.sort(np.concatenate([_tag_shingles(texts[batch]) for texts in (left, right)]))
        if ignored is not None:
            merged = merged[~np.isin(merged & _SHINGLE_MASK, ignored)]
        pair, size = (merged >> np.uint64(40)).astype(np.intp), batch.stop - batch.start
        shared[batch] = np.bincount(pair[1:][merged[1:] == merged[:-1]], minlength=size)
        total[batch] = np.bincount(pair, minlength=size) - shared[batch]
    return shared, total


def find_common_shingles(texts: Sequence[str], min_count: float) -> Hashes:
    """Return the shingles in at least `min_count` texts, for `count_shared_shingles(ignored=...)`."""
    if len(texts) < min_count:
        return np.empty(0, np.uint64)
    shingles, text_counts = np.unique(_tag_shingles(texts) & _SHINGLE_MASK, return_counts=True)
    return shingles[text_counts >= min_count]


def _tag_shingles(texts: Sequence[str]) -> Hashes:
    """Return each text's distinct shingles, with the text's index in the high bits."""
    hashes, counts = hash_shingles(texts)
    indices = np.repeat(np.arange(len(texts), dtype=np.uint64), counts)
    tagged = np.sort(indices << np.uint64(40) | hashes >> np.uint64(24))
    return tagged[np.append(True, tagged[1:] != tagged[:-1])]


def get_lengths(texts: Sequence[str]) -> Indices:
    return np.fromiter(map(len, texts), np.intp, len(texts))


def get_weighted_lengths(normalized_texts: Sequence[str]) -> Indices:
    """Return lengths. In a short text, Chinese and Japanese characters count twice, as they say more."""
    sizes = get_lengths(normalized_texts)
    for index in np.flatnonzero(sizes < 32).tolist():
        sizes[index] += len(_IDEOGRAPH.findall(normalized_texts[index]))
    return sizes


def iter_batches(sizes: Indices) -> Iterator[slice]:
    """Yield consecutive slices with about _BATCH_CHARACTERS characters each."""
    ends = np.cumsum(sizes + 1)
    start = 0
    while start < len(sizes):
        stop = int(np.searchsorted(ends, ends[start] + _BATCH_CHARACTERS))
        yield slice(start, stop)
        start = stop


def _get_code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
