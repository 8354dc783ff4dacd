"""The fast paths of resampling give the results of the plain computation."""

import numpy as np
import pytest

from scorer.stats.cached_evaluation import CachedEvaluator
from scorer.stats.comparison import compare_runs
from scorer.stats.evaluation import Evaluator
from scorer.stats.resampling import MAX_WEIGHT, ItemSampler
from scorer.stats.significance import LARGE_FAMILY_SIZE
from scorer.stats.units import UnitStatistics, assign_units
from scorer.task_types.multi_label import MultiLabel
from scorer.task_types.registry import get_task_type

MULTI_LABEL = MultiLabel(("a", "b", "c"))


def draw_multi_label_runs(item_count, run_count):
    generator = np.random.default_rng(0)
    gold = generator.random((item_count, 3)) < 0.3
    rates = np.linspace(0.02, 0.4, run_count)
    return gold, {
        f"run{index}": gold ^ (generator.random(gold.shape) < rate) for index, rate in enumerate(rates)
    }


def test_weights_do_not_depend_on_the_batch_size():
    weights, sampler = ItemSampler(0).draw_weights(300_000), ItemSampler(0)
    batches = [sampler.draw_weights(size) for size in (4, 65_532, 100_000, 134_464)]
    assert np.array_equal(np.concatenate(batches), weights)
    assert (weights.mean(), weights.var()) == pytest.approx((1, 1), abs=0.01)
    assert weights.max() == MAX_WEIGHT


@pytest.mark.parametrize("density", [0.02, 0.5])
@pytest.mark.parametrize("factor", [True, -3, 5_000, 10**7 + 1, 0.25])
def test_weighted_totals_are_exact_for_any_statistics(density, factor):
    generator = np.random.default_rng(0)
    values = (generator.random((3, 700, 200)) < density) * factor
    values[:, :, :50] = values[0, :, :50]
    units, _ = assign_units([np.arange(700), np.arange(700, 2000)], 800, ItemSampler(0))
    statistics = UnitStatistics(map(units.sum_items, values), 3, 700)
    weights = generator.integers(MAX_WEIGHT + 1, size=(800, 5), dtype=np.uint8)
    item_weights = weights[units.shared_indices[units.indices]].astype(float)
    assert np.array_equal(
        statistics.apply_weights(units.select_weights(weights)), values.transpose(2, 0, 1) @ item_weights
    )


def test_a_cached_evaluator_gives_the_same_results_for_each_seed():
    gold, runs = draw_multi_label_runs(60, 3)
    runs["copy"], cached = runs["run1"].copy(), CachedEvaluator(MULTI_LABEL, gold)
    for seed in (0, 1, 0):
        expected = compare_runs(Evaluator(MULTI_LABEL, gold), runs, resamples=200, seed=seed)
        assert compare_runs(cached, runs, resamples=200, seed=seed) == expected


def test_a_large_family_of_counts_gets_the_verdicts_of_swapping_every_pair(monkeypatch):
    gold, runs = draw_multi_label_runs(400, 12)
    evaluator = Evaluator(MULTI_LABEL, gold)
    expected = np.array(compare_runs(evaluator, runs, resamples=500).p_values)
    monkeypatch.setattr("scorer.stats.significance.LARGE_FAMILY_SIZE", 1)
    actual = np.array(compare_runs(evaluator, runs, resamples=500).p_values)
    assert actual[expected < 0.2] == pytest.approx(expected[expected < 0.2], abs=0.01)
    assert np.array_equal(actual <= 0.05, expected <= 0.05)


def test_a_large_family_finds_no_difference_on_five_items():
    """By chance, some pairs are many bootstrap standard errors apart. No exact p-value is below 2/32."""
    gold, *runs = np.random.default_rng(0).normal(size=(LARGE_FAMILY_SIZE + 30, 5))
    evaluator = Evaluator(get_task_type("regression")(), gold, "mae")
    comparison = compare_runs(evaluator, {str(index): run for index, run in enumerate(runs)}, resamples=300)
    assert np.min(comparison.p_values) > 0.05


@pytest.mark.parametrize("metric", ["mae", "rmse", "pearson"])
def test_an_interval_does_not_depend_on_the_other_runs_of_its_batch(metric):
    rng = np.random.default_rng(0)
    gold = rng.integers(0, 5, 40) / 10
    runs = [gold + 0.1 * (rng.random(40) < rate) for rate in (0.05, 0.1, 0.2, 0.3, 0.5)]
    evaluator = Evaluator(get_task_type("regression")(), gold, metric)
    alone = [evaluator.compute_intervals(run)[metric] for run in runs]
    assert evaluator.compute_official_intervals(runs) == alone
