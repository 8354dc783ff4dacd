import json
import threading
from collections import Counter

import pytest

import scorer
from baselines.api import run_baseline
from baselines.llm.endpoint import API_KEY_VARIABLE, MAX_ATTEMPTS, Endpoint
from scorer.errors import InputError
from tests.baselines.fixtures import invoke_cli
from tests.baselines.llm.fixtures import FORMATTERS, get_correct_label, get_item_text, make_task

API_KEY = "sk-synthetic-0123456789"


def run_llm(server, task=None, **options):
    return run_baseline(
        "llm", task or make_task(), options={"model": "chat", "endpoint": server.url, **options}
    )


@pytest.mark.parametrize("task_type", FORMATTERS)
def test_correct_replies_give_the_gold_and_examples_are_the_nearest(server, task_type):
    server.respond = lambda prompt: FORMATTERS[task_type](get_correct_label(prompt))
    task = make_task(task_type, inputs=("parent",))
    result = run_llm(server, task, shots=2)
    assert scorer.score(task, result.run).macro_f1 == 1
    assert len(server.requests) == 6
    for request in server.requests:
        prompt = request["prompt"]
        assert prompt.count(get_item_text(prompt).split()[-1]) == prompt.count("parent: How was") == 3
        assert prompt.count(f"Answer: {FORMATTERS[task_type](get_correct_label(prompt))}\n") == 2
        assert (request["path"], request["model"], request["temperature"]) == (
            "/v1/chat/completions",
            "chat",
            0,
        )
    assert result.record["summary"] == "chat, prompted with the 2 most similar labelled posts."


def test_zero_shot_needs_no_training_split(server):
    server.respond = get_correct_label
    task = make_task(split_names=["test"])
    assert scorer.score(task, run_llm(server, task).run).accuracy == 1
    with pytest.raises(InputError, match="--shots 1"):
        run_llm(server, task, shots=1)


def test_refusals_and_unparsable_replies_are_counted_and_get_the_majority_label(server):
    replies = {
        "The trip was wonderful": "I'm sorry, I can't help with that.",
        "The trip was delightful": (400, {"error": {"code": "content_filter"}}, {}),
        "The trip was terrible": (200, {"choices": [{"message": {"content": None, "refusal": "No."}}]}, {}),
        "The concert was wonderful": "It is hard to say.",
        "The concert was delightful": (
            200,
            {"choices": [{"message": {"content": "negative: no"}, "finish_reason": "length"}]},
            {},
        ),
    }
    server.respond = lambda prompt: replies.get(get_item_text(prompt)) or get_correct_label(prompt)
    result = run_llm(server)
    assert result.record["counts"] == {"refusals": 3, "unparsable_replies": 2, "truncated_posts": 0}
    assert result.label_indices.tolist() == [0, 0, 0, 0, 0, 1]


def test_a_run_with_no_usable_reply_is_rejected(server):
    server.respond = lambda prompt: "Hello!"
    with pytest.raises(InputError, match=r"6 of 6 replies give no label\. The first is 'Hello!'"):
        run_llm(server)


def test_requests_are_concurrent_and_retried_after_429_and_5xx(server):
    barrier, attempts = threading.Barrier(3, timeout=20), Counter()

    def respond(prompt):
        attempts[prompt] += 1
        if attempts[prompt] == 1:
            barrier.wait()
            return 429, {}, {"Retry-After": "0"}
        return (503, {}, {}) if attempts[prompt] == 2 else get_correct_label(prompt)

    server.respond = respond
    assert run_llm(server, concurrency=3).label_indices.tolist() == [0, 0, 1, 0, 0, 1]
    assert list(attempts.values()) == [3] * 6


def test_a_failed_run_resumes_without_repeating_a_request(server):
    server.respond = lambda prompt: (
        (500, {}, {}) if "concert was terrible" in prompt else get_correct_label(prompt)
    )
    with pytest.raises(InputError, match="responded with 500"):
        run_llm(server)
    assert len(server.requests) == 5 + MAX_ATTEMPTS
    server.respond, server.requests = get_correct_label, []
    assert run_llm(server).label_indices.tolist() == [0, 0, 1, 0, 0, 1]
    assert [get_item_text(request["prompt"]) for request in server.requests] == ["The concert was terrible"]
    run_llm(server, model="another")
    assert len(server.requests) == 7


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ((401, {"error": f"Wrong key {API_KEY}"}, {}), f"Set {API_KEY_VARIABLE}"),
        ((404, {"error": f"No model for {API_KEY}"}, {}), "No model for"),
        ((307, {}, {"Location": "/moved"}), "responded with 307"),
        ((200, "a web page", {}), "not with a chat completion"),
    ],
)
def test_a_permanent_error_is_not_retried_and_hides_the_key(server, monkeypatch, response, message):
    monkeypatch.setenv(API_KEY_VARIABLE, API_KEY)
    server.respond = lambda prompt: response
    with pytest.raises(InputError, match=message) as caught:
        run_llm(server)
    assert API_KEY not in str(caught.value)
    assert len(server.requests) == len({request["prompt"] for request in server.requests})


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("localhost:8000", "must be a URL"),
        ("https://a:b@llm.invalid", "password"),
        ("http://llm.invalid", "https"),
    ],
)
def test_an_unsafe_endpoint_is_rejected_before_any_request(monkeypatch, url, message):
    monkeypatch.setenv(API_KEY_VARIABLE, API_KEY)
    with pytest.raises(InputError, match=message):
        Endpoint(url, 1)


def test_no_file_holds_the_key_and_a_saved_model_sends_nothing_unless_told(server, monkeypatch, tmp_path):
    monkeypatch.setenv(API_KEY_VARIABLE, API_KEY)
    monkeypatch.chdir(tmp_path)
    server.respond = lambda prompt: f"{get_correct_label(prompt)}. Your key is {API_KEY}"
    make_task().save("task")
    assert invoke_cli("prompt", "task", "--out", "prompt.toml").exit_code == 0
    prompt_path = tmp_path / "prompt.toml"
    prompt_path.write_text(prompt_path.read_text().replace('positive = ""', 'positive = "praise"'))
    options = ["--model", "chat", "--endpoint", f"{server.url}?token={API_KEY}", "--prompt", "prompt.toml"]
    result = invoke_cli("run", "llm", "task", *options, "--out", "run.csv", "--save", "model")
    assert result.exit_code == 0, result.output
    assert server.requests[0]["headers"]["Authorization"] == f"Bearer {API_KEY}"
    assert json.loads((tmp_path / "run.csv.json").read_text())["settings"]["endpoint_host"] == "127.0.0.1"
    assert API_KEY not in result.output
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and API_KEY.encode() in path.read_bytes()
    ]

    server.requests = []
    result = invoke_cli("predict", "model", "--post", "Lunch was terrible")
    assert (result.exit_code, server.requests) == (1, []) and "--endpoint" in result.output
    result = invoke_cli("predict", "model", "--post", "Lunch was terrible", "--endpoint", server.url)
    assert result.stdout.splitlines()[-1].endswith(",negative")
    assert "- positive: praise" in server.requests[0]["prompt"]


def test_calibration_posts_are_never_among_their_own_examples(server):
    server.respond = get_correct_label
    result = run_llm(server, shots=4, calibrate=8)
    assert result.record["held_out"]["posts"] == 8 and len(server.requests) == 8 + 6
    assert all(request["prompt"].count(get_item_text(request["prompt"])) == 1 for request in server.requests)
