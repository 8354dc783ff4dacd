"""Importing Codabench and CodaLab bundles."""

import io
import uuid
import zipfile
from datetime import UTC, datetime

import pytest

from leaderboard.codabench.bundle import Bundle
from leaderboard.codabench.definition import PhaseEntry
from leaderboard.codabench.pending_phases import list_pending_phases
from leaderboard.codabench.service import ImportOptions, import_competition
from leaderboard.codabench.subtasks import name_subtasks
from leaderboard.competitions.deletion import delete_competition
from leaderboard.competitions.service import set_public
from leaderboard.models import Competition, PendingPhase, Role
from leaderboard.policy.viewer import load_viewer
from leaderboard.questionnaires.service import list_question_settings
from leaderboard.storage.task_versions import load_task
from leaderboard.tasks.service import add_task
from leaderboard.web.templating import render_markdown
from scorer.errors import InputError
from scorer.runs import read_run
from scorer.tables import write_csv
from scorer.task.storage import zip_files
from tests.leaderboard.codabench_bundles import SPLITS, build_bundle, write_columns
from tests.leaderboard.factories import create_clean_task, generate_split
from tests.leaderboard.forms import submit_form

pytestmark = [
    pytest.mark.parametrize("new_settings", ["sqlite"], indirect=True),
    pytest.mark.usefixtures("clock"),
]
TEST_GOLD = write_columns(SPLITS["test"], "id", "text", "label")


def run_import(site, content, **options):
    organizer, report = import_competition(site.db, None, Bundle.from_zip(content), ImportOptions(**options))
    tasks = {task.slug: load_task(site.db, task.sha256) for task in organizer.competition.tasks}
    return organizer.competition, tasks, " ".join(report.attention)


def build_one_phase_bundle(files, column="Score", sorting="desc", **phase):
    return build_bundle(
        {f"reference/{name}": content for name, content in files.items()},
        tasks=[{"index": 0, "reference_data": "reference"}],
        phases=[{"name": "Final", "start": "2030-05-01", "end": "2030-06-01 00:00", "tasks": [0]} | phase],
        leaderboards=[{"columns": [{"title": column, "sorting": sorting}]}],
    )


def test_a_bundle_becomes_a_draft_that_takes_runs_and_hides_its_labels(site):
    host = site.create_user("host", Role.HOST)
    assert site.open_browser(site.create_user("member")).get("/import-codabench").status == 403
    browser = site.open_browser(host)
    page = submit_form(browser, browser.get("/import-codabench"), "Import", bundle=build_bundle(), slug="cup")
    assert "The metric weighted_f1 is a guess from the leaderboard's column 'F1'" in page.text
    assert "The task type single-label is a guess" in page.text
    assert site.open_browser().get("/c/cup/").status == 404

    competition = site.db.query(Competition).one()
    assert (competition.title, competition.agreement, competition.registration) == (
        "Toy Offense 2030",
        "Research only.",
        "approval",
    )
    assert competition.overview == "# Welcome\n\nUse `<id>,<label>` rows."
    assert [(each.title, each.body) for each in competition.pages] == [
        ("About the data", "## Files\n\nSee [it](https://example.org).")
    ]
    assert [
        (each.slug, each.split, each.feedback, each.max_runs, each.daily_runs, each.ranked_run)
        for each in competition.phases
    ] == [
        ("development", "dev", "open", None, 10, "last"),
        ("evaluation", "test", "blind", 3, None, "last"),
        ("post-evaluation", "test", "open", None, None, "last"),
    ]
    assert competition.phases[1].closes_at == datetime(2030, 5, 10, 11, 59, tzinfo=UTC)
    assert [
        (each.label, each.choices, each.is_required, each.is_public)
        for each in list_question_settings(site.db, competition.id)
    ] == [
        ("Extra data", ("Yes", "No"), True, False),
        ("Size", ("No", "2.10"), False, True),
    ]
    task = load_task(site.db, competition.tasks[0].sha256)
    for name, expected in SPLITS.items():
        split = task.labelled(name)
        assert (split.ids, split.texts, split.labels) == (expected.ids, expected.texts, expected.labels)
        assert task.is_hidden(name) == (name != "train")

    organizer = load_viewer(site.db, "cup", host)
    set_public(site.db, organizer, True)
    run = site.submit_baseline(organizer, competition.phases[1], write_columns(SPLITS["test"], "id", "label"))
    assert "1.0000" in browser.get(f"/c/cup/runs/{run.id}").text


