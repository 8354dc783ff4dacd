"""Read the source files' rows, and track each row's split or the reason why it was dropped."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from data_splits.duplicates.masking import mask_text
from data_splits.hashing import Indices, Mask, Strata
from data_splits.options import DEV, SPLITS, TEST, TRAIN, MakeOptions
from data_splits.sources.columns import (
    FILE_NAMES,
    ColumnIndices,
    find_target_indices,
    get_header,
    resolve_columns,
)
from data_splits.sources.label_rules import LabelRules, is_missing_value
from data_splits.sources.label_validation import check_labels, check_options_match, find_label_lists
from data_splits.sources.provenance import find_source_ids
from data_splits.sources.split_column import read_split_column
from data_splits.sources.target_reader import TargetReader, find_drop_reasons, select_texts
from data_splits.splitting.strata import compute_strata
from scorer.errors import InputError, prefix_errors, reject_if_problems
from scorer.messages import format_count, format_list, quote_value
from scorer.tables import Table
from scorer.tables.table import factorize
from scorer.task.items import Items
from scorer.task.validation import find_id_problems
from scorer.task_types.base import TargetColumns
from scorer.task_types.registry import get_task_type
from scorer.task_types.single_label import normalize_label

DROPPED = -1
_TEST_PLACEHOLDERS = {"?", "-", "_", "-1", "unknown", "none"}


@dataclass
class SourceRows:
    """The rows of all files, concatenated. Each starts in its published split, or else in train."""

    texts: list[str]
    ids: list[str]  # source ids, or empty strings
    groups: list[str] | None
    spellings: list[str]  # of the labels, after mapping
    spelling_codes: Indices  # indices in `spellings`; -1 in a test split without labels
    files: Indices
    lines: Indices
    splits: Indices
    published_splits: set[int]  # those that a file or the split column supplies
    drops: list[tuple[Indices, str, str]] = field(default_factory=list)  # rows, reason and advice
    notes: list[str] = field(default_factory=list)
    # Set unless a target is one label in a cell. `spellings` are then canonical cells.
    target_reader: TargetReader | None = None

    def get_indices(self, split: int) -> Indices:
        return np.flatnonzero(self.splits == split)

    def get_texts(self, split: int) -> list[str]:
        return [self.texts[row] for row in self.get_indices(split).tolist()]

    def encode_classes(self, rows: Indices) -> Strata:
        """Return class codes that ignore case and spaces, and depend only on the labels of `rows`."""
        if self.target_reader:
            return self._compute_strata(self.target_reader, rows)
        used, inverse = np.unique(self.spelling_codes[rows], return_inverse=True)
        labels = [normalize_label(self.spellings[code]) if code >= 0 else "" for code in used.tolist()]
        return np.unique(np.array(labels, object), return_inverse=True)[1][inverse]

    def _compute_strata(self, reader: TargetReader, rows: Indices) -> Strata:
        has_target = self.spelling_codes[rows] >= 0
        cells = [self.spellings[code] for code in self.spelling_codes[rows[has_target]].tolist()]
        texts = [self.texts[row] for row in rows[has_target].tolist()]
        known = compute_strata(reader.task_type, cells, texts)[1]
        strata = np.zeros((len(rows), *known.shape[1:]), known.dtype)
        strata[has_target] = known
        return strata

    def count_spellings(self, selected: Mask) -> Counter[str]:
        counts: Counter[str] = Counter()
        codes = self.spelling_codes[selected & (self.spelling_codes >= 0)]
        for code, count in enumerate(np.bincount(codes).tolist()):
            counts[self.spellings[code]] += count
        return +counts

    def drop(self, selected: Mask, reason: str, advice: str = "") -> None:
        if len(rows := np.flatnonzero(selected & (self.splits != DROPPED))):
            self.splits[rows] = DROPPED
            self.drops.append((rows, reason, advice))

    def require_training_rows(self, summary: str) -> None:
        if TRAIN not in self.splits:
            raise InputError(" ".join([summary, *self.notes, *self.describe_drops()]))

    def describe_drops(self) -> list[str]:
        return [
            describe_drop(
                FILE_NAMES[file], self.lines[rows[self.files[rows] == file]].tolist(), reason, advice
            )
            for rows, reason, advice in self.drops
            for file in np.unique(self.files[rows]).tolist()
        ]


def describe_drop(file_name: str, lines: Sequence[int], reason: str, advice: str = "") -> str:
    location = f"{file_name} file ({_format_lines(lines)})"
    return f"Dropped {format_count(len(lines), 'row')} of the {location}: {reason}. {advice}".strip()


def read_source_rows(
    tables: Mapping[int, Table], options: MakeOptions, has_attachment: Sequence[bool] = ()
) -> SourceRows:
    """Select the columns, map the labels, mask the texts and drop the rows that cannot be used.

    A row whose entry in `has_attachment` is true needs no text.
    """
    texts: list[str] = []
    labels: list[str] = []
    ids, groups = [], []
    notes: list[str] = []
    columns = resolve_columns(tables, options)
    for file, table in tables.items():
        indices = columns[file]
        text = table.columns[indices.text]
        label = [""] * len(table) if indices.label is None else table.columns[indices.label]
        notes += _describe_file(table, FILE_NAMES[file], indices, tables[TRAIN], columns[TRAIN])
        texts += text
        labels += label
        with prefix_errors(f"The {FILE_NAMES[file]} file"):
            if indices.id is None:
                ids += find_source_ids(table, [text, label])
            else:
                ids += read_ids(table, indices.id + 1)
        if indices.group is not None:
            group_cells = table.columns[indices.group]
            groups += ["" if is_missing_value(cell) else cell.strip() for cell in group_cells]
    files = np.repeat(list(tables), [len(table) for table in tables.values()])
    lines = np.concatenate([np.asarray(table.line_numbers, np.intp) for table in tables.values()])
    splits = _read_published_splits(tables, files, options)
    published = set(np.unique(splits).tolist()) - {TRAIN}
    cells, codes = factorize(labels)
    rows = SourceRows(texts, ids, groups or None, cells, codes, files, lines, splits, published, notes=notes)
    type_class = get_task_type(options.task_type)
    if type_class.has_label_targets and not find_label_lists(cells, options):
        _read_labels(rows, options, has_attachment)
    else:
        targets = _find_target_columns(tables, columns, options)
        rows.texts = texts = [text or "" for own in targets.values() for text in own.texts or ()]
        _read_targets(rows, {file: own for file, own in targets.items() if own.indices}, options)
        _drop_empty_texts(rows, options, has_attachment)
    if options.mask and type_class.has_text_offsets:
        raise InputError("--mask changes the texts, so the targets' offsets would be wrong. Leave it out.")
    if options.mask:
        rows.texts = [mask_text(text) for text in texts]
        masked_count = sum(map(str.__ne__, texts, rows.texts, strict=True))
        notes.append(f"Masked handles as @USER and links as URL in {format_count(masked_count, 'text')}.")
    return rows


def _read_labels(rows: SourceRows, options: MakeOptions, has_attachment: Sequence[bool]) -> None:
    """Map and validate targets that are one label in a cell, and drop the rows that cannot be used."""
    cells, rules = rows.spellings, LabelRules(options.label_map, options.drop_labels, options.labels)
    rows.spellings = list(map(rules.map_label, cells))
    if _lacks_test_labels(rows, cells, rules, options):
        _remove_test_labels(rows, options)
    cell_counts = np.bincount(rows.spelling_codes[rows.spelling_codes >= 0], minlength=len(cells))
    rows.notes += check_options_match(dict(zip(cells, cell_counts.tolist(), strict=True)), options)
    codes_by_reason: dict[tuple[str, str], list[int]] = {}
    for code, cell in enumerate(cells):
        if reason := rules.get_drop_reason(cell):
            codes_by_reason.setdefault(reason, []).append(code)
    for reason, codes in codes_by_reason.items():
        rows.drop(np.isin(rows.spelling_codes, codes), *reason)
    _drop_empty_texts(rows, options, has_attachment)
    kept_counts = rows.count_spellings(rows.splits != DROPPED)
    train_counts = kept_counts if options.is_test_only else rows.count_spellings(rows.splits == TRAIN)
    try:
        rows.notes += check_labels(kept_counts, train_counts, options)
    except InputError as error:
        raise InputError(" ".join([error.summary, *rows.describe_drops()])) from error


def _find_target_columns(
    tables: Mapping[int, Table], columns: Mapping[int, ColumnIndices], options: MakeOptions
) -> dict[int, TargetColumns]:
    """Return each file's target columns, which may be none, and the texts that they refer to."""
    targets: dict[int, TargetColumns] = {}
    for file, table in tables.items():
        with prefix_errors(f"The {FILE_NAMES[file]} file"):
            first = columns[file].label
            indices = [] if first is None else find_target_indices(table, tables[TRAIN], first, options)
            if {columns[file].text, columns[file].id} & set(indices) or len(set(indices)) < len(indices):
                raise InputError("Each label column must be named once, and differ from the text and the id.")
            own = TargetColumns(table, indices, table.columns[columns[file].text], is_gold=True)
            texts = select_texts(get_task_type(options.task_type), own, targets.get(TRAIN))
            targets[file] = replace(own, texts=texts)
    return targets


