"""Resolve the name of a task or track to its competition, and reject an ambiguous name."""

from leaderboard.client.connection import Json
from leaderboard.client.sanitizing import sanitize_text
from scorer.errors import InputError
from scorer.messages import format_list


def get_competition(competitions: list[Json], slug: str) -> Json:
    for competition in competitions:
        if competition["slug"] == slug:
            return competition
    names = format_list(competition["slug"] for competition in competitions) or "none"
    raise InputError(sanitize_text(f"There is no competition {slug!r}. The site has: {names}."))


def resolve_competition(competitions: list[Json]) -> str:
    """Return the slug of the only competition in which you have a team."""
    slugs = [competition["slug"] for competition in competitions if competition["team"]]
    if len(slugs) != 1:
        message = f"Name a competition with --competition: {format_list(slugs)}."
        raise InputError(
            sanitize_text(message) if slugs else "You have no team. Create or join one on the site."
        )
    return slugs[0]


def _list_names(competition: Json, includes_track_tasks: bool) -> list[str]:
    tracks = competition.get("tracks", {})
    excluded = () if includes_track_tasks else {slug for slugs in tracks.values() for slug in slugs}
    return [*tracks, *(slug for slug in competition["tasks"] if slug not in excluded)]


def resolve_task(competitions: list[Json], competition: str | None, task: str | None) -> tuple[str, str]:
    """Return the competition's and the task's slugs. Competitions in which you have a team take priority."""
    if competition:
        competitions = [get_competition(competitions, competition)]
    candidates = [(entry, name) for entry in competitions for name in _list_names(entry, bool(task))]
    matches = [(entry, name) for entry, name in candidates if not task or name == task.lower()]
    matches = [(entry, name) for entry, name in matches if entry["team"]] or matches
    if len(matches) == 1:
        return matches[0][0]["slug"], matches[0][1]
    if matches and task:
        names = format_list(entry["slug"] for entry, _ in matches)
        message = f"{names} each have a task {task}. Name one with --competition."
    elif matches:
        message = f"Name a task with --task: {format_list(dict.fromkeys(name for _, name in matches))}."
    elif candidates:
        names = format_list(dict.fromkeys(name for _, name in candidates))
        message = f"There is no task {task!r}. The tasks: {names}."
    else:
        message = "There are no tasks yet."
    raise InputError(sanitize_text(message))
