"""Export the public pages as static files with relative links.

They are rendered for an anonymous visitor. Email addresses in free text are removed, because an archive
cannot be edited once it has been copied. Names and titles are never rewritten.
"""

import hashlib
import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from flask import render_template
from markupsafe import Markup
from sqlalchemy.orm import Session

from leaderboard.boards.service import BoardQuery, compute_row_intervals, get_board
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Release
from leaderboard.models.competitions import list_entries
from leaderboard.policy.audit_log import log_organizer_action
from leaderboard.policy.viewer import Viewer
from leaderboard.releases import downloads, loading, page_context, release_sets
from leaderboard.releases.loading import LoadedRelease
from leaderboard.releases.redaction import EmailRedactor
from leaderboard.releases.release_sets import ReleaseSet
from leaderboard.web.templating import render_markdown
from scorer.report.results.overall_ranking import list_shared_categories
from scorer.report.results.task_result import TaskResult, flatten_results

STATIC_DIRECTORY = Path(__file__).resolve().parents[1] / "static"
ASSETS = ("site.css", "results.css", "boards.css", "icon.svg")
ALL_ROWS = page_context.TableQuery(per_page=sys.maxsize)
_OPTIONAL_VARIABLES = (
    "page",
    "board",
    "loaded",
    "release_set",
    "own_team",
    "citation_url",
    "is_gold_visible",
)

# For each endpoint, the prefix and the extension of its files in the archive.
_FILE_NAMES = {
    "results.show_task": ("task", "html"),
    "results.show_team_tasks": ("teams", "html"),
    "results.download_team_tasks": ("teams", "csv"),
    "results.show_overall": ("overall", "html"),
    "results.show_changes": ("changes", "html"),
    "results.show_all_phases": ("across_phases", "html"),
    "results.download_ranking": ("table", "csv"),
    "results.download_kit": ("kit", "zip"),
    "results.download_all_phases_kit": ("whole_kit", "zip"),
}


def build_file_name(
    endpoint: str, release: Release | None = None, task: str = "", runs: str | None = None, category: str = ""
) -> str:
    """The archive's counterpart of `build_release_url`. Slugs have no dots, so the names are unique."""
    prefix, extension = _FILE_NAMES[endpoint]
    release_parts = [release.phase.slug, str(release.number)] if release else []
    category_key = category and hashlib.sha256(category.encode()).hexdigest()[:8]
    return ".".join(filter(None, [prefix, *release_parts, task, runs, category_key, extension]))


def export_static_site(db: Session, organizer: Viewer) -> dict[str, bytes]:
    """Requires a Flask application context, for the templates."""
    organizer.require_organizer()
    files = _ArchiveBuilder(db, Viewer(organizer.competition)).build_files()
    with write_transaction(db):
        log_organizer_action(db, organizer, "Exported the static archive")
    return files


