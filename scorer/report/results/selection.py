"""Select the run that ranks each team, among all teams and within each category."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scorer.errors import prefix_errors
from scorer.report.inputs import Entry, ReportData
from scorer.stats.comparison import Comparison, extend_ranking, select_runs
from scorer.stats.evaluation import UndefinedMetricError
from scorer.stats.ranking import compute_ranks, select_best_runs


@dataclass(frozen=True)
class RankingRule:
    """How the official runs were selected. Captions say "each team's `run_noun`"."""

    run_noun: str = "best run"
    description: str = ""  # sentences for the method


@dataclass(frozen=True)
class CategoryRuns:
    """The keys of the teams' runs in one ranking. Baselines are in every ranking."""

    official: tuple[str, ...]
    counted: tuple[str, ...]

    def select_rankings(self, tested: Comparison, all_runs: Comparison) -> tuple[Comparison, Comparison]:
        """Return the ranking of the official runs, and that of the counted ones."""
        by_team = select_runs(tested, set(self.official))
        others = [all_runs[key] for key in set(self.counted).difference(self.official)]
        intervals = {run.name: run.interval for run in others}
        return by_team, extend_ranking(by_team, {run.name: run.scores for run in others}, intervals)


@dataclass(frozen=True)
class RankChange:
    """A team's score and rank on each part."""

    team: str
    public_score: float
    public_rank: int
    private_score: float
    private_rank: int

    @property
    def ranks_gained(self) -> int:
        return self.public_rank - self.private_rank


def select_best_entries(task: ReportData, entries: Sequence[Entry]) -> list[Entry]:
    """Return each team's best run, followed by the baselines.

    A tie goes to the first run with `is_preferred`, then to the first in a fixed order of the predictions, so
    that the order and names of the files passed to `scorer compare` cannot change the selection.
    """

    def get_tie_break_key(entry: Entry) -> tuple[bytes, str]:
        return task.get_sort_key(entry.predictions), entry.key

    runs = [entry for entry in entries if not entry.is_baseline]
    candidates = [run for run in runs if run.is_preferred]
    candidates += sorted((run for run in runs if not run.is_preferred), key=get_tie_break_key)
    if len({run.team for run in runs}) < len(runs):
        candidates = [entry for entry, _ in _score_best_entries(task, candidates).values()]
    return [*candidates, *(entry for entry in entries if entry.is_baseline)]


def select_tested_entries(
    task: ReportData, entries: Sequence[Entry]
) -> tuple[list[Entry], dict[str, CategoryRuns]]:
    """Return the one family of tested runs, and the runs of each ranking if there are categories.

    The ranking of all teams has the key "". The categories follow in alphabetical order.
    """
    runs = [entry for entry in entries if not entry.is_baseline]
    names = sorted({run.category for run in runs} - {""})
    if not names:
        return select_best_entries(task, entries), {}
    groups = {"": [run for run in runs if not run.is_category_only]}
    groups |= {name: [run for run in runs if run.category == name] for name in names}
    rankings = {
        name: CategoryRuns(_sort_keys(select_best_entries(task, group)), _sort_keys(group))
        for name, group in groups.items()
    }
    tested_keys = {key for ranking in rankings.values() for key in ranking.official}
    return [entry for entry in entries if entry.is_baseline or entry.key in tested_keys], rankings


def compute_rank_changes(task: ReportData, entries: Sequence[Entry]) -> tuple[RankChange, ...]:
    """Compare the rankings of all teams on the public and the private part."""
    # A result on the public part must not depend on private labels.
    if task.part == "public" or not (task.has_part("public") and task.has_part("private")):
        return ()
    runs = [entry for entry in entries if not entry.is_baseline]
    listed_teams = {run.team for run in runs if run.is_on_public_board}
    public_runs = [run for run in runs if run.is_on_public_board or run.team not in listed_teams]
    private_runs = [run for run in runs if run.is_counted and not run.is_category_only]
    try:
        public = _score_best_entries(task.select_part("public"), public_runs)
        private = _score_best_entries(task.select_part("private"), private_runs)
    except UndefinedMetricError:
        return ()
    columns: list[Sequence[float]] = []
    for best in (public, private):
        scores = [best[team][1] for team in private]
        columns += [scores, compute_ranks(scores, higher_is_better=task.evaluator.metric.higher_is_better)]
    changes = map(RankChange, private, *columns, strict=True)
    return tuple(sorted(changes, key=lambda change: (change.private_rank, change.public_rank, change.team)))


def _sort_keys(entries: Sequence[Entry]) -> tuple[str, ...]:
    return tuple(sorted(entry.key for entry in entries))


def _score_best_entries(task: ReportData, entries: Sequence[Entry]) -> Mapping[str, tuple[Entry, float]]:
    """Map each team to its best entry and that entry's score."""
    metric = task.evaluator.metric
    scored = []
    for entry in entries:
        with prefix_errors(entry.key):
            scored.append((entry, task.compute_official_score(entry)))
    best = select_best_runs(scored, lambda run: run[0].team, lambda run: metric.sign * run[1])
    return {run[0].team: run for run in best}
