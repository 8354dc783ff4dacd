"""Checks of the project as a whole: docs, module structure and the Makefile."""

import ast
import os
import re
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests import requirements
from tests.command_reference import render_reference

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGES = ("scorer", "data_splits", "baselines", "leaderboard")


def test_the_command_reference_is_current():
    assert (CHECKOUT / "docs/commands.md").read_text() == render_reference(), "Run `make docs`."


def test_the_readme_lists_every_page_and_no_link_is_broken():
    pages = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
    targets = {
        page: {
            (page.parent / target).resolve()
            for target in re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text())
        }
        for page in pages
    }
    assert [target for linked in targets.values() for target in linked if not target.exists()] == []
    assert set(pages[1:]) <= targets[pages[0]]


def test_the_architecture_page_names_existing_modules():
    page = (CHECKOUT / "docs/architecture.md").read_text().partition("## From an upload")[2]
    names = re.findall(r"`(\w+(?:\.\w+)+)`", page)
    modules = [name if name.startswith(PACKAGES) else f"leaderboard.{name}" for name in names]
    assert modules and [module for module in modules if not find_spec(module)] == []


def test_links_name_existing_headings():
    broken = []
    for page in [*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)\)", page.read_text()):
            headings = re.findall(r"(?m)^#+ (.+)", (page.parent / (target or page.name)).read_text())
            if anchor not in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]:
                broken.append(f"{page.name}: {target}#{anchor}")
    assert broken == []


def iter_modules(pattern):
    for package in PACKAGES:
        for path in (CHECKOUT / package).rglob(pattern):
            yield path.relative_to(CHECKOUT), ast.parse(path.read_text())


def test_init_files_define_no_function_or_class():
    definitions = [
        f"{path}: {node.name}"
        for path, module in iter_modules("__init__.py")
        for node in module.body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
    ]
    assert definitions == []


def test_commands_write_any_script_whatever_the_code_page_of_their_output(tmp_path):
    (gold := tmp_path / "gold.csv").write_text("id,label\n1,होय\n2,नाही\n", encoding="utf-8")
    command = [sys.executable, "-m", "scorer", "score", gold, gold]
    result = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "नाही" in result.stdout.decode()


@pytest.mark.parametrize(
    ("has_venv", "advice"), [(False, "make demo PYTHON=python9.9"), (True, "rm -r .venv")]
)
def test_make_rejects_an_older_python_before_installing(tmp_path, has_venv, advice):
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(CHECKOUT / name, tmp_path)
    (tmp_path / ".python-version").write_text("9.9\n")
    if has_venv:
        venv.create(tmp_path / ".venv", symlinks=True)
        (tmp_path / ".venv/.product").touch()
    command = [requirements.require_program("make"), "demo", f"PYTHON={sys.executable}"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode and advice in result.stderr
    assert "Installing" not in result.stdout and (tmp_path / ".venv").exists() == has_venv
