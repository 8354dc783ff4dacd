"""Recover the predictions that a stored run was accepted with, when the reader no longer returns them.

Every pair of columns in the file is a candidate, and the run's stored confusion matrices select among them.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import product

import numpy as np
import webencodings

from leaderboard.models import Part
from leaderboard.storage.split_scorer import SplitScorer
from scorer.errors import InputError
from scorer.runs import ReadSummary, Run, read_predictions, write_run
from scorer.tables import Limits, Table, find_tables
from scorer.task.items import Items
from scorer.task_types.metric import Targets

Confusions = Mapping[Part, list[list[int]]]


def compute_confusions(scorer: SplitScorer, predictions: Targets) -> Confusions:
    return {part: scores.confusion.tolist() for part, scores in scorer.score_predictions(predictions).items()}


def format_predictions(items: Items, predictions: Targets) -> bytes:
    """Return `predictions` as an `id,label` file."""
    return write_run(items.ids, items.task_type.format(predictions))


def recover_run(scorer: SplitScorer, content: bytes, expected: Confusions) -> Run | None:
    """Return the candidate that reproduces `expected`. If that is empty, all candidates must agree."""
    for encoding in (None, *_list_encodings(content)):
        candidates = list(_read_candidates(scorer.items, content, encoding))
        if expected:
            for run in candidates:
                if compute_confusions(scorer, run.targets) == expected:
                    return run
        elif candidates:
            return candidates[0] if len({run.targets.tobytes() for run in candidates}) == 1 else None
    return None


def _list_encodings(content: bytes) -> list[str]:
    """Podium 0.1 detected encodings, so a stored file can have its labels in any of them."""
    if content.isascii() and b"\0" not in content:
        return []
    return ["windows-1252", *sorted(set(webencodings.LABELS.values())), "cp437", "cp850"]


def _read_candidates(items: Items, content: bytes, encoding: str | None) -> Iterator[Run]:
    try:
        tables = find_tables(content, Limits.for_upload(len(items)), encoding, replace_invalid_bytes=True)
    except InputError:
        return
    for table in tables:
        yield from _read_column_pairs(items, table)


def _read_column_pairs(items: Items, table: Table) -> Iterator[Run]:
    """Rows without a label, such as footers, are skipped. The header may be the first row of the data."""
    header = table.header or [""] * len(table.columns)
    columns = [[name, *cells] for name, cells in zip(header, table.columns, strict=False)]
    id_indices = [index for index, cells in enumerate(columns) if len(set(cells)) >= len(items)]
    labelled_rows = {index: np.flatnonzero(items.encode(cells) >= 0) for index, cells in enumerate(columns)}
    label_indices = [index for index, rows in labelled_rows.items() if len(rows) >= len(items)]
    for id_index, label_index in product(id_indices, label_indices):
        ids, labels = (
            [columns[index][row] for row in labelled_rows[label_index]] for index in (id_index, label_index)
        )
        # A header that is itself a label, such as `1` or `spam`, is among the labelled rows.
        for start in (0, 1):
            with suppress(InputError):
                predictions = read_predictions(write_run(ids[start:], labels[start:]), items)
                yield Run(predictions, ReadSummary.from_table(table, id_index, label_index))
                break
