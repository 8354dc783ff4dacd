"""Find the training examples that are most similar to a text."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.pipeline import make_pipeline

from baselines.text.ngrams import NgramCounter
from baselines.text.normalization import normalize_text

MAX_SIMILARITIES = 10_000_000  # in memory at once


def find_nearest_rows(texts: Sequence[str], pool: Sequence[str], count: int) -> NDArray[np.intp]:
    """Return `count` indices into `pool` for each text, nearest last, by TF-IDF of character n-grams."""
    vectorizer = make_pipeline(NgramCounter("char", 4), TfidfTransformer(sublinear_tf=True))
    pool_vectors = vectorizer.fit_transform([normalize_text(text).casefold() for text in pool]).T.tocsr()
    vectors = vectorizer.transform([normalize_text(text).casefold() for text in texts])
    step = max(1, MAX_SIMILARITIES // len(pool))
    blocks = [
        np.argsort((vectors[start : start + step] @ pool_vectors).toarray(), kind="stable")[:, -count:].copy()
        for start in range(0, len(texts), step)
    ]
    return np.concatenate(blocks)
