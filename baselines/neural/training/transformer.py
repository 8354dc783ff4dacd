"""Train the `transformer` system: one fine-tuned encoder, with an optional search and transfer."""

from collections.abc import Iterator
from dataclasses import replace

from baselines.core.examples import Examples
from baselines.core.folds import split_train_dev
from baselines.core.system import HeldOutScores, TrainingJob, TrainingResult
from baselines.neural.models.snapshots import restore_snapshot
from baselines.neural.training.context import TrainingContext, open_training_context
from baselines.neural.training.fine_tuner import FineTuner
from baselines.neural.training.loop import EARLY_STOPPING_NOTE, TrainingState
from baselines.neural.training.transfer import SourceTask, load_source_task
from scorer.errors import InputError
from scorer.messages import format_count

# The Romanian paper's grid.
BATCH_SIZES = (8, 16, 32)
MAX_LENGTHS = (128, 256)
PRIOR_WEIGHT = 0.8  # of the scores in their calibration: a fine-tuned network is overconfident


def train_transformer(job: TrainingJob) -> TrainingResult:
    options = job.options
    if not options["transfer_from"] and (options["zero_shot"] or options["label_map"]):
        raise InputError("--zero-shot and --label-map need a source task: add --transfer-from TASK.")
    if options["zero_shot"] and options["search"]:
        raise InputError("--search selects with the task's labels, which --zero-shot must not use.")
    train, dev, dev_name = split_train_dev(job.train, job.dev, job.seed)
    with open_training_context(job) as context:
        source = load_source_task(options["transfer_from"], job, dev.texts)
        transfer_note = f", after training on {source.name}" if source else ""
        if source and options["zero_shot"]:
            tuner = FineTuner(options["model"], job, context, source)
            held_out = HeldOutScores(dev_name, dev, tuner.model.decision_scores(*dev.columns))
            summary = f"{tuner.preset.short_name} fine-tuned on {source.name} only (zero-shot)"
            return TrainingResult(tuner.model, {**tuner.get_settings(), "zero_shot": True}, held_out, summary)
        candidates = _fit_candidates(job, context, source, train, dev)
        tuner, state = max(candidates, key=lambda candidate: candidate[1].best_validation_scores)
        restore_snapshot(tuner.network, state.weights)
        if options["refit"]:
            job.progress(f"Continuing on the {len(dev):,} posts of {dev_name}")
            tuner.refit(train, dev, state.schedule)
    tuner.network.clear_cache()
    scores, note = state.dev_scores.numpy(), EARLY_STOPPING_NOTE
    if options["calibrate"]:
        tuner.model.calibration = calibration = job.codec.fit_calibration([scores], dev, [PRIOR_WEIGHT])
        scores, note = calibration.apply([scores], dev.texts), f"{note} and calibration"
    settings = (
        tuner.get_settings() | state.get_settings() | {name: options[name] for name in ("calibrate", "refit")}
    )
    data = job.describe_data() if options["refit"] else format_count(len(train), "labelled post")
    summary = f"{tuner.preset.short_name} fine-tuned on {data}{transfer_note}"
    return TrainingResult(tuner.model, settings, HeldOutScores(dev_name + note, dev, scores), summary)


def _fit_candidates(
    job: TrainingJob, context: TrainingContext, source: SourceTask | None, train: Examples, dev: Examples
) -> Iterator[tuple[FineTuner, TrainingState]]:
    search = job.options["search"]
    for max_length in MAX_LENGTHS if search else [job.options["max_length"]]:
        candidate_job = replace(job, options={**job.options, "max_length": max_length})
        tuner = FineTuner(job.options["model"], candidate_job, context, source)
        for batch_size in BATCH_SIZES if search else [job.options["batch_size"]]:
            context.progress(f"{len(train):,} posts in batches of {batch_size}, max length {max_length}")
            yield tuner, tuner.fit(train, dev, tuner.build_schedule(train, batch_size=batch_size))
        if not search:
            return
        tuner.network.clear_cache()
        if max(map(len, tuner.model.encode(*job.labelled.columns).sequences)) < max_length:
            return  # no text was truncated, so a larger max_length would repeat these runs
