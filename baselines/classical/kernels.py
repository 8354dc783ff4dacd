"""Kernel SVMs whose fitted state is plain arrays, and whose kernel matrix a search can compute once."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.svm import SVC
from sklearn.utils.extmath import safe_sparse_dot

# A dense or a sparse matrix with a row for each example.
Features = Any
# The exact SVM holds the full Gram matrix, which takes 800 MB at this size.
MAX_EXACT_EXAMPLES = 10_000
LANDMARK_COUNT = 1_000
BLOCK_SIZE = 2_000


def _compute_squared_norms(features: Features) -> NDArray:
    if sparse.issparse(features):
        return features.multiply(features) @ np.ones(features.shape[1], features.dtype)
    return np.einsum("ij,ij->i", features, features)


def compute_variance(features: Features) -> float:
    """Return the variance of all entries times the column count: 1 / scikit-learn's gamma="scale"."""
    mean_square = float(_compute_squared_norms(features).mean())
    return max(mean_square - features.shape[1] * float(features.mean()) ** 2, 1e-12)


def compute_gram(left: Features, right: Features, kernel: str, gamma: float) -> NDArray:
    matrix = np.empty((left.shape[0], right.shape[0]))
    columns = sparse.csr_array(right.T) if sparse.issparse(right) else right.T
    right_squares = _compute_squared_norms(right)
    for start in range(0, len(matrix), BLOCK_SIZE):
        rows = left[start : start + BLOCK_SIZE]
        block = safe_sparse_dot(rows, columns, dense_output=True) * gamma
        if kernel == "rbf":
            block = np.exp(2 * block - gamma * (_compute_squared_norms(rows)[:, None] + right_squares))
        elif kernel == "sigmoid":
            block = np.tanh(block)
        elif kernel == "poly":
            block = block * block * block
        matrix[start : start + BLOCK_SIZE] = block
    return matrix


class PairwiseSvm(BaseEstimator):
    """libsvm on a precomputed kernel. A class's score is its smallest one-vs-one margin."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, gram: NDArray, label_indices: NDArray, sample_weight: NDArray | None = None) -> Self:
        svm = SVC(kernel="precomputed", C=self.C).fit(gram, label_indices, sample_weight)
        # scikit-learn negates libsvm's coefficients when there are two classes.
        sign = -1 if len(svm.classes_) == 2 else 1
        self.classes_, self.support_, self.class_ends_ = svm.classes_, svm.support_, np.cumsum(svm.n_support_)
        self.coef_, self.intercept_ = sign * svm.dual_coef_, sign * svm.intercept_
        return self

    def compute_scores(self, support_kernel: NDArray) -> NDArray:
        """`support_kernel` holds the kernel values between examples and the support vectors."""
        starts = [0, *self.class_ends_[:-1]]
        classes = map(slice, starts, self.class_ends_, strict=True)
        terms = [self.coef_[:, columns] @ support_kernel[:, columns].T for columns in classes]
        scores = np.full((len(terms), len(support_kernel)), np.inf)
        for first, second, intercept in zip(*np.triu_indices(len(terms), 1), self.intercept_, strict=True):
            margin = terms[first][second - 1] + terms[second][first] + intercept
            scores[first] = np.minimum(scores[first], margin)
            scores[second] = np.minimum(scores[second], -margin)
        return scores.T

    def decision_function(self, gram: NDArray) -> NDArray:
        return self.compute_scores(gram[:, self.support_])


class KernelSvm(BaseEstimator):
    """Exact up to MAX_EXACT_EXAMPLES; above it, a least-squares SVM on Nyström features, in linear time."""

    def __init__(self, kernel: str = "rbf", C: float = 1.0, gamma: float = 1.0, seed: int = 0) -> None:
        self.kernel = kernel
        self.C = C
        self.gamma = gamma
        self.seed = seed

    def fit(self, features: Features, label_indices: NDArray, sample_weight: NDArray | None = None) -> Self:
        self.gamma_, self.classes_ = self.gamma / compute_variance(features), np.unique(label_indices)
        self.exact_svm_: PairwiseSvm | None = None
        if len(label_indices) <= MAX_EXACT_EXAMPLES:
            gram = compute_gram(features, features, self.kernel, self.gamma_)
            self.exact_svm_ = PairwiseSvm(self.C).fit(gram, label_indices, sample_weight)
            self.landmarks_ = features[self.exact_svm_.support_]
            return self
        order = np.random.default_rng(self.seed).permutation(len(label_indices))
        self.landmarks_ = features[np.sort(order[:LANDMARK_COUNT])]
        gram = compute_gram(self.landmarks_, self.landmarks_, self.kernel, self.gamma_)
        eigenvalues, eigenvectors = np.linalg.eigh(gram)
        is_kept = eigenvalues > 1e-6 * eigenvalues.max()
        whitening = eigenvectors[:, is_kept] / np.sqrt(eigenvalues[is_kept])
        mapped = np.concatenate([block @ whitening for block in self._iter_kernel_blocks(features)])
        ridge = RidgeClassifier(alpha=1 / self.C, copy_X=False).fit(mapped, label_indices, sample_weight)
        self.coef_, self.intercept_ = whitening @ ridge.coef_.T, ridge.intercept_
        return self

    def decision_function(self, features: Features) -> NDArray:
        blocks = self._iter_kernel_blocks(features)
        if self.exact_svm_:
            return np.concatenate([self.exact_svm_.compute_scores(block) for block in blocks])
        return np.concatenate([block @ self.coef_ + self.intercept_ for block in blocks])

    def _iter_kernel_blocks(self, features: Features) -> Iterator[NDArray]:
        for start in range(0, features.shape[0], BLOCK_SIZE):
            yield compute_gram(
                features[start : start + BLOCK_SIZE], self.landmarks_, self.kernel, self.gamma_
            )
