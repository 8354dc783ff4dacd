"""Run a frozen function over sequences in batches, and cache its output for each sequence."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from baselines.core.progress import ProgressCallback, track_progress
from baselines.neural.hardware import Hardware
from baselines.neural.models.batches import Batch, iter_batches_by_length
from baselines.neural.models.checkpoints import CheckpointStore, compute_digest

# Subwords for each file: about a minute of work on a CPU, which is the most that an interruption loses.
CHUNK_TOKENS = 32_768

type BatchFunction = Callable[[Batch], Sequence[Tensor]]  # returns a tensor on the CPU for each sequence


class OutputCache:
    """With a `store`, a resumed run, another fold or another task of a track reads the outputs from disk.

    `weights` and `settings` must determine the function that `compute` receives.
    """

    def __init__(
        self,
        hardware: Hardware,
        store: CheckpointStore | None = None,
        weights: Sequence[Tensor] = (),
        settings: object = None,
    ) -> None:
        self.hardware, self.store = hardware, store
        self.outputs: dict[bytes, Tensor] = {}
        self.key, self.file_count = "", 0
        if store:
            self.key = compute_digest(weights, settings, hardware.dtype, hardware.device.type)
            while self._map_next_file(store):
                pass

    def _map_next_file(self, store: CheckpointStore) -> bool:
        """Memory-map the next chunk if it exists, so that a corpus's states need not fit in memory."""
        if chunk := store.load(f"{self.key}-{self.file_count}", mmap=True):
            self.outputs.update(zip(map(_get_key, chunk["sequences"]), chunk["outputs"], strict=True))
            self.file_count += 1
        return bool(chunk)

    def compute(
        self, function: BatchFunction, sequences: Sequence[Tensor], progress: ProgressCallback
    ) -> list[Tensor]:
        keys = list(map(_get_key, sequences))
        by_key = dict(zip(keys, sequences, strict=True))
        pending = [by_key[key] for key in sorted(by_key.keys() - self.outputs.keys())]
        # The longest posts come first, so a count of posts would overestimate the remaining time.
        with track_progress(progress, "Tokens through the frozen layers", sum(map(len, pending))) as advance:
            for batches in self._split_into_chunks(pending):
                self._compute_chunk(function, batches, advance)
        return [self.outputs[key] for key in keys]

    def _split_into_chunks(self, sequences: Sequence[Tensor]) -> list[list[list[Tensor]]]:
        """A chunk holds whole batches, so that a resumed run forms the same ones and rounds alike."""
        batch_tokens = self.hardware.prediction_batch_tokens
        batches = [[sequences[i] for i in batch] for batch in iter_batches_by_length(sequences, batch_tokens)]
        size = max(1, CHUNK_TOKENS // batch_tokens)
        return [batches[start : start + size] for start in range(0, len(batches), size)]

    def _compute_chunk(
        self, function: BatchFunction, batches: list[list[Tensor]], advance: Callable[[int], None]
    ) -> None:
        run_batch = torch.no_grad()(lambda batch: function(Batch(batch, self.hardware.device)))
        sequences, outputs = [sequence for batch in batches for sequence in batch], []
        with self.hardware.open_batch_mapper(len(batches)) as mapper:
            for batch, batch_outputs in zip(batches, mapper(run_batch, batches), strict=True):
                outputs += batch_outputs
                advance(sum(map(len, batch)))
        self.outputs.update(zip(map(_get_key, sequences), outputs, strict=True))
        if self.store:
            self.store.save(f"{self.key}-{self.file_count}", {"sequences": sequences, "outputs": outputs})
            self._map_next_file(self.store)


def _get_key(sequence: Tensor) -> bytes:
    return sequence.numpy().tobytes()
