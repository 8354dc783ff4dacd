"""Train the `best` system: transformers on different folds, blended with embedding-svm."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.core.folds import build_folds
from baselines.core.system import HeldOutScores, TrainingJob, TrainingResult
from baselines.neural.inference.ensemble_model import EnsembleModel
from baselines.neural.inference.transformer_model import TransformerModel
from baselines.neural.models.presets import BEST_EMBEDDING_MODEL, BEST_MODEL, find_preset
from baselines.neural.training.context import TrainingContext, open_training_context
from baselines.neural.training.embedding_svm import add_embeddings
from baselines.neural.training.fine_tuner import FineTuner
from baselines.neural.training.members import get_held_out, score_members, train_ngram_member
from baselines.neural.training.schedule import CHECK_ONLY_AT_END
from baselines.neural.training.transfer import load_source_task
from scorer.messages import format_list

FOLD_COUNT = 10
PRIOR_WEIGHTS = (0.4, 0.5)  # of the transformers, which are overconfident, and of the SVMs


@dataclass(frozen=True)
class TrainedTransformers:
    models: list[TransformerModel]
    rows: NDArray  # the held-out items of each run, in the order of `scores`
    scores: NDArray
    settings: dict[str, Any]


def train_ensemble(job: TrainingJob) -> TrainingResult:
    options, codec, examples = job.options, job.codec, job.labelled
    # On a tenth of the examples, differences between epochs are mostly noise, so keep the last epoch.
    stops_early = bool(options["check_every"] or options["patience"] or options["monitor"] == "loss")
    with open_training_context(job) as context:
        svm = train_ngram_member(job)
        members = _train_transformers(job, context, stops_early)
        if not codec.has_token_rows:
            # With a --model of the user's own, nothing else is downloaded.
            default_name = BEST_EMBEDDING_MODEL if options["model"][0] == BEST_MODEL else options["model"][0]
            svm = add_embeddings(svm, options["embedding_model"] or [default_name], job, context)

    svm_held_out, svm_rows = get_held_out(svm)
    # On a large task, the SVMs have held-out scores for only some of the rows.
    positions = np.flatnonzero(np.isin(members.rows, svm_rows))
    held_out = examples.take(members.rows[positions])
    neural_scores = members.scores[codec.get_score_rows(examples.take(members.rows).texts, positions)]
    svm_positions = np.searchsorted(svm_rows, members.rows[positions])
    svm_scores = svm_held_out.scores[codec.get_score_rows(svm_held_out.examples.texts, svm_positions)]
    calibration = codec.fit_calibration([neural_scores, svm_scores], held_out, PRIOR_WEIGHTS)
    model = EnsembleModel(members.models, svm.model, calibration)

    scores = {"transformers": neural_scores, model.svm_name: svm_scores}
    settings = {
        **members.settings,
        "weights": dict(zip(scores, calibration.member_weights, strict=True)),
        "held_out_alone": score_members(codec, scores, held_out),
        model.svm_name: svm.settings,
    }
    selected = "the epochs and the blend" if stops_early else "the blend"
    fold_count = min(len(members.models) * members.settings["members"], FOLD_COUNT)
    description = f"{fold_count} of {FOLD_COUNT} folds, also used to select {selected}"
    encoders = format_list([find_preset(name).short_name for name in options["model"]])
    if source := members.settings.get("transfer"):
        encoders += f" (after training on {source['task']})"
    return TrainingResult(
        model,
        settings,
        HeldOutScores(description, held_out, calibration.apply(list(scores.values()), held_out.texts)),
        f"Fine-tuned {encoders}, blended with {model.svm_name}, trained on {job.describe_data()}",
    )


def _train_transformers(job: TrainingJob, context: TrainingContext, stops_early: bool) -> TrainedTransformers:
    options, examples = job.options, job.labelled
    names = options["model"]
    member_count = options["members"] or (2 if len(names) == 1 else 1)
    folds = build_folds(examples, FOLD_COUNT, job.seed)
    member_folds = [folds[index % len(folds)] for index in range(len(names) * member_count)]
    rows = np.concatenate([held_out for _, held_out in member_folds])
    overrides = {} if stops_early else {"check_every": CHECK_ONLY_AT_END}
    source = load_source_task(options["transfer_from"], job, examples.take(rows).texts)
    models, encoders = [], []
    scores: list[NDArray] = []
    for name in names:
        tuner = FineTuner(name, job, context, source)
        for _ in range(member_count):
            train, held_out = map(examples.take, member_folds[len(scores)])
            job.progress(f"Transformer {len(scores) + 1} of {len(member_folds)}, on {len(train):,} posts")
            state = tuner.fit(
                train, held_out, tuner.build_schedule(train, seed=job.seed + len(scores), **overrides)
            )
            scores.append(state.dev_scores.numpy())
            if member_count > 1:
                tuner.model.members.append(tuner.take_snapshot())
        tuner.network.clear_cache()
        models.append(tuner.model)
        encoders.append(tuner.get_model_settings() | state.get_settings())
    settings = {
        "model": [encoder["model"] for encoder in encoders],
        **tuner.get_job_settings(),
        "members": member_count,
        "encoders": encoders,
    }
    return TrainedTransformers(models, rows, np.concatenate(scores), settings)
