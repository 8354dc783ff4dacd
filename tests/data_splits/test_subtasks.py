"""Tasks on the same posts: made in one step, or one after the other with `like`."""

from collections import Counter

import pytest

from data_splits.audit import audit
from data_splits.following import find_related_tasks
from data_splits.make import MakeOptions, make_task
from data_splits.pack import pack
from data_splits.subtasks import Subtask, make_subtasks, name_subtasks
from scorer.errors import InputError
from scorer.tables import read_table
from scorer.task import Task
from tests.data_splits.factories import (
    build_csv,
    build_table,
    generate_labels,
    generate_posts,
    make_toy_task,
    run_cli,
)

TEXTS = generate_posts(600)
LEVEL_A = generate_labels(600)
LEVEL_B = [
    b if a == "OFF" else "NULL"
    for a, b in zip(LEVEL_A, generate_labels(600, seed=1, TIN=2, UNT=1), strict=True)
]
LEVEL_C = [
    c if b == "TIN" else "NULL"
    for b, c in zip(LEVEL_B, generate_labels(600, seed=2, IND=1, GRP=1), strict=True)
]
TOPIC = generate_labels(600, seed=3, sport=1, news=1)
COLUMNS = {"text": TEXTS, "a": LEVEL_A, "b": LEVEL_B, "c": LEVEL_C, "topic": TOPIC}


def make_toy_subtasks(label_columns, source=None, test=None, **options):
    options = MakeOptions("toy", "text", "", seed=1, **options)
    results = make_subtasks(
        source or build_table(**COLUMNS), options, name_subtasks("toy", label_columns), test
    )
    return [result.task for result in results]


def get_locations(task):
    """Map each text, without `#`, to its split and part."""
    locations = {}
    for name in task.split_names:
        split = task.labelled(name)
        for text, part in zip(split.texts, split.parts or [""] * len(split), strict=True):
            locations[text.replace("#", "")] = (name, part)
    return locations


def get_cross_task_kinds(tasks):
    return {finding.kind for finding in audit(tasks).findings if finding.kind.startswith("cross_task")}


def test_levels_share_splits_parts_and_ids_and_get_their_parents():
    c, a, topic, b = tasks = make_toy_subtasks(["c", "a", "topic", "b"])
    assert [task.info.parent for task in tasks] == ["toy-b", "", "", "toy-a"]
    assert get_locations(topic) == get_locations(a)
    assert get_locations(c).items() < get_locations(b).items() < get_locations(a).items()
    assert topic.split("test") == a.split("test")
    assert set(b.split("test").ids) < set(a.split("test").ids)
    assert (b.info.labels, b.info.label_column, b.info.sibling_columns) == (
        ("TIN", "UNT"),
        "b",
        ("a", "c", "topic"),
    )
    assert not get_cross_task_kinds(tasks)


def test_every_subtask_is_stratified():
    for task, column in zip(make_toy_subtasks(["a", "b", "c"]), (LEVEL_A, LEVEL_B, LEVEL_C), strict=True):
        for label, count in Counter(task.labelled("test").labels).items():
            assert count == pytest.approx(0.2 * column.count(label), abs=2)


def test_many_rare_label_combinations_keep_the_shares():
    columns = {f"emotion{index}": generate_labels(600, seed=index) for index in range(10)}
    for task in make_toy_subtasks(columns, build_table(text=TEXTS, **columns)):
        assert len(task.split("test")) == pytest.approx(120, abs=5)


def test_label_options_apply_to_the_columns_that_have_the_label():
    a, b = make_toy_subtasks(
        ["a", "b"], label_map={"OFF": "HOF"}, drop_labels=["NULL"], aliases={"targeted": "TIN"}
    )
    assert (a.info.labels, a.info.aliases, b.info.aliases) == (("HOF", "NOT"), {}, {"targeted": "TIN"})
    with pytest.raises(InputError, match="No row has the label 'SPAM'"):
        make_toy_subtasks(["a", "b"], label_map={"SPAM": "NOT"})
    with pytest.raises(InputError, match="No label column holds 'SPAM'"):
        make_toy_subtasks(["a", "b"], aliases={"x": "SPAM"})
    with pytest.raises(InputError, match=r"column 2 \('a'\) for 2 subtasks"):
        make_toy_subtasks(["a", "2"])


def test_the_participants_copies_do_not_depend_on_the_test_labels():
    def pack_all(seed):
        test = build_table(
            text=generate_posts(100, seed=9),
            a=generate_labels(100, seed),
            topic=generate_labels(100, seed, sport=1, news=9),
        )
        return [pack(task) for task in make_toy_subtasks(["a", "topic"], test=test)]

    assert pack_all(1) == pack_all(2)


