"""Settings must not be chosen for the precision of a nearly empty class."""

import numpy as np
import pytest
from sklearn.metrics import f1_score, fbeta_score

from scorer.task_types.single_label_metrics import METRICS, ClassCounts, build_confusion_matrix
from tests.baselines.fixtures import create_binary_codec, create_examples


def compute_objective(gold, run, metric):
    return create_binary_codec(metric).compute_objective(np.eye(2)[run], create_examples(gold))


@pytest.mark.parametrize("metric", ["harmonic_macro_f1", "macro_precision"])
def test_two_lucky_predictions_rank_below_a_weak_classifier(metric):
    gold = np.repeat([1, 0], [110, 210])
    lucky, weak = np.repeat([1, 0], [2, 318]), np.repeat([1, 0, 1, 0], [52, 58, 58, 152])
    official = [
        ClassCounts.from_confusion(build_confusion_matrix(gold, run, 2)).compute_metric(metric)
        for run in (lucky, weak)
    ]
    assert official[0] > official[1]
    objectives = [compute_objective(gold, run, metric) for run in (lucky, weak)]
    assert objectives[0] < objectives[1]


def test_the_surrogates_are_macro_f_scores():
    gold, run = np.random.default_rng(0).integers(2, size=(2, 50))
    expected = [f1_score(gold, run, average="macro"), fbeta_score(gold, run, beta=0.5, average="macro")]
    actual = [compute_objective(gold, run, m) for m in ("harmonic_macro_f1", "macro_precision")]
    assert actual == pytest.approx(expected)


# Accuracy is left out: predicting the largest class is its true optimum for a weak classifier.
@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"accuracy"}))
def test_thresholds_of_a_weak_classifier_keep_predicting_the_smaller_class(metric):
    for seed in range(8):
        generator = np.random.default_rng(seed)
        gold = (generator.random(320) < 0.35).astype(int)
        margin = 0.3 * (generator.normal(size=320) + 0.6 * gold)
        margins = np.column_stack([-margin, margin])
        calibration = create_binary_codec(metric).fit_calibration([margins], create_examples(gold), [2.0])
        predicted = calibration.apply([margins]).argmax(axis=1)
        assert 0.3 < predicted.sum() / gold.sum() < 2, seed
