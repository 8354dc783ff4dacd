"""A track's teams by its tasks: the ranking on the mean, followed by the teams that have no mean."""

from dataclasses import dataclass

from scorer.report.results.task_result import TaskResult
from scorer.stats.comparison import RankedRun


@dataclass(frozen=True)
class TeamTaskScores:
    """`scores` and `ranks` are in the order of the tasks, and None for a skipped task."""

    team: str  # empty for a baseline
    run: RankedRun | None  # its row in the ranking on the mean; None if the team skipped a task
    scores: tuple[float | None, ...]
    ranks: tuple[int | None, ...]


def list_team_task_scores(track: TaskResult) -> list[TeamTaskScores]:
    """Teams without a mean are ordered by how many tasks they entered, then by their ranks in those."""

    def build_row(team: str, run: RankedRun | None) -> TeamTaskScores:
        if run and run.baseline:
            scores = (
                run.scores.tasks[name].values[metric.name] for name, metric in track.task_metrics.items()
            )
            return TeamTaskScores("", run, tuple(scores), (None,) * len(track.tasks))
        cells = [task.best_runs.get(team) for task in track.tasks]
        ranks = tuple(cell.rank if cell else None for cell in cells)
        return TeamTaskScores(team, run, tuple(cell.score if cell else None for cell in cells), ranks)

    rows = [build_row(track.team_by_run.get(run.name, ""), run) for run in track.by_team.runs]
    others = [build_row(team, None) for team in track.teams if team not in track.best_runs]
    return rows + sorted(
        others, key=lambda row: (row.ranks.count(None), sum(filter(None, row.ranks)), row.team)
    )
