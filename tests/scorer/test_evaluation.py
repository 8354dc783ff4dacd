"""Intervals, paired tests and tracks for metrics other than those of a single-label confusion matrix."""

import json

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import f1_score

from benchmarks.synthetic_runs import draw_graded_runs
from benchmarks.task_type_calibration import POPULATIONS, count_covered, count_rejections
from scorer.errors import InputError
from scorer.stats.comparison import Comparison, add_untested_runs, compare_runs
from scorer.stats.evaluation import Evaluator, TrackEvaluator
from scorer.stats.ranking import compute_ranks
from scorer.task_types.registry import get_task_type
from scorer.task_types.single_label import SingleLabel

REGRESSION = get_task_type("regression")()
REFERENCE_METRICS = {
    "mae": lambda gold, run, axis: np.abs(gold - run).mean(axis),
    "rmse": lambda gold, run, axis: np.sqrt(((gold - run) ** 2).mean(axis)),
    "pearson": lambda gold, run, axis: stats.pearsonr(gold, run, axis=axis).statistic,
    "spearman": lambda *samples, axis: stats.pearsonr(*stats.rankdata(samples, axis=-1), axis=axis).statistic,
}


def draw_regression_runs(item_count, *noise_scales):
    generator = np.random.default_rng(0)
    gold = generator.normal(size=item_count).round(1)
    noise = generator.normal(size=(len(noise_scales), item_count))
    return gold, {f"run{index}": gold + scale * noise[index] for index, scale in enumerate(noise_scales)}


def compute_width(evaluator, predictions):
    low, high = evaluator.compute_intervals(predictions, resamples=3000)[evaluator.metric.name]
    return high - low


@pytest.mark.parametrize("item_count", [140, 1100], ids=["exact", "grouped and linearized"])
def test_intervals_agree_with_scipys_bootstrap(item_count):
    gold, runs = draw_regression_runs(item_count, 0.8)
    intervals = Evaluator(REGRESSION, gold).compute_intervals(runs["run0"], resamples=4000)
    for metric, statistic in REFERENCE_METRICS.items():
        options = {"paired": True, "vectorized": True, "method": "BCa", "n_resamples": 1500, "rng": 0}
        low, high = stats.bootstrap((gold, runs["run0"]), statistic, **options).confidence_interval
        assert intervals[metric] == pytest.approx((low, high), abs=0.12 * (high - low)), metric


@pytest.mark.parametrize("metric", REFERENCE_METRICS)
def test_a_p_value_agrees_with_scipys_paired_permutation_test(metric):
    gold, runs = draw_regression_runs(200, 0.7, 0.9)

    def compute_difference(first, second, axis):
        scores = [
            REFERENCE_METRICS[metric](np.broadcast_to(gold, run.shape), run, axis=axis)
            for run in (first, second)
        ]
        return abs(scores[0] - scores[1])

    options = {"permutation_type": "samples", "alternative": "greater", "n_resamples": 3000, "rng": 0}
    expected = stats.permutation_test([*runs.values()], compute_difference, vectorized=True, **options).pvalue
    actual = compare_runs(Evaluator(REGRESSION, gold, metric), runs, resamples=3000).p_value("run0", "run1")
    assert 0.002 < expected < 0.7
    assert actual == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize("name", ["multi-label, 6 classes", "spans", "distribution", "regression"])
def test_coverage_and_type_1_error_are_near_their_nominal_rates(name):
    population = POPULATIONS[name](np.random.default_rng(0), 4_000)
    assert min(count_covered(population, 80, trials=60).values()) >= 52
    assert count_rejections(population, population.task_type.metrics[0].name, 80, trials=40, run_count=2) <= 6


@pytest.mark.parametrize("unit", [1e-6, 1, 1e9])
def test_the_lowest_error_ranks_first_in_any_unit(unit):
    gold, runs = draw_regression_runs(300, 2, 1, 4)
    runs = {name: run * unit for name, run in (runs | {"copy": runs["run1"]}).items()}
    comparison = compare_runs(Evaluator(REGRESSION, gold * unit, "rmse"), runs, resamples=500)
    assert [(run.name, run.rank, run.rank_interval) for run in comparison.runs] == [
        ("copy", 1, (1, 2)),
        ("run1", 1, (1, 2)),
        ("run0", 3, (3, 3)),
        ("run2", 4, (4, 4)),
    ]
    assert comparison.p_value("copy", "run1") == 1
    assert all(0.8 * run.score < run.interval[0] < run.score < run.interval[1] for run in comparison.runs)
    assert Comparison.from_dict(json.loads(json.dumps(comparison.as_dict(), allow_nan=False))) == comparison


