"""A competition's overview and its Markdown pages."""

from flask import redirect, session, url_for
from flask.typing import ResponseReturnValue

from leaderboard.competitions import service
from leaderboard.web.context import get_viewer
from leaderboard.web.responses import render_page
from leaderboard.web.routing import create_competition_blueprint

blueprint = create_competition_blueprint("competition")


@blueprint.get("/")
def show_overview() -> ResponseReturnValue:
    return render_page("competitions/overview.html")


@blueprint.get("/pages/<slug>")
def show_page(slug: str) -> ResponseReturnValue:
    return render_page("competitions/page.html", page=service.get_page(get_viewer(), slug))


@blueprint.post("/stop-viewing")
def stop_viewing() -> ResponseReturnValue:
    session.pop("view_as", None)
    return redirect(url_for("manage.show_dashboard"), 303)
