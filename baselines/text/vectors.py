"""Word vectors with character n-grams, as plain arrays that need no library to look up."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from baselines.text.normalization import normalize_text


def list_character_ngrams(word: str, min_length: int, max_length: int) -> list[str]:
    marked = f"<{word}>"
    sizes = range(min_length, max_length + 1)
    return [marked[start : start + size] for size in sizes for start in range(len(marked) - size + 1)]


def average_rows(row_lists: Sequence[Sequence[int]], matrix: NDArray) -> NDArray:
    """Return the mean of the rows of `matrix` for each list of indices; zeros for an empty list."""
    sizes = np.array([len(rows) for rows in row_lists], dtype=np.intp)
    weights = np.repeat(1 / np.maximum(sizes, 1), sizes).astype(np.float32)
    csr_structure = np.fromiter(chain.from_iterable(row_lists), dtype=np.intp), np.append(0, np.cumsum(sizes))
    return sparse.csr_array((weights, *csr_structure), shape=(len(row_lists), len(matrix))) @ matrix


@dataclass
class WordVectors:
    """`matrix` has a row for each of `words`, then one for each of the character `ngrams`."""

    words: list[str]
    matrix: NDArray
    ngrams: Sequence[str] = ()
    min_length: int = 1
    max_length: int = 0

    def lookup(self, words: Sequence[str]) -> NDArray:
        """Return a row for each word. An unseen word gets the mean of its known n-grams, or zeros."""
        word_rows = {word: row for row, word in enumerate(self.words)}
        for row, word in enumerate(self.words):
            word_rows.setdefault(normalize_text(word).lower(), row)
        ngram_rows = {ngram: row for row, ngram in enumerate(self.ngrams, start=len(self.words))}

        def find_rows(word: str) -> list[int]:
            if word in word_rows:
                return [word_rows[word]]
            ngrams = list_character_ngrams(word, self.min_length, self.max_length)
            return [ngram_rows[ngram] for ngram in ngrams if ngram in ngram_rows]

        return average_rows([find_rows(word) for word in words], self.matrix)


def extract_fasttext_vectors(
    words: list[str], word_rows: Mapping[str, int], matrix: NDArray, min_length: int, max_length: int
) -> WordVectors:
    """Extract `words` and their n-grams from fastText's input matrix, most of whose rows are unused.

    `word_rows` maps the model's vocabulary to the first rows of `matrix`; the others are hash buckets.
    """
    bucket_count = len(matrix) - len(word_rows)
    max_length = max_length if bucket_count else 0
    word_ngrams = [list_character_ngrams(word, min_length, max_length) for word in words]
    ngram_rows = {
        ngram: len(word_rows) + _hash_ngram(ngram) % bucket_count
        for ngram in dict.fromkeys(chain.from_iterable(word_ngrams))
        if ngram not in ("<", ">")  # fastText has no n-gram of a boundary mark alone
    }
    rows = [
        ([word_rows[word]] if word in word_rows else []) + [ngram_rows[n] for n in ngrams if n in ngram_rows]
        for word, ngrams in zip(words, word_ngrams, strict=True)
    ]
    vectors = np.vstack([average_rows(rows, matrix), matrix[list(ngram_rows.values())]])
    return WordVectors(words, vectors, list(ngram_rows), min_length, max_length)


def _hash_ngram(ngram: str) -> int:
    """32-bit FNV-1a over sign-extended bytes, which the fastText model format prescribes."""
    digest = 2166136261
    for byte in array("b", ngram.encode()):
        digest = (digest ^ byte) * 16777619 & 0xFFFFFFFF
    return digest
