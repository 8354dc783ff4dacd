"""Save and load training state, so that rerunning a command resumes after an interruption."""

import hashlib
import json
import pickle
import shutil
import signal
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from baselines.core.checkpoint_files import CHECKPOINT_PREFIX
from baselines.neural.hardware import Hardware
from scorer.files import create_file_atomically

SAVE_INTERVAL_SECONDS = 180.0
MAX_MAPPED_BYTES = 16 << 30


def compute_digest(tensors: Iterable[torch.Tensor], *values: Any) -> str:
    hasher = hashlib.sha256(json.dumps(values, default=str).encode())
    for tensor in tensors:
        hasher.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return hasher.hexdigest()[:32]


class CheckpointStore:
    """One file per training stage, keyed by a digest of its inputs. With no `directory`, nothing is saved."""

    def __init__(self, directory: Path | None, hardware: Hardware) -> None:
        self.directory, self.hardware = directory, hardware
        self._saved_at = time.monotonic()

    def _get_path(self, key: str) -> Path | None:
        directory = self.directory if self.hardware.rank == 0 else None
        return directory and directory / f"{CHECKPOINT_PREFIX}{key}.pt"

    def load(self, key: str, mmap: bool = False) -> dict[str, Any] | None:
        state = None
        if path := self._get_path(key):
            # A damaged checkpoint only restarts the stage.
            with suppress(OSError, RuntimeError, EOFError, pickle.UnpicklingError):
                state = torch.load(path, map_location="cpu", weights_only=True, mmap=mmap)
        return self.hardware.broadcast(state)

    def get_mappable_bytes(self) -> int:
        """Return how much may be stored and memory-mapped: half of the disk's space, checkpoints included."""
        if not self.directory or self.hardware.process_count > 1:
            return 0
        used_bytes = sum(path.stat().st_size for path in self.directory.glob(f"{CHECKPOINT_PREFIX}*.pt"))
        existing = next(
            path for path in (self.directory, *self.directory.absolute().parents) if path.exists()
        )
        return min(MAX_MAPPED_BYTES, (shutil.disk_usage(existing).free + used_bytes) // 2)

    @property
    def is_save_due(self) -> bool:
        return bool(self.directory) and time.monotonic() - self._saved_at >= SAVE_INTERVAL_SECONDS

    def save(self, key: str, state: dict[str, Any]) -> None:
        if path := self._get_path(key):
            with create_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
                torch.save(state, file)
        self._saved_at = time.monotonic()


@contextmanager
def defer_stop_signals() -> Iterator[list[int]]:
    """Defer the first SIGINT or SIGTERM until the step ends and is saved. A second one acts at once."""
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    signal_numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous_handlers = ExitStack()

    def record_signal(number: int, frame: object) -> None:
        received.append(number)
        previous_handlers.close()

    with previous_handlers:
        for number in signal_numbers:
            if signal.getsignal(number) != signal.SIG_IGN:
                previous_handlers.callback(signal.signal, number, signal.signal(number, record_signal))
        yield received
    if received:
        signal.raise_signal(received[0])
