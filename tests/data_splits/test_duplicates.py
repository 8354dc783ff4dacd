import itertools
import random
import unicodedata

import numpy as np
import pytest

from data_splits.duplicates.index import find_duplicates, flag_duplicates
from data_splits.duplicates.masking import mask_text
from data_splits.duplicates.shingles import count_shared_shingles
from tests.data_splits.factories import SYLLABLES, generate_posts

EDITS = {
    "retweet": lambda text: f"RT @some_one: {text} https://t.co/a1B2c3",
    "upper case": lambda text: text.upper() + "!!! 😂😂",
    "truncated": lambda text: text[: len(text) * 4 // 5] + "…",
    "typo": lambda text: text[:20] + text[21:],
    "invisible characters": lambda text: "\u200b".join(text),
    "joiners removed": lambda text: text.replace("\u200d", "") + ".",
}


@pytest.mark.parametrize("script", SYLLABLES)
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_copy_matches_and_an_unrelated_text_does_not(script, edit):
    originals = generate_posts(60, script)
    assert flag_duplicates([EDITS[edit](text) for text in originals], originals).all()
    assert not flag_duplicates(generate_posts(60, script, seed=1), originals).any()


def test_exact_matching_ignores_only_white_space_and_normal_form():
    texts = [
        " café\n au\u00a0lait",
        unicodedata.normalize("NFD", "café au lait"),
        "Café au lait",
        "café au lait.",
    ]
    assert flag_duplicates(texts, ["café au lait"], near=False).tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    "texts",
    [
        ["काम", "कम", "कमी", "किमी", "कम्"],
        ["මල", "මාල", "මිල", "මල්"],
        ["😂😂", "😡😡", "❤️", "🇮🇳", "🇱🇰"],
        ["@anna", "@ben", "???", "...", "https://a.example/1", "https://a.example/2"],
        ["you are good", "you are a god", "you are not good"],
    ],
)
def test_short_texts_that_differ_in_a_sign_are_not_copies(texts):
    assert len(set(find_duplicates(texts).clusters)) == len(texts)


def test_shared_handles_and_links_do_not_make_texts_similar():
    template = "@first_long_handle @second_long_handle {} https://example.org/a/very/long/shared/address"
    assert (
        len(set(find_duplicates([template.format(text) for text in generate_posts(50, words=3)]).clusters))
        == 50
    )


def test_a_shared_signature_causes_no_false_positive_or_negative():
    signed = [
        f"{text} sent from my wonderful phone, follow us for much more of the same"
        for text in generate_posts(600, words=4)
    ]
    edited = [f"indeed {text[:-15]}" for text in signed[:100]]
    is_duplicate = flag_duplicates(edited + signed[300:], signed[:300])
    assert is_duplicate[:100].all()
    assert not is_duplicate[100:].any()


def test_a_dozen_chinese_characters_are_enough_to_compare():
    originals = [text[:12] for text in generate_posts(40, "han")]
    assert flag_duplicates([f"{text}啊" for text in originals], originals).all()


def test_an_empty_text_matches_nothing():
    assert not flag_duplicates(["", " "], ["", "x"]).any()
    assert flag_duplicates([], []).tolist() == []


def test_a_chain_is_one_cluster_but_its_ends_are_not_copies():
    words = " ".join(generate_posts(10, seed=5)).split()
    chain = [" ".join(words[start : start + 14]) for start in range(60)]
    assert len(set(find_duplicates(chain + generate_posts(100)).clusters[:60])) == 1
    assert flag_duplicates(chain[1:] + generate_posts(100), chain[:1])[[0, 30, 58]].tolist() == [
        True,
        False,
        False,
    ]


def test_every_member_of_a_huge_cluster_is_a_copy_of_its_one_outside_member():
    spam = [f"{generate_posts(1, seed=9)[0]} {number}" for number in range(3000)]
    assert flag_duplicates(spam[1:] + generate_posts(500), spam[:1]).sum() == 2999


def test_clusters_do_not_depend_on_row_order():
    texts = generate_posts(200)
    texts += [
        text + " " + tail for text, tail in zip(texts, generate_posts(200, seed=1, words=8), strict=True)
    ]
    order = np.random.default_rng(0).permutation(400)
    first, second = (
        find_duplicates(texts).clusters[order],
        find_duplicates([texts[i] for i in order]).clusters,
    )
    assert 200 < len(set(first)) < 400
    assert np.array_equal(first[:, None] == first, second[:, None] == second)


def test_similarity_is_the_jaccard_index_of_character_4_grams():
    rng = random.Random(0)
    texts = ["".join(rng.choices("ab😂क", k=rng.randint(4, 90))) for _ in range(25)]
    left, right = zip(*itertools.combinations(texts, 2), strict=True)
    shingles = {text: {text[index : index + 4] for index in range(len(text) - 3)} for text in texts}
    expected = [
        len(shingles[a] & shingles[b]) / len(shingles[a] | shingles[b])
        for a, b in zip(left, right, strict=True)
    ]
    assert np.divide(*count_shared_shingles(left, right)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("@anna_1, see https://a.example/x?y=1.", "@USER, see URL."),
        ("@किरण_१ नमस्ते", "@USER नमस्ते"),
        ("@anna@ben (www.example.org)", "@USER (URL)"),
        ("回复@小明:好", "回复@USER:好"),
        ("b@d words, awww.so cute, 3 @ 5, and/or", "b@d words, awww.so cute, 3 @ 5, and/or"),
        ("@USER URL", "@USER URL"),
    ],
)
def test_masking_takes_whole_handles_and_links_and_nothing_else(text, masked):
    assert mask_text(text) == masked
