import torch
from torch import nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Shape


class EarlyMLP(Neural):
    """A multilayer perceptron on the concatenated modalities."""

    kinds = ALL_KINDS

    embedding: int = 8

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self.width, self.embedding, self.dropout)


class Network(nn.Module):
    def __init__(self, shape: Shape, width: int, embedding: int, dropout: float) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(width))
        self.body = nn.Sequential(
            nn.ReLU(), nn.Dropout(dropout), nn.Linear(width, embedding), nn.ReLU()
        )
        self.head = nn.Linear(embedding, shape.classes)

    def forward(self, batch: Batch) -> Output:
        # A linear layer on a concatenation is the sum of one on each part.
        joint = self.body(sum(batch.blocks, self.bias))
        return Output(self.head(joint), joint)
