"""The model of `embedding-svm`: prediction, saving and loading."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from baselines.classical.model import load_pipeline_model
from baselines.core.calibration import Calibration
from baselines.core.progress import ProgressCallback, ignore_progress
from baselines.core.segments import split_line_pairs
from baselines.core.system import Model
from baselines.neural.hardware import detect_hardware, translate_memory_errors
from baselines.neural.inference.embedding_kernel import EmbeddingKernel, LayerMeans
from baselines.neural.inference.load_errors import translate_load_errors
from baselines.neural.models import pretrained
from baselines.neural.models.checkpoints import CheckpointStore
from baselines.neural.models.encoding import Columns, join_inputs
from baselines.neural.models.layer_pooler import LayerPooler

CHUNK_SIZE = 4096


@dataclass
class Embedder:
    poolers: Sequence[LayerPooler]
    splits_lines: bool  # whether the second line of a text is its second segment
    progress: ProgressCallback = ignore_progress

    def compute_means(self, columns: Columns, store: CheckpointStore | None = None) -> LayerMeans:
        """Encode each segment alone, so that the two can be compared."""
        texts, *inputs = split_line_pairs(columns[0]) if self.splits_lines else columns
        segments = [*texts, *join_inputs(inputs)]
        means = (pooler.compute_means(segments, self.progress, store) for pooler in self.poolers)
        return [array.reshape(-1, len(texts), *array.shape[1:]).swapaxes(0, 1) for array in means]


@dataclass
class EmbeddingModel:
    """The SVM's scores are `kernel values @ weights + offsets`. `calibration` adds ngram-svm's."""

    embedder: Embedder
    kernel: EmbeddingKernel
    weights: NDArray
    offsets: NDArray
    ngram_svm: Model
    calibration: Calibration

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        parts = [np.zeros((0, len(self.offsets)))]
        with translate_memory_errors():
            for start in range(0, len(texts), CHUNK_SIZE):
                means = self.embedder.compute_means(
                    [cells[start : start + CHUNK_SIZE] for cells in (texts, *inputs)]
                )
                parts.append(self.kernel.compute(means) @ self.weights + self.offsets)
        return self.calibration.apply([np.concatenate(parts), self.ngram_svm.decision_scores(texts, *inputs)])

    def save(self, directory: Path) -> None:
        poolers = self.embedder.poolers
        for index, pooler in enumerate(poolers):
            pretrained.save_encoder(directory / f"encoder-{index}", pooler.encoder, pooler.tokenizer)
        arrays = {**self.kernel.arrays, "weights": self.weights, "offsets": self.offsets}
        save_file(
            {name: np.ascontiguousarray(array) for name, array in arrays.items()},
            directory / "svm.safetensors",
        )
        (directory / "ngram-svm").mkdir()
        self.ngram_svm.save(directory / "ngram-svm")
        settings = {
            "max_lengths": [pooler.max_length for pooler in poolers],
            "splits_lines": self.embedder.splits_lines,
            "calibration": self.calibration.as_dict(),
        }
        (directory / "embedding.json").write_text(json.dumps(settings))


def load_embedding_model(directory: Path) -> EmbeddingModel:
    hardware = detect_hardware()
    with translate_load_errors(directory):
        settings = json.loads((directory / "embedding.json").read_bytes())
        arrays = load_file(directory / "svm.safetensors")
        weights, offsets = arrays.pop("weights"), arrays.pop("offsets")
        poolers = []
        for index, max_length in enumerate(settings["max_lengths"]):
            path = pretrained.require_saved_encoder(directory / f"encoder-{index}")
            poolers.append(LayerPooler(*pretrained.load_encoder(str(path)), max_length, hardware))
        return EmbeddingModel(
            Embedder(poolers, settings["splits_lines"]),
            EmbeddingKernel(arrays),
            weights,
            offsets,
            load_pipeline_model(directory / "ngram-svm"),
            Calibration.from_dict(settings["calibration"]),
        )
