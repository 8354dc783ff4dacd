"""The neural systems and their options. Importing this module does not import torch."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

import click

from baselines.core.options import FILE_PATH, PATH, make_choice_option, make_count_option, make_option
from baselines.core.system import System
from baselines.neural.models.presets import BEST_EMBEDDING_MODEL, BEST_MODEL, PRESETS
from scorer.errors import InputError
from scorer.task_types.registry import TASK_TYPE_NAMES
lazy from baselines.neural.inference import embedding_model, ensemble_model, transformer_model, word_model
lazy from baselines.neural.training import embedding_svm, ensemble, transformer, word_network

NEURAL_PACKAGES = ("torch", "transformers", "accelerate", "safetensors")


@contextmanager
def translate_import_errors() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in NEURAL_PACKAGES:
            raise
        raise InputError(
            f"Neural systems need {error.name}, which is not installed. In Podium's directory, run: "
            "pip install '.[neural]'. ngram-svm works without it."
        ) from error


class NameOrDirectory(click.ParamType):
    name = "NAME_OR_DIRECTORY"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str | Path:
        # A task or an output directory may be called "labse", so only a model directory overrides a preset.
        is_directory = Path(value, "config.json").is_file() if value in PRESETS else Path(value).is_dir()
        return Path(value).absolute() if is_directory else str(value)


def _make_models_option(flag: str, help: str, default: list[str]) -> click.Option:
    return make_option(
        flag, f"{help} May be repeated.", multiple=True, default=default, type=NameOrDirectory()
    )


_MODEL_HELP = f"An encoder's Hugging Face name, its directory, or one of {', '.join(PRESETS)}."
_HEAD_HELP = (
    "cls uses the first token, mlp mean pooling, cnn convolutions, and max both max and mean pooling. "
    "auto is max or, for spans, a head that labels each token."
)
_FROZEN_HELP = (
    "Freeze the embeddings and the lowest N layers. 0 trains all. The default depends on the model."
)
_RATE_TYPE = click.FloatRange(0, 1, min_open=True)

DEVICE_OPTION = make_choice_option("--device", "auto cuda mps cpu", "The device to train on.")
PRECISION_OPTION = make_choice_option(
    "--precision", "auto bfloat16 float16 float32", "auto: half precision if the device supports it natively."
)
MAX_LENGTH_OPTION = make_option(
    "--max-length", "Maximum tokens per post.", type=click.IntRange(8, 8192), default=128
)
SCHEDULE_OPTIONS = (
    make_count_option("--epochs", "Maximum number of epochs. The default grows for very small sets."),
    make_count_option("--batch-size", "Posts per step, summed over all processes.", default=16),
    make_option("--learning-rate", "The peak rate. The default depends on the model.", type=_RATE_TYPE),
    MAX_LENGTH_OPTION,
    make_option("--class-weights", "Give every class the same total weight in the loss.", is_flag=True),
)
TRAINING_OPTIONS = (
    *SCHEDULE_OPTIONS,
    make_choice_option("--monitor", "metric loss", "Stop early on the task's metric or the loss, on dev."),
    make_count_option("--check-every", "Steps between checks on dev.  [default: an epoch]"),
    make_count_option("--patience", "Stop after this many checks without improvement."),
    DEVICE_OPTION,
)
ENCODER_OPTIONS = (
    make_choice_option("--head", "auto cls mlp cnn max", _HEAD_HELP),
    make_count_option("--layers", "Use only the lowest N layers. The default depends on the model."),
    make_option("--frozen-layers", _FROZEN_HELP, type=click.IntRange(min=0)),
    make_option(
        "--label-map", "Map a source task's label; FROM= drops it.", multiple=True, metavar="FROM=TO"
    ),
    make_count_option("--source-epochs", "Epochs on the source task.", default=2),
)
SINGLE_ENCODER_OPTIONS = (
    make_option("--model", _MODEL_HELP, default="e5-base-10", type=NameOrDirectory()),
    *ENCODER_OPTIONS,
)
TRANSFER_OPTION = make_option("--transfer-from", "Train on this task first.", type=PATH, metavar="TASK")
FEW_SHOT_OPTIONS = (*SINGLE_ENCODER_OPTIONS, *SCHEDULE_OPTIONS, DEVICE_OPTION, PRECISION_OPTION)

TRANSFORMER = System(
    "transformer",
    "A fine-tuned Hugging Face encoder, with optional transfer from another task.",
    train=lambda job: transformer.train_transformer(job),
    load=lambda directory: transformer_model.load_transformer_model(directory),
    options=(
        *SINGLE_ENCODER_OPTIONS,
        TRANSFER_OPTION,
        make_option("--zero-shot", "Train on the source task only.", is_flag=True),
        make_option("--search", "Select batch size (8, 16, 32) and length (128, 256) on dev.", is_flag=True),
        make_option(
            "--calibrate/--no-calibrate", "Tune thresholds for the task's metric on dev.", default=True
        ),
        make_option("--refit/--no-refit", "After selecting on dev, continue training on it.", default=True),
        *TRAINING_OPTIONS,
        PRECISION_OPTION,
    ),
    libraries=("torch", "transformers"),
    task_types=TASK_TYPE_NAMES,
    uses_inputs=True,
)
EMBEDDING_SVM = System(
    "embedding-svm",
    "An SVM on a frozen multilingual encoder, blended with ngram-svm. The strong choice for a laptop.",
    train=lambda job: embedding_svm.train_embedding_svm(job),
    load=lambda directory: embedding_model.load_embedding_model(directory),
    options=(
        _make_models_option("--model", _MODEL_HELP, ["e5-base"]),
        MAX_LENGTH_OPTION,
        DEVICE_OPTION,
        PRECISION_OPTION,
    ),
    libraries=("torch", "transformers", "scikit-learn"),
    task_types=[name for name in TASK_TYPE_NAMES if name != "spans"],
    uses_inputs=True,
)
BEST = System(
    "best",
    "The strongest system: transformers trained on different folds, blended with embedding-svm.",
    train=lambda job: ensemble.train_ensemble(job),
    load=lambda directory: ensemble_model.load_ensemble_model(directory),
    options=(
        _make_models_option("--model", _MODEL_HELP, [BEST_MODEL]),
        _make_models_option(
            "--embedding-model",
            f"The frozen encoder: {BEST_EMBEDDING_MODEL}, or the first --model if that is given.",
            [],
        ),
        make_count_option(
            "--members",
            "Runs of each model, each with another fold held out.  [default: 2 for one model, else 1]",
        ),
        *ENCODER_OPTIONS,
        TRANSFER_OPTION,
        *TRAINING_OPTIONS,
        PRECISION_OPTION,
    ),
    libraries=("torch", "transformers", "scikit-learn"),
    task_types=TASK_TYPE_NAMES,
    uses_inputs=True,
)


def _define_word_system(name: str, title: str) -> System:
    help = "Pretrained word vectors.  [default: FastText, trained on the task's text]"
    return System(
        name,
        f"The MOLD paper's {title} over word vectors.",
        train=lambda job: word_network.train_word_network(name, job),
        load=lambda directory: word_model.load_word_model(directory),
        options=(make_option("--vectors", help, type=FILE_PATH), *TRAINING_OPTIONS),
        libraries=("torch", "fasttext-community"),
    )


_WORD_SYSTEM_TITLES = {"mlp": "MLP", "lstm": "LSTM", "bilstm": "Bi-LSTM with attention"}
_guard_imports = translate_import_errors()
NEURAL_SYSTEMS = tuple(
    replace(system, train=_guard_imports(system.train), load=_guard_imports(system.load))
    for system in (
        *starmap(_define_word_system, _WORD_SYSTEM_TITLES.items()),
        EMBEDDING_SVM,
        TRANSFORMER,
        BEST,
    )
)
