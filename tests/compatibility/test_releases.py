"""Each release's stored files open whole, and its outputs are reproduced. JSON may gain keys."""

import gzip
import json
import zipfile

import numpy as np
import pytest

from baselines.saved import load_model
from data_splits.catalogue.entries import read_catalogue
from tests.compatibility import outputs
from tests.compatibility.outputs import RELEASES, run_command

pytestmark = pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda path: path.name)


def read_json(path):
    return json.loads(path.read_bytes())


def assert_contains(actual, expected, location=""):
    match expected:
        case dict():
            assert expected.keys() <= actual.keys(), location
            for key, value in expected.items():
                assert_contains(actual[key], value, f"{location}/{key}")
        case list():
            assert len(actual) == len(expected), location
            for index, value in enumerate(expected):
                assert_contains(actual[index], value, f"{location}/{index}")
        case float():
            assert actual == pytest.approx(expected, abs=1e-12), location
        case _:
            assert actual == expected, location


@pytest.fixture
def site_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PODIUM_HOME", str(tmp_path / "site"))
    return tmp_path / "site"


def test_scores_intervals_p_values_and_signatures_are_unchanged(release):
    assert_contains(outputs.collect_task_scores(release), read_json(release / "scores.json"))


def test_the_outputs_for_published_runs_are_unchanged(release, shared):
    recorded = read_json(release / "published-scores.json")
    assert_contains(outputs.collect_published_scores(shared, recorded["cases"]), recorded["outputs"])


def test_catalogue_fingerprints_are_unchanged(release):
    """test_catalogue.py checks each declared fingerprint against the task that the corpus gives."""
    fingerprints = {name: entry.fingerprint for name, entry in read_catalogue().items()}
    assert_contains(fingerprints, read_json(release / "fingerprints.json"))


def test_saved_models_give_the_same_scores_and_labels(release, monkeypatch, subtests):
    torch = pytest.importorskip("torch")
    monkeypatch.setattr("baselines.neural.hardware.select_dtype", lambda device: torch.float32)
    for name, expected in read_json(release / "predictions.json").items():
        with subtests.test(name):
            saved = load_model(release / "models" / name)
            scores = saved.model.decision_scores(expected["texts"])
            np.testing.assert_allclose(scores, expected["scores"], atol=1e-3)
            assert saved.predict(expected["texts"]) == expected["labels"]


def test_a_database_serves_the_same_results(release, site_directory):
    site_directory.mkdir()
    database = gzip.decompress((release / "podium.sqlite3.gz").read_bytes())
    (site_directory / "podium.sqlite3").write_bytes(database)
    assert_contains(outputs.collect_site_outputs(), read_json(release / "site.json"))
    run_command("leaderboard", "verify")


def test_a_restored_backup_serves_the_same_results(release, site_directory, tmp_path):
    (tmp_path / "backup").write_bytes(gzip.decompress((release / "backup.gz").read_bytes()))
    run_command("leaderboard", "restore", tmp_path / "backup")
    assert_contains(outputs.collect_site_outputs(), read_json(release / "site.json"))
    run_command("leaderboard", "verify")


def test_a_bundle_imports_with_its_labels_phases_and_pages(release, site_directory, tmp_path):
    def run_manage(*arguments):
        return run_command("leaderboard", "manage", *arguments)

    outputs.create_app()
    run_manage("competitions", "import", release / "bundle.zip", "--shift-days", 3640)
    run_manage("competitions", "export", "cup", "--out", tmp_path / "bundle.zip")
    expected, actual = (zipfile.ZipFile(directory / "bundle.zip") for directory in (release, tmp_path))
    for name in expected.namelist():
        if name.endswith(".csv"):
            assert actual.read(name) == expected.read(name), name
    definition = json.loads(expected.read("competition.json"))
    del definition["format"]
    for phase in definition["phases"]:
        del phase["opens_at"], phase["closes_at"]
    assert_contains(json.loads(actual.read("competition.json")), definition)


def list_schema_fields(schema, document, prefix):
    """Yield the path of each field that `schema` describes, with each of its types."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    if "type" in schema:
        yield f"{prefix}: {schema['type']}"
    for name, field in schema.get("properties", {}).items():
        yield from list_schema_fields(field, document, f"{prefix}.{name}")
    for alternative in schema.get("anyOf", []):
        yield from list_schema_fields(alternative, document, prefix)
    if "items" in schema:
        yield from list_schema_fields(schema["items"], document, f"{prefix}[]")


def list_api_fields(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            for parameter in operation.get("parameters", []):
                yield f"{method} {path} {parameter['in']} {parameter['name']}"
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            for status, body in bodies.items():
                for media_type, content in body.get("content", {}).items():
                    prefix = f"{method} {path} {status} {media_type}"
                    yield from list_schema_fields(content.get("schema", {}), document, prefix)


def test_the_api_keeps_every_route_parameter_and_field(release, site_directory):
    expected = set(list_api_fields(read_json(release / "openapi.json")))
    assert len(expected) > 500
    assert expected - set(list_api_fields(outputs.fetch_openapi_document())) == set()
