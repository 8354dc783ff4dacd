"""API operations on released results."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from leaderboard.core.errors import NotFound
from leaderboard.policy.schedule import list_phases
from leaderboard.releases import downloads, loading, page_context
from leaderboard.web.api.operations import ApiBlueprint, Attachment, RequestSchema, ResponseSchema
from leaderboard.web.api.queries import PageQuery, PageSchema
from leaderboard.web.context import get_db, get_viewer
from scorer.report.inputs import Names
from scorer.report.render.ranking_tables import format_team_label
from scorer.report.results.task_result import TaskResult
from scorer.report.results.track_ranking import list_team_task_scores

blueprint = ApiBlueprint("results")

RESULTS_PATH = "/competitions/<competition>/tasks/<task>/results"


class ReleaseQuery(RequestSchema):
    phase: str = ""
    """By default the task's last phase that has results."""
    release: int | None = Field(None, ge=1)
    """By default the newest. An organizer may request a preview by its number."""


class ResultsQuery(PageQuery, ReleaseQuery):
    runs: Literal["best", "all"] = "best"
    """Each team's official run, by the phase's ranked-run rule, or every run that counts."""
    category: str = ""
    """Rank only this one of `categories`. By default all teams."""
    q: str = ""
    """Only rows whose team or run has this text in its name."""


class ResultRowSchema(ResponseSchema):
    rank: int | None
    """Equal scores share a rank. A baseline has none."""
    rank_interval: list[int] | None
    """The best and the worst rank that the tests allow. Null if the table has untested runs."""
    team: str
    run: str
    is_baseline: bool
    score: float
    interval: list[float]
    """The lower and upper bounds of the score's 95% interval."""
    p_value_vs_best: float | None
    """Null for a run that is not tested: only each team's official run and the baselines are."""
    indistinguishable_from_best: bool
    scores: dict[str, float]
    """Every metric, unrounded. A track has only its mean."""
    task_scores: dict[str, float]
    """For a track, the official score in each of `tasks`."""
    slice_scores: dict[str, float]
    """The official metric on each slice."""
    answers: dict[str, str]
    """The answers that are for publication, by the question's label."""


class PartialTeamSchema(ResponseSchema):
    team: str
    task_scores: dict[str, float]
    """The official score in each task that the team entered."""


class ResultsSchema(ResponseSchema):
    competition: str
    task: str
    phase: str
    release: int
    shown_at: datetime | None
    """Null for a preview."""
    releases: list[int]
    """The numbers of the phase's public releases. The last one is official."""
    note: str
    moved: str
    """For a correction, what changed since the release before."""
    notices: list[str]
    """Notices on this ranking, such as the reason for each override of an exposure check."""
    metric: str
    higher_is_better: bool
    rule: str
    """Which run ranks a team, in words. Empty for a release of Podium 0.1."""
    category: str | None
    categories: list[str]
    track: str | None
    """The track that `task` is, or is a task of."""
    tasks: list[str]
    """For a track, its tasks. Each has its own results."""
    teams_without_mean: list[PartialTeamSchema]
    """For a track, the teams that skipped a task. They are not among `rows`."""
    unanswered_teams: list[str]
    """The teams that are not ranked, because they did not answer required questions."""
    part: Literal["all", "private"]
    signature: str
    rows: list[ResultRowSchema]
    page: PageSchema


def _load_requested_release(task: str, query: ReleaseQuery) -> loading.LoadedRelease:
    task_row = get_viewer().get_task_or_track(task)
    phases = [phase for phase in loading.list_released_phases(get_viewer()) if phase in list_phases(task_row)]
    if not query.phase and not phases:
        raise NotFound(f"No results of {task_row.title} have been released yet.")
    phase = get_viewer().get_phase(query.phase, task_row) if query.phase else phases[-1]
    return loading.load_release(get_db(), get_viewer(), phase, query.release)


def _list_teams_without_mean(track: TaskResult, names: Names) -> list[PartialTeamSchema]:
    return [
        PartialTeamSchema(
            team=names.get_team_name(row.team),
            task_scores={
                task.name: score
                for task, score in zip(track.tasks, row.scores, strict=True)
                if score is not None
            },
        )
        for row in list_team_task_scores(track)
        if row.run is None
    ]


@blueprint.operation(f"GET {RESULTS_PATH}")
def show_results(task: str, query: ResultsQuery) -> ResultsSchema:
    """The official results of a task or track

    A release's scores never change. Names are the current ones, masked for anonymous and withdrawn teams.
    """
    loaded = _load_requested_release(task, query)
    release, result, names = loaded.release, loaded.get_ranking(task, query.category), loaded.names
    comparison = result.all_runs if query.runs == "all" else result.by_team
    table_query = page_context.TableQuery(query.q, query.page, query.per_page)
    runs, pagination = page_context.select_ranking_rows(loaded, comparison, table_query)
    rows = [
        ResultRowSchema.from_attributes(
            run,
            team=format_team_label(run, names),
            run=names.get_run_name(run.name),
            is_baseline=run.baseline,
            scores=dict(run.scores.values),
            task_scores={
                task.name: run.scores.tasks[task.name_in_track].values[task.metric] for task in result.tasks
            },
            slice_scores={
                name: scores.values[result.metric]
                for name, scores in run.scores.slices.items()
                if result.metric in scores.values
            },
            answers=dict(names.get_answers(run.name)) if run.p_value_vs_best is not None else {},
        )
        for run in runs
    ]
    track = loaded.find_track(result)
    return ResultsSchema(
        competition=get_viewer().competition.slug,
        task=task,
        phase=release.phase.slug,
        release=release.number,
        shown_at=release.published_at,
        releases=[published.number for published in loading.list_published_releases(get_db(), release.phase)],
        note=loaded.note,
        moved=loaded.change_summary,
        notices=list(result.notes),
        metric=result.metric,
        higher_is_better=result.metric_info.higher_is_better,
        rule=result.rule.description,
        category=result.category or None,
        categories=list(filter(None, loaded.get_result(task).categories)),
        track=track.name if track else None,
        tasks=[each.name for each in result.tasks],
        teams_without_mean=_list_teams_without_mean(result, names),
        unanswered_teams=list(map(names.get_team_name, result.omitted_teams)),
        part="private" if result.part else "all",
        signature=comparison.signature,
        rows=rows,
        page=PageSchema.from_pagination(pagination),
    )


@blueprint.operation(f"GET {RESULTS_PATH}/gold", requires_token=True, error_statuses=[403])
def download_gold(task: str, query: ReleaseQuery) -> Attachment:
    """The gold labels of a release, as a task or track zip for `scorer`

    For teams that have accepted the data agreement, once the organizers have released the labels.
    """
    loaded = _load_requested_release(task, query)
    content = downloads.build_gold_zip(get_db(), get_viewer(), loaded, loaded.get_result(task))
    return Attachment(content, f"{task}-gold-{loaded.release.number}.zip")
