import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer

from baselines.classical.ngram_features import normalize_spelling
from baselines.text.cleaning import CHUNK_STEPS, WORD_STEPS, Cleaner
from baselines.text.ngrams import NgramCounter
from baselines.text.step_names import STEPS
from baselines.text.tokens import tokenize_texts
from scorer.errors import InputError

WHOLE_WORDS = ["किती छान पुस्तक", "ශ්\u200dරී ලංකාව ලස්සනයි", "ગુજરાતી ભાષા સુંદર", "বাংলা ভাষা সুন্দর", "știință și țară"]


def clean_text(steps, text, language="", corpus=()):
    return Cleaner(steps.split(), language).fit([*corpus, text]).transform([text])[0]


@pytest.mark.parametrize("text", WHOLE_WORDS)
def test_words_stay_whole_in_every_script(text):
    assert tokenize_texts([text + "!"]) == [[*text.split(), "!"]]
    assert clean_text("normalize mask lowercase numbers emoji punctuation", f"{text}। १२ 34 😀") == text


def test_each_emoji_is_a_token_and_repeats_are_kept():
    family, flag, thumb = "👨\u200d👩\u200d👧", "🇱🇰", "👍🏽"
    tokens = ["angry", "😡", "😡", family, flag, flag, thumb, "ok"]
    assert tokenize_texts(["".join(tokens)]) == [tokens]
    assert tokenize_texts([clean_text("normalize numbers punctuation repeats", "".join(tokens) + "!")]) == [
        tokens
    ]


def test_unspaced_scripts_are_tokenized_by_syllable():
    assert tokenize_texts(["今天ok好", "ดีมาก"]) == [["今", "天", "ok", "好"], ["ดี", "ม", "า", "ก"]]
    assert normalize_spelling(["今天，好ță!"]) == ["今天 ， 好 ta !"]


@pytest.mark.parametrize(
    ("step", "text", "expected"),
    [
        ("normalize", "ｈｉ &amp; şi\u200f ?a&copy=1", "hi & și ?a&copy=1"),
        ("reply-prefix", "@Ion Pop: bine zis: da", "bine zis: da"),
        ("reply-prefix", "RT @ana: salut", "salut"),
        ("reply-prefix", "@ana vezi http://a.ro la 10:30", "@ana vezi http://a.ro la 10:30"),
        ("links", "see https://a.b/c?d=1 www.e.f URL @url curl", "see curl"),
        ("mentions", "@USER hi a@b.ro @राम", "hi a@b.ro"),
        ("mask", "@ana http://x.y @url", "MENTIONED URL URL"),
        ("hashtags", "a #मराठी b", "a b"),
        ("lowercase", "ȚARĂ İyi", "țară iyi"),
        ("elongation", "nuuuu 1000", "nuu 1000"),
        ("numbers", "a 12 ३४ ෧ b", "a b"),
        ("emoji", "a😡😡b", "a b"),
        ("punctuation", "don't, stop… 😡", "don't stop 😡"),
        ("mask latin", "@ana hello छान", "MENTIONED छान"),
        ("cut-words", "किती अनमोल", "अनम"),
        ("repeats", "no no no way !!", "no way ! !"),
    ],
)
def test_each_step_transforms_its_input(step, text, expected):
    assert clean_text(step, text) == expected


def test_every_listed_step_is_implemented_in_the_listed_order():
    assert list(STEPS)[: 2 + len(CHUNK_STEPS)] == ["normalize", "reply-prefix", *CHUNK_STEPS]
    assert set(list(STEPS)[2 + len(CHUNK_STEPS) :]) == WORD_STEPS
    with pytest.raises(InputError, match="no step named 'stem'"):
        clean_text("stem", "a")


@pytest.mark.parametrize("word", ["și", "şi", "si"])
def test_romanian_stop_words_are_removed_in_every_spelling(word):
    assert clean_text("normalize stopwords", f"pâine {word} lapte", "ro-RO") == "pâine lapte"


def test_most_frequent_words_replace_a_missing_stop_list():
    corpus = [f"සහ w{number}" for number in range(600)]
    assert clean_text("stopwords", "සහ ලංකාව", "si", corpus) == "ලංකාව"


def test_diacritics_are_learned_from_texts_that_use_them():
    corpus = ["se bazează pe masă", "o masă nouă", "masa bazeaza", "masa", "masa mare", "कुल"]
    assert clean_text("diacritics", "masa bazeaza कल", corpus=corpus) == "masă bazează कल"
    assert clean_text("diacritics lemmas", "bazeaza", "ro", corpus) == "baza"
    assert clean_text("lemmas", "ලංකාවේ", "si") == "ලංකාවේ"


TEXT_LISTS = st.lists(st.text("ab क😡\0", max_size=12), min_size=1, max_size=6)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(TEXT_LISTS, TEXT_LISTS, st.sampled_from(["char", "word"]), st.integers(1, 2))
def test_ngram_counts_match_count_vectorizer(train, unseen, unit, min_count):
    def list_ngrams(text):
        symbols = f" {text} " if unit == "char" else tokenize_texts([text])[0]
        return [repr(symbols[start : start + n]) for n in (1, 2, 3) for start in range(len(symbols) - n + 1)]

    def list_columns(counts):
        return sorted(tuple(column) for column in counts.T.tolist() if any(column))

    reference = CountVectorizer(analyzer=lambda text: [*list_ngrams(text), "never empty"])
    counts = reference.fit_transform(train + unseen).toarray()
    is_kept = (counts[: len(train)].sum(axis=0) >= min_count) & (
        reference.get_feature_names_out() != "never empty"
    )
    counter = NgramCounter(unit, 3, min_count)
    actual = np.vstack([counter.fit_transform(train).toarray(), counter.transform(unseen).toarray()])
    assert list_columns(actual) == list_columns(counts[:, is_kept])
