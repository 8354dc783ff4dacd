import json
import re
import subprocess
import sys

import pytest

from leaderboard.core.settings import Settings
from leaderboard.releases.service import publish_results
from leaderboard.runs.uploads import Upload, enter_run
from tests.leaderboard.factories import DAY, build_run_csv, create_toy_task
from tests.leaderboard.servers import REPOSITORY_ROOT, build_environment, start_server

# Mostly existing names, so that generated requests get past the 404. Services reject values that no schema
# can rule out, such as a file that is not a run, so 422 is correct for a well-formed request.
SCHEMATHESIS_CONFIG = f"""
suppress-health-check = ["too_slow"]

[dictionaries]
competitions.values = ["cup"]
tasks.values = ["toy", "past"]
phases.values = ["", "live"]
runs.values = [1, 2]
files.values = {json.dumps([build_run_csv([index]).decode() for index in range(40)])}

[parameters]
"path.competition" = {{ dictionary = "competitions", probability = 0.9 }}
"path.task" = {{ dictionary = "tasks", probability = 0.9 }}
"path.run_id" = {{ dictionary = "runs", probability = 0.8 }}
"query.phase" = {{ dictionary = "phases", probability = 0.8 }}
"body.phase" = {{ dictionary = "phases", probability = 0.9 }}
"body.file" = {{ dictionary = "files", probability = 0.7 }}

[checks.positive_data_acceptance]
expected-statuses = ["2xx", "401", "403", "404", "409", "422", "429"]
"""


@pytest.fixture
def new_settings(tmp_path):
    return lambda: Settings.model_construct(home=tmp_path / "home")


def run_schemathesis(site, directory, *options):
    """Run schemathesis against gunicorn on loopback, and return its output."""
    organizer = site.create_competition(
        tasks=[create_toy_task(), create_toy_task("past")], agreement="Research only."
    )
    member = site.create_team(organizer, "Owls")
    live = site.create_phase(organizer, "live", tasks=["toy"], max_runs=None, shows_details=True)
    past = site.create_phase(organizer, tasks=["past"], opens=-2 * DAY, closes=-DAY)
    site.submit_run(member, live, build_run_csv())
    enter_run(site.db, organizer, past.tasks[0], past, Upload(build_run_csv(), "run.csv"), team=member.team)
    publish_results(site.db, organizer, past)
    (directory / "schemathesis.toml").write_text(SCHEMATHESIS_CONFIG)
    with start_server(site.settings, workers=1) as server:
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/api/v1/openapi.json"]
        command += ["--header", f"Authorization: Bearer {site.create_api_token(member)}", "--no-color"]
        command += ["--exclude-operation-id", "revoke_token", "--generation-database", "none"]
        command += ["--request-timeout", "300", *options]
        variables = build_environment(None) | {"NO_PROXY": "127.0.0.1"}
        result = subprocess.run(
            command, cwd=directory, env=variables, capture_output=True, text=True, check=False
        )
        assert "Traceback" not in server.output, server.output
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_responses_to_generated_requests_conform_to_the_document(site, tmp_path):
    output = run_schemathesis(site, tmp_path, "--seed", "1", "--phases", "fuzzing", "--max-examples", "6")
    assert int(re.search(r"(\d+) generated", output)[1]) > 60


def list_public_names(document):
    yield from document["components"]["schemas"]
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield method, path, operation["operationId"], *operation["tags"]


def test_released_schema_names_operation_ids_and_tags_are_kept(site):
    names = set(list_public_names(site.open_browser().get("/api/v1/openapi.json").response.json))
    paths = list(REPOSITORY_ROOT.glob("tests/compatibility/releases/*/openapi.json"))
    assert paths
    for path in paths:
        assert set(list_public_names(json.loads(path.read_bytes()))) - names == set()


def test_every_route_of_the_api_is_in_the_document_and_on_the_reference_page(site):
    browser = site.open_browser()
    paths, page = browser.get("/api/v1/openapi.json").response.json["paths"], browser.get("/api/v1/")
    documented = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    served = {
        f"{method} {re.sub(r'<(?:id:)?([a-z_]+)>', lambda match: '{' + match[1] + '}', rule.rule)}"
        for rule in site.app.url_map.iter_rules()
        for method in rule.methods - {"HEAD", "OPTIONS"}
        if rule.rule.startswith("/api/")
    }
    assert served - documented == {"GET /api/v1/", "GET /api/v1/openapi.json"}
    assert {code.text for code in page.html.select("summary code")} == documented
    assert not [tag for tag in page.html.select("[src], link") if "//" in tag.get("src", tag.get("href"))]