@pytest.mark.parametrize(
    ("header", "cells", "column", "expected"),
    [
        ("label", ["0", "1"], "Accuracy", ("single-label", "accuracy")),
        ("label", ["0", "1"], "F1 (binary)", ("single-label", "class_f1")),
        ("label", ["1", "2", "3"], "Pearson r", ("regression", "pearson")),
        ("score", ["0.25", "0.5"], "Score", ("regression", "spearman")),
        ("anger,joy", ["0,1", "1,1", "1,0"], "microF1", ("multi-label", "micro_f1")),
        ("label", ["anger|joy", "joy"], "F1", ("multi-label", "macro_f1")),
        ("spans", ["[]", '"[0, 1, 2]"'], "F1", ("spans", "span_f1")),
        ("low,high", ["0.25,0.75", "1,0"], "Score", ("distribution", "cross_entropy")),
    ],
)
def test_the_task_type_and_metric_are_guessed_and_stated(site, header, cells, column, expected):
    rows = [f"i{index},{text},{cells[index % len(cells)]}" for index, text in enumerate(SPLITS["test"].texts)]
    gold = "\n".join([f"id,text,{header}", *rows]).encode()
    _, tasks, attention = run_import(site, build_one_phase_bundle({"gold.csv": gold}, column))
    (task,) = tasks.values()
    assert (task.info.task_type, task.info.metric) == expected
    assert all(name in attention for name in expected)
    assert ("opposite direction" in attention) == (expected[1] == "cross_entropy")


def test_files_or_columns_of_one_phase_become_a_track(site):
    files = {"mar_test.csv": TEST_GOLD, "ron_test.csv": write_columns(SPLITS["dev"], "id", "text", "label")}
    files |= {"mar_dev.csv": write_columns(SPLITS["train"], "id", "label"), "README.txt": b"Notes"}
    competition, tasks, attention = run_import(site, build_one_phase_bundle(files), slug="files")
    assert [task.slug for task in competition.tracks[0].tasks] == ["mar", "ron"]
    assert tasks["mar"].labelled("test").labels == SPLITS["test"].labels
    assert "reference/mar_dev.csv" in attention

    rows = [
        f"i{index},{text},{index % 2},{index % 3 // 2}" for index, text in enumerate(SPLITS["test"].texts)
    ]
    bundle = build_one_phase_bundle({"gold.csv": "\n".join(["id,text,toxic,engaging", *rows]).encode()})
    competition, tasks, _ = run_import(site, bundle, slug="columns", task_type="single-label")
    assert [task.slug for task in competition.tracks[0].tasks] == ["toxic", "engaging"]
    assert tasks["toxic"].labelled("test").parts == tasks["engaging"].labelled("test").parts
    with pytest.raises(InputError, match="No task could be built"):
        run_import(site, bundle, slug="wrong", metric="bleu")


def test_a_gold_without_ids_takes_a_run_in_order_that_counts_from_zero(site):
    split = SPLITS["test"]
    _, tasks, _ = run_import(
        site, build_one_phase_bundle({"gold.csv": write_columns(split, "text", "label")})
    )
    (task,) = tasks.values()
    content = "".join(f"{index}\t{label}\n" for index, label in enumerate(split.labels)).encode()
    gold = task.gold("test")
    assert read_run(content, gold.items).label_indices.tolist() == gold.label_indices.tolist()


def test_a_phase_that_shares_the_test_set_never_shows_its_private_scores(site):
    phases = [
        {"name": name, "start": f"2030-0{month}-01", "tasks": [1]}
        for name, month in (("Feedback", 5), ("Final", 6))
    ]
    competition, _, attention = run_import(site, build_bundle(phases=phases))
    assert [(each.feedback, each.closes_at.month) for each in competition.phases] == [
        ("live", 6),
        ("blind", 7),
    ]
    assert "Final has no end" in attention


def test_what_cannot_be_read_is_reported_and_the_rest_is_imported(site):
    files = {
        "test_reference.zip": zip_files({"model.npy": bytes(range(256))}),
        "pages/data.html": None,
        "dev/input/posts.csv": None,
    }
    pages = [
        {"title": "Data", "file": "pages/data.html"},
        {"title": "Gold", "file": "dev/reference/gold.csv"},
    ]
    pages += [{"title": "Outside", "file": "../../outside.md"}]
    competition, tasks, attention = run_import(site, build_bundle(files, pages=pages))
    assert (competition.pages, competition.overview, len(competition.phases)) == ([], "", 3)
    assert tasks["toy-offense-2030"].split_names == ["train", "dev"]
    assert not any(tasks["toy-offense-2030"].split("dev").texts)  # the test inputs have the same ids
    for expected in (
        "no file 'pages/data.html'",
        "stays hidden",
        "not a path inside",
        "Evaluation waits",
        "but no texts",
    ):
        assert expected in attention


