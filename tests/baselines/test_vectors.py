import gzip
import struct

import fasttext
import numpy as np
import pytest
from sklearn.preprocessing import normalize

from baselines.text import vector_files
from baselines.text.fasttext_training import train_fasttext
from baselines.text.sentence_vectors import SentenceVectors
from baselines.text.vector_files import read_vectors
from scorer.errors import InputError

TOKEN_LISTS = [["banana", "किताब", "bandana"], ["ananas", "किताबें", "banana"]] * 5
VECTOR_FILE_TEXT = "Good 3 0\n😡 0 2\nrare 1 1\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", VECTOR_FILE_TEXT.encode()),
        ("words.vec", f"3 2\n{VECTOR_FILE_TEXT}".replace("\n", " \r\n").encode("utf-8-sig")),
        ("words.vec.gz", gzip.compress(f"3 2\n{VECTOR_FILE_TEXT}".encode(), mtime=0)),
    ],
    ids=["glove", "windows", "gzip"],
)
def test_a_post_is_the_mean_of_its_unit_length_vectors(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    actual = SentenceVectors(tmp_path / name).fit(["good"]).transform(["good unknown😡😡😡", "unknown", ""])
    assert actual.tolist() == [[0.25, 0.75], [0, 0], [0, 0]]


def test_pooling_can_append_each_dimensions_extremes(tmp_path):
    (tmp_path / "words.vec").write_text(VECTOR_FILE_TEXT, encoding="utf-8")
    embedder = SentenceVectors(tmp_path / "words.vec", pooling="mean-max-min").fit(["good"])
    expected = [[0.25, 0.75, 0.3, 0.3, 0, 0], [1, 0, 0.3, 0, 0.3, 0], [0] * 6]
    np.testing.assert_allclose(embedder.transform(["good😡😡😡", "good", "unknown"]), expected, atol=1e-6)


def train_reference_model(directory, **settings):
    (directory / "corpus.txt").write_text("\n".join(map(" ".join, TOKEN_LISTS)), encoding="utf-8")
    settings = {"dim": 8, "minCount": 1, "bucket": 500, "thread": 1, "verbose": 0} | settings
    model = fasttext.train_unsupervised(str(directory / "corpus.txt"), **settings)
    model.save_model(str(directory / "fasttext.bin"))
    return model


@pytest.mark.parametrize("settings", [{}, {"minn": 1, "maxn": 2}, {"maxn": 0}], ids=str)
@pytest.mark.parametrize("name", ["fasttext.bin", "fasttext.bin.gz"])
def test_a_fasttext_file_gives_the_librarys_vectors_for_known_and_unseen_words(tmp_path, name, settings):
    model = train_reference_model(tmp_path, **settings)
    (tmp_path / "fasttext.bin.gz").write_bytes(gzip.compress((tmp_path / "fasttext.bin").read_bytes()))
    words = ["किताब", "banana", "कित", "😡x"]
    actual = read_vectors(tmp_path / name, set(words)).lookup(words)
    expected = [model.get_word_vector(word) for word in words]  # of unit length
    np.testing.assert_allclose(normalize(actual), expected, atol=1e-5)


def test_a_truncated_fasttext_file_is_rejected(tmp_path):
    train_reference_model(tmp_path)
    content = (tmp_path / "fasttext.bin").read_bytes()
    for size in (0, 20, 100, 150, len(content) // 2):
        (tmp_path / "truncated.bin").write_bytes(content[:size])
        with pytest.raises(InputError, match="Cannot read word vectors"):
            read_vectors(tmp_path / "truncated.bin")


@pytest.mark.parametrize("row_terminator", [b"", b"\n"], ids=["gensim", "word2vec"])
def test_a_binary_word2vec_file_gives_its_vectors(tmp_path, row_terminator):
    vectors = {"किताब": [1.5, -2.0], "banana": np.frombuffer(b" \n \n \n \n", "<f4").tolist()}
    rows = [f"{word} ".encode() + struct.pack("<2f", *row) + row_terminator for word, row in vectors.items()]
    (tmp_path / "words.bin").write_bytes(b"2 2\n" + b"".join(rows))
    actual = read_vectors(tmp_path / "words.bin").lookup([*vectors, "bananas"])
    assert actual.tolist() == [*vectors.values(), [0, 0]]


def test_tokens_that_fasttext_reserves_are_trained_as_words():
    vectors = train_fasttext([*TOKEN_LISTS, ["__label__x", "a\0b", "banana"]])
    assert vectors.lookup(["__label__x", "banana"]).any(axis=1).all()
    assert "__label__x" in vectors.words and "</s>" not in vectors.words


def test_a_large_file_keeps_its_most_frequent_and_required_words(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_files, "FREQUENT_WORD_COUNT", 1)
    (tmp_path / "words.vec").write_text(VECTOR_FILE_TEXT, encoding="utf-8")
    assert read_vectors(tmp_path / "words.vec", {"rare"}).words == ["Good", "rare"]


def test_trained_vectors_are_deterministic_and_cover_misspellings():
    first, repeated, other = (
        train_fasttext(TOKEN_LISTS, seed).lookup(["bananna", "qqq"]) for seed in (1, 1, 2)
    )
    assert first[0].any() and not first[1].any()
    assert (first == repeated).all() and (first != other).any()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.vec", b"a 1 2\nb 1\n", "line 2 is not a word and 2 numbers"),
        ("a.vec", b"5 2\na 1 2\n", "ends after 1 words of 5"),
        ("a.vec", b"a nan 2\n", "not finite"),
        ("a.vec", b"", "ends after 0 words"),
        ("a.model", b"\x80\x04\x95 a pickle", "Give UTF-8 text"),
        ("a.bin", b"5 2\nab", "Cannot read word vectors"),
        ("a.vec", b"other 1 2\n", "no word of the training posts"),
    ],
)
def test_an_invalid_vector_file_is_rejected_with_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        SentenceVectors(tmp_path / name).fit(["a b"])
