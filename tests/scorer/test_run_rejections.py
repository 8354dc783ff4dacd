"""An invalid or ambiguous run is rejected with its cause."""

import gzip
import json

import pytest

from scorer.task.items import Items
from tests.scorer.run_fixtures import (
    IDS,
    ITEMS,
    PREDICTIONS,
    ROWS,
    build_run_csv,
    build_workbook,
    build_zip,
    get_problem_kinds,
    get_rejection,
)

VALID_RUN = build_run_csv()
OTHER_RUN = build_run_csv(labels=PREDICTIONS[::-1])
TWO_COLUMNS = [f"{a},{b}" for a, b in zip(PREDICTIONS, PREDICTIONS[::-1], strict=True)]
INVALID_RUNS = {
    "rounded_ids": [
        build_run_csv("1.2E+18,{label}"),
        build_run_csv("1,2E+18;{label}", "id;label"),
        build_run_csv(ids=[item[:15] + "0000" for item in IDS]),
        build_run_csv(ids=[int(float(item)) for item in IDS]),
        build_workbook({"run": [("id", "label"), *((float(item), label) for item, label in ROWS)]}),
    ],
    "probabilities": [
        build_run_csv("{id},0.{n}5"),
        build_run_csv("{id},0.25,0.75", "id,HOF,NOT"),
        build_run_csv('{id},"[0.1, 0.9]"'),
    ],
    "numeric_labels": [
        build_run_csv(labels=[0, 1] * 5),
        build_run_csv(
            header="id,label,pred", labels=[f"{label},{int(label == 'HOF')}" for label in PREDICTIONS]
        ),
    ],
    "unknown_labels": [VALID_RUN.replace("HOF", "OFF"), VALID_RUN[:-2]],
    "empty_labels": [VALID_RUN[:-4], VALID_RUN[:-5], json.dumps(dict(ROWS) | {IDS[3]: None})],
    "no_ids": [build_run_csv("{label}", ""), build_run_csv("{n},{label}", ",label"), json.dumps(PREDICTIONS)],
    "no_labels": [build_run_csv("{id},{text}", "id,text"), build_run_csv("{id}", "id")],
    "no_rows": ["id,label\n"],
    "row_numbers": [build_run_csv("{n},{label}")],
    "other_task": [build_run_csv("guj_{n},{label}")],
    "unknown_ids": [VALID_RUN + "99,HOF\n", "id,label\n99,HOF\n" + build_run_csv(header="")],
    "missing_ids": [build_run_csv(ids=IDS[:-1])],
    "empty_ids": [VALID_RUN.replace(IDS[4], "")],
    "conflicting_ids": [
        VALID_RUN + f"{IDS[0]},HOF\n",
        json.dumps(dict(ROWS))[:-1] + f', "{IDS[0]}": "HOF"}}',
    ],
    "two_label_columns": [
        build_run_csv(header="id,gold,prediction", labels=TWO_COLUMNS),
        build_run_csv(header="id,label,label", labels=TWO_COLUMNS),
        build_run_csv(header="id,label,mine", labels=[*TWO_COLUMNS[:-1], "HOF,"]),
        "\n".join(f'{{"id": "{item}", "label": "{label}", "label": "HOF"}}' for item, label in ROWS),
    ],
    "two_runs": [
        build_zip({"a.csv": VALID_RUN, "b.csv": OTHER_RUN}),
        build_zip({"old.csv": VALID_RUN, "new.csv": OTHER_RUN[:-30]}),
        build_workbook({"a": ROWS, "b": [(item, "HOF") for item in IDS]}),
        json.dumps({"run1": list(map(list, ROWS)), "run2": [[item, "HOF"] for item in IDS]}),
    ],
}


@pytest.mark.parametrize(
    ("kind", "run"),
    [pytest.param(k, r, id=f"{k}-{n}") for k, runs in INVALID_RUNS.items() for n, r in enumerate(runs)],
)
def test_each_invalid_run_reports_exactly_its_own_problem(kind, run):
    (problem,) = get_rejection(run).problems
    assert problem.kind == kind
    assert problem.fix


def test_every_kind_of_problem_is_listed_at_once_with_its_lines():
    run = build_run_csv(ids=[*IDS[:7], "77", IDS[0]], labels=["NOT", "", "MAYBE", *["HOF"] * 6])
    problems = {problem.kind: problem for problem in get_rejection("A title\n\n" + run).problems}
    assert set(problems) == {
        "unknown_ids",
        "missing_ids",
        "conflicting_ids",
        "empty_labels",
        "unknown_labels",
    }
    assert problems["empty_labels"].examples == ("line 5",)
    assert problems["unknown_labels"].examples == ("line 6: 'MAYBE'",)
    assert problems["unknown_ids"].examples == ("line 11: '77'",)
    assert "3 ids are missing" in problems["missing_ids"].message


def test_lines_are_counted_through_texts_of_several_lines():
    run = build_run_csv(
        '{id},"one\ntwo",{label}', "id,text,label", labels=["NOT", "NOT", "?", *PREDICTIONS[3:]]
    )
    assert get_rejection(run).problems[0].examples == ("line 6: '?'",)


def test_a_text_with_an_unquoted_separator_is_reported():
    run = build_run_csv("{id},{text},{label}", "id,text,label").replace("cats and", "cats, and")
    assert get_rejection(run).problems[0].examples == ("line 4: 4 fields",)


def test_lost_leading_zeros_are_recognized():
    items = Items(ITEMS.labels, [f"{3 * n:03}" for n in range(10)])
    assert get_problem_kinds(build_run_csv(ids=range(0, 30, 3)), items) == ["unpadded_ids"]


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (b"", "empty"),
        (" \n\n", "empty"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", "xls"),
        (VALID_RUN.encode("utf-16-le"), "byte-order mark"),
        (gzip.compress(VALID_RUN.encode(), mtime=0)[:-12], "cut short"),
        (build_zip({"run.csv": VALID_RUN})[:-30], "cut short"),
        (build_zip({"train.py": "pass"}), "no table"),
        (build_zip({"a.csv": VALID_RUN, "b.jsonl": '{"id": 1'}), "b.jsonl"),
        (json.dumps(dict(ROWS))[:-9], "cut short"),
        (str(dict(ROWS)), "double quotes"),
        ('{"id": 1, "label": "HOF"}\n{"id": 2 "label": "HOF"}\n', "line 2"),
        (build_run_csv('{id},{label},"{text}"', "id,label,text")[:-9], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_an_unreadable_file_is_rejected_with_its_name_and_cause(run, cause):
    message = str(get_rejection(run, name="mine.csv"))
    assert message.startswith("mine.csv: ")
    assert cause in message


def test_a_message_stays_short_and_free_of_control_codes():
    message = str(get_rejection(build_run_csv(labels=[f"\x1b[2J{n}" + "x" * 5000 for n in range(10)])))
    assert len(message) < 1000
    assert "\x1b" not in message
