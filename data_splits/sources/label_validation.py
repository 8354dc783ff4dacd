"""Validate a label column: reject the wrong column, scores, placeholders and two spellings of one label."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches

from data_splits.options import MakeOptions
from scorer.errors import InputError
from scorer.messages import format_count, format_list, quote_value
from scorer.task_types.single_label import is_placeholder, normalize_label

MAX_LABELS = 1000
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)? ?%?")
_INTEGER = re.compile(r"[-+−]?\d+([.,]0*)?")
_SCORE_NAME = re.compile(r"score|rating|intensity|severity|toxicity|percent|prob|votes", re.IGNORECASE)
_LIST = re.compile(r"""\[\s*(\]|\[|["']|[-\d.]+\s*[,\]])|\{\s*["']""")
_MAX_SCALE_POINTS = 11  # a scale from 0 to 10 can be a set of classes
# Before a digit, a hyphen or a dot may be part of a number.
_INNER_SEPARATORS = re.compile(r"(?<=.)(?:[\s_]+(?=.)|[./\u2010-\u2015-]+(?=\D))")


def check_options_match(cell_counts: Mapping[str, int], options: MakeOptions) -> list[str]:
    """Reject a mapped or dropped label that no cell holds, and return a note for each mapping."""
    row_counts = _count_classes(cell_counts)
    for action, labels in (("map", options.label_map), ("drop", options.drop_labels)):
        for label in labels:
            if not row_counts[normalize_label(label)]:
                raise InputError(
                    f"No row has the label {label!r} to {action}. The labels are {quote_labels(cell_counts)}."
                )
    return [
        f"Mapped {old!r} to {new!r} in {format_count(row_counts[normalize_label(old)], 'row')}."
        for old, new in options.label_map.items()
    ]


def find_label_lists(cells: Iterable[str], options: MakeOptions) -> list[str]:
    """Return the cells that list several acceptable labels. Without `options.labels`, reject them."""
    named = set(map(normalize_label, [*options.labels, *options.label_map, *options.drop_labels]))
    lists = [cell for cell in cells if _LIST.match(cell) and normalize_label(cell) not in named]
    if lists and not options.labels:
        raise InputError(
            f"The column {options.label!r} holds lists, such as {quote_value(lists[0])}. Choose "
            "--task-type multi-label, spans or distribution. If any one label of a list is a correct "
            "prediction, name every label with --labels."
        )
    return lists


def check_labels(
    row_counts: Mapping[str, int], train_counts: Mapping[str, int], options: MakeOptions
) -> list[str]:
    """Reject what cannot be a set of labels, and return notes on likely typos. The keys are spellings."""
    spellings = {normalize_label(spelling): spelling for spelling in reversed(list(row_counts))}
    classes, train_classes = _count_classes(row_counts), _count_classes(train_counts)
    examples = quote_labels(spellings[label] for label in train_classes)
    if damaged := [spelling for spelling in row_counts if "\ufffd" in spelling]:
        raise InputError(
            f"Invalid bytes were replaced in the labels {quote_labels(damaged)}. "
            "Correct them in the file, or with --map."
        )
    if not options.labels and _are_scores(train_classes, str(options.label)):
        raise InputError(
            f"The column {options.label!r} holds scores, not classes: {len(train_classes):,} different "
            f"numbers ({quote_labels(spellings[label] for label in list(train_classes)[:3])} among them). "
            "Use --task-type regression. If each number is a class, name every label with --labels."
        )
    if len(train_classes) > min(MAX_LABELS, max(20, train_classes.total() / 2)):
        raise InputError(
            f"The column {options.label!r} has {len(train_classes):,} different values ({examples}), so it "
            f"does not hold labels. A task has at most {MAX_LABELS:,}, with two rows or more to each on "
            "average. Check --label. For other targets, use --task-type."
        )
    if len(train_classes) < 2:
        raise InputError(
            f"A task needs two labels or more; the column {options.label!r} has only {examples}."
        )
    if options.labels:
        return []
    descriptions = {
        label: f"{quote_value(spellings[label])} ({format_count(size, 'row')})"
        for label, size in classes.items()
    }
    for label, size in classes.items():
        if is_placeholder(label, size / classes.total()):
            raise InputError(
                f"{descriptions[label]} looks like a placeholder, not a label. "
                "Leave such rows out with --drop-label, or name every label with --labels."
            )
    for label in classes:
        pieces = [piece.strip() for piece in re.split("[|,;]", label)]
        if len(pieces) > 1 and all(piece in classes for piece in pieces):
            raise InputError(
                f"{descriptions[label]} joins other labels. Use --task-type multi-label. If each "
                "combination is one class, name every label with --labels."
            )
    if variants := find_spelling_variants(label for label, _ in classes.most_common()):
        raise InputError(
            f"Is {descriptions[variants[1]]} the label {quote_value(spellings[variants[0]])}? "
            "If so, merge them with --map. If not, name every label with --labels."
        )
    return [
        f"{descriptions[label]} is kept as a label of its own. "
        f"If it is a typo for {quote_value(spellings[similar])}, merge them with --map."
        for label, size in train_classes.items()
        for similar in get_close_matches(
            label, [other for other, count in train_classes.items() if count >= 20 * size], 1, 0.8
        )
    ]


def find_spelling_variants(labels: Iterable[str]) -> tuple[str, str] | None:
    """Return the first two of the normalized `labels` that differ only in punctuation or spaces."""
    label_by_key: dict[str, str] = {}
    for label in labels:
        if (earlier := label_by_key.setdefault(_strip_punctuation(label), label)) != label:
            return earlier, label
    return None


def quote_labels(labels: Iterable[str]) -> str:
    return format_list([quote_value(label, 30) for label in sorted(set(labels))], 8)


def _count_classes(counts: Mapping[str, int]) -> Counter[str]:
    classes: Counter[str] = Counter()
    for spelling, count in counts.items():
        classes[normalize_label(spelling)] += count
    return +classes


def _are_scores(labels: Collection[str], column_name: str) -> bool:
    """Fractions are scores. Integers are usually class ids, unless there are many in a column named so."""
    numbers = list(filter(_NUMBER.fullmatch, labels))
    if len(numbers) < 0.8 * len(labels):
        return False
    has_score_range = len(numbers) > _MAX_SCALE_POINTS and bool(_SCORE_NAME.search(column_name))
    return has_score_range or not all(map(_INTEGER.fullmatch, numbers))


def _strip_punctuation(label: str) -> str:
    """Return one key for `mixed feelings`, `mixed_feelings` and `mixed-feelings.`. Codes stay distinct."""
    stripped = label.removesuffix(".0").strip(" .,;'\"") or label
    return _INNER_SEPARATORS.sub("", stripped) if any(map(str.isalpha, stripped)) else stripped
