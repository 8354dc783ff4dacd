"""Infer the classes of a distribution task, and whether its gold has probabilities, counts or votes."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain

from scorer.errors import InputError
from scorer.messages import format_list, quote_value
from scorer.tables.normalization import normalize_text
from scorer.tables.table import sample_evenly
from scorer.task_types import class_cells, class_columns
from scorer.task_types.base import TargetColumns
from scorer.task_types.class_cells import Elements
from scorer.task_types.number_cells import parse_number

_SAMPLE_SIZE = 1_000
_ANNOTATOR = re.compile(r"(?<![a-z])(ann(ot[a-z]*)?|rater|worker|coder|judge)(?![a-z])", re.IGNORECASE)
_COUNT = re.compile(r"(?<![a-z])(count|counter|freq[a-z]*|hist[a-z]*)s?(?![a-z])", re.IGNORECASE)
_VOTE = re.compile(r"annotat|vote|rating", re.IGNORECASE)
_PROBABILITY = re.compile(r"soft|prob|dist", re.IGNORECASE)
# The votes of annotators who skipped an item.
_MISSING_VOTES = frozenset(("", "nan", "null", "<na>", "#n/a"))


class GoldForm(Enum):
    PROBABILITIES = auto()
    COUNTS = auto()  # of the votes for each class
    VOTES = auto()  # each annotator's class


@dataclass(frozen=True)
class InferredClasses:
    labels: Sequence[str]
    form: GoldForm
    has_order: bool = True
    has_scale: bool = True


def list_votes(elements: Elements) -> list[str]:
    return [vote for vote in _list_values(elements) if vote.strip().casefold() not in _MISSING_VOTES]


def parse_probability(text: str) -> float:
    """Return the number in `text`, which may be a percentage, or NaN."""
    return parse_number(text.rstrip()[:-1]) / 100 if text.rstrip().endswith("%") else parse_number(text)


def infer_classes(gold: TargetColumns, labels: Sequence[str] | None) -> InferredClasses:
    names, columns = class_columns.get_column_names(gold), gold.columns
    if len(columns) > 1:
        sample: list[Elements] = list(
            map(list, zip(*(sample_evenly(c, _SAMPLE_SIZE) for c in columns), strict=True))
        )
        form = _infer_form(sample, names, "", labels)
        if form is not GoldForm.VOTES:
            column_labels = list(class_columns.infer_column_labels(gold, labels))
            if labels is not None:
                return InferredClasses(column_labels, form)
            labels = class_columns.sort_numbered_labels(column_labels)
            return InferredClasses(
                labels, form, labels == column_labels and class_columns.is_in_file_order(gold)
            )
        return _infer_vote_classes(gold, list(map(list, zip(*columns, strict=True))), labels)
    sampled_cells = sample_evenly(columns[0], _SAMPLE_SIZE)
    elements_by_cell = class_cells.split_cells(sampled_cells)
    sample = [elements for cell in sampled_cells if (elements := elements_by_cell.get(cell))]
    maps = [elements for elements in sample if isinstance(elements, dict)]
    keys = list(dict.fromkeys(chain.from_iterable(maps))) if 2 * len(maps) > len(sample) else []
    form = _infer_form(sample, keys, "".join(names), labels)
    if labels is not None:
        return InferredClasses(labels, form)
    if form is not GoldForm.VOTES and not keys:
        lengths = sorted(map(len, sample))
        if not lengths or lengths[len(lengths) // 2] < 2:
            raise InputError(
                f"The gold's {gold.table.format_column_name(gold.indices[0])} has no list or map of "
                "probabilities. Repeat --column for each class, or check --task-type."
            )
        return InferredClasses(list(map(str, range(lengths[len(lengths) // 2]))), form)
    if form is GoldForm.VOTES:
        elements_by_cell = class_cells.split_cells(columns[0])
        return _infer_vote_classes(gold, [elements_by_cell.get(cell, []) for cell in columns[0]], labels)
    labels, has_order = class_cells.infer_key_labels(gold, _list_keys(columns[0]))
    return InferredClasses(labels, form, has_order, has_order or class_cells.are_numbers(labels))


def _list_keys(cells: Sequence[str]) -> list[list[str]]:
    """Return each map's keys. Maps that differ only in their numbers are parsed once."""
    remove_numbers = re.compile(r"(?<=[\"']:) ?[-+\d.eE]++(?=[,}])").sub
    templates = {cell: remove_numbers("0", cell) for cell in dict.fromkeys(cells)}
    keys_by_template = {
        template: list(elements)
        for template, elements in class_cells.split_cells(list(templates.values())).items()
        if isinstance(elements, dict)
    }
    return [keys_by_template.get(templates[cell], []) for cell in cells]


