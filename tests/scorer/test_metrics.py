import json
from operator import itemgetter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as sk

from scorer.stats.ranking import compute_ranks, select_best_runs
from scorer.stats.scores import Scores
from scorer.stats.signature import format_signature
from scorer.task_types.single_label_metrics import METRICS, ClassCounts, build_confusion_matrix

LABELS = list("abcdef")
label_pairs = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=40)


def compute_scores(gold, predicted):
    return Scores.from_predictions(gold, predicted, LABELS)


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(label_pairs)
def test_every_score_matches_scikit_learn(rows):
    gold, predicted = zip(*rows, strict=True)
    scores = compute_scores(gold, predicted)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(gold, predicted, average="macro")
    assert scores.values == pytest.approx(
        {
            "macro_f1": f1,
            "weighted_f1": sk.f1_score(gold, predicted, average="weighted"),
            "macro_precision": precision,
            "macro_recall": recall,
            "accuracy": sk.accuracy_score(gold, predicted),
            "harmonic_macro_f1": 2 * precision * recall / (precision + recall) if precision else 0,
        },
        abs=1e-12,
    )
    per_class = np.transpose(
        sk.precision_recall_fscore_support(gold, predicted, labels=range(6), average=None)
    )
    assert np.allclose([list(vars(row).values()) for row in scores.per_class.values()], per_class)
    assert (scores.confusion == sk.confusion_matrix(gold, predicted, labels=range(6))).all()


def test_a_class_never_predicted_counts_as_zero_and_an_unused_label_not_at_all():
    assert compute_scores([0, 0, 1], [0, 0, 0]).macro_f1 == pytest.approx(0.8 / 2)


def test_predicting_a_class_that_the_gold_lacks_adds_a_zero():
    assert compute_scores([0, 0, 0], [0, 0, 1]).macro_f1 == pytest.approx(0.8 / 2)


@pytest.mark.parametrize("metric", METRICS)
def test_batched_scores_match_individual_scores(metric):
    matrices = np.random.default_rng(0).poisson(0.15, (6, 6, 50))
    batch = ClassCounts(matrices.diagonal().T, matrices.sum(axis=0), matrices.sum(axis=1)).compute_metric(
        metric
    )
    expected = [Scores.from_confusion(matrices[..., index], LABELS).values[metric] for index in range(50)]
    assert batch == pytest.approx(expected)


def test_uint8_label_indices_do_not_overflow_with_many_labels():
    label_indices = np.array([99], np.uint8)
    assert build_confusion_matrix(label_indices, label_indices, 100)[99, 99] == 1


@pytest.mark.parametrize("predicted", [[0, 2], [0, -1], [0]])
def test_out_of_range_or_missing_label_indices_are_rejected(predicted):
    with pytest.raises(ValueError):
        build_confusion_matrix([0, 1], predicted, 2)


def test_scores_round_trip_through_json():
    data = compute_scores([0, 1], [0, 0]).as_dict()
    assert json.loads(json.dumps(data)) == data


def test_ties_share_a_rank_and_skip_the_next():
    assert compute_ranks([0.7, 0.8, 0.9, 0.8]) == [4, 2, 1, 2]


def test_float_noise_is_a_tie_but_one_item_in_a_million_is_not():
    assert compute_ranks([0.1 + 0.2, 0.3, 0.3 - 1e-6]) == [1, 1, 3]


def test_the_first_of_a_teams_tied_runs_is_its_best():
    runs = [("a", 0.2), ("b", 0.5), ("a", 0.3), ("a", 0.1 + 0.2), ("b", 0.5 + 1e-6)]
    assert select_best_runs(runs, itemgetter(0), itemgetter(1)) == [("a", 0.3), ("b", 0.5 + 1e-6)]


def test_a_signature_omits_fields_that_are_none():
    full = format_signature("accuracy", fingerprint="abc", resamples=500, seed=0)
    assert full.endswith("|metric:accuracy|gold:abc|resamples:500|level:0.95|seed:0")
    assert format_signature("accuracy", fingerprint=None, resamples=None, seed=0).endswith("|metric:accuracy")
