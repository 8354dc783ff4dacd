import numpy as np
import pytest
from scipy import stats

from benchmarks.synthetic_runs import build_population, draw_graded_runs
from scorer.errors import InputError
from scorer.stats.intervals import compute_confidence_intervals
from scorer.stats.resampling import CellSampler
from scorer.task_types.single_label_metrics import METRICS, ClassCounts, build_confusion_matrix


@pytest.mark.parametrize("class_count", [2, 5])
def test_intervals_agree_with_scipys_bootstrap_of_the_items(class_count):
    gold, runs, _ = draw_graded_runs(3, 800, class_count)

    def compute_all_metrics(gold, predicted):
        counts = ClassCounts.from_predictions(gold, predicted, class_count)
        return [counts.compute_metric(metric) for metric in METRICS]

    samples = (gold, runs["run1"])
    expected = stats.bootstrap(
        samples, compute_all_metrics, paired=True, n_resamples=4000, method="percentile", rng=0
    )
    actual = compute_confidence_intervals(build_confusion_matrix(*samples, class_count))
    assert np.allclose(list(actual.values()), np.transpose(expected.confidence_interval), atol=0.003)


@pytest.mark.parametrize("mean", [1, 7, 400, 900_000])
def test_resampled_counts_follow_the_poisson_distribution(mean):
    draws = np.concatenate(CellSampler(0).draw_counts(mean, 10, 10_000))
    points = np.unique(draws)[:: 1 + mean // 20_000]
    observed = np.searchsorted(np.sort(draws), points, side="right") / len(draws)
    assert np.abs(observed - stats.poisson.cdf(points, mean)).max() < 0.006


@pytest.mark.parametrize(
    ("cells", "item_count", "trials"),
    [
        (build_population([6, 4], 0.8), 1000, 500),
        (build_population([1, 1], 0.97), 50, 500),
        (build_population([1 / index for index in range(1, 41)], 0.7), 1200, 150),
    ],
    ids=["binary", "nearly perfect", "long tail"],
)
def test_intervals_have_about_95_percent_coverage(cells, item_count, trials):
    truth, generator, covered = (
        ClassCounts.from_confusion(cells).compute_macro_f1(),
        np.random.default_rng(0),
        0,
    )
    for seed in range(trials):
        confusion = generator.multinomial(item_count, cells.ravel()).reshape(cells.shape)
        low, high = compute_confidence_intervals(confusion, resamples=500, seed=seed, metrics=["macro_f1"])[
            "macro_f1"
        ]
        covered += low <= truth <= high
    assert 0.9 <= covered / trials <= (0.975 if item_count == 1000 else 1)


@pytest.mark.parametrize(
    ("class_count", "item_count", "recall", "max_width"),
    [(20, 150, 0.7, 0.3), (100, 500, 0.7, 0.3), (20, 150, np.linspace(0.9, 0.1, 20), 0.4)],
    ids=["20 classes", "100 classes", "rare classes are missed"],
)
def test_macro_intervals_cover_93_percent_with_long_tailed_classes(
    class_count, item_count, recall, max_width
):
    cells = build_population(1 / np.arange(1, class_count + 1), recall)
    truth, generator = ClassCounts.from_confusion(cells), np.random.default_rng(0)
    confusions = generator.multinomial(item_count, cells.ravel(), 150).reshape(-1, *cells.shape)
    intervals = [compute_confidence_intervals(confusion, resamples=200) for confusion in confusions]
    for metric in ("macro_f1", "macro_precision", "macro_recall", "harmonic_macro_f1"):
        low, high = np.transpose([interval[metric] for interval in intervals])
        assert (
            np.mean((low <= truth.compute_metric(metric)) & (truth.compute_metric(metric) <= high)) >= 0.93
        ), metric
        assert np.mean(high - low) < max_width, metric


def test_a_perfect_run_on_few_items_has_a_nonzero_interval_width():
    low, high = compute_confidence_intervals([[10, 0], [0, 10]])["accuracy"]
    assert high == 1
    assert low == pytest.approx(stats.binomtest(20, 20).proportion_ci().low, abs=0.02)


def test_every_interval_contains_its_score_and_is_between_0_and_1():
    generator = np.random.default_rng(0)
    for _ in range(200):
        confusion = generator.poisson(generator.choice([0.1, 1, 5]), (3, 3))
        confusion[0, generator.integers(3)] += 1
        for metric, (low, high) in compute_confidence_intervals(confusion, resamples=200).items():
            assert 0 <= low <= ClassCounts.from_confusion(confusion).compute_metric(metric) <= high <= 1


def test_intervals_are_deterministic_for_each_seed_including_0():
    confusion = [[410, 90], [60, 440]]
    assert compute_confidence_intervals(confusion, seed=0) == compute_confidence_intervals(confusion, seed=0)
    assert compute_confidence_intervals(confusion, seed=0) != compute_confidence_intervals(confusion, seed=1)


def test_the_order_of_labels_and_unused_labels_change_nothing():
    reordered = [[440, 0, 60], [0, 0, 0], [90, 0, 410]]
    assert compute_confidence_intervals([[410, 90], [60, 440]]) == compute_confidence_intervals(reordered)


@pytest.mark.parametrize(
    "settings", [{"resamples": 5}, {"resamples": 10**9}, {"seed": -1}, {"level": 95}, {"level": 0.99999}]
)
def test_invalid_settings_are_rejected(settings):
    with pytest.raises(InputError):
        compute_confidence_intervals([[4, 1], [1, 4]], **settings)
