import pytest

from data_splits.audit import audit
from data_splits.pack import pack
from data_splits.stages import with_corrections, with_gold, with_split
from scorer.errors import InputError
from tests.data_splits.factories import build_csv, build_table, generate_labels, generate_posts, make_toy_task

TEXTS, GOLD, SOURCE_IDS = (
    generate_posts(100, seed=1),
    ["NOT"] * 60 + ["OFF"] * 40,
    [f"tweet{n}" for n in range(100)],
)


@pytest.fixture(scope="module")
def train_only_task():
    return make_toy_task(
        build_table(text=generate_posts(200), label=generate_labels(200)),
        test_share=0,
        mask=True,
        aliases={"HOF": "OFF"},
    ).task


@pytest.fixture(scope="module")
def unlabelled_task(train_only_task):
    return with_split(
        train_only_task, "test", build_table(tweet_id=SOURCE_IDS, text=TEXTS), text="text", hidden=True
    )


def get_test_items(task):
    test = task.labelled("test")
    return {text: rest for text, *rest in zip(test.texts, test.labels, test.ids, test.parts, strict=True)}


def test_gold_arrives_by_either_kind_of_id_and_participants_see_no_change(train_only_task, unlabelled_task):
    assert unlabelled_task.files["train.csv"] == train_only_task.files["train.csv"]
    assert not unlabelled_task.has_gold("test")
    scored = with_gold(
        unlabelled_task,
        "test",
        build_csv(id=SOURCE_IDS, label=[label.replace("OFF", "hof") for label in GOLD]),
    )
    assert [get_test_items(scored)[text][0] for text in TEXTS] == GOLD
    assert scored.labelled("test").parts.count("public") == 30
    assert pack(scored) == pack(unlabelled_task)
    assert not audit([scored]).compromised
    repeated = with_gold(scored, "test", build_csv(id=scored.split("test").ids, label=generate_labels(100)))
    assert repeated.labelled("test").labels == generate_labels(100)
    assert repeated.labelled("test").parts == scored.labelled("test").parts


def test_an_incomplete_gold_is_rejected(unlabelled_task):
    with pytest.raises(InputError, match="tweet99"):
        with_gold(unlabelled_task, "test", build_csv(id=SOURCE_IDS[:99], label=GOLD[:99]))


def test_a_new_version_keeps_ids_and_parts_and_never_reuses_an_id(train_only_task):
    columns = {"text": "text", "label": "label", "hidden": True}
    first = with_split(train_only_task, "test", build_table(text=TEXTS[:90], label=GOLD[:90]), **columns)
    second = with_split(first, "test", build_table(text=TEXTS[10:], label=GOLD[10:]), **columns)
    assert all(get_test_items(first)[text] == get_test_items(second)[text] for text in TEXTS[10:90])
    assert {get_test_items(second)[text][1] for text in TEXTS[90:]}.isdisjoint(first.split("test").ids)


def test_replacing_texts_without_labels_never_discards_the_gold(unlabelled_task):
    scored = with_gold(unlabelled_task, "test", build_csv(id=SOURCE_IDS, label=GOLD))
    fewer = with_split(
        scored, "test", build_table(id=SOURCE_IDS[5:], text=TEXTS[5:]), text="text", hidden=False
    )
    assert fewer.is_hidden("test")
    assert get_test_items(fewer) == {text: get_test_items(scored)[text] for text in TEXTS[5:]}
    with pytest.raises(InputError, match="label column"):
        with_split(
            scored,
            "test",
            build_table(id=SOURCE_IDS[:2], text=generate_posts(2, seed=5)),
            text="text",
            hidden=True,
        )


def test_later_data_is_masked_like_the_first_and_its_labels_are_checked(train_only_task):
    later = build_table(id=["x", "y"], text=["hello @anna", "bye"], label=["NOT", "SPAM"])
    trial = with_split(train_only_task, "trial", later, text="text", id="id", hidden=True).split("trial")
    assert dict(zip(trial.ids, trial.texts, strict=True)) == {"x": "hello @USER", "y": "bye"}
    with pytest.raises(InputError, match="line 3: 'SPAM'"):
        with_split(train_only_task, "trial", later, text="text", label="label", hidden=False)
    with pytest.raises(InputError, match="cannot be called"):
        with_split(train_only_task, "../x", later, text="text", hidden=True)


def test_corrections_change_only_what_they_name(unlabelled_task):
    scored = with_gold(unlabelled_task, "test", build_csv(id=SOURCE_IDS, label=GOLD))
    first, second = (get_test_items(scored)[text][1] for text in TEXTS[:2])
    corrected = with_corrections(scored, "test", {first: "off", second: "unscored"})
    assert get_test_items(corrected) == get_test_items(scored) | {
        TEXTS[0]: ["OFF", *get_test_items(scored)[TEXTS[0]][1:]],
        TEXTS[1]: ["NOT", second, "unscored"],
    }
    assert pack(corrected) == pack(scored)
    assert get_test_items(with_corrections(corrected, "test", {second: "NOT"}))[TEXTS[1]][2] == "public"
    for changes in ({"nobody": "OFF"}, {first: "SPAM"}, dict.fromkeys(scored.split("test").ids, "unscored")):
        with pytest.raises(InputError):
            with_corrections(scored, "test", changes)
