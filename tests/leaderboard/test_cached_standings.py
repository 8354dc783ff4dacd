"""Incrementally updated standings equal standings loaded from scratch."""

import random
from contextlib import suppress

from sqlalchemy import select

from leaderboard.core.errors import Forbidden
from leaderboard.database.connection import open_session
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Part, Phase, Run, TeamStatus
from leaderboard.runs import service, standings
from leaderboard.teams.service import update_team
from tests.leaderboard.factories import build_run_csv


def load_standings(db, phase):
    db.expire_all()
    current = standings.get_standings(db, phase, phase.tasks[0], Part.PUBLIC)
    return list(current.by_team), list(current.by_run), list(current.entries)


def test_cached_standings_equal_uncached_ones_after_random_changes(site, organizer):
    phase, rng = site.create_phase(organizer, "live", max_runs=None, chosen_runs=100), random.Random(0)
    members = [site.create_team(organizer, name) for name in ("Owls", "Larks", "Wrens")]

    def generate_run_file():
        return build_run_csv(rng.sample(range(40), 8))

    def choose_random_run():
        return rng.choice(site.db.scalars(select(Run).order_by(Run.id)).all())

    def set_status(team):
        with write_transaction(site.db):
            team.status = rng.choice([TeamStatus.APPROVED, TeamStatus.APPROVED, TeamStatus.DISQUALIFIED])

    changes = [
        lambda member: site.submit_run(member, phase, generate_run_file()),
        lambda _: site.submit_baseline(organizer, phase, generate_run_file()),
        lambda _: service.exclude_run(site.db, organizer, choose_random_run(), "A reason"),
        lambda _: service.reinstate_run(site.db, organizer, choose_random_run()),
        lambda _: service.update_run_description(
            site.db, organizer, choose_random_run(), f"run {rng.random()}", ""
        ),
        lambda member: update_team(
            site.db, member, f"team {rng.random()}", "", "", anonymous=rng.random() < 0.5
        ),
        lambda member: set_status(member.team),
        lambda _: (run := choose_random_run()).team_id or service.delete_baseline(site.db, organizer, run),
    ]
    changes[0](members[0])
    for _ in range(30):
        for change in rng.choices(changes, [4, 2, 1, 1, 1, 1, 1, 2], k=3):
            with suppress(Forbidden):  # the team may be disqualified
                change(rng.choice(members))
        with open_session(site.settings) as fresh_db:
            assert load_standings(site.db, phase) == load_standings(fresh_db, fresh_db.get(Phase, phase.id))
    assert len(load_standings(site.db, phase)[1]) > 10
