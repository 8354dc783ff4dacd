"""Convert a source file's label cells to labels: mapping, dropped labels and missing values."""

from collections.abc import Collection, Mapping

from scorer.task_types.single_label import normalize_label

# What R, SQL, pandas, spreadsheets and database dumps write for no value. `None` is a common class name.
_MISSING_VALUES = frozenset({"", "na", "n/a", "#n/a", "null", "nan", "<na>", "\\n"})


def is_missing_value(cell: str) -> bool:
    return normalize_label(cell) in _MISSING_VALUES


class LabelRules:
    """A missing-value marker is a label only if it is mapped or is among `declared_labels`."""

    def __init__(
        self, label_map: Mapping[str, str], drop_labels: Collection[str], declared_labels: Collection[str]
    ) -> None:
        self._targets = {normalize_label(old): " ".join(new.split()) for old, new in label_map.items()}
        self._dropped = {normalize_label(label): label for label in drop_labels}
        self._declared = set(map(normalize_label, declared_labels))

    def map_label(self, cell: str) -> str:
        return self._targets.get(normalize_label(cell), " ".join(cell.split()))

    def get_drop_reason(self, cell: str) -> tuple[str, str] | None:
        """Return why a row with this label cell is dropped and how to keep it, or None if it is kept."""
        key = normalize_label(cell)
        if key in self._dropped:
            return f"the label is {self._dropped[key]!r}", ""
        if self._targets.get(key) or key in self._declared:
            return None
        if not normalize_label(self.map_label(cell)):
            return "the label is empty", "If that is a class, map the empty label to a name with --map."
        if is_missing_value(cell):
            reason = f"the label is the missing value {cell.strip()!r}"
            return reason, "If that is a class, name every label with --labels."
        return None
