"""ngram-svm for a spans task: a linear tagger of tokens, and a rescorer that sees the rest of the text."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, logsumexp
from sklearn.linear_model import LogisticRegression

from baselines.classical.column_model import ColumnModel
from baselines.classical.model import create_cleaner, describe_selection, get_given_settings
from baselines.classical.token_features import TokenFeatures, TokenVectorizer, shift_within_items
from baselines.classical.validation import create_fold_validation
from baselines.core.calibration import ABSENT_CLASS_SCORE
from baselines.core.system import TrainingJob, TrainingResult
from baselines.core.tokens import compute_item_maxima
from scorer.errors import InputError

COST, INSIDE_WEIGHT, ITERATION_COUNT = 4.0, 2.0, 30
# Typical second derivatives of the loss at a token outside and inside a span, for the preconditioner.
OUTSIDE_CURVATURE, INSIDE_CURVATURE = 0.02, 0.3
# The calibration uses as many of the five folds as keep (tokens) * (tags) * (folds) below this.
SEARCH_BUDGET = 5_000_000


class TokenTagger:
    """A multinomial logistic regression. `rescorer_` is the coefficients of `_describe_context`, if any."""

    def fit(self, features: TokenFeatures, one_hot: NDArray) -> Self:
        self.output_count_ = one_hot.shape[1]
        self.rescorer_: NDArray | None = None
        # Outside is the reference tag, whose score is always 0.
        self.tags_ = 1 + np.flatnonzero(one_hot[:, 1:].any(axis=0))
        is_outside = one_hot[:, 0] > 0
        gold = np.ascontiguousarray(one_hot[:, self.tags_], np.float32)
        costs = (COST * np.where(is_outside, 1, INSIDE_WEIGHT)).astype(np.float32)
        self.intercept_ = np.log((costs @ gold + 1) / (costs @ is_outside + 1)).astype(np.float32)
        occurrences, descriptions = features.occurrences, features.descriptions
        # Frequent features have far larger gradients. Rescaling them cuts the iterations by four fifths.
        curvatures = costs * np.where(is_outside, OUTSIDE_CURVATURE, INSIDE_CURVATURE)
        scales = (1 + descriptions.power(2).T @ (occurrences.T @ curvatures)) ** -0.5
        scales = scales.astype(np.float32)[:, None]
        shape, ones = (len(scales), len(self.tags_)), np.ones(len(self.tags_), np.float32)

        def compute_loss_and_gradient(parameters: NDArray) -> tuple[float, NDArray]:
            coef = parameters.astype(np.float32).reshape(shape) * scales
            logits = np.clip(occurrences @ (descriptions @ coef) + self.intercept_, -60, 60)
            exponentials = np.exp(logits)
            totals = 1 + exponentials @ ones
            losses = costs * (np.log(totals) - (gold * logits) @ ones)
            errors = (exponentials / totals[:, None] - gold) * costs[:, None]
            gradient = scales * (descriptions.T @ (occurrences.T @ errors) + coef)
            loss = losses.sum(dtype=np.float64) + np.sum(coef**2, dtype=np.float64) / 2
            return float(loss), gradient.ravel().astype(np.float64)

        solution = np.zeros(shape).ravel()
        if solution.size:
            options = {"maxiter": ITERATION_COUNT, "maxcor": 5}
            solution = minimize(
                compute_loss_and_gradient, solution, jac=True, method="L-BFGS-B", options=options
            ).x
        self.coef_ = solution.astype(np.float32).reshape(shape) * scales
        return self

    def compute_margins(self, features: TokenFeatures) -> NDArray:
        """Return [tokens, 1, tags]."""
        scores = np.full((len(features.item_indices), self.output_count_), ABSENT_CLASS_SCORE)
        scores[:, 0] = 0
        scores[:, self.tags_] = features.occurrences @ (features.descriptions @ self.coef_) + self.intercept_
        if self.rescorer_ is not None:
            scores = rescore_tokens(scores, features.item_indices, self.rescorer_)
        return scores[:, None]


def fit_rescorer(scores: NDArray, item_indices: NDArray, is_inside: NDArray) -> NDArray | None:
    """Fit a logistic regression to held-out `scores`. Return None if the tokens are all on one side."""
    if is_inside.all() or not is_inside.any():
        return None
    context = _describe_context(_compute_inside_margins(scores), item_indices)
    return LogisticRegression(solver="newton-cholesky", fit_intercept=False).fit(context, is_inside).coef_[0]


def rescore_tokens(scores: NDArray, item_indices: NDArray, coefficients: NDArray) -> NDArray:
    """Replace each token's log-odds of being in a span, and keep the ratios between the classes."""
    margins = _compute_inside_margins(scores)
    changes = _describe_context(margins, item_indices) @ coefficients - margins
    return np.column_stack([-changes, scores[:, 1:]])


