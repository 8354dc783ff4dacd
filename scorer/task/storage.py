"""Read and write a task's files, in a directory or a zip."""

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
lazy import zipfile

from scorer.errors import InputError
from scorer.files import create_directory_atomically
from scorer.messages import format_list, quote_value
from scorer.tables import Limits
from scorer.tables.archives import Unpacker, is_system_file, is_zip
from scorer.tables.sources import read_bytes

TRACK_FILE = "track.toml"


class DirectoryFiles(Mapping[str, bytes]):
    """The files of a directory by relative path. Files and subdirectories are read only on demand."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def __getitem__(self, name: str) -> bytes:
        if name not in self:
            raise KeyError(name)
        return (self.directory / name).read_bytes()

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and _is_safe_path(name) and (self.directory / name).is_file()

    def __iter__(self) -> Iterator[str]:
        for parent, subdirectories, files in os.walk(self.directory):
            subdirectories[:] = sorted(name for name in subdirectories if not is_system_file(name))
            relative = Path(parent).relative_to(self.directory)
            yield from ((relative / name).as_posix() for name in sorted(files) if not is_system_file(name))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def list_top_level_files(files: Mapping[str, bytes]) -> list[str]:
    if isinstance(files, DirectoryFiles):
        paths = files.directory.iterdir()
        return [path.name for path in paths if path.is_file() and not is_system_file(path.name)]
    return [name for name in files if "/" not in name]


def select_subdirectory(files: Mapping[str, bytes], name: str) -> Mapping[str, bytes]:
    if not _is_safe_path(name):
        raise InputError(f"{quote_value(name)} is not a path inside the directory.")
    if isinstance(files, DirectoryFiles):
        return DirectoryFiles(files.directory / name)
    return {path.removeprefix(f"{name}/"): files[path] for path in files if path.startswith(f"{name}/")}


def _is_safe_path(name: str) -> bool:
    """Return whether the path `name` stays inside its directory on every operating system."""
    return not {"", ".", ".."} & set(name.split("/")) and not set(name) & set("\\:\0")


def open_file_tree(source: Path | bytes) -> Mapping[str, bytes] | None:
    """Return the files of a directory or a zip. Return None for any other file, such as a workbook."""
    if isinstance(source, Path):
        if source.is_dir():
            return DirectoryFiles(source)
        if not (source.is_file() and zipfile.is_zipfile(source)):
            return None
        source = read_bytes(source, Limits())
    if not is_zip(source):
        return None
    unpacker = Unpacker(len(source), Limits())
    archive = unpacker.open_zip(source)
    members = _list_members(archive)
    if "[Content_Types].xml" in members or "mimetype" in members:
        return None
    return _unzip_members(unpacker, archive, members)


def unzip_files(data: bytes, marker: str = "task.toml", limits: Limits | None = None) -> dict[str, bytes]:
    """Return the files of the least nested directory in the zip that contains `marker`."""
    limits = limits or Limits()
    limits.check(file_bytes=len(data))
    if not is_zip(data):
        raise InputError(f"This is not a zip file. Give the directory with {marker}, or a zip of it.")
    unpacker = Unpacker(len(data), limits)
    archive = unpacker.open_zip(data)
    members = _list_members(archive)
    roots = find_marked_directories(members, marker)
    if not roots:
        raise InputError(f"The zip has no {marker}.")
    if marker == "task.toml" and find_marked_directories(members, TRACK_FILE):
        raise InputError("This is a track of several tasks, but one task is needed here.")
    if len(roots) > 1:
        raise InputError(
            f"The zip has a {marker} in each of {format_list(map(quote_value, roots))}. Zip one at a time."
        )
    selected = {
        name.removeprefix(roots[0]): member for name, member in members.items() if name.startswith(roots[0])
    }
    return _unzip_members(unpacker, archive, selected)


def find_marked_directories(paths: Iterable[str], marker: str) -> list[str]:
    """Return the least nested directories that contain `marker`, each as a path prefix."""
    markers = [path for path in paths if path.rpartition("/")[2] == marker]
    depth = min((path.count("/") for path in markers), default=0)
    return [path.removesuffix(marker) for path in markers if path.count("/") == depth]


def _list_members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members = {}
    for member in archive.infolist():
        # Windows PowerShell writes backslashes.
        name = member.filename.replace("\\", "/").removeprefix("./")
        if name and not name.endswith("/") and not is_system_file(name):
            if not _is_safe_path(name) or name in members:
                raise InputError(f"The zip has an unsafe or repeated path, {quote_value(name)}.")
            members[name] = member
    return members


def _unzip_members(
    unpacker: Unpacker, archive: zipfile.ZipFile, members: Mapping[str, zipfile.ZipInfo]
) -> dict[str, bytes]:
    unpacker.limits.check(unpacked_bytes=sum(member.file_size for member in members.values()))
    return {name: unpacker.unzip(archive, member) for name, member in members.items()}


def zip_files(files: Mapping[str, bytes]) -> bytes:
    """Return a reproducible zip: its bytes depend only on the names and contents of `files`."""
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        for name in sorted(files):
            member = zipfile.ZipInfo(name)  # the default timestamp is fixed
            member.create_system = 3
            member.external_attr = 0o100644 << 16
            archive.writestr(member, files[name], zipfile.ZIP_DEFLATED)
    return output.getvalue()


def save_files(files: Mapping[str, bytes], directory: Path, marker: str = "task.toml") -> None:
    """Write `files` atomically to a new or empty directory."""
    if unsafe_paths := [name for name in files if not _is_safe_path(name)]:
        raise InputError(f"{quote_value(unsafe_paths[0])} is not a path inside the directory.")
    with create_directory_atomically(directory, marker=marker) as temporary_directory:
        for name, data in files.items():
            (temporary_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (temporary_directory / name).write_bytes(data)


def is_track(path: Path) -> bool:
    return path.name == TRACK_FILE or (path / TRACK_FILE).is_file() or has_zip_member(path, TRACK_FILE)


def has_zip_member(path: Path, file_name: str) -> bool:
    """Return whether `path` is a zip with a file called `file_name` in any directory."""
    if not path.is_file():
        return False
    with path.open("rb") as file, suppress(Exception):  # the table reader reports a damaged zip
        if is_zip(file.read(4)):
            names = zipfile.ZipFile(file).namelist()
            return any(name.replace("\\", "/").rpartition("/")[2] == file_name for name in names)
    return False
