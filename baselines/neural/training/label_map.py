"""Map the labels of a source task to those of the target task."""

from collections.abc import Sequence

from scorer.errors import InputError
from scorer.task import TaskInfo

# The offensive and other labels of OLID, HASOC, TRAC and MOLD. The MOLD paper also merges OAG and CAG.
SYNONYM_GROUPS = (
    {"off", "hof", "offensive", "oag", "cag"},
    {"not", "nag", "not offensive", "non offensive"},
)


def map_labels(source: TaskInfo, target: TaskInfo, pairs: Sequence[str] = ()) -> dict[str, str | None]:
    """`pairs` holds "FROM=TO" strings, which override matching by name. "FROM=" maps a label to None."""
    mapping: dict[str, str | None] = {}
    for pair in pairs:
        name, separator, target_label = pair.partition("=")
        if not separator or name not in source.labels or (target_label and target_label not in target.labels):
            raise InputError(
                f"--label-map {pair!r} must be FROM=TO, with FROM one of {', '.join(source.labels)} "
                f"and TO one of {', '.join(target.labels)}, or empty to drop the class."
            )
        mapping[name] = target_label or None
    for label in source.labels:
        if label not in mapping and (match := _find_matching_label(label, target)):
            mapping[label] = match
    if unknown := [label for label in source.labels if label not in mapping]:
        raise InputError(
            f"Cannot map {', '.join(unknown)} of {source.name} to {target.name}, whose labels "
            f"are {', '.join(target.labels)}. Add --label-map {unknown[0]}=LABEL for each."
        )
    return {label: mapping[label] for label in source.labels}


def _find_matching_label(label: str, target: TaskInfo) -> str | None:
    name = _normalize_name(label)
    # Class 1 of one task need not be class 1 of another.
    matches = [other for other in target.labels if _normalize_name(other) == name and not name.isdigit()]
    if not matches and len(target.labels) == 2:
        group = next((group for group in SYNONYM_GROUPS if name in group), set())
        matches = [other for other in target.labels if _normalize_name(other) in group]
    return matches[0] if len(matches) == 1 else None


def _normalize_name(label: str) -> str:
    return label.casefold().replace("_", " ").replace("-", " ")
