"""Verify candidate pairs of normalized texts by their exact Jaccard similarity."""

from collections.abc import Sequence
from functools import cached_property
from zlib import crc32

import numpy as np

from data_splits.duplicates.shingles import count_shared_shingles, find_common_shingles
from data_splits.hashing import Hashes, Indices, Mask, hash_texts

_CERTAIN_SIMILARITY = 0.8
_BOILERPLATE_SHARE = 0.1
_MIN_BOILERPLATE_TEXTS = 30
_SAMPLE_SIZE = 2000
_MIN_CONTENT_SHINGLES = 24  # about one word in each text


class SimilarityMatcher:
    """A pair must reach `threshold`, and share more than boilerplate such as a signature or hashtags.

    Boilerplate is the shingles that occur in 10% of the texts. It is not removed outright, because the body
    of a spam campaign is equally common, and its posts are copies. Texts with different `contexts` are never
    similar.
    """

    def __init__(
        self, texts: Sequence[str], compared: Indices, threshold: float, contexts: Hashes | None = None
    ) -> None:
        self.texts = texts
        self.contexts = np.zeros(len(texts), np.uint64) if contexts is None else contexts
        self.threshold = threshold
        step = 1 + len(compared) // _SAMPLE_SIZE
        sample = [texts[code] for code in compared.tolist() if crc32(texts[code].encode()) % step == 0]
        min_count = max(_MIN_BOILERPLATE_TEXTS, _BOILERPLATE_SHARE * len(sample))
        self.boilerplate = find_common_shingles(sample, min_count)

    @cached_property
    def text_hashes(self) -> Hashes:
        return hash_texts(self.texts) ^ self.contexts

    def are_similar(self, pairs: Indices) -> Mask:
        shared, total = count_shared_shingles(*self._get_texts(pairs))
        has_same_context = self.contexts[pairs[:, 0]] == self.contexts[pairs[:, 1]]
        is_similar = has_same_context & (shared / total >= self.threshold)
        uncertain = np.flatnonzero(is_similar & (shared / total < _CERTAIN_SIMILARITY))
        shared, total = count_shared_shingles(*self._get_texts(pairs[uncertain]), ignored=self.boilerplate)
        is_similar[uncertain] = (total < _MIN_CONTENT_SHINGLES) | (shared >= total * self.threshold * 2 / 3)
        return is_similar

    def _get_texts(self, pairs: Indices) -> tuple[list[str], list[str]]:
        left, right = pairs.T.tolist()
        return [self.texts[code] for code in left], [self.texts[code] for code in right]
