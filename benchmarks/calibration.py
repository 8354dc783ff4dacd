"""Measure the coverage of the confidence intervals and the type I error rate of the paired tests.

python -m benchmarks.calibration [--trials N]
"""

import argparse
import math
from collections.abc import Iterator

import numpy as np

from benchmarks.harness import print_table
from benchmarks.synthetic_runs import build_population, draw_runs
from scorer.stats.comparison import compare_predictions
from scorer.stats.intervals import compute_confidence_intervals
from scorer.stats.ranking import compute_ranks
from scorer.task_types.single_label_metrics import METRICS, ClassCounts

RESAMPLES = 1_000
LONG_TAIL = [1 / index for index in range(1, 101)]
FALLING_RECALL = np.linspace(0.9, 0.1, 100).tolist()

COVERAGE_CASES = [
    ("2 classes", build_population([6, 4], 0.8), 2_500),
    ("2 classes", build_population([6, 4], 0.8), 200),
    ("2 classes", build_population([1, 1], 0.8), 20),
    ("2 classes, 97% accuracy", build_population([1, 1], 0.97), 50),
    ("2 classes, one of 2%", build_population([98, 2], [0.99, 0.6]), 300),
    ("5 classes, the rarest 1%", build_population([60, 25, 10, 4, 1], 0.7), 500),
    ("100 equal classes", build_population([1] * 100, 0.7), 2_500),
    ("100 classes, long tail", build_population(LONG_TAIL, 0.7), 2_500),
    ("100 classes, long tail", build_population(LONG_TAIL, 0.7), 500),
    ("100 classes, long tail, 95% accuracy", build_population(LONG_TAIL, 0.95), 500),
    ("100 classes, long tail, recall from 90% to 10%", build_population(LONG_TAIL, FALLING_RECALL), 500),
    ("100 classes, long tail", build_population(LONG_TAIL, 0.7), 150),
    ("20 classes, long tail", build_population(LONG_TAIL[:20], 0.7), 150),
    (
        "20 classes, long tail, recall from 90% to 10%",
        build_population(LONG_TAIL[:20], FALLING_RECALL[::5]),
        150,
    ),
    ("20 classes, steep tail", build_population([size**2 for size in LONG_TAIL[:20]], 0.7), 300),
    ("8 classes, each half the last", build_population([0.5**index for index in range(8)], 0.7), 200),
    ("50 equal classes", build_population([1] * 50, 0.7), 150),
]

_BINARY = build_population([6, 4], 0.8)
_IMBALANCED = build_population([60, 25, 10, 4, 1], 0.7)
# (description, populations, item count, fraction of items with independent errors)
NULL_CASES = [
    ("2 runs", [_BINARY] * 2, 1_000, 0.5),
    (
        "2 runs, equal by opposite errors",
        [build_population([1, 1], [0.9, 0.6]), build_population([1, 1], [0.6, 0.9])],
        500,
        0.5,
    ),
    ("2 runs that differ on about 5 items", [_BINARY] * 2, 500, 0.016),
    ("2 runs, tiny test set", [_BINARY] * 2, 15, 1.0),
    ("2 runs, a class of about 3 items", [_IMBALANCED] * 2, 300, 1.0),
    ("10 runs", [_BINARY] * 10, 1_000, 0.5),
    ("10 runs that differ on about 5 items", [_BINARY] * 10, 500, 0.016),
    ("10 runs, tiny test set", [_BINARY] * 10, 15, 1.0),
    ("10 runs, a class of about 3 items", [_IMBALANCED] * 10, 300, 1.0),
    ("52 runs", [_BINARY] * 52, 1_000, 0.5),
    ("3 runs, resampled in groups", [_BINARY] * 3, 30_000, 0.5),
]


def format_rate(count: int, trials: int) -> str:
    rate = count / trials
    return f"{rate:.1%} ± {100 * math.sqrt(rate * (1 - rate) / trials):.1f}"


def measure_interval_coverage(trials: int) -> Iterator[list[object]]:
    generator = np.random.default_rng(0)
    for name, cells, item_count in COVERAGE_CASES:
        truth = ClassCounts.from_confusion(cells)
        covered = dict.fromkeys(METRICS, 0)
        total_width = 0.0
        for trial in range(trials):
            confusion = generator.multinomial(item_count, cells.ravel()).reshape(cells.shape)
            for metric, (low, high) in compute_confidence_intervals(
                confusion, resamples=RESAMPLES, seed=trials + trial
            ).items():
                covered[metric] += bool(low <= truth.compute_metric(metric) <= high)
                total_width += high - low if metric == "macro_f1" else 0
        coverage_range = f"{min(covered.values()) / trials:.1%} to {max(covered.values()) / trials:.1%}"
        yield [
            name,
            f"{item_count:,}",
            format_rate(covered["macro_f1"], trials),
            f"{total_width / trials:.2f}",
            coverage_range,
        ]


def measure_type_1_error(trials: int) -> Iterator[list[object]]:
    for name, populations, item_count, independence in NULL_CASES:
        trial_count = trials // 3 if len(populations) > 10 or item_count > 10_000 else trials
        rejection_count = 0
        for trial in range(trial_count):
            drawn = draw_runs(populations, item_count, trial, independence=independence)
            comparison = compare_predictions(*drawn, resamples=RESAMPLES, seed=trials + trial)
            rejection_count += min(map(min, comparison.p_values)) <= comparison.alpha
        yield [name, f"{item_count:,}", format_rate(rejection_count, trial_count)]


def measure_rank_coverage(trials: int) -> Iterator[list[object]]:
    for step in (0.002, 0.01, 0.03):
        populations = [build_population([6, 4], 0.85 - step * index) for index in range(10)]
        truth = compute_ranks(
            [float(ClassCounts.from_confusion(cells).compute_macro_f1()) for cells in populations]
        )
        covered = 0
        for trial in range(trials):
            comparison = compare_predictions(
                *draw_runs(populations, 1_000, trial), resamples=RESAMPLES, seed=trials + trial
            )
            intervals = [comparison[f"run{number}"].rank_interval for number in range(10)]
            covered += all(
                low <= true_rank <= high for true_rank, (low, high) in zip(truth, intervals, strict=True)
            )
        yield [step, format_rate(covered, trials)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=800, help="simulated test sets for each row")
    parser.add_argument("--intervals-only", action="store_true", help="skip the paired tests")
    arguments = parser.parse_args()
    trials = arguments.trials
    header = ["Test set", "Items", "Coverage of macro F1", "Mean width", "All six metrics"]
    print_table("Coverage of 95% confidence intervals", header, measure_interval_coverage(trials))
    if arguments.intervals_only:
        return
    header = ["Equally good runs", "Items", "Family-wise error rate at 0.05"]
    print_table("Type I errors", header, measure_type_1_error(trials))
    header = ["Step in accuracy between 10 runs", "Simultaneous coverage at 95%"]
    print_table("Rank intervals, 1,000 items", header, measure_rank_coverage(trials))


if __name__ == "__main__":
    main()
