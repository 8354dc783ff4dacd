"""The conversions between targets and scores, and the calibration that all systems share."""

import json

import numpy as np
import pytest
from scipy.special import expit

from baselines.core.calibration import Calibration
from baselines.core.codecs.registry import CODECS, create_codec
from baselines.core.examples import Examples
from baselines.core.folds import build_folds
from baselines.core.predictor import fit_probability_calibration
from baselines.core.system import HeldOutScores
from baselines.core.tokens import find_tokens
from scorer.task import TaskInfo
from scorer.task_types.registry import TASK_TYPE_NAMES
from tests.baselines.fixtures import create_binary_codec, create_examples
from tests.baselines.typed_tasks import make_typed_task


def create_typed_codec(task_type, labels=(), **settings):
    return create_codec(TaskInfo("toy", labels, task_type=task_type, **settings))


def draw_margins(count=3000, prior=0.1):
    generator = np.random.default_rng(0)
    is_positive = generator.random(count) < prior
    return is_positive, generator.normal(is_positive, 0.8)


@pytest.mark.parametrize("task_type", TASK_TYPE_NAMES)
def test_decoding_the_training_array_gives_the_targets(task_type):
    task = make_typed_task(task_type)
    codec, examples = create_codec(task.info), Examples.from_split(task.split("train"))
    scores = codec.to_scores(codec.encode(examples))
    assert task_type in CODECS
    errors = task.info.bound_type.compute_item_errors(examples.targets, codec.decode(scores, examples.texts))
    assert errors == pytest.approx(0, abs=1e-9)
    rows = np.array([7, 2, 30])
    expected = codec.encode(examples.take(rows))
    assert np.array_equal(codec.encode(examples)[codec.get_score_rows(examples.texts, rows)], expected)


@pytest.mark.parametrize("task_type", TASK_TYPE_NAMES)
def test_folds_keep_duplicates_together_and_are_stratified(task_type):
    examples = Examples.from_split(make_typed_task(task_type).split("train"))
    doubled = examples + examples
    sizes = np.bincount(doubled.get_strata())
    for train, held_out in build_folds(doubled, 3, seed=0):
        assert set(doubled.take(train).texts).isdisjoint(doubled.take(held_out).texts)
        assert np.bincount(doubled.get_strata()[held_out], minlength=len(sizes)) == pytest.approx(
            sizes / 3, abs=5
        )


def test_token_offsets_index_the_raw_text():
    texts = ["  किती\u00a0छान!😡 a a", "", "\n", "你好 İt's"]
    tokens = find_tokens(texts)
    assert tokens.get_strings(texts) == ["किती", "छान", "!", "😡", "a", "a", "你", "好", "İt's"]
    assert tokens.starts[4:6].tolist() == [13, 15]


@pytest.mark.parametrize(
    ("metric", "expected"),
    [("span_f1", [[0, 12, "place"]]), ("exact_span_f1", [[0, 8, "place"], [9, 12, "place"]])],
)
def test_adjacent_spans_stay_apart_where_the_metric_counts_whole_spans(metric, expected):
    codec, texts = create_typed_codec("spans", ("place",), metric=metric), ["New York USA", "Rome", ""]
    cells = ['[[0, 8, "place"], [9, 12, "place"]]', '[[0, 4, "place"]]', "[]"]
    examples = Examples(texts, codec.task_type.parse_cells(cells, texts))
    decoded = codec.task_type.to_python(codec.decode(codec.encode(examples), texts))
    assert decoded == [expected, [[0, 4, "place"]], []]


