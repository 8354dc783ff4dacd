"""A run gives the same predictions however it was saved."""

import gzip
import io
import json
import tarfile
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from scorer.runs import write_run
from scorer.task.items import Items
from tests.scorer.run_fixtures import (
    IDS,
    ITEMS,
    PREDICTIONS,
    ROWS,
    build_run_csv,
    build_workbook,
    build_zip,
    read_labels,
)

VALID_RUN = build_run_csv()
FRAME = pd.DataFrame(ROWS, columns=["id", "label"]).sample(frac=1, random_state=0)
SHEET = [("id", "label"), *ROWS]


def build_tar(content):
    output, member = io.BytesIO(), tarfile.TarInfo("run/answer.csv")
    member.size = len(content)
    with tarfile.open(fileobj=output, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return output.getvalue()


EQUIVALENT_RUNS = {
    "as Podium writes it": write_run(IDS, PREDICTIONS),
    "no header": build_run_csv(header=""),
    "header in another language": build_run_csv("{label}|{id}", "Klasse|Nummer"),
    "header of numbers from pandas": build_run_csv(header="0,1"),
    "index and header of numbers": build_run_csv("{n},{id},{label}", ",0,1"),
    "header that is a label": build_run_csv(header="id,HOF"),
    "swapped header": build_run_csv(header="label,id"),
    "header repeated by joining files": build_run_csv(ids=IDS[:4])
    + "\ufeff"
    + build_run_csv(ids=IDS[4:], labels=PREDICTIONS[4:]),
    "title": "Run 2\n\n" + VALID_RUN,
    "title with commas": "Run 2, team A, final, really\n" + VALID_RUN,
    "title and no header": "Run 2 of team A\n" + build_run_csv(header=""),
    "title padded by Excel": "Run 2;;\n;;\n" + build_run_csv("{id};{label};0,75", "id;label;p"),
    "export details": "Exported,2024-01-01\nAuthor,Team A\n\n" + VALID_RUN,
    "separator line": "sep=;\r\n" + build_run_csv("{id};{label}", "id;label", end="\r\n"),
    "code fence": f"```csv\n{VALID_RUN}```\n",
    "shuffled with its index": FRAME.to_csv(),
    "written by R": build_run_csv('"{n}" "{id}" "{label}"', '"id" "label"'),
    "row names without a header": build_run_csv("{n}\t{id}\t{label}", "id\tlabel"),
    "ids as the unnamed index": build_run_csv(header=",label"),
    "spaces between": build_run_csv("{id} {label}", ""),
    "aligned with spaces": FRAME.to_string(),
    "space after commas": build_run_csv('{id}, "{text}, more", {label}', "id, text, label"),
    "header with commas over tabs": build_run_csv("{id}\t{label}"),
    "each line in one cell": build_workbook({"run": [[line] for line in VALID_RUN.split()]}),
    "each line in quotes": build_run_csv('"{id},{label}"', '"id,label"'),
    "semicolons in every text": build_run_csv("{id},a;b,{label}", ""),
    "JSON objects one after another": "\n".join(json.dumps({"id": i, "label": x}, indent=1) for i, x in ROWS),
    "separator at the end": build_run_csv("{id},{label},"),
    "everything quoted": build_run_csv('"{id}","{label}"', '"id","label"'),
    "ids protected from Excel": build_run_csv('="{id}",{label}'),
    "old Mac line ends": build_run_csv(end="\r"),
    "doubled Windows line ends": build_run_csv(end="\r\r\n"),
    "mixed line ends": VALID_RUN.replace("HOF\n", "HOF\r\n", 1).replace("HOF\n", "HOF\r", 1),
    "blank rows": VALID_RUN.replace("HOF\n", "HOF\n\n  \n,\n"),
    "no last line end": VALID_RUN.rstrip(),
    "case and spaces": build_run_csv("  {id} ,\u00a0{label} ").lower(),
    "a row given twice": VALID_RUN + f"{IDS[0]},not\n",
    "two equal label columns": build_run_csv("{id},{label},{label}", "id,label,pred"),
    "prediction and its class number": build_run_csv("{id},{label},{label}!", "id,pred_label,pred")
    .replace("HOF!", "1")
    .replace("NOT!", "0"),
    "texts over several lines": build_run_csv('{id},"{text},\n""so"" it goes",{label}', "id,text,label"),
    "quotes that open and close across rows": build_run_csv("{id}\t{text}\t{label}", "id\ttext\tlabel")
    .replace("a post about rain", '"rain')
    .replace("jam and little else", 'jam"'),
    "the same with commas": build_run_csv("{id},{text},{label}", "id,text,label")
    .replace("a post about rain", '"rain')
    .replace("jam and little else", 'jam"'),
    "quotes that are not doubled": build_run_csv('{id},"she said "no", twice",{label}', "id,text,label"),
    "UTF-8 with a byte-order mark": VALID_RUN.encode("utf-8-sig"),
    "UTF-16": VALID_RUN.encode("utf-16"),
    "Windows code page": build_run_csv("{id},déjà vu,{label}", "id,text,label").encode("cp1252"),
    "gzip": gzip.compress(VALID_RUN.encode(), mtime=0),
    "tar": build_tar(VALID_RUN.encode()),
    "zip with system files and code": build_zip(
        {
            "a/run.txt": VALID_RUN,
            "a/notes.txt": "An SVM.",
            "__MACOSX/a/._run.txt": b"\0\5",
            "a/train.py": "a, b = 1, 2",
        }
    ),
    "zip with the test file": build_zip(
        {"test.csv": build_run_csv("{id},{text}", "id,text"), "run.csv": VALID_RUN}
    ),
    "zip with a run for another task": build_zip(
        {"b.csv": build_run_csv("b{n},{label}"), "a.csv": VALID_RUN}
    ),
    "zip with the same run twice": build_zip({"run.csv": VALID_RUN, "run.json": json.dumps(dict(ROWS))}),
    "zip of a workbook": build_zip({"run.xlsx": build_workbook({"run": SHEET})}),
    "workbook with notes first": build_workbook(
        {"Notes": [["An SVM"]], "Empty": [], "Run": SHEET}, origin=(2, 1)
    ),
    "workbook with an old hidden sheet": build_workbook(
        {"Run": SHEET, "Old": [(i, "HOF") for i in IDS]}, ["Old"]
    ),
    "JSON map": json.dumps(dict(ROWS), indent=2),
    "JSON with long numbers": json.dumps([{"label": label, "id": int(item)} for item, label in ROWS]),
    "JSON lists": json.dumps(FRAME.to_dict("list")),
    "JSON in a wrapper": json.dumps({"team": "A", "tags": ["svm"], "run": FRAME.to_dict("records")}),
    "JSON nested": json.dumps([{"id": i, "output": {"label": label, "p": [0.1, 0.9]}} for i, label in ROWS]),
    "JSON Lines": FRAME.to_json(orient="records", lines=True),
    "JSON Lines of pairs": "\r\n\r\n".join(json.dumps({item: label}) for item, label in ROWS),
    **{
        f"pandas {o}": FRAME.to_json(orient=o)
        for o in ("records", "columns", "index", "split", "values", "table")
    },
}


@pytest.mark.parametrize("name", EQUIVALENT_RUNS)
def test_a_run_is_read_however_it_was_saved(name):
    assert read_labels(EQUIVALENT_RUNS[name]) == PREDICTIONS


def test_threads_can_share_the_items():
    items = Items(ITEMS.labels, IDS)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda run: read_labels(run, items), EQUIVALENT_RUNS.values())) == [
            PREDICTIONS
        ] * len(EQUIVALENT_RUNS)


