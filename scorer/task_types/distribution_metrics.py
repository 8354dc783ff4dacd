"""Distances between probability distributions. Arguments are matrices of (items, classes)."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from scorer.task_types.class_metrics import build_class_metric, build_class_statistics
from scorer.task_types.metric import AdditiveMetric, divide_or_zero

MIN_PROBABILITY = 1e-12


def compute_cross_entropy(gold: NDArray, predictions: NDArray) -> NDArray:
    return 0.0 - _sum_products(gold, np.log(np.maximum(predictions, MIN_PROBABILITY)))


def compute_manhattan(gold: NDArray, predictions: NDArray) -> NDArray:
    # Rounded probabilities can sum to slightly more than 1.
    return np.minimum(_sum_rows(np.abs(gold - predictions)), 2)


def compute_js_distance(gold: NDArray, predictions: NDArray) -> NDArray:
    gold, predictions = normalize_rows(gold), normalize_rows(predictions)
    mean = np.maximum((gold + predictions) / 2, 1e-300)
    first, second = (_sum_products(p, np.log2(np.maximum(p, 1e-300) / mean)) for p in (gold, predictions))
    return np.sqrt(np.clip((first + second) / 2, 0, 1))


def compute_wasserstein(gold: NDArray, predictions: NDArray) -> NDArray:
    return _sum_rows(np.abs(np.cumsum(normalize_rows(gold) - normalize_rows(predictions), axis=1)[:, :-1]))


def normalize_rows(matrix: NDArray) -> NDArray:
    return divide_or_zero(matrix, _sum_rows(matrix)[:, None])


def mark_argmax(matrix: NDArray) -> NDArray[np.bool_]:
    """Return the indicator matrix of each row's most probable class. A tie goes to the first."""
    return (np.arange(matrix.shape[1])[:, None] == matrix.argmax(axis=1)).T


def compute_argmax_statistics(gold: NDArray, predictions: NDArray) -> NDArray[np.bool_]:
    return build_class_statistics(mark_argmax(gold), mark_argmax(predictions))


def build_metrics(labels: Sequence[str]) -> list[AdditiveMetric]:
    distances = (
        ("cross_entropy", "Cross-entropy", compute_cross_entropy, math.inf),
        ("manhattan", "Manhattan distance", compute_manhattan, 2.0),
        ("js_distance", "JS distance", compute_js_distance, 1.0),
        ("wasserstein", "Wasserstein distance", compute_wasserstein, len(labels) - 1.0),
    )
    metrics = [
        AdditiveMetric(
            name,
            title,
            higher_is_better=False,
            bounds=(0.0, maximum),
            signature_fields=(f"order:{','.join(labels)}",) if name == "wasserstein" else (),
            compute=lambda totals: divide_or_zero(totals[1], totals[0]),
            compute_statistics=partial(_build_mean_statistics, compute_distance),
        )
        for name, title, compute_distance, maximum in distances
    ]
    # The class order breaks ties between equal probabilities.
    return [*metrics, replace(build_class_metric("macro_f1"), signature_fields=(f"ties:{','.join(labels)}",))]


def _build_mean_statistics(
    compute_distance: Callable[[NDArray, NDArray], NDArray], gold: NDArray, predictions: NDArray
) -> NDArray:
    return np.array([np.ones(len(gold)), compute_distance(gold, predictions)]).T


def _sum_rows(matrix: NDArray) -> NDArray:
    """`einsum` is several times faster than `sum` on short rows."""
    return np.einsum("ik->i", matrix)


def _sum_products(first: NDArray, second: NDArray) -> NDArray:
    return np.einsum("ik,ik->i", first, second)