def test_phases_without_readable_data_are_kept_until_they_get_a_task(site):
    keys = [str(uuid.UUID(int=index)) for index in (0, 1)]
    entries = [{"index": index, "key": key, "reference_data": key} for index, key in enumerate(keys)]
    host = site.create_user("host", Role.HOST)
    organizer, report = import_competition(
        site.db, host, Bundle.from_zip(build_bundle(tasks=entries)), ImportOptions("cup")
    )
    assert "No task was imported for Development, Evaluation and Post-Evaluation" in str(report.attention)
    assert "the bundle has only its key" in report.attention[0]
    add_task(site.db, organizer, create_clean_task(hidden=("dev", "test")))
    browser = site.open_browser(host)
    selections = {"phase.evaluation": "toy", "phase.post-evaluation": "(discard)"}
    submit_form(browser, browser.get("/c/cup/manage/imported-phases"), "Save", **selections)
    organizer = site.reload_viewer(organizer)
    (phase,) = organizer.competition.phases
    assert (phase.feedback, phase.max_runs, phase.ranked_run) == ("blind", 3, "last")
    assert phase.closes_at == datetime(2030, 5, 10, 11, 59, tzinfo=UTC)
    assert [each.slug for each in list_pending_phases(site.db, organizer)] == ["development"]
    delete_competition(site.db, organizer)
    assert site.count_rows(PendingPhase) == 0


def build_gold(seed, class_count):
    texts = generate_split(30, seed).texts
    rows = [(f"{seed}{index}", text, str(index % class_count)) for index, text in enumerate(texts)]
    return write_csv(("id", "text", "label"), rows)


def test_subtasks_with_their_own_phases_keep_their_own_classes(site):
    names = ["ST1 Development", "ST1 Testing", "ST2 Development", "ST2 Testing", "Post-evaluation"]
    files = {f"r{index}/gold.csv": build_gold(f"s{index}x", 2 + index // 2) for index in range(4)}
    phases = [
        {"name": name, "start": f"2030-0{month}-01", "tasks": [task_index]}
        for name, month, task_index in zip(names, (5, 6, 5, 6, 7), (0, 1, 2, 3, 1), strict=True)
    ]
    phases[0]["public_data"] = "first"
    files["first/train.csv"] = build_gold("train", 2)
    entries = [{"index": index, "reference_data": f"r{index}"} for index in range(4)]
    competition, tasks, _ = run_import(site, build_bundle(files, tasks=entries, phases=phases))
    assert {name: (len(task.info.labels), task.split_names) for name, task in tasks.items()} == {
        "st1": (2, ["train", "dev", "test"]),
        "st2": (3, ["dev", "test"]),
    }
    assert {each.title: (each.tasks[0].slug, each.split, each.feedback) for each in competition.phases} == {
        "ST1 Development": ("st1", "dev", "open"),
        "ST1 Testing": ("st1", "test", "blind"),
        "ST2 Development": ("st2", "dev", "open"),
        "ST2 Testing": ("st2", "test", "blind"),
        "Post-evaluation": ("st1", "test", "open"),
    }


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Phase 1", "Phase 2"], ["", ""]),
        (["Warm-up", "Public leaderboard", "Private leaderboard"], ["", "", ""]),
        (["Practice on tweets", "Final ranking", "Post-evaluation analysis"], ["", "", ""]),
        (["Practice", "Evaluation Sub-task A", "Evaluation Sub-task B"], ["", "subtask a", "subtask b"]),
        (["Phase 1: stance", "Phase 2: spans"], ["stance", "spans"]),
    ],
)
def test_only_names_that_distinguish_like_phases_are_subtasks(new_settings, names, expected):
    entries = [PhaseEntry(name=name, start="2030-05-01") for name in names]
    assert name_subtasks(entries, names) == expected


def test_an_export_with_a_language_that_has_no_development_data_still_makes_a_track(site):
    """An export has dates without times, and splits a column's empty `computation_indexes` into [""]."""
    files = {f"d/{name}.csv": build_gold(f"dev{name}", 2) for name in ("mar", "ron")}
    files |= {f"t/{name}.csv": build_gold(f"test{name}", 2) for name in ("hin", "mar", "ron")}
    bundle = build_bundle(
        files,
        tasks=[{"index": 0, "key": "0f", "reference_data": "d"}, {"index": 1, "reference_data": "t"}],
        phases=[
            {"name": "Development", "start": "2030-04-01", "end": "2030-05-01", "tasks": [0]},
            {"name": "Evaluation", "start": "2030-05-01", "end": "2030-05-01", "tasks": [1]},
        ],
        leaderboards=[{"columns": [{"title": "F1", "computation_indexes": [""]}]}],
    )
    competition, _, attention = run_import(site, bundle)
    assert [task.slug for task in competition.tracks[0].tasks] == ["mar", "ron"]
    assert [len(phase.tasks) for phase in competition.phases] == [2, 3]
    for expected in ("a mean: hin.", "imported for hin, mar and ron.", "now closes on 2 May 2030, 00:00"):
        assert expected in attention


