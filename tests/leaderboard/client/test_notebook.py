"""The starter notebook, executed by a real kernel against gunicorn."""

import ast
import io
import os
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt
from nbclient import NotebookClient
from sqlalchemy import select

from leaderboard.client import Client, credentials
from leaderboard.models import Run
from leaderboard.phases.service import PhaseSettings, save_phase
from leaderboard.starter.notebook import NotebookSettings, render_notebook
from leaderboard.starter.wheel import WHEEL_NAME
from scorer.task import Task
from scorer.task.storage import DirectoryFiles
from tests.leaderboard.factories import DAY, HOUR
from tests.leaderboard.forked_server import ForkedServer
from tests.leaderboard.servers import REPOSITORY_ROOT
from tests.leaderboard.task_factories import create_toy_track, create_typed_task


def execute_notebook(kernel, content):
    """Run every cell in an empty namespace, and return the output."""
    kernel.nb = nbformat.reads(content.decode(), 4)
    nbformat.validate(kernel.nb)
    kernel.nb.cells.insert(0, nbformat.v4.new_code_cell("%reset -f"))
    for index, cell in enumerate(kernel.nb.cells):
        kernel.execute_cell(cell, index)
    outputs = [output for cell in kernel.nb.cells for output in cell.get("outputs", ())]
    return "".join(output.get("text") or output["data"]["text/plain"] for output in outputs)


@pytest.fixture
def kernel(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(REPOSITORY_ROOT))
    client = NotebookClient(
        nbformat.v4.new_notebook(), kernel_name="python3", timeout=300, startup_timeout=300
    )
    client.reset_execution_trackers()
    with client.setup_kernel():
        yield client


def test_the_notebook_goes_from_the_download_to_a_stored_run(site, kernel):
    complete = create_typed_task("regression")
    task = Task({name: content for name, content in complete.files.items() if name != "dev.csv"})
    organizer = site.create_competition(tasks=[task])
    site.add_track(organizer, create_toy_track("multi-label", ("mar", "ron")))
    site.create_phase(organizer, "live", tasks=["langs"])
    phase = site.create_phase(organizer, tasks=["toy"], opens=HOUR)
    token = site.create_api_token(site.create_team(organizer, "Owls"))
    with ForkedServer(site.settings, workers=1) as server:
        credentials.save_token(server.url, token)
        notebook = Client().fetch_notebook("toy")
        assert token.encode() not in notebook

        output = execute_notebook(kernel, notebook)
        assert all(
            text in output for text in ("by cross-validation", "nothing was submitted", "Blind opens on")
        )
        assert not Path("toy/test.csv").exists()

        settings = PhaseSettings.from_phase(phase)
        save_phase(site.db, organizer, replace(settings, opens_at=settings.opens_at - DAY), phase)
        assert "Submitted toy-ngram-svm-test.csv as run 1 in Blind. Score: not shown yet" in execute_notebook(
            kernel, notebook
        )
        assert "was not submitted" in execute_notebook(kernel, notebook)

        output = execute_notebook(kernel, Client().fetch_notebook("mar"))
        assert all(text in output for text in ("Scores on dev", "as run 1 in Live. Score: macro_f1 0."))
    runs = site.db.scalars(select(Run).order_by(Run.id)).all()
    assert [(run.task.slug, run.name) for run in runs] == [
        (slug, "ngram-svm") for slug in ("toy", "mar", "ron")
    ]


def test_users_text_stays_text():
    text = "'\"\\\n```python\nimport os\n```\n<script>alert(1)</script> $title ![](x)"
    notebook = nbformat.reads(render_notebook(NotebookSettings(text, text, text, text)).decode(), 4)
    plain = nbformat.reads(render_notebook(NotebookSettings("a", "b", "c", "d")).decode(), 4)
    assert [cell.source for cell in notebook.cells[2:]] == [cell.source for cell in plain.cells[2:]]
    assert [ast.literal_eval(line.value) for line in ast.parse(notebook.cells[1].source).body[:3]] == [
        text
    ] * 3
    html = MarkdownIt().render(notebook.cells[0].source)
    assert {tag.name for tag in BeautifulSoup(html, "html.parser").find_all()} == {"h1", "p"}


def test_the_served_wheel_installs_and_has_every_source_file(site, tmp_path):
    content = site.open_browser().get(f"/{WHEEL_NAME}").response.data
    Path(WHEEL_NAME).write_bytes(content)
    names = set(zipfile.ZipFile(io.BytesIO(content)).namelist())
    for package in ("scorer", "data_splits", "baselines", "leaderboard"):
        assert {f"{package}/{name}" for name in DirectoryFiles(REPOSITORY_ROOT / package)} - names == set()
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-compile",
        "--target",
        "target",
    ]
    subprocess.run([*install, WHEEL_NAME], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": "target"}
    assert b"enter-baselines" in subprocess.check_output(
        ["target/bin/leaderboard", "--help"], env=environment
    )
