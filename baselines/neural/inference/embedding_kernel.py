"""An RBF kernel between items that are represented by the layer means of frozen encoders."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# One array of [items, segments, layers, size] for each encoder. The second segment is the input columns.
type LayerMeans = Sequence[NDArray[np.float32]]

EPSILON = 1e-6
BLOCK_SIZE = 2048  # items whose features are in memory at once


@dataclass(frozen=True)
class EmbeddingKernel:
    """`arrays` has the standardization of the features, and the features of the support items."""

    arrays: dict[str, NDArray]

    @classmethod
    def fit(cls, support: LayerMeans) -> EmbeddingKernel:
        kernel = cls({})
        for index, features in enumerate(kernel._compute_features(support, is_fitting=True)):
            kernel.arrays[f"support-{index}"] = features
        return kernel

    def compute(self, means: LayerMeans) -> NDArray[np.float32]:
        """Return [items, support items]: the sum of an RBF kernel for each group of features."""
        values = np.zeros((len(means[0]), len(self.arrays["support-0"])), np.float32)
        for start in range(0, len(values), BLOCK_SIZE):
            rows = slice(start, start + BLOCK_SIZE)
            for index, features in enumerate(self._compute_features([array[rows] for array in means])):
                support = self.arrays[f"support-{index}"]
                norms = np.square(features).sum(axis=1)[:, None] + np.square(support).sum(axis=1)
                values[rows] += np.exp(features @ support.T - norms / 2)
        return values

    def _compute_features(self, means: LayerMeans, is_fitting: bool = False) -> list[NDArray]:
        """Return unit vectors and, for pairs, also each layer's cosine between the two segments."""

        def standardize(name: str, values: NDArray, axis: int | tuple[int, ...] = 0) -> NDArray:
            if is_fitting:
                self.arrays[f"{name}-mean"] = values.mean(axis=axis)
                self.arrays[f"{name}-deviation"] = values.std(axis=axis) + EPSILON
            return (values - self.arrays[f"{name}-mean"]) / self.arrays[f"{name}-deviation"]

        parts, cosines = [], []
        for index, array in enumerate(means):
            vectors = _normalize(standardize(f"states-{index}", array, axis=(0, 1)))
            parts.append(_flatten_to_unit(vectors))
            if vectors.shape[1] == 2:
                first, second = vectors.swapaxes(0, 1)
                parts.append(_flatten_to_unit(standardize(f"products-{index}", first * second)))
                parts.append(_flatten_to_unit(standardize(f"differences-{index}", np.abs(first - second))))
                cosines.append((first * second).sum(axis=2))
        groups = [_normalize(np.hstack(parts))]
        if cosines:
            standardized = standardize("cosines", np.hstack(cosines))
            groups.append(standardized / (2 * standardized.shape[1]) ** 0.5)
        return groups


def _normalize(values: NDArray) -> NDArray:
    return values / (np.linalg.norm(values, axis=-1, keepdims=True) + EPSILON)


def _flatten_to_unit(values: NDArray) -> NDArray:
    return _normalize(values.reshape(len(values), -1))
