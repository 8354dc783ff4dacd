"""Turn prompts into label probabilities, through a local model or an endpoint, reusing cached answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from baselines.core.progress import ProgressCallback, track_progress
from baselines.llm.answer_formats import SingleLabelFormat, is_refusal
from baselines.llm.cache import AnswerCache, hash_request
from baselines.llm.endpoint import Endpoint, Reply
from baselines.llm.prompts import Question
from baselines.neural.systems import translate_import_errors
from scorer.errors import InputError
from scorer.messages import quote_value
lazy from baselines.llm import local_model
lazy from baselines.neural.hardware import detect_hardware

ITEMS_PER_BATCH = 32  # they share one pass over the instructions, and an interruption loses at most these

type PromptRenderer = Callable[[str], str]  # maps a question to one item's whole prompt
type Answer = NDArray | Literal["refusals", "unparsable_replies"]


@dataclass
class LocalBackend:
    name: str
    device: str
    precision: str
    answer_format: SingleLabelFormat

    @cached_property
    def model(self) -> Any:
        with translate_import_errors():
            return local_model.LocalModel(self.name, detect_hardware(self.device, self.precision))

    def fetch_answers(
        self, renderers: Sequence[PromptRenderer], cache: AnswerCache, progress: ProgressCallback
    ) -> list[Answer]:
        identity, templates = self.model.hash_weights(), self.answer_format.list_likelihood_questions()
        items = [
            [Question(render(text), candidates) for text, candidates in templates] for render in renderers
        ]
        digests = [hash_request(identity, questions) for questions in items]
        pending = _select_pending(dict(zip(digests, items, strict=True)), cache, progress)
        with track_progress(progress, "Posts", len(pending)) as advance:
            for batch in batched(pending, ITEMS_PER_BATCH, strict=False):
                scores = self.model.score_questions([question for key in batch for question in pending[key]])
                for digest, item_scores in zip(
                    batch, batched(scores, len(templates), strict=True), strict=True
                ):
                    cache.store(digest, item_scores)
                advance(len(batch))
        return [self.answer_format.convert_likelihoods(np.array(cache.load(digest))) for digest in digests]


@dataclass
class EndpointBackend:
    endpoint: Endpoint
    request_fields: Mapping[str, Any]
    answer_format: SingleLabelFormat

    def fetch_answers(
        self, renderers: Sequence[PromptRenderer], cache: AnswerCache, progress: ProgressCallback
    ) -> list[Answer]:
        prompts = [render(self.answer_format.reply_question) for render in renderers]
        bodies = [
            {**self.request_fields, "messages": [{"role": "user", "content": text}]} for text in prompts
        ]
        digests = [hash_request(str(self.endpoint.url), body) for body in bodies]
        if pending := _select_pending(dict(zip(digests, bodies, strict=True)), cache, progress):
            progress(f"Sending {len(pending):,} prompts to {self.endpoint.url.host}")
            with track_progress(progress, "Posts", len(pending)) as advance:

                def store_reply(digest: str, reply: Reply) -> None:
                    cache.store(digest, reply)
                    advance(1)

                self.endpoint.request_replies(pending, store_reply)
        replies = [Reply(*cache.load(digest)) for digest in digests]
        answers = list(map(self._parse_reply, replies))
        failed = [reply for reply, answer in zip(replies, answers, strict=True) if isinstance(answer, str)]
        if failed:
            example = quote_value(failed[0].text)
            message = f"{len(failed):,} of {len(replies):,} replies give no label. The first is {example}."
            if len(failed) == len(replies):
                raise InputError(f"{message} Edit the prompt, raise its max_tokens, or use another --model.")
            progress(message)
        return answers

    def _parse_reply(self, reply: Reply) -> Answer:
        is_complete = not (reply.is_refusal or reply.is_truncated)  # the missing end could change the answer
        if is_complete and (probabilities := self.answer_format.parse_reply(reply.text)) is not None:
            return probabilities
        return "refusals" if reply.is_refusal or is_refusal(reply.text) else "unparsable_replies"


def _select_pending[T](
    requests: Mapping[str, T], cache: AnswerCache, progress: ProgressCallback
) -> dict[str, T]:
    pending = {digest: request for digest, request in requests.items() if cache.load(digest) is None}
    if cached_count := len(requests) - len(pending):
        progress(f"{cached_count:,} of {len(requests):,} answers are cached")
    return pending
