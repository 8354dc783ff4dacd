"""The application for `gunicorn wsgi:app`, which takes its settings from gunicorn.conf.py."""

import os
import sys

from leaderboard.app import create_app

if "gunicorn" in os.environ.get("SERVER_SOFTWARE", "") and "leaderboard.gunicorn_config" not in sys.modules:
    sys.exit(
        "gunicorn did not load Podium's settings, and its default worker would record uploads as late. "
        "Start it in the directory of gunicorn.conf.py, or add -c python:leaderboard.gunicorn_config."
    )

app = application = create_app()
