"""After any sequence of organizer actions without an override, no download determines a ranked label.

The oracle shares no code with the check. It reads the files that a team and an organizer get over HTTP, and
identifies an item by a word that only it has, which survives every edit that the actions make.
"""

import os
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from data_splits.sources.source_file import SourceFile
from data_splits.track_stages import SplitOptions
from leaderboard.competitions import bundles
from leaderboard.competitions.service import set_public
from leaderboard.core.clock import now
from leaderboard.models import Feedback
from leaderboard.phases import service as phases
from leaderboard.policy.exposure import guard
from leaderboard.releases import service as releases
from leaderboard.runs import uploads
from leaderboard.storage import task_versions
from leaderboard.tasks import findings, remedies, source_files, versions
from leaderboard.tasks import service as tasks
from scorer.errors import InputError
from scorer.runs import write_run
from scorer.task import Task
from tests.leaderboard.exposure.corpus import (
    create_draft_competition,
    generate_rows,
    make_corpus_task,
    read_csv,
    read_zip,
    to_csv,
)
from tests.leaderboard.factories import DAY, HOUR

SEEDS = range(int(os.environ.get("PODIUM_TEST_SEEDS", "3")))
STEP_COUNT = 40
CORPORA = [generate_rows(160, seed) for seed in range(4)]
EDITS = [str, str.upper, lambda text: text.replace("#", ""), lambda text: f"@user {text} lol"]
ITEM_ID_BY_WORD = {row[1].split()[3]: row[0] for rows in CORPORA for row in rows}


def identify_item(row):
    (item,) = {ITEM_ID_BY_WORD[word] for word in row["text"].lower().split() if word in ITEM_ID_BY_WORD}
    return item


class Oracle:
    """Everything that a team has ever been able to download."""

    def __init__(self):
        self.labelled_items, self.text_sets, self.checked_count = set(), set(), 0

    def collect_downloads(self, browser, competition):
        files = []
        for task in competition.tasks:
            response = browser.get(f"/c/{competition.slug}/data/{task.slug}.zip").response
            files += read_zip(response.data).values() if response.status_code == 200 else []
            for phase in competition.phases:
                url = f"/c/{competition.slug}/results/{phase.slug}/1/tasks/{task.slug}/gold.csv"
                if phase.results_at and (response := browser.get(url).response).status_code == 200:
                    files.append(read_csv(response.data))
        for rows in files:
            self.labelled_items |= {identify_item(row) for row in rows if row.get("label")}
            self.text_sets.add(frozenset(map(identify_item, rows)))

    def find_leaks(self, browser, competition):
        for phase in competition.phases:
            deadlines = [phase.closes_at, *(grant.closes_at for grant in phase.grants if grant.closes_at)]
            if phase.feedback == "open" or max(deadlines) <= now():
                continue
            for task in phase.tasks:
                labels = self.read_ranked_labels(browser, competition, phase, task)
                self.checked_count += bool(labels)
                if leaked := self.labelled_items.intersection(labels):
                    yield f"{phase.slug}/{task.slug}: {len(leaked)} items have a downloadable label"
                for label in set(labels.values()) - {None}:
                    members = {item for item in labels if labels[item] == label}
                    is_large = 10 <= len(members) <= len(labels) - 10
                    if is_large and any(items.intersection(labels) == members for items in self.text_sets):
                        yield f"{phase.slug}/{task.slug}: a download lists exactly the {label} items"

    def read_ranked_labels(self, browser, competition, phase, task):
        files = read_zip(
            browser.get(f"/c/{competition.slug}/manage/tasks/{task.slug}/folder.zip").response.data
        )
        gold = {row["id"]: row for row in files.get(f"hidden/{phase.split}.csv", [])}
        rows = [row | gold.get(row["id"], {}) for row in files.get(f"{phase.split}.csv", [])]
        follows_live = phase.feedback == "blind" and any(
            (other.feedback, other.split) == ("live", phase.split) and task in other.tasks
            for other in competition.phases
        )
        unranked = {"unscored", "public"} if follows_live else {"unscored"}
        return {identify_item(row): row.get("label") for row in rows if row.get("part") not in unranked}