class _ArchiveBuilder:
    def __init__(self, db: Session, visitor: Viewer) -> None:
        self.db, self.visitor, self.competition = db, visitor, visitor.competition
        phases = loading.list_released_phases(visitor)
        self.releases = {phase: loading.list_published_releases(db, phase) for phase in phases}
        self.loaded_releases = [
            loading.load_release(db, visitor, phase, release.number)
            for phase in phases
            for release in self.releases[phase]
        ]
        self.boards = {
            f"board.{phase.slug}.{task.slug}.html": (phase, task, board)
            for phase in self.competition.phases
            for task in list_entries(phase.tasks)
            if phase not in phases  # a released phase has its results instead
            and (board := get_board(db, visitor, phase, task, BoardQuery(per_page=None))).rows
        }
        self.redactor = EmailRedactor(self._list_public_names())
        # GitHub Pages serves files unprocessed only if it finds .nojekyll.
        self.files = {name: (STATIC_DIRECTORY / name).read_bytes() for name in ASSETS} | {".nojekyll": b""}

    def build_files(self) -> dict[str, bytes]:
        self._add_page("index.html", "archive/index")
        for page in self.competition.pages:
            self._add_page(f"page.{page.slug}.html", "archive/page", page=page)
        for name, (phase, task, board) in self.boards.items():
            intervals = compute_row_intervals(self.db, board)
            self._add_page(name, "archive/board", phase=phase, task=task, board=board, intervals=intervals)
        if len(release_sets.list_final_phases(self.visitor)) > 1:
            releases = release_sets.load_final_releases(self.db, self.visitor).releases
            release_set = ReleaseSet([self._redact_release(loaded) for loaded in releases])
            for category in list_shared_categories(release_set.results):
                values = page_context.build_overall_context(release_set, ALL_ROWS, category)
                name = build_file_name("results.show_all_phases", category=category)
                self._add_page(name, "releases/across_phases", **values)
            kit = downloads.build_kit_zip(self.db, release_set)
            self.files[build_file_name("results.download_all_phases_kit")] = kit
        for loaded in self.loaded_releases:
            self._add_release(self._redact_release(loaded))
        return self.files

    def _add_release(self, loaded: LoadedRelease) -> None:
        release_set, get_name = ReleaseSet([loaded]), partial(build_file_name, release=loaded.release)
        navigation = page_context.build_navigation_context(self.db, self.visitor, loaded)
        self.files[get_name("results.download_kit")] = downloads.build_kit_zip(self.db, release_set)
        for category in list_shared_categories(loaded.results) if len(loaded.results) > 1 else ():
            values = navigation | page_context.build_overall_context(release_set, ALL_ROWS, category)
            self._add_page(get_name("results.show_overall", category=category), "releases/overall", **values)
        if loaded.release.number > 1:
            self._add_page(get_name("results.show_changes"), "releases/changes", **navigation)
        for task in flatten_results(loaded.results):
            for ranking in task.rankings.values():
                self._add_ranking(loaded, ranking, navigation)

    def _add_ranking(self, loaded: LoadedRelease, ranking: TaskResult, navigation: dict[str, Any]) -> None:
        get_name = partial(
            build_file_name, release=loaded.release, task=ranking.name, category=ranking.category
        )
        for runs in (None, "all"):
            values = navigation | page_context.build_task_context(loaded, ranking, bool(runs), ALL_ROWS)
            self._add_page(get_name("results.show_task", runs=runs), "releases/task", **values)
            content = downloads.build_ranking_csv(loaded, ranking, bool(runs))
            self.files[get_name("results.download_ranking", runs=runs)] = content
        if ranking.tasks:
            values = navigation | page_context.build_team_tasks_context(loaded, ranking, ALL_ROWS)
            self._add_page(get_name("results.show_team_tasks"), "releases/team_tasks", **values)
            self.files[get_name("results.download_team_tasks")] = downloads.build_team_tasks_csv(
                loaded, ranking
            )

    def _add_page(self, name: str, template: str, **values: object) -> None:
        self.files[name] = render_template(
            f"{template}.html",
            layout="archive/base.html",
            is_archive=True,
            competition=self.competition,
            releases_by_phase=self.releases,
            boards=self.boards,
            build_link=build_file_name,
            render_markdown=self._render_markdown,
            redact=self.redactor.redact_text,
            **dict.fromkeys(_OPTIONAL_VARIABLES) | values,
        ).encode()

    def _render_markdown(self, source: str) -> Markup:
        """Links into the site point to the archived page, or else to the index."""
        pages = {page.slug for page in self.competition.pages}

        def rewrite_link(match: re.Match[str]) -> str:
            slug = match[1].rpartition("/")[2]
            return f'<a href="page.{slug}.html"' if slug in pages else '<a href="index.html"'

        html = self.redactor.redact_html(str(render_markdown(source)))
        return Markup(re.sub(r'<a href="(?![a-z]+:|//|#)([^"]*)"', rewrite_link, html))

    def _redact_release(self, loaded: LoadedRelease) -> LoadedRelease:
        names, redact = loaded.names, self.redactor.redact_text
        runs = {
            key: replace(
                run,
                description=redact(run.description),
                answers={label: redact(text) for label, text in run.answers.items()},
            )
            for key, run in names.runs.items()
        }
        descriptions = {key: redact(text) for key, text in names.team_descriptions.items()}
        return replace(
            loaded,
            note=redact(loaded.note),
            override_notices={key: [*map(redact, texts)] for key, texts in loaded.override_notices.items()},
            affiliations={key: redact(text) for key, text in loaded.affiliations.items()},
            names=replace(names, runs=runs, team_descriptions=descriptions),
        )

    def _list_public_names(self) -> Iterator[str]:
        """Yield only names that the archive displays, so that a masked team's name is still redacted."""
        yield self.competition.title
        yield from (task.title for task in self.competition.tasks)
        yield from (track.title for track in self.competition.tracks)
        for _, _, board in self.boards.values():
            yield from (name for row in board.rows for name in (row.team, row.run))
        for loaded in self.loaded_releases:
            yield from (*loaded.names.teams.values(), *(run.name for run in loaded.names.runs.values()))