def _read_targets(rows: SourceRows, targets: Mapping[int, TargetColumns], options: MakeOptions) -> None:
    """Parse the targets with the task type, and drop the rows that have none."""
    rules, type_class = LabelRules({}, options.drop_labels, options.labels), get_task_type(options.task_type)
    reasons = np.full(len(rows.texts), "", object)
    has_target, test_cells = np.zeros(len(rows.texts), bool), set()
    for file, columns in targets.items():
        is_own = rows.files == file
        reasons[is_own], has_target[is_own] = find_drop_reasons(columns, rules, type_class), True
        test_rows = np.flatnonzero(rows.splits[is_own] == TEST).tolist()
        test_cells |= {normalize_label(column[row]) for column in columns.columns for row in test_rows}
    is_placeholder = len(test_cells) == 1 and test_cells <= _TEST_PLACEHOLDERS
    if TEST in rows.splits and (is_placeholder or all(map(is_missing_value, test_cells))):
        _remove_test_labels(rows, options)
        has_target[rows.splits == TEST], reasons[rows.splits == TEST] = False, ""
    for reason in dict.fromkeys(filter(None, reasons.tolist())):
        rows.drop(reasons == reason, reason)
    has_target &= rows.splits != DROPPED
    kept_rows = {file: np.flatnonzero(has_target[rows.files == file]).tolist() for file in targets}
    # The classes, with their order and spelling, must not depend on a published hidden split.
    visible = [TEST] if options.is_test_only else [TRAIN] if options.hide_dev else [TRAIN, DEV]
    visible_rows = np.flatnonzero((has_target & np.isin(rows.splits, visible))[rows.files == TRAIN]).tolist()
    if not visible_rows:
        raise InputError(" ".join(["No training row has a target.", *rows.describe_drops()]))
    with prefix_errors("The source file"):
        reader = rows.target_reader = TargetReader(targets[TRAIN], visible_rows, options)
    rows.notes += reader.check_class_order() + reader.describe_null_classes()
    cells = []
    for file, columns in targets.items():
        with prefix_errors(f"The {FILE_NAMES[file]} file"):
            cells += reader.read_cells(columns, kept_rows[file])
    rows.spellings, codes = factorize(cells)
    rows.spelling_codes = np.full(len(rows.texts), -1, np.intp)
    rows.spelling_codes[has_target] = codes
    if len(rows.spellings) < 2:
        raise InputError(f"Every row has the same target, {quote_value(cells[0])}. Check --label.")


