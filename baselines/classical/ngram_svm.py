"""ngram-svm: several kinds of SVM on word and character n-grams, tuned and blended by cross-validation."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from baselines.classical.column_model import ColumnModel
from baselines.classical.model import create_cleaner, describe_selection, get_given_settings
from baselines.classical.ngram_features import NgramFeatures
from baselines.classical.ngram_members import SimilaritySvm, StrongestWordSvm, WeightedSvm
from baselines.classical.pair_features import ColumnVectorizer
from baselines.classical.svm_ensemble import SvmEnsemble
from baselines.classical.validation import Validation, create_fold_validation
from baselines.core.system import TrainingJob, TrainingResult
lazy from baselines.classical.token_tagger import train_token_tagger

# The prior mean of each member's weight in the blend.
PRIOR_WEIGHTS = {"naive-bayes": 0.8, "tf-idf": 0.7, "strongest-word": 0.7}
PAIR_PRIOR_WEIGHT = 0.3
# The search uses as many of the five folds as keep (nonzero features) * (classes) * (folds) below this.
SEARCH_BUDGET = 120_000_000


def create_candidates(seed: int, views: Sequence[str], has_soft_targets: bool) -> dict[str, list[Any]]:
    """Return the candidates for each kind of SVM. The first is used if a task is too small for folds."""
    naive_bayes = partial(WeightedSvm, idf_power=0.5, ratio_power=1, norm_power=0.6, seed=seed)
    tf_idf = partial(WeightedSvm, idf_power=1, ratio_power=0, norm_power=1, seed=seed)
    candidates: dict[str, list[Any]] = {
        "naive-bayes": [naive_bayes(C) for C in (0.2, 0.05, 0.8)],
        "tf-idf": [tf_idf(C) for C in (0.4, 0.1, 1.6)],
        **({} if has_soft_targets else {"strongest-word": [StrongestWordSvm()]}),
    }
    pair_candidates = {
        "input": [tf_idf(0.2, view="input")],
        "overlap": [naive_bayes(0.2, view="overlap")],
        "crossed": [tf_idf(0.4, view="crossed")],
        "similarity": [SimilaritySvm(seed=seed)],
    }
    return candidates | {view: pair_candidates[view] for view in views}


def train_ngram_svm(job: TrainingJob) -> TrainingResult:
    # Multithreaded sums round differently on each run, and the solvers would amplify that.
    with threadpool_limits(1, "blas"):
        return train_token_tagger(job) if job.codec.has_token_rows else _search_and_fit(job)


def _search_and_fit(job: TrainingJob) -> TrainingResult:
    labelled, codec = job.labelled, job.codec
    vectorizer = ColumnVectorizer(create_cleaner(job), job.options["characters"], job.options["ngrams"])
    features, values = vectorizer.fit_transform(labelled.columns), codec.encode(labelled)
    job.progress(f"Counted {features.text_ngrams.shape[1]:,} distinct n-grams")
    max_folds = SEARCH_BUDGET // max(features.text_ngrams.nnz * int(values.any(axis=0).sum()), 1)
    validation = create_fold_validation(job).limit_folds(max(max_folds, 1))

    candidates = create_candidates(job.seed, list(features.views), codec.has_soft_targets)
    members = {kind: svms[0] for kind, svms in candidates.items()}
    settings: dict[str, Any] = {}
    calibration, held_out = None, None
    if validation.folds:
        members, margins = _select_members(job, candidates, features, values, validation)
        prior_weights = np.array([PRIOR_WEIGHTS.get(kind, PAIR_PRIOR_WEIGHT) for kind in members])
        if codec.loss == "squared":  # each member already predicts the target, not a margin
            prior_weights /= prior_weights.sum()
        calibration = codec.fit_calibration(margins, validation.held_out, prior_weights.tolist())
        held_out = validation.build_held_out(calibration.apply(margins))
        settings["blend"] = dict(zip(members, calibration.member_weights, strict=True))
        settings["offsets"] = calibration.offsets.round(2)
    job.progress("Fitting on all labelled posts")
    ensemble = SvmEnsemble(list(members.values())).fit(features, values, codec)
    costs = {kind: svm.C for kind, svm in members.items()}
    settings = {"C": costs, **settings, **get_given_settings(job, vectorizer.cleaner)}
    summary = _describe_model(job, len(members), vectorizer.has_line_pairs_)
    summary += describe_selection(job, held_out, f"costs, blend weights and {codec.tuned_parameters}")
    model = ColumnModel(vectorizer, ensemble, calibration, len(labelled.inputs))
    return TrainingResult(model, settings, held_out, summary)


def _select_members(
    job: TrainingJob,
    candidates: Mapping[str, Sequence[Any]],
    features: NgramFeatures,
    values: NDArray,
    validation: Validation,
) -> tuple[dict[str, Any], list[NDArray]]:
    """Return the best candidate of each kind by the selection objective, and their held-out margins."""

    def score_fold(svms: Sequence[Any], train_rows: NDArray, held_out_rows: NDArray) -> NDArray:
        ensemble = SvmEnsemble(svms).fit(features[train_rows], values[train_rows], job.codec)
        return ensemble.compute_margins(features[held_out_rows])

    members, member_margins = {}, []
    for kind, svms in candidates.items():
        job.progress(f"Trying {kind} SVMs on {validation.name}")
        margins, best_index = validation.collect_scores(partial(score_fold, svms)), 0
        if len(svms) > 1:
            objectives = [validation.tune_thresholds(margins[:, i])[0].objective for i in range(len(svms))]
            best_index = int(np.argmax(objectives))
        members[kind] = svms[best_index]
        member_margins.append(margins[:, best_index])
    return members, member_margins


def _describe_model(job: TrainingJob, member_count: int, has_line_pairs: bool) -> str:
    kind = "least-squares SVMs" if job.codec.loss == "squared" else "SVMs"
    description = (
        f"A blend of {member_count} {kind} on character n-grams of up to {job.options['characters']} and "
        f"word n-grams of up to {job.options['ngrams']}"
    )
    if has_line_pairs:
        return f"{description} and on the overlap of each text's two lines"
    if inputs := job.train.inputs:
        return f"{description} from the text and {' and '.join(inputs)}, and on their overlap"
    return description
