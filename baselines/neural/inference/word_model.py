"""A trained word-vector network: prediction, saving and loading."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn import functional

from baselines.classical.storage import load_estimator, save_estimator
from baselines.neural.hardware import Hardware, detect_hardware
from baselines.neural.inference.load_errors import translate_load_errors
from baselines.neural.inference.logits import compute_logits
from baselines.neural.models.word_networks import WordNetwork
from baselines.text.normalization import normalize_text
from baselines.text.tokens import tokenize_texts
from baselines.text.vectors import WordVectors

CHUNK_SIZE = 4096
EMPTY_TOKEN = " "  # represents an empty text; no real token is a space


def split_words(texts: Sequence[str], max_length: int) -> list[list[str]]:
    token_lists = tokenize_texts(normalize_text(text).lower() for text in texts)
    return [tokens[:max_length] or [EMPTY_TOKEN] for tokens in token_lists]


def lookup_unit_vectors(vectors: WordVectors, words: Sequence[str]) -> Tensor:
    """Normalize, because norms vary widely between vector files and one learning rate must suit all."""
    return functional.normalize(torch.from_numpy(vectors.lookup(words)))


@dataclass
class WordModel:
    network: WordNetwork
    hardware: Hardware
    vectors: WordVectors
    vocabulary: list[str]
    max_length: int

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        scores = [torch.zeros(0, self.network.label_count)]
        known_rows = {word: row for row, word in enumerate(self.vocabulary)}
        trained_table = self.network.words.weight.detach().cpu()
        for start in range(0, len(texts), CHUNK_SIZE):
            token_lists = split_words(texts[start : start + CHUNK_SIZE], self.max_length)
            words = [word for tokens in token_lists for word in tokens]
            table = trained_table
            if new_words := sorted(set(words) - known_rows.keys()):
                table = torch.cat([table, lookup_unit_vectors(self.vectors, new_words)])
            rows = known_rows | {word: row for row, word in enumerate(new_words, len(known_rows))}
            embedded = table[[rows[word] for word in words]].split(list(map(len, token_lists)))
            scores.append(compute_logits(self.network, embedded, self.hardware))
        return torch.cat(scores).log_softmax(1).numpy()

    def save(self, directory: Path) -> None:
        save_estimator(self.vectors, directory)
        weights = {name: weight.cpu().clone() for name, weight in self.network.state_dict().items()}
        save_file(weights, directory / "words.safetensors")
        settings = {"kind": self.network.kind, "vocabulary": self.vocabulary, "max_length": self.max_length}
        (directory / "words.json").write_text(json.dumps(settings))


def load_word_model(directory: Path) -> WordModel:
    hardware = detect_hardware(precision="float32")
    with translate_load_errors(directory):
        settings = json.loads((directory / "words.json").read_bytes())
        weights = load_file(directory / "words.safetensors")
        network = WordNetwork(settings["kind"], weights["words.weight"], len(weights["head.output.bias"]))
        network.load_state_dict(weights)
        network.to(hardware.device)
        vectors = load_estimator(directory)
        return WordModel(network, hardware, vectors, settings["vocabulary"], settings["max_length"])
