"""Organizers add, change and correct tracks."""

from pathlib import Path

import pytest

from data_splits.stages import with_parent
from leaderboard.competitions import bundles, deletion
from leaderboard.core.errors import Conflict
from leaderboard.models import RankedRun, TaskRow, TaskVersion, TrackRow
from leaderboard.questionnaires.service import list_question_settings
from leaderboard.runs.standings import get_final_standings
from leaderboard.storage import task_versions
from leaderboard.tasks import source_files, versions
from leaderboard.tasks.service import add_task, delete_task
from leaderboard.tracks import service
from leaderboard.tracks.service import NewTrack
from scorer.tables import write_csv
from scorer.task.storage import zip_files
from tests.leaderboard.exposure.conftest import site as site
from tests.leaderboard.exposure.corpus import create_draft_competition
from tests.leaderboard.factories import IDS
from tests.leaderboard.manage.conftest import manage as manage
from tests.leaderboard.question_factories import add_question
from tests.leaderboard.task_factories import (
    apply_preview,
    build_source_csv,
    build_track_zip,
    create_toy_track,
    create_typed_task,
    predict_cells,
)

FORM_DEFAULTS = {"title": "Emotions", "slug": "langs", "dev_share": 0, "test_share": 0, "public_share": 30}
TRACK_URL = "/c/cup/manage/tasks/langs"


@pytest.fixture
def organizer(site):
    return site.create_competition(tasks=[])


def zip_sources(track, splits, **options):
    return zip_files(
        {
            f"corpus/{split}/{name}.csv": build_source_csv(task, split, **options)
            for name, task in track.tasks.items()
            for split in splits
        }
    )


def load_tests(site, track):
    site.db.expire_all()
    return {task.slug: task_versions.load_task(site.db, task.sha256).labelled("test") for task in track.tasks}


def get_labels_by_text(split):
    return dict(zip(split.texts, split.labels, strict=True))


def test_a_zip_of_languages_becomes_a_track_whose_texts_and_gold_follow_later(site, organizer):
    source, browser = create_toy_track("multi-label"), site.open_browser(organizer)
    page = browser.post(
        "/c/cup/manage/new-task/files", file=zip_sources(source, ["train", "dev"]), task_type="multi-label",
        grouping="skippable", id="id", **FORM_DEFAULTS,
    )  # fmt: skip
    assert "Emotions is added, as a track of 3 tasks." in page.text
    track = site.reload_viewer(organizer).get_track("langs")
    assert track.allows_skipping and [task.slug for task in track.tasks] == ["deu", "mar", "ron"]

    only_marathi = zip_files({"mar.csv": build_source_csv(source.tasks["mar"], "test", has_labels=False)})
    page = browser.post(f"{TRACK_URL}/split", split="test", file=only_marathi)
    assert "There is no test file for deu and ron" in page.text and site.count_rows(TaskVersion) == 3
    preview = browser.post(
        f"{TRACK_URL}/split", split="test", file=zip_sources(source, ["test"], has_labels=False)
    )
    assert preview.rows[0][0] == "deu , mar , ron" and "In test: 40 items added." in preview.rows[0][1]
    apply_preview(browser, preview, "langs")
    assert "train 60 · dev 60 · test 120 (no labels yet)" in browser.get("/c/cup/manage/").rows[0]

    everything = zip_sources(source, ["train", "dev", "test"])
    apply_preview(browser, browser.post(f"{TRACK_URL}/gold", split="test", file=everything), "langs")
    for name, test in load_tests(site, track).items():
        assert sorted(test.ids) == IDS
        assert get_labels_by_text(test) == get_labels_by_text(source.tasks[name].labelled("test"))
    assert [heading.text for heading in browser.get("/c/cup/").html.select(".card h3")] == ["Emotions"]


def test_label_columns_become_a_track_whose_later_items_share_ids_and_parts(site, organizer):
    source, browser = (
        create_toy_track(names=("toxic", "engaging"), shares_items=True),
        site.open_browser(organizer),
    )

    def build_file(split, header=("text", "toxic", "engaging")):
        splits = [task.labelled(split) for task in source.tasks.values()]
        return write_csv(
            header, zip(splits[0].texts, *(each.labels for each in splits[: len(header) - 1]), strict=True)
        )

    browser.post(
        "/c/cup/manage/new-task/files", file=build_file("train"), label="toxic\nengaging", **FORM_DEFAULTS
    )
    page = browser.post(
        f"{TRACK_URL}/split", split="test", file=build_file("test", ("text", "label")), has_labels="y"
    )
    assert "Both toxic and engaging would get column 2" in page.text
    preview = browser.post(f"{TRACK_URL}/split", split="test", file=build_file("test"), has_labels="y")
    apply_preview(browser, preview, "langs")
    toxic, engaging = load_tests(site, site.reload_viewer(organizer).get_track("langs")).values()
    assert (toxic.ids, toxic.texts, toxic.parts) == (engaging.ids, engaging.texts, engaging.parts)
    assert get_labels_by_text(engaging) == get_labels_by_text(source.tasks["engaging"].labelled("test"))


