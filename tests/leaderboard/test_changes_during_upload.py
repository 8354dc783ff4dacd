"""A change made while an upload is being scored applies to that upload."""

import pytest

from leaderboard.database.transactions import write_transaction
from leaderboard.models import Run
from leaderboard.storage.split_scorer import SplitScorer
from leaderboard.tasks import versions
from leaderboard.teams.administration import disqualify_team
from leaderboard.teams.service import leave_team
from tests.leaderboard.factories import GOLD, HOUR, build_run_csv, create_toy_task, flip_labels


@pytest.fixture
def upload_during(site, member, monkeypatch):
    """Return a function that uploads a run, and calls `change` just before that request scores it."""

    def upload_run(change):
        score = SplitScorer.compute_values

        def change_then_score(scorer, predictions):
            monkeypatch.setattr(SplitScorer, "compute_values", score)
            change()
            return score(scorer, predictions)

        browser = site.open_browser(member)
        monkeypatch.setattr(SplitScorer, "compute_values", change_then_score)
        return browser.post("/c/cup/submit/toy", file=build_run_csv())

    return upload_run


@pytest.mark.parametrize("change", ["disqualified", "left", "quota", "deadline"])
def test_a_run_is_rejected_under_rules_that_changed_meanwhile(site, organizer, member, upload_during, change):
    phase = site.create_phase(organizer)
    site.submit_run(member, phase, build_run_csv([1]))

    def edit_phase(**values):
        with write_transaction(site.db):
            for name, value in values.items():
                setattr(phase, name, value)

    changes = {
        "disqualified": lambda: disqualify_team(site.db, organizer, member.team, "A reason"),
        "left": lambda: leave_team(site.db, member),
        "quota": lambda: edit_phase(max_runs=1),
        "deadline": lambda: edit_phase(closes_at=phase.opens_at + HOUR / 2),
    }
    assert upload_during(changes[change]).status in (403, 409)
    assert site.count_rows(Run) == 1


def test_a_run_is_scored_on_gold_that_was_corrected_meanwhile(site, organizer, upload_during):
    task = site.create_phase(organizer, "open").tasks[0]
    staged = versions.stage_version(
        site.db, organizer, task, create_toy_task(gold=flip_labels(GOLD, range(10))), "Corrected"
    )
    upload_during(lambda: versions.apply_staged_version(site.db, organizer, task, staged.sha256))
    assert {score.part: score.values["accuracy"] for score in site.db.get(Run, 1).scores}["all"] == 0.75
