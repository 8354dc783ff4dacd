"""The model of the `best` system: prediction, saving and loading."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from baselines.classical.model import load_pipeline_model
from baselines.core.calibration import Calibration
from baselines.core.system import Model
from baselines.neural.inference.embedding_model import EmbeddingModel, load_embedding_model
from baselines.neural.inference.load_errors import translate_load_errors
from baselines.neural.inference.transformer_model import TransformerModel, load_transformer_model

SVM_LOADERS = {"ngram-svm": load_pipeline_model, "embedding-svm": load_embedding_model}


@dataclass
class EnsembleModel:
    """`calibration` blends the mean of the transformers with `svm`, which is embedding-svm or ngram-svm."""

    transformers: Sequence[TransformerModel]
    svm: Model
    calibration: Calibration

    @property
    def svm_name(self) -> str:
        return "embedding-svm" if isinstance(self.svm, EmbeddingModel) else "ngram-svm"

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        neural_scores = np.mean(
            [model.decision_scores(texts, *inputs) for model in self.transformers], axis=0
        )
        return self.calibration.apply([neural_scores, self.svm.decision_scores(texts, *inputs)], texts)

    def save(self, directory: Path) -> None:
        components = {f"transformer-{index}": model for index, model in enumerate(self.transformers)}
        for name, model in {**components, self.svm_name: self.svm}.items():
            (directory / name).mkdir()
            model.save(directory / name)
        settings = {
            "transformers": len(components),
            "svm": self.svm_name,
            "calibration": self.calibration.as_dict(),
        }
        (directory / "blend.json").write_text(json.dumps(settings))


def load_ensemble_model(directory: Path) -> EnsembleModel:
    with translate_load_errors(directory):
        settings = json.loads((directory / "blend.json").read_bytes())
        if "calibration" not in settings:  # format 1
            weights = [[settings["neural"]], [settings["ngrams"]]]
            settings |= {"svm": "ngram-svm", "calibration": {"weights": weights, "offsets": settings["bias"]}}
        paths = (directory / f"transformer-{index}" for index in range(settings["transformers"]))
        transformers = list(map(load_transformer_model, paths))
        svm = SVM_LOADERS[settings["svm"]](directory / settings["svm"])
        return EnsembleModel(transformers, svm, Calibration.from_dict(settings["calibration"]))
