from pathlib import Path

import pytest

import scorer
from scorer.task.track import Track
from tests.data_splits.factories import (
    build_csv,
    build_task,
    generate_labels,
    generate_posts,
    run_cli,
    unzip_task,
)

TEXTS, TOXIC = generate_posts(400), generate_labels(400)
RUDE = [label if index % 9 else "OFF" for index, label in enumerate(TOXIC)]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_columns_track(**columns):
    Path("posts.csv").write_bytes(build_csv(text=TEXTS, **columns))
    return run_cli("make", "posts.csv", *(f"--label={name}" for name in columns), "--out", "cup")


def test_repeated_label_columns_make_a_track_that_every_command_takes():
    make_columns_track(toxic=TOXIC, rude=RUDE)
    assert list(Track.open("cup").tasks) == ["cup-toxic", "cup-rude"]
    audited = run_cli("audit", "cup")
    assert (audited.exit_code, "neither task" in audited.stdout) == (0, False)
    assert "neither task" in run_cli("audit", "cup/cup-toxic", "cup/cup-rude").stdout
    assert run_cli("card", "cup").stdout.count("## Classes") == 2
    run_cli("pack", "cup", "--out", "cup.zip")
    files = unzip_task(Path("cup.zip").read_bytes())
    assert not any("hidden" in path for path in files)
    run_cli("sample-run", "cup.zip", "--out", "run.csv")
    assert Path("run.csv").read_bytes() == files["sample_run.csv"]
    assert list(scorer.score("cup", "run.csv").tasks) == ["cup-toxic", "cup-rude"]
    assert "one task is needed" in run_cli("folds", "cup", "--out", "folds").stderr


def test_levels_of_a_hierarchy_form_no_track():
    targets = [("TIN", "UNT")[index % 2] if label == "OFF" else "NULL" for index, label in enumerate(TOXIC)]
    assert "form no track" in make_columns_track(a=TOXIC, b=targets).stdout
    assert not Path("cup/track.toml").exists()
    assert "cannot be released together" in run_cli("track", "cup/cup-a", "cup/cup-b", "--out", "x").stderr


def test_tasks_with_different_items_form_a_track_whose_sample_run_is_a_zip():
    build_task(name="first").save("first")
    build_task(generate_posts(90, seed=7), name="second").save("second")
    assert "Two tasks are named" in run_cli("track", "first", "first", "--out", "cup").stderr
    assert run_cli("track", "first", "second", "--out", "cup").exit_code == 0
    assert "must end in .zip" in run_cli("sample-run", "cup", "--out", "run.csv").stderr
    run_cli("sample-run", "cup", "--out", "run.zip")
    assert [scores.item_count for scores in scorer.score("cup", "run.zip").tasks.values()] == [200, 90]


def test_repeated_score_columns_make_a_regression_track():
    scores = {
        "valence": [index % 17 / 16 for index in range(400)],
        "arousal": [index % 11 for index in range(400)],
    }
    Path("posts.csv").write_bytes(build_csv(text=TEXTS, **scores))
    run_cli("make", "posts.csv", "--task-type=regression", "--label=valence", "--label=arousal", "--out=cup")
    valence, arousal = (task.labelled("test") for task in Track.open("cup").tasks.values())
    assert (valence.ids, valence.parts) == (arousal.ids, arousal.parts)
    assert arousal.to_dict()["label"] == [TEXTS.index(text) % 11 for text in arousal.texts]
