"""Scores of the classical baselines with their default options.

python -m benchmarks.classical_accuracy [--only NAME] [--seed N]
"""

import argparse
from collections.abc import Iterator, Sequence
from functools import cache, partial

from baselines.core.progress import ignore_progress
from baselines.papers.corpora import load_corpus_task
from baselines.papers.evaluation import run_experiment
from baselines.papers.experiment import Experiment
from benchmarks.harness import SHARED, print_table
from scorer.task_types.single_label_metrics import METRICS

ROMANIAN = "news-ro-offense"
TASKS_BY_SYSTEM = {
    "bow-svm": ["mold"],
    "ngram-svm": ["mold", "sold", ROMANIAN],
    "fasttext-svm": ["mold", "sold", ROMANIAN],
}


def measure_systems(names: Sequence[str], seed: int) -> Iterator[list[str]]:
    get_task = cache(partial(load_corpus_task, source=SHARED / "data"))
    for name in names:
        for task in TASKS_BY_SYSTEM[name]:
            fold_count = 5 if task == ROMANIAN else None
            experiment = Experiment(name, name, (), paper="", task=task, fold_count=fold_count)
            result = run_experiment(experiment, get_task, seed, ignore_progress)
            if result.error:
                raise SystemExit(result.error)
            for metric in ["macro_f1", "weighted_f1"] if task == ROMANIAN else ["macro_f1"]:
                interval = "{:.3f} to {:.3f}".format(*result.intervals[metric])
                scored_on = f"{task}, {'five folds' if fold_count else 'test'}"
                yield [name, scored_on, METRICS[metric], f"{result.scores.values[metric]:.4f}", interval]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=list(TASKS_BY_SYSTEM))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = measure_systems(arguments.only or list(TASKS_BY_SYSTEM), arguments.seed)
    print_table(f"Seed {arguments.seed}", ["System", "Scored on", "Metric", "Score", "95% interval"], rows)


if __name__ == "__main__":
    main()
