from collections import Counter

import pytest
from markdown_it import MarkdownIt

from data_splits.cards.data_card import render_data_card
from data_splits.cards.word_statistics import find_specific_words
from data_splits.pack import pack
from scorer.errors import InputError
from scorer.task import Split, Task, TaskInfo
from tests.data_splits.factories import build_csv, build_task, generate_labels, generate_posts, unzip_task

IDS, TEXTS = [f"b{n}" for n in range(200)], generate_posts(200, seed=1)


def test_tasks_that_differ_only_in_hidden_files_give_the_same_bytes():
    files = dict(build_task().files)
    visible_files = {path: data for path, data in files.items() if not path.startswith("hidden/")}
    others = [
        build_task(test_labels=["OFF"] * 200),
        Task(visible_files),
        Task(files | {"hidden/test.csv": b"\xff"}),
    ]
    assert {pack(task) for task in others} == {pack(Task(files))}


def test_extra_files_columns_and_comments_are_not_packed():
    files = dict(build_task().files)
    untidy_files = files | {
        "task.toml": files["task.toml"] + b"\n# seed 1234\n",
        "README.md": b"test has 66 OFF",
        "gold.csv": files["hidden/test.csv"],
        "test_labelled.csv": build_csv(id=IDS, text=TEXTS, label=generate_labels(200)),
        "test.csv": build_csv(id=IDS, text=TEXTS, votes=range(200)),
    }
    assert pack(Task(untidy_files)) == pack(Task(files))
    assert set(unzip_task(pack(Task(files)))) == {"task.toml", "train.csv", "test.csv", "README.md"}


def test_a_hidden_split_with_a_label_column_is_not_packed():
    with pytest.raises(InputError, match="label column"):
        pack(
            Task(
                dict(build_task().files)
                | {"test.csv": build_csv(id=IDS, text=TEXTS, label=generate_labels(200))}
            )
        )


def test_an_early_release_does_not_depend_on_later_splits():
    early = pack(build_task(), ["train"])
    assert early == pack(build_task(generate_posts(77, seed=3)), ["train"])
    assert Task.from_zip(early).split_names == ["train"]
    with pytest.raises(InputError, match="no split 'tset'"):
        pack(build_task(), ["tset"])


def test_the_card_counts_hidden_labels_only_on_request():
    train = Split(["1", "2", "3"], ["sun sun rain", "Sun, hail", "rain"], ["dry", "dry", "wet"])
    task = Task.build(
        TaskInfo("sky", ("dry", "wet")), {"train": train, "test": Split(["4"], ["fog"], ["wet"])}
    )
    public, full_card = (" ".join(render_data_card(task, with_hidden=flag).split()) for flag in (False, True))
    assert "| dry | 2 | 66.7% | | wet | 1 | 33.3% |" in public
    assert "| dry | 2.5 | 2.5 | 2 | 3 | 10.5 |" in public
    assert "| dry | 2 | sun, hail |" in public
    assert "fog" not in public
    assert "| wet | 1 | 33.3% | 1 | 100.0% | 2 | 50.0% |" in full_card
    assert "fog" in full_card


def test_a_specific_word_outnumbers_all_other_classes_together():
    cells = {
        "a": Counter({"x": 3, "y": 2, "किती?": 1}),
        "b": Counter(x=1, y=1),
        "c": Counter(x=1, y=1),
        "d": Counter(),
    }
    words = find_specific_words(cells)
    assert (words.word_count, words.specific_counts) == (3, {"a": 2, "b": 0, "c": 0, "d": 0})
    assert sorted(words.top_words["a"]) == ["x", "किती"]


def test_labels_and_words_cannot_add_markup_to_the_card():
    train = Split(["1", "2"], ["x<script>y x![a](b)c", "a|b"], ["<b>", "x|y"])
    card = render_data_card(Task.build(TaskInfo("t", ("<b>", "x|y"), title="*t*"), {"train": train}))
    page = MarkdownIt().enable("table").render(card)
    assert ">x|y</td>" in page
    assert not any(tag in page for tag in ("<script", "<img", "<b>", "<em>"))


def test_an_extra_labelled_file_is_packed_only_when_named():
    later = build_csv(id=range(50), text=generate_posts(50, seed=8), label=generate_labels(50))
    task = Task(
        dict(build_task().files)
        | {"later.csv": later, "raw.csv": build_csv(id=IDS, text=generate_posts(200, seed=9))}
    )
    assert Task.from_zip(pack(task)).split_names == ["train", "test", "raw"]
    assert Task.from_zip(pack(task, ["train", "later"])).split_names == ["train", "later"]


def test_the_source_of_a_masked_test_set_is_not_packed_even_when_named():
    source = build_csv(id=range(200), text=[f"@someone {text}" for text in TEXTS], label=generate_labels(200))
    task = Task(dict(build_task([f"@USER {text}" for text in TEXTS]).files) | {"posts.csv": source})
    for names in (None, ["train", "posts"], ["posts"]):
        assert "posts.csv" not in unzip_task(pack(task, names))
