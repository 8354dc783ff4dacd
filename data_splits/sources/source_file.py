"""An organizer's file with its decoding options. A directory or zip may hold several tables."""

import mimetypes
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from data_splits.sources.attachments import AttachmentDirectory, ZippedAttachments, list_default_directories
from data_splits.sources.file_names import list_named_splits
from scorer.errors import InputError, prefix_errors
from scorer.tables import Table, read_table
from scorer.tables.table import TABLE_SUFFIXES
from scorer.task.storage import TRACK_FILE, open_file_tree

_DOCUMENT_NAME = re.compile(r"(read_?me|licen[cs]e|citation|changelog)\b", re.IGNORECASE)


@dataclass(frozen=True)
class SourceFile:
    """`name` is for messages. Without `attachment_directories`, attachments are looked up beside the file."""

    content: Path | bytes
    name: str = ""
    encoding: str | None = None
    replace_invalid_bytes: bool = False
    attachment_directories: Sequence[AttachmentDirectory] = ()

    def read_table(self, *column_names: str | int | None, allow_conll: bool = False) -> Table:
        """Parse the file. A first row that contains the user's `column_names` is the header."""
        return read_table(
            self.content,
            self.name,
            encoding=self.encoding,
            replace_invalid_bytes=self.replace_invalid_bytes,
            column_names=[name for name in column_names if name],
            allow_conll=allow_conll,
        )

    def list_attachment_directories(self) -> Sequence[AttachmentDirectory]:
        if self.attachment_directories or isinstance(self.content, bytes):
            return self.attachment_directories
        return list_default_directories(self.content)

    def list_tables(self) -> dict[str, SourceFile]:
        """Return the tables of a directory or zip by relative path, or else the file itself."""
        with prefix_errors(self.name):
            files = open_file_tree(self.content)
            if files is None:
                return {PurePosixPath(self.name).name: self}
            paths = list(files)
            if any(PurePosixPath(path).name in ("task.toml", TRACK_FILE) for path in paths):
                raise InputError("This holds finished tasks, but labelled files are needed here.")
            paths = paths if len(paths) == 1 else list(filter(_is_table_path, paths))
            if not paths:
                raise InputError("There is no CSV, TSV, JSON, Parquet, xlsx or CoNLL file in it.")
        return {path: self._select_member(files, path) for path in paths}

    def _select_member(self, files: Mapping[str, bytes], path: str) -> SourceFile:
        if isinstance(self.content, Path) and self.content.is_dir():
            return replace(self, content=self.content / path, name=str(self.content / path))
        directories = self.attachment_directories or [ZippedAttachments(files, path)]
        return replace(self, content=files[path], name=path, attachment_directories=directories)


def _is_table_path(path: str) -> bool:
    """CoNLL files have no usual extension, so a split in the path marks a text file as a table."""
    name = PurePosixPath(path).name
    if _DOCUMENT_NAME.match(name):
        return False
    if name.lower().endswith((*TABLE_SUFFIXES, ".conll")):
        return True
    is_text = mimetypes.guess_file_type(name)[0] in (None, "text/plain")
    return is_text and bool(list_named_splits(path))
