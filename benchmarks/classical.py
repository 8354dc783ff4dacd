"""Whole-process speed of the classical baselines on SOLD.

python -m benchmarks.classical [--only NAME] [--growth]
"""

import argparse
import random
import resource
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import scorer
from benchmarks.harness import SHARED, Measurement, print_table, time_python
from data_splits.catalogue import get_task
from scorer.task import Split, Task

SYSTEMS = ("bow-svm", "fasttext-svm", "ngram-svm")
SIZES = (7_500, 30_000, 120_000)


def time_system(name: str, task: Path, run: Path, repeats: int = 1) -> Measurement:
    return time_python("-m", "baselines", "run", name, task, "--out", run, "--force", repeats=repeats)


def compare_with_reference(names: Sequence[str], task: Path, run: Path) -> Iterator[list[str]]:
    for name in names:
        measured = time_system(name, task, run, repeats=3 if name == "bow-svm" else 1)
        row = [name, f"{measured.seconds:.1f}", f"{scorer.score(task, run).macro_f1:.3f}"]
        if name == "ngram-svm":
            yield [*row, "", "", ""]
            continue
        reference = time_python("-m", "benchmarks.classical_reference", name, task, run)
        row += [f"{reference.seconds:.1f}", f"{scorer.score(task, run).macro_f1:.3f}"]
        yield [*row, f"{reference.seconds / measured.seconds:.1f}x"]


def enlarge_task(task: Task, size: int) -> Task:
    """Splice each text from two of one class, and misspell a tenth of the words to grow the vocabulary."""
    train, rng = task.split("train"), random.Random(0)
    texts_by_label: dict[str, list[list[str]]] = {}
    for text, label in zip(train.texts, train.labels or (), strict=True):
        texts_by_label.setdefault(label, []).append(text.split())

    def misspell_word(word: str) -> str:
        index = rng.randrange(len(word))
        return word[:index] + rng.choice(word) + word[index + 1 :] if rng.random() < 0.1 else word

    labels, texts = rng.choices(train.labels or (), k=size), []
    for label in labels:
        first, second = rng.choices(texts_by_label[label], k=2)
        texts.append(" ".join(map(misspell_word, first[: len(first) // 2] + second[len(second) // 2 :])))
    splits = {"train": Split(list(map(str, range(size))), texts, labels), "test": task.split("test")}
    return Task.build(replace(task.info, name=f"sold-{size}"), splits)


def measure_growth(names: Sequence[str], sold: Task, directory_path: Path) -> Iterator[list[str]]:
    for size in SIZES:
        enlarge_task(sold, size).save(directory_path / str(size))
    for name in names:
        seconds = []
        for size in SIZES:
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            memory = time_system(name, directory_path / str(size), directory_path / "run.csv").mebibytes
            seconds.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        times = [f"{duration:.1f}" for duration in seconds]
        yield [name, *times, f"{seconds[2] / seconds[1]:.1f}x", f"{memory / 1024:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=SYSTEMS)
    parser.add_argument("--growth", action="store_true", help="time up to 120,000 posts instead (8 minutes)")
    arguments = parser.parse_args()
    names, sold = arguments.only or SYSTEMS, get_task("sold", SHARED / "data" / "sold")
    with TemporaryDirectory() as directory:
        directory_path = Path(directory)
        if arguments.growth:
            header = ["System", *(f"{size:,} posts" for size in SIZES), "Last ratio (linear: 4x)", "Peak GiB"]
            print_table("CPU seconds, by training posts", header, measure_growth(names, sold, directory_path))
            return
        sold.save(directory_path / "sold")
        header = ["System", "Seconds", "Macro F1", "Reference seconds", "Reference macro F1", "Speed-up"]
        print_table(
            "Whole process on SOLD",
            header,
            compare_with_reference(names, directory_path / "sold", directory_path / "run.csv"),
        )


if __name__ == "__main__":
    main()
