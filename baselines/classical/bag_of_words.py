"""Classifiers over a bag of words: SVMs, naive Bayes, a decision tree and a random forest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from baselines.classical import kernels
from baselines.classical.balancing import ClassBalancer
from baselines.classical.kernel_search import MAX_SEARCH_EXAMPLES, KernelSearch
from baselines.classical.model import build_training_result, compute_class_scores, create_cleaner
from baselines.classical.trees import TreeEnsemble
from baselines.classical.validation import create_fold_validation, create_validation
from baselines.core.system import TrainingJob, TrainingResult
from baselines.text.ngrams import NgramCounter


def train_svm(job: TrainingJob) -> TrainingResult:
    if set(job.options["kernels"]) == {"linear"}:
        return _train_linear_svm(job)
    if len(job.labelled) > kernels.MAX_EXACT_EXAMPLES:
        # Nyström landmarks approximate dense vectors well, but not a sparse vocabulary.
        job.progress(f"Using the linear kernel, because there are over {kernels.MAX_EXACT_EXAMPLES:,} posts")
        result = _train_linear_svm(job)
        return replace(result, settings={"kernel": "linear", **result.settings})
    steps, features = _fit_features(job)
    validation = create_fold_validation(job, MAX_SEARCH_EXAMPLES)
    balancer = ClassBalancer(validation.label_indices, job.options["balance"], job.seed)
    search = KernelSearch(job, validation, balancer, partial(_drop_unseen_ngrams, job))
    candidates, costs = search.list_kernels(), job.options["costs"]
    job.progress(f"Trying {len(candidates) * len(costs)} settings on {validation.name}")
    return search.refit(steps, features, search.find_best_trial(features, candidates, costs))


def train_naive_bayes(job: TrainingJob) -> TrainingResult:
    return _search_and_fit(
        job, "Multinomial naive Bayes", MultinomialNB, [{"alpha": alpha} for alpha in (0.3, 0.03, 0.1, 1.0)]
    )


def train_decision_tree(job: TrainingJob) -> TrainingResult:
    grid = [{"leaf": leaf, "depth": depth} for leaf in (1, 3) for depth in (None, 60, 20)]
    return _search_and_fit(
        job, "A decision tree", lambda leaf, depth: TreeEnsemble(1, leaf, depth, job.seed), grid
    )


def train_random_forest(job: TrainingJob) -> TrainingResult:
    grid = [{"count": 100, "leaf": leaf} for leaf in (1, 2)]
    return _search_and_fit(
        job,
        "A random forest of 100 trees",
        lambda count, leaf: TreeEnsemble(count, leaf, seed=job.seed),
        grid,
    )


def _train_linear_svm(job: TrainingJob) -> TrainingResult:
    svm = partial(LinearSVC, dual=True, tol=0.01, max_iter=10_000, random_state=job.seed)
    return _search_and_fit(job, "A linear SVM", svm, [{"C": C} for C in job.options["costs"]])


def _fit_features(job: TrainingJob) -> tuple[list[Any], Any]:
    """Return the fitted feature extraction steps, and the features of the labelled examples."""
    steps = [create_cleaner(job), NgramCounter("word", job.options["ngrams"])]
    if job.options["weighting"] != "counts":
        steps.append(TfidfTransformer(sublinear_tf=job.options["weighting"] == "log-tf-idf"))
    return steps, make_pipeline(*steps).fit_transform(job.labelled.texts)


def _drop_unseen_ngrams(job: TrainingJob, held_out_features: Any, train_features: Any) -> Any:
    """Remove the n-grams that `train_features` lacks from `held_out_features`, as for a new text.

    They would shrink every held-out margin, and thresholds tuned on those would not suit new texts.
    """
    known = sparse.csr_array(held_out_features.multiply(train_features.sum(axis=0) > 0))
    return known if job.options["weighting"] == "counts" else normalize(known)


def _search_and_fit(
    job: TrainingJob,
    classifier_name: str,
    create_classifier: Callable[..., Any],
    grid: Sequence[dict[str, Any]],
) -> TrainingResult:
    """Each entry of `grid` holds arguments of `create_classifier`. Its keys go into the run record."""
    steps, features = _fit_features(job)
    validation = create_validation(job)
    balancer = ClassBalancer(validation.label_indices, job.options["balance"], job.seed)

    def fit_classifier(settings: dict[str, Any], rows: NDArray) -> Any:
        rows, label_indices, weights = balancer.sample(rows)
        return create_classifier(**settings).fit(features[rows], label_indices, sample_weight=weights)

    def score_fold(settings: dict[str, Any], rows: NDArray, held_out_rows: NDArray) -> NDArray:
        held_out_features = _drop_unseen_ngrams(job, features[held_out_rows], features[rows])
        return compute_class_scores(fit_classifier(settings, rows), held_out_features, len(job.info.labels))

    best_settings, held_out, thresholds = grid[0], None, None
    if validation.folds:
        job.progress(f"Trying {len(grid)} settings on {validation.name}")
        trials = [(settings, validation.collect_scores(partial(score_fold, settings))) for settings in grid]
        best_settings, best_scores = max(trials, key=lambda trial: validation.compute_objective(trial[1]))
        if job.options.get("thresholds"):
            thresholds, best_scores = validation.tune_thresholds(best_scores)
        held_out = validation.build_held_out(best_scores)
    job.progress("Fitting on all labelled posts")
    classifier = fit_classifier(best_settings, np.arange(features.shape[0]))
    return build_training_result(
        job, [*steps, classifier], best_settings, held_out, thresholds, classifier_name=classifier_name
    )