@pytest.mark.parametrize("outlier", [1e12, 1e30])
def test_one_runs_outlier_does_not_hide_the_difference_between_other_runs(outlier):
    gold, runs = draw_regression_runs(200, 0.05, 0.4, 0.05)
    runs["run2"][0] = outlier
    comparison = compare_runs(Evaluator(REGRESSION, gold, "rmse"), runs, resamples=500)
    assert comparison.p_value("run0", "run1") < 0.01
    assert [run.name for run in comparison.runs] == ["run0", "run1", "run2"]


def test_a_track_run_with_exchanged_tasks_is_significantly_worse():
    _, golds = draw_regression_runs(100, 5, 5)
    track = TrackEvaluator({name: Evaluator(REGRESSION, gold) for name, gold in golds.items()})
    exchanged = dict(zip(golds, reversed(golds.values()), strict=True))
    assert compare_runs(track, {"a": golds, "b": exchanged}, resamples=500).p_value("a", "b") < 0.01


def test_a_perfect_f1_on_four_positive_labels_has_a_wide_interval():
    gold = np.zeros((100, 2), bool)
    gold[:2, 0] = gold[2:4, 1] = True
    intervals = Evaluator(get_task_type("multi-label")(("a", "b")), gold).compute_intervals(gold)
    assert intervals["micro_f1"] == intervals["weighted_f1"] == pytest.approx((0.025 ** (1 / 4), 1))


def test_rounding_errors_of_large_scores_are_a_tie():
    assert compute_ranks([2e9, 1e9 + 1e-6, 1e9], higher_is_better=False) == [3, 1, 1]


def test_untested_runs_are_ranked_in_the_metrics_direction():
    gold, runs = draw_regression_runs(100, 1, 2, 3)
    evaluator = Evaluator(REGRESSION, gold, "mae")
    official = compare_runs(evaluator, {"run1": runs.pop("run1")}, resamples=200)
    assert [run.name for run in add_untested_runs(official, evaluator, runs).runs] == ["run0", "run1", "run2"]


@pytest.mark.parametrize("metric", ["mae", "rmse", "spearman"])
@pytest.mark.parametrize("item_count", [100, 200, 5000])
def test_a_difference_on_four_items_is_not_significant(metric, item_count):
    gold, runs = draw_regression_runs(item_count, 0.3)
    worse = runs["run0"].copy()
    worse[np.argsort(gold)[:4]] += 50
    comparison = compare_runs(Evaluator(REGRESSION, gold, metric), runs | {"worse": worse}, resamples=2000)
    assert comparison.p_value("run0", "worse") > 0.1


@pytest.mark.parametrize("metric", ["pearson", "spearman"])
def test_the_scale_of_a_run_does_not_change_a_correlations_p_value(metric):
    gold, runs = draw_regression_runs(200, 0.6, 0.8)
    evaluator = Evaluator(REGRESSION, gold, metric)
    rescaled = runs | {"run1": 100 * runs["run1"] + 1000}
    p_values = [compare_runs(evaluator, each, resamples=1000).p_values for each in (runs, rescaled)]
    np.testing.assert_allclose(*p_values, atol=0.003)


def test_row_order_and_run_names_change_no_number():
    gold, runs = draw_regression_runs(2500, 0.7, 0.72, 0.74)
    order = np.random.default_rng(1).permutation(2500)
    expected = compare_runs(Evaluator(REGRESSION, gold, "rmse"), runs, resamples=500)
    renamed = {name.upper(): run[order] for name, run in reversed(runs.items())}
    actual = compare_runs(Evaluator(REGRESSION, gold[order], "rmse", order), renamed, resamples=500)
    assert actual.p_values == expected.p_values
    assert [run.interval for run in actual.runs] == [run.interval for run in expected.runs]


def test_runs_have_the_same_intervals_alone_and_together():
    gold, runs = draw_regression_runs(200, 0, 0.5, 2)
    runs = list(runs.values())
    tasks = {name: Evaluator(REGRESSION, gold, name) for name in ("mae", "rmse")}
    for evaluator, predictions in (
        (tasks["rmse"], runs),
        (TrackEvaluator(tasks), [dict.fromkeys(tasks, run) for run in runs]),
    ):
        alone = [
            evaluator.compute_intervals(run, resamples=300)[evaluator.metric.name] for run in predictions
        ]
        assert evaluator.compute_official_intervals(predictions, resamples=300) == alone


def test_a_metric_has_the_same_interval_alone_and_with_the_others():
    gold, runs = draw_regression_runs(100, 0.7)
    evaluator = Evaluator(REGRESSION, gold)
    for metric, interval in evaluator.compute_intervals(runs["run0"], resamples=300).items():
        assert evaluator.compute_intervals(runs["run0"], resamples=300, metrics=[metric]) == {
            metric: interval
        }


