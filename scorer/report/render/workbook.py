"""Render tables as the sheets of one xlsx file, deterministically."""

import io
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import xlsxwriter
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from scorer.report.render.highlights import HighlightedText
from scorer.report.render.table import ReportTable

_NUMBER_FORMATS = {
    "score": "0.0000",
    "interval": "0.0000",
    "p": "0.0000",
    "gain": "+0.0000;-0.0000",
    "percent": "0.0%",
    "integer": "#,##0",
}
_MAX_SHEET_NAME = 31
_MAX_CELL_LENGTH = 32_767


def build_workbook(tables: Sequence[ReportTable]) -> bytes:
    """Each sheet has the header in its first row, and the title and notes under the table."""
    output = io.BytesIO()
    book = xlsxwriter.Workbook(output, {"in_memory": True})
    book.set_properties({"created": datetime(2000, 1, 1, tzinfo=UTC)})
    header_format = book.add_format({"bold": True, "bottom": 1})
    highlight_format = book.add_format({"bold": True, "underline": 1, "font_color": "#B3261E"})
    wrapped_format = book.add_format({"text_wrap": True, "valign": "top"})
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _NUMBER_FORMATS.items()}
    for table, name in zip(tables, _make_sheet_names(tables), strict=True):
        sheet = book.add_worksheet(name)
        sheet.freeze_panes(1, 0)
        fields = zip(table.get_fields(), table.generate_field_values(), strict=True)
        for column_index, ((key, column), cells) in enumerate(fields):
            max_length = max(
                (len(str(cell)) for cell in cells if isinstance(cell, (str, HighlightedText))), default=8
            )
            sheet.set_column(column_index, column_index, min(max(max_length, len(key)) + 2, 80))
            sheet.write_string(0, column_index, key, header_format)
            for row_index, cell in enumerate(cells, start=1):
                if isinstance(cell, HighlightedText):
                    _write_highlights(
                        sheet, (row_index, column_index), cell, highlight_format, wrapped_format
                    )
                elif isinstance(cell, str):
                    # `write` would convert some strings to formulas or hyperlinks.
                    _write_text(sheet, row_index, column_index, cell)
                elif cell is not None:
                    sheet.write(
                        row_index,
                        column_index,
                        cell,
                        None if isinstance(cell, bool) else formats.get(column.kind),
                    )
        for row_index, line in enumerate([table.title, *table.notes], start=len(table.rows) + 2):
            _write_text(sheet, row_index, 0, line)
    book.close()
    return output.getvalue()


def _write_text(
    sheet: Worksheet, row: int, column: int, text: str, cell_format: Format | None = None
) -> None:
    # XlsxWriter copies a string of this shape into the file as rich-text XML, unescaped.
    looks_like_markup = text.startswith("<r>") and text.endswith("</r>")
    sheet.write_string(row, column, f"{text} " if looks_like_markup else text, cell_format)


def _write_highlights(
    sheet: Worksheet,
    position: tuple[int, int],
    cell: HighlightedText,
    highlight_format: Format,
    cell_format: Format,
) -> None:
    fragments: list[Format | str] = []
    for text, is_highlighted in cell.segments:
        fragments += [highlight_format, text] if is_highlighted else [text]
    if len(fragments) < 2 or len(str(cell)) >= _MAX_CELL_LENGTH:
        _write_text(sheet, *position, str(cell), cell_format)
    else:
        # XlsxWriter rejects a rich string that has only one segment.
        sheet.write_rich_string(*position, *fragments, *[" "] * (len(cell.segments) == 1), cell_format)


def _make_sheet_names(tables: Sequence[ReportTable]) -> list[str]:
    names: dict[str, str] = {}
    for number, table in enumerate(tables, start=1):
        name = re.sub(r"[^\w.-]+", " ", table.name, flags=re.ASCII).strip() or "table"
        if len(name) > _MAX_SHEET_NAME or name.lower() in names:
            name = f"{number}~{name[-(_MAX_SHEET_NAME - 5) :]}"
        names[name.lower()] = name
    return list(names.values())
