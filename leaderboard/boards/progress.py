"""Chart the teams' scores over time, from the standings that the viewer may see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from operator import attrgetter

from sqlalchemy.orm import Session

from leaderboard.boards.service import BoardQuery, get_display_names, get_visible_standings
from leaderboard.core import clock
from leaderboard.models import Part, Phase, RankedRun
from leaderboard.policy import visibility
from leaderboard.policy.schedule import TaskOrTrack
from leaderboard.policy.viewer import Viewer
from leaderboard.runs.ranking import StandingsEntry
from leaderboard.web.charts import Axis

MAX_SERIES_COUNT = 6


@dataclass(frozen=True)
class ScorePoint:
    received_at: datetime
    score: float
    team: str
    run: str


@dataclass(frozen=True)
class TeamSeries:
    rank: int | None
    points: Sequence[ScorePoint]
    is_own: bool


@dataclass(frozen=True)
class ProgressChart:
    part: Part
    series: Sequence[TeamSeries]  # the leading teams, and the viewer's own
    records: Sequence[ScorePoint]  # each run that beat all earlier runs
    baseline: ScorePoint | None
    start: datetime
    end: datetime
    axis: Axis

    def get_x(self, timestamp: datetime) -> float:
        return round(100 * (timestamp - self.start) / (self.end - self.start), 2)

    def get_y(self, score: float) -> float:
        return round(100 - self.axis.to_percent(score), 2)

    def build_path(self, series: TeamSeries) -> str:
        """A step line, with a gap while the score is beyond the axis."""
        x_values, path = [self.get_x(point.received_at) for point in series.points], ""
        for point, (x, next_x) in zip(series.points, pairwise([*x_values, 100]), strict=True):
            y = self.get_y(point.score)
            path += f"V{y}" if path else f"M{x},{y}"
            path += f"M{next_x},{y}" if self.axis.is_beyond(point.score) else f"H{next_x}"
        return path


def build_progress_chart(
    db: Session, viewer: Viewer, phase: Phase, subject: TaskOrTrack, category: str | None = None
) -> ProgressChart | None:
    """Return None if the viewer may not see any team's score."""
    # The private part has only the runs that count, so a live phase is charted on the public part.
    is_live = Part.PUBLIC in visibility.get_score_visibility(viewer, phase, subject).parts
    _, standings = get_visible_standings(
        db, viewer, phase, subject, BoardQuery(part=Part.PUBLIC if is_live else None, category=category)
    )
    if standings is None or not any(row.rank for row in standings.by_team):
        return None
    entries = sorted((entry for entry in standings.entries if entry.team_id), key=attrgetter("received_at"))
    metric = standings.metric

    def list_points(entries: Iterable[StandingsEntry], *, only_improvements: bool = True) -> list[ScorePoint]:
        points: list[ScorePoint] = []
        for entry in entries:
            score = entry.scores[metric.name]
            if not points or not only_improvements or metric.sign * (score - points[-1].score) > 0:
                points.append(ScorePoint(entry.received_at, score, *get_display_names(viewer, entry)))
        return points

    baseline_points = list_points(row.entry for row in standings.by_team if not row.rank)[:1]
    all_series, scores = [], [point.score for point in baseline_points]
    for index, (rank, best) in enumerate(row for row in standings.by_team if row.rank):
        is_own = viewer.team is not None and viewer.team.id == best.team_id
        if index < MAX_SERIES_COUNT or is_own:
            team_entries = (entry for entry in entries if entry.team_id == best.team_id)
            points = list_points(team_entries, only_improvements=phase.ranked_run is not RankedRun.LAST)
            all_series.append(TeamSeries(rank, points, is_own))
            scores += [point.score for point in points]
    start = min(phase.opens_at, entries[0].received_at)
    end = min(clock.now(), phase.closes_at or clock.now())
    end = max(end, entries[-1].received_at, start + timedelta(minutes=1))
    baseline, axis = next(iter(baseline_points), None), Axis.from_scores(scores, metric.bounds)
    return ProgressChart(standings.part, all_series, list_points(entries), baseline, start, end, axis)
