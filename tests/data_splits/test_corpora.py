"""Each file layout of published corpora gives the correct task, or an error that names the cause."""

import json

import pytest

from data_splits.commands.label_options import split_labels
from data_splits.flags import replace_flags
from scorer.errors import InputError
from scorer.task import Task
from tests.data_splits.factories import (
    build_csv,
    build_table,
    build_task,
    generate_labels,
    generate_posts,
    get_splits_by_text,
    make_toy_task,
    run_cli,
)

TEXTS = generate_posts(120)
COLUMNS = ["--text", "text", "--label", "label"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def get_sizes(task):
    return [len(task.split(name)) for name in task.split_names]


def write_corpus(tmp_path, **columns):
    (tmp_path / "posts.csv").write_bytes(build_csv(**columns))
    return "posts.csv"


@pytest.mark.parametrize("marker", ["NA", "NULL", "null", "NaN", "N/A", "#N/A", "<NA>", "\\N"])
@pytest.mark.parametrize("missing_count", [3, 80])
def test_a_missing_value_is_dropped_and_reported(marker, missing_count):
    result = make_toy_task(
        build_table(text=TEXTS, label=generate_labels(120 - missing_count) + [marker] * missing_count)
    )
    assert (result.task.info.labels, sum(get_sizes(result.task))) == (("NOT", "OFF"), 120 - missing_count)
    assert result.notes[0].startswith(f"Dropped {missing_count} rows")


def test_none_is_a_class_and_na_is_one_on_request():
    source = build_table(text=TEXTS, label=["None", "EU", "NA"] * 40)
    assert make_toy_task(source).task.info.labels == ("EU", "None")
    assert make_toy_task(source, labels=["NA", "EU", "None"]).task.info.labels == ("NA", "EU", "None")
    assert make_toy_task(source, label_map={"NA": "America"}).task.info.labels == ("America", "EU", "None")
    with pytest.raises(InputError, match=r"only 'EU'.*missing value 'NA'.*--labels"):
        make_toy_task(build_table(text=TEXTS, label=["EU", "NA"] * 60))


def test_rows_with_a_missing_group_are_not_one_group():
    task = make_toy_task(
        build_table(text=TEXTS, label=generate_labels(120), thread=["NA"] * 120), group="thread"
    ).task
    assert len(task.split("test")) == 24


@pytest.mark.parametrize(
    "pair",
    [
        ("not hate", "not-hate"),
        ("NotHate", "not_hate"),
        ("class 1", "class_1"),
        ("आक्षेपार्ह नाही", "आक्षेपार्ह_नाही"),
    ],
)
def test_two_spellings_of_a_label_are_rejected_by_name(pair):
    with pytest.raises(InputError) as error:
        make_toy_task(build_table(text=TEXTS, label=[*pair, "other"] * 40))
    assert all(spelling in str(error.value) for spelling in pair)


@pytest.mark.parametrize(
    "names", [("-1", "1", "0"), ("A", "A-", "A+"), ("level 1.1", "level 11", "level -11")]
)
def test_similar_codes_stay_distinct(names):
    assert set(make_toy_task(build_table(text=TEXTS, label=names * 40)).task.info.labels) == set(names)


@pytest.mark.parametrize(
    "scores",
    [
        [index / 120 for index in range(120)],
        ["0", "0,5", "1"] * 40,
        ["-0.5", "1e-3", "NA"] * 40,
        list(range(30)) * 4,
    ],
)
def test_scores_are_not_classes(scores):
    with pytest.raises(InputError, match="holds scores"):
        make_toy_task(build_table(text=TEXTS, rating=scores), label="rating")


def test_numbers_that_are_classes_are_accepted():
    assert len(make_toy_task(build_table(text=TEXTS, label=list(range(30)) * 4)).task.info.labels) == 30
    assert (
        len(
            make_toy_task(
                build_table(text=TEXTS, rating=[1.0, 2.0, 3.0] * 40), label="rating"
            ).task.info.labels
        )
        == 3
    )
    assert make_toy_task(
        build_table(text=TEXTS, label=[1.1, 1.2] * 60), labels=["1.1", "1.2"]
    ).task.info.labels == (
        "1.1",
        "1.2",
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b", ["a", "b"]),
        ("x, y,a", ["x, y", "a"]),
        ("a,X,Y", ["a", "x, y"]),
        ('"p, q", a', ["p, q", "a"]),
        ("", [""]),
    ],
)
def test_a_label_list_keeps_known_and_quoted_labels_whole(text, expected):
    assert split_labels(text, ["x, y", "a", "b"]) == expected


def test_options_can_name_labels_with_commas_and_equals_signs(tmp_path):
    path = write_corpus(tmp_path, text=TEXTS, label=["red, dark", "<=5", "blue", "red, pale"] * 30)
    options = [
        "--map",
        "red, dark,red, pale=red, any",
        "--map",
        "<=5=low",
        "--labels",
        "red, any,low",
        "--labels",
        "blue",
    ]
    run_cli("make", path, *COLUMNS, *options, "--out", "task")
    assert Task.open("task").info.labels == ("red, any", "low", "blue")
    result = run_cli("make", path, *COLUMNS, "--map", "blue=a", "--map", "BLUE=b", "--out", "other")
    assert "two meanings" in result.stderr