def test_the_span_search_scores_what_the_calibration_predicts():
    task = make_typed_task("spans")
    codec, examples = create_codec(task.info), Examples.from_split(task.split("train"))
    examples = examples.take(np.flatnonzero(examples.targets.span_counts))
    values, generator = codec.encode(examples), np.random.default_rng(0)
    item_noise = generator.normal(0, 4, len(examples))[find_tokens(examples.texts).item_indices]
    scores = 3 * values + generator.normal(size=values.shape) + np.outer(item_noise, [1, 0, 0])
    calibration = codec.fit_calibration([scores], examples, [1.0])
    assert calibration.peak_weight > 0
    restored = Calibration.from_dict(json.loads(json.dumps(calibration.as_dict())))
    assert codec.compute_metric(restored.apply([scores], examples.texts), examples) == calibration.objective


def test_class_f1_moves_the_threshold_towards_the_positive_class():
    is_positive, margin = draw_margins()
    scores, examples = np.column_stack([-margin, margin]), create_examples(is_positive.astype(int))
    counts = {
        positive: create_binary_codec("class_f1", positive=(positive,))
        .fit_calibration([scores], examples, [1.0])
        .apply([scores])
        .argmax(axis=1)
        .sum()
        for positive in "ab"
    }
    assert counts["b"] > 3 * counts["a"]


@pytest.mark.parametrize(
    ("task_type", "metrics"),
    [
        ("multi-label", ("macro_f1", "accuracy")),
        ("distribution", ("cross_entropy", "manhattan")),
        ("regression", ("mae", "rmse")),
    ],
)
def test_each_metric_is_best_when_the_search_was_for_it(task_type, metrics):
    is_positive, margin = draw_margins()
    scores, targets = {
        "multi-label": (np.column_stack([margin, margin]), np.column_stack([is_positive, is_positive])),
        "distribution": (
            np.column_stack([-margin, margin]),
            np.column_stack([~is_positive, is_positive]) * 1.0,
        ),
        "regression": (margin[:, None], is_positive * 1.0),
    }[task_type]
    labels, examples = () if task_type == "regression" else ("a", "b"), create_examples(targets)
    codecs = [create_typed_codec(task_type, labels, metric=metric) for metric in metrics]
    tuned = [codec.fit_calibration([scores], examples, [1.0]).apply([scores]) for codec in codecs]
    for index, codec in enumerate(codecs):
        assert codec.compute_objective(tuned[index], examples) > codec.compute_objective(
            tuned[1 - index], examples
        )


def test_the_blend_ignores_an_uninformative_member_at_any_scale():
    generator = np.random.default_rng(0)
    targets, noise = generator.normal(-1e6, 1e5, (2, 1000))
    members = [noise[:, None], targets[:, None]]
    calibration = create_typed_codec("regression").fit_calibration(
        members, create_examples(targets), [0.5, 0.5]
    )
    assert calibration.member_weights == pytest.approx([0, 1], abs=0.02)
    assert calibration.apply(members)[:, 0] == pytest.approx(targets, abs=1e4)


def test_probabilities_are_calibrated_although_the_thresholds_are_shifted():
    is_positive, margin = draw_margins()
    codec, examples = create_binary_codec("macro_recall"), create_examples(is_positive.astype(int))
    raw = [np.column_stack([-margin, margin])]
    scores = codec.fit_calibration(raw, examples, [1.0]).apply(raw)
    calibration = fit_probability_calibration(codec, HeldOutScores("dev", examples, scores))
    expected = expit((margin - 0.5) / 0.8**2 + np.log(0.1 / 0.9))
    assert np.abs(codec.activate(scores)[:, 1] - expected).mean() > 0.2
    assert np.abs(codec.activate(calibration.apply([scores]))[:, 1] - expected).mean() < 0.02


def test_a_gold_that_accepts_several_classes_trains_on_each():
    codec = create_typed_codec("single-label", ("a", "b", "c"))
    one, several = (
        Examples(["x"], codec.task_type.parse_cells([cell]), {}, codec.task_type)
        for cell in ("c", '["a", "b"]')
    )
    assert codec.encode(one + several).tolist() == [[0, 0, 1], [0.5, 0.5, 0]]
    assert codec.compute_objective(np.eye(3)[[2, 1]], one + several) == 1
