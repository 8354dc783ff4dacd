"""Measure interval coverage and the type I error rate for each task type, and for tracks.

python -m benchmarks.task_type_calibration [--trials N] [--only TEXT]

Each case draws a large population once. Its scores are the true ones, and a trial samples a test set from it.
"""

import argparse
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.calibration import RESAMPLES, format_rate
from benchmarks.harness import print_table
from benchmarks.synthetic_runs import build_population, draw_runs
from scorer.stats.comparison import compare_runs
from scorer.stats.evaluation import Evaluator, TrackEvaluator
from scorer.task_types.base import TaskType
from scorer.task_types.metric import Targets
from scorer.task_types.registry import get_task_type

RUN_COUNT = 5
_POPULATION_SIZE = 60_000
_TEXT_LENGTH = 80


@dataclass(frozen=True)
class Population:
    """The runs are equally good, and their errors are correlated."""

    task_type: TaskType
    gold: Targets
    runs: Sequence[Targets]

    @classmethod
    def from_cells(
        cls, task_type: TaskType, columns: Sequence[Sequence[str]], texts: Sequence[str] | None = None
    ) -> Population:
        gold, *runs = (task_type.parse_cells(cells, texts) for cells in columns)
        return cls(task_type, gold, runs)

    def sample(self, generator: Generator, item_count: int) -> Population:
        indices = generator.integers(len(self.gold), size=item_count)
        return replace(self, gold=self.gold[indices], runs=[run[indices] for run in self.runs])


def draw_noise(generator: Generator, *shape: int) -> NDArray:
    """Return standard normal noise for each run, half of whose variance the runs share."""
    return (generator.normal(size=shape) + generator.normal(size=(RUN_COUNT, *shape))) / 2**0.5


def draw_single_label(generator: Generator, size: int) -> Population:
    gold, runs, labels = draw_runs([build_population([85, 15], [0.9, 0.6])] * RUN_COUNT, size, seed=0)
    return Population(
        get_task_type("single-label")(tuple(labels), positive=(labels[1],)), gold, [*runs.values()]
    )


def draw_regression(generator: Generator, size: int, *, has_heavy_tails: bool = False) -> Population:
    gold = generator.normal(size=size).round(1)
    scales = np.sqrt(5 / generator.chisquare(5, size)) if has_heavy_tails else 1
    runs = gold + 0.7 * scales * draw_noise(generator, size)
    columns = [list(map(str, values.tolist())) for values in (gold, *runs)]
    return Population.from_cells(get_task_type("regression")(), columns)


def draw_multi_label(generator: Generator, size: int, *, label_count: int) -> Population:
    labels = np.array([f"label{index:02}" for index in range(label_count)])
    latent = generator.normal(size=(size, label_count)) + 0.5 * generator.normal(size=(size, 1))
    thresholds = np.linspace(0.4, 1.8 if label_count < 10 else 3, label_count)
    runs = 0.85 * latent + 0.55 * draw_noise(generator, size, label_count)
    columns = [
        [json.dumps(labels[row].tolist()) for row in values > thresholds] for values in (latent, *runs)
    ]
    return Population.from_cells(get_task_type("multi-label")(tuple(labels.tolist())), columns)


def draw_distribution(generator: Generator, size: int) -> Population:
    probabilities = generator.dirichlet([1.2, 0.6, 0.4], size)
    runs = (probabilities + 0.02) * np.exp(draw_noise(generator, size, 3))
    matrices = (generator.multinomial(5, probabilities) / 5, *(runs / runs.sum(axis=2, keepdims=True)))
    columns = [list(map(json.dumps, matrix.tolist())) for matrix in matrices]
    return Population.from_cells(get_task_type("distribution")(("0", "1", "2")), columns)


def draw_spans(generator: Generator, size: int) -> Population:
    """Each text has three slots, each of which may hold a span."""
    latent = generator.normal(size=(size, 3))
    starts = np.arange(3) * 25 + generator.integers(8, size=(size, 3))
    ends = starts + generator.integers(4, 12, size=(size, 3))

    def format_cells(values: NDArray, end_offsets: NDArray) -> list[str]:
        spans = np.stack([starts, ends + end_offsets], axis=2)
        return [json.dumps(row[mask].tolist()) for row, mask in zip(spans, values > 0.4, strict=True)]

    offsets = 3 * (draw_noise(generator, size, 3) > 0.8)
    runs = map(format_cells, 0.85 * latent + 0.55 * draw_noise(generator, size, 3), offsets, strict=True)
    columns = [format_cells(latent, np.zeros_like(ends)), *runs]
    return Population.from_cells(get_task_type("spans")(), columns, ["x" * _TEXT_LENGTH] * size)


