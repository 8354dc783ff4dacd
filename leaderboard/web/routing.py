"""URL routing. A competition's URLs start with /c/SLUG, which `url_for` fills in within it."""

from typing import Any

from flask import Blueprint, Flask, g
from werkzeug.routing import IntegerConverter

from leaderboard.web.context import get_viewer


class RowIdConverter(IntegerConverter):
    regex = r"[0-9]{1,9}"  # fits a 32-bit column


def create_competition_blueprint(name: str) -> Blueprint:
    return Blueprint(name, __name__, url_prefix="/c/<competition>")


def create_organizer_blueprint(name: str) -> Blueprint:
    """Create a blueprint whose routes all require an organizer of the competition."""
    blueprint = Blueprint(name, __name__, url_prefix="/c/<competition>/manage")
    blueprint.before_request(lambda: get_viewer().require_organizer())
    return blueprint


def init_app(app: Flask) -> None:
    app.url_map.converters["id"] = RowIdConverter

    @app.url_value_preprocessor
    def pop_competition_slug(_endpoint: str | None, values: dict[str, Any] | None) -> None:
        if values and "competition" in values:
            g.competition = values.pop("competition")

    @app.url_defaults
    def add_competition_slug(endpoint: str, values: dict[str, Any]) -> None:
        if "competition" in g and app.url_map.is_endpoint_expecting(endpoint, "competition"):
            values.setdefault("competition", g.competition)
