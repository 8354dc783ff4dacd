"""After any sequence of changes, the cached standings equal a naive model of the documented rule."""

import os
import random
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import product

import pytest
from sqlalchemy import select

from leaderboard.core.clock import now
from leaderboard.database.transactions import write_transaction
from leaderboard.models import Part, RankedRun, Run, TeamStatus
from leaderboard.policy.viewer import Viewer
from leaderboard.runs import standings
from leaderboard.runs.counted_runs import get_counted_runs
from tests.leaderboard.question_factories import add_question, answer
from tests.leaderboard.scored_uploads import insert_upload
from tests.leaderboard.task_factories import create_toy_track, create_typed_task

SEED_COUNT = int(os.environ.get("PODIUM_TEST_SEEDS", "1"))
CATEGORIES = ("constrained", "unconstrained")


@dataclass(eq=False)
class Upload:
    id: int
    member: Viewer | None
    received_at: datetime
    scores: dict  # exact, by task and part
    is_active: bool = True
    is_chosen: bool = False
    category: str | None = None


class Model:
    """Written from docs/site-rules.md, with exact arithmetic and no code from the product."""

    def __init__(self, phase, sign):
        self.phase, self.tasks, self.sign, self.uploads = phase, list(phase.tasks), sign, []
        self.ranked_part = Part.PRIVATE if phase.feedback == "live" else Part.ALL

    def compute_mean(self, upload, tasks, part):
        return sum(upload.scores[task][part] for task in tasks) / len(tasks)

    def list_best(self, uploads, tasks, part):
        complete = [upload for upload in uploads if all(task in upload.scores for task in tasks)]
        return sorted(
            complete, key=lambda each: (-self.sign * self.compute_mean(each, tasks, part), each.id)
        )[:1]

    def list_picked(self, uploads, chosen, tasks):
        chosen, rule = [upload for upload in chosen if upload in uploads], self.phase.ranked_run
        if rule == "best":
            picked = uploads
        elif rule == "chosen" and chosen:
            picked = chosen
        elif rule == "chosen" and self.phase.feedback != "blind":
            picked = self.list_best(
                uploads, tasks, Part.PUBLIC if self.phase.feedback == "live" else Part.ALL
            )
        else:
            picked = sorted(uploads, key=lambda upload: (upload.received_at, upload.id))[-1:]
        return [upload for upload in picked if all(task in upload.scores for task in tasks)]

    def list_candidates(self, member, task, category):
        """Return the uploads that may rank `member` in `task` (None: the mean), and the compared tasks."""
        uploads = [upload for upload in self.uploads if upload.member is member and upload.is_active]
        chosen = [upload for upload in uploads if upload.is_chosen][: self.phase.chosen_runs]
        uploads = [upload for upload in uploads if category in (None, upload.category)]
        picked, tasks = self.list_picked(uploads, chosen, self.tasks), self.tasks
        if task and not picked:
            picked, tasks = (
                self.list_picked([each for each in uploads if task in each.scores], chosen, [task]),
                [task],
            )
        return [upload for upload in picked if upload.category or not self.phase.requires_answers], tasks

    def rank(self, members, task, category):
        """Return the rank and the id of each ranked upload."""
        tasks, selected = [task] if task else self.tasks, []
        for member in members:
            if member.team.status == TeamStatus.APPROVED:
                selected += self.list_best(*self.list_candidates(member, task, category), self.ranked_part)
        for upload in self.uploads:
            if upload.member is None and upload.is_active:
                selected += self.list_best([upload], tasks, self.ranked_part)
        scores = {each: self.sign * self.compute_mean(each, tasks, self.ranked_part) for each in selected}
        return [
            (
                each.member and 1 + sum(scores[other] > scores[each] for other in scores if other.member),
                each.id,
            )
            for each in sorted(selected, key=lambda each: (-scores[each], each.id))
        ]


