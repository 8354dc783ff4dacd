import json
import random
from collections import Counter

import pytest

from data_splits.audit import audit
from data_splits.pack import pack
from scorer.errors import InputError
from scorer.tables import read_table
from tests.data_splits.factories import (
    SYLLABLES,
    build_table,
    generate_labels,
    generate_posts,
    get_splits_by_text,
    make_toy_task,
    unzip_task,
)

TEXTS = generate_posts(1000)
SORTED_LABELS = ["NOT"] * 700 + ["OFF"] * 250 + ["HATE"] * 50


def count_labels(task, split):
    return Counter(task.labelled(split).labels)


def test_splits_and_parts_are_stratified():
    task = make_toy_task(build_table(text=TEXTS, label=SORTED_LABELS)).task
    assert count_labels(task, "train") == {"NOT": 490, "OFF": 175, "HATE": 35}
    assert count_labels(task, "dev") == {"NOT": 70, "OFF": 25, "HATE": 5}
    test = task.labelled("test")
    public = Counter(label for label, part in zip(test.labels, test.parts, strict=True) if part == "public")
    assert public == {"NOT": 42, "OFF": 15, "HATE": 3}


def test_a_sorted_file_with_predictive_ids_leaks_nothing():
    source = build_table(
        id=range(1000), text=TEXTS, label=SORTED_LABELS, note=[f"private-{label}" for label in SORTED_LABELS]
    )
    task = make_toy_task(source, seed=None).task
    assert [finding.kind for finding in audit([task]).findings if finding.severity == "error"] == []
    copy = b"".join(unzip_task(pack(task)).values())
    assert b"private-" not in copy
    assert json.loads(task.files["hidden/make.json"])["options"]["seed"].encode() not in copy


def test_every_source_row_can_be_traced():
    texts, cells = [*TEXTS[:98], " ", "no label"], [*generate_labels(99), ""]
    result = make_toy_task(build_table(own=[f"p{n}" for n in range(100)], text=texts, label=cells))
    provenance = read_table(result.task.files["hidden/source.csv"])
    items = {}
    for name in result.task.split_names:
        split = result.task.labelled(name)
        items |= zip(split.ids, zip(split.texts, split.labels, strict=True), strict=True)
    assert [items[item] for item in provenance.get_column("id")[:98]] == list(zip(texts, cells, strict=True))[
        :98
    ]
    assert provenance.get_column("line") == [str(line) for line in range(2, 102)]
    assert provenance.get_column("source_id")[5] == "p5"
    assert provenance.get_column("dropped_because")[98:] == ["the text is empty", "the label is empty"]
    assert sum(note.startswith("Dropped 1 row") for note in result.notes) == 2


def test_the_participants_copy_is_the_same_whatever_the_test_labels_and_their_order():
    train, tested = build_table(text=TEXTS[:300], label=generate_labels(300)), TEXTS[300:400] + TEXTS[300:305]
    tests = [
        build_table(text=tested, label=generate_labels(105, seed=1)),
        build_table(text=tested[::-1], label=["off "] * 105),
        build_table(text=tested, other=range(105)),
    ]
    assert len({pack(make_toy_task(train, test).task) for test in tests}) == 1


def test_a_seed_reproduces_a_task_in_any_row_order_and_the_default_is_random():
    rows = list(zip(TEXTS, SORTED_LABELS, strict=True))
    shuffled_texts, shuffled_labels = zip(*random.Random(0).sample(rows, 1000), strict=True)
    source = build_table(text=TEXTS, label=SORTED_LABELS)
    repeated = make_toy_task(build_table(text=shuffled_texts, label=shuffled_labels), seed=0)
    assert pack(make_toy_task(source, seed=0).task) == pack(repeated.task)
    first, second = (make_toy_task(source, seed=None).task.split("test") for _ in range(2))
    assert set(first.texts) != set(second.texts)
    assert set(first.ids).isdisjoint(second.ids)


