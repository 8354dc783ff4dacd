"""Read xlsx workbooks with calamine, after checking that its memory use will be bounded."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from scorer.errors import InputError
from scorer.tables.archives import Unpacker
from scorer.tables.column_roles import get_column_role
from scorer.tables.limits import Limits
from scorer.tables.table import Table

# A self-closing cell element has only formatting, and calamine allocates nothing for it.
_NOT_SELF_CLOSING = rb'(?!"(?: \w+="\w*"){0,5} ?/>)'
_CELL_REFERENCE = rb"""r(?<![\w:]r)\s*=\s*["']"""
_COLUMN = re.compile(_CELL_REFERENCE + rb"([A-Za-z]++)\d++" + _NOT_SELF_CLOSING)
_ROW = re.compile(_CELL_REFERENCE + rb"[A-Za-z]++(\d++)" + _NOT_SELF_CLOSING)
_UNREFERENCED_CELL = re.compile(rb'<(?:[^\s<>:]++:)?c(?! r=")[\s>/]')
_IGNORED_PART = re.compile(r"xl/(drawings|charts|theme|pivot|calcChain|comments|externalLinks)")


def read_workbook(archive: zipfile.ZipFile, unpacker: Unpacker) -> Iterator[Table]:
    """Yield each sheet, including its header row. Skip a hidden sheet unless it is named as predictions."""
    validated_zip, sheet_count = _build_validated_copy(archive, unpacker)
    try:
        workbook = CalamineWorkbook.from_filelike(validated_zip)
        sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        unpacker.limits.check(tables=len(sheets))
        for sheet in sheets[:sheet_count]:
            if sheet.visible == SheetVisibleEnum.Visible or get_column_role(sheet.name) == "prediction":
                cells = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                if cells.start is None:
                    yield Table(None, [], (), "row", sheet.name)
                else:
                    columns = [
                        _format_cells(values)
                        for values in zip(*cells.to_python(preserve_errors=True), strict=True)
                    ]
                    lines = range(cells.start[0] + 1, cells.start[0] + 1 + cells.height)
                    unpacker.limits.check(field_characters=max(max(map(len, column)) for column in columns))
                    yield Table(None, [*columns], lines, "row", sheet.name)
    except BaseException as error:
        # A panic in Rust arrives as an exception that has no importable class.
        is_corrupt = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if isinstance(error, InputError) or not is_corrupt:
            raise
        raise InputError("The workbook is damaged. Save it again, or save the sheet as CSV.") from error


def _format_cells(values: tuple[Any, ...]) -> list[str]:
    return [value if type(value) is str else _format_cell(value) for value in values]


def _format_cell(value: Any) -> str:
    if isinstance(value, float):
        # Above 2**53 digits are lost. Keep the exponent, so that the id is recognized as rounded.
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.16g}"
    return value.value if isinstance(value, CellError) else str(value)


def _build_validated_copy(archive: zipfile.ZipFile, unpacker: Unpacker) -> tuple[io.BytesIO, int]:
    """Return a zip of only the parts whose size was checked, and the number of sheets in it."""
    parts = {
        member.filename: unpacker.unzip(archive, member)
        for member in archive.infolist()
        if re.fullmatch(r"(xl|_rels)/.*\.(xml|rels)", member.filename)
        and not _IGNORED_PART.match(member.filename)
    }
    sheets = [xml for xml in parts.values() if b"sheetData" in xml]
    unpacker.limits.check(tables=len(sheets))
    unpacker.limits.check(cells=sum(_count_allocated_cells(xml, unpacker.limits) for xml in sheets))
    copy = io.BytesIO()
    with zipfile.ZipFile(copy, "w") as output:
        for name, xml in parts.items():
            if name.lower().endswith("sharedstrings.xml"):
                _check_shared_strings(xml, sheets, unpacker.limits)
                # calamine reserves memory for the count that the file claims.
                xml = xml.replace(b"uniqueCount", b"uniqueClaim")
            output.writestr(zipfile.ZipInfo(name), xml)
    copy.seek(0)
    return copy, len(sheets)


def _count_allocated_cells(xml: bytes, limits: Limits) -> int:
    """Count the cells that calamine will allocate: the bounding rectangle of the non-empty cells."""
    width = max(map(_parse_column_letters, set(_COLUMN.findall(xml))), default=0)
    height = _parse_maximum(_ROW.findall(xml))
    if _UNREFERENCED_CELL.search(xml):
        # A cell without a reference is placed after the previous cell.
        rows = xml.split(b"row>") if b"<!" not in xml else [xml]
        width = max(map(_parse_column_letters, re.findall(_CELL_REFERENCE + rb"([A-Za-z]+)", xml)), default=0)
        width += max(len(_UNREFERENCED_CELL.findall(row)) for row in rows)
        height = (
            _parse_maximum(re.findall(_CELL_REFERENCE + rb"[A-Za-z]*+(\d+)", xml)) + xml.count(b"row") // 2
        )
    limits.check(columns=width, rows=height - 1)
    return width * height


def _parse_maximum(numbers: list[bytes]) -> int:
    return 10**12 if max(map(len, numbers), default=0) > 12 else max(map(int, numbers), default=0)


def _parse_column_letters(letters: bytes) -> int:
    return sum((letter - 64) * 26**exponent for exponent, letter in enumerate(reversed(letters[:8].upper())))


def _check_shared_strings(xml: bytes, sheets: list[bytes], limits: Limits) -> None:
    """Count a shared string once for each cell that uses it, since calamine copies it into each."""
    lengths = [len(item) for item in re.split(rb"</(?:\w+:)?si\s*>", xml)]
    max_length = max(lengths)
    for sheet in sheets:
        use_count = sheet.count(b'"s"') + sheet.count(b"'s'")
        if use_count * max_length > limits.unpacked_bytes:
            string_indices = [
                n for n in map(int, re.findall(rb't="s"><v>(\d{1,9})<', sheet)) if n < len(lengths)
            ]
            limits.check(
                unpacked_bytes=sum(lengths[n] for n in string_indices)
                + (use_count - len(string_indices)) * max_length
            )
