"""Dev macro F1 of XLM-R base on MOLD by seed, trained with transformers.Trainer and with Podium.

python -m benchmarks.neural_quality      # about 90 CPU minutes
"""

import argparse
import json
import statistics
import time

from baselines.api import run_baseline
from baselines.core.codecs.registry import create_codec
from baselines.core.examples import load_training_examples
from baselines.neural.hardware import Hardware, select_device, select_dtype
from benchmarks.harness import SHARED, print_table, time_python
from data_splits.catalogue import get_task
from scorer.task import Task
lazy from benchmarks.neural_trainer import get_best_flags, make_trainer

MODEL = "FacebookAI/xlm-roberta-base"
SYSTEMS = {
    "trainer": "Trainer, best flags, 10% warm-up",
    "trainer-no-dropout": "The same without dropout in the head",
    "trainer-low-rate": "Trainer, random batches, rate 2e-5, 10% warm-up",
    "podium": "Podium",
    "podium-unfrozen": "Podium, `--frozen-layers 0`",
}


def run_trainer(system: str, task: Task, seed: int) -> list[float]:
    hardware = Hardware(device := select_device("auto"), select_dtype(device))
    flags = {**get_best_flags(hardware), "warmup_steps": 0.1, "eval_strategy": "epoch"}
    if system == "trainer-low-rate":
        flags |= {"train_sampling_strategy": "random", "learning_rate": 2e-5}
    trainer = make_trainer(
        MODEL, len(task.info.labels), *load_training_examples(task), hardware, seed=seed, **flags
    )
    if system == "trainer-no-dropout":
        trainer.model.classifier.dropout.p = 0.0
    trainer.train()
    return [entry["eval_f1"] for entry in trainer.state.log_history if "eval_f1" in entry]


def measure_system(system: str, task: Task, seed: int) -> dict[str, object]:
    """Both sides train for three epochs and report their best dev score."""
    start = time.process_time()
    if system.startswith("trainer"):
        epochs = run_trainer(system, task, seed)
        return {"f1": max(epochs), "epochs": epochs, "cpu_seconds": time.process_time() - start}
    options = {"model": MODEL, "frozen_layers": 0 if system == "podium-unfrozen" else None}
    options |= {"head": "cls", "calibrate": False, "refit": False}  # as Trainer trains
    dev = run_baseline("transformer", task, seed=seed, split=None, options=options).training.held_out
    return {
        "f1": create_codec(task.info).compute_metric(dev.scores, dev.examples),
        "cpu_seconds": time.process_time() - start,
    }


def measure_seeds(system: str, seeds: list[int]) -> list[str]:
    runs = [
        json.loads(time_python("-m", __spec__.name, "--only", system, "--seeds", seed).output)
        for seed in seeds
    ]
    values = [run["f1"] for run in runs]
    seconds = statistics.mean(run["cpu_seconds"] for run in runs)
    return [
        SYSTEMS[system],
        *(f"{value:.4f}" for value in (*values, statistics.mean(values))),
        f"{seconds:.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", choices=SYSTEMS, help="Run one system here and print JSON for each seed.")
    arguments = parser.parse_args()
    if arguments.only:
        task = get_task("mold", SHARED / "data" / "mold")
        for seed in arguments.seeds:
            print(
                json.dumps(
                    {"system": arguments.only, "seed": seed, **measure_system(arguments.only, task, seed)}
                )
            )
        return
    print_table(
        "Dev macro F1 on MOLD",
        ["System", *(f"Seed {seed}" for seed in arguments.seeds), "Mean", "CPU seconds a run"],
        (measure_seeds(system, arguments.seeds) for system in SYSTEMS),
    )


if __name__ == "__main__":
    main()
