"""The results pages and their downloads. A URL with a release's number always shows that release."""

from typing import Any

from flask import Response, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.utils import secure_filename

from leaderboard.core.errors import NotFound
from leaderboard.models import Release
from leaderboard.releases import downloads, loading, page_context, release_sets, run_pairs
from leaderboard.releases.release_sets import ReleaseSet
from leaderboard.web.context import build_absolute_url, get_db, get_viewer
from leaderboard.web.responses import render_page, send_attachment
from leaderboard.web.routing import create_competition_blueprint
from scorer.report.render.table import format_gain
from scorer.report.results.task_result import TaskResult, flatten_results

blueprint = create_competition_blueprint("results")

RELEASE_PATH = "/results/<phase>/<id:number>"
TASK_PATH = f"{RELEASE_PATH}/tasks/<task>"


def build_release_url(endpoint: str, release: Release | None = None, **values: Any) -> str:
    if release:
        values |= {"phase": release.phase.slug, "number": release.number}
    return url_for(endpoint, **{name: value for name, value in values.items() if value != ""})


def load_requested_release(phase: str, number: int | None) -> loading.LoadedRelease:
    return loading.load_release(get_db(), get_viewer(), get_viewer().get_phase(phase), number)


def _parse_table_query() -> page_context.TableQuery:
    return page_context.TableQuery(request.args.get("q", ""), request.args.get("page", 1, type=int))


def _get_category() -> str:
    return request.args.get("category", "")


def _load_track_ranking(phase: str, number: int, task: str) -> tuple[loading.LoadedRelease, TaskResult]:
    loaded = load_requested_release(phase, number)
    if not (ranking := loaded.get_ranking(task, _get_category())).tasks:
        raise NotFound(f"{ranking.title} is a task, not a track.")
    return loaded, ranking


def _render_results_page(template: str, **values: Any) -> Response:
    """Add the variables in which the site differs from the static archive."""
    team = get_viewer().team
    values |= {"layout": "base.html", "is_archive": False, "own_team": team and str(team.id)}
    return render_page(f"releases/{template}.html", build_link=build_release_url, **values)


def _render_release_page(template: str, loaded: loading.LoadedRelease, **values: Any) -> Response:
    navigation = page_context.build_navigation_context(get_db(), get_viewer(), loaded)
    return _render_results_page(template, **navigation | values)


@blueprint.get("/results")
@blueprint.get("/results/<phase>")
def show_newest_release(phase: str | None = None) -> ResponseReturnValue:
    phases = [get_viewer().get_phase(phase)] if phase else get_viewer().competition.phases
    released_phases = [each for each in loading.list_released_phases(get_viewer()) if each in phases]
    if not released_phases:
        return render_page("releases/unreleased.html", phases=phases)
    loaded = load_requested_release(released_phases[-1].slug, None)
    tasks = [result.name for result in flatten_results(loaded.results)]
    task = request.args["task"] if request.args.get("task") in tasks else tasks[0]
    return redirect(build_release_url(".show_task", loaded.release, task=task))


@blueprint.get(RELEASE_PATH)
@blueprint.get(TASK_PATH)
def show_task(phase: str, number: int, task: str | None = None) -> ResponseReturnValue:
    loaded, all_runs = load_requested_release(phase, number), request.args.get("runs") == "all"
    result = loaded.get_ranking(task, _get_category())
    values = page_context.build_task_context(loaded, result, all_runs, _parse_table_query())
    values["is_gold_visible"] = loaded.is_gold_visible(get_viewer(), result)
    values["citation_url"] = build_absolute_url(".show_task", phase=phase, number=number, task=result.name)
    return _render_release_page("task", loaded, **values)


@blueprint.get(f"{RELEASE_PATH}/overall")
def show_overall(phase: str, number: int) -> ResponseReturnValue:
    loaded = load_requested_release(phase, number)
    values = page_context.build_overall_context(ReleaseSet([loaded]), _parse_table_query(), _get_category())
    return _render_release_page("overall", loaded, **values)


@blueprint.get("/overall")
def show_all_phases() -> ResponseReturnValue:
    release_set = release_sets.load_final_releases(get_db(), get_viewer())
    values = page_context.build_overall_context(release_set, _parse_table_query(), _get_category())
    return _render_results_page("across_phases", **values)


@blueprint.get("/overall/kit.zip")
def download_all_phases_kit() -> ResponseReturnValue:
    content = downloads.build_kit_zip(get_db(), release_sets.load_final_releases(get_db(), get_viewer()))
    return send_attachment(content, f"{get_viewer().competition.slug}-paper-kit.zip")


@blueprint.get(f"{RELEASE_PATH}/changes")
def show_changes(phase: str, number: int) -> ResponseReturnValue:
    return _render_release_page("changes", load_requested_release(phase, number))


@blueprint.get(f"{TASK_PATH}/compare")
def compare_runs(phase: str, number: int, task: str) -> ResponseReturnValue:
    loaded = load_requested_release(phase, number)
    result, keys = loaded.get_result(task), (request.args.get("a", ""), request.args.get("b", ""))
    pair = run_pairs.compare_run_pair(get_db(), get_viewer(), loaded, result, keys)
    return _render_release_page(
        "compare", loaded, result=result, track=loaded.find_track(result), pair=pair, format_gain=format_gain
    )


@blueprint.get(f"{RELEASE_PATH}/kit.zip")
def download_kit(phase: str, number: int) -> ResponseReturnValue:
    content = downloads.build_kit_zip(get_db(), ReleaseSet([load_requested_release(phase, number)]))
    return send_attachment(content, f"{get_viewer().competition.slug}-{phase}-{number}-paper-kit.zip")


@blueprint.get(f"{TASK_PATH}/ranking.csv")
def download_ranking(phase: str, number: int, task: str) -> ResponseReturnValue:
    loaded, all_runs = load_requested_release(phase, number), request.args.get("runs") == "all"
    content = downloads.build_ranking_csv(loaded, loaded.get_ranking(task, _get_category()), all_runs)
    name = "-".join(filter(None, [task, phase, str(number), secure_filename(_get_category())]))
    return send_attachment(content, f"{name}-{'run-' * all_runs}ranking.csv")


@blueprint.get(f"{TASK_PATH}/teams")
def show_team_tasks(phase: str, number: int, task: str) -> ResponseReturnValue:
    loaded, ranking = _load_track_ranking(phase, number, task)
    values = page_context.build_team_tasks_context(loaded, ranking, _parse_table_query())
    return _render_release_page("team_tasks", loaded, **values)


@blueprint.get(f"{TASK_PATH}/teams.csv")
def download_team_tasks(phase: str, number: int, task: str) -> ResponseReturnValue:
    content = downloads.build_team_tasks_csv(*_load_track_ranking(phase, number, task))
    return send_attachment(content, f"{task}-{phase}-{number}-teams.csv")


@blueprint.get(f"{TASK_PATH}/gold.csv")
def download_gold_csv(phase: str, number: int, task: str) -> ResponseReturnValue:
    loaded = load_requested_release(phase, number)
    content = downloads.build_gold_csv(get_db(), get_viewer(), loaded, loaded.get_result(task))
    return send_attachment(content, f"{task}-gold-{number}.csv")


@blueprint.get(f"{TASK_PATH}/gold.zip")
def download_gold_zip(phase: str, number: int, task: str) -> ResponseReturnValue:
    loaded = load_requested_release(phase, number)
    content = downloads.build_gold_zip(get_db(), get_viewer(), loaded, loaded.get_result(task))
    return send_attachment(content, f"{task}-gold-{number}.zip")
