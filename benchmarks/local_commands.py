"""Time the commands that need no site, for every task type: python -m benchmarks.local_commands [TYPE...]

Training is timed by `classical`, `classical_task_types` and `neural`.
"""

import argparse
import tempfile
from contextlib import chdir
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table, time_python
from benchmarks.releases import generate_cells
from benchmarks.splits import generate_posts
from scorer import Task
from scorer.runs import write_run
from scorer.tables import write_csv
from scorer.task_types.registry import TASK_TYPE_NAMES

SIZES = ((10_000, 20), (100_000, 200))  # posts and runs: the usual size, and ten times that
LABELS = ["anger", "disgust", "fear", "joy"]
COMMANDS = """
data_splits make posts.csv --text text --label label --task-type TYPE --out task
data_splits audit task
data_splits card task
data_splits pack task --out task.zip
data_splits folds task --out folds
data_splits few-shot task --out few-shot
data_splits sample-run task --out sample.csv
baselines run majority task --out majority.csv
scorer check task RUN
scorer score task RUN
scorer compare task RUNS
scorer report task RUNS --out kit
""".strip().splitlines()


def write_runs(cells, rng, run_count):
    gold, paths = Task.open("task").labelled("test"), [f"team{index}.csv" for index in range(run_count)]
    for path in paths:
        is_replaced = rng.random(len(gold.ids)) < rng.uniform(0.2, 0.7)
        targets = np.where(is_replaced, rng.choice(cells, len(gold.ids)), np.array(gold.labels, object))
        Path(path).write_bytes(write_run(gold.ids, targets.tolist()))
    return paths


def time_commands(task_type, post_count, run_count):
    rng, runs = np.random.default_rng(1), []
    cells = np.array(generate_cells(task_type, LABELS, rng, 1000), object)
    texts = (text for text, _ in generate_posts(2 * post_count) if len(text) > 40)
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        rows = zip(islice(texts, post_count), rng.choice(cells, post_count), strict=True)
        Path("posts.csv").write_bytes(write_csv(["text", "label"], rows))
        for command in COMMANDS:
            values = {"TYPE": [task_type], "RUN": runs[:1], "RUNS": runs}
            arguments = [value for word in command.split() for value in values.get(word, [word])]
            yield f"{time_python('-m', *arguments).seconds:.2f}"
            runs = runs or write_runs(cells, rng, run_count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task_types", nargs="*", choices=TASK_TYPE_NAMES)
    task_types = parser.parse_args().task_types or TASK_TYPE_NAMES
    names = [" ".join(command.replace("_", "-").split()[:2]) for command in COMMANDS]
    for post_count, run_count in SIZES:
        columns = [list(time_commands(task_type, post_count, run_count)) for task_type in task_types]
        title = f"Seconds, with {post_count:,} posts and {run_count} runs"
        print_table(title, ["Command", *task_types], zip(names, *columns, strict=True))


if __name__ == "__main__":
    main()
