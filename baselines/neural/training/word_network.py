"""Train the `mlp`, `lstm` and `bilstm` systems."""

import torch

from baselines.core.examples import Examples
from baselines.core.folds import split_train_dev
from baselines.core.system import HeldOutScores, TrainingJob, TrainingResult
from baselines.neural.inference.word_model import WordModel, lookup_unit_vectors, split_words
from baselines.neural.models.encoding import EncodedTexts
from baselines.neural.models.word_networks import WordNetwork
from baselines.neural.training.collapse_retry import fit_with_retries
from baselines.neural.training.context import open_training_context
from baselines.neural.training.loop import EARLY_STOPPING_NOTE
from baselines.neural.training.schedule import Schedule, build_schedule
from baselines.neural.training.targets import EncodedExamples
from baselines.text.fasttext_training import train_fasttext
from baselines.text.vector_files import read_vectors

DEFAULT_SCHEDULE = Schedule(epochs=10, learning_rate=5e-3, warmup=0.02)


def train_word_network(kind: str, job: TrainingJob) -> TrainingResult:
    train, dev, dev_name = split_train_dev(job.train, job.dev, job.seed)
    path, max_length = job.options["vectors"], job.options["max_length"]
    token_lists = split_words(job.labelled.texts, max_length)
    job.progress(f"Reading {path}" if path else "Training FastText vectors")
    vocabulary = sorted({word for tokens in token_lists for word in tokens})
    required_words = set(vocabulary).union(*split_words(job.evaluation_texts, max_length))
    vectors = read_vectors(path, required_words) if path else train_fasttext(token_lists, seed=job.seed)
    rows = {word: row for row, word in enumerate(vocabulary)}

    def encode_examples(examples: Examples) -> EncodedExamples:
        ids = [[rows[word] for word in tokens] for tokens in split_words(examples.texts, max_length)]
        return EncodedExamples(
            EncodedTexts(list(map(torch.tensor, ids))), examples, job.codec.encode(examples)
        )

    schedule = build_schedule(job, DEFAULT_SCHEDULE, len(train))
    with open_training_context(job) as context:
        hardware = context.hardware
        hardware.seed(job.seed)
        network = WordNetwork(kind, lookup_unit_vectors(vectors, vocabulary), len(job.info.labels))
        network.to(hardware.device)
        state = fit_with_retries(network, encode_examples(train), encode_examples(dev), schedule, context)
    settings = {
        "vectors": path.name if path else "FastText",
        **state.get_settings(),
        "hardware": str(hardware),
    }
    held_out = HeldOutScores(dev_name + EARLY_STOPPING_NOTE, dev, state.dev_scores.numpy())
    summary = f"A word-vector network ({kind}) trained on {len(train):,} labelled posts"
    return TrainingResult(
        WordModel(network, hardware, vectors, vocabulary, max_length), settings, held_out, summary
    )
