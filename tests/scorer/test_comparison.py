import json

import numpy as np
import pytest
from scipy import stats

from benchmarks.synthetic_runs import build_population, draw_graded_runs, draw_runs
from scorer.stats.comparison import Comparison, compare_predictions
from scorer.stats.intervals import compute_confidence_intervals
from scorer.task_types.single_label_metrics import METRICS, ClassCounts

BINARY_POPULATION = build_population([6, 4], 0.8)


def flip_labels(label_indices, indices):
    changed = label_indices.copy()
    changed[indices] = 1 - changed[indices]
    return changed


def build_discordant_runs(item_count, only_a_correct, only_b_correct):
    gold = np.arange(item_count) % 2
    base = flip_labels(gold, slice(item_count * 4 // 5, None))
    a = flip_labels(base, slice(only_a_correct, only_a_correct + only_b_correct))
    return gold, {"a": a, "b": flip_labels(base, slice(only_a_correct))}, ["x", "y"]


def test_identical_runs_tie_with_p_1():
    gold, runs, labels = draw_graded_runs(2, 500, 2)
    comparison = compare_predictions(gold, {**runs, "copy": runs["run0"]}, labels)
    assert comparison.p_value("run0", "copy") == 1
    assert [run.rank for run in comparison.runs] == [1, 1, 3]
    assert [run.rank_interval for run in comparison.runs] == [(1, 2), (1, 2), (3, 3)]
    assert [run.indistinguishable_from_best for run in comparison.runs] == [True, True, False]


@pytest.mark.parametrize("split", [(1, 0), (4, 0), (5, 0), (6, 0), (7, 1), (9, 3), (30, 16)])
def test_runs_that_differ_on_a_few_items_get_the_exact_sign_tests_p_value(split):
    comparison = compare_predictions(*build_discordant_runs(400, *split), "accuracy")
    exact = stats.binomtest(split[0], sum(split)).pvalue
    assert comparison.p_value("a", "b") == pytest.approx(exact, abs=0.012)
    assert comparison.is_significant("a", "b") == (exact <= 0.05) or abs(exact - 0.05) < 0.006


@pytest.mark.parametrize("metric", METRICS)
def test_a_p_value_agrees_with_scipys_paired_permutation_test(metric):
    gold, runs, labels = draw_runs(
        [build_population([5, 3, 2], recall) for recall in (0.8, 0.77)], 600, seed=3
    )

    def compute_difference(one, other):
        first, second = (ClassCounts.from_predictions(gold, run, 3) for run in (one, other))
        return abs(first.compute_metric(metric) - second.compute_metric(metric))

    samples = [run.astype(int) for run in runs.values()]
    expected = stats.permutation_test(
        samples,
        compute_difference,
        permutation_type="samples",
        alternative="greater",
        n_resamples=2500,
        rng=0,
    )
    assert 0.005 < expected.pvalue < 0.6
    actual = compare_predictions(gold, runs, labels, metric).p_value("run0", "run1")
    assert actual == pytest.approx(expected.pvalue, abs=0.025)


def test_a_difference_on_three_items_of_a_rare_class_is_not_significant():
    gold = np.r_[np.arange(600) % 2, [2, 2, 2]]
    runs = {"perfect": gold, "no_rare_class": np.where(gold == 2, 0, gold)}
    comparison = compare_predictions(gold, runs, "abc")
    assert comparison["perfect"].score - comparison["no_rare_class"].score > 0.3
    assert comparison.p_value("perfect", "no_rare_class") > 0.2


@pytest.mark.parametrize(("item_count", "is_significant"), [(1, False), (4, False), (40, True)])
def test_a_perfect_run_is_significantly_better_only_with_enough_items(item_count, is_significant):
    gold = np.arange(item_count) % 2
    assert (
        compare_predictions(gold, {"a": gold, "b": 1 - gold}, "xy").is_significant("a", "b") == is_significant
    )


@pytest.mark.parametrize(("count", "min_rate"), [(2, 0.02), (8, 0.015)])
def test_the_family_wise_error_rate_is_about_5_percent(count, min_rate):
    rejection_count = 0
    for seed in range(300):
        comparison = compare_predictions(
            *draw_runs([BINARY_POPULATION] * count, 400, seed), resamples=300, seed=seed
        )
        rejection_count += min(map(min, comparison.p_values)) <= 0.05
    assert min_rate <= rejection_count / 300 <= 0.075


@pytest.mark.parametrize("count", [100, 500])
def test_a_clearly_worse_run_is_significant_among_many_runs(count):
    arguments = draw_runs([BINARY_POPULATION] * (count - 1) + [build_population([6, 4], 0.68)], 2500, seed=0)
    comparison = compare_predictions(*arguments, resamples=1000)
    assert comparison[f"run{count - 1}"].rank_interval == (count, count)
    assert all(run.indistinguishable_from_best for run in comparison.runs[:-1])


def test_a_large_family_gets_the_verdicts_of_swapping_every_pair(monkeypatch):
    arguments = draw_graded_runs(12, 1000, 3)
    expected = np.array(compare_predictions(*arguments, resamples=1000).p_values)
    monkeypatch.setattr("scorer.stats.significance.LARGE_FAMILY_SIZE", 1)
    assert np.array(compare_predictions(*arguments, resamples=1000).p_values) == pytest.approx(
        expected, abs=0.1
    )
    gold = np.r_[np.arange(600) % 2, [2, 3, 4]]
    runs = {"perfect": gold, "no_rare_class": gold % 2}
    assert not compare_predictions(gold, runs, "abcde").is_significant("perfect", "no_rare_class")


def test_a_large_test_set_resampled_in_groups_keeps_its_p_value():
    comparison = compare_predictions(*build_discordant_runs(200_000, 5130, 4950), "accuracy", resamples=4000)
    assert comparison.p_value("a", "b") == pytest.approx(stats.binomtest(5130, 10_080).pvalue, abs=0.015)


def test_names_and_the_order_of_runs_items_and_labels_change_no_number():
    gold, runs, labels = draw_runs([build_population([5, 3, 2], 0.8)] * 6, 300, seed=1)
    first = compare_predictions(gold, runs, labels, resamples=1000)
    shuffle = np.random.default_rng(0).permutation(300)
    renamed = {f"z{9 - int(name[-1])}": 2 - run[shuffle] for name, run in reversed(runs.items())}
    second = compare_predictions(2 - gold[shuffle], renamed, [*labels[::-1], "unused"], resamples=1000)
    assert first.p_values == second.p_values
    assert [run.interval for run in first.runs] == [run.interval for run in second.runs]
    assert first.p_values != compare_predictions(gold, runs, labels, resamples=1000, seed=1).p_values


def test_a_run_has_the_same_interval_alone_and_in_a_comparison():
    run = compare_predictions(*draw_graded_runs(3, 300, 3)).runs[1]
    assert run.interval == compute_confidence_intervals(run.scores.confusion)["macro_f1"]


def test_a_baseline_is_tested_but_not_ranked():
    arguments = draw_graded_runs(3, 2000, 2)
    comparison = compare_predictions(*arguments, baselines={"run0"}, resamples=500)
    assert [(run.rank, run.rank_interval) for run in comparison.runs] == [
        (None, None),
        (1, (1, 1)),
        (2, (2, 2)),
    ]
    assert comparison.best.name == "run1"
    assert comparison.p_values == compare_predictions(*arguments, resamples=500).p_values
    assert comparison.family == "all 3 pairs of the 3 runs, baselines included"


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_comparison_round_trips_through_json(count):
    gold, runs, labels = draw_graded_runs(3, 100, 2)
    comparison = compare_predictions(gold, dict([*runs.items()][:count]), labels, resamples=200)
    assert Comparison.from_dict(json.loads(json.dumps(comparison.as_dict()))) == comparison
