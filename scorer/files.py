"""Create files and directories atomically, so that an error or a kill leaves no partial output."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
lazy from tempfile import TemporaryDirectory

from scorer.errors import InputError


def check_empty_directory(path: Path) -> None:
    """Raise InputError unless `path` is an empty directory or does not exist."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f"{path} already exists and is not an empty directory. Choose a new one.")


def write_file_atomically(path: Path, content: bytes, *, private: bool = False) -> None:
    with create_file_atomically(path, private=private) as temporary_path:
        temporary_path.write_bytes(content)


@contextmanager
def create_file_atomically(path: Path, *, private: bool = False, durable: bool = False) -> Iterator[Path]:
    """Yield an empty temporary file that replaces `path` if the block succeeds. Parents are created.

    A `private` file has mode 0600 from its first byte. A `durable` file survives a power failure.
    A symbolic link at `path` is replaced, not followed.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as temporary_directory:
        temporary_path = Path(temporary_directory, path.name)
        temporary_path.touch(0o600 if private else 0o666)
        yield temporary_path
        if durable:
            _sync_path(temporary_path)
        temporary_path.replace(path)
    if durable:
        _sync_path(path.parent)


@contextmanager
def create_directory_atomically(path: Path, *, marker: str = "") -> Iterator[Path]:
    """Yield an empty temporary directory whose entries move to `path` if the block succeeds.

    An existing empty directory is filled, not replaced: it may be a mount point or a shell's working
    directory. The entry named `marker` then moves last, so that its presence implies complete output.
    """
    check_empty_directory(path)
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    exists = path.exists()
    with TemporaryDirectory(dir=path if exists else path.parent, prefix=".") as temporary_directory:
        temporary_path = Path(temporary_directory, "output")
        temporary_path.mkdir()
        yield temporary_path
        if exists:
            for entry in sorted(temporary_path.iterdir(), key=lambda entry: entry.name == marker):
                entry.rename(path / entry.name)
        else:
            temporary_path.rename(path)


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
