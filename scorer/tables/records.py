"""Split lines into fields, where a quote may be CSV quoting or a literal part of a text."""

import csv
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import dropwhile

from scorer.errors import InputError
from scorer.tables.dialect import Dialect

# The csv module's limit is process-wide and small. Limits.field_characters applies instead.
csv.field_size_limit(2**31 - 1)


def has_literal_quotes(text: str, width: int) -> bool:
    """Return whether a TSV was written without quoting, so that quotes around a text are part of it."""
    if re.fullmatch(r'("[^"\t]*"\t?)+\r?', text[: max(text.find("\n"), 0)][:10_000]):
        return False
    fields: list[str] = []
    quoted_counts, row_count = [0] * width, text.count("\n")
    end = 0
    while (quote := text.find('"', end)) >= 0:
        end = text.find("\n", quote) + 1 or len(text)
        cells = text[text.rfind("\n", 0, quote) + 1 : end].rstrip("\r\n").split("\t")
        if len(cells) != width and any(cell.count('"') % 2 for cell in cells):
            return False  # a quoted field holds a tab or a line break
        for index, cell in enumerate(cells[:width]):
            if '"' in cell:
                fields.append(cell)
                quoted_counts[index] += cell[0] == cell[-1] == '"'
    if max(quoted_counts) > max(0.8 * (row_count - 1), 0):
        return False
    quoted = [field[1:-1] for field in fields if _unquote_field(field) != field]
    # A writer that quotes escapes every inner quote, and quotes only a text that needs it (Excel: a comma).
    escaped_count = sum('"' in content for content in quoted)
    return len(fields) - len(quoted) > escaped_count or (
        not escaped_count and not all("," in content or ";" in content for content in quoted)
    )


class RecordParser:
    """Yields (line index, fields), following standard CSV quoting where it is consistent.

    Any other record is parsed as a single line with literal quotes, so that an unbalanced quote never
    consumes the following rows.
    """

    def __init__(self, lines: list[str], dialect: Dialect) -> None:
        self.lines = lines
        self.dialect = dialect
        self.separator = dialect.separator
        self.fallback_count = 0

    def __iter__(self) -> Iterator[tuple[int, list[str]]]:
        lines, width, skip_space = self.lines, self.dialect.width, self.dialect.has_space_after_separator
        line_index = reparsed_length = 0
        while line_index < len(lines):
            start = line_index
            rest = map(lines.__getitem__, range(start, len(lines)))
            reader = csv.reader(rest, delimiter=self.separator, skipinitialspace=skip_space, strict=True)
            try:
                for fields in reader:
                    end = start + reader.line_num
                    is_irregular = end - line_index > 1 or len(fields) != width
                    if is_irregular and self._is_misread(line_index, end, fields):
                        break
                    yield line_index, fields
                    line_index = end
                else:
                    return
            except csv.Error:
                pass
            reparsed_length += sum(map(len, lines[line_index : start + reader.line_num]))
            if reparsed_length > 10_000 and reparsed_length > 10 * self._character_count:
                raise InputError(f"From line {line_index + 1} on, too many quotes are never closed.")
            for fields in self._parse_single_line(line_index):
                yield line_index, fields
            line_index += 1

    @cached_property
    def _character_count(self) -> int:
        return sum(map(len, self.lines))

    def _has_all_fields(self, line: str) -> bool:
        return line.count(self.separator) == self.dialect.width - 1

    @cached_property
    def _are_all_lines_complete(self) -> bool:
        below_titles = dropwhile(lambda line: line.count(self.separator) < self.dialect.width - 1, self.lines)
        return all(self._has_all_fields(line) for line in below_titles if line.strip())

    def _is_misread(self, start: int, end: int, fields: list[str]) -> bool:
        lines = [line for line in self.lines[start:end] if line.strip()]
        if len(fields) != self.dialect.width:
            return bool(lines) and self._has_all_fields(lines[0])
        if self.dialect.width == 1 or not all(map(self._has_all_fields, lines)):
            return False
        if self.separator == "\t":
            return True
        # Commas are common in texts, so also require that the lines start with ids and all are complete.
        starts = {re.sub(r"\d+", "9", line.partition(self.separator)[0]) for line in lines}
        has_ids = len(starts) == 1 and "9" in starts.pop()
        return self.dialect.width > 2 and has_ids and self._are_all_lines_complete

    def _parse_single_line(self, line_index: int) -> Iterator[list[str]]:
        line = self.lines[line_index].rstrip("\r\n")
        if "\r" in line and not self._has_all_fields(line):
            yield from (self._split_line(piece) for piece in line.split("\r"))
            return
        fields = self._split_line(line)
        is_unclosed = fields[-1].startswith('"') and fields[-1].count('"') % 2
        is_truncated = is_unclosed and not self.lines[line_index].endswith("\n")
        if is_truncated and not self.fallback_count and self.separator != "\t":
            raise InputError(
                f"The file ends inside a quoted field, on line {line_index + 1}. It was probably cut short."
            )
        self.fallback_count += 1
        yield fields

    def _split_line(self, line: str) -> list[str]:
        fields = line.split(self.separator)
        if len(fields) > self.dialect.width:
            # Quotes put around a text without doubling those inside: "she said "no", twice"
            separator = re.escape(self.separator)
            for quoted_field in (
                (f'"(?:[^"]*+")+?(?= *{separator}| *$)', '".*"') if line.count('"') < 40 else ()
            ):
                regrouped = re.findall(f"(?:^|{separator})( ?{quoted_field}|[^{separator}]*)", line)
                if len(regrouped) == self.dialect.width:
                    return [_unquote_field(field) for field in regrouped]
        return [_unquote_field(field) for field in fields]


def _unquote_field(field: str) -> str:
    content = field.strip(" ")[1:-1]
    if field.strip(" ") == f'"{content}"' and '"' not in content.replace('""', ""):
        return content.replace('""', '"')
    if field == f'"{content}"' and '"' not in content.replace('\\"', ""):
        return content.replace('\\"', '"')  # R's write.table
    return field