def _remove_test_labels(rows: SourceRows, options: MakeOptions) -> None:
    columns = format_list(map(repr, options.label_keys))
    if options.is_test_only:
        raise InputError(f"No row has a label in {columns}. A test set alone needs its gold.")
    rows.spelling_codes[rows.splits == TEST] = -1
    rows.notes.append(f"The test rows have no labels in {columns}, so the task has no gold yet.")


def read_ids(table: Table, column: str | int) -> list[str]:
    ids = [item.strip() for item in table.get_column(column)]
    if damaged := [line for line, item in zip(table.line_numbers, ids, strict=True) if "\ufffd" in item]:
        raise InputError(f"Invalid bytes were replaced in the ids on {_format_lines(damaged)}. Correct them.")
    summary = "These ids cannot be kept. Correct them, or omit the id column to generate new ones."
    reject_if_problems(summary, find_id_problems(table, Items((), ids)))
    return ids


def _format_lines(lines: Sequence[int]) -> str:
    return f"{'line' if len(lines) == 1 else 'lines'} {format_list(lines, 5)}"


def _describe_file(
    table: Table, file_name: str, indices: ColumnIndices, source: Table, source_indices: ColumnIndices
) -> list[str]:
    """Return notes on skipped titles, columns with other names than the source's, and replaced bytes."""
    notes = []
    if titles := [line for line, _ in table.leading_rows[: -1 if table.header else None]]:
        notes.append(f"Skipped as a title in the {file_name} file: {_format_lines(titles)}.")
    for noun, index, source_index in [
        ("texts", indices.text, source_indices.text),
        ("ids", indices.id, source_indices.id),
    ]:
        if index is None or source_index is None:
            continue
        if normalize_label(get_header(table, index)) != normalize_label(get_header(source, source_index)):
            notes.append(f"Read the {noun} of the {file_name} file from {table.format_column_name(index)}.")
    cells = zip(table.line_numbers, table.columns[indices.text], strict=True)
    if damaged := [line for line, text in cells if "\ufffd" in text]:
        notes.append(
            f"The {file_name} file has U+FFFD, which replaces invalid bytes, in "
            f"{format_count(len(damaged), 'text')} ({_format_lines(damaged)})."
        )
    return notes


