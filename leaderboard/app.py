"""Builds the Flask application."""

from datetime import timedelta

from flask import Flask
from werkzeug.middleware.proxy_fix import ProxyFix

import leaderboard.accounts.api
import leaderboard.accounts.link_views
import leaderboard.accounts.privacy_views
import leaderboard.accounts.profile_views
import leaderboard.accounts.views
import leaderboard.boards.api
import leaderboard.boards.views
import leaderboard.codabench.organizer_views
import leaderboard.codabench.views
import leaderboard.competitions.api
import leaderboard.competitions.home_views
import leaderboard.competitions.organizer_views
import leaderboard.competitions.views
import leaderboard.error_analysis.organizer_views
import leaderboard.error_analysis.views
import leaderboard.phases.organizer_views
import leaderboard.questionnaires.api
import leaderboard.questionnaires.organizer_views
import leaderboard.questionnaires.views
import leaderboard.releases.api
import leaderboard.releases.organizer_views
import leaderboard.releases.views
import leaderboard.reminders.views
import leaderboard.runs.api
import leaderboard.runs.organizer_views
import leaderboard.runs.views
import leaderboard.starter.views
import leaderboard.tasks.api
import leaderboard.tasks.organizer_views
import leaderboard.tasks.views
import leaderboard.teams.mail_views
import leaderboard.teams.organizer_views
import leaderboard.teams.views
import leaderboard.teams.withdrawal_views
import leaderboard.tracks.organizer_views
import leaderboard.web.api.reference
import leaderboard.web.job_views
from leaderboard.core.settings import Settings, load_settings
from leaderboard.database.connection import create_database_engine, create_session_factory
from leaderboard.mail import sender
from leaderboard.migrations.schema import migrate_database
from leaderboard.models import SiteValue
from leaderboard.reminders.queueing import queue_due_reminders
from leaderboard.web import (
    confirmation,
    context,
    error_handlers,
    idempotency,
    jobs,
    pending_uploads,
    request_hooks,
    routing,
    templating,
)

BLUEPRINTS = (
    leaderboard.accounts.views.blueprint,
    leaderboard.accounts.link_views.blueprint,
    leaderboard.accounts.profile_views.blueprint,
    leaderboard.accounts.privacy_views.blueprint,
    leaderboard.competitions.home_views.blueprint,
    leaderboard.codabench.views.blueprint,
    leaderboard.codabench.organizer_views.blueprint,
    leaderboard.competitions.views.blueprint,
    leaderboard.competitions.organizer_views.blueprint,
    leaderboard.tasks.views.blueprint,
    leaderboard.starter.views.blueprint,
    leaderboard.tasks.organizer_views.blueprint,
    leaderboard.tracks.organizer_views.blueprint,
    leaderboard.phases.organizer_views.blueprint,
    leaderboard.teams.views.blueprint,
    leaderboard.teams.organizer_views.blueprint,
    leaderboard.teams.mail_views.blueprint,
    leaderboard.runs.views.blueprint,
    leaderboard.runs.organizer_views.blueprint,
    leaderboard.boards.views.blueprint,
    leaderboard.reminders.views.blueprint,
    leaderboard.reminders.views.organizer_blueprint,
    leaderboard.questionnaires.views.blueprint,
    leaderboard.questionnaires.organizer_views.blueprint,
    leaderboard.releases.views.blueprint,
    leaderboard.releases.organizer_views.blueprint,
    leaderboard.teams.withdrawal_views.blueprint,
    leaderboard.error_analysis.views.blueprint,
    leaderboard.error_analysis.organizer_views.blueprint,
    leaderboard.web.job_views.blueprint,
    leaderboard.accounts.api.blueprint,
    leaderboard.competitions.api.blueprint,
    leaderboard.tasks.api.blueprint,
    leaderboard.runs.api.blueprint,
    leaderboard.questionnaires.api.blueprint,
    leaderboard.boards.api.blueprint,
    leaderboard.releases.api.blueprint,
    leaderboard.web.api.reference.blueprint,
)


def create_app(settings: Settings | None = None) -> Flask:
    settings = settings or load_settings()
    engine = create_database_engine(settings)
    migrate_database(engine)
    sessions = create_session_factory(engine)
    with sessions() as db:
        secret_key = db.get_one(SiteValue, "secret_key").value
    engine.dispose()  # no connection may cross gunicorn's fork

    app = Flask("leaderboard")
    app.extensions["podium"] = context.SiteState(settings, sessions)
    app.config.update(
        SECRET_KEY=secret_key,
        SESSION_COOKIE_NAME="podium",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.url.startswith("https:"),
        SESSION_REFRESH_EACH_REQUEST=False,
        PERMANENT_SESSION_LIFETIME=timedelta(days=30),
        WTF_CSRF_TIME_LIMIT=None,  # an upload page may stay open all night
        WTF_CSRF_SSL_STRICT=False,  # the token is the check; some browsers send no referrer
        MAX_FORM_MEMORY_SIZE=request_hooks.MAX_FORM_BYTES,
        SEND_FILE_MAX_AGE_DEFAULT=600,
    )
    if settings.proxies:
        app.wsgi_app = ProxyFix(app.wsgi_app, x_for=settings.proxies, x_proto=settings.proxies)  # type: ignore[method-assign]
    # The order matters: `before_request` hooks run in the order of their registration.
    templating.init_app(app)
    routing.init_app(app)
    request_hooks.init_app(app)
    error_handlers.init_app(app)
    pending_uploads.init_app(app)
    idempotency.init_app(app)
    jobs.init_app(app)
    confirmation.init_app(app)
    sender.init_app(app, queue_due_reminders)
    app.teardown_appcontext(context.close_db)
    for blueprint in BLUEPRINTS:
        app.register_blueprint(blueprint)
    return app
