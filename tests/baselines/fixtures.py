"""Small synthetic tasks in which each class has a few words of its own."""

import random

from click.testing import CliRunner

from baselines.cli import main
from baselines.core.codecs.registry import create_codec
from baselines.core.examples import Examples
from scorer.task import Split, Task, TaskInfo

LATIN = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
DEVANAGARI = [consonant + vowel for consonant in "कखगचजटडतदनपबमरलस" for vowel in "ािीुेो"]
THAI = [consonant + vowel for consonant in "กขคงจชดตทนบปมรลส" for vowel in ("า", "ิ", "ี", "ู", "ะ")]
HAN = [chr(0x4E00 + 7 * step) for step in range(90)]


def make_task(
    sizes=(40, 40), syllables=LATIN, separator=" ", dev=True, test_size=10, language="", metric="macro_f1"
):
    rng = random.Random(0)
    labels = tuple(f"class{index}" for index in range(len(sizes)))

    def make_words(count):
        return ["".join(rng.choices(syllables, k=3)) for _ in range(count)]

    common_words, class_words = make_words(60), {label: make_words(2) for label in labels}

    def make_split(name, counts):
        split_labels = [label for label, count in zip(labels, counts, strict=True) for _ in range(count)]
        rng.shuffle(split_labels)
        texts = [
            separator.join(rng.sample(rng.sample(common_words, 4) + class_words[label], 6))
            for label in split_labels
        ]
        return Split([f"{name}{index:03}" for index in range(len(split_labels))], texts, split_labels)

    splits = {"train": make_split("train", sizes), "test": make_split("test", [test_size] * len(sizes))}
    if dev:
        splits["dev"] = make_split("dev", [min(size, 5) for size in sizes])
    return Task.build(TaskInfo(name="made-up", labels=labels, language=language, metric=metric), splits)


def create_binary_codec(metric, **settings):
    return create_codec(TaskInfo("binary", ("a", "b"), metric=metric, **settings))


def create_examples(targets):
    return Examples([""] * len(targets), targets)


def replace_split(task, name, split):
    splits = {other: task.labelled(other) for other in task.split_names}
    return Task.build(task.info, splits | {name: split})


def compute_accuracy(task, result):
    return (task.gold("test").label_indices == result.label_indices).mean()


def invoke_cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