def _list_values(elements: Elements) -> list[str]:
    return list(elements.values()) if isinstance(elements, dict) else elements


def _infer_vote_classes(
    gold: TargetColumns, rows: Sequence[Elements], labels: Sequence[str] | None
) -> InferredClasses:
    if labels is not None:
        return InferredClasses(labels, GoldForm.VOTES)
    labels = class_cells.infer_element_labels(gold, list(map(list_votes, rows)))
    is_numeric = class_cells.are_numbers(labels)
    return InferredClasses(_fill_scale(labels), GoldForm.VOTES, is_numeric, is_numeric)


def _fill_scale(labels: list[str]) -> list[str]:
    """Add the points of an integer scale that nobody chose, since they count in the Wasserstein distance."""
    if len(labels) < 3 or not all(re.fullmatch(r"-?\d{1,3}", label) for label in labels):
        return labels
    label_by_number = {int(label): label for label in labels}
    scale = range(min(label_by_number), max(label_by_number) + 1)
    is_scale = len(label_by_number) == len(labels) and len(scale) < 2 * len(labels)
    return [label_by_number.get(number, str(number)) for number in scale] if is_scale else labels


def _infer_form(
    sample: Sequence[Elements], keys: Sequence[str], column_name: str, labels: Sequence[str] | None
) -> GoldForm:
    """`keys` are the names of the columns or the keys of the maps: either classes or annotators."""
    texts = [list_votes(elements) for elements in sample]
    number_by_text = {text: parse_probability(text) for text in set().union(*texts)}
    rows = [tuple(number_by_text[text] for text in row) for row in texts]
    sums = list(map(sum, rows))
    label_keys = set(map(normalize_text, labels or ()))
    has_class_keys = bool(keys) and label_keys.issuperset(map(normalize_text, keys))
    has_class_values = label_keys.issuperset(map(normalize_text, number_by_text))
    has_unit_sums = 2 * sum(abs(total - 1) < 0.05 for total in sums) > len(sums)
    has_annotator_keys = bool(keys) and not has_class_keys and all(map(_ANNOTATOR.search, keys))
    is_soft_column = bool(_PROBABILITY.search(column_name))
    is_vote_column = not keys and not is_soft_column and bool(_VOTE.search(column_name))

    if not has_class_keys and 2 * sum(map(math.isnan, sums)) > len(sums):
        return GoldForm.VOTES
    if any(number % 1 > 0 for number in number_by_text.values()):
        has_half_stars = (has_annotator_keys or is_vote_column) and not has_unit_sums
        return GoldForm.VOTES if has_half_stars else GoldForm.PROBABILITIES
    # The remaining golds have only whole numbers.
    lengths = set(map(len, rows))
    has_vote_values = bool(keys) and has_class_values and not has_class_keys and len(keys) != len(label_keys)
    has_other_length = labels is not None and len(labels) not in lengths
    if has_annotator_keys or has_vote_values or (not keys and (lengths == {1} or has_other_length)):
        return GoldForm.VOTES
    if has_unit_sums:
        return GoldForm.VOTES if is_vote_column and len(set(sums)) > 1 else GoldForm.PROBABILITIES
    has_equal_sums = len(set(sums)) == 1 and len(set(rows)) > 3
    if has_class_keys or has_equal_sums or _COUNT.search(" ".join([column_name, *keys])):
        return GoldForm.COUNTS
    may_be_counts = len(lengths) == 1 and set(number_by_text.values()) > {0, 1} and not is_vote_column
    if has_class_values or not (keys or is_soft_column or may_be_counts):
        return GoldForm.VOTES
    if labels is not None and not keys:
        return GoldForm.COUNTS
    subject = format_list(map(quote_value, keys)) or quote_value(column_name)
    raise InputError(
        f"The gold has whole numbers for {subject} that do not sum to 1: they could be counts of votes or "
        "annotators' labels. List the classes with --labels, put `count` in the name of a column of counts, "
        "or check --task-type."
    )
