"""A least-squares SVM. It fits the targets of every task type, and its folds share most of their work."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve

PENALTIES = (0.3, 1.0, 3.0)
JITTER = 1e-4  # keeps the system positive definite when support items are duplicates
BLOCK_SIZE = 4096


@dataclass(frozen=True)
class SvmFit:
    weights: NDArray  # [support items, outputs]
    held_out_outputs: NDArray  # [items, outputs], each from the other folds
    penalty: float


def fit_least_squares_svm(
    kernel_values: NDArray, support_rows: NDArray, values: NDArray, folds: Sequence[NDArray]
) -> SvmFit:
    """Select the penalty by the squared error on `folds`, and fit on all rows.

    `kernel_values` is [items, support items], `values` is centred, and `folds` has each fold's held-out rows.
    """
    support_kernel = kernel_values[support_rows].astype(np.float64)
    regularizer = support_kernel + JITTER * np.eye(len(support_rows))

    def compute_moments(rows: NDArray) -> tuple[NDArray, NDArray]:
        gram, products = np.zeros_like(regularizer), np.zeros((len(support_rows), values.shape[1]))
        for start in range(0, len(rows), BLOCK_SIZE):
            block_rows = rows[start : start + BLOCK_SIZE]
            block = kernel_values[block_rows].astype(np.float64)
            gram += block.T @ block
            products += block.T @ values[block_rows]
        return gram, products

    def solve_weights(gram: NDArray, products: NDArray, penalty: float) -> NDArray:
        return solve(gram + penalty * regularizer, products, assume_a="pos")

    gram, products = compute_moments(np.arange(len(values)))
    outputs = np.zeros((len(PENALTIES), *values.shape))
    for rows in folds:
        fold_gram, fold_products = compute_moments(rows)
        for index, penalty in enumerate(PENALTIES):
            outputs[index, rows] = kernel_values[rows] @ solve_weights(
                gram - fold_gram, products - fold_products, penalty
            )
    best = int(np.square(outputs - values).sum(axis=(1, 2)).argmin())
    return SvmFit(solve_weights(gram, products, PENALTIES[best]), outputs[best], PENALTIES[best])
