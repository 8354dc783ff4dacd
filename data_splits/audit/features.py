"""Features of row positions and ids, from which a participant might predict labels without the text."""

import re
from bisect import bisect
from collections.abc import Callable, Sequence

import numpy as np

from data_splits.audit.audited_task import AuditedSplit
from data_splits.hashing import Indices
from scorer.tables.table import factorize

FIELD_PATTERN = re.compile(r"[^\W_]+")
_NUMBER = re.compile(r"[0-9]{1,30}")
_PERIODS = (2, 3, 4, 5, 6, 7, 10)
_BLOCK_COUNTS = (2, 3, 8, 32, 128)


def build_order_features(classes: Indices) -> dict[str, Indices]:
    positions = np.arange(len(classes))
    features = {f"the position, in {n} blocks,": positions * n // len(positions) for n in _BLOCK_COUNTS}
    features |= {f"the position modulo {period}": positions % period for period in _PERIODS}
    for lag, name in enumerate(["the previous label", "the label at lag 2", "the label at lag 3"], 1):
        features[name] = np.append(np.zeros(lag, np.intp), classes + 1)[: len(classes)]
    return features


def build_id_features(ids: Sequence[str]) -> dict[str, Indices]:
    fields = [FIELD_PATTERN.findall(item) for item in ids]
    numbers = [int((_NUMBER.findall(item) or ["0"])[-1]) for item in ids]
    extractors: dict[str, Callable[[str], object]] = {
        "the id without its digits": _mask_digits,
        "the id's length": len,
        "the id's first character": lambda item: item[:1],
        "the id's prefix": lambda item: item[:3],
        "the id's last character": lambda item: item[-1:],
        "the id's suffix": lambda item: item[-2:],
    }
    values = {name: [str(extract(item)) for item in ids] for name, extract in extractors.items()}
    for name, index in (("first", 0), ("second", 1), ("last", -1)):
        values[f"the id's {name} field"] = ["".join(parts[index:][:1]) for parts in fields]
    for period in _PERIODS:
        values[f"the id's number modulo {period}"] = [str(number % period) for number in numbers]
    return {name: factorize(column)[1] for name, column in values.items()}


def build_neighbour_features(ids: Sequence[str], labelled: Sequence[AuditedSplit]) -> dict[str, Indices]:
    """Source ids can place a test item next to training items from the same thread, day or query."""
    patterns = set(map(_mask_digits, ids[:1000]))
    known: list[tuple[str, int]] = []
    for other in labelled:
        if other.classes is not None and patterns & set(map(_mask_digits, other.items.ids[:1000])):
            known += zip(map(get_natural_sort_key, other.items.ids), other.classes.tolist(), strict=True)
    if not known:
        return {}
    keys, classes = zip(*sorted(known), strict=True)
    nearest = [classes[bisect(keys, get_natural_sort_key(item)) - 1] for item in ids]
    return {"the label of the nearest training id": np.array(nearest)}


def bin_by_rank(cells: Sequence[str]) -> list[int]:
    """Return each cell's decile, in numeric order if all cells are numbers, or else in alphabetical order."""
    try:
        values = np.array(cells, float)
    except ValueError:
        values = np.array([cell[:50] for cell in cells])
    return (np.searchsorted(np.sort(values), values) * 10 // len(values)).tolist()


def get_natural_sort_key(item: str) -> str:
    """Return a key that sorts post_9 before post_10."""
    return _NUMBER.sub(lambda digits: f"{len(digits[0]):02}{digits[0]}", item)


def _mask_digits(item: str) -> str:
    return _NUMBER.sub("0", item)
