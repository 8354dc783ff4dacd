"""Parse comma-separated labels from the command line, where a label may itself contain a comma."""

import csv
from collections.abc import Iterable

from scorer.errors import InputError
from scorer.task_types.single_label import normalize_label


def split_labels(text: str, known_labels: Iterable[str]) -> list[str]:
    """Split at commas, except inside double quotes or inside one of `known_labels`."""
    known = {_normalize_label_list(label): label.strip() for label in known_labels if "," in label}
    if _normalize_label_list(text) in known:
        return [known[_normalize_label_list(text)]]
    pieces = next(csv.reader([" ".join(text.splitlines())], skipinitialspace=True), None) or [""]
    labels = []
    while pieces:
        # The longest match wins, so that `a, b` is one label wherever the data has it.
        prefixes = {n: _normalize_label_list(",".join(pieces[:n])) for n in range(2, len(pieces) + 1)}
        size = max((n for n, prefix in prefixes.items() if prefix in known), default=1)
        labels.append(pieces[0].strip() if size == 1 else known[prefixes[size]])
        del pieces[:size]
    return labels


def parse_label_map(entries: Iterable[str], known_labels: Iterable[str], option: str) -> dict[str, str]:
    """Parse entries of the form OLD[,OLD]=NEW. `option` is for messages."""
    known_labels = list(known_labels)
    known = set(map(normalize_label, known_labels))
    mapping: dict[str, str] = {}
    target_by_key: dict[str, str] = {}
    for entry in entries:
        spellings, _, target = entry.rpartition("=")
        for spelling in split_labels(spellings, known_labels):
            if "=" in spelling and normalize_label(spelling) not in known:
                raise InputError(f"{option} {entry!r} has several targets. Repeat the option for each.")
            if target_by_key.setdefault(normalize_label(spelling), target.strip()) != target.strip():
                raise InputError(f"{option} gives {spelling!r} two meanings.")
            mapping[spelling] = target.strip()
    return mapping


def _normalize_label_list(label: str) -> str:
    return ",".join(map(normalize_label, label.split(",")))
