"""Train FastText vectors on a task's text. No other module imports the fasttext library."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lazy import fasttext

from baselines.text.vectors import WordVectors, extract_fasttext_vectors
from scorer.errors import InputError

PRESETS: dict[str, dict[str, Any]] = {
    "skip-gram": {"model": "skipgram", "ws": 8, "lr": 0.05, "t": 1e-3, "minn": 3, "maxn": 5},
    # The HASOC 2023 paper's settings, with gensim's defaults for those that it leaves out.
    "paper": {"model": "cbow", "ws": 3, "epoch": 50, "lr": 0.025, "t": 1e-3, "minn": 3, "maxn": 6},
}
# Skip-gram trains for as many epochs as add up to this many tokens: a large corpus needs few.
TOKEN_BUDGET = 2_000_000
MIN_EPOCHS, MAX_EPOCHS = 3, 50


def train_fasttext(token_lists: Sequence[list[str]], seed: int = 0, preset: str = "skip-gram") -> WordVectors:
    counts = Counter(chain.from_iterable(token_lists))
    if not counts:
        raise InputError("No word is left in the training posts after preprocessing. Use fewer --steps.")
    repeated_count = sum(count > 1 for count in counts.values())
    settings = {"epoch": min(max(TOKEN_BUDGET // counts.total(), MIN_EPOCHS), MAX_EPOCHS), **PRESETS[preset]}
    # train_unsupervised accepts no seed, so the seed determines the order of the texts.
    lines = [" ".join(tokens) + "\n" for tokens in random.Random(seed).sample(token_lists, len(token_lists))]
    with TemporaryDirectory() as directory:
        corpus = Path(directory, "corpus.txt")
        corpus.write_text("".join(lines), encoding="utf-8")
        model = fasttext.train_unsupervised(
            str(corpus),
            minCount=2 if repeated_count >= 100 else 1,
            bucket=min(20 * len(counts), 2_000_000),  # the default allocates 800 MB for any vocabulary
            label=" ",  # no token starts with a space, so none is read as a class label
            thread=1,  # more threads would update the vectors in a different order on each run
            verbose=0,
            **settings,
        )
    word_rows = {word: row for row, word in enumerate(model.get_words())}
    words = [word for word in word_rows if word in counts]
    return extract_fasttext_vectors(
        words, word_rows, model.get_input_matrix(), settings["minn"], settings["maxn"]
    )
