"""The base of the neural integrators, which supply a network and a search space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import torch
from torch import nn

from fusebench.arrays import Floats, Labels
from fusebench.core.batch import Batch, Output, Shape
from fusebench.core.devices import DEVICES
from fusebench.core.guides import guide_columns
from fusebench.core.inputs import Inputs
from fusebench.core.integrator import Integrator
from fusebench.core.trainer import Weights, train, train_and_stop_early
from fusebench.core.tunable import Range, Space

PATH_STEPS = 16
"""Gauss-Legendre points on the path of Integrated Gradients."""


class Neural(Integrator):
    """Write `network`. The engine owns the first linear layer of each modality.

    That layer is trained on the modality's leading components and its guides' scores (see
    `guides`), and then folded back onto the real features, so a network costs the same for 200
    features as for 200,000. Each inner split stops early on its own validation rows; the last fit
    takes all training rows for the median of their best epochs.
    """

    space: ClassVar[Space] = {
        "learning_rate": Range(5e-3, 5e-2, log=True),
        "dropout": Range(0.0, 0.5),
        "detail": Range(0.1, 3.0, log=True),
    }
    budget = 2
    first_layer: ClassVar[bool] = True
    """Without it the network is given the blocks themselves."""

    width: int = 32
    dropout: float = 0.1
    learning_rate: float = 1.5e-2
    weight_decay: float = 1e-3
    guided: bool = True
    """Without guides, a network is left to find the informative features by itself."""
    detail: float = 0.4
    """How much a modality's own columns count beside its guides' scores."""
    epochs: int = 200
    pretraining: int = 0
    """Epochs on `Output.penalty` alone, before the first that reads a label."""
    batch_size: int = 512
    full_width: bool = False
    """Train on the features themselves instead of the leading components."""
    device: str = "auto"

    def network(self, shape: Shape) -> nn.Module:
        """A module from a `Batch` to an `Output`."""
        raise NotImplementedError

    @property
    def reads(self) -> Literal["components", "features"]:  # type: ignore[override]
        return "features" if self.full_width or self.top else "components"

    def wants_guides(self) -> bool:
        return self.guided

    def own_columns(self, inputs: Inputs) -> list[Floats]:
        """Each block of training `inputs` without its guides' scores."""
        guides = guide_columns(inputs.classes) if self.guided else 0
        return [block[:, : block.shape[1] - guides] for block in inputs.blocks]

    def build(self, shape: Shape) -> nn.Module:
        """With no first layer to take them, the guides' scores are added to the network's."""
        network = self.network(shape)
        return WithGuides(network, shape) if shape.guides and not self.first_layer else network

    def validate(self) -> None:
        self.require_one_of("device", DEVICES)
        super().validate()

    def rehearse(self, inputs: Inputs, y: Labels, held: Inputs, held_y: Labels) -> None:
        weights, self.curve_ = train_and_stop_early(self, inputs, y, held, held_y)
        self._keep(weights)

    def recall(self, rehearsals: Sequence[Self]) -> None:
        # For each inner split, (epochs, 2): the training and the validation loss.
        self.curves_ = [model.curve_ for model in rehearsals if hasattr(model, "curve_")]
        best = [curve[:, 1].argmin() + 1 for curve in self.curves_]
        self.epochs_ = int(np.median(best)) if best else self.epochs

    def learn(self, inputs: Inputs, y: Labels) -> None:
        self._keep(train(self, inputs, y, getattr(self, "epochs_", self.epochs)))

    def _keep(self, weights: Weights) -> None:
        self.shape_: Any = tuple(weights.shape)
        self.state_, self.entry_ = weights.state, weights.first_layers

    @torch.no_grad()
    def infer(self, inputs: Inputs) -> Floats:
        return self.trained()(Batch.of(inputs)).logits.numpy()

    @torch.no_grad()
    def embed(self, inputs: Inputs) -> dict[str, Floats]:
        output = self.trained()(Batch.of(inputs))
        spaces = {"joint": output.joint} | dict(zip(self.modalities_, output.parts, strict=False))
        return {name: space.numpy() for name, space in spaces.items() if space is not None}

    def slopes(self, inputs: Inputs) -> list[Floats]:
        """For each block, (width, samples, columns): the scores' gradients, averaged on the line
        from the training mean. Times the block, they are its Integrated Gradients."""
        points, weights = np.polynomial.legendre.leggauss(PATH_STEPS)
        n = len(inputs)
        path = Batch.of(inputs).take(torch.arange(n).repeat(PATH_STEPS))
        along = torch.tensor((points + 1) / 2, dtype=torch.float32).repeat_interleave(n)[:, None]
        blocks = [(along * block).requires_grad_() for block in path.blocks]
        totals = self.trained()(path._replace(blocks=blocks)).logits.sum(dim=0)
        gradients = [
            torch.autograd.grad(total, blocks, retain_graph=True, materialize_grads=True)
            for total in totals
        ]
        shares = (weights / 2).astype(np.float32)
        return [
            np.einsum("p,kpnc->knc", shares, torch.stack(own).unflatten(1, (PATH_STEPS, n)).numpy())
            for own in zip(*gradients, strict=True)
        ]

    def trained(self) -> nn.Module:
        """The network on the CPU, rebuilt from the plain arrays that a fitted model holds."""
        with torch.random.fork_rng(devices=[]):
            network = self.build(Shape(*self.shape_))
        network.load_state_dict({name: torch.tensor(value) for name, value in self.state_.items()})
        return network.eval()


class WithGuides(nn.Module):
    """A network on each block's own columns, beside a weighted sum of the guides' scores.

    The trainer sets the first `weights`, and the network's `share` of the result.
    """

    def __init__(self, network: nn.Module, shape: Shape) -> None:
        super().__init__()
        self.network, self.shape = network, shape
        count = len(shape.widths) * shape.guides // shape.classes
        self.weights = nn.Parameter(torch.zeros(count))
        self.share = nn.Buffer(torch.ones(()))

    def forward(self, batch: Batch) -> Output:
        guides = self.shape.guides
        output = self.network(batch._replace(blocks=[b[:, :-guides] for b in batch.blocks]))
        scores = torch.cat([block[:, -guides:] for block in batch.blocks], dim=1)
        consensus = self.weights @ scores.unflatten(1, (-1, self.shape.classes))
        return output._replace(logits=consensus + self.share * output.logits)