@pytest.mark.parametrize("script", SYLLABLES)
def test_copies_share_a_split(script):
    originals = generate_posts(300, script)
    copies = [f"@user{n} {text[:-3]}…" for n, text in enumerate(originals[:150])]
    task = make_toy_task(
        build_table(text=originals + copies + originals[:50], label=generate_labels(500))
    ).task
    splits_by_text = get_splits_by_text(task)
    assert all(
        len(splits_by_text[a] | splits_by_text[b]) == 1 for a, b in zip(originals, copies, strict=False)
    )
    assert abs(len(task.split("test")) - 100) <= 2
    assert not {finding.kind for finding in audit([task]).findings} & {"exact_overlap", "near_overlap"}


def test_a_huge_cluster_goes_to_train_and_the_test_set_stays_varied():
    spam = [f"{TEXTS[0]} {n}" for n in range(600)]
    task = make_toy_task(
        build_table(text=spam + TEXTS[1:601], label=["OFF"] * 600 + generate_labels(600))
    ).task
    splits_by_text = get_splits_by_text(task)
    assert set().union(*(splits_by_text[text] for text in spam)) == {"train"}
    assert len(task.split("test")) > 200


def test_templated_texts_are_split_with_a_note():
    result = make_toy_task(
        build_table(
            text=[f"an example sentence with the number {n}" for n in range(200)], label=generate_labels(200)
        )
    )
    assert len(result.task.split("test")) == 40
    assert any("templates" in note for note in result.notes)


def test_a_group_shares_a_split_and_the_splits_stay_balanced():
    groups = [int(random.Random(n).random() ** 2 * 80) for n in range(1000)]
    task = make_toy_task(
        build_table(text=TEXTS, label=generate_labels(1000), thread=groups), group="thread"
    ).task
    splits_by_text = get_splits_by_text(task)
    assert len({(group, *splits_by_text[text]) for text, group in zip(TEXTS, groups, strict=True)}) == len(
        set(groups)
    )
    assert abs(len(task.split("test")) - 200) < 20
    assert abs(count_labels(task, "test")["OFF"] / len(task.split("test")) - 1 / 3) < 0.05


