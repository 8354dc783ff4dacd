"""Select the id, label, text and part columns of a gold file."""

import re
from collections.abc import Callable, Sequence

from scorer.errors import InputError
from scorer.messages import format_count, format_list
from scorer.tables import Table
from scorer.tables.column_roles import get_column_roles, narrow_columns
from scorer.tables.normalization import normalize_text
from scorer.tables.table import factorize, is_free_text, sample_evenly
from scorer.task.gold import PARTS
from scorer.task.ids import are_row_numbers, is_counter, is_rounded
from scorer.task.subtask_names import get_qualifiers


class GoldColumns:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.indices = range(len(table.columns))
        self.roles = get_column_roles(table.header, len(table.columns))
        self.samples = [[value.strip() for value in sample_evenly(column, 200)] for column in table.columns]
        self.distinct_fractions = [len(set(values)) / len(values) for values in self.samples]

    def select_id_column(self, excluded: Sequence[int], is_optional: bool) -> int | None:
        columns, header = self.table.columns, self.table.header or []
        others = [i for i in self.indices if i not in excluded] if len(self.indices) > 1 else []
        if named := [i for i in others if self.roles[i] == "id"]:
            return narrow_columns(
                named,
                lambda i: self.distinct_fractions[i] > 0.9,
                lambda i: not is_rounded(self.samples[i][0]),
                lambda i: normalize_text(header[i]) == "id",
            )[0]
        matches = narrow_columns(
            list(filter(self._may_be_ids, others)),
            lambda i: self.distinct_fractions[i] == 1,
            lambda i: self.roles[i] != "index",
        )
        # pandas writes its index first. It can be the id column only if the next has the same values.
        if len(matches) > 1 and matches[0] == 0 and "0" in columns[0] and are_row_numbers(columns[0]):
            matches = matches if set(columns[matches[1]]) == set(columns[0]) else matches[1:]
        counters = [i for i in matches if len(matches) > 1 and are_row_numbers(columns[i])]
        if len(counters) > 1 and not all(is_counter(columns[i]) for i in counters):
            if is_optional:
                return None
            column_names = format_list(map(self.table.format_column_name, counters))
            raise InputError(f"The gold's ids could be in {column_names}. Choose with --id-column.")
        return matches[0] if matches else None

    def select_label_column(self, indices: Sequence[int], get_run_column: Callable[[], str]) -> int:
        """Among several label columns, prefer the one whose name `get_run_column` returns."""
        columns, header = self.table.columns, self.table.header or []
        others = [i for i in indices if any(self.samples[i])]
        candidates = [i for i in others if self.roles[i] == "label" or self._may_be_labels(i)]
        run_words = get_qualifiers(get_run_column()) if header and len(candidates) > 1 else set()
        if len(named := [i for i in candidates if run_words and get_qualifiers(header[i]) == run_words]) == 1:
            return named[0]
        matches = [i for i in others if self.roles[i] == "label"] or narrow_columns(
            list(filter(self._may_be_labels, others)), lambda i: self.distinct_fractions[i] <= 0.75
        )
        matches = narrow_columns(matches, lambda i: len(set(columns[i])) > 1)
        if (
            len(labelled := [i for i in matches if header and re.search("label|gold", header[i].lower())])
            == 1
        ):
            # Beside `label`, a `target` column with other values is a target group.
            values = set(self.samples[labelled[0]])
            groups = [
                i for i in matches if "target" in header[i].lower() and values.isdisjoint(self.samples[i])
            ]
            matches = [i for i in matches if i not in groups]
        if not matches or (
            len(self.table) > 100 and self.distinct_fractions[matches[0]] == 1 and not self.roles[matches[0]]
        ):
            raise InputError(
                "The gold has no column of labels. Name it with --column, and check --task-type."
            )
        if header and not re.search("label|gold|class", normalize_text(header[matches[0]])):
            # Columns with the same classes are ambiguous: a run for either is valid against the other.
            values = set(self.samples[matches[0]])
            matches += [i for i in candidates if i not in matches and set(self.samples[i]) == values]
        if any(columns[i] != columns[matches[0]] for i in matches[1:]):
            column_names = format_list(map(self.table.format_column_name, matches))
            count = format_count(len(matches), "column")
            raise InputError(
                f"The gold has {count} of labels: {column_names}. Choose one with --column, or repeat it for "
                "a track. If each column is a class, add --task-type multi-label."
            )
        return matches[0]

    def get_sibling_names(self, excluded: Sequence[int | None]) -> tuple[str, ...]:
        names = enumerate(self.table.header or ())
        return tuple(name for i, name in names if i not in excluded and self._may_be_labels(i))

    def get_texts(self, excluded: Sequence[int | None]) -> Sequence[str] | None:
        others = [i for i in self.indices if i not in excluded]
        named = [i for i in others if self.roles[i] == "text"]
        names = [name.casefold() for name in self.table.header or [""] * len(self.indices)]
        matches = named or [i for i in others if names[i].endswith("_text") or is_free_text(self.samples[i])]
        matches = narrow_columns(matches, lambda i: names[i] == "text", lambda i: named or "text" in names[i])
        return self.table.columns[matches[0]] if matches else None

    def get_parts(self) -> list[str] | None:
        if not self.table.has_column("part"):
            return None
        spellings, inverse = factorize(self.table.get_column("part"))
        names = [normalize_text(spelling) for spelling in spellings]
        return [names[i] for i in inverse.tolist()] if set(names) <= set(PARTS) else None

    def _is_row_index(self, i: int) -> bool:
        return self.roles[i] == "index" and are_row_numbers(self.table.columns[i])

    def _may_be_ids(self, i: int) -> bool:
        values = self.samples[i]
        if self.roles[i] not in (None, "index") or any(" " in value for value in values):
            return False
        # Many data sets name their id column `index`, but an unnamed index is never the id column.
        if self.table.header and not re.match("index", self.table.header[i]) and self._is_row_index(i):
            return False
        if all(map(is_rounded, values)):
            return True
        if self.distinct_fractions[i] <= (0.7 if i == 0 else 0.9) or _has_fractions(values):
            return False
        return i == 0 or len(values) > 8 or all(re.search(r"\d", value) for value in values)

    def _may_be_labels(self, i: int) -> bool:
        values = self.samples[i]
        if self.roles[i] in ("id", "text", "other") or _has_fractions(values) or is_free_text(values):
            return False
        return not self._is_row_index(i) and not (len(values) > 8 and are_row_numbers(self.table.columns[i]))


def _has_fractions(values: Sequence[str]) -> bool:
    return any(re.fullmatch(r"-?0?[.,]\d*[1-9]\d*", value) for value in values)
