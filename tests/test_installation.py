"""Podium as a user installs it: outside the checkout, in a clean environment, without torch."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import pandas as pd
import pytest
from sklearn.metrics import f1_score

from tests.leaderboard.servers import HttpBrowser, Server, find_free_port

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGES = ("scorer", "data_splits", "baselines", "leaderboard")


def run_process(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment | {"CC": "false"}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def install_wheel(bin_directory, directory):
    run_process(sys.executable, "-m", "build", "--wheel", "--outdir", directory, CHECKOUT, cwd=directory)
    (wheel,) = directory.glob("*.whl")
    tracked = run_process("git", "ls-files", *PACKAGES, cwd=CHECKOUT).splitlines()
    assert set(tracked) <= set(zipfile.ZipFile(wheel).namelist())
    run_process(sys.executable, "-m", "venv", bin_directory.parent, cwd=directory)
    options = ["--no-compile", "--only-binary", ":all:", "--constraint", CHECKOUT / "requirements.txt"]
    run_process(bin_directory / "pip", "install", *options, wheel, cwd=directory)
    assert "torch" not in run_process(bin_directory / "pip", "freeze", cwd=directory)


def check_demo(bin_directory):
    port = find_free_port()
    with Server(
        None, port, bin_directory / "leaderboard", "demo", "--port", port, python=bin_directory / "python"
    ) as demo:
        page = httpx.get(f"{demo.url}/c/demo/results", follow_redirects=True, trust_env=False)
        assert "Example Heron" in page.text
        for asset in re.findall(r'"(/static/[^"]+)"', page.text):
            assert httpx.get(demo.url + asset, trust_env=False).is_success
        demo.process.terminate()
        demo.process.wait(60)


def check_mold_reaches_the_board(bin_directory, directory, corpus, systems):
    """From the corpus, through each system and an upload under plain gunicorn, to scikit-learn's scores."""

    def run_program(name, *arguments):
        return run_process(bin_directory / name, *arguments, cwd=directory)

    directory.mkdir()
    run_program("data-splits", "get", "mold", "--from", corpus, "--out", "mold")
    for arguments in (
        ["competitions", "create", "cup"],
        ["tasks", "add", "cup", "mold"],
        ["phases", "add", "cup", "practice", "--feedback", "open", "--closes", "none"],
        ["competitions", "open", "cup", "--override", "MOLD's test set is published."],
    ):
        run_program("leaderboard", "manage", *arguments)
    for name in ("wsgi.py", "gunicorn.conf.py"):
        shutil.copy(CHECKOUT / name, directory)
    port = find_free_port()
    command = [bin_directory / "gunicorn", "--bind", f"127.0.0.1:{port}", "wsgi:app"]
    with (
        Server(None, port, *command, python=bin_directory / "python", cwd=directory) as server,
        HttpBrowser(server.url) as team,
    ):
        team.post("/signup", name="Someone", email="someone@example.org", password="a long password")
        team.post("/c/cup/team", name="Owls")
        for system in systems:
            run_file = directory / f"{system}.csv"
            run_program("baselines", "run", system, "mold", "--out", run_file)
            assert (
                "valid and stored"
                in team.post("/c/cup/submit/mold", name=system, file=run_file.read_bytes()).text
            )
            board = team.get("/api/v1/competitions/cup/tasks/mold/board", params={"runs": "all"}).json()
            (board_scores,) = (row["scores"] for row in board["rows"] if row["run"] == system)
            local_scores = json.loads(run_program("scorer", "score", "mold", run_file, "--json"))
            labels = pd.read_csv(directory / "mold/hidden/test.csv").merge(pd.read_csv(run_file), on="id")
            for average in ("macro", "weighted"):
                expected = f1_score(labels.label_x, labels.label_y, average=average)
                assert (
                    board_scores[f"{average}_f1"] == local_scores[f"{average}_f1"] == pytest.approx(expected)
                )
            assert board_scores["macro_f1"] > 0.7489  # the MOLD paper's SVM
        assert (
            f"{max(row['scores']['macro_f1'] for row in board['rows']):.4f}" in team.get("/c/cup/board").text
        )


def test_a_clean_install_runs_the_demo_and_takes_a_corpus_to_the_board(shared, tmp_path):
    bin_directory, corpus = tmp_path / "venv/bin", shared / "data/mold"
    install_wheel(bin_directory, tmp_path)
    check_demo(bin_directory)
    check_mold_reaches_the_board(bin_directory, tmp_path / "wheel", corpus, ["bow-svm", "fasttext-svm"])

    run_process(bin_directory / "pip", "uninstall", "--yes", "podium", cwd=tmp_path)
    run_process(bin_directory / "pip", "install", "--no-compile", f"git+{CHECKOUT.as_uri()}", cwd=tmp_path)
    check_mold_reaches_the_board(bin_directory, tmp_path / "git", corpus, ["bow-svm"])
