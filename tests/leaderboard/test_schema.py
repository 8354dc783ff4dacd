"""The migrations, and the settings that choose a database."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from leaderboard.app import create_app
from leaderboard.core.settings import load_settings
from leaderboard.models import Base
from scorer.errors import InputError


def test_the_migrations_build_the_tables_that_the_models_describe(site):
    assert compare_metadata(MigrationContext.configure(site.db.connection()), Base.metadata) == []


def test_a_restart_keeps_the_secret_key_and_no_two_sites_share_one(site, new_settings):
    assert (
        create_app(site.settings).secret_key == site.app.secret_key != create_app(new_settings()).secret_key
    )


def test_a_database_from_a_later_release_is_rejected(site):
    site.db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="later Podium"):
        create_app(site.settings)


def test_mail_settings_without_podium_url_are_rejected(monkeypatch):
    monkeypatch.setenv("PODIUM_SMTP_HOST", "localhost")
    with pytest.raises(InputError, match="PODIUM_URL"):
        load_settings()
