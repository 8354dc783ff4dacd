"""Collect outputs through documented interfaces only, so that this module runs on every release."""

import csv
import json
import shlex
from pathlib import Path
from pkgutil import resolve_name

from click.testing import CliRunner

from leaderboard.app import create_app
from scorer.version import __version__

RELEASES = Path(__file__).parent / "releases"
UNSTABLE_KEYS = ("notes", "file")  # free wording, and absolute paths
SITE_PATHS = (
    "/api/v1/competitions/cup/tasks/toy/results",
    "/api/v1/competitions/cup/tasks/toy/board?phase=practice",
)


def run_command(package, *arguments):
    main = resolve_name(f"{package}.cli:main")
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run_scorer(command, *arguments):
    """Return the JSON output, with the version masked and without UNSTABLE_KEYS."""
    json_option = "--json" if command == "score" else "--format=json"
    output = run_command("scorer", command, *arguments, json_option).replace(__version__, "VERSION")
    return json.loads(
        output,
        object_hook=lambda fields: {key: value for key, value in fields.items() if key not in UNSTABLE_KEYS},
    )


def collect_task_scores(directory):
    task, runs = directory / "task", sorted((directory / "runs").glob("*.csv"))
    return {
        **{f"score {run.name}": run_scorer("score", task, run) for run in runs},
        "score public part": run_scorer("score", task, runs[0], "--part", "public", "--seed", 7),
        "compare": run_scorer("compare", task, *runs),
        "compare accuracy": run_scorer("compare", task, *runs, "--metric", "accuracy", "--seed", 7),
    }


def collect_published_scores(shared, cases):
    """Score and compare real runs. `cases` holds a gold's path, its options, and the paths of its runs."""
    outputs = {}
    for gold, options, runs in cases:
        gold, options, runs = shared / gold, shlex.split(options), [shared / run for run in runs]
        for run in runs:
            outputs[f"score {run.parent.name}/{run.name}"] = run_scorer("score", gold, run, *options)
        if len(runs) > 1:
            outputs[f"compare {runs[0].parent.name}/{runs[0].name}"] = run_scorer(
                "compare", gold, *runs, *options
            )
    return outputs


def collect_site_outputs():
    """Read the site that PODIUM_HOME or PODIUM_DATABASE_URL names, as an anonymous visitor."""
    client = create_app().test_client()
    ranking = client.get("/c/cup/results/final/1/tasks/toy/ranking.csv").text.lstrip("\ufeff")
    return {path: client.get(path).json for path in SITE_PATHS} | {
        "ranking.csv": list(csv.DictReader(ranking.splitlines()))
    }


def fetch_openapi_document():
    return create_app().test_client().get("/api/v1/openapi.json").json
