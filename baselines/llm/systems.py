"""The `llm` system and its options. Importing this module imports neither torch nor httpx."""

import click

from baselines.core.options import FILE_PATH, make_count_option, make_option
from baselines.core.system import System
from baselines.neural.systems import DEVICE_OPTION, PRECISION_OPTION
lazy from baselines.llm import model, training

_MODEL_HELP = "A chat model's Hugging Face name or directory, or its name at the endpoint."
_ENDPOINT_HELP = (
    "Send the texts to this OpenAI-compatible API, with the key in PODIUM_LLM_API_KEY. Without it, the model "
    "runs on this machine."
)
_CALIBRATE_HELP = "Tune thresholds and probabilities on about N labelled posts."

LLM = System(
    "llm",
    "A prompted chat model, zero-shot or few-shot, on this machine or behind an endpoint.",
    train=lambda job: training.prepare_llm(job),
    load=lambda directory: model.load_llm_model(directory),
    options=(
        make_option("--model", _MODEL_HELP, required=True, metavar="NAME"),
        make_option("--endpoint", _ENDPOINT_HELP, metavar="URL"),
        make_option(
            "--shots",
            "Show the N most similar labelled posts.",
            type=click.IntRange(0, 256),
            default=0,
            metavar="N",
        ),
        make_option("--prompt", "An edited copy of what `baselines prompt` writes.", type=FILE_PATH),
        make_option("--calibrate", _CALIBRATE_HELP, type=click.IntRange(min=0), default=0, metavar="N"),
        make_count_option("--max-characters", "Truncate each text to this length.", default=2000),
        make_count_option("--concurrency", "Simultaneous requests to the endpoint.", 256, default=8),
        make_option(
            "--cache", "The cache of answers.  [default: ~/.cache/podium/llm.sqlite3]", type=FILE_PATH
        ),
        DEVICE_OPTION,
        PRECISION_OPTION,
    ),
    libraries=("torch", "transformers"),
    task_types=("single-label", "multi-label", "distribution"),
    uses_inputs=True,
    needs_training_data=False,
    unrecorded_options=("endpoint", "cache", "model"),  # `settings` has the host and the model, without paths
    get_counts=lambda llm_model: llm_model.counts,
)
