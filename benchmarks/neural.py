"""Fine-tuning and prediction speed of XLM-R base on MOLD, beside transformers.Trainer.

python -m benchmarks.neural                       # on a GPU if there is one
python -m benchmarks.neural --random-weights      # the same shapes, with no download and no corpus
python -m benchmarks.neural --precision float32   # as on a CPU without bfloat16
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from baselines.core.examples import Examples, load_training_examples
from baselines.core.system import TrainingJob
from baselines.neural.hardware import Hardware, select_device, select_dtype
from baselines.neural.systems import TRANSFORMER
from baselines.neural.training.context import open_training_context
from baselines.neural.training.fine_tuner import FineTuner
from baselines.neural.training.schedule import CHECK_ONLY_AT_END
from benchmarks.harness import SHARED, print_table, time_python
from benchmarks.neural_synthetic import generate_posts, save_random_encoder
from benchmarks.neural_trainer import BATCH_SIZE, build_dataset, get_best_flags, make_trainer
from data_splits.catalogue import get_task
from scorer.task import TaskInfo

MODEL = "FacebookAI/xlm-roberta-base"
EPOCHS = 3
CONFIGURATIONS = {
    "defaults": "Trainer, defaults",
    "flags": "Trainer, best flags",
    "podium-whole": "Podium, `--frozen-layers 0`",
    "podium": "Podium",
}
GPU_CONFIGURATIONS = {"compiled": "Trainer, best flags and `torch_compile`"}

Seconds = dict[str, float]


class EpochTimed(Exception):
    """Stops training after the timed epoch."""


def read_clock() -> float:
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter()


def time_second_epoch(steps_per_epoch: int, train: Callable[[], object]) -> float:
    """Return the seconds from the first epoch's last optimizer step to the second epoch's."""
    timestamps, step_count = [], 0

    def record_step(*_arguments: object) -> None:
        nonlocal step_count
        step_count += 1
        if step_count in (steps_per_epoch, 2 * steps_per_epoch):
            timestamps.append(read_clock())
        if len(timestamps) == 2:
            raise EpochTimed

    with register_optimizer_step_post_hook(record_step), suppress(EpochTimed):
        train()
    return timestamps[1] - timestamps[0]


def time_prediction(predict: Callable[[list[str]], object], texts: list[str]) -> float:
    predict(texts[: len(texts) // 16])
    start = read_clock()
    predict(texts)
    return read_clock() - start


def select_hardware(arguments: argparse.Namespace) -> Hardware:
    """Unlike training, leave the allocator alone, because its settings would also apply to Trainer."""
    device = select_device(arguments.device)
    return Hardware(device, torch.float32 if arguments.precision == "float32" else select_dtype(device))


def run_trainer(
    configuration: str, model: str, train: Examples, texts: list[str], hardware: Hardware
) -> Seconds:
    flags = (
        {}
        if configuration == "defaults"
        else {**get_best_flags(hardware), "torch_compile": configuration == "compiled"}
    )
    trainer = make_trainer(model, 2, train, train, hardware, **flags)
    seconds = time_second_epoch(len(train) // BATCH_SIZE, trainer.train)
    trainer.compute_metrics = None
    if configuration != "defaults":
        trainer.model.to(hardware.dtype)  # what bf16_full_eval does

    def predict(texts: list[str]) -> None:
        trainer.predict(build_dataset(trainer.processing_class, texts, [0] * len(texts)))

    return {"training": seconds, "prediction": time_prediction(predict, texts)}


def run_podium(
    configuration: str, model: str, train: Examples, texts: list[str], hardware: Hardware
) -> Seconds:
    frozen_layers = 0 if configuration == "podium-whole" else None
    options = {
        "head": "cls",
        "model": model,
        "frozen_layers": frozen_layers,
        "device": hardware.device.type,
        "precision": str(hardware.dtype).removeprefix("torch."),
        "epochs": EPOCHS,
        "check_every": CHECK_ONLY_AT_END,
    }
    job = TrainingJob(TaskInfo("mold", ("NOT", "OFF")), train, options=TRANSFORMER.resolve_options(options))
    with open_training_context(job) as context:
        tuner = FineTuner(model, job, context)
        network, precompute, precompute_seconds = tuner.network, tuner.network.precompute_inputs, []

        def time_precompute(*arguments: object) -> object:
            start, inputs = read_clock(), precompute(*arguments)
            precompute_seconds.append(read_clock() - start)
            return inputs

        network.precompute_inputs = time_precompute
        steps = len(train) // BATCH_SIZE
        seconds = time_second_epoch(
            steps, lambda: tuner.fit(train, train.take([0]), tuner.build_schedule(train))
        )
    tuner.model.cast_weights()  # as loading a saved model does
    # The frozen layers run once before training, so their time is divided among the epochs.
    return {
        "training": seconds + precompute_seconds[0] / EPOCHS,
        "prediction": time_prediction(tuner.model.decision_scores, texts),
    }


def load_posts(arguments: argparse.Namespace) -> tuple[Examples, list[str]]:
    on_cpu = select_device(arguments.device).type == "cpu"
    count = arguments.steps or (6 if on_cpu else 90)
    if arguments.random_weights:
        return generate_posts(count * BATCH_SIZE, 0), generate_posts(624 if on_cpu else 20_000, 1).texts
    task = get_task("mold", SHARED / "data" / "mold")
    train = load_training_examples(task)[0]
    # Remove duplicates, which Podium would predict only once.
    texts = list(dict.fromkeys(task.split("test").texts))
    return train.take(range(min(count, len(train) // BATCH_SIZE) * BATCH_SIZE)), texts


def print_speeds(title: str, post_count: int, seconds: Seconds, names: dict[str, str]) -> None:
    best_flags_seconds = min(
        value for name, value in seconds.items() if name in ("flags", *GPU_CONFIGURATIONS)
    )
    print_table(
        f"{title}, {post_count:,} posts",
        ["Configuration", "Posts per second", "Against defaults", "Against best flags"],
        (
            [
                names[name],
                f"{post_count / value:.1f}",
                f"{seconds['defaults'] / value:.2f}x",
                f"{best_flags_seconds / value:.2f}x",
            ]
            for name, value in seconds.items()
        ),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="auto", choices=["auto", "cuda", "mps", "cpu"])
    parser.add_argument("--precision", default="auto", choices=["auto", "float32"])
    parser.add_argument("--random-weights", action="store_true")
    parser.add_argument("--steps", type=int, help="Steps in the timed epoch: 6 on a CPU, 90 on a GPU.")
    parser.add_argument("--model", default=MODEL)
    parser.add_argument(
        "--only",
        choices=[*CONFIGURATIONS, *GPU_CONFIGURATIONS],
        help="Run one configuration here and print JSON.",
    )
    arguments = parser.parse_args()
    train, texts = load_posts(arguments)
    hardware = select_hardware(arguments)
    if arguments.only:
        run = run_podium if arguments.only.startswith("podium") else run_trainer
        print(json.dumps(run(arguments.only, arguments.model, train, texts, hardware)))
        return
    names = CONFIGURATIONS | (GPU_CONFIGURATIONS if hardware.device.type == "cuda" else {})
    with tempfile.TemporaryDirectory() as directory:
        if arguments.random_weights:
            save_random_encoder(Path(directory))
        flags = [*sys.argv[1:], "--model", directory if arguments.random_weights else arguments.model]
        runs = {}
        for name in names:
            runs[name] = time_python("-m", __spec__.name, *flags, "--only", name)
            print(f"{names[name]}: {runs[name].output.splitlines()[-1]}", file=sys.stderr)
    print(hardware)
    times = {name: json.loads(run.output.splitlines()[-1]) for name, run in runs.items()}
    print_speeds("Fine-tuning", len(train), {n: t["training"] for n, t in times.items()}, names)
    del times["podium-whole"]
    print_speeds("Prediction", len(texts), {n: t["prediction"] for n, t in times.items()}, names)
    print_table(
        "Peak memory",
        ["Configuration", "GiB"],
        ([names[n], f"{r.mebibytes / 1024:.1f}"] for n, r in runs.items()),
    )


if __name__ == "__main__":
    main()
