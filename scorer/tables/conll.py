"""Parse CoNLL: a line for each token, and a blank line after each sentence.

Each sentence becomes one row, in which a cell has the sentence's values of one column, joined by spaces.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, dropwhile

from scorer.errors import InputError, Problem
from scorer.messages import format_count, quote_value, take_examples
from scorer.tables.column_roles import count_column_names
from scorer.tables.limits import Limits
from scorer.tables.table import SENTENCE_UNIT, Table, is_id_like, sample_evenly

_CHUNK_SIZE = 2**16
_MAX_COLUMNS = 50
_TAG = re.compile(r"[Oo01BI]|[BIESLUMbi][-_][^\s,;]+|[^\s,;]+-[BIES]")
_BLANK_LINE = re.compile(r"\n[ \t]++(?=\n)")
_COMMENT = re.compile(r"#+(\s|$)|#\w+ ?[=:]")
_HEADER = re.compile(r"(tokens?|words?|form)\s", re.IGNORECASE)
_POSSIBLE_METADATA = re.compile(r"\n\n(#.*|-DOCSTART-)")
_QUOTED_FIELD = re.compile(r'(?<![^\t\n])"((?:[^"\t\n]|"")*+)"(?![^\t\n])')
_QUOTED_LINE = re.compile(r'"[^\t\n]*"\t"[^\t\n]*"[\t\n]')
_WHITE_SPACE = re.compile(r"\s")


def join_tokens(tokens: Sequence[str]) -> str:
    """Join with spaces. White space in a token becomes `_`, so that `str.split` finds the same tokens."""
    text = " ".join(tokens)
    if text.split() == tokens:
        return text
    return " ".join(_WHITE_SPACE.sub("_", token) or "_" for token in tokens)


def read_conll(text: str, limits: Limits) -> Table | None:
    """Return the sentences in `text`, or None if it is not CoNLL with a column of tags."""
    if not (width := _detect_width(_unquote_fields(_normalize_line_breaks(text[:_CHUNK_SIZE])))):
        return None
    text = _unquote_fields(_normalize_line_breaks(text))
    reader, start, line_number = _ConllReader(width, limits), 0, 1
    while start < len(text):
        end = text.find("\n\n", start + _CHUNK_SIZE) + 1 or len(text)
        chunk = text[start:end]
        line_count = chunk.count("\n")
        limits.check(rows=len(reader.line_numbers), cells=(line_number + line_count) * width // 4)
        if not (start and reader.add_regular_chunk(chunk, line_number, line_count)):
            reader.add_chunk(chunk, line_number)
        start, line_number = end + 1, line_number + line_count + 1
    limits.check(rows=len(reader.line_numbers))
    if ragged_lines := reader.ragged_lines:
        problem = Problem(
            "ragged_rows",
            f"{format_count(len(ragged_lines), 'line has', 'lines have')} more or fewer than "
            f"{format_count(width, 'field')}.",
            take_examples(f"line {number}: {quote_value(line)}" for number, line in ragged_lines.items()),
            "Put one token and its tag on each line, and check that the file was not truncated.",
        )
        raise InputError("The CoNLL file cannot be read safely.", [problem])
    return Table(_name_columns(reader.columns), [*reader.columns], reader.line_numbers, SENTENCE_UNIT)


class _ConllReader:
    """Collects sentences from chunks that end at a blank line. `line_number` is a chunk's first line."""

    def __init__(self, width: int, limits: Limits) -> None:
        self.width, self.limits = width, limits
        self.columns: list[list[str]] = [[] for _ in range(width)]
        self.line_numbers: list[int] = []
        self.ragged_lines: dict[int, str] = {}

    def add_regular_chunk(self, chunk: str, line_number: int, line_count: int) -> bool:
        """Split without a loop over sentences. Return False unless each line is a token or a separator."""
        if "\0" in chunk or len(chunk) > self.limits.field_characters:
            return False
        if any(map(self._is_metadata, _POSSIBLE_METADATA.findall(f"\n\n{chunk}"))):
            return False
        # Each blank line becomes a token whose fields are all NUL.
        fields = chunk.replace("\n\n", "\n" + "\0 " * self.width).split()
        if len(fields) != line_count * self.width or fields[-1] == "\0":
            return False
        columns = [" ".join(fields[index :: self.width]).split(" \0 ") for index in range(self.width)]
        if len(set(map(len, columns))) > 1 or any("\0" in "".join(cells) for cells in columns):
            return False
        line_counts = [cell.count(" ") + 2 for cell in columns[0][:-1]]
        self.line_numbers += accumulate(line_counts, initial=line_number)
        for column, cells in zip(self.columns, columns, strict=True):
            column += cells
        return True

    def add_chunk(self, chunk: str, line_number: int) -> None:
        for offset, block in _iter_blocks(chunk):
            self.limits.check(field_characters=len(block))
            fields = block.split()
            is_regular = len(fields) == self.width * (block.count("\n") + 1)
            if not (is_regular and self.line_numbers and block[0] not in "#-"):
                fields = self._split_lines(block, line_number + offset)
            if fields:
                self.line_numbers.append(line_number + offset)
                for index, column in enumerate(self.columns):
                    column.append(" ".join(fields[index :: self.width]))

    def _split_lines(self, block: str, line_number: int) -> list[str]:
        fields = []
        lines = enumerate(block.split("\n"), line_number)
        for number, line in dropwhile(lambda pair: self._is_metadata(pair[1]), lines):
            row = self._split_line(line)
            if len(row) != self.width:
                self.ragged_lines[number] = line
            fields += [_WHITE_SPACE.sub("_", field) or "_" for field in row]
        return fields

    def _split_line(self, line: str) -> list[str]:
        """Only tabs can delimit a token that contains a space, or is one."""
        fields = line.rstrip(" \t").split("\t")
        if len(fields) == self.width > 1:
            return [field.strip(" ") for field in fields]
        return re.findall(r"[^ \t]+", line)

    def _is_metadata(self, line: str) -> bool:
        """Return whether a line above a sentence is a comment, a document separator or the file's header."""
        if line.startswith("-DOCSTART-"):
            return True
        fields = self._split_line(line)
        if len(fields) == self.width and "=" not in fields[1:] and any(map(_TAG.fullmatch, fields)):
            return False  # `#` is also a token
        is_header = not self.line_numbers and (count_column_names(fields) or _HEADER.match(line))
        return bool(is_header or _COMMENT.match(line))


