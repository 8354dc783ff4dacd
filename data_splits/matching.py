"""Match one list of texts against another, by exact and near-duplicate search.

matches = match_texts(test_texts, published_texts)
matches.indices, matches.is_compromising()
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from data_splits.duplicates.index import DuplicateIndex, find_duplicates
from data_splits.hashing import Indices, Mask
from data_splits.options import DEFAULT_SIMILARITY

# Different authors write "thanks" or "so true, well said" independently: only longer matches are copies.
_MIN_DISTINCTIVE_EXACT_LENGTH = 16
_MIN_DISTINCTIVE_NEAR_LENGTH = 25
_COMPROMISING_SHARE = 0.02
_COMPROMISING_CLASS_SHARE = 0.1
_SHORT_TEXT_MARGIN = 0.05
_MIN_COMPROMISING_COUNT = 3


@dataclass(frozen=True)
class TextMatches:
    """Each array has one entry for each text."""

    indices: Indices  # of a matching candidate, or -1; an exact match is preferred
    exact: Mask  # equal except for white space and Unicode normal form
    distinctive: Mask  # long enough that a match is not a coincidence
    recurrence_rate: float  # the share of the candidates that are short and recur among the candidates

    @property
    def matched(self) -> Mask:
        return self.indices >= 0

    @property
    def near(self) -> Mask:
        return self.matched & ~self.exact

    def keep_only(self, selected: Mask) -> TextMatches:
        """Return the same result with the texts outside `selected` unmatched."""
        return replace(self, indices=np.where(selected, self.indices, -1), exact=self.exact & selected)

    def is_compromising(self, scored: Mask | None = None, classes: Indices | None = None) -> bool:
        """Whether looking up the matched texts would move a ranking.

        `scored` selects the texts that count (default: all). `classes` holds their gold class indices.
        """
        scored = np.ones(len(self.indices), bool) if scored is None else scored
        leaked = self.matched & scored
        certain = leaked & self.distinctive
        short_text_share = min(0.5, 2 * self.recurrence_rate + _SHORT_TEXT_MARGIN)
        checks = [
            (certain.sum(), _COMPROMISING_SHARE * scored.sum()),
            (leaked.sum(), short_text_share * scored.sum()),
        ]
        if classes is not None:
            limits = _COMPROMISING_CLASS_SHARE * np.bincount(classes[scored])
            checks += zip(np.bincount(classes[certain]), limits, strict=False)
        return any(count >= max(_MIN_COMPROMISING_COUNT, limit) for count, limit in checks)


def match_texts(
    texts: Sequence[str], candidates: Sequence[str], *, similarity: float = DEFAULT_SIMILARITY
) -> TextMatches:
    """Find for each of `texts` a copy among `candidates`. An empty text matches nothing."""
    duplicates = find_duplicates([*texts, *candidates], similarity)
    matches = match_rows(duplicates, np.arange(len(texts)), np.arange(len(candidates)) + len(texts))
    return replace(matches, indices=np.where(matches.matched, matches.indices - len(texts), -1))


def match_rows(duplicates: DuplicateIndex, rows: Indices, candidate_rows: Indices) -> TextMatches:
    """As `match_texts`, for texts that were searched already. The resulting indices are rows."""
    exact = duplicates.find_exact_copies(rows, candidate_rows) >= 0
    min_length = np.where(exact, _MIN_DISTINCTIVE_EXACT_LENGTH, _MIN_DISTINCTIVE_NEAR_LENGTH)
    clusters = duplicates.clusters[candidate_rows]
    is_short = duplicates.lengths[candidate_rows] < _MIN_DISTINCTIVE_NEAR_LENGTH
    recurring_count = int((is_short & (np.bincount(clusters)[clusters] > 1)).sum())
    return TextMatches(
        duplicates.find_copies(rows, candidate_rows),
        exact,
        duplicates.lengths[rows] >= min_length,
        recurring_count / max(len(candidate_rows), 1),
    )
