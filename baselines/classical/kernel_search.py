"""The papers' five-fold grid search over kernel, C and gamma."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.classical.balancing import ClassBalancer
from baselines.classical.kernels import Features, KernelSvm, PairwiseSvm, compute_gram, compute_variance
from baselines.classical.model import build_training_result, compute_class_scores
from baselines.classical.validation import Validation
from baselines.core.calibration import Calibration
from baselines.core.system import TrainingJob, TrainingResult

# The search is quadratic in the number of examples, and more than this many seldom change its result.
MAX_SEARCH_EXAMPLES = 2_500


@dataclass(frozen=True)
class Trial:
    kernel: str
    C: float
    gamma: float
    objective: float = 0.0
    scores: NDArray | None = None
    thresholds: Calibration | None = None


@dataclass(frozen=True)
class KernelSearch:
    job: TrainingJob
    validation: Validation
    balancer: ClassBalancer
    # Maps (held-out features, train features) to the held-out features that new texts would have.
    transform_held_out: Callable[[Features, Features], Features] | None = None

    def list_kernels(self) -> list[tuple[str, float]]:
        """Return the job's (kernel, gamma) pairs. In a linear kernel, gamma only rescales C."""
        options = self.job.options
        return [
            (kernel, gamma)
            for kernel in options["kernels"]
            for gamma in ([1.0] if kernel == "linear" else options.get("gammas", [1.0]))
        ]

    def find_best_trial(
        self, features: Features, kernels: Sequence[tuple[str, float]], costs: Sequence[float]
    ) -> Trial:
        """Return the trial with the highest objective; the first one on a tie."""
        if not self.validation.folds:
            return Trial(kernels[0][0], costs[0], kernels[0][1])
        trials = []
        for kernel, gamma in kernels:
            scores = self._score_kernel(features, kernel, gamma / compute_variance(features), costs)
            for index, C in enumerate(costs):
                trials.append(self._evaluate_trial(Trial(kernel, C, gamma), scores[:, index]))
        return max(trials, key=lambda trial: trial.objective)

    def _score_kernel(self, features: Features, kernel: str, gamma: float, costs: Sequence[float]) -> NDArray:
        """Return held-out scores as [examples, costs, labels]. All folds and costs share one Gram matrix."""
        samples = [self.balancer.sample(train_rows)[0] for train_rows, _ in self.validation.folds]
        gram_rows = np.unique(np.concatenate(samples))
        gram = compute_gram(features[gram_rows], features[gram_rows], kernel, gamma)

        def score_fold(train_rows: NDArray, held_out_rows: NDArray) -> NDArray:
            train_rows, label_indices, weights = self.balancer.sample(train_rows)
            train, held_out = features[train_rows], features[held_out_rows]
            if self.transform_held_out:
                held_out = self.transform_held_out(held_out, train)
            indices = np.searchsorted(gram_rows, train_rows)
            train_gram = gram[np.ix_(indices, indices)]
            held_out_gram = compute_gram(held_out, train, kernel, gamma)
            svms = [PairwiseSvm(C).fit(train_gram, label_indices, weights) for C in costs]
            label_count = len(self.job.info.labels)
            return np.stack([compute_class_scores(svm, held_out_gram, label_count) for svm in svms], axis=1)

        # libsvm releases the GIL and draws no random numbers.
        with ThreadPoolExecutor() as pool:
            return self.validation.collect_scores(score_fold, pool.map)

    def refit(
        self, steps: Sequence[Any], features: Features, trial: Trial, **feature_settings: str
    ) -> TrainingResult:
        """Fit `trial` on all examples. `steps` produced `features`, with `feature_settings`."""
        self.job.progress("Fitting on all labelled posts")
        rows, label_indices, weights = self.balancer.sample(np.arange(len(self.balancer.label_indices)))
        svm = KernelSvm(trial.kernel, trial.C, trial.gamma, self.job.seed)
        svm.fit(features[rows], label_indices, weights)
        settings = {**feature_settings, "kernel": trial.kernel, "C": trial.C, "gamma": trial.gamma}
        held_out = None if trial.scores is None else self.validation.build_held_out(trial.scores)
        name = f"An SVM with the {'RBF' if trial.kernel == 'rbf' else trial.kernel} kernel"
        return build_training_result(
            self.job, [*steps, svm], settings, held_out, trial.thresholds, classifier_name=name
        )

    def _evaluate_trial(self, trial: Trial, scores: NDArray) -> Trial:
        if not self.job.options["thresholds"]:
            return replace(trial, objective=self.validation.compute_objective(scores), scores=scores)
        thresholds, scores = self.validation.tune_thresholds(scores)
        # The smoothed objective separates similar settings with less noise than the exact metric.
        return replace(trial, objective=thresholds.objective, scores=scores, thresholds=thresholds)
