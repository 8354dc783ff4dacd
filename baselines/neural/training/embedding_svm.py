"""Train `embedding-svm`: an SVM on the states of frozen encoders, blended with ngram-svm."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from baselines.classical.validation import create_fold_validation
from baselines.core.segments import has_line_pairs
from baselines.core.system import HeldOutScores, TrainingJob, TrainingResult
from baselines.neural.inference.embedding_kernel import EmbeddingKernel
from baselines.neural.inference.embedding_model import Embedder, EmbeddingModel
from baselines.neural.models import pretrained
from baselines.neural.models.layer_pooler import LayerPooler
from baselines.neural.models.presets import EncoderPreset, find_preset
from baselines.neural.training.context import TrainingContext, open_training_context
from baselines.neural.training.least_squares_svm import fit_least_squares_svm
from baselines.neural.training.members import get_held_out, score_members, train_ngram_member
from scorer.messages import format_list

MAX_SUPPORT_COUNT = 4096  # a larger task uses a random sample as support items (Nyström's method)
LOG_ODDS_PER_OUTPUT = 4.0  # the slope of the logit at a probability of 0.5
PRIOR_WEIGHTS = (0.6, 0.4)  # of the embeddings and the n-grams


def train_embedding_svm(job: TrainingJob) -> TrainingResult:
    with open_training_context(job) as context:
        return add_embeddings(train_ngram_member(job), job.options["model"], job, context)


def add_embeddings(
    ngram_svm: TrainingResult, names: Sequence[str | Path], job: TrainingJob, context: TrainingContext
) -> TrainingResult:
    """Return the blend of `ngram_svm` with an SVM on the encoders `names`."""
    codec, examples, presets = job.codec, job.labelled, list(map(find_preset, names))
    poolers = [_load_pooler(preset, job.options["max_length"], context) for preset in presets]
    embedder = Embedder(poolers, has_line_pairs(examples.columns), job.progress)
    means = embedder.compute_means(examples.columns, context.checkpoints)

    job.progress("Fitting an SVM on the embeddings")
    support_rows = np.sort(np.random.default_rng(job.seed).permutation(len(examples))[:MAX_SUPPORT_COUNT])
    kernel = EmbeddingKernel.fit([array[support_rows] for array in means])
    values = codec.encode(examples)
    folds = [held_out_rows for _, held_out_rows in create_fold_validation(job).folds]
    fit = fit_least_squares_svm(kernel.compute(means), support_rows, values - values.mean(axis=0), folds)
    scale, offsets = 1.0, values.mean(axis=0)
    if codec.has_probabilities:
        scale, offsets = LOG_ODDS_PER_OUTPUT, codec.to_scores((values.sum(axis=0) + 1) / (len(values) + 2))

    ngram_held_out, rows = get_held_out(ngram_svm)
    held_out = examples.take(rows)
    scores = {"embeddings": fit.held_out_outputs[rows] * scale + offsets, "ngram-svm": ngram_held_out.scores}
    calibration = codec.fit_calibration(list(scores.values()), held_out, PRIOR_WEIGHTS)
    settings = {
        "model": [preset.name for preset in presets],
        "max_length": job.options["max_length"],
        "penalty": fit.penalty,
        "weights": dict(zip(scores, calibration.member_weights, strict=True)),
        "held_out_alone": score_members(codec, scores, held_out),
        "hardware": str(context.hardware),
    }
    encoders = format_list([preset.short_name for preset in presets])
    return TrainingResult(
        EmbeddingModel(embedder, kernel, fit.weights * scale, offsets, ngram_svm.model, calibration),
        settings,
        HeldOutScores(ngram_held_out.source, held_out, calibration.apply(list(scores.values())), rows),
        f"SVMs on n-grams and on frozen {encoders} states, trained on {job.describe_data()} and blended",
    )


def _load_pooler(preset: EncoderPreset, max_length: int, context: TrainingContext) -> LayerPooler:
    context.progress(f"Loading {preset.model}")
    encoder, tokenizer = pretrained.load_encoder(str(preset.model))
    pretrained.validate_encoder(encoder, tokenizer, uses_first_token=False)
    return LayerPooler(encoder, tokenizer, max_length, context.hardware)
