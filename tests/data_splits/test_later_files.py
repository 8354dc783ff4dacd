"""Later stages accept the organizer's own files, and never attach a label to another text."""

import pytest

from data_splits.catalogue import get_task
from data_splits.changes import check_stale_labels, compare_splits
from data_splits.stages import (
    read_corrections,
    with_corrections,
    with_gold,
    with_parent,
    with_split,
    without_labels,
    without_split,
)
from scorer.errors import InputError
from scorer.tables import read_table
from scorer.task import Task
from tests.data_splits.factories import (
    build_csv,
    build_table,
    build_task,
    generate_labels,
    generate_posts,
    make_toy_task,
)

TEXTS, GOLD = generate_posts(100, seed=1), generate_labels(100, seed=1)
IDS = [f"post,{index}" for index in range(100)]
TRAIN = {"id": range(200), "text": generate_posts(200), "label": generate_labels(200)}


def get_labels(task, split="test"):
    items = task.labelled(split)
    return dict(zip(items.texts, items.labels, strict=True))


@pytest.fixture(scope="module")
def task():
    return make_toy_task(build_table(**TRAIN), build_table(id=IDS, text=TEXTS, label=GOLD), id="id").task


@pytest.mark.parametrize("changed_count", [1, 100])
def test_a_changed_text_never_keeps_its_label(task, changed_count):
    edited = build_table(id=IDS, text=generate_posts(changed_count, seed=2) + TEXTS[changed_count:])
    with pytest.raises(InputError, match=f"{changed_count} items? .*changed text: 'post,0'"):
        with_split(task, "test", edited, text="text", id="id", hidden=True)
    replaced = with_split(without_labels(task, "test"), "test", edited, text="text", id="id", hidden=True)
    assert not replaced.has_gold("test")


def test_a_text_that_differs_in_white_space_keeps_its_label(task):
    spaced = build_table(id=IDS, text=[f" {text}" for text in TEXTS])
    after = with_split(task, "test", spaced, text="text", id="id", hidden=True)
    assert [get_labels(after)[f" {text}"] for text in TEXTS] == GOLD


def test_a_reordered_gold_distinguishes_posts_that_differ_in_handles(task):
    texts = ["@anna you deserve it https://t.co/aaa", "@bob you deserve it https://t.co/bbb", *TEXTS]
    gold = [*sorted(set(GOLD))[:2], *GOLD]
    unlabelled = with_split(
        without_split(task, "test"), "test", build_table(text=texts), text="text", hidden=True
    )
    labelled = with_gold(unlabelled, "test", build_csv(text=texts[::-1], label=gold[::-1]))
    assert get_labels(labelled) == dict(zip(texts, gold, strict=True))
    masked = ["@USER you deserve it URL"] * 2 + TEXTS
    with pytest.raises(InputError, match="several labels"):
        with_gold(unlabelled, "test", build_csv(text=masked, label=gold))


def test_parts_survive_the_removal_of_the_labels(task):
    restored = with_gold(without_labels(task, "test"), "test", build_csv(id=IDS, label=GOLD))
    assert restored.labelled("test") == task.labelled("test")


def test_removing_a_split_deletes_all_its_data(task):
    removed = without_split(without_labels(task, "test"), "test")
    assert removed.split_names == ["train", "dev"]
    assert not any(b"post,0" in data for data in removed.files.values())
    with pytest.raises(InputError, match="only split"):
        without_split(without_split(removed, "dev"), "train")
    with pytest.raises(InputError, match="visible"):
        without_labels(task, "train")


def test_a_gold_with_the_same_ids_and_other_texts_is_rejected(task):
    for texts in (generate_posts(100, seed=2), TEXTS[::-1], [*TEXTS[:99], "a different post altogether"]):
        with pytest.raises(InputError, match="other texts"):
            with_gold(task, "test", build_csv(id=IDS, text=texts, label=GOLD))
    saved_badly = ["#NAME?", f"#{TEXTS[1]}", *TEXTS[2:]]
    assert get_labels(with_gold(task, "test", build_csv(id=IDS, text=saved_badly, label=GOLD))) == get_labels(
        task
    )


