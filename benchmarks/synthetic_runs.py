"""Seeded runs with a known confusion matrix, for the statistics benchmarks and tests."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


def build_population(class_sizes: Sequence[float], recall: float | Sequence[float]) -> NDArray:
    """Return the probability of each confusion-matrix cell. Errors are spread in proportion to class size."""
    priors = np.array(class_sizes, float) / sum(class_sizes)
    recalls = np.broadcast_to(recall, priors.shape)
    cells = priors * (1 - np.eye(len(priors)))
    cells *= ((1 - recalls) / cells.sum(axis=1))[:, None]
    return (cells + np.diag(recalls)) * priors[:, None]


def draw_runs(
    populations: Sequence[NDArray], item_count: int, seed: int, *, independence: float = 0.5
) -> tuple[NDArray, dict[str, NDArray], list[str]]:
    """Return the gold label indices, one run for each population, and the labels.

    Like real systems, the runs have correlated errors. `independence` is the fraction of items on which they
    are independent.
    """
    generator = np.random.default_rng(seed)
    class_count = len(populations[0])
    gold = generator.choice(class_count, item_count, p=populations[0].sum(axis=1))
    difficulty = generator.random(item_count)
    runs = {}
    for index, cells in enumerate(populations):
        quantiles = np.where(
            generator.random(item_count) < independence, generator.random(item_count), difficulty
        )
        edges = (cells / cells.sum(axis=1, keepdims=True)).cumsum()
        cell = np.searchsorted(edges, gold + quantiles, side="right")
        runs[f"run{index}"] = np.clip(cell - gold * class_count, 0, class_count - 1).astype(np.uint8)
    return gold, runs, [f"label{index}" for index in range(class_count)]


def draw_graded_runs(
    run_count: int, item_count: int, class_count: int, seed: int = 0
) -> tuple[NDArray, dict[str, NDArray], list[str]]:
    """Draw runs whose accuracies are evenly spaced from 88% down to 65%."""
    return draw_runs(
        [build_population([1] * class_count, recall) for recall in np.linspace(0.88, 0.65, run_count)],
        item_count,
        seed,
    )