def test_a_track_is_added_whole_or_not_at_all(site, organizer):
    tasks, browser = create_toy_track().tasks, site.open_browser(organizer)
    files = {f"{name}/{path}": data for name, task in tasks.items() for path, data in task.files.items()}
    damaged = zip_files(files | {"ron/hidden/test.csv": b"id,label\nt00,HOF\n"})
    assert (
        "ron: hidden/test.csv does not fit"
        in browser.post("/c/cup/manage/new-task/zip", file=damaged, slug="langs").text
    )
    opposite = create_typed_task("distribution", "odd").files
    mixed = zip_files(files | {f"odd/{path}": data for path, data in opposite.items()})
    assert "opposite directions" in browser.post("/c/cup/manage/new-task/zip", file=mixed, slug="langs").text
    assert site.count_rows(TaskRow) == site.count_rows(TrackRow) == 0
    assert (
        "a track of 3 tasks"
        in browser.post("/c/cup/manage/new-task/zip", file=zip_files(files), slug="langs").text
    )


def test_two_tracks_can_have_the_same_languages(site, organizer):
    site.add_track(organizer, create_toy_track())
    second = site.add_track(organizer, create_toy_track("regression"), slug="intensity")
    assert (second.tasks[0].slug, second.tasks[0].name_in_track) == ("intensity-mar", "mar")
    with pytest.raises(Conflict, match="already a track named langs"):
        add_task(site.db, organizer, create_typed_task(name="langs"))


def test_a_tracks_tasks_share_their_phases_and_are_fixed_by_its_first_run(site, organizer):
    directories = create_toy_track(names=("mar", "ron", "deu", "eng"))
    for directory in directories.tasks.values():
        add_task(site.db, organizer, directory)
    phase = site.create_phase(organizer, tasks=["mar"])
    site.create_phase(organizer, slug="other", tasks=["eng"])
    new = NewTrack("langs", [], allows_skipping=True)
    with pytest.raises(Conflict, match="mar and eng are in different phases"):
        service.group_tasks(site.db, organizer, new, ["mar", "eng"])
    track = service.group_tasks(site.db, organizer, new, ["mar", "ron"])
    service.set_tasks(site.db, organizer, track, ["mar", "deu"])
    assert [task.slug for task in track.tasks] == ["mar", "deu"]
    assert [task.slug for task in phase.tasks] == ["mar", "ron", "deu"]

    content = build_track_zip(directories, {"mar": []})
    site.submit_run(site.create_team(organizer, "Owls"), phase, content, track)
    for change in (
        lambda: service.set_tasks(site.db, organizer, track, ["mar", "deu", "ron"]),
        lambda: service.delete_track(site.db, organizer, track),
        lambda: service.update_track(site.db, organizer, track, title="New", allows_skipping=False),
    ):
        with pytest.raises(Conflict, match="has runs"):
            change()


def test_a_version_cannot_break_its_track(site, organizer):
    track = site.add_track(organizer, create_toy_track("regression", names=("mar", "ron")))
    mar = track.tasks[0]
    with pytest.raises(Conflict, match="opposite directions: mae and spearman"):
        source_files.stage_metric(site.db, organizer, mar, "mae")
    with pytest.raises(Conflict, match="cannot be in one track"):
        versions.stage_edit(site.db, organizer, mar, lambda task: with_parent(task, "ron"), "Parent")
    with pytest.raises(Conflict, match="needs two tasks"):
        delete_task(site.db, organizer, mar)
    staged = source_files.stage_metric(site.db, organizer, track, "mae")
    with pytest.raises(Conflict, match="opposite directions"):
        versions.apply_staged_version(site.db, organizer, mar, staged[0].sha256)
    versions.apply_staged_version(site.db, organizer, track, versions.get_checksum(staged))
    assert (track.official_metric.title, track.official_metric.higher_is_better) == ("Mean MAE", False)


