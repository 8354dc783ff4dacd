"""The held-out examples on which a system selects its settings."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from baselines.core.calibration import Calibration
from baselines.core.codecs.base import Codec
from baselines.core.examples import Examples, find_first_rows_per_class
from baselines.core.folds import Fold, build_folds
from baselines.core.system import HeldOutScores, TrainingJob
from scorer.errors import InputError

FOLD_COUNT = 5
# On a smaller dev set, differences between settings are mostly noise.
MIN_DEV_SIZE = 200
# The typical log-odds per unit of SVM margin.
PRIOR_MARGIN_WEIGHT = 2.0


@dataclass(frozen=True)
class Validation:
    """Train and held-out rows of the labelled examples. `folds` is empty if a task is too small."""

    name: str
    folds: list[Fold]
    examples: Examples
    codec: Codec

    @property
    def label_indices(self) -> NDArray:
        return self.examples.label_indices

    @cached_property
    def held_out(self) -> Examples:
        return self.examples.take(self.rows)

    @property
    def rows(self) -> NDArray:
        """All held-out rows, sorted."""
        return np.sort(np.concatenate([held_out_rows for _, held_out_rows in self.folds]))

    def limit_folds(self, count: int) -> Validation:
        if count >= len(self.folds):
            return self
        return replace(self, name=f"{count} of {self.name}", folds=self.folds[:count])

    def collect_scores(self, score_fold: Callable[..., NDArray], map_function: Callable = map) -> NDArray:
        """Call `score_fold(train_rows, held_out_rows)` on each fold; concatenate the results in row order."""
        stacked = np.concatenate(list(map_function(score_fold, *zip(*self.folds, strict=True))))
        item_rows = np.concatenate([held_out_rows for _, held_out_rows in self.folds])
        return stacked[np.argsort(self.codec.get_score_rows(self.examples.texts, item_rows))]

    def compute_objective(self, scores: NDArray) -> float:
        return self.codec.compute_objective(scores, self.held_out)

    def tune_thresholds(self, scores: NDArray) -> tuple[Calibration, NDArray]:
        """Fit thresholds to one classifier's held-out `scores`; return them and the calibrated scores."""
        thresholds = self.codec.fit_calibration([scores], self.held_out, [PRIOR_MARGIN_WEIGHT])
        return thresholds, thresholds.apply([scores], self.held_out.texts)

    def build_held_out(self, scores: NDArray) -> HeldOutScores:
        source = f"{self.name}, also used to select the settings"
        return HeldOutScores(source, self.held_out, scores, self.rows)


def create_fold_validation(job: TrainingJob, max_examples: int | None = None) -> Validation:
    """Use five folds of all examples, or of a sample of about `max_examples` that includes every class."""
    labelled = job.labelled
    rows, name = np.arange(len(labelled)), f"{FOLD_COUNT} folds"
    if max_examples and len(labelled) > max_examples:
        order = np.random.default_rng(job.seed).permutation(len(labelled))
        class_samples = order[find_first_rows_per_class(labelled.get_strata()[order], 2 * FOLD_COUNT)]
        rows = np.union1d(order[:max_examples], class_samples)
        name += " of a sample"
    folds = []
    with suppress(InputError):  # with fewer distinct texts than folds, the default settings apply
        for train, held_out in build_folds(labelled.take(rows), FOLD_COUNT, job.seed):
            if labelled.take(rows[train]).has_varied_targets():
                folds.append((rows[train], rows[held_out]))
    return Validation(name, folds, labelled, job.codec)


def create_validation(job: TrainingJob) -> Validation:
    labelled = job.labelled
    if job.dev is None or len(job.dev) < MIN_DEV_SIZE:
        # One fold of a large task is a large enough validation set.
        return create_fold_validation(job).limit_folds(max(50_000 // len(labelled), 1))
    fold = np.arange(len(job.train)), np.arange(len(job.train), len(labelled))
    return Validation("dev", [fold], labelled, job.codec)
