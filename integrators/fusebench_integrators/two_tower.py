from itertools import combinations

import torch
from torch import Tensor, nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Range, Shape

TEMPERATURE = 0.2


class TwoTower(Neural):
    """A projector for each modality, aligned by a contrastive loss, with a classifier on top."""

    kinds = ALL_KINDS
    step_up = 1
    space = {**Neural.space, "alignment": Range(0.01, 1.0, log=True)}

    embedding: int = 16
    detail: float = 1.5
    pretraining: int = 30
    alignment: float = 0.1
    """The weight of the InfoNCE loss beside the cross-entropy."""

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self)


class Network(nn.Module):
    def __init__(self, shape: Shape, settings: TwoTower) -> None:
        super().__init__()
        self.alignment = settings.alignment
        self.bias = nn.Parameter(torch.zeros(len(shape.widths), settings.width))
        self.dropout = nn.Dropout(settings.dropout)
        self.towers = nn.ModuleList(
            nn.Linear(w, settings.embedding, bias=False) for w in shape.widths
        )
        self.head = nn.Linear(len(shape.widths) * settings.embedding, shape.classes)

    def forward(self, batch: Batch) -> Output:
        hidden = self.dropout(batch.activations(self.bias)).unbind(dim=1)
        projections = [tower(own) for tower, own in zip(self.towers, hidden, strict=True)]
        joint = torch.cat(projections, dim=1)
        aligned = [nn.functional.normalize(projection) for projection in projections]
        penalty = self.alignment * info_nce(aligned, batch.present) if self.training else 0.0
        return Output(self.head(joint), joint, aligned, penalty)


def info_nce(embeddings: list[Tensor], present: Tensor) -> Tensor | float:
    """The loss of picking a sample's partner out of the batch, over all pairs of modalities."""
    losses = []
    for a, b in combinations(range(len(embeddings)), 2):
        both = (present[:, a] * present[:, b]).nonzero()[:, 0]
        if len(both):
            first, second = (embeddings[m].index_select(0, both) for m in (a, b))
            # Unit vectors bound the exponent, so one exponential can serve both directions.
            odds = (first / TEMPERATURE @ second.T).exp()
            own = (first * second).sum(dim=1) / TEMPERATURE
            losses.append(((odds.sum(dim=0).log() + odds.sum(dim=1).log()) / 2 - own).mean())
    return torch.stack(losses).mean() if losses else 0.0
