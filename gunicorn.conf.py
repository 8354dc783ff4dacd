"""gunicorn loads this from the working directory, so `gunicorn wsgi:app` equals `leaderboard serve`."""

from leaderboard.gunicorn_config import *  # noqa: F403
