"""Record what the installed release stores and prints, as fixtures for every later release.

python -m tests.compatibility.record
"""

import csv
import gzip
import json
import os
import random
import tempfile
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine

from baselines.registry import SYSTEMS
from baselines.saved import load_model
from data_splits.catalogue.entries import read_catalogue
from scorer.version import __version__
from tests.baselines.neural.fixtures import NEUTRAL_WORDS, OFFENSIVE_WORDS, save_encoder
from tests.compatibility import outputs
from tests.compatibility.outputs import run_command
from tests.requirements import SHARED

DIRECTORY = outputs.RELEASES / __version__
CLASS_WORDS = {"NOT": [], "OFF": OFFENSIVE_WORDS, "शिवी": ["किताब", "वाईट"]}
PREDICTION_TEXTS = [
    "",
    "grr argh",
    "किताब वाईट",
    "grrr किता",
    "unknown @user 12",
    " ".join(NEUTRAL_WORDS[:6]),
]


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, sort_keys=True) + "\n", encoding="utf-8")


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def record_task_and_runs():
    generator = random.Random(0)
    rows = []
    for label in generator.choices(list(CLASS_WORDS), [3, 2, 2], k=500):
        words = generator.choices(NEUTRAL_WORDS, k=7) + generator.choices(
            CLASS_WORDS[label] or NEUTRAL_WORDS, k=2
        )
        rows.append((" ".join(generator.sample(words, len(words))), label))
    write_csv(Path("corpus.csv"), [("text", "label"), *rows])
    options = ["--text", "text", "--label", "label", "--name", "toy", "--seed", 1, "--test-share", 0.5]
    run_command("data_splits", "make", "corpus.csv", *options, "--out", DIRECTORY / "task")
    with (DIRECTORY / "task/hidden/test.csv").open(encoding="utf-8") as file:
        gold = list(csv.DictReader(file))
    (DIRECTORY / "runs").mkdir()
    for name, error_rate in {"a": 0.2, "b": 0.3, "c": 0.6}.items():
        labels = [
            generator.choice(list(CLASS_WORDS)) if generator.random() < error_rate else item["label"]
            for item in gold
        ]
        rows = zip((item["id"] for item in gold), labels, strict=True)
        write_csv(DIRECTORY / f"runs/{name}.csv", [("id", "label"), *rows])


def record_models():
    training = ["--device", "cpu", "--epochs", 4]
    encoder = [*training, "--model", save_encoder(Path("encoder")), "--learning-rate", 1e-2]
    encoder += ["--precision", "float32"]
    options = dict.fromkeys(("mlp", "lstm", "bilstm"), training)
    options |= dict.fromkeys(("transformer", "best"), encoder)
    options["embedding-svm"] = ["--device", "cpu", "--model", "encoder"]
    predictions = {}
    for name in sorted(SYSTEMS.keys() - {"llm"}):  # an llm model stores no weights, and needs a download
        directory = DIRECTORY / "models" / name
        paths = ["--out", f"{name}.csv", "--save", directory]
        run_command("baselines", "run", name, DIRECTORY / "task", *paths, *options.get(name, []))
        saved = load_model(directory)
        predictions[name] = {
            "texts": PREDICTION_TEXTS,
            "labels": saved.predict(PREDICTION_TEXTS),
            "scores": saved.model.decision_scores(PREDICTION_TEXTS).tolist(),
        }
    write_json(DIRECTORY / "predictions.json", predictions)


def record_site(clock):
    def run_manage(*arguments):
        run_command("leaderboard", "manage", *arguments)

    os.environ["PODIUM_HOME"] = str(Path("site").resolve())
    write_json(DIRECTORY / "openapi.json", outputs.fetch_openapi_document())
    Path("rules.md").write_text("Five runs a team.")
    run_manage("competitions", "create", "cup", "--title", "The cup", "--agreement", "rules.md")
    run_manage("pages", "save", "cup", "rules", "rules.md")
    run_manage("tasks", "add", "cup", DIRECTORY / "task")
    run_manage("phases", "add", "cup", "final", "--closes", "2026-01-02 00:00")
    run_manage("phases", "add", "cup", "practice", "--feedback", "open", "--opens", "2026-01-03 00:00")
    run_manage("competitions", "open", "cup")
    for team in ("Owls", "चिमणी"):
        run_manage("teams", "add", "cup", team)
    for phase in ("final", "practice"):
        destination = ["--task", "toy", "--phase", phase]
        run_manage("runs", "enter", "cup", DIRECTORY / "runs/a.csv", "--team", "Owls", *destination)
        run_manage("runs", "enter", "cup", DIRECTORY / "runs/b.csv", "--team", "चिमणी", *destination)
        run_manage("runs", "baseline", "cup", DIRECTORY / "runs/c.csv", *destination)
        clock.shift(timedelta(days=3))
        if phase == "final":
            run_manage("results", "release", "cup", "final", "--yes")
    run_manage("competitions", "export", "cup", "--out", DIRECTORY / "bundle.zip")
    run_command("leaderboard", "backup", "backup")
    for source, name in (("backup", "backup.gz"), ("site/podium.sqlite3", "podium.sqlite3.gz")):
        (DIRECTORY / name).write_bytes(gzip.compress(Path(source).read_bytes(), mtime=0))
    write_json(DIRECTORY / "site.json", outputs.collect_site_outputs())


def record_scores():
    write_json(DIRECTORY / "scores.json", outputs.collect_task_scores(DIRECTORY))
    runs_by_gold = {}
    with (SHARED / "runs/cases.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["note"] == "published":
                runs_by_gold.setdefault((row["gold"], row["options"]), []).append(row["run"])
    cases = [(*key, runs) for key, runs in runs_by_gold.items()]
    scores = outputs.collect_published_scores(SHARED, cases)
    write_json(DIRECTORY / "published-scores.json", {"cases": cases, "outputs": scores})


def main():
    DIRECTORY.mkdir(parents=True)
    fingerprints = {name: entry.fingerprint for name, entry in read_catalogue().items()}
    write_json(DIRECTORY / "fingerprints.json", fingerprints)
    with tempfile.TemporaryDirectory() as temporary_directory, chdir(temporary_directory):
        record_task_and_runs()
        record_scores()
        with time_machine.travel(datetime(2026, 1, 1, tzinfo=UTC)) as clock:
            record_site(clock)
        record_models()


if __name__ == "__main__":
    main()
