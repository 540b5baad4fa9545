import torch
from torch import Tensor, nn

from fusebench import ALL_KINDS, Batch, Neural, Output, Shape


class VAEFusion(Neural):
    """A multimodal variational autoencoder with a product of experts, and a supervised head.

    Each modality that a sample has gives a Gaussian over one latent space, and their product with
    the prior is the posterior (Wu and Goodman 2018). Samples without a label train the autoencoder.
    """

    kinds = ALL_KINDS
    uses_unlabelled = True

    embedding: int = 16
    generative: float = 0.3
    """The weight of the negative evidence lower bound for a column, beside the outcome's loss."""
    pretraining: int = 15

    def network(self, shape: Shape) -> nn.Module:
        return Network(shape, self)


class Network(nn.Module):
    def __init__(self, shape: Shape, settings: VAEFusion) -> None:
        super().__init__()
        modalities, width, latent = len(shape.widths), settings.width, settings.embedding
        self.generative = settings.generative / max(sum(shape.inputs), 1)
        self.bias = nn.Parameter(torch.zeros(modalities, width))
        self.dropout = nn.Dropout(settings.dropout)
        self.experts = nn.Parameter(torch.randn(modalities, width, 2 * latent) / width**0.5 / 2)
        self.sureness = nn.Parameter(torch.full((modalities, latent), 2.0))
        self.decoders = nn.ModuleList(nn.Linear(latent, columns) for columns in shape.inputs)
        self.head = nn.Linear(latent, shape.classes)

    def forward(self, batch: Batch) -> Output:
        hidden = self.dropout(batch.activations(self.bias))
        means, logs = torch.einsum("nmw,mwl->nml", hidden, self.experts).chunk(2, dim=2)
        precisions = (logs + self.sureness).clamp(max=8).exp() * batch.present[:, :, None]
        mean, variance = product_of_experts(means, precisions)
        penalty = (
            self.generative * self._negative_elbo(batch, mean, variance) if self.training else 0.0
        )
        return Output(self.head(mean), mean, means.unbind(dim=1), penalty)

    def _negative_elbo(self, batch: Batch, mean: Tensor, variance: Tensor) -> Tensor:
        latent = mean + variance.sqrt() * torch.randn_like(mean)
        total = (mean.square() + variance - variance.log() - 1).sum(dim=1)
        for m, (decoder, truth) in enumerate(zip(self.decoders, batch.inputs, strict=True)):
            total = total + batch.present[:, m] * (decoder(latent) - truth).square().sum(dim=1)
        return total.mean() / 2


def product_of_experts(means: Tensor, precisions: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and variance of the product of (samples, experts, latent) Gaussians and a standard
    normal prior. An expert of zero precision has no say."""
    variance = 1 / (1 + precisions.sum(dim=1))
    return variance * (means * precisions).sum(dim=1), variance
