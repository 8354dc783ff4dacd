"""Fit the members of ngram-svm to each column of a training array."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from baselines.classical.ngram_features import NgramFeatures
from baselines.core.calibration import ABSENT_CLASS_SCORE, Calibration
from baselines.core.codecs.base import Codec

# The margin of a class that every training example has. In a distribution, its negation is that of a class
# that none has, which must keep some probability.
SATURATED_MARGIN = 3.0
# A regression's targets are clipped to this many standard deviations, so that no outlier dominates the fit.
MAX_DEVIATIONS = 4


class SvmEnsemble(BaseEstimator):
    """Fit each member one-vs-rest. A regression is one class, whose degree is the rescaled target."""

    # A model of format 1 has neither of these, and has the calibration as `thresholds`.
    default_margins_: NDArray | float = ABSENT_CLASS_SCORE
    limits_: Sequence[float] | None = None
    thresholds: Calibration | None = None

    def __init__(self, members: Sequence[Any]) -> None:
        self.members = members

    def fit(self, features: NgramFeatures, values: NDArray, codec: Codec) -> Self:
        if is_regression := codec.loss == "squared":
            mean, radius = values.mean(), MAX_DEVIATIONS * values.std()
            low, high = max(values.min(), mean - radius), min(values.max(), mean + radius)
            self.limits_, values = [float(low), float(high)], np.clip((values - low) / (high - low), 0, 1)
        columns = values if codec.has_soft_targets else values > 0  # each accepted class is a positive
        is_present, is_saturated = columns.any(axis=0), (columns == 1).all(axis=0)
        absent_margin = -SATURATED_MARGIN if codec.has_soft_targets else ABSENT_CLASS_SCORE
        self.default_margins_ = np.where(is_saturated, SATURATED_MARGIN, absent_margin)
        self.label_count, self.trained_classes_ = values.shape[1], np.flatnonzero(is_present & ~is_saturated)
        self.estimators_ = []
        for member in self.members:
            # With two exclusive classes, the second class's linear SVM is the negation of the first's.
            is_symmetric = len(self.trained_classes_) == 2 and codec.loss == "softmax" and member.is_symmetric
            classes = self.trained_classes_[:1] if is_symmetric else self.trained_classes_
            fit_options = {"is_regression": True} if is_regression else {}
            self.estimators_.append(
                [clone(member).fit(features, columns[:, i], **fit_options) for i in classes]
            )
        return self

    def compute_margins(self, features: NgramFeatures) -> NDArray:
        """Return [texts, members, labels]. Those of a regression are in the units of its targets."""
        shape = (features.text_ngrams.shape[0], len(self.members), self.label_count)
        margins = np.full(shape, self.default_margins_)
        for index, svms in enumerate(self.estimators_):
            columns = [svm.decision_function(features) for svm in svms]
            if len(columns) < len(self.trained_classes_):
                columns.append(-columns[0])
            margins[:, index, self.trained_classes_] = np.transpose(columns)
        if self.limits_:
            return self.limits_[0] + (margins + 1) / 2 * (self.limits_[1] - self.limits_[0])
        return margins

    def decision_function(self, features: NgramFeatures) -> NDArray:
        """The pipeline of a model of format 1 calls this."""
        margins = self.compute_margins(features)
        return self.thresholds.blend_margins(margins) if self.thresholds else margins.mean(axis=1)
