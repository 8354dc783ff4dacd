"""The MOLD paper's networks over word vectors. It reports no layer sizes, so they were chosen here.

The attribute names are the keys of words.safetensors in a saved model.
"""

import torch
from torch import Tensor, nn

from baselines.neural.models.batches import Batch
from baselines.neural.models.heads import average_tokens
from baselines.neural.models.network import Network

HIDDEN_SIZE = 128
DROPOUT_RATE = 0.3


class Mlp(nn.Module):
    def __init__(self, size: int, label_count: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(size, HIDDEN_SIZE), nn.ReLU(), nn.Dropout(DROPOUT_RATE))
        self.output = nn.Linear(HIDDEN_SIZE, label_count)

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        return self.output(self.hidden(average_tokens(words, word_mask)))


class Lstm(nn.Module):
    """Max-pools the states, which needs far fewer training examples than using the last state."""

    def __init__(self, size: int, label_count: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(size, HIDDEN_SIZE, batch_first=True)
        self.dropout = nn.Dropout(DROPOUT_RATE)
        self.output = nn.Linear(HIDDEN_SIZE, label_count)

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        states = self.lstm(words)[0].masked_fill(~word_mask[:, :, None], -1.0)
        return self.output(self.dropout(states.amax(1)))


class AttentiveBiLstm(nn.Module):
    def __init__(self, size: int, label_count: int) -> None:
        super().__init__()
        # Two unidirectional LSTMs on padded input are faster than a bidirectional one on a PackedSequence.
        self.forwards = nn.LSTM(size, HIDDEN_SIZE // 2, batch_first=True)
        self.backwards = nn.LSTM(size, HIDDEN_SIZE // 2, batch_first=True)
        self.attention = nn.Sequential(
            nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE), nn.Tanh(), nn.Linear(HIDDEN_SIZE, 1, bias=False)
        )
        self.dropout = nn.Dropout(DROPOUT_RATE)
        self.output = nn.Linear(HIDDEN_SIZE, label_count)

    def forward(self, words: Tensor, word_mask: Tensor) -> Tensor:
        positions = torch.arange(words.shape[1], device=words.device)
        reversed_index = ((word_mask.sum(1, keepdim=True) - 1 - positions) % words.shape[1])[:, :, None]
        backwards = self.backwards(words.take_along_dim(reversed_index, 1))[0].take_along_dim(
            reversed_index, 1
        )
        states = torch.cat([self.forwards(words)[0], backwards], 2)
        weights = self.attention(states).masked_fill(~word_mask[:, :, None], -torch.inf).softmax(1)
        return self.output(self.dropout((weights * states).sum(1)))


WORD_HEADS = {"mlp": Mlp, "lstm": Lstm, "bilstm": AttentiveBiLstm}


class WordNetwork(Network):
    """Accepts row indices of its embedding table or, for out-of-vocabulary words, vectors."""

    def __init__(self, kind: str, vectors: Tensor, label_count: int) -> None:
        super().__init__()
        self.kind = kind
        self.words = nn.Embedding.from_pretrained(vectors, freeze=False)
        self.dropout = nn.Dropout(DROPOUT_RATE)
        self.head = WORD_HEADS[kind](vectors.shape[1], label_count)

    def get_embedding_table(self) -> nn.Module:
        return self.words

    def forward(self, batch: Batch) -> Tensor:
        words = batch.values if batch.values.is_floating_point() else self.words(batch.values)
        return self.head(batch.pad(self.dropout(words)), batch.token_mask)
