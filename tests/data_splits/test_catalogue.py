import hashlib
import shutil
import threading
from collections import Counter
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import scorer
from data_splits.audit import audit
from data_splits.catalogue.entries import read_catalogue
from data_splits.catalogue.loading import fingerprint, make_catalogue_task
from scorer.tables import read_table
from scorer.task import Split, Task
from tests import requirements
from tests.data_splits.factories import (
    build_csv,
    generate_labels,
    generate_posts,
    get_splits_by_text,
    run_cli,
)

CORPUS = build_csv(tweet=generate_posts(100), kind=generate_labels(100))


@cache
def load_task(name):
    return make_catalogue_task(name, find_directory(name)).task


def find_directory(name):
    directories = [path for path in (requirements.SHARED / "data").iterdir() if name.startswith(path.name)]
    return max(directories, key=lambda path: len(path.name))


@pytest.mark.parametrize("name", read_catalogue())
def test_catalogue_tasks_match_their_fingerprints(shared, name):
    entry = read_catalogue()[name]
    assert fingerprint(load_task(name), entry) == entry.fingerprint
    for file in entry.files.values():
        if file.sha256:
            path = find_directory(name) / file.file
            assert hashlib.sha256(path.read_bytes()).hexdigest() == file.sha256


def test_mold_has_the_papers_counts(shared):
    task = load_task("mold")
    assert Counter(task.labelled("test").labels) == {"NOT": 418, "OFF": 207}
    assert Counter(task.split("train").labels + task.split("dev").labels) == {"NOT": 1205, "OFF": 669}


def test_the_known_overlap_of_mold_is_found(shared):
    report = audit([load_task("mold"), load_task("mold2-a")])
    assert [figures["test_in_train"] for figures in report.statistics.values()] == [12, 266]
    assert "among them all 260 labelled OFF" in str(report)
    counts = {(finding.kind, finding.tasks): finding.count for finding in report.findings}
    assert counts["cross_task_exact_overlap", ("mold", "mold2-a")] == 240
    assert not {"row_order", "id_pattern"} & {kind for kind, _ in counts}


def test_a_task_that_keeps_mold2s_row_order_is_reported(shared):
    published = read_table(shared / "data/mold2/MOLDV2_test.csv")
    gold = ["OFF" if label == "Offensive" else "NOT" for label in published.get_column("subtask_a")]
    test = Split([str(n) for n in range(510)], published.get_column("tweet"), gold)
    assert "sorted by label" in str(audit([Task.build(load_task("mold2-a").info, {"test": test})]))


def test_olid_b_leaks_the_gold_of_olid_a(shared):
    report = audit([load_task("olid-a"), load_task("olid-b")])
    (error,) = [finding for finding in report.findings if finding.severity == "error"]
    assert "exactly the 240 labelled OFF" in error.message
    assert load_task("olid-b").info.parent == "olid-a"


def test_both_romanian_tasks_have_one_split(shared):
    assert get_splits_by_text(load_task("news-ro-offense")) == get_splits_by_text(
        load_task("news-ro-offense-binary")
    )


@pytest.mark.parametrize(
    ("name", "path", "official"),
    [
        ("hasoc2023-sinhala", "hasoc2023-sinhala/xlmr.csv", 0.8349),
        ("hasoc2019-hindi", "hasoc2019-hindi/task_1_run_3.tsv", 0.8108),
        ("hasoc2019-hindi-2", "hasoc2019-hindi/task_2_run_1.tsv", 0.5527),
        ("hasoc2019-hindi-3", "hasoc2019-hindi/task_3_run_1.tsv", 0.5650),
        ("olid-a", "offenseval2019/level_a.zip", 0.7857),
        ("olid-b", "offenseval2019/level_b.zip", 0.6511),
        ("olid-c", "offenseval2019/level_c.zip", 0.5405),
    ],
)
def test_old_runs_get_their_official_scores(shared, tmp_path, name, path, official):
    load_task(name).save(tmp_path / name)
    assert round(scorer.score(tmp_path / name, shared / "runs" / path).macro_f1, 4) == official


@pytest.mark.parametrize(
    ("name", "split", "path", "official"),
    [
        ("brighter-mar", "dev", "brighter/pred_mar.csv", 0.893654),
        ("toxic-spans", "test", "toxic-spans/roberta_token_spans-pred.txt", 0.683380),
        ("wnut17", "test", "wnut17/uh_ritual", 0.418632),
    ],
)
def test_old_runs_of_other_task_types_get_their_official_scores(
    shared, tmp_path, name, split, path, official
):
    load_task(name).save(tmp_path / name)
    scores = scorer.score(tmp_path / name, shared / "runs" / path, split=split)
    assert round(scores.values[load_task(name).info.metric], 6) == official


