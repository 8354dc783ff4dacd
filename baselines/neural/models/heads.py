"""Prediction heads. Their attribute names are the keys of head.safetensors in a saved model."""

import torch
from torch import Tensor, nn
from torch.nn import functional

# Enough for XLM-R. A larger scale would amplify the drift of the mean during training too much.
MAX_SCALE = 16.0


class Head(nn.Module):
    """Base class that standardizes the encoder's states.

    XLM-R gives every text nearly the same first-token vector: its norm is 19, and texts lie 0.9 from their
    mean. Dropout noise on that mean swamps the differences, and training collapses to the majority class. The
    shift and scale are fixed before training, so they do not change what a head can express.
    """

    # Whether the output bias starts at the targets' mean. The papers' heads keep torch's initialization.
    starts_at_prior = False
    centre: Tensor
    scale: Tensor
    output: nn.Linear

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(size))
        self.register_buffer("scale", torch.ones(()))

    def calibrate(self, states: Tensor) -> None:
        """`states` is [texts or tokens, size], from the encoder before fine-tuning."""
        self.centre = states.mean(0)
        self.scale = (0.5 / states.std(0, correction=0).mean()).clamp(max=MAX_SCALE)

    def standardize(self, states: Tensor) -> Tensor:
        return (states - self.centre) * self.scale


class FirstTokenHead(Head):
    """The MOLD paper's: a softmax layer on the first token."""

    def __init__(self, size: int, label_count: int, max_length: int) -> None:
        super().__init__(size)
        self.dropout = nn.Dropout(0.1)
        self.output = nn.Linear(size, label_count)

    def forward(self, first_tokens: Tensor, token_mask: Tensor) -> Tensor:
        return self.output(self.dropout(self.standardize(first_tokens)))


class MlpHead(Head):
    """The Romanian paper's: the mean of the tokens, dropout of 0.2, and a layer of 128."""

    def __init__(self, size: int, label_count: int, max_length: int) -> None:
        super().__init__(size)
        self.hidden = nn.Sequential(nn.Dropout(0.2), nn.Linear(size, 128), nn.ReLU())
        self.output = nn.Linear(128, label_count)

    def forward(self, tokens: Tensor, token_mask: Tensor) -> Tensor:
        return self.output(self.hidden(self.standardize(average_tokens(tokens, token_mask))))


class CnnHead(Head):
    """The Romanian paper's: convolutions of 32 and 64 channels, max pooling, and a layer of 512."""

    def __init__(self, size: int, label_count: int, max_length: int) -> None:
        super().__init__(size)
        self.width = max(max_length, 4)
        self.features = nn.Sequential(
            nn.Conv1d(size, 32, 2), nn.ReLU(), nn.Conv1d(32, 64, 2), nn.ReLU(), nn.MaxPool1d(2), nn.Flatten()
        )
        self.hidden = nn.Sequential(nn.Linear(64 * ((self.width - 2) // 2), 512), nn.ReLU(), nn.Dropout(0.2))
        self.output = nn.Linear(512, label_count)

    def forward(self, tokens: Tensor, token_mask: Tensor) -> Tensor:
        tokens = self.standardize(tokens) * token_mask[:, :, None]
        # Flattening ties the weights to positions, so every batch gets the same width.
        tokens = functional.pad(tokens.transpose(1, 2), (0, self.width - tokens.shape[1]))
        return self.output(self.hidden(self.features(tokens)))


class MaxHead(Head):
    """256 features per token, max-pooled and mean-pooled.

    One insult determines the label of a text of any length, and mean pooling alone dilutes it.
    """

    starts_at_prior = True

    def __init__(self, size: int, label_count: int, max_length: int) -> None:
        super().__init__(size)
        self.features = nn.Sequential(nn.Linear(size, 256), nn.GELU())
        self.dropout = nn.Dropout(0.1)
        self.output = nn.Linear(2 * 256, label_count)

    def forward(self, tokens: Tensor, token_mask: Tensor) -> Tensor:
        features = self.features(self.standardize(tokens))
        maxima = features.masked_fill(~token_mask[:, :, None], -torch.inf).amax(1)
        return self.output(self.dropout(torch.cat([maxima, average_tokens(features, token_mask)], 1)))


class TokenHead(Head):
    """For spans: logits for each token, from 256 features of it and their maxima over the text."""

    starts_at_prior = True

    def __init__(self, size: int, label_count: int, max_length: int) -> None:
        super().__init__(size)
        self.features = nn.Sequential(nn.Linear(size, 256), nn.GELU())
        self.dropout = nn.Dropout(0.1)
        self.output = nn.Linear(256, label_count)
        self.context = nn.Linear(256, label_count, bias=False)

    def forward(self, tokens: Tensor, token_mask: Tensor) -> Tensor:
        features = self.features(self.standardize(tokens))
        maxima = features.masked_fill(~token_mask[:, :, None], -torch.inf).amax(1)
        return self.output(self.dropout(features)) + self.context(maxima)[:, None]


def average_tokens(tokens: Tensor, token_mask: Tensor) -> Tensor:
    return (tokens * token_mask[:, :, None]).sum(1) / token_mask.sum(1, keepdim=True)


HEADS = {"cls": FirstTokenHead, "mlp": MlpHead, "cnn": CnnHead, "max": MaxHead, "token": TokenHead}
