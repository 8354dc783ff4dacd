"""Template variables of the results pages, shared by the site and the static archive."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from leaderboard.core.pagination import Pagination
from leaderboard.policy.viewer import Viewer
from leaderboard.releases.loading import (
    LoadedRelease,
    list_published_releases,
    list_released_phases,
    select_category,
)
from leaderboard.releases.readiness import list_warnings
from leaderboard.releases.release_sets import ReleaseSet, list_final_phases
from leaderboard.web.charts import Axis
from scorer.report.render.breakdown_tables import build_slices_table
from scorer.report.render.ranking_tables import (
    build_method_notes,
    describe_omitted_teams,
    format_system_label,
    format_team_label,
)
from scorer.report.render.systems_table import System, list_systems
from scorer.report.render.task_tables import RANK_CHANGES_NOTE, build_baselines_table
from scorer.report.render.track_tables import NO_MEAN_NOTE, build_task_winners_table
from scorer.report.results.overall_ranking import (
    compute_overall_ranking,
    describe_overall_ranking,
    has_mixed_directions,
    list_shared_categories,
)
from scorer.report.results.selection import RankChange
from scorer.report.results.task_result import TaskResult
from scorer.report.results.track_ranking import TeamTaskScores, list_team_task_scores
from scorer.stats.comparison import Comparison, RankedRun

_SLOPE_CHART_TEAM_COUNT = 10


@dataclass(frozen=True)
class TableQuery:
    """The search text and the page of a results table."""

    search: str = ""
    page: int = 1
    per_page: int = 50

    def select_page[T](self, rows: Sequence[T], get_text: Callable[[T], str]) -> tuple[list[T], Pagination]:
        matches = [row for row in rows if self.search.strip().casefold() in get_text(row).casefold()]
        pagination = Pagination(len(matches), self.page, self.per_page)
        return matches[pagination.item_slice], pagination


def build_navigation_context(db: Session, viewer: Viewer, loaded: LoadedRelease) -> dict[str, Any]:
    """Return the variables of releases/base.html. A task's page overrides `result`."""
    return {
        "loaded": loaded,
        "result": None,
        "track": None,
        "category": "",
        "categories": [],
        "preview_warnings": [] if loaded.release.published_at else list_warnings(db, loaded.release.phase),
        "releases": list_published_releases(db, loaded.release.phase),
        "phases": list_released_phases(viewer),
        "spans_phases": len(list_final_phases(viewer)) > 1,
    }


def select_ranking_rows(
    loaded: LoadedRelease, comparison: Comparison, query: TableQuery
) -> tuple[list[RankedRun], Pagination]:
    def get_text(run: RankedRun) -> str:
        return f"{format_team_label(run, loaded.names)}\n{loaded.names.get_run_name(run.name)}"

    return query.select_page(comparison.runs, get_text)


def build_ranking_context(loaded: LoadedRelease, ranking: TaskResult) -> dict[str, Any]:
    """Return the variables of every page of one task or track."""
    return {
        "result": ranking,
        "track": loaded.find_track(ranking),
        "category": ranking.category,
        "categories": list(loaded.get_result(ranking.name).categories),
    }


def build_task_context(
    loaded: LoadedRelease, result: TaskResult, all_runs: bool, query: TableQuery
) -> dict[str, Any]:
    """`result` is the ranking of one category, or of all teams."""
    comparison, names = result.all_runs if all_runs else result.by_team, loaded.names
    rows, pagination = select_ranking_rows(loaded, comparison, query)
    official = list(result.best_runs.values())
    baseline = next(iter(result.baselines), None)
    axis = Axis.from_scores((bound for run in rows for bound in run.interval), result.metric_info.bounds)
    is_baseline_on_axis = baseline and axis.first <= baseline.score / axis.step <= axis.last
    teams = [result.team_by_run.get(run.name, "") for run in rows]
    if pagination.item_slice.stop >= pagination.item_count and not query.search:
        teams += result.teams[len(official) :]  # those without a mean follow the last page
    return build_ranking_context(loaded, result) | {
        "comparison": comparison,
        "all_runs": all_runs,
        "query": query,
        "rows": rows,
        "pagination": pagination,
        "axis": axis,
        "reference_baseline": baseline if is_baseline_on_axis else None,
        "leaders": official[:3],
        "winners": [run for run in official if run.rank == 1],
        "tied_runs": [run for run in official if run.rank != 1 and run.indistinguishable_from_best],
        "rank_changes": {change.team: change for change in result.rank_changes},
        "slope_chart": _select_slope_chart_teams(result.rank_changes),
        "baselines_table": build_baselines_table(result, names),
        "slices_table": build_slices_table(result.by_team, names),
        "winners_table": build_task_winners_table(result, names),
        "systems": _select_systems(loaded, result, teams),
        "omitted_teams": describe_omitted_teams(result, names),
        "notes": [result.rule.description, *build_method_notes(comparison)],
        "rank_changes_note": RANK_CHANGES_NOTE,
        "has_untested_runs": len(comparison.p_values) < len(comparison.runs),
    }


def build_team_tasks_context(loaded: LoadedRelease, track: TaskResult, query: TableQuery) -> dict[str, Any]:
    def get_label(row: TeamTaskScores) -> str:
        return format_system_label(row.run, loaded.names) if row.run else loaded.names.get_team_name(row.team)

    rows, pagination = query.select_page(list_team_task_scores(track), get_label)
    values = {
        "rows": rows,
        "pagination": pagination,
        "query": query,
        "all_runs": None,
        "no_mean_note": NO_MEAN_NOTE,
    }
    return build_ranking_context(loaded, track) | values


def _select_systems(
    loaded: LoadedRelease, result: TaskResult, teams: Sequence[str]
) -> dict[str, list[System]]:
    """Map each of `teams` that wrote anything to its described runs. Baselines are last, as `""`."""
    systems = list_systems(loaded.get_result(result.name), loaded.names)
    return {
        team: [run for run in systems[team] if not team or result.category in ("", run.category)]
        for team in [*filter(None, teams), ""]
        if systems[team] or loaded.names.team_descriptions.get(team)
    }


def _select_slope_chart_teams(changes: Sequence[RankChange]) -> tuple[list[RankChange], list[RankChange]]:
    """Return the top teams of either part, in public order and in private order."""
    by_public = sorted(changes, key=lambda change: change.public_rank)
    selected = {*changes[:_SLOPE_CHART_TEAM_COUNT], *by_public[:3]}
    return [row for row in by_public if row in selected], [row for row in changes if row in selected]


def build_overall_context(release_set: ReleaseSet, query: TableQuery, category: str = "") -> dict[str, Any]:
    categories, names = list_shared_categories(release_set.results), release_set.names
    select_category(dict.fromkeys(categories), category)
    results = [result.rankings[category] for result in release_set.results]
    rows, pagination = query.select_page(
        compute_overall_ranking(results), lambda row: names.get_team_name(row.team)
    )
    return {
        "release_set": release_set,
        "results": results,
        "category": category,
        "categories": categories,
        "team_names": names.teams,
        "rows": rows,
        "pagination": pagination,
        "query": query,
        "rule": describe_overall_ranking(results),
        "is_mean_rank": has_mixed_directions(results),
    }