def test_hatecheck_is_scored_by_target_group(shared, tmp_path):
    load_task("hatecheck").save(tmp_path / "task")
    scores = scorer.score(tmp_path / "task", shared / "runs/hatecheck/bert_davidson.csv")
    assert round(scores.slices["women"].accuracy, 6) == 0.375246


def test_gujarati_takes_test_texts_without_gold(shared, tmp_path):
    shutil.copy(shared / "data/hasoc2023-gujarati/train.csv", tmp_path)
    (tmp_path / "test.csv").write_bytes(build_csv(tweet_id=["g1", "g2"], text=generate_posts(2)))
    result = make_catalogue_task("hasoc2023-gujarati", tmp_path)
    assert (len(result.task.items("test")), result.task.has_gold("test")) == (2, False)
    assert not any("differ" in note for note in result.notes)


def test_a_resaved_corpus_gives_the_same_task_and_an_edited_one_adds_a_note(shared, tmp_path):
    original = (shared / "data/news-ro-offense/comments.csv").read_text("utf-8")
    (tmp_path / "comments.csv").write_text(original, "utf-8-sig", newline="\r\n")
    assert make_catalogue_task("news-ro-offense", tmp_path).task.files == load_task("news-ro-offense").files
    (tmp_path / "comments.csv").write_text(original + "9999,,0,0,one more comment,0\n", "utf-8")
    assert "differ from the release" in make_catalogue_task("news-ro-offense", tmp_path).notes[-1]


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            http_server.requests.append(self.path)
            self.send_response(http_server.status)
            self.send_header("Content-Length", str(http_server.length or len(http_server.body)))
            self.end_headers()
            self.wfile.write(http_server.body)

        def log_message(self, *arguments):
            pass

    http_server = HTTPServer(("127.0.0.1", 0), Handler)
    http_server.requests, http_server.status, http_server.body, http_server.length = [], 200, CORPUS, None
    http_server.url = f"http://127.0.0.1:{http_server.server_port}"
    (tmp_path / "own.toml").write_text(f"""
        [own]
        extends = "news-ro-offense"
        download = "{http_server.url}/v1"
        train = {{ file = "own.csv", sha256 = "{hashlib.sha256(CORPUS).hexdigest()}" }}
        text = "tweet"
        label = "kind"
        labels = ["NOT", "OFF"]
        label_map = {{}}
        aliases = {{}}
    """)
    http_server.get = lambda out, *options: run_cli(
        "get", "own", "--catalogue", tmp_path / "own.toml", "--out", tmp_path / out, *options
    )
    monkeypatch.setenv("PODIUM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
    yield http_server
    http_server.shutdown()
    http_server.server_close()


def test_a_corpus_is_downloaded_again_only_if_its_cache_file_is_corrupt(server, tmp_path):
    assert "Downloading own.csv" in server.get("first").stderr
    assert server.get("second").exit_code == 0
    assert server.requests == ["/v1/own.csv"]
    assert dict(Task.open(tmp_path / "first").files) == dict(Task.open(tmp_path / "second").files)
    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_bytes(b"damaged")
    assert server.get("third", "--mirror", f"{server.url}/mirror/").exit_code == 0
    assert (server.requests[-1], cached.read_bytes()) == ("/mirror/own.csv", CORPUS)


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ({"status": 404}, "answered 404"),
        ({"body": b"<html>Please log in</html>"}, "not the published file"),
        ({"length": len(CORPUS) + 50}, "Could not download"),
        ({"length": 2**40}, "larger than"),
    ],
)
def test_a_failed_download_is_explained_and_leaves_nothing(server, tmp_path, response, message):
    vars(server).update(response)
    result = server.get("task")
    assert result.exit_code == 1
    assert message in result.stderr
    assert "--from DIR" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["own.toml"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["olid-a"], "sites.google.com"),
        (["olid-a", "--from", "."], "There is no olid-training-v1.0.tsv"),
        (["olid", "--from", "."], "Did you mean olid-"),
    ],
)
def test_a_missing_corpus_gives_download_instructions(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = run_cli("get", *arguments, "--out", "task")
    assert result.exit_code == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ('[own]\nextends = "mold"\nlicense = "MIT"', "license"),
        ('[own]\nextends = "mold"\ndev_share = "a fifth"', "dev_share"),
        ('[own]\nextends = "mold"\nsplits_of = "own"', "declared before"),
        ("own = 3", "a table for each task"),
    ],
)
def test_an_invalid_catalogue_entry_is_rejected(tmp_path, declaration, message):
    (tmp_path / "own.toml").write_text(declaration)
    result = run_cli("list", "--catalogue", tmp_path / "own.toml")
    assert result.exit_code == 1
    assert message in result.stderr
