"""Prepare an `LlmModel`: its prompt, its pool of examples and, on request, its calibration."""

import hashlib
from dataclasses import fields
from pathlib import Path

import numpy as np

from baselines.core.examples import Examples
from baselines.core.folds import build_folds
from baselines.core.system import HeldOutScores, TrainingJob, TrainingResult
from baselines.llm.answer_formats import ANSWER_FORMATS
from baselines.llm.endpoint import parse_endpoint_url
from baselines.llm.model import LlmModel, LlmSettings, Runtime
from baselines.llm.prompts import Prompt
from scorer.errors import InputError, prefix_errors
from scorer.messages import format_count
from scorer.tables import Limits
from scorer.tables.sources import read_bytes


def prepare_llm(job: TrainingJob) -> TrainingResult:
    options, prompt, pool = job.options, _load_prompt(job), job.labelled
    host = parse_endpoint_url(options["endpoint"]).host if options["endpoint"] is not None else None
    if options["shots"] + 2 * options["calibrate"] > len(pool):
        raise InputError(
            f"--shots {options['shots']} and --calibrate {options['calibrate']} need more labelled posts "
            f"than the {len(pool):,} of {job.info.name}. Calibration can use at most half."
        )
    model, held_out = _build_model(job, prompt, pool), None
    if options["calibrate"]:
        held_out = _calibrate_model(job, model)
    settings = {
        "model": Path(options["model"]).name if Path(options["model"]).is_dir() else options["model"],
        **{name: options[name] for name in ("shots", "calibrate")},
        "prompt_sha256": hashlib.sha256(prompt.to_toml().encode()).hexdigest()[:12],
        **({"endpoint_host": host} if host else {}),
    }
    examples = f"with the {format_count(options['shots'], 'most similar labelled post')}"
    summary = f"{settings['model']}, prompted {examples if options['shots'] else 'zero-shot'}"
    summary += "" if host else " and scored by the likelihood of each label"
    summary += f", calibrated on {len(held_out.examples):,} labelled posts" if held_out else ""
    return TrainingResult(model, settings, held_out, summary)


def _load_prompt(job: TrainingJob) -> Prompt:
    if not (path := job.options["prompt"]):
        return Prompt.build_default(job.info)
    with prefix_errors(str(path)):
        prompt = Prompt.from_toml(read_bytes(path, Limits()), job.info)
        if job.options["shots"] and not prompt.uses_placeholder("examples"):
            raise InputError("With --shots, the template must contain {examples}.")
    return prompt


def _build_model(job: TrainingJob, prompt: Prompt, pool: Examples) -> LlmModel:
    options, task_type = job.options, job.info.bound_type
    examples = pool if options["shots"] else pool.take([])
    answer_format = ANSWER_FORMATS[job.info.task_type](task_type)
    label_count = len(task_type.labels)
    # Without labelled posts all labels are equal, and below a multi-label threshold of 0.5.
    fallback = (
        job.codec.encode(pool).mean(axis=0) if len(pool) else np.full(label_count, 1 / (label_count + 1))
    )
    is_local_directory = options["endpoint"] is None and Path(options["model"]).is_dir()
    settings = LlmSettings(
        model=str(Path(options["model"]).absolute()) if is_local_directory else options["model"],
        uses_endpoint=options["endpoint"] is not None,
        shots=options["shots"],
        max_characters=options["max_characters"],
        input_names=list(pool.inputs),
        example_columns=examples.columns,
        example_answers=list(map(answer_format.format_target, task_type.to_python(examples.targets))),
        fallback=fallback.tolist(),
    )
    runtime = Runtime(**{field.name: options[field.name] for field in fields(Runtime)})
    return LlmModel(job.info, prompt, settings, runtime, progress=job.progress)


def _calibrate_model(job: TrainingJob, model: LlmModel) -> HeldOutScores:
    """Fit on one fold, whose posts and their duplicates are not among the examples of its prompts."""
    pool = job.labelled
    pool_rows, rows = build_folds(pool, len(pool) // job.options["calibrate"], job.seed)[0]
    examples = pool.take(rows)
    job.progress(f"Calibrating on {len(examples):,} labelled posts")
    scores = _build_model(job, model.prompt, pool.take(pool_rows)).decision_scores(*examples.columns)
    model.calibration = job.codec.fit_calibration([scores], examples, [1.0])
    return HeldOutScores("the calibration posts", examples, model.calibration.apply([scores]), rows)
