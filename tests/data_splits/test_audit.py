import json
import random

import numpy as np
import pytest

from data_splits.audit import audit
from data_splits.audit.power import estimate_smallest_difference
from scorer.stats.scores import Scores
from scorer.task import Split, Task
from tests.data_splits.factories import SYLLABLES, build_csv, build_task, generate_labels, generate_posts

TRAIN_TEXTS, TEST_TEXTS, GOLD = generate_posts(400), generate_posts(200, seed=1), generate_labels(200, seed=1)


def get_findings(*tasks):
    return {f.kind: f for f in audit(tasks).findings if f.severity != "note"}


@pytest.mark.parametrize("script", SYLLABLES)
def test_a_clean_task_has_no_findings(script):
    train = Split([str(n) for n in range(400)], generate_posts(400, script), generate_labels(400))
    assert (
        get_findings(
            build_task(
                generate_posts(200, script, seed=1), test_ids=[str(n) for n in range(400, 600)], train=train
            )
        )
        == {}
    )


def test_shuffled_labels_give_no_false_positive():
    for seed in range(40):
        size = [12, 40, 150, 600][seed % 4]
        gold = generate_labels(size, seed=seed + 100, NOT=60, OFF=30, rare=3, rarer=1)
        assert (
            not {"row_order", "id_pattern"}
            & get_findings(build_task(generate_posts(size, seed=1, words=2), gold)).keys()
        )


def test_copied_test_texts_are_counted_and_compromise_the_task():
    spaced = [f" {text.replace(' ', '  ')}\n" for text in TRAIN_TEXTS[:30]]
    report = audit([build_task(spaced + [text.upper() for text in TRAIN_TEXTS[30:35]] + TEST_TEXTS[35:])])
    figures = json.loads(json.dumps(report.as_dict()))
    assert (figures["test_in_train"], figures["test_near_train"], figures["compromised"]) == (30, 5, True)
    (message,) = (finding.message for finding in report.findings if finding.kind == "near_overlap")
    assert message.startswith("5 of the") and message.endswith("not counted here: 30.")


def test_near_duplicates_alone_compromise_the_task():
    copies = [f"@someone {text} extra" for text in TRAIN_TEXTS[:20]]
    assert get_findings(build_task(copies + TEST_TEXTS[20:]))["near_overlap"].severity == "error"


def test_one_duplicate_and_common_phrases_only_warn():
    common_phrases = ["thanks", "so true", "👍", "lol"] * 4
    train = Split([f"a{n}" for n in range(400)], common_phrases + TRAIN_TEXTS[16:], generate_labels(400))
    report = audit([build_task([*common_phrases, TRAIN_TEXTS[20], *TEST_TEXTS[17:]], train=train)])
    assert (report.as_dict()["test_in_train"], report.compromised) == (17, False)


def test_short_duplicates_are_an_error_only_above_their_rate_in_train():
    short = generate_posts(600, words=2)
    train = Split([f"a{n}" for n in range(400)], short[:400], generate_labels(400))
    assert not audit([build_task(short[400:], train=train)]).compromised
    assert audit([build_task(short[:16] + short[416:], train=train)]).compromised


def test_templated_texts_are_not_near_duplicates():
    texts = [f"an example sentence with the number {n}" for n in range(600)]
    train = Split([f"a{n}" for n in range(400)], texts[:400], generate_labels(400))
    assert get_findings(build_task(texts[400:], train=train)).keys() == {"templated_texts"}
    assert audit([build_task(texts[380:580], train=train)]).compromised