def test_a_published_split_is_kept_or_explicitly_ignored():
    published = ["Training"] * 70 + ["validation"] * 20 + ["TEST"] * 30
    source = build_table(text=TEXTS, label=generate_labels(120), fold=published)
    with pytest.raises(InputError, match=r"'fold'\): 70 training, 30 test and 20 validation.*--split-column"):
        make_toy_task(source)
    task = make_toy_task(source, split_column="fold").task
    assert [get_splits_by_text(task)[text] for text in TEXTS] == [{"train"}] * 70 + [{"dev"}] * 20 + [
        {"test"}
    ] * 30
    assert get_sizes(make_toy_task(source, ignore_split_column=True).task) == [84, 12, 24]
    with pytest.raises(InputError, match="supply the test split"):
        make_toy_task(
            source, build_table(text=generate_posts(9, seed=1), label=generate_labels(9)), split_column="fold"
        )


@pytest.mark.parametrize(
    ("name", "values"),
    [("split", ("0", "1")), ("set", ("train", "holdout")), ("usage", ("train_set", "test_public"))],
)
def test_a_split_column_with_other_names_is_detected(name, values):
    with pytest.raises(InputError, match=f"100 {values[0]} and 20 {values[1]}.*--split-column"):
        make_toy_task(
            build_table(
                text=TEXTS, label=generate_labels(120), **{name: [values[0]] * 100 + [values[1]] * 20}
            )
        )


def test_other_split_names_are_mapped_and_a_missing_dev_is_drawn():
    source = build_table(text=TEXTS, label=generate_labels(120), split=["train"] * 100 + ["eval"] * 20)
    with pytest.raises(InputError, match=r"20 rows, first on line 102: 'eval'.*--map-split"):
        make_toy_task(source, split_column="split")
    assert get_sizes(make_toy_task(source, split_column="split", split_map={"eval": "test"}).task) == [
        90,
        10,
        20,
    ]


@pytest.mark.parametrize("filler", ["", "NA", "?", "-1"])
def test_a_published_test_split_without_labels_has_no_gold(filler):
    source = build_table(
        text=TEXTS, label=generate_labels(100) + [filler] * 20, split=["train"] * 100 + ["test"] * 20
    )
    task = make_toy_task(source, split_column="split").task
    assert (len(task.split("test")), task.has_gold("test")) == (20, False)


@pytest.mark.parametrize("columns", [{"text": "tweet"}, {"text": 2, "label": 3}])
@pytest.mark.parametrize("header", ["content", "Äußerung"])
def test_the_test_file_may_name_and_order_its_columns_differently(columns, header):
    source = build_table(id=range(100), tweet=TEXTS[:100], label=generate_labels(100))
    test = build_table(label=generate_labels(20), **{header: TEXTS[100:]})
    split = make_toy_task(source, test, **columns).task.labelled("test")
    assert dict(zip(split.texts, split.labels, strict=True)) == dict(
        zip(TEXTS[100:], generate_labels(20), strict=True)
    )


def test_ambiguous_test_columns_must_be_named():
    source = build_table(text=TEXTS[:100], label=generate_labels(100))
    test = build_table(
        original=TEXTS[100:], translation=generate_posts(20, seed=1), answer=generate_labels(20)
    )
    with pytest.raises(InputError, match="--test-text"):
        make_toy_task(source, test)
    with pytest.raises(InputError, match="--test-label"):
        make_toy_task(source, test, test_text="original")
    split = make_toy_task(source, test, test_text="original", test_label="answer").task.labelled("test")
    assert set(split.texts) == set(TEXTS[100:])


def test_a_label_with_replaced_bytes_is_rejected(tmp_path):
    data = build_csv(text=TEXTS, label=["süß", "saß"] * 60).decode().encode("cp1252")
    (tmp_path / "posts.csv").write_bytes(data)
    result = run_cli("make", "posts.csv", *COLUMNS, "--replace-invalid-bytes", "--out", "task")
    assert "Invalid bytes were replaced in the labels" in result.stderr
    run_cli("make", "posts.csv", *COLUMNS, "--encoding", "windows-1252", "--out", "task")
    assert Task.open("task").info.labels == ("saß", "süß")


def test_control_characters_in_a_label_do_not_reach_the_terminal(tmp_path):
    column = ["ok", "bad\x1b]0;title\x07\x9b"] * 60
    path = write_corpus(tmp_path, text=TEXTS, label=column, second=column[::-1])
    for arguments in (
        ["make", path, *COLUMNS, "--out", "task"],
        ["audit", "task"],
        ["card", "task"],
        ["card", "task", "--format", "text"],
        ["card", "task", "--format", "latex"],
        ["agreement", path],
    ):
        output = run_cli(*arguments).output
        assert "title" in output
        assert not set(output) & set("\x1b\x07\x9b")