@pytest.mark.parametrize("item_count", [1, 2, 3, 20])
def test_tiny_perfect_and_constant_runs_get_finite_intervals_within_bounds(item_count):
    gold, runs = draw_regression_runs(item_count, 0, 1)
    for metric in REGRESSION.metrics:
        evaluator = Evaluator(REGRESSION, gold, metric.name)
        comparison = compare_runs(evaluator, runs | {"constant": np.zeros(item_count)}, resamples=200)
        json.dumps(comparison.as_dict(), allow_nan=False)
        for run in comparison.runs:
            assert metric.bounds[0] <= run.interval[0] <= run.score <= run.interval[1] <= metric.bounds[1]
        assert item_count > 3 or min(map(min, comparison.p_values)) > 0.05


def test_a_perfect_correlation_on_few_items_is_not_certain():
    gold, _ = draw_regression_runs(20)
    low, high = Evaluator(REGRESSION, gold).compute_intervals(gold)["spearman"]
    assert 0.6 < low < 0.9 and high == 1


@pytest.mark.parametrize("positive", [[1], [0, 2]])
def test_class_f1_matches_scikit_learn_and_signs_its_classes(positive):
    gold, runs, labels = draw_graded_runs(2, 300, 3)
    task_type = SingleLabel(tuple(labels), positive=tuple(labels[index] for index in positive))
    comparison = compare_runs(Evaluator(task_type, gold, "class_f1"), runs, resamples=200)
    assert comparison.best.score == pytest.approx(
        f1_score(gold, runs["run0"], labels=positive, average="macro")
    )
    assert f"|metric:class_f1|positive:{','.join(task_type.positive)}|" in comparison.signature


def test_class_f1_without_positive_classes_is_rejected():
    with pytest.raises(InputError, match="add --positive"):
        SingleLabel(("a", "b")).get_metric("class_f1")


def test_a_gold_with_several_labels_accepts_any_and_counts_its_first_on_an_error():
    evaluator = Evaluator(SingleLabel(("a", "b", "c")), np.array([[1, 0], [1, 0], [2, -1]] * 20))
    runs = {"second": np.array([0, 2, 2] * 20), "first": np.array([1, 1, 2] * 20)}
    comparison = compare_runs(evaluator, runs, resamples=200)
    assert comparison["second"].scores.confusion.tolist() == [[20, 0, 0], [0, 0, 20], [0, 0, 20]]
    assert comparison["first"].score == 1 and comparison.is_significant("first", "second")


def test_a_track_keeps_the_pairing_of_shared_items_in_any_row_order():
    gold, runs = draw_regression_runs(400, 0.7, 0.82)
    order, task = np.random.default_rng(1).permutation(400), Evaluator(REGRESSION, gold, "mae")
    shared = TrackEvaluator({"a": task, "b": Evaluator(REGRESSION, gold[order], "mae", order)})
    separate = TrackEvaluator({"a": task, "b": Evaluator(REGRESSION, gold[order], "mae", order + 400)})
    track_runs = {name: {"a": run, "b": run[order]} for name, run in runs.items()}
    width = compute_width(task, runs["run0"])
    assert compute_width(shared, track_runs["run0"]) == pytest.approx(width, rel=0.05)
    assert compute_width(separate, track_runs["run0"]) == pytest.approx(width / 2**0.5, rel=0.1)
    p_values = [
        compare_runs(*arguments, resamples=2000).p_value("run0", "run1")
        for arguments in ((task, runs), (shared, track_runs), (separate, track_runs))
    ]
    assert p_values[0] == p_values[1] > 1.5 * p_values[2]
    assert (shared.item_count, separate.item_count) == (400, 800)


def test_a_track_of_different_metrics_is_scored_by_their_mean():
    gold, runs, labels = draw_graded_runs(2, 100, 2)
    values, regression_runs = draw_regression_runs(60, 0.5, 1)
    track = TrackEvaluator(
        {"a": Evaluator(SingleLabel(tuple(labels)), gold), "b": Evaluator(REGRESSION, values)}
    )
    comparison = compare_runs(
        track, {name: {"a": runs[name], "b": regression_runs[name]} for name in runs}, resamples=200
    )
    data = comparison.best.scores.as_dict()
    assert data["mean"] == pytest.approx(
        (data["tasks"]["a"]["macro_f1"] + data["tasks"]["b"]["spearman"]) / 2
    )
    assert comparison.metric_info.bounds == (-0.5, 1)
    assert "|metric:mean|tasks:macro_f1;spearman|" in comparison.signature
    assert Comparison.from_dict(json.loads(json.dumps(comparison.as_dict()))) == comparison


def test_a_perfect_run_on_a_small_track_is_not_certain():
    gold = np.arange(20) % 2
    track = TrackEvaluator(dict.fromkeys("ab", Evaluator(SingleLabel(("x", "y")), gold)))
    assert compute_width(track, dict.fromkeys("ab", gold)) > 0.05


def test_a_track_whose_metrics_differ_in_direction_is_rejected():
    gold, _ = draw_regression_runs(10)
    with pytest.raises(InputError, match="got pearson and rmse"):
        TrackEvaluator({metric: Evaluator(REGRESSION, gold, metric) for metric in ("pearson", "rmse")})
