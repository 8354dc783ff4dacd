"""Write a download to a directory, or update the directory that an earlier download wrote.

A manifest has the SHA-256 of each file that a download wrote. Only a file that still has such a checksum
is overwritten or deleted. Any other file at a task file's path is renamed first.
"""

import hashlib
import io
import json
import tomllib
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from scorer.errors import InputError
from scorer.files import write_file_atomically
from scorer.tables.decoding import decode
from scorer.task.storage import TRACK_FILE, DirectoryFiles, save_files, unzip_files

MANIFEST_FILE = ".podium-download.json"
MANIFEST_FORMAT = 1

# A path has several checksums only while an update is incomplete.
type Checksums = Mapping[str, list[str]]


@dataclass
class DirectoryChanges:
    """Paths relative to the directory. `backups` maps each edited file to its new name."""

    is_new: bool = False
    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    backups: dict[str, str] = field(default_factory=dict)


def unzip_download(content: bytes) -> dict[str, bytes]:
    """Return the files of a task's or a track's zip."""
    with suppress(zipfile.BadZipFile):  # `unzip_files` reports it
        if any(
            name.partition("/")[2] == TRACK_FILE for name in zipfile.ZipFile(io.BytesIO(content)).namelist()
        ):
            return unzip_files(content, TRACK_FILE)
    return unzip_files(content)


def write_task_directory(files: Mapping[str, bytes], directory: Path, source: str) -> DirectoryChanges:
    """Make `files` the task files of `directory`. `source` is "COMPETITION/TASK".

    After an interruption every file is whole, and the next call completes the update.
    """
    marker = TRACK_FILE if TRACK_FILE in files else "task.toml"
    checksums = {name: [hashlib.sha256(content).hexdigest()] for name, content in files.items()}
    manifest = _serialize_manifest(source, checksums)
    if not directory.is_dir() or not any(directory.iterdir()):
        save_files({**files, MANIFEST_FILE: manifest}, directory, marker)
        return DirectoryChanges(is_new=True, added=sorted(files))

    previous = _read_manifest(directory, source)
    if previous is None:
        _require_same_task(directory, marker, files)
        previous = {}
    # Recorded first, so that the next call recognizes the files of both versions.
    known = {
        name: sorted({*previous.get(name, ()), *checksums.get(name, ())}) for name in {*previous, *files}
    }
    write_file_atomically(directory / MANIFEST_FILE, _serialize_manifest(source, known))
    changes, existing = DirectoryChanges(), DirectoryFiles(directory)
    # Stale files go first: where case is ignored, one may have the path of a new file.
    for name in sorted(known, key=lambda name: (name in files, name)):
        path = directory / name
        checksum = hashlib.sha256(existing[name]).hexdigest() if name in existing else None
        if checksum in checksums.get(name, ()) or (checksum is None and name not in files):
            continue
        if checksum not in known[name] and path.exists(follow_symlinks=False):
            changes.backups[name] = name + _rename_to_backup(path)
        if name in files:
            write_file_atomically(path, files[name])
            (changes.updated if checksum else changes.added).append(name)
        else:
            _delete_file(directory, name)
            changes.removed.append(name)
    write_file_atomically(directory / MANIFEST_FILE, manifest)
    return changes


def _serialize_manifest(source: str, checksums: Checksums) -> bytes:
    manifest = {"format": MANIFEST_FORMAT, "source": source, "files": checksums}
    return json.dumps(manifest, indent=1, sort_keys=True).encode()


def _read_manifest(directory: Path, source: str) -> Checksums | None:
    """Return None if it is missing or unreadable. No existing file is then overwritten or deleted."""
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
        checksums = {name: list(map(str, values)) for name, values in manifest["files"].items()}
        recorded_source = manifest["source"]
    except FileNotFoundError, ValueError, KeyError, TypeError, AttributeError:
        return None
    if recorded_source != source:
        raise InputError(f"{directory} holds {recorded_source!r}, not {source!r}. Choose another directory.")
    return checksums


def _require_same_task(directory: Path, marker: str, files: Mapping[str, bytes]) -> None:
    """Accept a directory without a manifest only if it is the same task's zip, unpacked by hand."""
    existing = DirectoryFiles(directory)
    if marker not in existing or _parse_name(existing[marker]) != _parse_name(files[marker]):
        raise InputError(
            f"{directory} already exists and is not a download of this task. Choose a new or empty directory."
        )
    if any((directory / name).with_name("hidden").exists() for name in files if name.endswith("task.toml")):
        raise InputError(f"{directory} is an organizer's copy, with hidden/. Choose another directory.")


def _parse_name(settings: bytes) -> object:
    with suppress(tomllib.TOMLDecodeError, InputError):
        return tomllib.loads(decode(settings)).get("name")
    return None


def _rename_to_backup(path: Path) -> str:
    """Return the suffix that was appended. It follows `.csv`, so that a backup is never read as a split."""
    suffixes = (".edited" if number == 1 else f".edited-{number}" for number in count(1))
    suffix = next(each for each in suffixes if not Path(f"{path}{each}").exists(follow_symlinks=False))
    path.rename(f"{path}{suffix}")
    return suffix


def _delete_file(directory: Path, name: str) -> None:
    """Also delete the subdirectories that become empty."""
    (directory / name).unlink(missing_ok=True)
    with suppress(OSError):
        for parent in Path(name).parents[:-1]:
            (directory / parent).rmdir()
