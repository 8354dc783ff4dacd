import json
import os
import shlex

import pytest
from click.testing import CliRunner

from leaderboard.cli import main
from tests.leaderboard.servers import build_environment


class ManageRunner:
    """Runs `leaderboard manage` on a site's server."""

    def __init__(self, site):
        self.site = site

    def __call__(self, line, status=0, input=None, command="manage"):
        variables = dict.fromkeys(name for name in os.environ if name.startswith("PODIUM_"))
        runner = CliRunner(env=variables | build_environment(self.site.settings))
        result = runner.invoke(main, [command, *shlex.split(line)], input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        self.site.db.expire_all()
        return result.output

    def run_json(self, line):
        return json.loads(self(f"{line} --json"))


@pytest.fixture
def manage(site, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ManageRunner(site)
