"""Read the tables in a bundle's data, and find the texts of a gold among them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import PurePosixPath

from leaderboard.codabench.names import DEVELOPMENT_WORDS, EVALUATION_WORDS, split_words
from scorer.errors import InputError
from scorer.tables import Limits, Table, read_table
from scorer.tables.column_roles import get_column_role
from scorer.tables.limits import MIB
from scorer.tables.table import TABLE_SUFFIXES, is_free_text, sample_evenly, unpack_column
from scorer.task.gold import Gold
from scorer.task.gold_columns import GoldColumns
from scorer.task_types.base import TaskType

MAX_FILE_COUNT = 500
_DATA_SUFFIXES = {*TABLE_SUFFIXES, "", ".txt", ".conll", ".bio", ".solution", ".gold", ".labels", ".data"}
_OTHER_SUFFIXES = {".py", ".ipynb", ".sh", ".yaml", ".md", ".html", ".pdf", ".png", ".jpg", ".jpeg"}
_SPLIT_WORDS = {"train": {"train", "training"}, "dev": DEVELOPMENT_WORDS, "test": EVALUATION_WORDS}
_DOCUMENT_NAME = re.compile(r"readme|licen[cs]e|metadata|requirements|makefile|dockerfile", re.IGNORECASE)


@dataclass(eq=False)
class DataFile:
    path: str  # in the bundle
    content: bytes

    def __post_init__(self) -> None:
        self._tables: dict[bool, Table | InputError] = {}

    def read_table(self, *, allow_conll: bool = False) -> Table:
        if allow_conll not in self._tables:
            # A workbook or a gzip is a further level of compression, which the bundle's limit does not cover.
            limits = Limits(unpacked_bytes=min(Limits.unpacked_bytes, MIB + 50 * len(self.content)))
            try:
                self._tables[allow_conll] = read_table(self.content, limits=limits, allow_conll=allow_conll)
            except InputError as error:
                self._tables[allow_conll] = InputError(error.summary, error.problems)
        if isinstance(table := self._tables[allow_conll], InputError):
            raise table
        return replace(table)

    @cached_property
    def words(self) -> set[str]:
        return set(split_words(self.path))

    @cached_property
    def split_name(self) -> str:
        """Return "train", "dev", "test" or "". The innermost part of the path that names a split decides."""
        for part in reversed(PurePosixPath(self.path).parts):
            words = set(split_words(part))
            if names := [name for name, synonyms in _SPLIT_WORDS.items() if words & synonyms]:
                return names[0] if len(names) == 1 else ""
        return ""

    @property
    def is_training_data(self) -> bool:
        return self.split_name == "train"


def select_data_paths(paths: Iterable[str]) -> list[str]:
    """Return those with the suffix of a table or, if there are none, all but documents and programs."""
    suffixes = {
        path: PurePosixPath(path).suffix.lower()
        for path in paths
        if not _DOCUMENT_NAME.match(PurePosixPath(path).stem)
    }
    tables = [path for path in suffixes if suffixes[path] in _DATA_SUFFIXES]
    return sorted(tables or [path for path in suffixes if suffixes[path] not in _OTHER_SUFFIXES][:10])


@dataclass(frozen=True)
class Texts:
    """In the order of the gold's items. `inputs` are further text columns that participants had."""

    path: str
    texts: Sequence[str]
    inputs: Mapping[str, Sequence[str]]
    ids: Sequence[str] = ()  # the file's own, for a gold that has none


def find_texts(gold: Gold, files: Sequence[DataFile]) -> Texts | None:
    """Return the texts of the one file that has exactly the gold's items, or None."""
    matches = []
    for file in files:
        with suppress(InputError):
            if texts := read_texts(file, gold):
                matches.append(texts)
    return matches[0] if len({tuple(each.texts) for each in matches}) == 1 else None


def read_texts(file: DataFile, gold: Gold) -> Texts | None:
    table, items = file.read_table(), gold.items
    if len(table) != len(items):
        return None
    id_index = GoldColumns(table).select_id_column((), is_optional=True)
    if has_ids(gold):
        if id_index is None:
            return None
        indices = items.index.find_indices(table.columns[id_index]).tolist()
        if sorted(indices) != list(range(len(items))):
            return None
        table.keep_rows(sorted(range(len(items)), key=indices.__getitem__))
    if (texts := GoldColumns(table).get_texts([id_index])) is None:
        return None
    ids = [] if id_index is None else [cell.strip() for cell in table.columns[id_index]]
    ids = ids if len(set(ids) - {""}) == len(items) else []
    return Texts(file.path, texts, _select_inputs(table, texts, items.task_type), ids)


def _select_inputs(table: Table, texts: Sequence[str], task_type: TaskType) -> dict[str, list[str]]:
    """Only prose, such as a second sentence: any other column might be a label."""
    return {
        name: unpack_column(column)
        for name, column in zip(table.header or (), table.columns, strict=False)
        if column is not texts and get_column_role(name) in (None, "text") and name.casefold() != "text"
        if is_free_text(sample := sample_evenly(column))
        if not (task_type.has_list_targets() and all(map(task_type.is_target, sample)))
    }


def has_ids(gold: Gold) -> bool:
    return bool(gold.items.layout and gold.items.layout.id_name)
