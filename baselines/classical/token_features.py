"""The features of ngram-svm for a spans task: each token's n-grams and shape, and its neighbours' words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import regex
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from baselines.classical.ngram_features import normalize_spelling
from baselines.core.tokens import Tokens, find_tokens
from baselines.text.cleaning import Cleaner
from baselines.text.ngrams import NgramCounter
from scorer.tables.table import factorize

WORD_WEIGHT, LENGTH_WEIGHT = 0.5, 2.0
# The weight of a neighbour's word and shape, by its position relative to the token.
NEIGHBOUR_WEIGHTS = {-2: 0.2, -1: 0.4, 1: 0.4, 2: 0.2}
LENGTH_BUCKET_COUNT = 12
SHAPE_RULES = ((r"\p{Lu}", "A"), (r"[\p{Ll}\p{Lo}\p{M}]", "a"), (r"\d", "0"), (r"(.)\1{2,}", r"\1\1"))


@dataclass(frozen=True)
class TokenFeatures:
    """The feature matrix is `occurrences @ descriptions`, which is never built: it would repeat each word.

    `occurrences` is [tokens, distinct words in each position], `descriptions` is [those, features].
    """

    occurrences: sparse.csr_array
    descriptions: sparse.csr_array
    item_indices: NDArray

    def __getitem__(self, rows: NDArray) -> TokenFeatures:
        return replace(self, occurrences=self.occurrences[rows], item_indices=self.item_indices[rows])


class TokenVectorizer:
    def __init__(self, cleaner: Cleaner, max_characters: int) -> None:
        self.cleaner = cleaner
        self.max_characters = max_characters

    def fit_transform(self, columns: Sequence[Sequence[str]]) -> TokenFeatures:
        strings = sorted(set(find_tokens(columns[0]).get_strings(columns[0])))
        words = normalize_spelling(self.cleaner.fit(columns[0]).transform(strings))
        self.counter_ = NgramCounter("char", self.max_characters, 2 if len(strings) > 1000 else 1).fit(words)
        self.words_, self.shapes_ = sorted(set(words)), sorted(set(map(_get_shape, strings)))
        return self.transform(columns)

    def transform(self, columns: Sequence[Sequence[str]]) -> TokenFeatures:
        texts, *inputs = columns
        tokens = find_tokens(texts)
        token_strings = tokens.get_strings(texts)
        # The final empty string gives the matrices a row even if no text has a token.
        strings, codes = factorize([*token_strings, ""])
        words = normalize_spelling(self.cleaner.transform(strings))
        ngrams = self.counter_.transform(words)
        ngrams.data[:] = 1
        identities = sparse.hstack(
            [_encode_values(words, self.words_), _encode_values(list(map(_get_shape, strings)), self.shapes_)]
        )
        blocks = [
            (
                _encode_codes(codes[:-1], len(strings)),
                sparse.hstack([normalize(ngrams), WORD_WEIGHT * identities]),
            )
        ]
        for shift, weight in NEIGHBOUR_WEIGHTS.items():
            neighbours = shift_within_items(codes[:-1], tokens.item_indices, shift, -1)
            blocks.append((_encode_codes(neighbours, len(strings)), weight * identities))
        lengths = np.log2(np.bincount(tokens.item_indices)[tokens.item_indices]).astype(int)
        buckets = _encode_codes(np.minimum(lengths, LENGTH_BUCKET_COUNT - 1), LENGTH_BUCKET_COUNT)
        blocks.append((buckets, LENGTH_WEIGHT * sparse.eye_array(LENGTH_BUCKET_COUNT)))
        for cells in inputs:
            is_shared = _find_shared_tokens(tokens, token_strings, cells)
            blocks.append((_encode_codes(is_shared.astype(int), 2), sparse.eye_array(2)))
        occurrences, descriptions = zip(*blocks, strict=True)
        return TokenFeatures(
            sparse.hstack(occurrences, format="csr", dtype=np.float32),
            sparse.block_diag(descriptions, format="csr", dtype=np.float32),
            tokens.item_indices,
        )


def shift_within_items(values: NDArray, item_indices: NDArray, shift: int, default: float) -> NDArray:
    """Return for each token the value of the token `shift` positions later in its item, or `default`."""
    rows = np.arange(len(values)) + shift
    clipped = np.clip(rows, 0, max(len(values) - 1, 0))
    return np.where((rows == clipped) & (item_indices[clipped] == item_indices), values[clipped], default)


def _get_shape(token: str) -> str:
    for pattern, replacement in SHAPE_RULES:
        token = regex.sub(pattern, replacement, token)
    return token[:6]


def _find_shared_tokens(tokens: Tokens, strings: Sequence[str], cells: Sequence[str]) -> NDArray[np.bool_]:
    """Return whether each token also occurs in its item's input cell."""
    input_tokens = find_tokens(cells)
    input_strings = map(str.casefold, input_tokens.get_strings(cells))
    present = set(zip(input_tokens.item_indices.tolist(), input_strings, strict=True))
    pairs = zip(tokens.item_indices.tolist(), map(str.casefold, strings), strict=True)
    return np.fromiter(map(present.__contains__, pairs), bool, len(tokens))


def _encode_values(values: Sequence[str], vocabulary: Sequence[str]) -> sparse.csr_array:
    indices = {value: index for index, value in enumerate(vocabulary)}
    return _encode_codes(np.array([indices.get(value, -1) for value in values]), len(vocabulary))


def _encode_codes(codes: NDArray, column_count: int) -> sparse.csr_array:
    """Return a one-hot matrix, with an empty row for the code -1."""
    rows = np.flatnonzero(codes >= 0).astype(np.int32)
    coordinates = (rows, codes[rows].astype(np.int32))
    return sparse.csr_array((np.ones(len(rows), np.float32), coordinates), (len(codes), column_count))
