"""Detect a file's format from its content, never its name, and extract its tables."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path, PurePosixPath

from scorer.errors import InputError
from scorer.messages import quote_value
from scorer.tables.archives import Unpacker, is_gzip, is_system_file, is_tar, is_zip
from scorer.tables.column_roles import count_column_names, get_column_role
from scorer.tables.decoding import decode
from scorer.tables.delimited import read_delimited, read_list_lines
from scorer.tables.header import extract_header
from scorer.tables.limits import LimitExceededError, Limits
from scorer.tables.table import TABLE_SUFFIXES, Table
from scorer.tables.unquoted_separators import rejoin_split_texts
lazy from scorer.tables.conll import read_conll
lazy from scorer.tables.json_tables import read_json
lazy from scorer.tables.packed_column import strip_cells
lazy from scorer.tables.parquet import read_parquet
lazy from scorer.tables.workbooks import read_workbook

FileSource = str | PathLike | bytes  # a path, or a file's content
MAX_ARCHIVE_DEPTH = 3
_CODE_OR_IMAGE = re.compile(
    r".*\.(py|pyc|ipynb|r|sh|bat|ps1|slurm|js|tex|bib|png|jpe?g|svg|ya?ml|toml|ini|cfg|log)", re.IGNORECASE
)
_DOCUMENT = re.compile(r".*\.(md|rst|pdf|docx?|odt|rtf|html?)", re.IGNORECASE)
_BINARY_DATA = re.compile(r".*\.(bin|pt|pth|pkl|npy|npz|h5|safetensors)", re.IGNORECASE)
_DESCRIPTION = re.compile(r"readme|descri|licen[cs]e|^metadata|^requirements|^notes?\b", re.IGNORECASE)
_JSON = re.compile(r"""\s*(//[^\n]*\s*)?(\{\s*["'}]|\[\s*(["'\[\]{]|-?\d+(\.\d+)?\s*(,|\]\s*$)))""")
_UNSUPPORTED_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel file (xls) or a workbook with a password",
    b"%PDF-": "a PDF",
    b"{\\rtf": "a rich text (RTF) document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"Rar!\x1a": "a RAR archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"\xfd7zXZ": "an xz archive",
    b"BZh91AY": "a bzip2 archive",
    b"\x93NUMPY": "a NumPy file",
    b"\x80\x04\x95": "a Python pickle",
    b"\x80\x05\x95": "a Python pickle",
    b"<!DOCTYPE": "a web page",
    b"<!doctype": "a web page",
    b"<html": "a web page",
    b"<?xml": "an XML file",
    b"version https://git-lfs": "a Git LFS pointer to a file",
}


def read_bytes(source: FileSource, limits: Limits) -> bytes:
    if not isinstance(source, bytes):
        try:
            with Path(source).open("rb") as file:
                size = Path(source).stat().st_size
                limits.check(file_bytes=size)
                source = file.read(size or limits.file_bytes + 1)  # a pipe has no size to check first
        except OSError as error:
            raise InputError(f"{error.strerror}.") from error
    limits.check(file_bytes=len(source))
    return source


def find_tables(
    source: FileSource,
    limits: Limits,
    encoding: str | None = None,
    *,
    replace_invalid_bytes: bool = False,
    column_names: Collection[str | int | None] = (),
    rejoin_texts: bool = False,
    allow_conll: bool = False,
) -> list[Table]:
    """Return the table in a file, or the tables in an archive's members or a workbook's sheets.

    Blank and unreadable tables are included, so that no caller substitutes another table for them.
    With `allow_conll`, a CoNLL file has a row for each sentence instead of one for each line.
    """
    data = read_bytes(source, limits)
    tables, cell_count = [], 0
    decoder = partial(decode, encoding=encoding, replace_invalid_bytes=replace_invalid_bytes)
    reader = _SourceReader(len(data), limits, decoder, allow_conll)
    unprocessed_tables = reader.read_tables(data, 0)
    del data  # the parser can then reuse its memory
    for table_count, table in enumerate(unprocessed_tables, 1):
        table = _split_single_column(table, limits)
        cell_count += len(table) * len(table.columns)
        limits.check(tables=table_count, cells=cell_count)
        _drop_blank_rows(table)
        if table.header is None and table:
            extract_header(table, column_names)
        limits.check(rows=len(table))
        if rejoin_texts:
            rejoin_split_texts(table)
        _drop_trailing_columns(table)
        tables.append(
            table if table or table.header or table.error else Table(None, [], (), table.unit, table.name)
        )
    return tables


