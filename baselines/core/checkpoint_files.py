"""Checkpoint file names and cleanup, for commands that must not import torch."""

from contextlib import suppress
from pathlib import Path

CHECKPOINT_PREFIX = "checkpoint-"


def remove_checkpoints(directory: Path) -> None:
    """Remove the checkpoints, and `directory` if it is then empty."""
    # A kill during a save leaves a partial file in a hidden temporary directory.
    for path in [
        *directory.glob(f".*/{CHECKPOINT_PREFIX}*.pt"),
        *directory.glob(f"{CHECKPOINT_PREFIX}*.pt*"),
    ]:
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()
    with suppress(OSError):
        directory.rmdir()
