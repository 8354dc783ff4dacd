"""Small synthetic tasks whose targets follow from one word of each text."""

import json

from scorer.task import Split, Task, TaskInfo

CHAT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LABELS = ("positive", "negative")
WORDS = {"wonderful": "positive", "delightful": "positive", "terrible": "negative"}
SUBJECTS = {
    "train": ["film", "book", "meal", "song", "hotel", "car", "day", "tea"],
    "test": ["trip", "concert"],
}
FORMATTERS = {
    "single-label": str,
    "multi-label": lambda label: json.dumps([label]),
    "distribution": lambda label: json.dumps({name: 0.75 if name == label else 0.25 for name in LABELS}),
}


def make_task(task_type="single-label", split_names=("train", "test"), inputs=()):
    splits = {}
    for name in split_names:
        pairs = [(subject, word) for subject in SUBJECTS[name] for word in WORDS]
        splits[name] = Split(
            [f"{name}{index}" for index in range(len(pairs))],
            [f"The {subject} was {word}" for subject, word in pairs],
            [FORMATTERS[task_type](WORDS[word]) for _, word in pairs],
            columns={column: [f"How was the {subject}?" for subject, _ in pairs] for column in inputs},
        )
    return Task.build(TaskInfo("sentiment", LABELS, task_type=task_type, inputs=inputs), splits)


def get_item_text(prompt):
    return prompt.rpartition("Text: ")[2].splitlines()[0]


def get_correct_label(prompt):
    return WORDS[get_item_text(prompt).split()[-1]]
