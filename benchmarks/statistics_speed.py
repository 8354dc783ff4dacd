"""Time intervals, comparisons and the paper kit, with scipy.stats.bootstrap as the reference.

python -m benchmarks.statistics_speed
"""

import itertools
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from benchmarks.harness import print_table, time_call, time_python
from benchmarks.synthetic_runs import draw_graded_runs
from scorer.report.inputs import Entry, Names, TaskData
from scorer.report.kit import paper_kit
from scorer.report.results.task_result import analyse
from scorer.runs import write_run
from scorer.stats.comparison import compare_predictions
from scorer.stats.intervals import compute_confidence_intervals
from scorer.task_types.single_label_metrics import build_confusion_matrix

ITEM_COUNT = 2_500
SEEDS = itertools.count()


def compute_reference_f1(gold: NDArray, predicted: NDArray, class_count: int, axis: int = -1) -> NDArray:
    """Compute macro F1 for a batch of resamples, with masks or bincount, whichever is faster."""
    is_correct = gold == predicted
    if class_count <= 5:
        scores = []
        for label in range(class_count):
            is_gold = gold == label
            occurrences = np.count_nonzero(is_gold, axis) + np.count_nonzero(predicted == label, axis)
            scores.append(2 * np.count_nonzero(is_gold & is_correct, axis) / occurrences)
        return np.mean(scores, axis=0)
    batch = gold.size // gold.shape[-1]
    offsets = np.arange(batch).reshape(*gold.shape[:-1], 1) * class_count
    count = partial(np.bincount, minlength=batch * class_count)
    gold_cells = gold + offsets
    f1 = (
        2 * count(gold_cells[is_correct]) / (count(gold_cells.ravel()) + count((predicted + offsets).ravel()))
    )
    return f1.reshape(*gold.shape[:-1], class_count).mean(axis=-1)


def run_scipy_bootstrap(statistic: Callable[..., NDArray], *samples: NDArray) -> object:
    samples = tuple(sample.astype(np.uint8) for sample in samples)
    settings = {"paired": True, "vectorized": True, "method": "percentile", "batch": 200}
    return stats.bootstrap(samples, statistic, n_resamples=10_000, rng=0, **settings)


def compute_reference_difference(
    gold: NDArray, one: NDArray, other: NDArray, class_count: int, axis: int = -1
) -> NDArray:
    return compute_reference_f1(gold, one, class_count, axis) - compute_reference_f1(
        gold, other, class_count, axis
    )


def compute_podium_intervals(
    gold: NDArray, run: NDArray, class_count: int, metrics: dict[str, list[str]]
) -> object:
    # Use a new seed for each call, so that no cached permutation is reused.
    return compute_confidence_intervals(
        build_confusion_matrix(gold, run, class_count), seed=next(SEEDS), **metrics
    )


def measure_intervals() -> Iterator[list[object]]:
    for class_count in (2, 5, 100):
        gold, runs, _ = draw_graded_runs(3, ITEM_COUNT, class_count)
        run = runs["run1"]
        scipy_seconds = time_call(
            partial(run_scipy_bootstrap, partial(compute_reference_f1, class_count=class_count), gold, run), 3
        )
        one_metric_seconds = time_call(
            partial(compute_podium_intervals, gold, run, class_count, {"metrics": ["macro_f1"]}), 15
        )
        all_metrics_seconds = time_call(partial(compute_podium_intervals, gold, run, class_count, {}), 15)
        yield [
            class_count,
            f"{scipy_seconds:.2f} s",
            f"{one_metric_seconds * 1e3:.1f} ms",
            f"{scipy_seconds / one_metric_seconds:.0f}x",
            f"{all_metrics_seconds * 1e3:.1f} ms",
        ]


def measure_comparisons() -> Iterator[list[object]]:
    for class_count in (2, 5, 100):
        gold, runs, labels = draw_graded_runs(100, ITEM_COUNT, class_count)
        statistic = partial(compute_reference_difference, class_count=class_count)
        pair_seconds = time_call(
            partial(run_scipy_bootstrap, statistic, gold, runs["run10"], runs["run60"]), 3
        )
        podium_seconds = time_call(partial(compare_predictions, gold, runs, labels), 1)
        yield [
            class_count,
            f"{pair_seconds * 4950:,.0f} s",
            f"{podium_seconds:.2f} s",
            f"{pair_seconds * 4950 / podium_seconds:,.0f}x",
        ]


def measure_command() -> Iterator[list[object]]:
    for count, item_count in ((3, ITEM_COUNT), (100, ITEM_COUNT), (10, 1_000_000)):
        gold, runs, labels = draw_graded_runs(count, item_count, 2)
        ids = [f"item{number}" for number in range(item_count)]
        with tempfile.TemporaryDirectory() as directory:
            paths = [Path(directory, f"{name}.csv") for name in ["gold", *runs]]
            for path, label_indices in zip(paths, [gold, *runs.values()], strict=True):
                path.write_bytes(write_run(ids, [labels[index] for index in label_indices.tolist()]))
            del ids, gold, runs
            measured = time_python("-m", "scorer", "compare", *paths)
        yield [count, f"{item_count:,}", f"{measured.seconds:.2f} s", f"{measured.mebibytes:.0f} MiB"]


def measure_longest_stall(work: Callable[[], object]) -> tuple[float, float]:
    """Return the duration of `work`, and the longest that it blocked another thread, in seconds."""
    worker = threading.Thread(target=work)
    start = last = time.perf_counter()
    longest = 0.0
    worker.start()
    while worker.is_alive():
        time.sleep(0.005)
        now = time.perf_counter()
        longest, last = max(longest, now - last), now
    return last - start, longest


def measure_publishing() -> Iterator[list[object]]:
    for class_count, team_count in ((2, 100), (2, 500), (5, 100)):
        gold, runs, labels = draw_graded_runs(500, 10_000, class_count)
        entries = [
            Entry(key, f"team{number % team_count}", run) for number, (key, run) in enumerate(runs.items())
        ]
        task, results = TaskData("task", tuple(labels), gold), []
        analysis, stall = measure_longest_stall(lambda: results.append(analyse(task, entries)))  # noqa: B023
        kit, kit_stall = measure_longest_stall(partial(paper_kit, "Benchmark", results, Names.of(entries)))
        seconds = [f"{part:.1f} s" for part in (analysis, kit, analysis + kit)]
        yield [class_count, team_count, *seconds, f"{max(stall, kit_stall) * 1e3:.0f} ms"]


def main() -> None:
    # First, because a child's peak memory is never reported below that of its parent.
    print_table("scorer compare, whole process", ["Runs", "Items", "Time", "Peak memory"], measure_command())
    header = ["Classes", "SciPy", "Podium", "Speedup", "All six metrics"]
    print_table("An interval for macro F1: 10,000 resamples of 2,500 items", header, measure_intervals())
    header = ["Classes", "SciPy, one pair timed x 4,950", "Podium", "Speedup"]
    print_table("All pairs of 100 runs of 2,500 items", header, measure_comparisons())
    header = ["Classes", "Teams", "Analysis", "Kit", "Together", "Longest wait of another thread"]
    print_table("Publishing 500 runs of 10,000 items", header, measure_publishing())


if __name__ == "__main__":
    main()
