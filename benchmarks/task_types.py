"""Time `scorer score` with its intervals against the point estimate of pandas and a reference library.

python -m benchmarks.task_types [NAME...]     whole processes, at each corpus's size and 100 times that
"""

import compileall
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import SHARED, print_table, time_python
from benchmarks.scoring import format_measurement

# Repeats a file's items under new ids. `transform` changes their format or adds noise, so that no two
# predictions are equal, as in a model's run. It runs in a process of its own, to keep peak memory apart.
WRITER_SCRIPT = """
import json, sys
import numpy as np, pandas as pd
source, path, copies, transform = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
random = np.random.default_rng(0)
if transform == "verbatim":
    header = open(source, "rb").readline() if source.endswith(".csv") else b""
    body = open(source, "rb").read()[len(header):]
    ending = b"\\r\\n" if b"\\r\\n" in body[:2000] else b"\\n"
    body = body.rstrip() + ending * (1 if source.endswith((".csv", ".txt")) else 2)
    if source.endswith(".txt"):  # its first column numbers the rows
        cells = [line.partition(b"\\t")[2] for line in body.splitlines(True)] * copies
        body, copies = b"".join(b"%d\\t%s" % pair for pair in enumerate(cells)), 1
    open(path, "wb").write(header + body * copies)
    sys.exit()
if source.endswith(".json"):
    data = json.load(open(source, encoding="utf-8"))
    if isinstance(data, dict):
        data = {f"{key}-{copy}": item for copy in range(copies) for key, item in data.items()}
    else:
        data = [item | {"id": f"{item['id']}-{copy}"} for copy in range(copies) for item in data]
    json.dump(data, open(path, "w", encoding="utf-8"))
    sys.exit()
separator, has_header = "\\t" if source.endswith(".tsv") else ",", transform != "lists"
frame = pd.read_csv(source, sep=separator, header=0 if has_header else None, dtype=str)
id_name, names = frame.columns[0], [name for name in frame.columns[1:] if name != "text"]
frame = pd.concat([frame.assign(**{str(id_name): frame[id_name] + f"-{copy}"}) for copy in range(copies)])
if transform == "lists":
    frame = pd.DataFrame({"id": frame["0"], "label": random.dirichlet([2, 1], len(frame)).tolist()})
if transform == "probabilities":
    frame[names[2:]] = random.dirichlet(np.ones(len(names) - 2), len(frame))
if transform == "numbers":
    frame[names] = frame[names].astype(float) + random.normal(0, 0.01, (len(frame), 1))
if transform.startswith("flipped"):
    frame[names] = frame[names].astype(int) ^ (random.random((len(frame), len(names))) < 0.05)
    frame = frame[[id_name, *names]]
if transform.endswith("joined"):
    cells = ["|".join(np.compress(row, names)) for row in frame[names].astype(int).to_numpy()]
    frame = frame.drop(columns=names).assign(labels=cells)
frame.to_csv(path, sep=separator, header=has_header, index=False)
"""

BASELINE_PREFIX = "import json, sys\nimport numpy as np, pandas as pd\ngold_path, run_path = sys.argv[1:]\n"
INDICATORS_BASELINE = """
from sklearn.metrics import f1_score
gold, run = pd.read_csv(gold_path, index_col="id"), pd.read_csv(run_path, index_col="id")
print(f1_score(gold[run.columns], run.loc[gold.index], average="macro"))
"""
JOINED_BASELINE = """
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
gold, run = (pd.read_csv(path, index_col="id", keep_default_na=False).labels for path in sys.argv[1:])
gold, run = ([cell.split("|") if cell else [] for cell in cells] for cells in (gold, run.loc[gold.index]))
binarizer = MultiLabelBinarizer()
print(f1_score(binarizer.fit_transform(gold), binarizer.transform(run), average="macro"))
"""
REGRESSION_BASELINE = """
from scipy.stats import spearmanr
merged = pd.read_csv(gold_path).merge(pd.read_csv(run_path), on="PairID")
print(spearmanr(merged.Score, merged.Pred_Score).statistic)
"""
LISTS_BASELINE = """
from scipy.special import xlogy
gold = pd.read_json(gold_path, orient="index", convert_axes=False).soft_label
run = pd.read_csv(run_path, sep="\\t", header=None, index_col=0)[1].loc[gold.index]
gold, run = np.array([list(cell.values()) for cell in gold]), np.array(list(map(json.loads, run)))
print(-xlogy(gold, np.maximum(run, 1e-12)).sum(axis=1).mean())
"""
PROBABILITIES_BASELINE = """
from scipy.spatial.distance import jensenshannon
gold, run = pd.read_json(gold_path).set_index("id"), pd.read_csv(run_path, sep="\\t", index_col="id")
names = [f"dist_multi_{number}" for number in range(5)]
print(jensenshannon(gold[names], run.loc[gold.index, names], base=2, axis=1).mean())
"""
OFFSETS_BASELINE = """
gold = pd.read_csv(gold_path).spans.map(json.loads).map(set)
run = pd.read_csv(run_path, sep="\\t", header=None)[1].map(json.loads).map(set)
print(np.mean([2 * len(a & b) / (len(a) + len(b)) if a or b else 1 for a, b in zip(gold, run)]))
"""
CONLL_BASELINE = """
from seqeval.metrics import f1_score
def read(path):
    tags = pd.read_csv(path, sep="\\t", header=None, quoting=3, skip_blank_lines=False, na_filter=False)[1]
    is_blank = tags.fillna("") == ""
    return tags[~is_blank].groupby(is_blank.cumsum()[~is_blank]).agg(list).tolist()
print(f1_score(read(gold_path), read(run_path)))
"""


