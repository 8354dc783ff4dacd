"""Read the files that an attachment column names, and store them in a task under their items' ids."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from scorer.errors import InputError, reject_if_problems
from scorer.messages import format_list, quote_value
from scorer.tables import Table
from scorer.task import Split, TaskInfo
from scorer.task.subtask_names import split_words

MAX_ATTACHMENT_BYTES = 256 * 2**20
_EXTENSION = re.compile(r"\.[a-z0-9]{1,8}")


@dataclass(frozen=True)
class ZippedAttachments:
    """The files of a zip. `table_path` selects among equal names, as in train/1.png and test/1.png."""

    files: Mapping[str, bytes]
    table_path: str = ""

    def __str__(self) -> str:
        return "the zip"

    def find_files(self, relative_path: str) -> list[bytes]:
        """Return the files whose path ends in `relative_path` and has the most words of `table_path`."""
        suffix, words = f"/{relative_path.removeprefix('./')}", set(split_words(self.table_path))
        word_counts = {
            path: len(words.intersection(split_words(f"/{path}".removesuffix(suffix))))
            for path in self._paths_by_name.get(PurePosixPath(suffix).name, ())
            if f"/{path}".endswith(suffix)
        }
        return [self.files[path] for path, count in word_counts.items() if count == max(word_counts.values())]

    @cached_property
    def _paths_by_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.files:
            paths[PurePosixPath(path).name].append(path)
        return paths


type AttachmentDirectory = Path | ZippedAttachments


def list_default_directories(source_path: Path) -> list[Path]:
    """Return the directory of a source file, and its subdirectories other than those of tasks."""
    parent = source_path.parent
    children = [path for path in sorted(parent.iterdir()) if path.is_dir() and not path.name.startswith(".")]
    return [parent, *(path for path in children if not (path / "task.toml").exists())]


def read_attachments(
    table: Table, column_index: int, directories: Sequence[AttachmentDirectory], contents: dict[str, bytes]
) -> list[str]:
    """Add each row's file to `contents`, and return its key there, or "" for an empty cell.

    A key is a digest and an extension, so the original name, which may show the label, goes no further.
    """
    if not directories:
        raise InputError("--attachment needs the files themselves: give --attachment-dir.")
    cells = [cell.strip() for cell in table.columns[column_index]]
    key_by_cell, cause_by_cell = {"": ""}, {}
    for cell in set(cells) - {""}:
        path = cell.replace("\\", "/")
        versions = {content for directory in directories for content in _read_files(path, directory)}
        if any(len(content) > MAX_ATTACHMENT_BYTES for content in versions):
            cause_by_cell[cell] = "large_attachments"
        elif len(versions) != 1:
            cause_by_cell[cell] = "ambiguous_attachments" if versions else "missing_attachments"
        else:
            content = versions.pop()
            key_by_cell[cell] = hashlib.sha256(content).hexdigest() + get_extension(cell)
            contents[key_by_cell[cell]] = content
    explanations = {
        "missing_attachments": (
            f"a path that is no file inside {format_list(map(str, directories), 3)}",
            "Give these files with --attachment-dir, or empty these cells.",
        ),
        "ambiguous_attachments": (
            "a path that names different files in several directories",
            "Give one directory with --attachment-dir, and that of --test with --test-attachment-dir.",
        ),
        "large_attachments": (f"a file over {MAX_ATTACHMENT_BYTES // 2**20} MiB", "Use smaller files."),
    }
    problems = []
    for kind, (description, fix) in explanations.items():
        rows = [row for row, cell in enumerate(cells) if cause_by_cell.get(cell) == kind]
        problems += table.report_rows(kind, rows, description, fix, values=cells)
    reject_if_problems(f"The files of {table.format_column_name(column_index)} cannot be read.", problems)
    return [key_by_cell[cell] for cell in cells]


def rename_attachments(
    info: TaskInfo, splits: Mapping[str, Split], contents: Mapping[str, bytes]
) -> tuple[dict[str, Split], dict[str, bytes]]:
    """Return `splits` with paths of the form attachments/SPLIT/ID.EXTENSION, and the files at those paths.

    The splits' current attachment cells are keys of `contents`.
    """
    if not info.attachment:
        return dict(splits), {}
    renamed, files = {}, {}
    for name, split in splits.items():
        paths = []
        for item, key in zip(split.ids, split.columns[info.attachment], strict=True):
            extension = "" if get_extension(item) == get_extension(key) else get_extension(key)
            paths.append(key and f"attachments/{name}/{quote(item, safe='')}{extension}")
            if key:
                files[paths[-1]] = get_attachment(contents, key)
        renamed[name] = replace(split, columns={**split.columns, info.attachment: paths})
    if len(set(map(str.casefold, files))) < len(files):
        raise InputError("Some ids differ only in case, so they cannot name attachments. Use other ids.")
    return renamed, files


def get_attachment(contents: Mapping[str, bytes], key: str) -> bytes:
    """A path under hidden/ is rejected: an edited task must not release its gold as an attachment."""
    if key not in contents or key.casefold().startswith("hidden/"):
        raise InputError(f"The attachment {quote_value(key, 80)} is not among the task's visible files.")
    return contents[key]


def hash_attachments(keys: Sequence[str], contents: Mapping[str, bytes]) -> list[str]:
    """Return the digest of each attachment, or "" for an item without one."""
    digests = {key: hashlib.sha256(get_attachment(contents, key)).hexdigest() for key in set(keys) - {""}}
    return [key and digests[key] for key in keys]


def get_extension(path: str) -> str:
    extension = PurePosixPath(path).suffix.lower()
    return extension if _EXTENSION.fullmatch(extension) else ""


def _read_files(relative_path: str, directory: AttachmentDirectory) -> list[bytes]:
    """A path that leaves its directory is not followed: a downloaded corpus must not release other files."""
    if isinstance(directory, ZippedAttachments):
        return directory.find_files(relative_path)
    try:
        path = (directory / relative_path).resolve()
        if not (path.is_relative_to(directory.resolve()) and path.is_file()):
            return []
    except OSError, ValueError:  # too long for a path, or with a null character
        return []
    with path.open("rb") as file:
        return [file.read(min(path.stat().st_size, MAX_ATTACHMENT_BYTES + 1))]
