import numpy as np
import pytest

from baselines.llm.answer_formats import ANSWER_FORMATS
from baselines.llm.prompts import Prompt
from scorer.errors import InputError
from scorer.task import TaskInfo


def parse_reply(task_type, labels, reply):
    info = TaskInfo("task", labels, task_type=task_type)
    probabilities = ANSWER_FORMATS[task_type](info.bound_type).parse_reply(reply)
    return None if probabilities is None else probabilities.tolist()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("offensive", [1, 0]),
        ("**Not offensive**.", [0, 1]),
        ('Label: "OFFENSIVE"', [1, 0]),
        ("The answer is not offensive.", [0, 1]),
        ("offensive. It insults a group.", [1, 0]),
        ("<think>offensive\n?</think>\n\nnot offensive", [0, 1]),
        ("It swears at nobody.\nFinal answer: not offensive", [0, 1]),
        ("```\noffensive\n```", [1, 0]),
        ("The last text is offensive.", [1, 0]),
        ("The text is hardly offensive.", None),
        ("I would not call this offensive", None),
        ("offensive\nnot offensive", None),
        ("offensive: no\nnot offensive: yes\nThat is all.", None),
        ("<think>offensive", None),
        ("", None),
    ],
)
def test_a_single_label_is_read_only_where_it_is_unambiguous(reply, expected):
    assert parse_reply("single-label", ("offensive", "not offensive"), reply) == expected


@pytest.mark.parametrize(
    ("reply", "index"), [("-1", 0), ("**-1**", 0), ("Label: -1.", 0), ("1.", 2), ("- 1", 2)]
)
def test_a_minus_sign_is_part_of_a_label(reply, index):
    assert parse_reply("single-label", ("-1", "0", "1"), reply) == np.eye(3)[index].tolist()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('```json\n["Fear",\n "joy"]\n```', [0, 1, 1]),
        ("anger, joy", [1, 0, 1]),
        ("['anger']", [1, 0, 0]),
        ("[]", [0, 0, 0]),
        ("None.", [0, 0, 0]),
        ('["anger", "boredom"]', None),
        ('Either ["anger"] or ["fear"]', None),
    ],
)
def test_a_set_of_labels_is_read_whole_or_not_at_all(reply, expected):
    assert parse_reply("multi-label", ("anger", "fear", "joy"), reply) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('Here it is: {"yes": 0.25, "no": 0.75}', [0.75, 0.25]),
        ('{"no": 60, "yes": 40}', [0.6, 0.4]),
        ('{"no": 1}', [1 / 1.01, 0.01 / 1.01]),
        ('{"no": NaN, "yes": 1}', None),
        ('{"no": 0, "yes": 0}', None),
        ('{"maybe": 1}', None),
        ("yes", None),
    ],
)
def test_stated_probabilities_are_normalized_and_never_zero(reply, expected):
    assert parse_reply("distribution", ("no", "yes"), reply) == (expected and pytest.approx(expected))


def test_the_default_prompt_defines_known_abbreviations_and_reads_back():
    info = TaskInfo("hasoc", ("HOF", "NOT"))
    prompt = Prompt.build_default(info)
    assert Prompt.from_toml(prompt.to_toml().replace("\n", "\r\n").encode("utf-8-sig"), info) == prompt
    rendered = prompt.render(info, "", "Text: {question}", "Which?")
    assert "- HOF: hate speech" in rendered and "Text: {question}\n\nWhich?" in rendered


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "is empty"),
        ('[request]\ntemperature = "0"', "must be a number"),
        ('template = "{item} {question}"\n[definitions]\nHOF = "a"\nNOT = "b"', "contain {definitions}"),
        ("Label this text.", "not a prompt file"),
        ('template = "{question}"', "must contain {item}"),
        ('template = "{item} {question} {post}"', "has {post}"),
        ('[definitions]\nHOF = "rude"\nNTO = "polite"', "lacks the label 'NOT'"),
        ('[request]\nmodel = "other"', "must not set model"),
        ('prompt = "text"', "no key 'prompt'"),
    ],
)
def test_an_invalid_prompt_file_names_its_cause(source, message):
    with pytest.raises(InputError, match=message):
        Prompt.from_toml(source.encode(), TaskInfo("hasoc", ("HOF", "NOT")))