def _normalize_line_breaks(text: str) -> str:
    return text.replace("\r", "" if "\n" in text else "\n")


def _unquote_fields(text: str) -> str:
    """Undo a CSV writer's quoting. Without evidence of it, a quotation mark is part of its token."""
    has_quoted_marks = '\n""""\t' in text and '\n"\t' not in text
    if not has_quoted_marks and not _QUOTED_LINE.match(text):
        return text
    return _QUOTED_FIELD.sub(lambda match: match[1].replace('""', '"'), text)


def _iter_blocks(text: str) -> Iterator[tuple[int, str]]:
    """Yield each sequence of lines that are not blank, with the index of the first."""
    line_index = -1
    for block in _BLANK_LINE.sub("\n", f"\n{text}\n").split("\n\n"):
        if stripped := block.strip("\n"):
            yield line_index + (block[0] == "\n"), stripped
        line_index += block.count("\n") + 2


def _detect_width(sample: str) -> int:
    """Return the field count of the token lines, or 0 if `sample` is not CoNLL."""
    blocks = [block.split("\n") for _, block in _iter_blocks(sample)]
    lines = [line for block in blocks for line in block if not line.startswith("#")][:300]
    rows = [line.strip().split("\t") if "\t" in line.strip() else line.split() for line in lines]
    if not rows or max(map(len, blocks)) < 2:
        return 0
    ((width, line_count),) = Counter(map(len, rows)).most_common(1)
    rows = [row for row in rows if len(row) == width]
    if not 0 < width <= _MAX_COLUMNS or line_count < 0.6 * len(lines):
        return 0
    # A table of items has an id or several tags on each line.
    first_cells = [row[0] for row in rows]
    has_ids = all(map(is_id_like, first_cells[1:])) and len(set(first_cells)) == len(rows)
    is_tag_column = [_are_tags(column) for column in zip(*rows, strict=True)]
    starts_with_tag = _are_tags([re.split("[,;]", cell)[-1] for cell in first_cells])
    if has_ids or (width > 1 and starts_with_tag and is_tag_column[-1]):
        return 0
    return width if any(is_tag_column) and (len(blocks) > 1 or width == 2) else 0


def _are_tags(values: Sequence[str]) -> bool:
    return 2 * sum(bool(_TAG.fullmatch(value.strip())) for value in values) > len(values)


def _name_columns(columns: list[list[str]]) -> list[str]:
    """Name the tokens `text`. Of several tag columns, only a prediction beside its gold gets a name."""
    samples = [" ".join(sample_evenly(column, 200)).split(" ") for column in columns]
    names = [f"field {index}" for index in range(1, len(columns) + 1)]
    tag_indices = [index for index, sample in enumerate(samples) if _are_tags(sample)]
    for index, sample in enumerate(samples):
        if index not in tag_indices and not "".join(sample).isdecimal() and len(columns) > 1:
            names[index] = "text"
            break
    # CoNLL-2003 has syntactic chunks beside its entities.
    tag_indices = [
        index for index in tag_indices if not {"B-NP", "I-NP"} & set(samples[index])
    ] or tag_indices
    if len(tag_indices) == 1:
        names[tag_indices[0]] = "tags"
    elif tag_indices[-2:] == [len(columns) - 2, len(columns) - 1]:
        # Layers of annotation, such as outer and inner entities, rarely agree.
        agreements = [a == b for a, b in zip(*samples[-2:], strict=True) if a not in "O0" or b not in "O0"]
        if sum(agreements) > len(agreements) / 10:
            names[-1] = "prediction"
    return names