class _SourceReader:
    def __init__(self, size: int, limits: Limits, decoder: Callable[[bytes], str], allow_conll: bool) -> None:
        self.allow_conll = allow_conll
        self.decoder = decoder
        self.limits = limits
        self.unpacker = Unpacker(size, limits)
        self.member_count = 0

    def read_tables(self, data: bytes, depth: int) -> Iterator[Table]:
        if depth > MAX_ARCHIVE_DEPTH:
            raise LimitExceededError(f"Archives are nested deeper than the limit of {MAX_ARCHIVE_DEPTH}.")
        if is_gzip(data):
            return self.read_tables(self.unpacker.gunzip(data), depth + 1)
        if is_tar(data):
            return self._read_members(
                [(name, partial(bytes, file)) for name, file in self.unpacker.untar(data)], depth
            )
        if is_zip(data):
            return self._read_zip(data, depth)
        if data.startswith(b"PAR1\x15"):
            return iter([read_parquet(data, self.unpacker)])
        for magic, format_name in _UNSUPPORTED_FORMATS.items():
            if data.startswith(magic):
                raise _build_format_error(format_name)
        return self._read_text(self.decoder(data))

    def _read_text(self, text: str) -> Iterator[Table]:
        if text.count("\0", 0, 1000) > len(text[:1000]) / 6 + 4:
            raise InputError(
                "The file is full of NUL characters: it is not text, or it is UTF-16 without a "
                "byte-order mark. Save it as UTF-8."
            )
        if text.startswith("```"):
            text = re.sub(r"(?m)^```\w*\r?$", "", text)
        if self.allow_conll and (table := read_conll(text, self.limits)) is not None:
            yield table
        elif not _JSON.match(text[:4096]):
            yield read_delimited(text, self.limits)
        elif table := read_list_lines(text, self.limits):
            yield table
        else:
            yield from read_json(text, self.limits)

    def _read_zip(self, data: bytes, depth: int) -> Iterator[Table]:
        archive = self.unpacker.open_zip(data)
        names = set(archive.namelist())
        if "xl/workbook.xml" in names:
            return read_workbook(archive, self.unpacker)
        if names & {"[Content_Types].xml", "mimetype", "Index/Document.iwa"}:
            raise _build_format_error("an office document other than an xlsx workbook")
        files = [member for member in archive.infolist() if not member.filename.endswith("/")]
        return self._read_members(
            [(file.filename, partial(self.unpacker.unzip, archive, file)) for file in files], depth
        )

    def _read_members(self, files: list[tuple[str, Callable[[], bytes]]], depth: int) -> Iterator[Table]:
        files = [
            file for file in files if not is_system_file(file[0]) and not _CODE_OR_IMAGE.fullmatch(file[0])
        ]
        files = [file for file in files if not _is_description(file[0])] or files
        if not files:
            raise InputError("The archive holds no table (CSV, TSV, JSON, Parquet or xlsx).")
        self.member_count += len(files)
        self.limits.check(tables=self.member_count)
        for name, read in files:
            try:
                if _BINARY_DATA.fullmatch(name):
                    raise _build_format_error("binary data")  # not unpacked, as it may be a large model
                for table in self.read_tables(read(), depth + 1):
                    table.name = f"{name}: {table.name}" if table.name else name
                    yield table
            except LimitExceededError:
                raise
            except InputError as error:
                error = InputError(f"{quote_value(name)} in the archive: {error.summary}", error.problems)
                yield Table(None, [], (), name=name, error=error)


def _is_description(name: str) -> bool:
    path = PurePosixPath(name)
    if _DOCUMENT.fullmatch(name):
        return get_column_role(path.stem) != "prediction"
    is_table = name.lower().endswith(TABLE_SUFFIXES) and path.suffix != ".json"
    return not is_table and bool(_DESCRIPTION.search(path.name))


def _build_format_error(format_name: str) -> InputError:
    return InputError(
        f"This is {format_name}. Use CSV, TSV, JSON, Parquet or xlsx, on its own or in a zip or gzip file."
    )


def _split_single_column(table: Table, limits: Limits) -> Table:
    """Re-parse a CSV file that a spreadsheet, expecting another separator, put into one column."""
    first_cell = table.columns[0][0] if table and len(table.columns) == 1 else ""
    if count_column_names(re.split("[,;]", first_cell[:200])) < 2:
        return table
    return replace(read_delimited("\n".join(table.columns[0]), limits), name=table.name, unit=table.unit)


def _drop_blank_rows(table: Table) -> None:
    if table.columns and "" in strip_cells(table.columns[-1]):
        blank = {row for row, cell in enumerate(table.columns[-1]) if not cell.strip()}
        blank = {row for row in blank if not "".join(table.get_row(row)).strip()}
        if blank:
            table.remove_rows(blank)


def _drop_trailing_columns(table: Table) -> None:
    """Remove the unnamed empty columns that a separator at the end of every line creates."""
    columns, header = table.columns, table.header
    while columns and not (header and header[-1]) and not any(map(str.strip, columns[-1])):
        columns.pop()
        if header:
            header.pop()
    counts = table.ragged_field_counts
    table.ragged_field_counts = {line: count for line, count in counts.items() if count != len(columns)}
