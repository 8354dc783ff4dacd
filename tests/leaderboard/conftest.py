from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import time_machine
from flask import Flask
from jinja2 import StrictUndefined

from leaderboard.core.settings import Settings
from leaderboard.web import templating
from tests.leaderboard.postgresql import PostgreSQL
from tests.leaderboard.servers import run_smtp_server
from tests.leaderboard.site_cache import SiteCache


@pytest.fixture(scope="session", autouse=True)
def strict_templates():
    """Make a template fail on an undefined variable or attribute, which would otherwise render as empty."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Flask, "jinja_options", {"undefined": StrictUndefined})
        yield


@pytest.fixture(scope="session", autouse=True)
def verified_fragments():
    """Render every cached fragment again, so that any page with an incomplete cache key fails."""
    get_or_compute = templating.get_or_compute

    def get_verified_fragment(db, name, key, render, **options):
        expected = render()
        cached = get_or_compute(db, name, key, lambda: expected, **options)
        assert cached == expected, f"The key of {name} lacks a dependency."
        return cached

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(templating, "get_or_compute", get_verified_fragment)
        yield


@pytest.fixture(scope="session")
def site_cache(tmp_path_factory):
    return SiteCache(tmp_path_factory.mktemp("template"))


@pytest.fixture(scope="session")
def postgresql_server():
    server = PostgreSQL(fsync="off")  # tests kill processes, never the machine
    yield server
    server.remove()


@pytest.fixture
def postgresql(postgresql_server):
    yield postgresql_server
    postgresql_server.drop_site_databases()  # deleting their files is slow once they have reached the disk


@pytest.fixture(params=["sqlite", "postgresql"])
def new_settings(request, tmp_path_factory):
    """Return a factory of settings with an empty database. A test that uses it runs on both backends."""

    if request.param == "postgresql":
        request.getfixturevalue("postgresql")  # now, so that it is torn down after the sites that use it

    def create_settings(**values):
        if request.param == "postgresql" and "database_url" not in values:
            values["database_url"] = request.getfixturevalue("postgresql").create_database()
        return Settings.model_construct(home=tmp_path_factory.mktemp("home"), **values)

    create_settings.backend = request.param
    return create_settings


@pytest.fixture
def new_site(request, new_settings, site_cache):
    """Return a factory of sites, each on a copy of a migrated database."""

    def create_site(**values):
        if getattr(new_settings, "backend", None) == "postgresql":
            values["database_url"] = site_cache.create_postgresql_database(
                request.getfixturevalue("postgresql")
            )
        return stack.enter_context(site_cache.open_site(new_settings(**values)))

    with ExitStack() as stack:
        yield create_site


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def clock():
    """Freeze time in this process; `clock.shift(DAY)` advances it."""
    with time_machine.travel(datetime(2030, 5, 1, 12, tzinfo=UTC), tick=False) as traveller:
        yield traveller


@pytest.fixture
def mailbox():
    with run_smtp_server() as box:
        yield box


@pytest.fixture
def organizer(site, clock):
    """The organizer of the public competition "cup", which has the task "toy" and no phase."""
    return site.create_competition()


@pytest.fixture
def member(site, organizer):
    return site.create_team(organizer, "Owls")
