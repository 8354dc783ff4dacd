"""Short names for encoders, with their default hyperparameters."""

from dataclasses import dataclass, replace
from pathlib import Path


@dataclass(frozen=True)
class EncoderPreset:
    model: str | Path
    learning_rate: float = 7e-5
    layers: int | None = None  # None: all
    frozen_fraction: float | None = None  # of `layers`; None: the default for the model type

    @property
    def name(self) -> str:
        """The name for run records, which go to organizers and therefore omit local paths."""
        return self.model.name if isinstance(self.model, Path) else self.model

    @property
    def short_name(self) -> str:
        return self.name.rpartition("/")[2]

    def get_learning_rate(self, trained_layer_count: int) -> float:
        """Lower the rate if options train more layers than the preset's rate was selected for."""
        if self.layers is None or self.frozen_fraction is None:
            return self.learning_rate
        preset_count = self.layers - int(self.layers * self.frozen_fraction)
        return self.learning_rate * min(1, preset_count / trained_layer_count) ** 0.5


PRESETS = {
    # LaBSE's top layers specialize in matching translations. Removing them improved held-out scores on MOLD.
    "labse": EncoderPreset("sentence-transformers/LaBSE", 1e-4, layers=8),
    "mbert": EncoderPreset("google-bert/bert-base-multilingual-cased"),
    "xlmr-base": EncoderPreset("FacebookAI/xlm-roberta-base"),
    "xlmr-large": EncoderPreset("FacebookAI/xlm-roberta-large", 2e-5),
    "robert": EncoderPreset("readerbench/RoBERT-base"),
    "e5-base": EncoderPreset("intfloat/multilingual-e5-base"),
    "e5-large": EncoderPreset("intfloat/multilingual-e5-large", 2e-5),
    # Truncated encoders. The e5 ones train only two layers and one, over cached frozen states.
    "e5-base-10": EncoderPreset("intfloat/multilingual-e5-base", 2e-4, layers=10, frozen_fraction=0.8),
    "e5-large-17": EncoderPreset("intfloat/multilingual-e5-large", 2e-4, layers=17, frozen_fraction=0.95),
    "labse-6": EncoderPreset("sentence-transformers/LaBSE", 6e-5, layers=6, frozen_fraction=0),
    "xlmr-large-16": EncoderPreset("FacebookAI/xlm-roberta-large", 5e-5, layers=16, frozen_fraction=0.5),
}
# The default encoders of `best`. They differ in pretraining and vocabulary, so their errors differ too.
BEST_MODEL, BEST_EMBEDDING_MODEL = "e5-large-17", "labse"


def find_preset(model: str | Path) -> EncoderPreset:
    """Match `model` by short name, by Hugging Face name, or by the name of its directory."""
    for short_name, preset in PRESETS.items():
        base_name = preset.name.partition("/")[2]
        if model in (short_name, preset.name, base_name):
            return preset
        if isinstance(model, Path) and model.name in (short_name, base_name):
            return replace(preset, model=model)
    if "large" in Path(model).name:  # large encoders diverge at the learning rate of base ones
        return EncoderPreset(model, PRESETS["xlmr-large"].learning_rate)
    return EncoderPreset(model)
