"""Check whether hidden labels leak through row order, ids, extra columns or extra files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from data_splits.audit import features
from data_splits.audit.audited_task import AuditedSplit, AuditedTask
from data_splits.audit.findings import Finding
from data_splits.audit.leak_detection import LabelLeak, find_strongest_leak, select_strongest
from data_splits.hashing import Indices, mix_bits
from data_splits.sample_run import SAMPLE_RUN_PATH
from data_splits.sources.attachments import get_extension
from data_splits.sources.task_splits import read_extra_columns
from scorer.messages import format_list, quote_value
from scorer.tables.table import factorize
from scorer.task_types.single_label import normalize_label

_SHUFFLE_FIX = "Shuffle the rows and give them new ids, before teams get them."
_COLUMN_FIX = "Replace the split with a file that lacks that column."
_FILE_TYPE_FIX = "Give every item an attachment of one file type, and make the task again."
MAX_INPUT_SHARE = 0.5  # of the label entropy; an input is meant to explain some of it


def check_label_leaks(task: AuditedTask) -> Iterator[Finding]:
    names, info = (task.name,), task.original.info
    for split in task.ranked_splits:
        if not split.is_hidden:
            message = f"{split.name}.csv has a label column, so participants get the gold labels."
            fix = f"Hide the labels of {split.name}."
            finding = Finding("error", "labels_visible", names, message, split.name, fix=fix)
            yield replace(finding, remedy="hide_labels", remedy_task=task.name)
        if (classes := split.classes) is None:
            continue
        is_sorted = np.count_nonzero(np.diff(classes)) + 1 == len(np.unique(classes))
        order = "the row order (the file is sorted by label)" if is_sorted else "the row order"
        columns = read_extra_columns(task.original, split.name)
        extra = {f"the column {name!r}": cells for name, cells in columns.items()}
        extensions = list(map(get_extension, split.items.columns.get(info.attachment, ())))
        file_types = {"the file type, or having no file,": extensions} if extensions else {}
        for kind, source, leak, fix in [
            ("row_order", order, _find_order_leak(split.list_class_codes()), _SHUFFLE_FIX),
            ("id_pattern", "the ids", _find_id_leak(split, task), _SHUFFLE_FIX),
            ("extra_column", "an extra column", _find_column_leak(split, extra), _COLUMN_FIX),
            ("attachment_type", "the attachments", _find_column_leak(split, file_types), _FILE_TYPE_FIX),
        ]:
            if leak:
                message = f"The {split.name} labels can be predicted from {source}: {leak}."
                finding = Finding(leak.severity, kind, names, message, split.name, fix=fix)
                if fix == _SHUFFLE_FIX:
                    finding = replace(finding, remedy="shuffle_split", remedy_task=task.name)
                yield finding
        yield from _check_inputs(split, task)
        if share := _estimate_label_in_text_share(split):
            message = f"{share:.0%} of the {split.name} texts begin or end with their own label."
            fix = "Replace the split with a file whose text column holds only the texts."
            yield Finding("warning", "label_in_text", names, message, split.name, fix=fix)


def _check_inputs(split: AuditedSplit, task: AuditedTask) -> Iterator[Finding]:
    """An input, such as a parent post, leaks through the labelled rows that have the same value."""
    columns: dict[str, Sequence[str]] = {}
    for name in task.original.info.inputs:
        cells = split.items.columns[name]
        class_by_cell = {
            cell: str(code)
            for other in task.visible_splits
            if other is not split and other.classes is not None
            for cell, code in zip(other.items.columns[name], other.classes.tolist(), strict=True)
        }
        if len(set(cells)) > len(cells) / 2:  # few values recur, but their order can still predict the label
            columns[f"the order of the input {name!r}"] = list(map(str, features.bin_by_rank(cells)))
        if class_by_cell:
            feature = f"the label of a training row with the same {name!r}"
            columns[feature] = [class_by_cell.get(cell, "") for cell in cells]
        else:
            columns[f"the input {name!r}"] = cells
    if (leak := _find_column_leak(split, columns)) and leak.information_share >= MAX_INPUT_SHARE:
        message = f"The {split.name} labels can be predicted without the text: {leak}."
        fix = "Unless that is intended, make the task again with that column as its group, or as a slice."
        yield Finding("warning", "input_column", (task.name,), message, split.name, fix=fix)


def check_stray_files(task: AuditedTask) -> Iterator[Finding]:
    known = {"task.toml", "README.md", SAMPLE_RUN_PATH, *(f"{name}.csv" for name in task.splits)}
    for split in task.splits.values():
        known.update(split.items.columns.get(task.original.info.attachment, ()))
    paths = [path for path in task.original.files if not path.startswith("hidden/")]
    if extra_paths := [path for path in paths if path not in known]:
        message = f"These files are outside hidden/ and are not part of the task: {format_list(extra_paths)}."
        fix = "Release only the participants' zip, which omits them, or move them under hidden/."
        yield Finding("warning", "stray_files", (task.name,), message, count=len(extra_paths), fix=fix)


def check_omitted_columns(task: AuditedTask) -> Iterator[Finding]:
    for name in task.splits:
        if columns := read_extra_columns(task.original, name):
            headers = format_list(map(quote_value, columns))
            message = f"Participants do not get these columns of {name}.csv: {headers}."
            yield Finding("note", "omitted_columns", (task.name,), message, name, count=len(columns))


def _find_order_leak(code_lists: Sequence[Indices], prefix: str = "") -> LabelLeak | None:
    leaks = []
    for codes in code_lists:
        named = {prefix + name: feature for name, feature in features.build_order_features(codes).items()}
        leaks.append(find_strongest_leak(named, codes, len(code_lists)))
    return select_strongest(leaks)


def _find_id_leak(split: AuditedSplit, task: AuditedTask) -> LabelLeak | None:
    keys, code_lists = list(map(features.get_natural_sort_key, split.items.ids)), split.list_class_codes()
    order = np.array(sorted(range(len(keys)), key=keys.__getitem__))
    indices = _sample_indices(split, 10_000)
    ids = [split.items.ids[index] for index in indices]
    others = [other for other in task.visible_splits if other is not split]
    by_value = features.build_id_features(ids) | features.build_neighbour_features(ids, others)
    leaks = [find_strongest_leak(by_value, codes[indices], len(code_lists)) for codes in code_lists]
    return select_strongest(
        [_find_order_leak([codes[order] for codes in code_lists], "sorted by id, "), *leaks]
    )


def _find_column_leak(split: AuditedSplit, columns: Mapping[str, Sequence[str]]) -> LabelLeak | None:
    named, code_lists = (
        {name: factorize(cells)[1] for name, cells in columns.items()},
        split.list_class_codes(),
    )
    return select_strongest(find_strongest_leak(named, codes, len(code_lists)) for codes in code_lists)


def _estimate_label_in_text_share(split: AuditedSplit) -> float:
    """Return the share of texts that begin or end with their label if it exceeds half, else 0.

    The usual cause is a wrong delimiter in an export.
    """
    texts, labels = split.items.texts, split.items.labels or []
    matches = []
    for index in _sample_indices(split, 500):
        words = features.FIELD_PATTERN.findall(normalize_label(texts[index]))
        label = features.FIELD_PATTERN.findall(normalize_label(labels[index]))
        matches.append(bool(label) and label in (words[: len(label)], words[-len(label) :]))
    share = sum(matches) / len(matches)
    return share if share > 0.5 else 0


def _sample_indices(split: AuditedSplit, size: int) -> list[int]:
    return np.argsort(mix_bits(np.arange(len(split.rows), dtype=np.uint64)))[:size].tolist()
