"""Embed a text by pooling the unit-length vectors of its words."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import normalize

from baselines.text.fasttext_training import train_fasttext
from baselines.text.tokens import tokenize_texts
from baselines.text.vector_files import read_vectors
from baselines.text.vectors import average_rows
from scorer.errors import InputError

# Unlike the mean, the maximum and minimum preserve one offensive word in a long text. They have a higher
# variance, so they are scaled down.
EXTREMES_WEIGHT = 0.3


class SentenceVectors(TransformerMixin, BaseEstimator):
    """Use the vectors in `file`, or else train FastText with `preset`. Skip words that have no vector."""

    pooling = "mean"  # default for models saved by 0.1.0

    def __init__(
        self, file: Path | None = None, preset: str = "skip-gram", seed: int = 0, pooling: str = "mean"
    ) -> None:
        self.pooling = pooling
        self.file = file
        self.preset = preset
        self.seed = seed

    def fit(self, texts: Sequence[str], label_indices: object = None) -> Self:
        token_lists = tokenize_texts(texts)
        if self.file is None:
            self.vectors_ = train_fasttext(token_lists, self.seed, self.preset)
            return self
        words = set(chain.from_iterable(token_lists))
        self.vectors_ = read_vectors(self.file, words)
        if not self.vectors_.lookup(list(words)).any():
            raise InputError(f"{self.file} has no word of the training posts. Is it for another language?")
        return self

    def transform(self, texts: Sequence[str]) -> NDArray:
        token_lists = tokenize_texts(texts)
        words = ["", *set(chain.from_iterable(token_lists))]
        vectors = normalize(self.vectors_.lookup(words))
        word_rows = {word: row for row, word in enumerate(words) if vectors[row].any()}
        text_rows = [[word_rows[word] for word in tokens if word in word_rows] for tokens in token_lists]
        means = average_rows(text_rows, vectors)
        if self.pooling == "mean":
            return means
        maxima, minima = np.zeros_like(means), np.zeros_like(means)
        for index, rows in enumerate(text_rows):
            if rows:
                maxima[index], minima[index] = vectors[rows].max(axis=0), vectors[rows].min(axis=0)
        return np.hstack([means, EXTREMES_WEIGHT * maxima, EXTREMES_WEIGHT * minima])