def test_a_gold_without_ids_is_matched_by_text_under_masking_and_mapping():
    texts = [f"@anna {text}" for text in [*TEXTS[:98], TEXTS[0], TEXTS[0]]]
    source_labels = ["yes" if label == "OFF" else "no" for label in GOLD]
    source = build_table(text=TRAIN["text"], label=generate_labels(200, yes=1, no=1))
    options = {"mask": True, "label_map": {"yes": "OFF", "no": "NOT"}}
    expected = make_toy_task(source, build_table(text=texts, label=source_labels), **options).task.labelled(
        "test"
    )
    task = make_toy_task(source, build_table(text=texts), **options).task
    gold = build_csv(Class=source_labels, Tweet=texts)
    assert with_gold(task, "test", gold).labelled("test").labels == expected.labels
    with pytest.raises(InputError, match="1 text is missing"):
        with_gold(
            task, "test", build_csv(Class=source_labels[:5] + source_labels[6:], Tweet=texts[:5] + texts[6:])
        )
    with pytest.raises(InputError, match="1 text has several labels"):
        with_gold(
            task, "test", build_csv(Class=[*source_labels, "yes", "no"], Tweet=[*texts, texts[7], texts[7]])
        )


def test_the_gold_column_is_the_tasks_own_and_never_a_siblings():
    source = build_table(
        text=TRAIN["text"], toxic=generate_labels(200), engaging=generate_labels(200, seed=3)
    )
    task = make_toy_task(source, build_table(id=IDS, text=TEXTS), label="engaging").task
    labelled = with_gold(task, "test", build_csv(id=IDS, toxic=generate_labels(100, seed=4), engaging=GOLD))
    assert [get_labels(labelled)[text] for text in TEXTS] == GOLD
    with pytest.raises(InputError, match="No column holds this task's labels"):
        with_gold(task, "test", build_csv(id=IDS, toxic=GOLD))
    with pytest.raises(InputError, match="could be in"):
        with_gold(task, "test", build_csv(id=IDS, first=GOLD, second=GOLD[::-1]))


def test_a_mapping_that_renumbers_the_labels_applies_to_source_files_only():
    numbers = generate_labels(100, **{"1": 1, "2": 1, "3": 1})
    task = make_toy_task(
        build_table(id=IDS, text=TEXTS, label=numbers), label_map={"1": "0", "2": "1", "3": "2"}
    ).task
    test = task.labelled("test")
    for gold in (build_csv(id=IDS, label=numbers), build_csv(id=test.ids, label=test.labels)):
        assert with_gold(task, "test", gold).labelled("test") == test
    assert with_corrections(task, "test", {test.ids[0]: "1"}).labelled("test").labels[0] == "1"


def test_a_gold_that_arrives_later_takes_the_parts_of_a_sibling(task):
    sibling = make_toy_task(
        build_table(**TRAIN), build_table(id=IDS, text=TEXTS), id="id", name="sibling"
    ).task
    labelled = with_gold(sibling, "test", build_csv(id=IDS, label=GOLD[::-1]), like=[task])
    assert labelled.labelled("test").parts == task.labelled("test").parts


def test_corrections_accept_source_ids():
    task = make_toy_task(build_table(**TRAIN), build_table(id=IDS, text=TEXTS, label=["NOT"] * 100)).task
    changes = read_corrections(read_table(build_csv(id=IDS[1:3], label=["off", "OFF"])))
    assert changes == {"post,1": "off", "post,2": "OFF"}
    after = get_labels(with_corrections(task, "test", changes))
    assert {text for text, label in after.items() if label == "OFF"} == set(TEXTS[1:3])
    item_id = task.split("test").ids[task.split("test").texts.index(TEXTS[1])]
    with pytest.raises(InputError, match="two different corrections"):
        with_corrections(task, "test", {"post,1": "OFF", item_id: "unscored"})
    with pytest.raises(InputError, match="Line 3 gives 'a1' a second label"):
        read_corrections(read_table(b"id,label\na1,OFF\na1,NOT\n"))


@pytest.mark.parametrize(
    "data", [b'"a,1",OFF\n', b'"a,1",OFF\n17,unscored\n18,NOT\n', b"Label;ID\nOFF;a,1\n"]
)
def test_the_first_correction_is_never_taken_for_a_header(data):
    assert read_corrections(read_table(data))["a,1"] == "OFF"


