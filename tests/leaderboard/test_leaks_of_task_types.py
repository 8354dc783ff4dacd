"""The walk of test_leaks.py, on a site with every task type, a track, slices, attachments and categories."""

import re
import zlib
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from data_splits.sources.attachments import rename_attachments
from leaderboard.core.clock import now
from leaderboard.core.settings import Settings
from leaderboard.models import Part, RankedRun
from leaderboard.policy import schedule, visibility
from leaderboard.releases.service import publish_results
from leaderboard.runs import counted_runs
from scorer.runs import write_run
from scorer.task import Split, Task, TaskInfo
from scorer.task.storage import zip_files
from scorer.task.track import Track
from tests.leaderboard.factories import DAY, IDS, PARTS, generate_posts
from tests.leaderboard.question_factories import add_question, answer
from tests.leaderboard.route_crawler import CrawlPlan, crawl_routes, prepare_crawl
from tests.leaderboard.task_factories import LABELS, TASK_TYPES, generate_cells
from tests.leaderboard.test_leaks import list_differences

TRACK_TASKS = ("mar", "ron")
TYPES_BY_SLUG = {name: name for name in TASK_TYPES if name != "multi-label"}
SLUGS = (*TYPES_BY_SLUG, "langs")
TYPES_BY_SLUG |= dict.fromkeys(TRACK_TASKS, "multi-label")
PUBLIC_COUNT = PARTS.count("public")


def generate_gold(name, split, variant):
    """The variants agree only on the public part of the live split, "test"."""
    shared_count = PUBLIC_COUNT if split == "test" else 0
    cells = generate_cells(TYPES_BY_SLUG[name], len(IDS), f"{name} {split} {variant}")
    return generate_cells(TYPES_BY_SLUG[name], shared_count, name) + cells[shared_count:]


def create_task(name, split_variants, list_groups):
    """`split_variants` maps each split to the variant of its labels, and of its texts and attachments."""
    task_type = TYPES_BY_SLUG[name]
    columns = {"inputs": ("context",), "slices": ("group",), "attachment": "image"}
    info = TaskInfo(
        name, LABELS[task_type], task_type=task_type, metric="rmse" * (name == "regression"), **columns
    )
    splits, images = {}, {}
    for split, (gold_variant, text_variant) in split_variants.items():
        ids, seed = [f"{split}-{item_id}" for item_id in IDS], f"{name} {split} {text_variant}"
        columns = {
            "context": generate_posts(len(ids), f"{seed} context"),
            "group": list_groups(),
            "image": [f"{each}.png" for each in ids],
        }
        images |= {key: f"{seed} {key}".encode() for key in columns["image"]}
        splits[split] = Split(
            ids, generate_posts(len(ids), seed), generate_gold(name, split, gold_variant), PARTS, columns
        )
    splits, attachments = rename_attachments(info, splits, images)
    return Task.build(info, splits, tuple(splits), attachments)


def build_run(slug, split, variant):
    """A run that is perfect on one variant of the gold, so that the variant decides which run is best."""
    if slug == "langs":
        return zip_files({f"{name}.csv": build_run(name, split, variant) for name in TRACK_TASKS})
    return write_run([f"{split}-{item_id}" for item_id in IDS], generate_gold(slug, split, variant))


class TypedSite:
    def __init__(self, site, split_variants, list_groups, slugs=SLUGS):
        prepare_crawl(site.app)
        tasks = {
            name: create_task(name, split_variants, list_groups)
            for name in TYPES_BY_SLUG
            if name in (*slugs, *TRACK_TASKS)
        }
        track = Track.build("langs", [tasks.pop(name) for name in TRACK_TASKS])
        self.site, self.organizer = site, site.create_competition(tasks=list(tasks.values()))
        site.add_track(self.organizer, track, allows_skipping=True)
        add_question(site, self.organizer, "data", choices=("own", "any"), is_category=True)
        self.member, self.rival = (site.create_team(self.organizer, name) for name in ("Owls", "Larks"))
        self.slugs, self.run_ids = slugs, []

    def add_phase(self, feedback, split, **settings):
        phase = self.site.create_phase(
            self.organizer, feedback, split=split, ranked_run=RankedRun.BEST, **settings
        )
        for slug in self.slugs:
            subject = self.organizer.get_task_or_track(slug)
            for member, variant in ((self.rival, "b"), (self.member, "b"), (self.member, "a")):
                run = self.site.submit_run(member, phase, build_run(slug, split, variant), subject)
            answer(self.site, self.member, run, data="own")
            self.run_ids.append(run.id)
        return phase

    def crawl(self, viewer, request_pattern="", uploads=()):
        def list_uploads(url):
            slug = url.split("/")[-2 if "/tasks/" in url else -1]
            if slug not in SLUGS:
                return [(b"", "submit", {})]
            return [(build_run(slug, split, url), "submit", {"phase": phase}) for phase, split in uploads]

        # Where both are open, the live phase is the default.
        query_strings = ("phase=blind", "runs=all&intervals=1&task=ron", "slice=north-a", "part=private")
        arguments = {"task": [*self.slugs, TRACK_TASKS[0]], "run_id": self.run_ids, "number": [1]}
        return crawl_routes(
            self.site, viewer, CrawlPlan(arguments, query_strings, list_uploads, request_pattern)
        )