POPULATIONS: Mapping[str, Callable[[Generator, int], Population]] = {
    "single-label, 15% positive": draw_single_label,
    "multi-label, 6 classes": partial(draw_multi_label, label_count=6),
    "multi-label, 20 classes with a long tail": partial(draw_multi_label, label_count=20),
    "spans": draw_spans,
    "distribution": draw_distribution,
    "regression": draw_regression,
    "regression, heavy-tailed errors": partial(draw_regression, has_heavy_tails=True),
}


def count_covered(population: Population, item_count: int, trials: int) -> dict[str, int]:
    """Return, for each metric, the number of trials whose interval contains the true score."""
    generator = np.random.default_rng(1)
    truth = Evaluator(population.task_type, population.gold).score(population.runs[0]).values
    counts = dict.fromkeys(truth, 0)
    for seed in range(trials):
        sample = population.sample(generator, item_count)
        evaluator = Evaluator(sample.task_type, sample.gold)
        intervals = evaluator.compute_intervals(sample.runs[0], resamples=RESAMPLES, seed=seed)
        for metric, (low, high) in intervals.items():
            counts[metric] += low <= truth[metric] <= high
    return counts


def count_rejections(
    population: Population, metric: str, item_count: int, trials: int, run_count: int
) -> int:
    """Return the number of trials in which any pair of equally good runs differs significantly."""
    generator, count = np.random.default_rng(2), 0
    for seed in range(trials):
        sample = population.sample(generator, item_count)
        runs = {f"run{index}": run for index, run in enumerate(sample.runs[:run_count])}
        evaluator = Evaluator(sample.task_type, sample.gold, metric)
        comparison = compare_runs(evaluator, runs, resamples=RESAMPLES // 2, seed=seed)
        count += min(map(min, comparison.p_values)) <= comparison.alpha
    return count


def measure_type(name: str, trials: int) -> list[list[object]]:
    population = POPULATIONS[name](np.random.default_rng(0), _POPULATION_SIZE)
    metric = population.task_type.metrics[-1 if population.task_type.positive else 0].name
    rows: list[list[object]] = []
    for item_count in (50, 300, 1_200):
        covered = count_covered(population, item_count, trials)
        lowest = min(covered, key=covered.__getitem__)
        coverage = format_rate(covered[metric], trials), f"{covered[lowest] / trials:.1%} (`{lowest}`)"
        rejections = [
            format_rate(count_rejections(population, metric, item_count, count, run_count), count)
            for run_count, count in ((2, trials), (RUN_COUNT, trials // 3))
        ]
        rows.append([name, f"`{metric}`", f"{item_count:,}", *coverage, *rejections])
    return rows


def measure_tracks(trials: int) -> Iterator[list[object]]:
    """Three tasks either have separate items, or are copies of one task, the extreme of shared items."""
    generator = np.random.default_rng(0)
    population = draw_single_label(generator, _POPULATION_SIZE)
    truth = Evaluator(population.task_type, population.gold).score(population.runs[0]).macro_f1
    for has_shared_items in (True, False):
        for item_count in (50, 300):
            covered_count = rejection_count = 0
            for seed in range(trials):
                samples = {name: population.sample(generator, item_count) for name in "abc"}
                if has_shared_items:
                    samples = dict.fromkeys(samples, samples["a"])
                keys = np.arange(item_count) + np.arange(3)[:, None] * item_count * (not has_shared_items)
                tasks = {
                    name: Evaluator(sample.task_type, sample.gold, item_keys=task_keys)
                    for (name, sample), task_keys in zip(samples.items(), keys, strict=True)
                }
                runs = {
                    f"run{index}": {name: samples[name].runs[index] for name in tasks} for index in (0, 1)
                }
                comparison = compare_runs(TrackEvaluator(tasks), runs, resamples=RESAMPLES, seed=seed)
                low, high = comparison["run0"].interval
                covered_count += low <= truth <= high
                rejection_count += comparison.is_significant("run0", "run1")
            rates = (format_rate(count, trials) for count in (covered_count, rejection_count))
            yield ["shared" if has_shared_items else "separate", f"{item_count:,}", *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300, help="simulated test sets for each row")
    parser.add_argument("--only", default="", help='run the cases whose name contains this, or "track"')
    arguments = parser.parse_args()
    header = [
        "Task",
        "Metric",
        "Items",
        "Coverage",
        "Lowest of all metrics",
        "Type I errors, 2 runs",
        "5 runs",
    ]
    if names := [name for name in POPULATIONS if arguments.only in name]:
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # for the workers, which use one core each
        with ProcessPoolExecutor() as pool:
            tables = pool.map(partial(measure_type, trials=arguments.trials), names)
            print_table("95% intervals, and tests at 0.05", header, chain.from_iterable(tables))
    if arguments.only in "track":
        header = ["Items", "Items per task", "Coverage", "Type I errors, 2 runs"]
        print_table("The mean macro F1 of a track of three tasks", header, measure_tracks(arguments.trials))


if __name__ == "__main__":
    main()
