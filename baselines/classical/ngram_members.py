"""The one-vs-rest SVMs that ngram-svm combines. Each gives both sides the same total weight.

A target is a boolean, or a degree from 0 to 1. A regression is fitted by least squares, without balancing.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.svm import LinearSVC
lazy from sklearn.kernel_approximation import Nystroem
lazy from sklearn.linear_model import Ridge
lazy from sklearn.metrics.pairwise import rbf_kernel

from baselines.classical.ngram_features import NgramFeatures

EPSILON = 1e-9


def compute_ngram_weights(
    features: NgramFeatures, targets: NDArray, idf_power: float, ratio_power: float
) -> NDArray:
    """Return IDF ** idf_power * |naive-Bayes log-count ratio| ** ratio_power for each n-gram.

    The weights are scaled so that the mean squared norm of a text is 1.
    """
    class_masks = np.column_stack([targets, 1.0 - targets]).astype(np.float32)
    positive_counts, negative_counts = (features.text_ngrams.T @ class_masks).T
    counts = positive_counts + negative_counts
    prior = (positive_counts.sum() + 1) / (counts.sum() + 2)
    # Two pseudo-counts, divided in the ratio of all n-grams, shrink the ratio of a rare n-gram to 0.
    ratio = np.log((positive_counts / prior + 2) / (negative_counts / (1 - prior) + 2))
    idf = np.log((1 + len(targets)) / (1 + counts)) + 1
    weights = features.ngram_weights * (counts > 0) * idf**idf_power * np.abs(ratio) ** ratio_power
    return weights / np.sqrt(np.sum(counts * weights**2) / len(targets) + EPSILON)


def compute_side_weights(targets: NDArray) -> tuple[NDArray, NDArray]:
    """Return each example's weight as a positive and as a negative. Each side has half of the total."""
    mean = targets.mean()
    return targets / (2 * mean), (1.0 - targets) / (2 * (1 - mean))


class WeightedSvm(BaseEstimator):
    """A linear SVM on weighted n-grams. Each text's vector is divided by its norm ** `norm_power`.

    `view` names the features in `NgramFeatures.views` to use instead of the text's own.
    """

    is_symmetric = True
    view = ""  # for a model of format 1

    def __init__(
        self, C: float, *, idf_power: float, ratio_power: float, norm_power: float, seed: int, view: str = ""
    ) -> None:
        self.C = C
        self.idf_power = idf_power
        self.ratio_power = ratio_power
        self.norm_power = norm_power
        self.seed = seed
        self.view = view

    def fit(self, features: NgramFeatures, targets: NDArray, is_regression: bool = False) -> Self:
        features = features.views.get(self.view, features)
        weights = compute_ngram_weights(features, targets, self.idf_power, self.ratio_power)
        self.squared_weights_ = (weights**2).astype(np.float32)
        ngrams = features.text_ngrams
        values = weights.astype(np.float64)[ngrams.indices]
        values *= np.repeat(self._compute_length_factors(features), np.diff(ngrams.indptr))
        weighted = sparse.csr_array((values, ngrams.indices, ngrams.indptr), shape=ngrams.shape)
        # 0.1 is liblinear's own tolerance for this solver. A tighter one takes three times as long.
        svm = LinearSVC(C=self.C, dual=True, tol=0.1, random_state=self.seed)
        if is_regression:
            svm = Ridge(1 / (2 * self.C), solver="lsqr", tol=1e-3).fit(weighted, 2 * targets - 1)
        elif targets.dtype == bool:
            svm.set_params(class_weight="balanced").fit(weighted, targets)
        else:  # each text is a positive and a negative example, weighted by its degree
            costs = np.concatenate(compute_side_weights(targets))
            rows = np.flatnonzero(costs)
            svm.fit(weighted[rows % len(targets)], rows < len(targets), sample_weight=costs[rows])
        self.coef_ = (svm.coef_.ravel() * weights).astype(np.float32)
        self.intercept_ = float(np.ravel(svm.intercept_)[0])
        return self

    def decision_function(self, features: NgramFeatures) -> NDArray:
        features = features.views.get(self.view, features)
        return (features.text_ngrams @ self.coef_) * self._compute_length_factors(features) + self.intercept_

    def _compute_length_factors(self, features: NgramFeatures) -> NDArray:
        return (features.text_ngrams @ self.squared_weights_ + EPSILON) ** (-self.norm_power / 2)


