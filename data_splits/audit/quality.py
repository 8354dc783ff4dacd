"""Check data quality: empty or garbled texts, conflicting labels and class sizes."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, islice

import numpy as np

from data_splits.audit.audited_task import AuditedSplit, AuditedTask, concatenate_rows
from data_splits.audit.findings import Finding, Severity
from data_splits.duplicates.index import DuplicateIndex
from data_splits.sources.garbled_text import is_garbled
from data_splits.splitting.strata import count_strata
from scorer.messages import format_count, format_list, quote_value
from scorer.tables.table import factorize

MIN_CLASS_SIZE = 20


def check_empty_texts(task: AuditedTask, duplicates: DuplicateIndex) -> Iterator[Finding]:
    for name, split in task.splits.items():
        is_empty = duplicates.is_empty[split.rows]
        if not len(is_empty):
            severity: Severity = "error" if split.is_ranked else "warning"
            fix = "Replace the split with a file that has items, or remove it."
            yield Finding(severity, "empty_split", (task.name,), f"{name} has no items.", name, fix=fix)
        elif items := split.list_items(is_empty):
            severity = "error" if split.is_ranked and (is_empty & split.scored).mean() >= 0.1 else "warning"
            ids = format_list([quote_value(item.id) for item in items], 5)
            message = f"{name} has {format_count(len(items), 'empty text')}: {ids}."
            fix = "Replace the split with a file that has no empty text."
            if split.can_unscore(is_empty):
                fix = "Mark these items unscored."
            finding = Finding(severity, "empty_texts", (task.name,), message, name)
            yield replace(finding, count=len(items), fix=fix, items=items)


def check_garbled_texts(task: AuditedTask) -> Iterator[Finding]:
    for name, split in task.splits.items():
        if indices := [index for index, text in enumerate(split.items.texts) if is_garbled(text)]:
            is_error = split.is_ranked and split.scored[indices].sum() >= max(3, 0.1 * split.scored.sum())
            severity: Severity = "error" if is_error else "warning"
            texts = format_count(len(indices), "text")
            message = f"{name} has {texts} likely corrupted by a spreadsheet or a wrong encoding."
            fix = 'Export them again from the original, as xlsx or "CSV UTF-8", and replace the split.'
            examples, items = tuple(map(split.quote_item, indices[:3])), tuple(map(split.get_item, indices))
            finding = Finding(severity, "garbled_texts", (task.name,), message, name)
            yield replace(finding, count=len(items), examples=examples, fix=fix, items=items)


def check_conflicting_labels(task: AuditedTask, duplicates: DuplicateIndex) -> Iterator[Finding]:
    splits = [split for split in task.splits.values() if split.classes is not None]
    labels, classes = factorize([label for split in splits for label in split.items.labels or ()])
    rows = concatenate_rows(splits)
    rows, classes = rows[~duplicates.is_empty[rows]], classes[~duplicates.is_empty[rows]]
    texts = duplicates.exact_codes[rows]
    pairs = np.sort(texts * len(labels) + classes)
    differs = (np.diff(pairs) > 0) & (np.diff(pairs // len(labels)) == 0)
    conflicts = np.unique(pairs[1:][differs] // len(labels))
    if not len(conflicts):
        return
    examples, conflict_rows = [], rows[np.isin(texts, conflicts)]
    for text in islice(dict.fromkeys(duplicates.exact_codes[conflict_rows].tolist()), 3):
        votes = Counter(labels[code] for code in classes[texts == text])
        summary = ", ".join(f"{label[:60]} {count}x" for label, count in votes.items())
        examples.append(f"{task.quote_row(rows[texts == text][0])}: {summary}")
    ranked_count = int(np.isin(duplicates.exact_codes[concatenate_rows(task.ranked_splits)], conflicts).sum())
    message = (
        f"The same text has different labels in {format_count(len(conflicts), 'case')}, "
        f"over {format_count(len(conflict_rows), 'row')} ({ranked_count:,} of them held out)."
    )
    conflict_rows = conflict_rows[np.argsort(duplicates.exact_codes[conflict_rows], kind="stable")]
    fix = "Correct the wrong labels, unless the annotator disagreement is intended."
    finding = Finding("warning", "conflicting_labels", (task.name,), message, count=len(conflicts), fix=fix)
    yield replace(finding, examples=tuple(examples), items=tuple(map(task.get_item, conflict_rows.tolist())))


def check_classes(task: AuditedTask) -> Iterator[Finding]:
    info, names, train = task.original.info, (task.name,), task.splits.get("train")
    # The most probable class of a distribution may be rare without harm, since every class has probabilities.
    labels = () if info.bound_type.has_numeric_targets else info.labels
    train_sizes = count_scored_classes(train, len(task.labels)) if train else []
    if unseen := [label for label, size in zip(labels, train_sizes, strict=False) if not size]:
        message = f"train has no row of {format_list(unseen)}."
        fix = "Add training rows for each, or make the task again without these labels."
        yield Finding("warning", "unseen_class", names, message, "train", count=len(unseen), fix=fix)
    # Without a test set, cross-validation on train evaluates the classes.
    for split in task.ranked_splits or filter(None, [train]):
        if not (sizes := count_scored_classes(split, len(task.labels))):
            continue
        if small := [f"{name} ({sizes[i]})" for i, name in enumerate(labels) if sizes[i] < MIN_CLASS_SIZE]:
            message = (
                f"Classes with fewer than {MIN_CLASS_SIZE} {split.name} items: {format_list(small, 10)}. "
                "Their F1 has high variance, and macro-averaging gives it full weight."
            )
            fix = "Label more of them, or make the task again with these labels merged into others."
            yield Finding("warning", "small_class", names, message, split.name, count=len(small), fix=fix)
        if len(set(compress(split.items.labels or (), split.scored.tolist()))) == 1:
            message = f"Every {split.name} item has the same label, so a constant prediction is perfect."
            fix = "Replace the split with one that has scored items of two labels or more."
            yield Finding("error", "single_class", names, message, split.name, fix=fix)
        elif train and train_sizes:
            item_count = int(split.scored.sum())
            shares, train_shares = np.divide(sizes, item_count), np.divide(train_sizes, train.scored.sum())
            code = int(np.abs(shares - train_shares).argmax())
            name, share, train_share = task.labels[code], shares[code], train_shares[code]
            if abs(share - train_share) > max(0.1, 2 / item_count**0.5):
                message = f"{name!r} makes up {share:.0%} of {split.name} but {train_share:.0%} of train."
                yield Finding("note", "class_shift", names, message, split.name)


def count_scored_classes(split: AuditedSplit, class_count: int) -> list[int]:
    """Return the scored items' count in each class, or [] if there are none or they have no labels."""
    if split.strata is None or not split.scored.any():
        return []
    return count_strata(split.strata[split.scored], class_count).tolist()
