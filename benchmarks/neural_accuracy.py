"""Test scores and CPU time of `baselines run` with its default options. No setting is chosen on them.

python -m benchmarks.neural_accuracy                                 # `best` on MOLD
python -m benchmarks.neural_accuracy --system transformer --system embedding-svm --task brighter-ron
python -m benchmarks.neural_accuracy --all --out DIR                 # several CPU hours; it can be resumed
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

from baselines.papers.corpora import load_corpus_task
from benchmarks.classical_task_types import DATA, LOADERS
from benchmarks.harness import print_table
from scorer.task import Task

SYSTEMS = ("ngram-svm", "embedding-svm", "transformer", "best")
# Smallest first.
TASKS = (
    "hs-brexit",
    "brighter-ron",
    "mold",
    "brighter-mar",
    "semrel",
    "news-ro-offense",
    "sold",
    "toxic-spans",
)


def prepare_task(name: str, directory: Path) -> Path:
    if not (path := directory / name).exists():
        (LOADERS[name]() if name in LOADERS else load_corpus_task(name, DATA)).save(path)
    return path


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_module(*arguments: str) -> bytes:
    return subprocess.run([sys.executable, "-m", *arguments], stdout=subprocess.PIPE, check=True).stdout


def measure_system(system: str, task_name: str, directory: Path, arguments: argparse.Namespace) -> list[str]:
    task, run = prepare_task(task_name, directory), directory / f"{task_name}-{system}.csv"
    command = ["run", system, str(task), f"--out={run}", f"--seed={arguments.seed}", "--json"]
    if arguments.transfer_from:
        command.append(f"--transfer-from={prepare_task(arguments.transfer_from, directory)}")
    start = get_child_cpu_seconds()
    output = run_module("baselines", *command)
    minutes, record = (get_child_cpu_seconds() - start) / 60, json.loads(output)
    report = json.loads(run_module("scorer", "score", str(task), str(run), "--json"))
    metric = Task.open(task).info.metric
    low, high = report["intervals"][metric]
    members = record["settings"].get("held_out_alone", {})
    held_out = {**members, "all": record["held_out"][metric]}
    return [
        task_name,
        system,
        metric,
        f"{report[metric]:.4f} [{low:.3f}, {high:.3f}]",
        ", ".join(f"{name} {value:.3f}" for name, value in held_out.items()),
        f"{minutes:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--system", action="append", choices=SYSTEMS)
    parser.add_argument("--task", action="append", choices=TASKS)
    parser.add_argument("--all", action="store_true", help="Every task.")
    parser.add_argument("--transfer-from", metavar="CORPUS", help="Such as hasoc2019-hindi.")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, help="Keep the tasks, runs and checkpoints in this directory.")
    arguments = parser.parse_args()
    cases = product(TASKS if arguments.all else arguments.task or ["mold"], arguments.system or ["best"])
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = arguments.out or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        print_table(
            f"Seed {arguments.seed}, with 95% intervals",
            ["Test set", "System", "Metric", "Score", "Held out", "CPU minutes"],
            (
                measure_system(system, task, directory, arguments)
                for task, system in cases
                if (task, system) != ("toxic-spans", "embedding-svm")
            ),
        )


if __name__ == "__main__":
    main()