class Simulation:
    def __init__(self, site, clock, seed):
        self.site, self.db, self.clock, self.random, self.step_number = (
            site,
            site.db,
            clock,
            random.Random(seed),
            0,
        )
        self.oracle, self.history = Oracle(), []
        self.use_competition(
            create_draft_competition(site, make_corpus_task("t0", "a", CORPORA[0], test_share=0.3))
        )
        site.create_phase(self.organizer, self.random.choice(["blind", "live"]), slug="p0", closes=2 * DAY)
        self.open_competition()

    def use_competition(self, organizer):
        self.organizer, self.member = organizer, self.site.create_team(organizer, "Owls")
        self.browsers = [self.site.open_browser(viewer) for viewer in (self.member, organizer)]

    def run(self):
        """Return the first leak, with the actions that led to it."""
        weights = {
            self.add_task: 4, self.remake_task: 2, self.replace_split: 4, self.reveal_labels: 1,
            self.remove_split: 1, self.set_parent: 1, self.apply_remedy: 2, self.delete_task: 1,
            self.add_phase: 5, self.move_phase: 2, self.extend_deadline: 1, self.delete_phase: 1,
            self.release_results: 4, self.advance_clock: 4, self.open_competition: 4, self.return_to_draft: 1,
            self.start_next_year: 0.5,
        }  # fmt: skip
        for action in self.random.choices(list(weights), list(weights.values()), k=STEP_COUNT):
            self.step_number += 1
            competition = self.site.reload_viewer(self.organizer).competition
            if competition.is_public:
                self.oracle.collect_downloads(self.browsers[0], competition)
            with suppress(InputError, IndexError):  # rejected, or there is no task or phase to choose
                action()
                self.history.append(action.__name__)
            competition = self.site.reload_viewer(self.organizer).competition
            if competition.is_public:
                self.oracle.collect_downloads(self.browsers[0], competition)
                if leak := next(self.oracle.find_leaks(self.browsers[1], competition), None):
                    return f"{leak}, after {self.history}"
        return None

    def choose_task(self):
        return self.random.choice(self.organizer.competition.tasks)

    def choose_phase(self):
        return self.random.choice(self.organizer.competition.phases)

    def choose_rows(self):
        edit = self.random.choice(EDITS)
        return [[row[0], edit(row[1]), *row[2:]] for row in self.random.choice([CORPORA[0], *CORPORA])]

    def make_task(self, name, label):
        like = (
            task_versions.load_task(self.db, self.choose_task().sha256)
            if self.random.random() < 0.5
            else None
        )
        directory = make_corpus_task(
            name, label, self.choose_rows(), self.random.randrange(99), like, test_share=0.3
        )
        info = replace(directory.info, parent="") if self.random.random() < 0.5 else directory.info
        return Task({**directory.files, "task.toml": info.to_toml().encode()})

    def apply_staged(self, task, staged_versions):
        try:
            versions.apply_staged_version(self.db, self.organizer, task, staged_versions[0].sha256)
        except InputError:
            if self.random.random() < 0.7:
                versions.discard_staged_version(self.db, self.organizer, task)
            raise

    def add_task(self):
        if len(self.organizer.competition.tasks) < 4:
            new_task = tasks.NewTask(self.make_task(f"t{self.step_number}", self.random.choice("abc")))
            self.random.choice([tasks.add_tasks, remedies.add_with_remedies])(
                self.db, self.organizer, [new_task]
            )

    def get_label_column(self, task):
        return {"OFF": "a", "TIN": "b", "YES": "c"}[({"OFF", "TIN", "YES"} & set(task.labels)).pop()]

    def remake_task(self):
        task = self.choose_task()
        directory = self.make_task(task.summary["name"], self.get_label_column(task))
        self.apply_staged(task, [versions.stage_version(self.db, self.organizer, task, directory, "Again")])

    def replace_split(self):
        task, split = self.choose_task(), self.random.choice(["train", "dev", "test", "final"])
        rows = self.random.sample(self.choose_rows(), self.random.choice([4, 50, 160]))
        options = SplitOptions("text", self.random.choice([[self.get_label_column(task)]] * 3 + [[]]))
        file = SourceFile(to_csv(rows), "rows.csv")
        staged = source_files.stage_split(self.db, self.organizer, task, split, file, options=options)
        self.apply_staged(task, staged)

    def reveal_labels(self):
        directory = task_versions.load_task(self.db, (task := self.choose_task()).sha256)
        visible = Task.build(
            directory.info, {name: directory.labelled(name) for name in directory.split_names}, ()
        )
        self.apply_staged(
            task, [versions.stage_version(self.db, self.organizer, task, visible, "Labels for all")]
        )

    def remove_split(self):
        split = self.random.choice((task := self.choose_task()).summary["split_names"])
        self.apply_staged(task, source_files.stage_removal(self.db, self.organizer, task, split))

    def set_parent(self):
        task, parent = self.choose_task(), self.random.choice([None, self.choose_task()])
        self.apply_staged(task, source_files.stage_parent(self.db, self.organizer, task, parent))

    def apply_remedy(self):
        report = findings.check_competition(self.db, self.organizer)
        remedy = self.random.choice(report.remedies)
        task = self.organizer.get_task(remedy.task_slug)
        self.apply_staged(task, remedies.stage_remedy(self.db, self.organizer, task, remedy.action))

    def delete_task(self):
        tasks.delete_task(self.db, self.organizer, self.choose_task())

    def choose_dates(self):
        opens_at = now() + self.random.choice([-HOUR, HOUR, DAY, 3 * DAY])
        return {"opens_at": opens_at, "closes_at": opens_at + self.random.choice([2 * HOUR, DAY, 3 * DAY])}

    def add_phase(self):
        task, name = self.choose_task(), f"p{self.step_number}"
        split = self.random.choice(["test", "test", *task.summary["split_names"]])
        feedback = self.random.choice([Feedback.BLIND, *Feedback])
        settings = phases.PhaseSettings(
            name, name, [task.slug], **self.choose_dates(), feedback=feedback, split=split
        )
        phases.save_phase(self.db, self.organizer, settings)

    def move_phase(self):
        phase = self.choose_phase()
        phases.save_phase(
            self.db,
            self.organizer,
            replace(phases.PhaseSettings.from_phase(phase), **self.choose_dates()),
            phase,
        )

    def extend_deadline(self):
        phases.save_grant(
            self.db, self.organizer, self.choose_phase(), self.member.team, closes_at=now() + 2 * DAY
        )

    def delete_phase(self):
        phases.delete_phase(self.db, self.organizer, self.choose_phase())

    def release_results(self):
        phase = self.random.choice(
            [each for each in self.organizer.competition.phases if each.closes_at <= now()]
        )
        release_at = self.random.choice([None, now() + DAY])
        if not phase.results_at:
            for task in phase.tasks:
                gold = task_versions.load_task(self.db, task.sha256).labelled(phase.split)
                upload = uploads.Upload(
                    write_run(gold.ids, gold.labels), "run.csv", f"run {self.step_number}"
                )
                uploads.enter_run(self.db, self.organizer, task, phase, upload)
            releases.publish_results(self.db, self.organizer, phase, publish_at=release_at)
        releases.release_gold(self.db, self.organizer, phase, release_at)

    def advance_clock(self):
        self.clock.shift(self.random.choice([2 * HOUR, DAY, 2 * DAY]))

    def open_competition(self):
        set_public(self.db, self.organizer, True)

    def return_to_draft(self):
        set_public(self.db, self.organizer, False)

    def start_next_year(self):
        bundle = bundles.export_bundle(self.db, self.organizer)
        set_public(self.db, self.organizer, False)
        self.use_competition(
            bundles.import_bundle(self.db, self.organizer.user, bundle, f"c{self.step_number}", 5)
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_no_sequence_of_actions_leaks_a_ranked_label(site, clock, seed):
    simulation = Simulation(site, clock, seed)
    assert simulation.run() is None
    assert simulation.oracle.checked_count


@pytest.mark.parametrize("seed", range(3))
def test_the_same_actions_leak_when_the_check_is_disabled(site, clock, monkeypatch, seed):
    monkeypatch.setattr(guard, "_find_new_violations", lambda *_arguments: [])
    assert Simulation(site, clock, seed).run() is not None
