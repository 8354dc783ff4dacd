"""The files of a bundle, from a zip or a directory. All nested zips share one size limit."""

import posixpath
from collections.abc import Mapping
from pathlib import Path

from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.tables import Limits
from scorer.tables.archives import Unpacker, is_system_file, is_zip
from scorer.tables.decoding import decode
from scorer.tables.sources import read_bytes
from scorer.task.storage import DirectoryFiles, unzip_files

DEFINITION_PATH = "competition.yaml"
LIMITS = Limits(entries=20_000)


class Bundle:
    def __init__(self, files: Mapping[str, bytes], packed_size: int) -> None:
        self._files = files
        self._unpacker = Unpacker(packed_size, LIMITS)
        self._unpacker.add_unpacked_bytes(sum(map(len, files.values())))
        self._entry_count = len(files)
        self._directories: dict[str, dict[str, bytes]] = {}

    @classmethod
    def from_zip(cls, content: bytes) -> Bundle:
        return cls(unzip_files(content, DEFINITION_PATH, LIMITS), len(content))

    @classmethod
    def open(cls, path: Path) -> Bundle:
        """Open a zip, a directory, or the directory of a competition.yaml."""
        path = path.parent if path.name == DEFINITION_PATH else path
        if not path.is_dir():
            return cls.from_zip(read_bytes(path, LIMITS))
        if not (path / DEFINITION_PATH).is_file():
            raise InputError(f"{path} has no {DEFINITION_PATH}.")
        directory, size = DirectoryFiles(path), 0
        files: dict[str, bytes] = {}
        for name in directory:
            if not (path / name).resolve().is_relative_to(path.resolve()):
                raise InputError(f"{quote_value(name)} is a link to a file outside the bundle.")
            if name in directory:
                size += (path / name).stat().st_size
                LIMITS.check(unpacked_bytes=size, entries=len(files))
                files[name] = directory[name]
        return cls(files, size)

    def read_text(self, path: str, max_size: int) -> str:
        if (content := self._files.get(normalize_path(path))) is None:
            raise InputError(f"The bundle has no file {quote_value(path)}.")
        if len(content) > max_size:
            raise InputError(f"{quote_value(path)} has {len(content):,} bytes; the limit is {max_size:,}.")
        return decode(content)

    def read_directory(self, path: str) -> dict[str, bytes]:
        """Return the files of a nested zip or a directory, or one plain file, by their path in the bundle."""
        path = normalize_path(path)
        if path not in self._directories:
            self._directories[path] = self._load_directory(path)
        return self._directories[path]

    def _load_directory(self, path: str) -> dict[str, bytes]:
        if (content := self._files.get(path)) is None:
            if files := {name: each for name, each in self._files.items() if name.startswith(f"{path}/")}:
                return files
            raise InputError(f"The bundle has no file or directory {quote_value(path)}.")
        if not (is_zip(content) and path.lower().endswith(".zip")):
            return {path: content}
        archive, files = self._unpacker.open_zip(content), {}
        self._entry_count += len(archive.infolist())
        LIMITS.check(entries=self._entry_count)
        for member in archive.infolist():
            name = member.filename.replace("\\", "/")
            if name and not name.endswith("/") and not is_system_file(name):
                if (full_name := f"{path}/{normalize_path(name)}") in files:
                    raise InputError(f"{quote_value(path)} has {quote_value(name)} twice.")
                files[full_name] = self._unpacker.unzip(archive, member)
        return files


def normalize_path(path: str) -> str:
    normalized = posixpath.normpath(path.strip().replace("\\", "/"))
    if normalized.partition("/")[0] in ("", ".", ".."):
        raise InputError(f"{quote_value(path)} is not a path inside the bundle.")
    return normalized