@dataclass(frozen=True)
class Case:
    """`gold` and `run` are a file in the shared directory and the transform of WRITER_SCRIPT."""

    gold: tuple[str, str]
    run: tuple[str, str]
    options: str
    metric: str
    baseline: str


BRIGHTER = "data/brighter/mar_test.csv"
GERMS_COLUMNS = " ".join(f"--column dist_multi_{number}" for number in range(5))
CASES = {
    "multi-label-columns": Case(
        (BRIGHTER, ""), (BRIGHTER, "flipped"), "--task-type multi-label", "macro_f1", INDICATORS_BASELINE
    ),
    "multi-label-joined": Case(
        (BRIGHTER, "joined"),
        (BRIGHTER, "flipped, joined"),
        "--task-type multi-label",
        "macro_f1",
        JOINED_BASELINE,
    ),
    "spans-offsets": Case(
        ("data/toxic-spans/tsd_test.csv", "verbatim"),
        ("runs/toxic-spans/roberta_token_spans-pred.txt", "verbatim"),
        "--task-type spans --column spans --by-order",
        "span_f1",
        OFFSETS_BASELINE,
    ),
    "spans-conll": Case(
        ("data/wnut17/emerging.test.annotated", "verbatim"),
        ("runs/wnut17/uh_ritual", "verbatim"),
        "--task-type spans --by-order",
        "exact_span_f1",
        CONLL_BASELINE,
    ),
    "regression": Case(
        ("data/semrel/mar_test_with_labels.csv", ""),
        ("runs/semrel/word_overlap.csv", "numbers"),
        "--task-type regression --column Score",
        "spearman",
        REGRESSION_BASELINE,
    ),
    "distribution-columns": Case(
        ("runs/germs2024/targets.json", ""),
        ("runs/germs2024/st2.tsv", "probabilities"),
        f"--task-type distribution {GERMS_COLUMNS}",
        "js_distance",
        PROBABILITIES_BASELINE,
    ),
    "distribution-lists": Case(
        ("data/lewidi/MP_dev.json", ""),
        ("runs/lewidi/mp_dev_soft.tsv", "lists"),
        "--task-type distribution --column soft_label",
        "cross_entropy",
        LISTS_BASELINE,
    ),
}
HEADER = ("Task", "Copies of the corpus", "Baseline, point estimate", "scorer, with intervals", "Speed-up")


def write_files(directory: Path, case: Case, copy_count: int) -> list[Path]:
    paths = []
    for stem, (source, transform) in (("gold", case.gold), ("run", case.run)):
        paths.append(directory / f"{stem}{Path(source).suffix}")
        time_python("-c", WRITER_SCRIPT, SHARED / source, paths[-1], copy_count, transform)
    return paths


def compare_with_baseline(directory: Path, name: str, copy_count: int) -> list[object]:
    case, repeats = CASES[name], 3 if copy_count == 1 else 1
    paths = write_files(directory, case, copy_count)
    baseline = time_python("-c", BASELINE_PREFIX + case.baseline, *paths, repeats=repeats)
    podium = time_python("-m", "scorer", "score", *paths, *case.options.split(), "--json", repeats=repeats)
    if abs(float(baseline.output) - json.loads(podium.output)[case.metric]) > 1e-9:
        raise SystemExit(f"The scores differ for {name} with {copy_count} copies.")
    speed_up = f"{baseline.seconds / podium.seconds:.1f}x"
    return [name, copy_count, format_measurement(baseline), format_measurement(podium), speed_up]


def main() -> None:
    compileall.compile_dir(Path(__file__).parents[1] / "scorer", quiet=1)
    with tempfile.TemporaryDirectory() as directory:
        results = (
            compare_with_baseline(Path(directory), name, copy_count)
            for name in sys.argv[1:] or CASES
            for copy_count in (1, 100)
        )
        print_table("Whole process", HEADER, results)


if __name__ == "__main__":
    main()