def apply_random_change(site, model, members, rng):
    phase, action = model.phase, rng.choice(["upload"] * 4 + ["answer"] * 3 + ["choose", "exclude", "status"])
    if action == "upload" or not model.uploads:
        member = rng.choice([*members * 3, None])
        tasks = [task for task in model.tasks if rng.random() < 0.75] or model.tasks
        # Few distinct tenths give ties, also between means whose floating-point sums differ.
        scores = {task: {part: Fraction(rng.randrange(4), 10) for part in Part} for task in tasks}
        values = {task: {part: {task.metric: float(scores[task][part])} for part in Part} for task in tasks}
        received_at = now() + timedelta(seconds=rng.randrange(6))
        upload_id = insert_upload(site.db, phase, member and member.team, values, received_at)
        model.uploads.append(Upload(upload_id, member, received_at, scores))
        return
    upload = rng.choice(model.uploads)
    runs = site.db.scalars(select(Run).filter_by(upload_id=upload.id)).all()
    if action == "answer" and upload.member and upload.member.team.status == TeamStatus.APPROVED:
        upload.category = rng.choice(CATEGORIES)
        answer(site, upload.member, runs[0], resources=upload.category)
    with write_transaction(site.db):
        if action == "status":
            rng.choice(members).team.status = rng.choice(
                [TeamStatus.APPROVED] * 3 + [TeamStatus.DISQUALIFIED]
            )
        upload.is_chosen ^= action == "choose"
        upload.is_active ^= action == "exclude"
        for run in runs:
            run.chosen, run.excluded_reason = upload.is_chosen, None if upload.is_active else "A reason"


def assert_rankings_match(site, model, members, category):
    phase, track = model.phase, model.tasks[0].track
    for task in model.tasks:
        rows = standings.get_final_standings(site.db, phase, task, category).by_team
        assert [(rank, entry.upload_id) for rank, entry in rows] == model.rank(members, task, category)
        if track:
            get_results = standings.get_final_standings(site.db, phase, track, category).get_task_results
            assert all(
                get_results(entry.owner_key)[task.id] == (entry.scores[task.metric], rank)
                for rank, entry in rows
            )
    if track:
        rows = standings.get_final_standings(site.db, phase, track, category).by_team
        assert [(rank, entry.upload_id) for rank, entry in rows] == model.rank(members, None, category)


def assert_team_is_told_its_candidates(site, model, member):
    """The model compares scores on the ranked part only in an open phase, where teams see them."""
    counted = get_counted_runs(site.db, member, model.phase, model.tasks[0].entry, member.team.id)
    expected = {}
    for task, category in product(model.tasks, (None, *CATEGORIES)):
        candidates, tasks = model.list_candidates(member, task, category)
        if model.phase.feedback == "open":
            candidates = model.list_best(candidates, tasks, Part.ALL)
        for upload in candidates:
            if expected.get((upload.id, task.id)) != "counts":
                expected[upload.id, task.id] = "counts" if len(candidates) == 1 else "candidate"
    assert expected == {
        (upload.id, task_id): status
        for upload in counted.uploads.values()
        for task_id, run_id in upload.run_ids.items()
        if (status := counted.get_status(run_id)) in ("counts", "candidate")
    }


@pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True)
@pytest.mark.parametrize("seed", range(SEED_COUNT))
@pytest.mark.parametrize(
    ("feedback", "metric", "is_track"),
    [
        ("blind", "rmse", True),
        ("live", "spearman", True),
        ("open", "spearman", True),
        ("live", "rmse", False),
    ],
)
def test_standings_equal_the_naive_model(site, clock, seed, feedback, metric, is_track):
    organizer = site.create_competition(
        tasks=[] if is_track else [create_typed_task("regression", metric=metric)]
    )
    if is_track:
        site.add_track(organizer, create_toy_track("regression", metric=metric), allows_skipping=True)
    add_question(site, organizer, "resources", choices=CATEGORIES, is_category=True, is_required=True)
    phase, rng = site.create_phase(organizer, feedback), random.Random(f"{seed} {feedback} {metric}")
    members = [site.create_team(organizer, name) for name in ("Owls", "Larks", "Wrens")]
    model = Model(phase, -1 if metric == "rmse" else 1)
    for _ in range(24):
        for _ in range(2):
            apply_random_change(site, model, members, rng)
        with write_transaction(site.db):
            phase.ranked_run, phase.chosen_runs = rng.choice(list(RankedRun)), rng.choice([1, 2])
            phase.requires_answers = rng.random() < 0.3
        site.db.expire_all()
        for category in (None, rng.choice(CATEGORIES)):
            assert_rankings_match(site, model, members, category)
        assert_team_is_told_its_candidates(site, model, rng.choice(members))
    assert len(model.uploads) > 10
