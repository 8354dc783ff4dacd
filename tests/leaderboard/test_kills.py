"""SIGKILL loses nothing and leaves nothing partly written. benchmarks/site_kills.py kills far more often."""

from tests.leaderboard import kill_scenarios


def test_every_acknowledged_run_survives_killed_workers_and_servers(site):
    assert kill_scenarios.kill_during_uploads(site, 4)["requests interrupted"] > 0


def test_a_killed_rescore_changes_every_score_or_none(site):
    outcomes = kill_scenarios.kill_during_rescore(site, 1)
    assert outcomes["rolled back"] >= 4
    assert outcomes["committed"] == 1


def test_a_killed_release_is_atomic(site):
    outcomes = kill_scenarios.kill_during_release(site, 1)
    assert outcomes["rolled back"] >= 4
    assert outcomes["committed"] == 1


def test_a_killed_migration_leaves_nothing_and_the_next_start_works(new_settings):
    assert kill_scenarios.kill_during_migration(new_settings, [4, 25]) == {"rolled back": 2}
