"""Creates test sites without repeating the migrations and the compilation of the routes."""

import shutil
from contextlib import closing, contextmanager
from unittest.mock import patch

from flask import Flask
from werkzeug.routing import Map

from leaderboard.core.settings import Settings
from leaderboard.database.connection import create_database_engine, get_database_url
from leaderboard.migrations.schema import migrate_database
from tests.leaderboard.factories import Site


class ReusableUrlMap(Map):
    """Compiles each rule once, however many applications register it."""

    def __init__(self):
        super().__init__()
        self.rule_keys = set()

    def add(self, rule):
        if (key := (rule.rule, rule.endpoint, frozenset(rule.methods))) not in self.rule_keys:
            self.rule_keys.add(key)
            super().add(rule)


def create_template(**values):
    """Return the settings of a migrated database without rows, except its secret key."""
    settings = Settings.model_construct(**values)
    engine = create_database_engine(settings)
    migrate_database(engine)
    engine.dispose()
    return settings


class SiteCache:
    def __init__(self, directory):
        self.sqlite_template = create_template(home=directory)
        self.postgresql_template = None
        self.idle_url_maps = []

    def create_postgresql_database(self, server):
        """Return the URL of a new, migrated database."""
        if self.postgresql_template is None:
            self.postgresql_template = create_template(database_url=server.create_database(prefix="migrated"))
        return server.create_database(template=get_database_url(self.postgresql_template).database)

    @contextmanager
    def open_site(self, settings):
        if not settings.database_url:
            settings.home.mkdir(exist_ok=True)
            shutil.copy(get_database_url(self.sqlite_template).database, settings.home)
        url_map = self.idle_url_maps.pop() if self.idle_url_maps else ReusableUrlMap()
        with patch.object(Flask, "url_map_class", return_value=url_map):
            site = Site(settings)
        rule_count = len(url_map.rule_keys)
        with closing(site):
            yield site
        if len(url_map.rule_keys) == rule_count:  # otherwise the test has added a route
            self.idle_url_maps.append(url_map)