def test_a_phrase_in_every_group_does_not_merge_the_groups():
    texts = ["thanks for sharing" if n % 10 == 0 else text for n, text in enumerate(TEXTS)]
    result = make_toy_task(
        build_table(text=texts, label=generate_labels(1000), thread=[n // 10 for n in range(1000)]),
        group="thread",
    )
    assert get_splits_by_text(result.task)["thanks for sharing"] == {"test"}
    assert len(result.task.split("test")) == 200
    assert any(note.startswith("Dropped 80 rows") for note in result.notes)


def test_tiny_classes_are_trained_on_first_and_tested_second():
    task = make_toy_task(
        build_table(text=TEXTS[:106], label=["a"] * 100 + ["b", "c", "c", "d", "d", "d"])
    ).task
    assert [set(count_labels(task, name)) for name in ("train", "test", "dev")] == [
        set("abcd"),
        set("acd"),
        set("ad"),
    ]


def test_a_given_test_set_keeps_its_items_and_train_loses_their_copies():
    train = build_table(text=[*TEXTS[:200], TEXTS[300], TEXTS[301] + " ok"], label=generate_labels(202))
    test = build_table(text=TEXTS[300:400], label=generate_labels(100))
    result = make_toy_task(train, test)
    assert sorted(result.task.split("test").texts) == sorted(TEXTS[300:400])
    assert len(result.task.split("train")) + len(result.task.split("dev")) == 200
    assert sum("Dropped 1 row" in note for note in result.notes) == 2
    assert audit([make_toy_task(train, test, keep_overlap=True).task]).as_dict()["test_in_train"] == 1


def test_labels_are_mapped_and_merged_spellings_are_reported():
    cells = ["OAG", "CAG", "NAG", "NAG", " nag", "NULL"] * 30
    result = make_toy_task(
        build_table(text=TEXTS[:180], label=cells),
        label_map={"oag": "OFF", "CAG": "OFF"},
        drop_labels=["NULL"],
    )
    assert result.task.info.labels == ("NAG", "OFF")
    assert "Read 'nag' as 'NAG' in 30 rows." in result.notes
    assert sum((count_labels(result.task, name) for name in result.task.split_names), Counter()) == {
        "NAG": 90,
        "OFF": 60,
    }


def test_a_mistyped_label_is_rejected_or_reported():
    cells = generate_labels(99, offensive=1, fine=1)
    with pytest.raises(InputError, match=r"Is 'fine\.' \(1 row\) the label 'fine'"):
        make_toy_task(build_table(text=TEXTS[:100], label=[*cells, "fine."]))
    result = make_toy_task(build_table(text=TEXTS[:100], label=[*cells, "ofensive"]))
    assert any("typo for 'offensive'" in note for note in result.notes)


def test_a_label_seen_only_in_the_test_file_must_be_declared():
    train, test = (
        build_table(text=TEXTS[:50], label=generate_labels(50)),
        build_table(text=TEXTS[50:52], label=["NOT", "SPAM"]),
    )
    with pytest.raises(InputError, match=r"only in hidden rows.*SPAM"):
        make_toy_task(train, test)
    assert make_toy_task(train, test, labels=["OFF", "NOT", "SPAM"]).task.info.labels == (
        "OFF",
        "NOT",
        "SPAM",
    )


def test_labels_under_another_header_are_detected():
    with pytest.raises(InputError, match=r"'gold'.*holds labels"):
        make_toy_task(
            build_table(text=TEXTS[:50], label=generate_labels(50)),
            build_table(text=TEXTS[50:70], gold=generate_labels(20)),
        )


def test_kept_ids_stay_text():
    ids = [f"{n:04}" for n in range(99)] + ["1128238706303864832"]
    task = make_toy_task(build_table(id=ids, text=TEXTS[:100], label=generate_labels(100)), id="id").task
    assert sorted(item for name in task.split_names for item in task.split(name).ids) == ids


def test_masking_reaches_every_split():
    result = make_toy_task(
        build_table(
            text=[f"@anna {text} http://a.example/b" for text in TEXTS[:50]], label=generate_labels(50)
        ),
        mask=True,
    )
    assert all(
        text.startswith("@USER ") and text.endswith(" URL") for text in get_splits_by_text(result.task)
    )
    assert any("50 texts" in note for note in result.notes)


def test_a_child_task_follows_its_parents_splits():
    texts = [f"@u{n} {text}" for n, text in enumerate(TEXTS)]
    parent = make_toy_task(build_table(text=texts, label=SORTED_LABELS), mask=True, hide_dev=True).task
    child = make_toy_task(
        build_table(text=texts[700:], label=generate_labels(300, TIN=1, UNT=1)), like=parent, mask=True
    ).task
    assert get_splits_by_text(child).items() <= get_splits_by_text(parent).items()
    assert child.is_hidden("dev")


def test_training_data_can_come_first_and_dev_can_be_hidden():
    task = make_toy_task(build_table(text=TEXTS, label=SORTED_LABELS), test_share=0, hide_dev=True).task
    assert task.split_names == ["train", "dev"]
    assert task.split("dev").labels is None
    assert len(task.labelled("dev").labels) == 100


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"text": "tweet"}, "source file.*tweet"),
        ({"text": "label"}, "same column"),
        ({"text": "label", "label": "text"}, "does not hold labels"),
        ({"label": "constant"}, "two labels or more"),
        ({"id": "constant"}, "line 3.*also on line 2"),
        ({"label_map": {"HOF": "OFF"}}, "No row has the label 'HOF'"),
        ({"dev_share": 0.5, "test_share": 0.5}, "nothing to train on"),
        ({"test_share": 20}, "fraction"),
        ({"group": "constant"}, "No row is left for the test set"),
        ({"metric": "bleu"}, "no metric"),
    ],
)
def test_invalid_options_are_rejected_with_their_cause(options, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        make_toy_task(
            build_table(text=TEXTS[:100], label=generate_labels(100), constant=["x"] * 100), **options
        )


def test_a_placeholder_does_not_become_a_label():
    source = build_table(text=generate_posts(100), label=["TODO", *generate_labels(99)])
    with pytest.raises(InputError, match=r"'TODO' \(1 row\) looks like a placeholder"):
        make_toy_task(source)
    assert make_toy_task(source, drop_labels=["todo"]).task.info.labels == ("NOT", "OFF")
