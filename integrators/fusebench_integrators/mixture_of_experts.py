import torch
from torch import Tensor, nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Shape


class MixtureOfExperts(Neural):
    """An expert for each modality, and a gate that weighs them anew for each sample."""

    kinds = ALL_KINDS

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self)


class Network(nn.Module):
    def __init__(self, shape: Shape, settings: MixtureOfExperts) -> None:
        super().__init__()
        modalities, width = len(shape.widths), settings.width
        self.bias = nn.Parameter(torch.zeros(modalities, width))
        self.dropout = nn.Dropout(settings.dropout)
        self.experts = nn.Parameter(torch.randn(modalities, width, shape.classes) / width**0.5)
        self.offsets = nn.Parameter(torch.zeros(shape.classes))
        self.gate = nn.Linear(modalities * width, modalities)

    def shares(self, parts: Tensor, present: Tensor) -> Tensor:
        """(samples, modalities), summing to 1 over those that a sample has."""
        return self.gate(parts.flatten(1)).masked_fill(present == 0, -torch.inf).softmax(dim=1)

    def forward(self, batch: Batch) -> Output:
        parts = self.dropout(batch.activations(self.bias))
        gated = self.shares(parts, batch.present)[:, :, None] * parts
        logits = torch.einsum("nmw,mwk->nk", gated, self.experts) + self.offsets
        return Output(logits, gated.flatten(1), parts.unbind(dim=1))
