"""The parts of a posted form: the hidden fields that every form carries, and the values that were typed."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from flask import current_app, g, request
from werkzeug.datastructures import MultiDict
from werkzeug.exceptions import HTTPException
from werkzeug.routing import Map
from werkzeug.urls import iri_to_uri

from leaderboard.web.context import get_settings

REQUEST_ID = "request_id"  # see leaderboard.web.idempotency
RETURN_TO = "return_to"  # the URL of the page that held the button
FORM_VERSION = "form_version"  # see leaderboard.web.locking
EXPECTED_STATE = "expected_state"  # see leaderboard.web.locking
CONFIRMATION = "confirmation"  # see leaderboard.web.confirmation
DRAFT = "draft"  # a form's values, kept through a login; see leaderboard.web.form_recovery

_PER_RENDERING_FIELDS = {"csrf_token", REQUEST_ID, RETURN_TO, CONFIRMATION, DRAFT}
_PASSWORD_FIELDS = {"password", "old"}
_LOCAL_URL = re.compile(r"/(?![/\\])[^\x00-\x20\x7f\\]*")

type FormValues = MultiDict[str, str]


def get_posted_values() -> FormValues:
    """Return `request.form`, or nothing if the body was rejected before it was parsed."""
    return request.form if g.get("is_body_parsed") else MultiDict()


def get_typed_values() -> FormValues:
    """Return the posted values that may be written into another page."""
    excluded = _PER_RENDERING_FIELDS | _PASSWORD_FIELDS
    return MultiDict([item for item in get_posted_values().items(multi=True) if item[0] not in excluded])


def get_request_url() -> str:
    """Return the request's path and query, percent-encoded."""
    path, query = quote(request.script_root + request.path), quote(request.query_string, safe="%&=+,/:")
    return f"{path}?{query}" if query else path


def match_route(url: str, method: str) -> tuple[Any, dict[str, Any]] | None:
    """Return the view function and arguments for `url`, or None unless it is a local URL of a route."""
    if not _LOCAL_URL.fullmatch(url):
        return None
    path = unquote(urlsplit(url).path).removeprefix(request.script_root)
    if (match := _match_path(current_app.url_map, path, method)) is None:
        return None
    return current_app.view_functions[match[0]], dict(match[1])


@lru_cache(maxsize=256)  # every button of every page needs two matches
def _match_path(url_map: Map, path: str, method: str) -> tuple[str, Mapping[str, Any]] | None:
    try:
        return url_map.bind("").match(path, method)
    except HTTPException:
        return None


def get_return_url() -> str | None:
    """Return the URL of the page that held the posted button; otherwise this URL, if it has a page."""
    urls = (get_posted_values().get(RETURN_TO, ""), get_request_url())
    return next((url for url in urls if match_route(url, "GET")), None)


def is_same_origin() -> bool:
    """Whether the browser sent the request from a page of this site. True for other clients."""
    if fetch_site := request.headers.get("Sec-Fetch-Site"):
        return fetch_site == "same-origin"
    site_origin = iri_to_uri(get_settings().base_url)
    return request.origin in (None, site_origin, f"http://{request.host}", f"https://{request.host}")
