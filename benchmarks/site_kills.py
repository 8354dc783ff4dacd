"""Kill the site repeatedly with SIGKILL: python -m benchmarks.site_kills [--postgresql] [--kills N]

It raises AssertionError at the first run that is lost, partly stored, wrongly scored or over a quota.
"""

import argparse
from contextlib import closing
from itertools import cycle, islice

from sqlalchemy import Engine, event

from benchmarks.harness import print_table
from benchmarks.site_setup import open_settings_factory
from leaderboard.app import create_app
from tests.leaderboard import kill_scenarios
from tests.leaderboard.factories import Site
from tests.leaderboard.servers import run_smtp_server


def count_migration_steps(settings):
    """Count the statements and commits of a first start at which `install_kill_hook` can kill it."""
    steps = []

    def record_statement(_connection, _cursor, statement, *_details):
        if not statement.lstrip().startswith(("SELECT", "PRAGMA")):
            steps.append(statement)

    def record_commit(_connection):
        steps.append("COMMIT")

    listeners = {"before_cursor_execute": record_statement, "commit": record_commit}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    create_app(settings)
    for name, listener in listeners.items():
        event.remove(Engine, name, listener)
    return len(steps)


def run_scenarios(create_settings, kill_count):
    def run_on_new_site(scenario):
        with (
            run_smtp_server() as mailbox,
            closing(Site(create_settings(**mailbox.build_smtp_settings()))) as site,
        ):
            return scenario(site, kill_count)

    migration_steps = range(1, count_migration_steps(create_settings()) + 1)
    scenarios = {
        "a stream of uploads": lambda: run_on_new_site(kill_scenarios.kill_during_uploads),
        "an upload to a track": lambda: run_on_new_site(kill_scenarios.kill_during_track_upload),
        "a mail to all teams": lambda: run_on_new_site(kill_scenarios.kill_during_mailing),
        "a rescore": lambda: run_on_new_site(kill_scenarios.kill_during_rescore),
        "a release": lambda: run_on_new_site(kill_scenarios.kill_during_release),
        "a migration": lambda: kill_scenarios.kill_during_migration(
            create_settings, islice(cycle(reversed(migration_steps)), kill_count)
        ),
    }
    for name, scenario in scenarios.items():
        outcomes = "; ".join(f"{outcome}: {count:,}" for outcome, count in scenario().items())
        yield name, outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="use a temporary PostgreSQL, not SQLite")
    parser.add_argument("--kills", type=int, default=100, help="in each scenario")
    options = parser.parse_args()
    with open_settings_factory(options.postgresql) as create_settings:
        title = f"{options.kills} kills or more in each ({'PostgreSQL' if options.postgresql else 'SQLite'})"
        print_table(title, ["During", "Outcomes"], run_scenarios(create_settings, options.kills))


if __name__ == "__main__":
    main()