def test_pack_lists_the_columns_that_it_omits():
    train = build_task().split("train")
    extra = build_csv(id=train.ids, text=train.texts, label=train.labels, parent_post=train.texts)
    Task({**build_task().files, "train.csv": extra}).save("task")
    assert (
        "Left out these columns of train.csv: 'parent_post'."
        in run_cli("pack", "task", "--out", "task.zip").stdout
    )
    assert "'parent_post'" in run_cli("audit", "task").stdout


def test_flags_become_field_names():
    text = "Drop '--map' with --drop-label, or use --map or --map-split."
    assert (
        replace_flags(text, {"--map": "“Rename”"})
        == "Drop '--map' with “Drop label”, or use “Rename” or “Map split”."
    )


@pytest.mark.parametrize(
    ("name", "options", "item_count", "class_count", "text_fragment"),
    [
        ("separator_in_text.csv", ["--text", 1, "--label", 2], 120, 2, ";"),
        ("several_separators.csv", ["--text", 1, "--label", 2], 120, 2, ";"),
        ("header_is_a_label.tsv", ["--text", "comments", "--label", "spam"], 90, 3, ""),
        ("train.parquet", COLUMNS, 60, 2, ""),
        ("r_missing_labels.csv", COLUMNS, 196, 2, ""),
        ("bare_quotes.tsv", COLUMNS, 40, 2, '"'),
        ("comma_labels.csv", [*COLUMNS, "--map", "1. fruit, nuts and seeds=fruit"], 60, 3, ""),
        (
            "comma_labels.csv",
            [*COLUMNS, "--labels", "2. tools,1. fruit, nuts and seeds,3. weather"],
            60,
            3,
            "",
        ),
        ("windows_1254.csv", [*COLUMNS, "--encoding", "windows-1254"], 80, 2, "ağaç"),
        (
            "damaged_bytes.csv",
            ["--text", "Tweet", "--label", "HS", "--replace-invalid-bytes"],
            60,
            2,
            "\ufffd",
        ),
    ],
)
def test_an_irregular_corpus_is_read(shared, name, options, item_count, class_count, text_fragment):
    run_cli("make", shared / "data/awkward" / name, *options, "--out", "task")
    task = Task.open("task")
    assert (sum(get_sizes(task)), len(task.info.labels)) == (item_count, class_count)
    assert any(text_fragment in text for text in get_splits_by_text(task))


@pytest.mark.parametrize(
    ("name", "options", "fragments"),
    [
        ("label_twins.csv", COLUMNS, ["'Mixed feelings'", "'Mixed_feelings'"]),
        ("score_column.csv", ["--text", "comment", "--label", "isTasty"], ["scores"]),
        ("split_column.csv", COLUMNS, ["'split'", "--split-column"]),
        ("lost_tab.tsv", COLUMNS, ["line 19", "missing separator"]),
        ("windows_1254.csv", COLUMNS, ["line 2", "--encoding"]),
        ("damaged_bytes.csv", ["--text", "Tweet", "--label", "HS"], ["line 22", "--replace-invalid-bytes"]),
    ],
)
def test_an_invalid_corpus_is_rejected_with_its_cause(shared, name, options, fragments):
    result = run_cli("make", shared / "data/awkward" / name, *options, "--out", "task")
    assert result.exit_code == 1
    assert [fragment for fragment in fragments if fragment not in result.stderr] == []


def test_irregular_split_and_annotator_files_are_read(shared):
    directory = shared / "data/awkward"
    run_cli("make", directory / "split_column.csv", *COLUMNS, "--split-column", "split", "--out", "published")
    assert get_sizes(Task.open("published")) == [40, 10, 30]
    columns = ["--text", "tweet", "--label", "sarcastic"]
    run_cli(
        "make",
        directory / "tweet_train.csv",
        *columns,
        "--test",
        directory / "text_test.csv",
        "--out",
        "renamed",
    )
    assert get_sizes(Task.open("renamed")) == [54, 6, 20]
    pairs = json.loads(run_cli("agreement", directory / "r_annotators.csv", "--json").stdout)["pairs"]
    assert [round(pair["kappa"], 3) for pair in pairs] == [0.798, 0.700, 0.679]


def test_annotators_na_is_a_class_only_on_request(tmp_path):
    path = write_corpus(tmp_path, ana=["x", "y", "NA", "NULL"] * 5, ben=["x", "y", "x", "y"] * 5)
    for options, expected in (([], (10, ["x", "y"])), (["--keep-label", "NA"], (15, ["NA", "x", "y"]))):
        (pair,) = json.loads(run_cli("agreement", path, *options, "--json").stdout)["pairs"]
        assert (pair["items"], pair["labels"]) == expected


def test_an_annotators_stray_full_stop_is_not_a_disagreement(tmp_path):
    path = write_corpus(tmp_path, ana=["OFF", "NOT"] * 10, ben=["OFF.", *["NOT", "OFF"] * 9, "NOT"])
    assert "Is 'OFF.' the label 'OFF'?" in run_cli("agreement", path).stderr
    assert "95.0%" in run_cli("agreement", path, "--keep-label", "OFF.").stdout
