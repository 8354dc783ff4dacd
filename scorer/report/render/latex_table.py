"""Render a table as booktabs LaTeX that fits the page: text wraps, and wide tables split into panels."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from scorer.report.escaping import to_single_line
from scorer.report.render.latex_escaping import SCRIPT_COMMAND, SCRIPT_FALLBACK, escape_latex
from scorer.report.render.table import Column, ReportTable

# The unit of width is one digit of the table's font. Line widths are for A4 with 2.5 cm margins.
_LINE_WIDTHS = {"small": 98, "footnotesize": 107}
_CHARACTER_WIDTHS = dict.fromkeys("mw%#&@=+<>", 1.55) | dict.fromkeys(" .,:;[]()ilfj'", 0.6)
_COLUMN_GAP = 2
_MIN_TEXT_WIDTH = 15
_MAX_HEADING_WIDTH = 16
_ROWS_PER_PAGE = 36


def render_latex_table(table: ReportTable, *, break_pages: bool = False) -> str:
    """The output needs booktabs; with `break_pages`, a long table also needs longtable."""
    parts, indices = [], [index for index, column in enumerate(table.columns) if column.kind != "prose"]
    has_prose = len(indices) < len(table.columns)
    tabular = table
    if has_prose:
        tabular = table.select_columns(indices)
        tabular = replace(tabular, rows=[row for row in tabular.rows if any(row[table.key_column_count :])])
    if tabular.rows or not has_prose:
        layout = _Layout(tabular)
        parts += [layout.render_panel(number, break_pages) for number in range(len(layout.panels))]
    source = "\n".join([*parts, *([_render_paragraphs(table)] if has_prose else [])])
    return f"{SCRIPT_FALLBACK}\n{source}" if SCRIPT_COMMAND in source else source


def _render_paragraphs(table: ReportTable) -> str:
    """Render the prose columns as paragraphs, because a table cell cannot break across pages."""
    last_index = len(table.columns) - 1
    # The last column is the main text, so it comes first and needs no heading.
    headings = {last_index: ""} | {
        index: f"{to_single_line(column.title).rstrip('?:')}: "
        for index, column in enumerate(table.columns[:-1])
        if column.kind == "prose"
    }
    rows = [row for row in table.format_cells() if any(row[index] for index in headings)]
    lines = [rf"\paragraph*{{{escape_latex(table.title)}}}\mbox{{}}\par\nopagebreak"] * bool(rows)
    for heading, group in itertools.groupby(rows, key=lambda row: row[0]):
        lines.append(rf"\smallskip{{\sloppy\noindent\textbf{{{escape_latex(heading, breakable=True)}.}}")
        for row in group:
            names = filter(None, row[1 : table.key_column_count])
            prefix = "".join(rf"\emph{{{escape_latex(name, breakable=True)}:}} " for name in names)
            texts = [title + row[index] for index, title in headings.items() if row[index]]
            prose = " ".join(text if text.endswith(tuple(".!?।")) else f"{text}." for text in texts)
            lines.append(prefix + escape_latex(prose, breakable=True))
        lines.append(r"\par}")
    return "\n".join(lines) + "\n"


def _estimate_width(text: str) -> float:
    return sum(1.55 if character.isupper() else _CHARACTER_WIDTHS.get(character, 1.05) for character in text)


class _Layout:
    def __init__(self, table: ReportTable) -> None:
        self.table, self.cells = table, table.format_cells()
        self.natural_widths = []
        for index, column in enumerate(table.columns):
            # Bold is wider.
            cells = [
                _estimate_width(row[index]) * (1.15 if row_index in table.bold_rows else 1)
                for row_index, row in enumerate(self.cells)
            ]
            heading = min(max(map(_estimate_width, _split_heading(column))), _MAX_HEADING_WIDTH)
            self.natural_widths.append(max([heading, *cells]))
        total_width = sum(self.natural_widths) + _COLUMN_GAP * len(self.natural_widths)
        self.font_size = "small" if total_width <= _LINE_WIDTHS["small"] else "footnotesize"
        self.line_width = _LINE_WIDTHS[self.font_size]
        self.panels = self._split_into_panels()

    def _can_fit(self, panel: Sequence[int]) -> bool:
        """Return whether the columns fit the line when all text columns wrap."""
        widths = [(self.natural_widths[index], self.table.columns[index].is_text) for index in panel]
        min_widths = [min(width, _MIN_TEXT_WIDTH) if is_text else width for width, is_text in widths]
        return sum(width + _COLUMN_GAP for width in min_widths) <= self.line_width

    def _split_into_panels(self) -> list[list[int]]:
        columns, key_count = self.table.columns, self.table.key_column_count
        indices = list(range(len(columns)))
        key_columns = indices[:key_count]
        panels = [key_columns]
        for _, members in itertools.groupby(indices[key_count:], lambda index: columns[index].group or index):
            group = list(members)
            keep_together = len(group) <= 3 and self._can_fit(key_columns + group)
            for block in [group] if keep_together else [[index] for index in group]:
                if panels[-1] != key_columns and not self._can_fit(panels[-1] + block):
                    panels.append(key_columns)
                panels[-1] = panels[-1] + block
        return panels

    def _fit_widths(self, panel: Sequence[int]) -> dict[int, float]:
        """Return each column's width, narrowing the widest text columns until the panel fits."""
        widths = {index: self.natural_widths[index] for index in panel}
        text_columns = sorted((i for i in panel if self.table.columns[i].is_text), key=widths.__getitem__)
        available_width = (
            self.line_width
            - _COLUMN_GAP * (len(panel) - 1)
            - sum(widths[index] for index in panel if index not in text_columns)
        )
        for fitted_count, index in enumerate(text_columns):
            widths[index] = min(
                widths[index], max(available_width / (len(text_columns) - fitted_count), _MIN_TEXT_WIDTH)
            )
            available_width -= widths[index]
        return widths

    def render_panel(self, panel_index: int, break_pages: bool) -> str:
        table, panel = self.table, self.panels[panel_index]
        widths = self._fit_widths(panel)
        columns = [table.columns[index] for index in panel]
        alignment = "@{}" + "".join(_get_alignment(column) for column in columns) + "@{}"
        head = [
            r"\toprule",
            *_render_group_headings(columns),
            _render_row([_render_heading(table.columns[index], widths[index]) for index in panel]),
            r"\midrule",
        ]
        # In a table of teams by tasks, most teams have entered no task of some panel.
        rows = [
            row
            for row, values in enumerate(table.rows)
            if not panel_index or any(values[index] is not None for index in panel[table.key_column_count :])
        ]
        body = [
            _render_row([self._render_cell(row, index, widths[index]) for index in panel]) for row in rows
        ]
        panel_suffix = f" ({panel_index + 1} of {len(self.panels)})" if len(self.panels) > 1 else ""
        notes = "" if panel_index else "".join(f" {escape_latex(note)}" for note in table.notes)
        notes = notes.replace(r"\textbar{}", r"\textbar\allowbreak{}")  # a signature has no spaces
        label = re.sub(r"[^A-Za-z0-9]+", "-", table.name) + (f"-{panel_index + 1}" if panel_index else "")
        title = escape_latex(table.title, breakable=True) + panel_suffix
        caption = rf"\caption[{{{title}}}]{{{title}.{notes}}}\label{{tab:{label}}}"
        extra_line_count = sum(
            max(int(_estimate_width(row[i]) // (widths[i] + 0.01)) for i in panel) for row in self.cells
        )
        style = rf"\{self.font_size}\setlength{{\tabcolsep}}{{0.5em}}"
        if break_pages and len(body) + extra_line_count > _ROWS_PER_PAGE:
            lines = [rf"\begingroup{style}\setlength{{\LTcapwidth}}{{\linewidth}}"]
            lines += [rf"\begin{{longtable}}{{{alignment}}}", caption + r"\\", *head, r"\endfirsthead"]
            lines += [r"\caption[]{(continued)}\\", *head, r"\endhead"]
            lines += [r"\bottomrule", r"\endfoot", *body, r"\end{longtable}", r"\endgroup"]
        else:
            lines = [r"\begin{table}[htbp]", rf"\centering{style}", caption, r"\smallskip"]
            lines += [rf"\begin{{tabular}}{{{alignment}}}", *head, *body, r"\bottomrule", r"\end{tabular}"]
            lines.append(r"\end{table}")
        return "\n".join(lines) + "\n"

    def _render_cell(self, row: int, index: int, width: float) -> str:
        column, text = self.table.columns[index], self.cells[row][index]
        if not column.is_text:
            source = _render_number(text, column)
            return rf"\textbf{{{source}}}" if (row, index) in self.table.bold_cells else source
        wraps = width < self.natural_widths[index] and _estimate_width(text) * 1.15 > width
        source = escape_latex(text, breakable=wraps)
        style = "textbf" if row in self.table.bold_rows else "textit" if row in self.table.italic_rows else ""
        if style and text:
            source = rf"\{style}{{{source}}}"
        return _render_parbox(source, width) if wraps else source


def _get_alignment(column: Column) -> str:
    return "l" if column.is_text else "c" if column.kind in ("flag", "range", "interval") else "r"


def _render_row(cells: Sequence[str]) -> str:
    line = " & ".join(cells) + r" \\"
    return "{}" + line if line.startswith("[") else line


def _render_parbox(source: str, width: float, position: str = "t", side: str = "right") -> str:
    return rf"\parbox[{position}]{{{width / 2:.1f}em}}{{\ragged{side}\strut {source}\strut}}"


def _render_number(text: str, column: Column) -> str:
    for plain, typeset in (("-", "$-$"), ("–", "--"), ("<", "$<$"), ("%", r"\%")):
        text = text.replace(plain, typeset)
    if column.kind == "gain":
        return text[:-1] + "$^*$" if text.endswith("*") else text + r"\phantom{$^*$}"
    return text


def _split_heading(column: Column) -> list[str]:
    """Split a numeric column's heading into two lines of nearly equal width."""
    title = to_single_line(column.title)
    words = title.split(" ")
    if column.is_text or column.kind == "interval" or len(words) == 1:
        return [title]
    splits = [[" ".join(words[:index]), " ".join(words[index:])] for index in range(1, len(words))]
    return min(splits, key=lambda lines: max(map(_estimate_width, lines)))


def _render_heading(column: Column, width: float) -> str:
    lines = _split_heading(column)
    if column.is_text and _estimate_width(lines[0]) > width:
        return _render_parbox(escape_latex(column.title, breakable=True), width, "b")
    if not column.is_text and max(map(_estimate_width, lines)) > _MAX_HEADING_WIDTH:
        return _render_parbox(escape_latex(column.title, breakable=True), _MAX_HEADING_WIDTH, "b", "left")
    if len(lines) == 1:
        return escape_latex(lines[0])
    stacked = r"\\".join(map(escape_latex, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}{_get_alignment(column)}@{{}}}}{stacked}\end{{tabular}}"


def _render_group_headings(columns: Sequence[Column]) -> list[str]:
    cells, rules, position = [], [], 1
    for group, members in itertools.groupby(columns, key=lambda column: column.group):
        span = len(list(members))
        source = escape_latex(group, breakable=True)
        if _estimate_width(group) > 8 * max(span, 2):
            source = rf"\parbox[b]{{{4 * max(span, 2)}em}}{{\centering {source}\strut}}"
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{source}}}")
        if group:
            rules.append(rf"\cmidrule(l){{{position}-{position + span - 1}}}")
        position += span
    return [_render_row(cells), "".join(rules)] if rules else []
