"""Serve the wheel that the starter notebook installs."""

from flask import Blueprint
from flask.typing import ResponseReturnValue

from leaderboard.starter.wheel import WHEEL_NAME, build_wheel
from leaderboard.web.responses import send_attachment

blueprint = Blueprint("starter", __name__)


@blueprint.get(f"/{WHEEL_NAME}")
def download_wheel() -> ResponseReturnValue:
    return send_attachment(build_wheel(), WHEEL_NAME)
