"""Vectorized word and character n-gram counts.

An n-gram's key is (index of its (n-1)-gram prefix) * (alphabet size) + (last symbol). Sorting the keys of one
length indexes those n-grams without hash collisions, and gives the prefixes for the next length.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from baselines.text.tokens import tokenize_texts

CODE_POINT_COUNT = 0x110000
END_SYMBOL = -1


class NgramCounter(TransformerMixin, BaseEstimator):
    """Count the "word" or "char" n-grams up to `max_length` that occur `min_count` times in training."""

    def __init__(self, unit: str = "word", max_length: int = 2, min_count: int = 1) -> None:
        self.unit = unit
        self.max_length = max_length
        self.min_count = min_count

    def fit(self, texts: Sequence[str], label_indices: object = None) -> Self:
        self.fit_transform(texts)
        return self

    def fit_transform(self, texts: Sequence[str], label_indices: object = None) -> sparse.csr_array:
        self.keys_: list[NDArray] = []
        return self._count_ngrams(texts, learn=True)

    def transform(self, texts: Sequence[str]) -> sparse.csr_array:
        return self._count_ngrams(texts, learn=False)

    def _encode_symbols(self, texts: Sequence[str], learn: bool) -> tuple[NDArray, NDArray, int]:
        """Return the symbols (END_SYMBOL ends each text), their text indices, and the alphabet size."""
        if self.unit == "char":
            joined = "".join([f" {text} \0" for text in texts]).encode("utf-32-le", "surrogatepass")
            symbols = np.frombuffer(joined, dtype="<i4").astype(np.int64)
            lengths, alphabet_size = np.array([len(text) + 3 for text in texts]), CODE_POINT_COUNT
            symbols[np.cumsum(lengths) - 1] = END_SYMBOL
        else:
            token_lists = tokenize_texts(texts)
            if learn:
                self.words_ = sorted(set(chain.from_iterable(token_lists)))
            word_indices = {word: index for index, word in enumerate(self.words_)}
            symbols = np.array(
                [word_indices.get(word, END_SYMBOL) for words in token_lists for word in (*words, "")]
            )
            lengths, alphabet_size = np.array([len(words) + 1 for words in token_lists]), len(word_indices)
        return symbols, np.repeat(np.arange(len(texts), dtype=np.int32), lengths), alphabet_size

    def _count_ngrams(self, texts: Sequence[str], learn: bool) -> sparse.csr_array:
        symbols, text_indices, alphabet_size = self._encode_symbols(texts, learn)
        starts, prefixes = np.arange(len(symbols)), np.zeros(len(symbols), dtype=np.int64)
        blocks = []
        for offset in range(self.max_length):
            last = symbols[starts + offset]
            is_complete = last != END_SYMBOL
            starts = starts[is_complete]
            all_keys = prefixes[is_complete] * alphabet_size + last[is_complete]
            keys, inverse, counts = np.unique(all_keys, return_inverse=True, return_counts=True)
            if learn:
                self.keys_.append(keys[counts >= self.min_count])
            vocabulary = self.keys_[offset]
            indices = np.searchsorted(vocabulary, keys)
            is_known = (np.append(vocabulary, END_SYMBOL)[indices] == keys)[inverse]
            starts, prefixes = starts[is_known], indices[inverse[is_known]]
            coordinates = (text_indices[starts], prefixes.astype(np.int32))
            ones = np.ones(len(starts), dtype=np.float32)
            # An empty vocabulary gets one zero column, because classifiers reject a matrix with no columns.
            blocks.append(sparse.csr_array((ones, coordinates), shape=(len(texts), max(len(vocabulary), 1))))
        return sparse.hstack(blocks, format="csr")
