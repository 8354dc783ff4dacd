"""Rank scores and select each team's best run, with one definition of a tie.

compute_ranks([0.9, 0.8, 0.8, 0.7]) == [1, 2, 2, 4]
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

# Equal scores reached by different sums differ by about 1e-16. One changed prediction among a
# million items moves a score by about 1e-6.
TIE_TOLERANCE = 1e-12


def compute_ranks(values: Sequence[float], *, higher_is_better: bool = True) -> list[int]:
    """Return standard competition ranks: the best value is 1, and ties share a rank (1, 2, 2, 4)."""
    return compute_rank_array(np.array(values, np.float64) * (1 if higher_is_better else -1)).tolist()


def compute_rank_array(signed: np.ndarray) -> np.ndarray:
    """Return `compute_ranks` for values of which a higher one is better."""
    if np.isnan(signed).any():
        raise ValueError("values must not contain NaN")
    order = np.argsort(-signed)
    ordered, positions = signed[order], np.arange(1, len(signed) + 1)
    with np.errstate(invalid="ignore"):  # the difference of equal infinities
        positions[1:] *= _exceeds(ordered[:-1], ordered[1:])
    ranks = np.empty_like(positions)
    ranks[order] = np.maximum.accumulate(positions)
    return ranks


def select_best_runs[Run](
    runs: Iterable[Run], get_team: Callable[[Run], Hashable], get_score: Callable[[Run], float]
) -> list[Run]:
    """Return each team's highest-scoring run. Among tied runs, the first in `runs` wins.

    For a metric in either direction, `get_score` returns `metric.sign * score`.
    """
    best_runs: dict[Hashable, Run] = {}
    for run in runs:
        team = get_team(run)
        if _exceeds(get_score(run), get_score(best_runs.setdefault(team, run))):
            best_runs[team] = run
    return list(best_runs.values())


def _exceeds(first: Any, second: Any) -> Any:
    """Compare two floats, or two arrays elementwise."""
    # Above 1 the tolerance is relative, since rounding errors grow with the value.
    difference = first - second
    return (difference > TIE_TOLERANCE) & (difference > TIE_TOLERANCE * abs(second))