class SimilaritySvm(BaseEstimator):
    """A least-squares SVM with an RBF kernel, on the similarities of a pair of texts."""

    is_symmetric = True
    MAX_LANDMARKS = 200
    GAMMA = 0.15  # divided by the number of features

    def __init__(self, C: float = 1.0, seed: int = 0) -> None:
        self.C = C
        self.seed = seed

    def fit(self, features: NgramFeatures, targets: NDArray, is_regression: bool = False) -> Self:
        similarities = features.views["similarity"]
        self.means_, deviations = similarities.mean(axis=0), similarities.std(axis=0)
        self.scales_ = np.sqrt(self.GAMMA / len(deviations)) / np.maximum(deviations, 0.01)
        kernel = Nystroem(
            gamma=1.0, n_components=min(self.MAX_LANDMARKS, len(targets)), random_state=self.seed
        )
        mapped = kernel.fit_transform((similarities - self.means_) * self.scales_)
        positive, negative = (targets, 1 - targets) if is_regression else compute_side_weights(targets)
        total = positive + negative
        ridge = Ridge(1 / (2 * self.C)).fit(mapped, (positive - negative) / total, sample_weight=total)
        self.landmarks_, self.coef_ = kernel.components_, kernel.normalization_.T @ ridge.coef_
        self.intercept_ = float(ridge.intercept_)
        return self

    def decision_function(self, features: NgramFeatures) -> NDArray:
        points = (features.views["similarity"] - self.means_) * self.scales_
        return rbf_kernel(points, self.landmarks_, gamma=1.0) @ self.coef_ + self.intercept_


class StrongestWordSvm(BaseEstimator):
    """A multiple-instance SVM: a word is scored by its n-grams, and a text by a soft maximum over its words.

    One insult makes a text offensive regardless of its other words, which a sum cannot express.
    """

    is_symmetric = False
    INVERSE_TEMPERATURE = 12
    # The intercept's gradient is far larger than any n-gram's, so it is rescaled for the solver.
    INTERCEPT_SCALE = 0.1

    def __init__(self, C: float = 0.5) -> None:
        self.C = C

    def fit(self, features: NgramFeatures, is_positive: NDArray) -> Self:
        weights = compute_ngram_weights(features, is_positive, idf_power=0.5, ratio_power=0.5)
        weights = weights.astype(np.float32)
        columns = np.flatnonzero(features.word_ngrams.sum(axis=0) * weights)
        word_ngrams, words = features.word_ngrams[:, columns], features.text_words
        word_ngrams.data *= weights[columns][word_ngrams.indices]
        signs = np.where(is_positive, 1, -1).astype(np.float32)
        class_frequencies = np.where(is_positive, is_positive.mean(), 1 - is_positive.mean())
        costs = (self.C / 2 / class_frequencies).astype(np.float32)

        def compute_loss_and_gradient(parameters: NDArray) -> tuple[float, NDArray]:
            coef = parameters[1:].astype(np.float32)
            exponentials = self._exponentiate(word_ngrams @ coef)
            totals = words @ exponentials
            intercept = float(parameters[0]) * self.INTERCEPT_SCALE
            margins = np.log(totals) / self.INVERSE_TEMPERATURE + intercept - 1
            hinge_losses = np.maximum(0, 1 - signs * margins)
            derivatives = -2 * costs * hinge_losses * signs
            gradient = word_ngrams.T @ (exponentials * (words.T @ (derivatives / totals))) + coef
            loss = costs @ hinge_losses**2 + coef @ coef / 2
            return float(loss), np.append(np.float64(derivatives.sum() * self.INTERCEPT_SCALE), gradient)

        start, options = np.zeros(len(columns) + 1), {"maxiter": 30, "maxcor": 5}
        solution = minimize(compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
        self.coef_ = np.zeros_like(weights)
        self.coef_[columns] = solution[1:] * weights[columns]
        self.intercept_ = float(solution[0]) * self.INTERCEPT_SCALE - 1
        return self

    def decision_function(self, features: NgramFeatures) -> NDArray:
        exponentials = self._exponentiate(features.word_ngrams @ self.coef_)
        return np.log(features.text_words @ exponentials) / self.INVERSE_TEMPERATURE + self.intercept_

    def _exponentiate(self, word_scores: NDArray) -> NDArray:
        return np.exp(np.clip(self.INVERSE_TEMPERATURE * word_scores, -30, 30))