def test_a_post_that_equals_an_id_does_not_confuse_the_gold():
    task = make_toy_task(build_table(**TRAIN), build_table(id=range(100), text=["42", *TEXTS[1:]])).task
    labelled = get_labels(with_gold(task, "test", build_csv(number=range(100), label=GOLD)))
    assert [labelled[text] for text in ["42", *TEXTS[1:]]] == GOLD


def test_new_training_data_goes_through_the_tasks_label_rules():
    source_labels = ["OAG", "NAG", "NULL", "spam", ""] * 20
    options = {"label_map": {"OAG": "OFF"}, "drop_labels": ["spam"]}
    task = make_toy_task(build_table(tweet=TEXTS, label=source_labels), text="tweet", **options).task
    notes, texts = [], generate_posts(100, seed=3)
    later = build_table(tweet=texts, label=source_labels)
    after = with_split(task, "train", later, text="", label="label", hidden=False, notes=notes)
    assert get_labels(after, "train") == dict.fromkeys(texts[::5], "OFF") | dict.fromkeys(texts[1::5], "NAG")
    assert [note[:15] for note in notes] == ["Dropped 20 rows"] * 3
    assert len(later) == 100


def test_a_later_corpus_gives_only_the_rows_of_the_published_split():
    source = build_table(text=TEXTS, label=GOLD, split=["train"] * 70 + ["test"] * 30)
    for task, expected in [
        (make_toy_task(source, split_column="split").task, TEXTS[:70]),
        (make_toy_task(build_table(**TRAIN), test_share=0).task, TEXTS[:70]),
        (make_toy_task(source, ignore_split_column=True).task, TEXTS),
    ]:
        after = with_split(task, "train", source, text="text", label="label", hidden=False)
        assert set(after.split("train").texts) == set(expected)


def test_the_parent_is_set_and_cleared(task):
    child = with_parent(task, "level-a")
    assert child.info.parent == "level-a"
    assert dict(with_parent(child, "").files) == dict(task.files)
    with pytest.raises(InputError, match="own parent"):
        with_parent(task, "toy")


def test_versions_are_compared_and_a_stale_gold_is_rejected():
    before = build_task(TEXTS, GOLD)
    flipped = "OFF" if GOLD[3] == "NOT" else "NOT"
    changes = compare_splits(before, with_corrections(before, "test", {"b3": flipped}), "test")
    assert (changes.relabelled, changes.changed_texts, changes.added) == ([("b3", GOLD[3], flipped)], [], [])
    check_stale_labels(before, build_task([f"{text} !" for text in TEXTS], GOLD))
    check_stale_labels(before, build_task(generate_posts(100, seed=2), generate_labels(100, seed=2)))
    for texts in (generate_posts(100, seed=2), TEXTS[::-1]):
        with pytest.raises(InputError, match="different text but the old label"):
            check_stale_labels(
                before, Task({**before.files, "test.csv": build_task(texts, GOLD).files["test.csv"]})
            )


@pytest.mark.parametrize(
    ("name", "gold_path"),
    [
        ("mold", "mold/MOLD_test.csv"),
        ("mold2-b", "mold2/MOLDV2_test.csv"),
        ("olid-b", "olid/labels-levelb.csv"),
        ("hasoc2019-hindi-3", "hasoc2019-hindi/hasoc2019_hi_test_gold_2919.tsv"),
    ],
)
def test_the_published_test_file_is_accepted_as_the_gold(shared, name, gold_path):
    path = shared / "data" / gold_path
    task = get_task(name, path.parent)
    assert with_gold(without_labels(task, "test"), "test", path.read_bytes()).labelled(
        "test"
    ) == task.labelled("test")


def test_olids_training_file_replaces_the_training_data_of_level_b(shared):
    task = get_task("olid-b", shared / "data/olid")
    source = read_table(shared / "data/olid/olid-training-v1.0.tsv")
    after = with_split(task, "train", source, text="tweet", label="subtask_b", id="id", hidden=False)
    assert len(after.split("train")) == 4400
