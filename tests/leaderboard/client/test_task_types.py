"""The client and the participant commands, for every task type and for tracks."""

import io
import json
import re
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sqlalchemy import select

import scorer
from baselines.api import run_baseline
from leaderboard.client import Client, credentials
from leaderboard.client.run_files import read_run
from leaderboard.models import Run
from leaderboard.models.competitions import RankedRun
from leaderboard.questionnaires.service import add_standard_questions
from leaderboard.releases.service import publish_results
from leaderboard.tasks.service import NewTask, add_tasks
from scorer.errors import InputError
from scorer.task import Track
from tests.leaderboard.factories import DAY, HOUR, IDS
from tests.leaderboard.task_factories import (
    TASK_TYPES,
    build_track_zip,
    build_typed_run,
    create_toy_track,
    create_typed_task,
)

TRACK = create_toy_track("multi-label")


@pytest.fixture
def organizer(site, clock):
    return site.create_competition(tasks=[])


def split_lines(output):
    return [line.split() for line in output.splitlines()]


def write_runs(wrong_indices, directory=Path("runs")):
    directory.mkdir(exist_ok=True)
    for name, indices in wrong_indices.items():
        (directory / f"{name}.csv").write_bytes(build_typed_run(TRACK.tasks[name], indices))
    return directory


def test_python_values_of_every_type_are_scored_as_the_gold(site, organizer, site_server):
    tasks = [create_typed_task(task_type, task_type) for task_type in TASK_TYPES]
    add_tasks(site.db, organizer, list(map(NewTask, tasks)))
    site.create_phase(organizer, "live")
    for task in tasks:
        name, targets = task.info.name, task.labelled("test").to_dict()["label"]
        expected = scorer.score(task, build_typed_run(task), part="public").values[task.info.metric]
        for run in (
            dict(zip(IDS[::-1], targets[::-1], strict=True)),
            pd.DataFrame({"id": IDS, "label": targets}),
        ):
            assert Client().submit(run, name)["run"]["score"] == pytest.approx(expected), name


def test_a_track_takes_a_dict_of_runs_or_a_map_of_columns(site, organizer, site_server):
    site.add_track(organizer, TRACK)
    site.create_phase(organizer, "live")
    targets = {name: task.labelled("test").to_dict()["label"] for name, task in TRACK.tasks.items()}
    runs = {name: dict(zip(IDS, values, strict=True)) for name, values in targets.items()}
    runs |= {"deu": write_runs({"deu": ()}) / "deu.csv"}
    for run in (runs, {"id": IDS} | targets):
        assert Client().submit(run, "langs")["run"]["score"] == 1
    with pytest.raises(InputError, match=r"no task 'eng'\. Its tasks: mar, ron and deu"):
        Client().submit(runs | {"eng": runs["mar"]}, "langs")


def test_a_task_may_be_named_like_an_id_column():
    track = {"tasks": [{"name_in_track": name} for name in ("id", "mr")]}
    name, content = read_run({"id": {"a": "HOF"}, "mr": {"b": "NOT"}}, track)
    assert (name, zipfile.ZipFile(io.BytesIO(content)).read("id.csv")) == ("run.zip", b"id,label\na,HOF\n")


def test_a_track_is_downloaded_updated_and_submitted_as_a_directory(
    site, organizer, site_server, run_command, clock
):
    site.add_track(organizer, TRACK, allows_skipping=True)
    site.create_phase(organizer, "live", opens=HOUR, ranked_run=RankedRun.LAST)
    assert "Wrote langs: 60 train, 60 dev, in 3 tasks." in run_command("download").stdout
    clock.shift(2 * HOUR)
    assert "120 test (no labels)" in run_command("download").stdout
    assert len(Track.open("langs").items("test")["ron"]) == 40
    assert "up to date" in run_command("download").stdout
    assert "langs is a track of mar, ron, deu." in run_command("tasks").stdout
    assert "the task's data" in run_command("submit", "langs", "--task", "langs", status=1).stderr

    directory = write_runs({"mar": (), "ron": ()})
    (directory / "mar.csv.json").write_text('{"system": "majority"}')
    assert ["Skipped:", "deu"] in split_lines(
        run_command("submit", directory, "--task", "langs", "--check").stdout
    )
    write_runs({"deu": range(8)})
    receipt = run_command("submit", directory, "--task", "langs").stdout
    assert all(text in receipt for text in ("Stored as run 1", "mean macro_f1 0.", "of 'ron.csv'"))
    assert ["mar", "1.0000"] in [line[:2] for line in split_lines(receipt)]
    (directory / "ron.csv").touch()
    assert "already run 1" in run_command("submit", directory, "--task", "langs").stdout

    (directory / "deu.csv").unlink()
    assert "no mean, because tasks were skipped" in run_command("submit", directory, "--task", "langs").stdout
    assert [run["counts"] for run in json.loads(run_command("runs", "--json").stdout)] == ["counts", "partly"]
    assert "skipped tasks, your team" in run_command("board").stdout
    assert "of 'deu.csv'" in run_command("runs", 1).stdout
    run_command("download", "--sample")
    run_command("submit", "langs-sample-run.csv", "--task", "langs", "--check")


