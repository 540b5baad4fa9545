import torch
from torch import nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Shape


class HubTokens(Neural):
    """Stacking in which a few learned tokens attend over the modalities and the base models."""

    kinds = ALL_KINDS
    step_up = 2
    uses_bank = True

    hubs: int = 4
    embedding: int = 16

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self)


class Network(nn.Module):
    def __init__(self, shape: Shape, settings: HubTokens) -> None:
        super().__init__()
        width, modalities = settings.width, len(shape.widths)
        self.bias = nn.Parameter(torch.zeros(modalities, width))
        self.vote = nn.Linear(shape.classes, width, bias=False)
        self.identity = nn.Parameter(0.1 * torch.randn(modalities + shape.members, width))
        self.hubs = nn.Parameter(torch.randn(settings.hubs, width) / width**0.5)
        # The base models outnumber the modalities, whose tokens would otherwise start drowned out.
        self.lean = nn.Parameter(
            torch.cat([torch.zeros(modalities), torch.full((shape.members,), -3.0)])
        )
        self.body = nn.Sequential(
            nn.Dropout(settings.dropout),
            nn.Linear(settings.hubs * width, settings.embedding),
            nn.ReLU(),
        )
        self.head = nn.Linear(settings.embedding, shape.classes)
        # It starts as the mean of the base models' log-odds, and learns what that misses.
        self.weights = nn.Parameter(torch.full((shape.members,), 1 / shape.members))

    def forward(self, batch: Batch) -> Output:
        parts = batch.activations(self.bias)
        tokens = torch.cat([parts, self.vote(batch.evidence)], dim=1) + self.identity
        absent = torch.cat([batch.present, batch.voted], dim=1)[:, None] == 0
        attention = (
            (self.hubs @ tokens.mT + self.lean).masked_fill(absent, -torch.inf).softmax(dim=2)
        )
        joint = self.body((attention @ tokens).flatten(1))
        return Output(self.head(joint) + self.weights @ batch.evidence, joint, parts.unbind(dim=1))