def test_phases_that_overlap_on_the_same_data_are_adjusted(site):
    phases = [
        {"name": "Practice", "start": "2030-04-01", "end": "2030-12-01 00:00", "tasks": [1]},
        {"name": "Trial", "start": "2030-05-01", "tasks": [1]},
        {"name": "Final", "start": "2030-5-1 00:00:00Z", "end": "2030-06-01 00:00", "tasks": [1]},
    ]
    competition, _, attention = run_import(site, build_bundle(phases=phases))
    assert [(each.title, each.feedback, each.closes_at.month) for each in competition.phases] == [
        ("Practice", "live", 5),
        ("Final", "blind", 6),
    ]
    assert "Trial was not imported" in attention


def test_a_codalab_bundle_is_imported(site):
    definition = b"""\
title: Old task
has_registration: False
force_submission_to_leaderboard: True
end_date: 2030-07-01
html: {overview: pages/overview.md, evaluation: pages/data.html, terms: pages/terms.md}
phases:
  2:
    phasenumber: 2
    label: Evaluation
    start_date: 2030-06-01T12:00:00-12:00
    reference_data: test_reference.zip
  1: {phasenumber: 1, label: Trial, start_date: 2030-5-1, max_submissions: 99, reference_data: dev/reference}
leaderboard:
  leaderboards: {Results: &RESULTS {label: Results}}
  columns:
    time: {leaderboard: *RESULTS, label: Time, rank: 2}
    acc: {leaderboard: *RESULTS, label: Accuracy, rank: 1}
"""
    competition, tasks, _ = run_import(site, build_bundle({"competition.yaml": definition}), shift_days=1)
    june_3, july_2 = datetime(2030, 6, 3, tzinfo=UTC), datetime(2030, 7, 2, tzinfo=UTC)
    assert [(each.title, each.closes_at, each.max_runs, each.ranked_run) for each in competition.phases] == [
        ("Trial", june_3, 99, "last"),
        ("Evaluation", july_2, None, "last"),
    ]
    assert (competition.registration, tasks["old-task"].info.metric) == ("open", "accuracy")


def test_pages_keep_their_text_and_lose_their_scripts(site):
    html = (
        b"<script>alert(1)</script><style>p{}</style><p onclick='x()'>A <b>bold</b> &lt;script&gt; "
        b"<a href='javascript:alert(1)'>link</a><img src='https://example.org/a.png'></p>"
    )
    files = {
        "pages/data.html": html,
        "pages/overview.md": b"*Hi*<br>\n\n" + html,
        "pages/terms.md": b"<div>" * 2000,
    }
    competition, _, attention = run_import(site, build_bundle(files))
    for markdown in (competition.overview, competition.pages[0].body):
        assert "<p>A <strong>bold</strong> &lt;script&gt; link</p>" in render_markdown(markdown)
        assert "alert" not in markdown
    assert "lost its images" in attention
    assert "nested too deeply" in attention


def build_bomb():
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("gold.csv", bytes(48 << 20))
    return output.getvalue()


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60))


def test_an_unsafe_or_invalid_bundle_is_rejected_and_stores_nothing(site):
    definitions = {
        ALIAS_BOMB: "aliases expanded",
        "title: &a [*a]": "aliases expanded",
        "title: !!python/object/apply:builtins.print [x]": "not valid YAML at line 1",
        "title: !!int x": "not valid YAML",
        "[" * 1000: "nested too deeply",
        "- a": "must be a mapping",
        "version: 3": "`version` must be 1 or 2",
        "version: 2": "title: Field required",
        "title: A\nphases: [{name: A, start: soon}]": "'soon', is not a time",
        "title: A\nphases: [{name: A, start: 2030-01-01, tasks: [4]}]": "lists task 4",
        "#" * 300_000: "the limit is 262,144",
    }
    bundles = [
        (zip_files({"competition.yaml": text.encode()}), message) for text, message in definitions.items()
    ]
    bundles += [
        (b"text", "not a zip"),
        (build_bundle({"competition.yaml": None}), "no competition.yaml"),
        (build_bundle({"../outside.md": b"x"}), "unsafe or repeated path"),
        (build_bundle({"test_reference.zip": build_bomb()}), "grows by more than the limit"),
    ]
    for content, message in bundles:
        with pytest.raises(InputError, match=message):
            run_import(site, content)
    assert site.count_rows(Competition) == 0