def test_a_correction_previews_the_mean_and_the_task(site, organizer):
    source = create_toy_track(names=("mar", "ron"), metric="accuracy")
    track, phase = site.add_track(organizer, source), site.create_phase(organizer)
    for name, wrong_indices in (("Owls", {"mar": [], "ron": [9]}), ("Larks", {"mar": [3, 4], "ron": []})):
        site.submit_run(
            site.create_team(organizer, name), phase, build_track_zip(source, wrong_indices), track
        )
    browser, corrected = site.open_browser(organizer), predict_cells(source.tasks["mar"], [3])[3]
    url = "/c/cup/manage/tasks/mar/corrections"
    preview = browser.post(url, split="test", corrections=f"t03,{corrected}", note="Wrong")
    assert preview.rows[1:3] == [
        ["Larks", "2", "1", "0.9750", "0.9875"],
        ["Owls", "1", "2", "0.9875", "0.9750"],
    ]
    assert preview.rows[3][2::2] == preview.rows[4][2::2] == ["1", "0.9750"]
    apply_preview(browser, preview, "mar")
    site.db.expire_all()
    assert get_final_standings(site.db, phase, track).by_team[0].entry.team_name == "Larks"


def test_one_fix_shuffles_all_tasks_with_the_same_items_alike(site):
    organizer = create_draft_competition(site)
    source = create_toy_track(names=("a", "b"), shares_items=True, gold=["HOF"] * 20 + ["NOT"] * 20)
    track, browser = site.add_track(organizer, source), site.open_browser(organizer)
    assert "Shuffle langs and give it new ids" in browser.get("/c/cup/manage/audit").text
    preview = browser.post("/c/cup/manage/tasks/a/remedy", remedy="shuffle")
    assert "Nothing compromises a test set" in preview.text
    apply_preview(browser, preview, "langs")
    first, second = load_tests(site, track).values()
    assert (first.ids, first.texts) == (second.ids, second.texts) and first.ids[0] != "t00"


def test_a_bundle_carries_tracks_rules_and_questions_and_its_draft_can_be_deleted(new_site):
    site = new_site()
    organizer = site.create_competition(tasks=[])
    site.add_track(organizer, create_toy_track("spans", has_columns=True), allows_skipping=True)
    add_question(site, organizer, "paper")
    site.create_phase(organizer, ranked_run=RankedRun.LAST, requires_answers=True)
    copy = bundles.import_bundle(site.db, None, bundles.export_bundle(site.db, organizer), "next")
    (track,), (phase,) = copy.competition.tracks, copy.competition.phases
    assert track.allows_skipping and phase.tasks == track.tasks
    assert [task.sha256 for task in track.tasks] == [task.sha256 for task in organizer.competition.tasks]
    assert (phase.ranked_run, phase.requires_answers) == (RankedRun.LAST, True)
    questions = [list_question_settings(site.db, each.competition.id) for each in (organizer, copy)]
    assert questions[0] == questions[1] != []
    site.submit_baseline(copy, phase, build_track_zip(create_toy_track("spans")), task=track)
    deletion.delete_competition(site.db, copy)
    assert (site.count_rows(TrackRow), site.count_rows(TaskRow)) == (1, 3)


def test_the_commands_make_and_change_a_track(organizer, manage):
    source = create_toy_track("multi-label")
    Path("corpus.zip").write_bytes(zip_sources(source, ["train", "test"]))
    output = manage("tasks make cup corpus.zip --name langs --task-type multi-label --id id --dev-share 0")
    assert "They form the track langs" in output
    assert "The new versions of langs are in use" in manage("tasks metric cup langs jaccard --apply")
    Path("fix.csv").write_text("id,joy,anger,fear\nt00,1,1,1\n")
    assert '["anger", "fear", "joy"]' in manage("tasks correct cup mar fix.csv --note Wrong --apply")
    manage("tracks remove-tasks cup langs deu")
    manage("tracks edit cup langs --allow-skipping --title Emotions")
    expected = {"slug": "langs", "title": "Emotions", "allows_skipping": True, "tasks": ["mar", "ron"]}
    assert manage.run_json("tracks list cup") == [expected]
    manage("tasks export cup langs --out track.zip")
    manage("tracks delete cup langs --with-tasks --yes")
    manage("tasks add cup track.zip")
    manage("tracks add-tasks cup langs deu")
    assert {(row["track"], row["metric"]) for row in manage.run_json("tasks list cup")} == {
        ("langs", "jaccard")
    }