def test_a_leak_of_one_small_class_compromises_a_large_test_set():
    gold = generate_labels(1000, seed=2)
    texts = generate_posts(1000, seed=2)
    for row in range(50, 1000, 100):
        gold[row], texts[row] = "RARE", TRAIN_TEXTS[row // 10]
    finding = get_findings(build_task(texts, gold))["exact_overlap"]
    assert finding.severity == "error"
    assert "all 10 labelled RARE" in finding.message


def test_marking_the_copies_unscored_clears_the_verdict():
    assert not audit(
        [build_task(TRAIN_TEXTS[:30] + TEST_TEXTS[30:], parts=["unscored"] * 30 + ["private"] * 170)]
    ).compromised


def generate_labels_with_last_class():
    return generate_labels(570, a=1, b=1, c=1, d=1) + ["e"] * 30


@pytest.mark.parametrize(
    "gold",
    [
        sorted(GOLD),
        ["NOT"] * 12 + ["OFF"] * 12,
        ["NOT", "OFF"] * 100,
        ["NOT", "NOT", "NOT", "NOT", "OFF"] * 40,
        [label for label in generate_labels(40, seed=3) for _ in range(5)],
        [label if n % 7 else GOLD[n] for n, label in enumerate(sorted(GOLD))],
        generate_labels_with_last_class(),
        sorted(f"class{n % 60}" for n in range(600)),
    ],
    ids=["sorted", "small", "alternating", "periodic", "blocks", "noisy", "one class", "many classes"],
)
def test_labels_that_follow_the_row_order_are_found(gold):
    ids = [f"b{n}" for n in random.Random(0).sample(range(len(gold)), len(gold))]
    findings = get_findings(build_task(test_labels=gold, test_ids=ids))
    assert findings["row_order"].severity == "error"
    assert "id_pattern" not in findings


@pytest.mark.parametrize(
    "format_id",
    [
        lambda n, off: f"{'h' if off else 'n'}_{n}",
        lambda n, off: f"{n}-{off}",
        lambda n, off: str(2 * n + off),
        lambda n, off: str(10**18 + off * 10**6 + n),
        lambda n, off: f"post{n + 900 * off}",
        lambda n, off: f"{n * 7919 % 65536:04x}{'ab'[off]}",
        lambda n, off: f"{n * 7919 % 65536:04x}_{off}_{n}",
    ],
    ids=["prefix", "suffix", "parity", "range", "digits", "hex", "middle"],
)
def test_labels_that_follow_the_ids_are_found(format_id):
    findings = get_findings(
        build_task(test_ids=[format_id(n, int(label == "OFF")) for n, label in enumerate(GOLD)])
    )
    assert findings["id_pattern"].severity == "error"
    assert "row_order" not in findings


def test_ids_adjacent_to_training_ids_of_the_same_label_are_found():
    threads = generate_labels(400, seed=4)
    train = Split([str(10 * n) for n in range(400)], TRAIN_TEXTS, threads)
    task = build_task(test_labels=threads[:200], test_ids=[str(10 * n + 1) for n in range(200)], train=train)
    assert "nearest training id" in get_findings(task)["id_pattern"].message


def test_leaks_through_extra_columns_and_files_are_found():
    files, ids = dict(build_task().files), [f"b{n}" for n in range(200)]
    leaky_csv = build_csv(id=ids, text=TEST_TEXTS, query=[len(label + label.strip("N")) for label in GOLD])
    assert get_findings(Task(files | {"test.csv": leaky_csv}))["extra_column"].severity == "error"
    assert (
        get_findings(Task(files | {"test.csv": build_csv(id=ids, text=TEST_TEXTS, lang=["xx"] * 200)})) == {}
    )
    assert "labels_visible" in get_findings(
        Task(files | {"test.csv": build_csv(id=ids, text=TEST_TEXTS, label=GOLD)})
    )
    assert (
        "gold.csv"
        in get_findings(Task(files | {"gold.csv": build_csv(id=ids, label=GOLD)}))["stray_files"].message
    )
    assert "label_in_text" in get_findings(
        build_task([f"{text}\t{label}" for text, label in zip(TEST_TEXTS, GOLD, strict=True)])
    )


def test_conflicts_empty_texts_and_tiny_classes_are_reported():
    texts, gold = ["", "  ", "twice", "twice", *TEST_TEXTS[4:]], ["NOT", "OFF", "NOT", "RARE", *GOLD[4:]]
    findings = get_findings(build_task(texts, gold))
    assert (findings["empty_texts"].count, findings["conflicting_labels"].count) == (2, 1)
    assert "RARE (1)" in findings["small_class"].message
    assert "RARE" in findings["unseen_class"].message
    assert {finding.severity for finding in findings.values()} == {"warning"}


def test_copies_across_the_public_and_private_parts_are_reported():
    task = build_task(
        TEST_TEXTS[:100] + TEST_TEXTS[:5] + TEST_TEXTS[105:], parts=["public"] * 100 + ["private"] * 100
    )
    assert get_findings(task)["public_private_overlap"].count == 5


def test_a_task_without_gold_is_still_checked_for_overlap():
    files = dict(build_task(TRAIN_TEXTS[:50] + TEST_TEXTS[50:]).files)
    del files["hidden/test.csv"]
    report = audit([Task(files)])
    assert report.compromised
    assert "no_gold" in {finding.kind for finding in report.findings}


def test_cross_task_leaks_are_found():
    offensive = [text for text, label in zip(TEST_TEXTS, GOLD, strict=True) if label == "OFF"]
    train = Split(
        [f"c{n}" for n in range(100)], generate_posts(100, seed=7), generate_labels(100, TIN=1, UNT=1)
    )
    child = build_task(
        offensive, generate_labels(len(offensive), seed=8, TIN=1, UNT=1), train=train, name="child"
    )
    finding = get_findings(build_task(), child)["selected_by_label"]
    assert (finding.severity, finding.tasks) == ("error", ("toy", "child"))
    assert f"exactly the {len(offensive)} labelled OFF" in finding.message
    other_task = build_task(
        generate_posts(100, seed=9), train=Split([str(n) for n in range(60)], TEST_TEXTS[:60], GOLD[:60])
    )
    assert get_findings(build_task(), other_task)["cross_task_exact_overlap"].count == 60


def test_a_random_subset_in_another_task_is_no_leak():
    assert (
        get_findings(build_task(), build_task(TEST_TEXTS[:90], generate_labels(90, seed=8), name="other"))
        == {}
    )


@pytest.mark.parametrize("sizes", [[300, 300], [700, 150, 80]])
def test_the_smallest_difference_matches_the_simulated_critical_value(sizes):
    rng, total = np.random.default_rng(0), sum(sizes)

    def draw_labels():
        return rng.choice(len(sizes), total, p=np.divide(sizes, total))

    def compute_macro_f1(gold, run):
        return Scores.from_predictions(gold, run, "abc"[: len(sizes)]).macro_f1

    differences = []
    for _ in range(300):
        gold = draw_labels()
        first, other = (np.where(rng.random(total) < 0.6, gold, draw_labels()) for _ in range(2))
        second = np.where(rng.random(total) < 0.5, first, other)
        differences.append(compute_macro_f1(gold, first) - compute_macro_f1(gold, second))
    assert estimate_smallest_difference(sizes) == pytest.approx(1.96 * np.std(differences), rel=0.15)


def test_garbled_texts_compromise_the_task():
    saved = [text.encode("cp1252", "replace").decode() for text in generate_posts(40, "devanagari")]
    finding = get_findings(build_task([*saved, "#NAME?", *TEST_TEXTS[41:]]))["garbled_texts"]
    assert (finding.severity, finding.count) == ("error", 41)
    misread = [text.encode().decode("cp1252", "replace") for text in generate_posts(200, "sinhala")]
    assert get_findings(build_task(misread))["garbled_texts"].count == 200
    assert "garbled_texts" not in get_findings(build_task(["???", "what ?? why ??", *TEST_TEXTS[2:]]))