def _read_published_splits(tables: Mapping[int, Table], files: Indices, options: MakeOptions) -> Indices:
    if options.is_test_only:
        if len(tables) > 1:
            raise InputError("--test-share 1 makes FILE the test set, so it excludes --test and --dev.")
        return np.full_like(files, TEST)
    splits = files.copy()
    if options.split_column is not None:
        with prefix_errors("The source file"):
            published = read_split_column(tables[TRAIN], options.split_column, options.split_map)
        for split in (DEV, TEST):
            if split in tables and split in published:
                name = SPLITS[split]
                raise InputError(
                    f"Both the column {quote_value(str(options.split_column))} and the {name} file "
                    f"supply the {name} split. Leave one of them out."
                )
        splits[files == TRAIN] = published
    return splits


def _lacks_test_labels(
    rows: SourceRows, cells: Sequence[str], rules: LabelRules, options: MakeOptions
) -> bool:
    """Whether the test labels are all missing, or all one placeholder (`?`, `-1`) that no other row has."""
    is_test = rows.splits == TEST
    codes = np.unique(rows.spelling_codes[is_test]).tolist()
    if not codes:
        return False
    if all(rules.get_drop_reason(cells[code]) or not normalize_label(cells[code]) for code in codes):
        return True
    known = set(map(normalize_label, [*rows.count_spellings(~is_test), *options.labels]))
    placeholder = normalize_label(rows.spellings[codes[0]])
    return len(codes) == 1 and placeholder in _TEST_PLACEHOLDERS - known


def _drop_empty_texts(rows: SourceRows, options: MakeOptions, has_attachment: Sequence[bool]) -> None:
    # A published test set keeps its items, since runs may already label them. The audit reports empty ones.
    is_empty = np.array([not text or text.isspace() for text in rows.texts])
    if has_attachment:
        is_empty &= ~np.array(has_attachment)
    rows.drop(is_empty & (rows.splits != TEST), "the text is empty")
    if not options.is_test_only:
        rows.require_training_rows("No training row has both a text and a label.")