@pytest.mark.parametrize("labels", [("NA", "None", "NULL"), ("0", "1", "-1"), ("label", "text", "target")])
@pytest.mark.parametrize("header", ["id,label", ""])
def test_labels_may_resemble_nulls_numbers_or_column_names(labels, header):
    predictions = [*labels, *labels, *labels, labels[0]]
    assert read_labels(build_run_csv(header=header, labels=predictions), Items(labels, IDS)) == predictions


def test_unicode_normal_forms_do_not_matter():
    items = Items(("modéré", "ज़हर"), ["né1", "né2"])
    run = unicodedata.normalize("NFD", "id,label\nné2,MODÉRÉ\nné1,ज़हर\n")
    assert read_labels(run, items) == ["ज़हर", "modéré"]


def test_labels_with_spaces_survive_space_separation():
    items = Items(("not offensive", "offensive"), ["t1", "t2", "t3"])
    assert read_labels("t2 offensive\nt1 not offensive\nt3 offensive\n", items) == [
        items.labels[n] for n in (0, 1, 1)
    ]


def test_whole_numbers_may_have_become_floats():
    items = Items(("0", "1"), ["17", "230", "4"])
    assert read_labels("id,label\n4.0,1.0\n17.0,0.0\n230.0,1.0\n", items) == ["0", "1", "1"]
    assert read_labels(build_workbook({"run": [("id", "label"), (4, 1), (17, 0), (230, 1)]}), items) == [
        "0",
        "1",
        "1",
    ]


def test_ids_that_are_equal_as_numbers_are_different_ids():
    items = Items(("A", "B"), ["007", "7", "7.0", "7.10", "7.1"])
    assert read_labels("id,label\n7.1,B\n7.10,A\n7.0,A\n7,B\n007,A\n", items) == ["A", "B", "A", "A", "B"]


def test_long_ids_that_differ_only_in_their_suffix_are_distinct():
    ids = [f"https://example.org/{'x' * 80}/{n}" for n in range(10)]
    assert (
        read_labels(build_run_csv(ids=ids[::-1], labels=PREDICTIONS[::-1]), Items(ITEMS.labels, ids))
        == PREDICTIONS
    )


def test_declared_aliases_apply():
    items = Items(("HOF", "NONE"), IDS[:4], aliases={"OFF": "HOF", "1": "HOF", "": "NONE"})
    assert read_labels(build_run_csv(labels=["off", "1", "", "NONE"]), items) == [
        "HOF",
        "HOF",
        "NONE",
        "NONE",
    ]


def test_another_subtasks_column_that_shares_one_label_is_ignored():
    items = Items(("NONE", "HATE"), IDS[:4])
    run = build_run_csv(
        header="id,level_b,level_c", labels=["NONE,NONE", "NONE,NONE", "HATE,TIN", "NONE,NONE"]
    )
    assert read_labels(run, items) == ["NONE", "NONE", "HATE", "NONE"]
