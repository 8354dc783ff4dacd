import json
import subprocess
import sys
from pathlib import Path

import pytest

from data_splits.audit import audit
from scorer.task import Task
from tests.data_splits.factories import (
    build_csv,
    build_task,
    generate_labels,
    generate_posts,
    run_cli,
    unzip_task,
)

ROOT = Path(__file__).parents[2]
MAKE = ["make", "posts.csv", "--text", "tweet", "--label", "kind"]


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = generate_posts(380) + [f"{text} too" for text in generate_posts(20)]
    (tmp_path / "posts.csv").write_bytes(
        build_csv(tweet=texts, kind=generate_labels(400, NAG=2, OAG=1, CAG=1))
    )
    return tmp_path


def test_a_file_becomes_an_audited_task_and_a_zip(directory):
    result = run_cli(*MAKE, "--map", "OAG,CAG=OFF", "--alias", "HOF=OFF", "--out", "toy")
    assert "400 items" in result.stdout
    assert "No test set is compromised" in result.stdout
    info = Task.open("toy").info
    assert (info.name, info.labels, info.aliases) == ("toy", ("NAG", "OFF"), {"HOF": "OFF"})
    audited = run_cli("audit", "toy", "--json")
    assert audited.exit_code == 0
    assert json.loads(audited.stdout) == json.loads((directory / "toy/hidden/audit.json").read_text())
    assert run_cli("pack", "toy", "--out", "toy.zip").exit_code == 0
    packed = unzip_task((directory / "toy.zip").read_bytes())
    assert packed == {
        path.name: path.read_bytes() for path in (directory / "toy").iterdir() if path.is_file()
    }
    assert run_cli("card", "toy.zip").stdout.encode() == packed["README.md"]
    assert run_cli("card", "toy", "--with-hidden").stdout == (directory / "toy/hidden/card.md").read_text()


def test_the_recorded_seed_reproduces_the_task(directory):
    run_cli(*MAKE, "--name", "toy", "--out", "first")
    seed = json.loads((directory / "first/hidden/make.json").read_text())["options"]["seed"]
    run_cli(*MAKE, "--name", "toy", "--seed", seed, "--out", "second")
    assert dict(Task.open("first").files) == dict(Task.open("second").files)


def test_audit_exits_1_on_a_compromised_task():
    build_task(generate_posts(200)).save("leaky")
    result = run_cli("audit", "leaky")
    assert result.exit_code == 1
    assert "200 of the 200 test texts" in result.stdout
    assert run_cli("audit", "leaky", "--split", "tset").stderr.startswith("Error")


def test_nothing_is_overwritten(directory):
    build_task().save("toy")
    before = (directory / "posts.csv").read_bytes(), dict(Task.open("toy").files)
    assert run_cli(*MAKE, "--out", "toy").exit_code == 1
    assert run_cli("pack", "toy", "--out", "posts.csv").exit_code == 1
    assert run_cli("folds", "toy", "--out", "toy").exit_code == 1
    assert before == ((directory / "posts.csv").read_bytes(), dict(Task.open("toy").files))


def test_folds_and_few_shot_subsets_are_tasks(directory):
    run_cli(*MAKE, "--out", "toy", "--seed", 0)
    run_cli("folds", "toy", "-k", 4, "--out", "folds")
    tasks = [Task.open(path) for path in (directory / "folds").iterdir()]
    assert [len(task.labelled("test")) for task in tasks] == [80] * 4
    assert not any(audit([task]).compromised for task in tasks)
    run_cli("few-shot", "toy", "--out", "few")
    assert sorted(path.name for path in (directory / "few").iterdir()) == ["100-shot", "200-shot"]
    small = Task.open("few/100-shot")
    assert (len(small.split("train")), small.labelled("test")) == (100, Task.open("toy").labelled("test"))


def test_list_prints_metadata_and_agreement_prints_kappa(directory):
    assert all(
        fragment in run_cli("list").stdout
        for fragment in ("trac2-bengali", "CC BY-NC-SA 4.0", "Gaikwad", "TIN, UNT")
    )
    (directory / "votes.csv").write_bytes(build_csv(ana=list("xxxyyy"), ben=list("xxyyyy")))
    assert "kappa 0.667" in run_cli("agreement", "votes.csv").stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["audit", "missing"], 1),
        ([*MAKE, "--map", "OAG", "--out", "x"], 2),
        ([*MAKE, "--id", "kind", "--out", "x"], 1),
    ],
)
def test_bad_input_exits_1_and_wrong_usage_2(directory, arguments, status):
    assert run_cli(*arguments).exit_code == status
    assert not (directory / "x").exists()


def test_importing_the_library_loads_no_slow_dependency():
    code = "import sys, data_splits.stages, data_splits.audit, data_splits.catalogue; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, cwd=ROOT
    )
    assert not {"scipy", "sklearn", "pandas", "httpx", "flask"} & set(loaded.stdout.split())