def _compute_inside_margins(scores: NDArray) -> NDArray:
    return np.maximum(logsumexp(scores[:, 1:], axis=1), -30)


def _describe_context(margins: NDArray, item_indices: NDArray) -> NDArray:
    """Return each token's margin, with the probabilities of its neighbours and of its text's best token."""
    probabilities, peaks = expit(margins), compute_item_maxima(margins, item_indices)
    far_left, left, right, far_right = (
        shift_within_items(probabilities, item_indices, shift, 0) for shift in (-2, -1, 1, 2)
    )
    totals, lengths = np.bincount(item_indices, probabilities), np.bincount(item_indices)
    return np.column_stack(
        [
            *(np.ones(len(margins)), margins, probabilities),
            *(far_left, left, right, far_right, left * right, probabilities * left, probabilities * right),
            *(peaks, expit(peaks), np.exp(margins - peaks)),
            *(np.log(totals[item_indices]), np.log(lengths[item_indices])),
        ]
    )


def train_token_tagger(job: TrainingJob) -> TrainingResult:
    labelled, codec = job.labelled, job.codec
    one_hot = codec.encode(labelled)
    if not one_hot[:, 1:].any():
        raise InputError("No span of the training set covers half of a token, so no token can be tagged.")
    vectorizer = TokenVectorizer(create_cleaner(job), job.options["characters"])
    features = vectorizer.fit_transform(labelled.columns)
    job.progress(f"Described {len(one_hot):,} tokens by {features.descriptions.shape[1]:,} features")
    validation = create_fold_validation(job).limit_folds(max(SEARCH_BUDGET // one_hot.size, 1))

    def score_fold(train_items: NDArray, held_out_items: NDArray) -> NDArray:
        train, held_out = (
            codec.get_score_rows(labelled.texts, rows) for rows in (train_items, held_out_items)
        )
        return TokenTagger().fit(features[train], one_hot[train]).compute_margins(features[held_out])[:, 0]

    rescorer, calibration, held_out = None, None, None
    settings = {"C": COST, **get_given_settings(job, vectorizer.cleaner)}
    del settings["ngrams"]
    if validation.folds:
        job.progress(f"Tagging {validation.name}")
        scores, rows = (
            validation.collect_scores(score_fold),
            codec.get_score_rows(labelled.texts, validation.rows),
        )
        item_indices = features.item_indices[rows]
        if (rescorer := fit_rescorer(scores, item_indices, one_hot[rows, 0] == 0)) is not None:
            scores = rescore_tokens(scores, item_indices, rescorer)
        calibration = codec.fit_calibration([scores], validation.held_out, [1.0])
        held_out = validation.build_held_out(calibration.apply([scores], validation.held_out.texts))
        settings |= {"offsets": calibration.offsets.round(2), "peak_weight": calibration.peak_weight}
    job.progress("Fitting on all labelled posts")
    tagger = TokenTagger().fit(features, one_hot)
    tagger.rescorer_ = rescorer
    summary = (
        f"A logistic regression that tags each token from its character n-grams of up to "
        f"{vectorizer.max_characters} and its neighbouring words"
        f"{', and whether it occurs in ' + ' or '.join(labelled.inputs) if labelled.inputs else ''}"
        f"{describe_selection(job, held_out, 'its threshold')}"
    )
    model = ColumnModel(vectorizer, tagger, calibration, len(labelled.inputs))
    return TrainingResult(model, settings, held_out, summary)
