"""The Data page and the downloads, for every task type and for tracks."""

import io
import zipfile

import pytest

import scorer
from leaderboard.core.errors import Forbidden
from leaderboard.core.settings import Settings
from leaderboard.database.transactions import write_transaction
from leaderboard.tasks import downloads
from scorer.task import Task, Track
from tests.leaderboard.factories import DAY, HOUR
from tests.leaderboard.task_factories import TASK_TYPES, create_toy_track, create_typed_task


@pytest.fixture
def new_settings(tmp_path):
    return lambda: Settings.model_construct(home=tmp_path / "home")


def read_members(content):
    archive = zipfile.ZipFile(io.BytesIO(content))
    return {name.partition("/")[2]: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("task_type", TASK_TYPES)
def test_test_texts_and_attachments_wait_for_their_phase_and_slices_are_never_released(
    site, clock, task_type
):
    organizer = site.create_competition(tasks=[create_typed_task(task_type, has_columns=True)])
    site.create_phase(organizer, opens=HOUR)
    browser = site.open_browser(site.create_team(organizer, "Owls"))
    before = read_members(browser.get("/c/cup/data/toy.zip").response.data)
    assert "attachments/train/train0.png" in before
    assert not [name for name in before if "test" in name]
    assert browser.get("/c/cup/data/toy/blind/sample.csv").status == 409
    assert "Sample RUN file" not in browser.get("/c/cup/data").text

    clock.shift(2 * HOUR)
    content = browser.get("/c/cup/data/toy.zip").response.data
    after = read_members(content)
    assert after["attachments/test/t00.png"] == b"image of toy test t00.png"
    assert after["test.csv"].startswith(b"id,text,context,image\n")
    assert not [name for name, data in after.items() if "hidden" in name or b"north" in data]
    page = browser.get("/c/cup/data")
    assert all(
        text in page.text
        for text in (task_type.capitalize(), "context", "image", "The label of each item is")
    )
    assert ("lower is better" in page.text) == (task_type == "distribution")
    sample = browser.get(page.html.find("a", string="Sample RUN file for test")["href"]).response.data
    assert scorer.check(Task.from_zip(content), sample).item_count == 40


@pytest.mark.parametrize("shares_items", [False, True])
def test_a_tracks_zip_opens_as_a_track_and_its_sample_is_valid(site, clock, shares_items):
    organizer = site.create_competition(tasks=[])
    site.add_track(organizer, create_toy_track("multi-label", shares_items=shares_items, has_columns=True))
    site.create_phase(organizer)
    browser = site.open_browser(site.create_team(organizer, "Owls"))
    track = Track.from_zip(browser.get("/c/cup/data/langs.zip").response.data)
    assert (track.name, list(track.tasks)) == ("langs", ["mar", "ron", "deu"])
    assert not any(task.has_gold("test") for task in track.tasks.values())
    assert not [name for name, data in track.files.items() if "hidden" in name or b"north" in data]
    assert list(scorer.check(track, browser.get("/c/cup/data/langs/blind/sample.csv").response.data)) == list(
        track.tasks
    )
    assert browser.get("/c/cup/data").rows == [[name, "20", "20", "40 no labels"] for name in track.tasks]
    assert site.open_browser().get("/c/cup/data/langs.zip").path == "/login"


def test_a_task_without_released_data_keeps_its_subdirectory_but_not_its_source(site, clock):
    complete = create_typed_task(name="ron", source="The secret corpus")
    test_only = Task(
        {name: data for name, data in complete.files.items() if name not in ("train.csv", "dev.csv")}
    )
    organizer = site.create_competition(tasks=[])
    site.add_track(organizer, Track.build("langs", [create_typed_task(name="mar"), test_only]))
    content = (
        site.open_browser(site.create_team(organizer, "Owls")).get("/c/cup/data/langs.zip").response.data
    )
    track = Track.from_zip(content)
    assert (track.tasks["ron"].split_names, track.tasks["ron"].info.source) == ([], "")


def test_baselines_get_the_phases_texts_before_it_opens_and_never_its_gold(site, organizer, member, clock):
    phase = site.create_phase(organizer, opens=HOUR)

    def download(viewer):
        return downloads.build_phase_data_zip(site.db, viewer, phase.tasks[0], phase)[0]

    before = download(organizer)
    task = Task.from_zip(before)
    assert (task.split_names, task.has_gold("test")) == (["train", "dev", "test"], False)
    with pytest.raises(Forbidden):
        download(member)
    clock.shift(2 * DAY)
    with write_transaction(site.db):
        phase.gold_at = phase.closes_at
    assert Task.from_zip(downloads.build_data_zip(site.db, member, phase.tasks[0])[0]).has_gold("test")
    assert download(organizer) == before