def test_a_track_of_many_tasks_fits_a_terminal(site, organizer, member, site_server, run_command, clock):
    track = create_toy_track("regression", [f"language-{letter}" for letter in "abcdefg"], metric="rmse")
    site.add_track(organizer, track)
    phase = site.create_phase(organizer, "live")
    for viewer, error_count in ((member, 30), (site.create_team(organizer, "Larks"), 20)):
        content = build_track_zip(track, dict.fromkeys(track.tasks, range(0, 40, 40 // error_count)))
        site.submit_run(viewer, phase, content, phase.tasks[0].track)
    board = run_command("board").stdout
    clock.shift(2 * DAY)
    publish_results(site.db, organizer, phase)
    results = run_command("results").stdout
    assert re.search(r"Larks .*\] +– ", results)  # the best has no p-value against itself
    for output in (board, results):
        assert [line[:2] for line in split_lines(output) if line[:1] in (["1"], ["2"])] == [
            ["1", "Larks"],
            ["2", "Owls"],
        ]
        assert ["language-g", "Larks"] in [line[:2] for line in split_lines(output)]
        assert "Lower is better." in output
        assert max(map(len, output.splitlines())) <= 100


def test_answers_travel_with_a_run_or_follow_it(site, organizer, site_server, run_command):
    site.add_track(organizer, TRACK)
    add_standard_questions(site.db, organizer)
    site.create_phase(organizer, "live")
    submit = ["submit", write_runs(dict.fromkeys(TRACK.tasks, ())), "--task", "langs"]
    receipt = run_command(*submit, "--answer", "setting=constrained", "--answer", "code=no link").stdout
    assert "external-data and pretrained-models must still be answered" in receipt
    output = run_command(
        "answers", 1, "--answer", "external-data=a=b", "--answer", "pretrained-models=none"
    ).stdout
    assert all(text in " ".join(output.split()) for text in ("Answer: Constrained", "Answer: a=b"))
    assert "QUESTION=TEXT" in run_command("answers", "--answer", "paper", status=2).stderr
    assert "https://example.org/p" in run_command("answers", "--answer", "paper=https://example.org/p").stdout
    write_runs({"mar": [1]})
    assert (
        "must still" not in run_command(*submit, "--same-answers", "--answer", "setting=Unconstrained").stdout
    )
    answers = json.loads(run_command("answers", 2, "--json").stdout)["answers"]
    assert (answers["setting"], answers["external-data"]) == ("Unconstrained", "a=b")
    assert "1.0000" in run_command("board", "--category", "Constrained").stdout


@pytest.mark.parametrize("is_remote", [False, True])
def test_the_reference_baselines_are_entered_once_before_the_phase_opens(
    site, organizer, site_server, run_command, monkeypatch, is_remote
):
    site.add_track(organizer, TRACK)
    site.create_phase(organizer, opens=HOUR)
    command = ["enter-baselines", "cup", "--task", "langs", "--system", "majority", "--system", "random"]
    if is_remote:
        command += ["--site", site_server.url]
        assert "organizers" in run_command(*command, status=1).stderr
        credentials.save_token(site_server.url, site.create_api_token(organizer))
    else:
        monkeypatch.setenv("PODIUM_HOME", str(site.settings.home))
    assert "already" not in run_command(*command).stdout
    assert run_command(*command).stdout.count("already entered") == 2
    runs = site.db.scalars(select(Run).order_by(Run.id)).all()
    assert [(run.name, run.team_id) for run in runs] == [("majority", None)] * 3 + [("random", None)] * 3
    assert runs[0].description == run_baseline("majority", TRACK).record["summary"]
