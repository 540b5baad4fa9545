import torch
from torch import nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Shape


class MultiEncoder(Neural):
    """An encoder for each modality, joined in one embedding."""

    kinds = ALL_KINDS

    embedding: int = 8

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self.width, self.embedding, self.dropout)


class Network(nn.Module):
    def __init__(self, shape: Shape, width: int, embedding: int, dropout: float) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(len(shape.widths), width))
        self.dropout = nn.Dropout(dropout)
        self.join = nn.Linear(sum(shape.widths), embedding)
        self.head = nn.Linear(embedding, shape.classes)

    def forward(self, batch: Batch) -> Output:
        parts = batch.activations(self.bias)
        joint = self.join(self.dropout(parts.flatten(1))).relu()
        return Output(self.head(self.dropout(joint)), joint, parts.unbind(dim=1))
