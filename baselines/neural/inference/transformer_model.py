"""A fine-tuned transformer: prediction, saving and loading."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save_file
from torch import Tensor

from baselines.core.calibration import Calibration
from baselines.core.progress import ProgressCallback, ignore_progress, track_progress
from baselines.core.segments import split_line_pairs
from baselines.neural.hardware import Hardware, detect_hardware, translate_memory_errors
from baselines.neural.inference.load_errors import translate_load_errors
from baselines.neural.inference.logits import compute_logits
from baselines.neural.models import pretrained
from baselines.neural.models.encoder_network import EncoderNetwork, PackedNetwork
from baselines.neural.models.encoding import EncodedTexts, encode_items, encode_windows
from baselines.neural.models.heads import HEADS
from baselines.neural.models.network import use_working_precision
from baselines.neural.models.outputs import OutputFormat
from baselines.neural.models.packed_layers import can_pack
from baselines.neural.models.snapshots import Snapshot, restore_snapshot

CHUNK_SIZE = 4096


@dataclass(frozen=True)
class Architecture:
    head: str
    label_count: int
    max_length: int
    layers: int | None  # None: all
    frozen_layers: int | None  # None: a third of a BERT-shaped encoder, and none of any other

    def as_dict(self) -> dict[str, Any]:
        """The keys are stored in transformer.json and, except "classes", in run records."""
        return {
            "head": self.head,
            "classes": self.label_count,
            "max_length": self.max_length,
            "layers": self.layers,
            "frozen_layers": self.frozen_layers,
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Architecture:
        return cls(data["head"], data["classes"], data["max_length"], data["layers"], data["frozen_layers"])


@dataclass
class TransformerModel:
    network: EncoderNetwork
    tokenizer: Any
    architecture: Architecture
    output_format: OutputFormat = field(default_factory=OutputFormat)
    splits_lines: bool = False  # whether the second line of a text is its second segment
    calibration: Calibration | None = None
    # Sets of trained weights for `network`, whose logits are averaged. Empty for a single model.
    members: list[Snapshot] = field(default_factory=list)
    progress: ProgressCallback = ignore_progress

    @classmethod
    def from_pretrained(
        cls, name: str | Path, architecture: Architecture, hardware: Hardware, validate: bool = False
    ) -> TransformerModel:
        encoder, tokenizer = pretrained.load_encoder(str(name), architecture.layers)
        if validate:
            pretrained.validate_encoder(encoder, tokenizer, uses_first_token=architecture.head == "cls")
        head_class = HEADS[architecture.head]
        head = head_class(encoder.config.hidden_size, architecture.label_count, architecture.max_length)
        network_class = PackedNetwork if can_pack(encoder.config) else EncoderNetwork
        layers, frozen = encoder.config.num_hidden_layers, architecture.frozen_layers
        if frozen is None:
            frozen = layers // 3 if network_class is PackedNetwork else 0
        separator_id = pretrained.get_separator_id(encoder, tokenizer)
        network = network_class(encoder, head, hardware, frozen, separator_id).to(hardware.device)
        return cls(network, tokenizer, replace(architecture, layers=layers, frozen_layers=frozen))

    def encode(self, texts: Sequence[str], *inputs: Sequence[str]) -> EncodedTexts:
        max_length = min(self.architecture.max_length, pretrained.get_max_input_length(self.network.encoder))
        encode = encode_windows if self.network.has_token_outputs else encode_items
        return encode(
            self.tokenizer, split_line_pairs(texts) if self.splits_lines else [texts, *inputs], max_length
        )

    def cast_weights(self) -> None:
        """Cast the weights permanently instead of at every call. The model can then only predict."""
        for weight in self.network.get_half_precision_parameters():
            weight.data = weight.data.to(self.network.hardware.dtype)

    def decision_scores(self, texts: Sequence[str], *inputs: Sequence[str]) -> NDArray:
        logits = [np.zeros((0, self.architecture.label_count))]
        total = len(texts) * max(1, len(self.members))
        with translate_memory_errors(), track_progress(self.progress, "Posts", total) as advance:
            for start in range(0, len(texts), CHUNK_SIZE):
                columns = [cells[start : start + CHUNK_SIZE] for cells in (texts, *inputs)]
                encoded = self.encode(*columns)
                logits.append(encoded.pool(self._average_logits(encoded.sequences, len(columns[0]), advance)))
        scores = self.output_format.to_scores(np.concatenate(logits))
        return self.calibration.apply([scores], texts) if self.calibration else scores

    def _average_logits(
        self, sequences: Sequence[Tensor], item_count: int, advance: Callable[[int], None]
    ) -> Tensor:
        """Run each distinct sequence once, with each member."""
        network, hardware = self.network, self.network.hardware
        keys = [sequence.numpy().tobytes() for sequence in sequences]
        distinct = dict(zip(keys, sequences, strict=True))
        inputs: Sequence[Tensor] = list(distinct.values())
        row_counts = [len(sequence) if network.has_token_outputs else 1 for sequence in inputs]
        if self.members:
            with use_working_precision(network, hardware.dtype):
                inputs = network.precompute_inputs(inputs, self.progress)
            network.clear_cache()
        logits = []
        for member in self.members or [{}]:
            if member:
                restore_snapshot(network, member)
            logits.append(
                compute_logits(
                    network, inputs, hardware, lambda count: advance(count * item_count // len(inputs))
                )
            )
        by_key = dict(zip(distinct, torch.stack(logits).mean(0).split(row_counts), strict=True))
        return torch.cat([by_key[key] for key in keys])

    def save(self, directory: Path) -> None:
        pretrained.save_encoder(directory / "encoder", self.network.encoder, self.tokenizer)
        save_file(self.network.head.state_dict(), directory / "head.safetensors")
        for index, member in enumerate(self.members):
            save_file(member, directory / f"member-{index}.safetensors")
        settings = {
            **self.architecture.as_dict(),
            "members": len(self.members),
            "outputs": asdict(self.output_format),
            "splits_lines": self.splits_lines,
            "calibration": self.calibration and self.calibration.as_dict(),
        }
        (directory / "transformer.json").write_text(json.dumps(settings))


def load_transformer_model(directory: Path) -> TransformerModel:
    with translate_load_errors(directory):
        settings = json.loads((directory / "transformer.json").read_bytes())
        encoder_directory = pretrained.require_saved_encoder(directory / "encoder")
        architecture = Architecture.from_dict(settings)
        model = TransformerModel.from_pretrained(encoder_directory, architecture, detect_hardware())
        # Format 1 lacks these three keys.
        model.output_format = OutputFormat(**settings.get("outputs", {}))
        model.splits_lines = settings.get("splits_lines", False)
        if calibration := settings.get("calibration"):
            model.calibration = Calibration.from_dict(calibration)
        model.network.head.load_state_dict(load_file(directory / "head.safetensors"))
        for index in range(settings["members"]):
            model.members.append(load_file(directory / f"member-{index}.safetensors"))
            restore_snapshot(model.network, model.members[-1])  # detects a damaged member now
    model.cast_weights()
    return model
