import pytest

from leaderboard.core.settings import Settings
from tests.leaderboard.manage.conftest import manage as manage


@pytest.fixture
def site(site_cache, tmp_path_factory, clock):
    """SQLite only: these tests are about the policy. Those that use `new_site` run on PostgreSQL too."""
    settings = Settings.model_construct(home=tmp_path_factory.mktemp("home"), database_url="")
    with site_cache.open_site(settings) as site:
        yield site
