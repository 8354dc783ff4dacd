"""Generate the demo's tasks from word lists, with label noise so that no run is perfect."""

import json
import random
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from scorer.task import Split, Task, TaskInfo, Track

type Item = tuple[str, str]  # a text and its target cell

DESCRIPTION = (
    "Every text here was generated from a list of phrases, and labelled by the program that wrote it."
)
LABEL_NOISE = 0.08
SPLIT_SIZES = {"train": 200, "dev": 50, "test": 200}

# Each vocabulary is a string of space-separated words.
REVIEW_SUBJECTS = "coffee tea soup cake bread service music terrace menu breakfast juice"
WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
ADJECTIVES_BY_LABEL = {
    "POS": "lovely fresh superb friendly generous delightful perfect cosy tasty charming splendid fragrant",
    "NEG": "stale bland cold slow noisy overpriced soggy dreary greasy burnt cramped watery",
}
WORDS_BY_TOPIC = {
    "FOOD": "recipe lentils mango oven ginger picnic noodles pepper pancake kitchen rice lemon salad curry",
    "TRAVEL": "ferry ticket hostel platform suitcase visa airport map harbour tram passport bus trail inn",
    "WEATHER": "monsoon drizzle fog breeze thunder frost forecast cloud heat hail storm rainbow snow dew",
}
EMOTIONS = ("anger", "fear", "joy")
# Each language's name, neutral words, and words for each of EMOTIONS.
EMOTION_VOCABULARIES = {
    "deu": (
        "German",
        "Zug Wetter Küche Brief Garten Montag Fenster Reise Schule Nachbar Markt Straße Abend Arbeit",
        "wütend Ärger unfair Frechheit sauer empört Zorn",
        "Angst Panik unheimlich zittern Gefahr nervös Schreck",
        "froh herrlich Glück lachen wunderbar Freude großartig",
    ),
    "eng": (
        "English",
        "train weather kitchen letter garden Monday window journey school neighbour market street work",
        "furious annoyed unfair outrage livid rude fuming",
        "afraid panic eerie trembling danger nervous dread",
        "glad wonderful lucky laughing delighted cheerful thrilled",
    ),
    "spa": (
        "Spanish",
        "tren tiempo cocina carta jardín lunes ventana viaje escuela vecino mercado calle tarde trabajo",
        "furioso rabia injusto enfado indignado molesto ira",
        "miedo pánico susto temblar peligro nervioso terror",
        "feliz alegría suerte reír genial contento maravilloso",
    ),
}
MESSAGE_TEMPLATES = [
    "{} again?", "Nice {}!", "Which {}?", "No {} yet.", "Any {}?", "What a {}!", "More {} soon.",
    "Ask about {}.", "Try {}.", "That {}...", "{} today.", "Why {}?", "Oh, {}!", "{} later.",
]  # fmt: skip


# Short templates with varied details avoid near-duplicates, which the leak check rejects.
def _generate_time(generator: random.Random) -> str:
    return f"{generator.choice(WEEKDAYS.split())} {generator.randrange(8, 22)}:{generator.randrange(60):02}"


def _generate_review(label: str, generator: random.Random) -> str:
    matching = ADJECTIVES_BY_LABEL[label].split()
    opposite = ADJECTIVES_BY_LABEL["NEG" if label == "POS" else "POS"].split()
    first, second = generator.sample(REVIEW_SUBJECTS.split(), 2)
    is_negated = generator.random() >= 0.75
    opinion = f"not {generator.choice(opposite)}" if is_negated else generator.choice(matching)
    extra = generator.choice(matching if generator.random() < 0.7 else opposite)
    bill = f"order {generator.randrange(1000, 10_000)}, €{generator.uniform(4, 90):.2f}"
    return f"{_generate_time(generator)}, {bill}. {extra.capitalize()} {first}; {second} was {opinion}."


def _generate_message(label: str, generator: random.Random) -> str:
    topics = [label if generator.random() < 0.7 else generator.choice(list(WORDS_BY_TOPIC)) for _ in range(3)]
    sentences = (
        template.format(generator.choice(WORDS_BY_TOPIC[topic].split())).capitalize()
        for template, topic in zip(generator.sample(MESSAGE_TEMPLATES, 3), topics, strict=True)
    )
    return f"{_generate_time(generator)}, room {generator.randrange(100, 1000)}: {' '.join(sentences)}"


def _generate_single_label(
    labels: tuple[str, ...], generate_text: Callable[[str, random.Random], str], generator: random.Random
) -> Item:
    label = generator.choice(labels)
    text = generate_text(label, generator)
    return text, label if generator.random() > LABEL_NOISE else generator.choice(labels)


def _generate_complaint(generator: random.Random) -> Item:
    """The spans are a review's negative adjectives, and negated positive ones with their "not"."""
    text = _generate_review(generator.choice(list(ADJECTIVES_BY_LABEL)), generator)
    positive, negative = ("|".join(ADJECTIVES_BY_LABEL[label].split()) for label in ("POS", "NEG"))
    matches = re.finditer(rf"not (?:{positive})|(?<!not )\b(?:{negative})", text, re.IGNORECASE)
    return text, json.dumps([match.span() for match in matches if generator.random() > LABEL_NOISE])


def _generate_emotions(language: str, generator: random.Random) -> Item:
    _, neutral, *vocabularies = EMOTION_VOCABULARIES[language]
    words, labels = generator.sample(neutral.split(), 4), []
    for emotion, vocabulary in zip(EMOTIONS, vocabularies, strict=True):
        if is_present := generator.random() < 0.35:
            words.append(generator.choice(vocabulary.split()))
        if is_present != (generator.random() < LABEL_NOISE / 2):
            labels.append(emotion)
    generator.shuffle(words)
    return f"#{generator.randrange(10**5, 10**6)} {' '.join(words)} {generator.randrange(10**4)}", json.dumps(
        labels
    )


def _generate_task(info: TaskInfo, generate_item: Callable[[random.Random], Item]) -> Task:
    generator = random.Random(info.name)
    splits = {}
    for split, size in SPLIT_SIZES.items():
        texts, cells = zip(*(generate_item(generator) for _ in range(size)), strict=True)
        ids = [f"{info.name}-{split}-{number:03}" for number in range(1, size + 1)]
        parts = generator.choices(["public", "private"], [2, 3], k=size) if split == "test" else None
        splits[split] = Split(ids, list(texts), list(cells), parts)
    return Task.build(replace(info, description=DESCRIPTION), splits)


def generate_reviews() -> Task:
    info = TaskInfo("reviews", tuple(sorted(ADJECTIVES_BY_LABEL)), "en", "Café reviews")
    return _generate_task(info, partial(_generate_single_label, info.labels, _generate_review))


def generate_topics() -> Task:
    info = TaskInfo("topics", tuple(WORDS_BY_TOPIC), "en", "Message topics")
    return _generate_task(info, partial(_generate_single_label, info.labels, _generate_message))


def generate_complaints() -> Task:
    return _generate_task(
        TaskInfo("complaints", (), "en", "Complaint spans", task_type="spans"), _generate_complaint
    )


def generate_emotions() -> Track:
    tasks = [
        _generate_task(
            TaskInfo(language, EMOTIONS, language, title, task_type="multi-label"),
            partial(_generate_emotions, language),
        )
        for language, (title, *_) in EMOTION_VOCABULARIES.items()
    ]
    return Track.build("emotions", tasks)
