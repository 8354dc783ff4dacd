"""Score the likelihood of candidate replies with a Hugging Face chat model on this machine."""

import copy
import hashlib
import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from baselines.llm.prompts import Question
from baselines.neural.hardware import Hardware, translate_memory_errors
from baselines.neural.models.pretrained import suppress_transformers_logging
from scorer.errors import InputError

type Tokens = tuple[int, ...]


def _count_shared_tokens(first: Tokens, second: Tokens) -> int:
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class LocalModel:
    def __init__(self, name: str, hardware: Hardware) -> None:
        self.name, self.device = name, hardware.device
        try:
            with suppress_transformers_logging(), translate_memory_errors():
                self.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
                if not self.tokenizer.chat_template:
                    raise InputError(f"{name} has no chat template. Use an instruction-tuned model.")
                self.model = AutoModelForCausalLM.from_pretrained(
                    name, dtype=hardware.dtype, trust_remote_code=False, use_kernels=False
                ).to(self.device)
        except (OSError, ValueError, KeyError, ImportError) as error:
            reason = (str(error).strip() or repr(error)).splitlines()[0]
            raise InputError(
                f"Cannot load the chat model {name}. Give its Hugging Face name or its directory, or add "
                f"--endpoint URL if a server runs it.\n({reason})"
            ) from error
        self.max_length = getattr(self.model.config.get_text_config(), "max_position_embeddings", 1 << 20)
        tokens = [token.content for token in self.tokenizer.added_tokens_decoder.values()]
        control_tokens = [re.escape(token) for token in tokens if len(token.strip()) > 1]
        self._control_token = re.compile("|".join(control_tokens) or "(?!)")

    def hash_weights(self) -> str:
        """Identify the model for the cache. A name cannot: its directory or its Hub entry may change."""
        digest = hashlib.sha256(f"{self.model.dtype}{self.tokenizer.chat_template}".encode())
        for weight in self.model.parameters():
            digest.update(weight.detach().flatten()[:256].float().cpu().numpy().tobytes())
        return digest.hexdigest()

    @torch.inference_mode()
    def score_questions(self, questions: Sequence[Question]) -> list[list[float]]:
        """Return the log-likelihood of each question's candidates."""
        encoded = [self._encode_question(question) for question in questions]
        sequences = sorted({sequence for _, candidates in encoded for sequence in candidates})
        scored_prefixes = {
            sequence[:end]
            for start, candidates in encoded
            for sequence in candidates
            for end in range(start + 1, len(sequence) + 1)
        }
        scores: dict[Tokens, float] = {}
        with translate_memory_errors():
            self._score_branches(sequences, 0, None, scored_prefixes, scores)
        return [
            [sum(scores[tokens[:end]] for end in range(start + 1, len(tokens) + 1)) for tokens in candidates]
            for start, candidates in encoded
        ]

    def _encode_question(self, question: Question) -> tuple[int, list[Tokens]]:
        """Return the length of the prompt, and the prompt followed by each candidate.

        A candidate ends at the token that distinguishes it from all others. Its remaining tokens would
        only penalize a long label.
        """
        messages = [{"role": "user", "content": self._escape(question.prompt)}]
        text = self.tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
        )
        prompt = self._tokenize(text)
        end = self.tokenizer.eos_token or "\n"
        replies = [self._tokenize(self._escape(candidate) + end) for candidate in question.candidates]
        candidates = []
        for index, reply in enumerate(replies):
            others = replies[:index] + replies[index + 1 :]
            shared_length = max(_count_shared_tokens(reply, other) for other in others)
            candidates.append(prompt + reply[: shared_length + 1])
        if (length := max(map(len, candidates))) > self.max_length:
            raise InputError(
                f"A prompt has {length:,} tokens, and {self.name} reads at most {self.max_length:,}. "
                "Lower --shots or --max-characters."
            )
        return len(prompt), candidates

    def _tokenize(self, text: str) -> Tokens:
        return tuple(self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _escape(self, text: str) -> str:
        """Stop a post that contains a control token, such as <|im_end|>, from ending its turn."""
        return self._control_token.sub(lambda token: f"{token[0][0]} {token[0][1:]}", text)

    def _score_branches(
        self,
        sequences: Sequence[Tokens],
        start: int,
        state: Any,
        scored_prefixes: set[Tokens],
        scores: dict[Tokens, float],
    ) -> None:
        """Walk the prefix tree of the sorted `sequences`, so that shared tokens are computed once.

        `state` has the keys and values of their first `start` tokens. `scores` receives the log-probability
        of the last token of each of `scored_prefixes`.
        """
        unfinished = [sequence for sequence in sequences if len(sequence) > start + 1]
        for _, group in groupby(unfinished, key=lambda sequence: sequence[start]):
            branch = list(group)
            shared = branch[0][: min(_count_shared_tokens(branch[0], tokens[:-1]) for tokens in branch)]
            prefixes = {
                sequence[:end]
                for sequence in branch
                for end in range(start + 2, len(shared) + 2)
                if sequence[:end] in scored_prefixes
            }
            # The vocabulary projection is the largest layer, so only the scored positions pass through it.
            first_position = min(map(len, prefixes), default=len(shared) + 1) - 2
            output = self.model(
                input_ids=torch.tensor([shared[start:]], device=self.device),
                cache=copy.deepcopy(state),
                use_cache=True,
                logits_to_keep=len(shared) - first_position,
            )
            log_probabilities = output.logits[0].float().log_softmax(-1)
            for prefix in prefixes:
                scores[prefix] = float(log_probabilities[len(prefix) - len(shared) - 2, prefix[-1]])
            self._score_branches(branch, len(shared), output.cache, scored_prefixes, scores)