@pytest.fixture
def open_site(site_cache, tmp_path_factory, clock):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            site_cache.open_site(Settings.model_construct(home=tmp_path_factory.mktemp("home")))
        )


def assert_equal_responses(first, second):
    assert list_differences(first, second) == []
    assert [key for key, response in first.items() if response[0] >= 500] == []


def test_no_response_depends_on_hidden_labels_slices_or_attachments(open_site, subtests):
    """A live phase on "test" and a blind one on "final" are open. No phase has released "later"."""
    sites = []
    for variant in "ab":
        groups = [f"north-{variant}", f"south-{variant}"] * 20 if variant == "a" else ["west-b"] * 40
        split_variants = {"test": (variant, ""), "final": (variant, ""), "later": (variant, variant)}
        sites.append(site := TypedSite(open_site(), split_variants, groups.copy))
        site.add_phase("live", "test", shows_details=True)
        site.add_phase("blind", "final")

    def get_visibility_with_ranked_part(viewer, phase, subject):
        return visibility.ScoreVisibility(schedule.list_final_parts(phase, subject))

    planted_leaks = {
        "slice names": (patch.object(visibility, "_has_hidden_slices", return_value=False), "/board/spans$"),
        "the run that counts": (
            patch.object(counted_runs, "visibility", get_score_visibility=get_visibility_with_ranked_part),
            r"/c/cup/runs$",
        ),
        "a track's private mean": (
            patch.object(
                visibility, "get_score_visibility", lambda *_: visibility.ScoreVisibility((Part.PRIVATE,))
            ),
            "/langs/board.csv",
        ),
        "attachments": (
            patch.object(schedule, "list_released_splits", return_value=["later"]),
            "/data/spans.zip",
        ),
    }
    for name, (planted_leak, url_pattern) in planted_leaks.items():
        with subtests.test(f"the walk finds a planted leak of {name}"), planted_leak:
            assert list_differences(*(site.crawl(site.member, f"GET .*{url_pattern}") for site in sites))

    uploads = [("live", "test"), ("blind", "final")]
    first, second = (site.crawl(site.member, uploads=uploads) for site in sites)
    assert_equal_responses(first, second)
    for slug in SLUGS:
        api_url = f"/api/v1/competitions/cup/tasks/{slug}"
        assert [first["POST", f"{api_url}/runs", attempt][0] for attempt in (0, 1)] == [201, 201]
        assert b'"team":"Larks"' in first["GET", f"{api_url}/board?runs=all&intervals=1&task=ron", 0][2]
        assert first["GET", f"{api_url}/data", 0][0] == 200


def test_no_published_page_or_file_depends_on_a_small_slice(open_site, clock):
    start, responses = now(), []
    for variant, rare_index in (("a", 3), ("b", 21)):
        clock.move_to(start)
        groups = ["north-a"] * len(IDS)
        groups[rare_index] = f'["north-a", "rare-{variant}"]'
        site = TypedSite(open_site(), {"test": ("a", "")}, groups.copy, ("spans", "langs"))
        phase = site.add_phase("blind", "test")
        clock.shift(2 * DAY)
        release = publish_results(site.site.db, site.organizer, phase)
        # The kit and the archive are slow to render, and are made from the snapshot alone.
        snapshot = zlib.decompress(release.content).decode()
        assert ("north-a" in snapshot, "rare-" in snapshot) == (True, False)
        responses.append(site.crawl(site.member, "^GET (?!.*(kit.zip|/submit|/progress|/data/|/sample))"))
    assert_equal_responses(*responses)
    # The large slice is published, so the walk has seen every kind of page that could show the small one.
    urls = [url for (_, url, _), response in responses[0].items() if b"north-a" in response[2]]
    for pattern in ("/board/spans", r"/runs/\d+$", "/results/blind/1/tasks/spans$"):
        assert any(re.search(pattern, url) for url in urls), pattern
