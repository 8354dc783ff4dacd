"""The features of ngram-svm for an item with a second text, such as a parent post or another sentence."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from baselines.classical.ngram_features import NgramFeatures, NgramVectorizer, normalize_spelling
from baselines.core.segments import has_line_pairs, split_line_pairs
from baselines.text.cleaning import Cleaner
from baselines.text.ngrams import NgramCounter

type Columns = Sequence[Sequence[str]]

# Rarer n-grams share one IDF, so that a training pair's own n-grams weigh as those of a new pair do.
MIN_IDF_COUNT = 4
# An input is categorical, like a stance target, if its values occur this often on average.
MIN_CATEGORY_SIZE = 20
# The crossed n-grams of all categories share a space of this many times the text's n-grams.
CROSSED_WIDTH_FACTOR = 8
CROSSED_STRIDE = 2_654_435_761  # a prime, so that the categories' ranges overlap irregularly


class ColumnVectorizer:
    """Extract the text's n-grams. With input columns, or a pair on two lines of the text, add `views`:

    "input": the inputs' n-grams. "overlap": the n-grams that both texts have, and those that only one has.
    "similarity": dense measures of their overlap. "crossed": the text's n-grams by an input's category.
    """

    def __init__(self, cleaner: Cleaner, max_characters: int, max_words: int) -> None:
        self.cleaner = cleaner
        self.text_vectorizer = NgramVectorizer(max_characters, max_words)
        self.pair_vectorizer = NgramVectorizer(max_characters, max_words)
        self.similarity = SimilarityVectorizer()

    def fit_transform(self, columns: Columns) -> NgramFeatures:
        self.has_line_pairs_ = has_line_pairs(columns)
        self.categories_ = [_find_categories(cells) for cells in columns[1:]]
        self.cleaner.fit(columns[0])
        return self._extract_features(columns, "fit_transform")

    def transform(self, columns: Columns) -> NgramFeatures:
        return self._extract_features(columns, "transform")

    def _extract_features(self, columns: Columns, method_name: str) -> NgramFeatures:
        features = getattr(self.text_vectorizer, method_name)(self.cleaner.transform(columns[0]))
        segments = split_line_pairs(columns[0]) if self.has_line_pairs_ else columns
        if len(segments) == 1:
            return features
        count, cleaned = len(columns[0]), self.cleaner.transform(list(chain.from_iterable(segments)))
        stacked = getattr(self.pair_vectorizer, method_name)(cleaned)
        first, *others = _split_rows(stacked.text_ngrams, count)

        def build_view(blocks: Sequence[Any], weights: NDArray) -> NgramFeatures:
            ngrams = sparse.hstack(blocks, format="csr")
            ngrams.eliminate_zeros()
            return replace(features, text_ngrams=ngrams, ngram_weights=np.resize(weights, ngrams.shape[1]))

        overlaps = [block for other in others for block in (first.multiply(other), abs(first - other))]
        views = {
            "overlap": build_view(overlaps, stacked.ngram_weights),
            "similarity": getattr(self.similarity, method_name)(normalize_spelling(cleaned), count),
        }
        if not self.has_line_pairs_:
            views["input"] = build_view(others, stacked.ngram_weights)
        pairs = zip(columns[1:], self.categories_, strict=True)
        if crossed := [_cross_ngrams(features.text_ngrams, cells, names) for cells, names in pairs if names]:
            views["crossed"] = build_view(crossed, np.ones(1))
        return replace(features, views=views)


class SimilarityVectorizer:
    """For each n-gram length: the cosine and both containments, unweighted and by IDF. Also the lengths.

    The methods take the texts of all columns in one list, and the length of a column.
    """

    def __init__(self) -> None:
        self.counters = [NgramCounter("char", 5, MIN_IDF_COUNT), NgramCounter("word", 2, MIN_IDF_COUNT)]

    def fit_transform(self, texts: Sequence[str], count: int) -> NDArray:
        self.max_weight_ = float(np.log1p(len(texts) / MIN_IDF_COUNT) + 1) ** 2
        self.weights_ = []
        for counter in self.counters:
            for block in _split_by_length(counter, counter.fit_transform(texts)):
                frequencies = np.maximum(block.sum(axis=0), MIN_IDF_COUNT)
                self.weights_.append((np.log1p(len(texts) / frequencies) + 1) ** 2)
        return self.transform(texts, count)

    def transform(self, texts: Sequence[str], count: int) -> NDArray:
        known_blocks, all_blocks = [], []
        for counter in self.counters:
            known_blocks += _split_by_length(counter, counter.transform(texts))
            # A new counter has every n-gram, because a shared name that training never saw is evidence too.
            complete_counter = NgramCounter(counter.unit, counter.max_length)
            all_blocks += _split_by_length(complete_counter, complete_counter.fit_transform(texts))
        features = []
        for known, complete, weights in zip(known_blocks, all_blocks, self.weights_, strict=True):
            sizes = _compute_overlaps(complete, np.ones(complete.shape[1]), count)
            weighted = self.max_weight_ * sizes + _compute_overlaps(known, weights - self.max_weight_, count)
            for shared, first, second in np.maximum([*sizes, *weighted], [[0], [1e-6], [1e-6]]):
                features += [shared / np.sqrt(first * second), shared / first, shared / second]
        first_length, *other_lengths = np.log1p(list(map(len, texts))).reshape(-1, count)
        for length in other_lengths:
            features += [first_length, length, abs(first_length - length)]
        return np.column_stack(features)


def _split_rows(matrix: sparse.csr_array, count: int) -> list[sparse.csr_array]:
    return [matrix[start : start + count] for start in range(0, matrix.shape[0], count)]


def _split_by_length(counter: NgramCounter, counts: sparse.csr_array) -> list[sparse.csr_array]:
    counts.data[:] = 1
    bounds = np.cumsum([0, *(max(len(keys), 1) for keys in counter.keys_)])
    return [counts[:, start:end] for start, end in pairwise(bounds)]


def _compute_overlaps(ngrams: sparse.csr_array, weights: NDArray, count: int) -> NDArray:
    """Return [other columns, 3, items]: the weights of the shared n-grams, the first text and the other."""
    first, *others = _split_rows(ngrams, count)
    return np.array(
        [[block @ weights for block in (first.multiply(other), first, other)] for other in others]
    )


def _find_categories(cells: Sequence[str]) -> list[str]:
    values = sorted(set(cells))
    return values if 1 < len(values) <= len(cells) / MIN_CATEGORY_SIZE else []


def _cross_ngrams(
    ngrams: sparse.csr_array, cells: Sequence[str], categories: Sequence[str]
) -> sparse.csr_array:
    """Move each text's n-grams to its category's columns. A text of an unknown category gets none."""
    indices = {category: index for index, category in enumerate(categories)}
    codes = np.repeat([indices.get(cell, -1) for cell in cells], np.diff(ngrams.indptr)).astype(np.int64)
    ngram_count = ngrams.shape[1]
    stride = ngram_count if len(categories) <= CROSSED_WIDTH_FACTOR else CROSSED_STRIDE
    width = ngram_count * min(len(categories), CROSSED_WIDTH_FACTOR)
    columns = ((ngrams.indices + codes * stride) % width).astype(np.int32)
    return sparse.csr_array((ngrams.data * (codes >= 0), columns, ngrams.indptr), (len(cells), width))
