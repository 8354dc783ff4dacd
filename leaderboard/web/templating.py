"""Jinja filters and globals."""

import threading
from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any
from urllib.parse import urlencode

import nh3
from cachetools.keys import hashkey
from flask import Flask, g, request
from flask.templating import Environment
from jinja2 import Template
from markdown_it import MarkdownIt
from markupsafe import Markup

from leaderboard.core import clock
from leaderboard.core.caching import get_or_compute
from leaderboard.policy import schedule
from leaderboard.web.context import get_db
from leaderboard.web.idempotency import generate_request_id
from leaderboard.web.locking import compute_expected_state
from leaderboard.web.submission import get_request_url, get_return_url, match_route
from leaderboard.web.task_selection import build_switcher_links
from scorer.report.render.table import format_score
from scorer.task import STANDARD_SPLITS
from scorer.task_types.single_label_metrics import METRICS

# Raw HTML is escaped. Images are disabled, because pages load nothing from other hosts.
_MARKDOWN = MarkdownIt("js-default").disable("image")
_MAX_CACHED_URL_LENGTH = 500


class _Environment(Environment):
    """Compiles a template once. Otherwise every request that reaches a new worker under load compiles it."""

    _lock = threading.RLock()

    def get_template(self, *arguments: Any, **options: Any) -> Template:
        with self._lock:
            return super().get_template(*arguments, **options)


@lru_cache(maxsize=128)
def render_markdown(source: str) -> Markup:
    return Markup(nh3.clean(_MARKDOWN.render(source)))


def render_timestamp(timestamp: datetime) -> Markup:
    """Render a <time> element in UTC, which site.js converts to the browser's time zone."""
    iso_timestamp = timestamp.astimezone(UTC).isoformat(timespec="seconds")
    return Markup(f'<time datetime="{iso_timestamp}">{clock.format_timestamp(timestamp)}</time>')


@lru_cache(maxsize=4096, typed=True)
def render_cached(macro: Callable[..., Markup], *arguments: Hashable) -> Markup:
    """Cache a macro that depends only on its arguments, such as a row that many readers get."""
    return macro(*arguments)


def cache_fragment(name: str, *dependencies: Hashable, caller: Callable[[], Markup]) -> Markup:
    """Cache the body of a `{% call %}` block in a competition's page.

    The body may depend on the URL, on the rows that `Competition.revision` covers, and on `dependencies`.
    """
    # A POST may have changed those rows since it read the revision. Links repeat a URL, also a huge one.
    if request.method != "GET" or len(request.full_path) > _MAX_CACHED_URL_LENGTH:
        return caller()
    competition = g.viewer.competition
    key = hashkey(competition.id, competition.revision, request.script_root, request.full_path, *dependencies)
    return get_or_compute(get_db(), f"fragment:{name}", key, caller, max_size=128)


def build_current_url(**changes: object) -> str:
    """Return the request's URL with the query arguments in `changes`; None removes an argument."""
    arguments = {
        name: value for name, value in (request.args.to_dict() | changes).items() if value is not None
    }
    return f"{request.script_root}{request.path}?{urlencode(arguments)}".rstrip("?")


def init_app(app: Flask) -> None:
    app.jinja_environment = _Environment
    app.jinja_options = app.jinja_options | {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.filters.update(
        markdown=render_markdown,
        timestamp=render_timestamp,
        aoe_timestamp=partial(clock.format_timestamp, zone=clock.ANYWHERE_ON_EARTH),
        score=format_score,
        tuple=tuple,
        number=lambda value: f"{value:,}",
    )
    app.jinja_env.globals.update(
        METRICS=METRICS,
        STANDARD_SPLITS=STANDARD_SPLITS,
        schedule=schedule,
        now=clock.now,
        render_cached=render_cached,
        cache_fragment=cache_fragment,
        build_current_url=build_current_url,
        build_switcher_links=build_switcher_links,
    )
    form_helpers = (compute_expected_state, generate_request_id, get_request_url, get_return_url, match_route)
    for function in form_helpers:
        app.add_template_global(function)
