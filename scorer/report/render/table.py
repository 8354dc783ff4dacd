"""A typed table that renders as text, CSV or Markdown, with user-supplied text escaped.

table = ReportTable("board", "Ranking", [Column("team", "Team"), Column("f1", "F1", "score")], [("A", 0.8)])
print(table.to_markdown())

`latex_table.py` and `workbook.py` render it as LaTeX and xlsx.
"""

import csv
import functools
import io
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from scorer.report.escaping import escape_formula, escape_markdown, to_single_line
from scorer.report.render.highlights import HighlightedText
lazy from scorer.console import format_table

# An "interval" or "range" cell is (low, high), and a "gain" cell is (difference, is_significant). A "prose"
# column holds paragraphs. Any cell may be None.
ColumnKind = Literal[
    "text", "prose", "integer", "change", "score", "percent", "p", "flag", "interval", "range", "gain"
]

_FIELD_SUFFIXES = {"interval": ("_low", "_high"), "range": ("_low", "_high"), "gain": ("", "_significant")}


def format_score(score: float) -> str:
    """Four decimals, or an exponent where those would be too wide or show only zeros."""
    return f"{score:.3e}" if abs(score) >= 1e6 or 1e-9 < abs(score) < 5e-5 else f"{score:z.4f}"


def format_gain(difference: float) -> str:
    """Like `format_score`, with a sign. Close runs often differ by less than four decimals show."""
    return f"{difference:+.3e}" if abs(difference) >= 1e6 else f"{difference:+z.4f}"


@dataclass(frozen=True)
class Column:
    """`key` is its name in CSV and xlsx. Adjacent columns with the same `group` share that heading."""

    key: str
    title: str
    kind: ColumnKind = "text"
    group: str = ""

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "prose")

    @property
    def heading(self) -> str:
        return to_single_line(f"{self.group} {self.title}")

    def format_value(self, value: Any) -> str:
        if value is None:
            return "" if self.is_text else "–"
        match self.kind:
            case "integer":
                return f"{value:,}"
            case "change":
                return f"{value:+,}" if value else "0"
            case "score":
                return format_score(value)
            case "percent":
                return f"{value:.1%}"
            case "p":
                return "<0.001" if value < 0.001 else f"{value:.3f}"
            case "flag":
                return "yes" if value else "no"
            case "interval":
                return f"[{format_score(value[0])}, {format_score(value[1])}]"
            case "range":
                return f"{value[0]}–{value[1]}" if value[0] != value[1] else str(value[0])
            case "gain":
                return format_gain(value[0]) + "*" * bool(value[1])
        return to_single_line(str(value))


@dataclass(frozen=True)
class ReportTable:
    """`name` must be usable as a file name.

    In LaTeX, a table wider than the page is split into panels that repeat the first `key_column_count`
    columns.
    """

    name: str
    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()
    bold_rows: Collection[int] = ()
    italic_rows: Collection[int] = ()
    key_column_count: int = 1
    bold_cells: Collection[tuple[int, int]] = ()  # the row and column indices of numbers

    def select_columns(self, indices: Sequence[int]) -> ReportTable:
        rows = [[row[index] for index in indices] for row in self.rows]
        return replace(self, columns=[self.columns[index] for index in indices], rows=rows, bold_cells=())

    def format_cells(self) -> list[list[str]]:
        """Return each cell's display text, not yet escaped."""
        return [
            [column.format_value(value) for column, value in zip(self.columns, row, strict=True)]
            for row in self.rows
        ]

    def get_fields(self) -> list[tuple[str, Column]]:
        """Return the (key, column) of each data field. A column of pairs has two fields."""
        return [
            (column.key + suffix, column)
            for column in self.columns
            for suffix in _FIELD_SUFFIXES.get(column.kind, ("",))
        ]

    def generate_field_values(self) -> Iterator[Sequence[Any]]:
        """Yield the unrounded values of each of `get_fields`, with one value for each row."""
        columns = zip(*self.rows, strict=True) if self.rows else [()] * len(self.columns)
        for column, values in zip(self.columns, columns, strict=True):
            if column.kind in _FIELD_SUFFIXES:
                yield from ([pair[side] if pair else None for pair in values] for side in (0, 1))
            else:
                yield values

    def to_csv(self) -> str:
        """Rows end in CRLF."""
        # A matrix of p-values or counts has millions of cells, but few distinct values.
        format_repeated = functools.lru_cache(maxsize=None, typed=True)(_format_csv_cell)
        fields = self.get_fields()
        columns = (
            map(format_repeated if column.kind in ("p", "integer") else _format_csv_cell, values)
            for (_, column), values in zip(fields, self.generate_field_values(), strict=True)
        )
        output = io.StringIO()
        writer = csv.writer(output)
        writer.writerow(escape_formula(key) for key, _ in fields)
        writer.writerows(zip(*columns, strict=True))
        return output.getvalue()

    def to_excel_csv(self) -> bytes:
        """Return UTF-8 with a byte-order mark, without which Excel misreads non-ASCII text."""
        return self.to_csv().encode("utf-8-sig")

    def to_text(self) -> str:
        rows = [[column.heading for column in self.columns], *self.format_cells()]
        alignments = "".join("<" if column.is_text else ">" for column in self.columns)
        lines = format_table(rows, alignments, header_rule=True)
        return (
            "\n".join([to_single_line(self.title), "", *lines, "", *map(to_single_line, self.notes)]).rstrip()
            + "\n"
        )

    def to_markdown(self) -> str:
        rows = [
            [escape_markdown(column.heading) for column in self.columns],
            [":--" if column.is_text else "--:" for column in self.columns],
        ]
        for index, row in enumerate(self.format_cells()):
            emphasis = "**" if index in self.bold_rows else "*" if index in self.italic_rows else ""
            cells = []
            for column_index, (column, cell) in enumerate(zip(self.columns, row, strict=True)):
                if (index, column_index) in self.bold_cells:
                    cells.append(f"**{cell}**")
                elif column.is_text:
                    cells.append(cell and f"{emphasis}{escape_markdown(cell)}{emphasis}")
                else:
                    cells.append(cell.replace("*", r"\*"))
            rows.append(cells)
        table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        return (
            "\n\n".join([f"### {escape_markdown(self.title)}", table, *map(escape_markdown, self.notes)])
            + "\n"
        )


def _format_csv_cell(value: Any) -> str:
    if isinstance(value, (str, HighlightedText)):
        return escape_formula(str(value))
    return "" if value is None else str(value)
