"""The override field, which a form shows only after the leak check has rejected a change."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from flask import g, request
from flask_wtf import FlaskForm
from wtforms import StringField

from leaderboard.policy.exposure.guard import warm_search_cache
from leaderboard.policy.exposure.overrides import ExposureConflict
from leaderboard.web.context import get_db, get_viewer


def build_override_field() -> StringField:
    return StringField(
        "Reason to override the leak check",
        description="Leave it empty to keep the check. A reason is logged, and published with the results.",
        default="",
    )


class OverrideForm(FlaskForm):
    override = build_override_field()


def show_override_if_needed[Form: FlaskForm](form: Form, *, is_needed: bool = False) -> Form:
    """Remove the field unless it is needed or filled in. Call this just before rendering."""
    is_filled = form.override.data or g.get("typed_values", {}).get("override")
    if not (is_needed or is_filled or isinstance(g.get("rejection"), ExposureConflict)):
        del form.override
    return form


def warms_search_cache[View: Callable[..., Any]](view: View) -> Callable[..., Any]:
    """Warm the cache on POST. Put it above `optimistic_lock`, which takes the write lock."""

    @wraps(view)
    def call_view(**arguments: Any) -> Any:
        if request.method == "POST":
            warm_search_cache(get_db(), get_viewer().competition)
        return view(**arguments)

    return call_view
