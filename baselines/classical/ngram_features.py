"""The features of ngram-svm: the n-grams of each text, and those of each of its words."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from typing import Any, Self

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from baselines.core.tokens import UNSPACED
from baselines.text.lexicon import strip_diacritics
from baselines.text.ngrams import NgramCounter
from baselines.text.tokens import tokenize_texts

BETWEEN_SYLLABLES = regex.compile(rf"(?<={UNSPACED}) (?={UNSPACED})")
# Word n-grams are only a tenth of a text's features, so they are upweighted.
WORD_NGRAM_WEIGHT = 1.5


@dataclass(frozen=True)
class NgramFeatures:
    """Three binary matrices (texts by n-grams, texts by words, words by n-grams), and n-gram weights.

    `views` has further features of the same items, from `ColumnVectorizer`.
    """

    text_ngrams: sparse.csr_array
    text_words: sparse.csr_array
    word_ngrams: sparse.csr_array
    ngram_weights: NDArray
    views: Mapping[str, Any] = field(default_factory=dict)

    def __getitem__(self, rows: NDArray) -> NgramFeatures:
        views = {name: view[rows] for name, view in self.views.items()}
        return replace(
            self, text_ngrams=self.text_ngrams[rows], text_words=self.text_words[rows], views=views
        )


class NgramVectorizer(TransformerMixin, BaseEstimator):
    """Extract word n-grams, and character n-grams within and across words."""

    def __init__(self, max_characters: int = 5, max_words: int = 2) -> None:
        self.max_characters = max_characters
        self.max_words = max_words

    def fit(self, texts: Sequence[str], label_indices: object = None) -> Self:
        self.fit_transform(texts)
        return self

    def fit_transform(self, texts: Sequence[str], label_indices: object = None) -> NgramFeatures:
        # In a small training set, even a discriminative n-gram may occur only once.
        min_count = 2 if len(texts) > 1000 else 1
        self.character_counter_ = NgramCounter("char", self.max_characters, min_count)
        self.word_counter_ = NgramCounter("word", self.max_words, min_count)
        return self._extract_features(texts, NgramCounter.fit_transform)

    def transform(self, texts: Sequence[str]) -> NgramFeatures:
        return self._extract_features(texts, NgramCounter.transform)

    def _extract_features(self, texts: Sequence[str], count_ngrams: Callable[..., Any]) -> NgramFeatures:
        normalized = normalize_spelling(texts)
        characters = count_ngrams(self.character_counter_, normalized)
        words = count_ngrams(self.word_counter_, texts)
        # Every text gets the empty word, so that the maximum over words is defined for an empty text.
        word_sets = [dict.fromkeys(["", *text.split()]) for text in normalized]
        word_indices = {word: row for row, word in enumerate(dict.fromkeys(chain.from_iterable(word_sets)))}
        columns = np.array([word_indices[word] for word in chain.from_iterable(word_sets)], dtype=np.int32)
        ends = np.cumsum([0, *map(len, word_sets)], dtype=np.int32)
        text_words = sparse.csr_array((np.ones(len(columns), dtype=np.float32), columns, ends))
        ngrams = sparse.hstack([characters, words], format="csr")
        word_ngrams = self.character_counter_.transform(list(word_indices))
        word_ngrams.resize(len(word_indices), ngrams.shape[1])
        ngrams.data[:] = word_ngrams.data[:] = 1
        weights = np.repeat([1, WORD_NGRAM_WEIGHT], [characters.shape[1], words.shape[1]])
        return NgramFeatures(ngrams, text_words, word_ngrams, weights)


def normalize_spelling(texts: Sequence[str]) -> list[str]:
    """Separate punctuation and emoji; remove Latin diacritics and joiners, which users often omit."""

    @cache
    def normalize_token(token: str) -> str:
        return strip_diacritics(token).replace("\u200c", "").replace("\u200d", "")

    joined = (" ".join(map(normalize_token, tokens)) for tokens in tokenize_texts(texts))
    return [BETWEEN_SYLLABLES.sub("", text) for text in joined]
