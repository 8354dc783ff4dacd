"""Order runs by their official score."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import compress
from typing import NamedTuple, overload

import numpy as np

from scorer.stats.ranking import compute_rank_array
from scorer.task_types.metric import Metric

_COLUMNS = np.dtype([("owner_key", np.int64), ("run_id", np.int64), ("score", np.float64)])


class StandingsEntry(NamedTuple):
    """A run. On a track's mean it is a complete upload, and `run_id` is the upload's first run."""

    run_id: int
    run_name: str
    received_at: datetime
    chosen: bool
    team_id: int | None
    team_name: str | None
    anonymous: bool | None
    withdrawn_at: datetime | None
    is_example: bool | None
    scores: Mapping[str, float]
    upload_id: int
    category: str | None
    run_ids: Mapping[int, int]  # all runs of its upload, by task id

    @property
    def owner_key(self) -> int:
        """Equal for the runs of one team, and unique for each baseline."""
        return self.team_id or -self.upload_id


class StandingsRow(NamedTuple):
    rank: int | None  # None for a baseline, and for an unranked entry
    entry: StandingsEntry


@dataclass(frozen=True, eq=False)
class Ranking(Sequence[StandingsRow]):
    """Builds rows on demand, since every upload changes the ranking and a page shows few of its rows."""

    entries: Sequence[StandingsEntry]
    columns: np.ndarray  # of `entries`, with the type `_COLUMNS`
    ranks: np.ndarray  # of `entries`; 0 for none
    order: np.ndarray  # each row's index in `entries`

    @classmethod
    def from_entries(cls, entries: Sequence[StandingsEntry], metric: Metric) -> Ranking:
        """Best first. Equal scores share a rank, and are listed in upload order."""
        return cls._from_columns(entries, _build_columns(entries, metric))

    @classmethod
    def _from_columns(cls, entries: Sequence[StandingsEntry], columns: np.ndarray) -> Ranking:
        scores, ranks = columns["score"], compute_rank_array(columns["score"])
        order = np.lexsort((columns["run_id"], ranks))
        if not (is_team := columns["owner_key"] > 0).all():
            ranks[is_team], ranks[~is_team] = compute_rank_array(scores[is_team]), 0
        return cls(entries, columns, ranks, order)

    def replace_owners(
        self, owner_keys: Collection[int], entries: Sequence[StandingsEntry], metric: Metric
    ) -> Ranking:
        """Return the ranking in which `entries` replace those of `owner_keys`."""
        is_kept = ~np.isin(self.columns["owner_key"], list(owner_keys))
        return self._from_columns(
            [*compress(self.entries, is_kept.tolist()), *entries],
            np.append(self.columns.compress(is_kept), _build_columns(entries, metric)),
        )

    def append_unranked(self, entries: Sequence[StandingsEntry], metric: Metric) -> Ranking:
        indices = np.arange(len(entries)) + len(self.entries)
        return Ranking(
            [*self.entries, *entries],
            np.append(self.columns, _build_columns(entries, metric)),
            np.append(self.ranks, np.zeros_like(indices)),
            np.append(self.order, indices),
        )

    def select_rows(self, indices: Sequence[int]) -> Ranking:
        return replace(self, order=self.order[list(indices)])

    def find_team(self, team_id: int) -> int | None:
        """Return the index of the team's first row."""
        indices = np.flatnonzero(self.columns["owner_key"][self.order] == team_id)
        return int(indices[0]) if len(indices) else None

    def __len__(self) -> int:
        return len(self.order)

    def __iter__(self) -> Iterator[StandingsRow]:
        return iter(self[:])

    @overload
    def __getitem__(self, index: int) -> StandingsRow: ...
    @overload
    def __getitem__(self, index: slice) -> list[StandingsRow]: ...
    def __getitem__(self, index: int | slice) -> StandingsRow | list[StandingsRow]:
        indices = np.atleast_1d(self.order[index])
        pairs = zip(self.ranks[indices].tolist(), indices.tolist(), strict=True)
        rows = [StandingsRow(rank or None, self.entries[each]) for rank, each in pairs]
        return rows if isinstance(index, slice) else rows[0]


def _build_columns(entries: Sequence[StandingsEntry], metric: Metric) -> np.ndarray:
    """An unranked entry may have no score."""
    name, sign = metric.name, metric.sign
    rows = [(entry.owner_key, entry.run_id, sign * entry.scores.get(name, np.nan)) for entry in entries]
    return np.array(rows, _COLUMNS)
