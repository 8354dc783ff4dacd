"""Time `scorer score` against pandas and scikit-learn as whole processes, and time `read_predictions`.

python -m benchmarks.scoring [ROWS...]     with ROWS, only the classes and formats, at those sizes
"""

import compileall
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.harness import Measurement, print_table, time_call, time_python
lazy from scorer import load_gold
lazy from scorer.runs import read_predictions

# The baseline keeps ids as text, as it must for tweet ids, and computes no intervals.
BASELINE_SCRIPT = """
import json, sys
import pandas as pd
from sklearn.metrics import classification_report
def read(path):
    if path.endswith(".xlsx"):
        return pd.read_excel(path, dtype=str)
    if ".json" in path:
        return pd.read_json(path, dtype=False, lines=path.endswith(".jsonl"))
    return pd.read_csv(path, dtype=str, sep="\\t" if path.endswith(".tsv") else ",")
merged = read(sys.argv[1]).merge(read(sys.argv[2]), on="id")
report = classification_report(merged["label_x"], merged["label_y"], output_dict=True, zero_division=0)
print(json.dumps({"macro_f1": report["macro avg"]["f1-score"]}))
"""

# The fastest alternative. It computes only macro F1, and validates nothing.
POLARS_SCRIPT = """
import json, sys
import polars as pl
gold, run = (pl.read_csv(path, infer_schema=False) for path in sys.argv[1:])
counts = gold.join(run, on="id").group_by("label", "label_right").len().rows()
scores = [
    2 * sum(n for g, p, n in counts if g == p == label) / sum(n * (g, p).count(label) for g, p, n in counts)
    for label in {label for row in counts for label in row[:2]}
]
print(json.dumps({"macro_f1": sum(scores) / len(scores)}))
"""

# Run in a process of its own: a child's peak memory starts from that of its parent.
WRITER_SCRIPT = """
import csv, sys
import numpy as np, pandas as pd
gold_path, path, rows, classes = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
random = np.random.default_rng(0)
labels = np.array(["HOF", "NOT"] if classes == 2 else [f"class_{n}" for n in range(classes)])
ids = (10**18 + random.choice(10**17, rows, replace=False)).astype(str)
gold = random.integers(classes, size=rows)
predicted = np.where(random.random(rows) < 0.7, gold, random.integers(classes, size=rows))
pd.DataFrame({"id": ids, "label": labels[gold]}).to_csv(gold_path, index=False)
run = pd.DataFrame({"id": ids, "label": labels[predicted]}).sample(frac=1, random_state=0)
if path.endswith(".xlsx"):
    run.to_excel(path, index=False)
elif ".json" in path:
    run.to_json(path, orient="records", lines=path.endswith(".jsonl"))
else:
    quoting = csv.QUOTE_ALL if ".quoted" in path else csv.QUOTE_MINIMAL
    run.to_csv(path, index=False, sep="\\t" if path.endswith(".tsv") else ",", quoting=quoting)
"""

FORMATS = ("quoted.csv", "tsv", "csv.gz", "zip", "json", "jsonl", "xlsx")
HEADER = ("Rows", "Classes", "Run", "pandas and scikit-learn", "scorer", "Speed-up")


def write_files(directory: Path, row_count: int, class_count: int, extension: str) -> tuple[Path, Path]:
    gold, run = directory / "gold.csv", directory / f"run.{extension}"
    time_python("-c", WRITER_SCRIPT, gold, run, row_count, class_count)
    return gold, run


def format_measurement(measurement: Measurement) -> str:
    return f"{measurement.seconds:.2f} s, {measurement.mebibytes:.0f} MiB"


def compare_with_baseline(
    directory: Path,
    row_count: int,
    class_count: int = 2,
    extension: str = "csv",
    script: str = BASELINE_SCRIPT,
) -> list[object]:
    gold, run = write_files(directory, row_count, class_count, extension)
    small = row_count < 10_000
    baseline = time_python(
        "-c", script, gold, run, repeats=5 if small else 3 if script == POLARS_SCRIPT else 1
    )
    podium = time_python("-m", "scorer", "score", gold, run, "--json", repeats=5 if small else 3)
    if abs(json.loads(baseline.output)["macro_f1"] - json.loads(podium.output)["macro_f1"]) > 1e-12:
        raise SystemExit(f"The scores differ for {row_count} rows of {extension}.")
    return [
        f"{row_count:,}",
        class_count,
        extension,
        format_measurement(baseline),
        format_measurement(podium),
        f"{baseline.seconds / podium.seconds:.2f}x",
    ]


def time_read_predictions(directory: Path, extension: str) -> list[object]:
    gold, run = write_files(directory, 2_500, 2, extension)
    read = partial(read_predictions, run.read_bytes(), load_gold(gold).items)
    return [extension, f"{1000 * time_call(read, repeats=101):.1f} ms"]


def main() -> None:
    # pip has compiled the baseline's libraries to bytecode. A checkout may not be compiled yet.
    compileall.compile_dir(Path(__file__).parents[1] / "scorer", quiet=1)
    sizes = list(map(int, sys.argv[1:]))
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        if not sizes:
            results = (compare_with_baseline(directory, row_count) for row_count in (2_500, 1_000_000))
            print_table("Whole process", HEADER, results)
            results = (
                compare_with_baseline(directory, count, script=POLARS_SCRIPT) for count in (2_500, 1_000_000)
            )
            print_table("Whole process, against Polars", (*HEADER[:3], "Polars", *HEADER[4:]), results)
        cases = [(2, "csv"), (5, "csv"), (100, "csv"), *((2, extension) for extension in FORMATS)]
        for row_count in sizes or [2_500]:
            print_table(
                "Classes and formats",
                HEADER,
                (compare_with_baseline(directory, row_count, *case) for case in cases),
            )
        if not sizes:
            uploads = (time_read_predictions(directory, extension) for extension in ("csv", *FORMATS))
            print_table("`read_predictions`, items kept, 2,500 shuffled rows", ("Run", "Time"), uploads)


if __name__ == "__main__":
    main()
