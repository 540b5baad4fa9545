import torch
from torch import nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Shape


class TokenFusion(Neural):
    """Full early fusion: one small transformer over patches of features from all modalities."""

    kinds = ALL_KINDS
    step_up = 3
    first_layer = False
    space = {"learning_rate": Neural.space["learning_rate"], "dropout": Neural.space["dropout"]}

    top: int | None = 256
    patches: int = 4
    """For each modality."""
    width: int = 16
    """Of a token."""

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self)


class Network(nn.Module):
    def __init__(self, shape: Shape, settings: TokenFusion) -> None:
        super().__init__()
        width, self.patches = settings.width, settings.patches
        sizes = [max(-(-features // self.patches), 1) for features in shape.widths]
        # Unlike an image's, these patches have nothing in common, so each has its own projection.
        self.projections = nn.ParameterList(
            0.3 * torch.randn(self.patches, s, width) / s**0.5 for s in sizes
        )
        self.identity = nn.Parameter(0.1 * torch.randn(len(sizes) * self.patches, width))
        self.attend = nn.Linear(width, 3 * width)
        self.feed = nn.Sequential(
            nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.head = nn.Linear(width, shape.classes)

    def forward(self, batch: Batch) -> Output:
        patches = []
        for block, projection in zip(batch.blocks, self.projections, strict=True):
            padded = nn.functional.pad(block, (0, projection.shape[:2].numel() - block.shape[1]))
            patches.append(
                torch.einsum("npf,pfw->npw", padded.unflatten(1, (self.patches, -1)), projection)
            )
        tokens = self.dropout(torch.cat(patches, dim=1)) + self.identity
        present = batch.present.repeat_interleave(self.patches, dim=1)[:, None]
        query, key, value = self.attend(tokens).chunk(3, dim=2)
        attention = (query @ key.mT / key.shape[2] ** 0.5).masked_fill(present == 0, -torch.inf)
        tokens = tokens + attention.softmax(dim=2) @ value
        tokens = tokens + self.feed(tokens)
        joint = (present @ tokens)[:, 0] / present.sum(dim=2).sqrt()
        return Output(self.head(joint), joint)