def test_a_repeated_label_option_writes_a_task_for_each_column(tmp_path):
    (tmp_path / "posts.csv").write_bytes(build_csv(**COLUMNS))
    run_cli(
        "make",
        tmp_path / "posts.csv",
        "--text",
        "text",
        "--label",
        "a",
        "--label",
        "b",
        "--out",
        tmp_path / "toy",
    )
    a, b = (Task.open(tmp_path / "toy" / name) for name in ("toy-a", "toy-b"))
    assert (a.info.labels, b.info.labels, b.info.parent) == (("NOT", "OFF"), ("TIN", "UNT"), "toy-a")
    assert get_locations(b).items() < get_locations(a).items()


@pytest.mark.parametrize("edit", [lambda text: f"#{text}", lambda text: f"@user {text[:-3].upper()}…"])
def test_like_follows_edited_posts_and_their_parts(edit):
    first = make_toy_task(build_table(text=TEXTS, label=LEVEL_A), name="first").task
    second = make_toy_task(build_table(text=map(edit, TEXTS), label=TOPIC), like=first, seed=2).task
    expected = {edit(text).replace("#", ""): location for text, location in get_locations(first).items()}
    assert get_locations(second) == expected
    assert second.info.parent == ""


def test_like_follows_the_ids_of_posts_whose_texts_do_not_match():
    ids = [f"post{index}" for index in range(600)]
    first = make_toy_task(build_table(id=ids, text=TEXTS, label=LEVEL_A), name="first").task
    edited = TEXTS[:300] + generate_posts(300, seed=4)
    second = make_toy_task(build_table(id=ids, text=edited, label=TOPIC), like=first, seed=2).task
    assert list(map(get_locations(second).get, edited)) == list(map(get_locations(first).get, TEXTS))
    with pytest.raises(InputError, match="No text of the source file"):
        make_toy_task(build_table(id=ids, text=generate_posts(600, seed=4), label=TOPIC), like=first)


def test_like_keeps_the_other_test_set_out_of_train_when_the_test_file_is_given():
    first = make_toy_task(build_table(text=TEXTS, label=LEVEL_A), name="first").task
    second = make_toy_task(
        build_table(text=TEXTS, label=TOPIC),
        build_table(text=generate_posts(50, seed=5), label=TOPIC[:50]),
        like=first,
    )
    assert len(second.task.split("train")) + len(second.task.split("dev")) == 600 - len(first.split("test"))
    assert not get_cross_task_kinds([first, second.task])


def test_like_splits_the_rows_that_the_other_task_lacks():
    level_b = make_toy_task(build_table(text=TEXTS, label=LEVEL_B), name="b").task
    level_a = make_toy_task(build_table(text=TEXTS, label=LEVEL_A), like=level_b).task
    assert get_locations(level_b).items() < get_locations(level_a).items()
    assert level_a.labelled("test").labels.count("NOT") == pytest.approx(0.2 * LEVEL_A.count("NOT"), abs=1)


def test_like_does_not_hide_a_published_split_that_it_would_redraw():
    source = build_table(text=TEXTS, label=TOPIC, split=["train"] * 500 + ["test"] * 100)
    published = make_toy_task(source, split_column="split", name="published").task
    assert get_locations(make_toy_task(source, like=published).task) == get_locations(published)
    with pytest.raises(InputError, match="--split-column"):
        make_toy_task(
            source, like=make_toy_task(build_table(text=TEXTS[:60], label=LEVEL_A[:60]), name="small").task
        )


def test_related_tasks_are_found_and_the_parent_is_inferred():
    a, b = make_toy_subtasks(["a", "b"])
    unrelated = make_toy_task(
        build_table(text=[TEXTS[0], *generate_posts(300, seed=7)], label=generate_labels(301)), name="other"
    ).task
    options = MakeOptions("c", "text", "c")
    related = find_related_tasks(build_table(**COLUMNS), options, [unrelated, a, b])
    assert related == [a, b]
    assert make_task(build_table(**COLUMNS), options, like=related).task.info.parent == "toy-b"


def test_like_follows_hasoc_hindi_without_its_hash_signs(shared):
    source = read_table(shared / "data/hasoc2019-hindi/hindi_dataset.tsv")
    first = make_toy_task(source, label="task_1", name="first").task
    edited = build_table(
        text=[text.replace("#", "") for text in source.get_column("text")], label=source.get_column("task_2")
    )
    second = make_toy_task(edited, like=first, seed=2).task
    assert get_locations(second) == get_locations(first)
    assert not get_cross_task_kinds([first, second])


def test_olid_levels_are_made_in_one_step(shared):
    source = read_table(shared / "data/olid/olid-training-v1.0.tsv")
    subtasks = [Subtask(level, f"subtask_{level}") for level in "abc"]
    tasks = [result.task for result in make_subtasks(source, MakeOptions("olid", "tweet", ""), subtasks)]
    assert [task.info.parent for task in tasks] == ["", "a", "b"]
    assert [sum(len(task.split(name)) for name in task.split_names) for task in tasks] == [13240, 4400, 3876]
    assert not get_cross_task_kinds(tasks)
