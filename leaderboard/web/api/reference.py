"""Serve the OpenAPI document as JSON, and as a reference page that needs no JavaScript."""

import json

from flask import Response, current_app
from flask.typing import ResponseReturnValue

from leaderboard.web.api import openapi
from leaderboard.web.api.operations import ApiBlueprint
from leaderboard.web.responses import render_page

blueprint = ApiBlueprint("reference")


def _get_document() -> openapi.Json:
    if "openapi" not in current_app.extensions:
        current_app.extensions["openapi"] = openapi.build_document(current_app)
    return current_app.extensions["openapi"]


@blueprint.get("/openapi.json")
def show_document() -> ResponseReturnValue:
    return Response(json.dumps(_get_document()), mimetype="application/json")


@blueprint.get("/")
def show_reference() -> ResponseReturnValue:
    return render_page(
        "api/reference.html", document=_get_document(), error_descriptions=openapi.ERROR_DESCRIPTIONS
    )
