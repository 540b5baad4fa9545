"""The one training loop. A neural integrator supplies a network and a search space."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from fusebench.arrays import Floats, Ints
from fusebench.core.inputs import Inputs
from fusebench.core.integrator import Integrator
from fusebench.core.tunable import Range
from fusebench.errors import InputError

PATIENCE = 20
"""Steps without a better validation loss, and at least three epochs, that end a rehearsal."""
PATH_STEPS = 32
"""Gauss-Legendre points on the path of Integrated Gradients."""


class Shape(NamedTuple):
    widths: tuple[int, ...]
    """Of the blocks that the network is given, one for each modality."""
    members: int
    classes: int


class Batch(NamedTuple):
    blocks: list[Tensor]
    """For each modality, (samples, width): the first linear layer's output, without a bias."""
    present: Tensor
    """(samples, modalities): 1 or 0. The block of an absent modality is zero."""
    evidence: Tensor
    voted: Tensor
    """These two are as in `Inputs`."""

    def activations(self, bias: Tensor) -> Tensor:
        """(samples, modalities, width): the first layer after its bias and a ReLU, zero if absent."""
        return (torch.stack(self.blocks, dim=1) + bias).relu() * self.present[:, :, None]

    def take(self, rows: Tensor) -> Batch:
        return Batch([b[rows] for b in self.blocks], *(part[rows] for part in self[1:]))

    def through(self, maps: Sequence[Tensor]) -> Batch:
        if not maps:
            return self
        return self._replace(blocks=[b @ m for b, m in zip(self.blocks, maps, strict=True)])


class Output(NamedTuple):
    logits: Tensor
    joint: Tensor | None = None
    """The joint embedding."""
    parts: Sequence[Tensor] = ()
    """An embedding for each modality."""
    penalty: Tensor | float = 0.0
    """Added to the cross-entropy in training."""


class Neural(Integrator):
    """Write `network`. The engine owns the first linear layer of each modality.

    That layer is trained in the row space and then folded back onto the real features, so a network
    costs the same for 200 features as for 200,000. Each inner split stops early on its own
    validation rows; the last fit takes all training rows for the median of their best epochs.
    """

    space = {
        "learning_rate": Range(1e-3, 2e-2, log=True),
        "weight_decay": Range(1e-5, 1e-1, log=True),
        "dropout": Range(0.0, 0.6),
    }
    budget = 6
    first_layer: ClassVar[bool] = True
    """Without it the network is given the blocks themselves."""

    width: int = 32
    dropout: float = 0.25
    learning_rate: float = 5e-3
    weight_decay: float = 1e-2
    epochs: int = 200
    batch_size: int = 256
    full_width: bool = False
    """Train on the features themselves instead of in the row space."""
    device: str = "auto"

    curves_: list[Floats]
    """For each inner split, (epochs, 2): the training and the validation loss."""
    epochs_: int

    def network(self, shape: Shape) -> nn.Module:
        """A module from a `Batch` to an `Output`."""
        raise NotImplementedError

    @property
    def reads(self) -> Literal["components", "features"]:  # type: ignore[override]
        return "features" if self.full_width or self.top else "components"

    def check(self) -> None:
        if self.device not in ("auto", "cpu", "cuda"):
            raise InputError(f"`device` is auto, cpu or cuda, not {self.device!r}.")
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError(
                "`device: cuda` was asked for, but PyTorch sees no GPU. Use auto or cpu."
            )

    def rehearse(self, inputs: Inputs, y: Ints, held: Inputs, held_y: Ints) -> None:
        self._train(inputs, y, self.epochs, (held, held_y))

    def recall(self, rehearsals: Sequence[Self]) -> None:
        self.curves_ = [model.curve_ for model in rehearsals if hasattr(model, "curve_")]
        best = [curve[:, 1].argmin() + 1 for curve in self.curves_]
        self.epochs_ = int(np.median(best)) if best else self.epochs

    def learn(self, inputs: Inputs, y: Ints) -> None:
        self._train(inputs, y, getattr(self, "epochs_", self.epochs), None)

    def infer(self, inputs: Inputs) -> Floats:
        return self._forward(inputs).logits.numpy()

    def embed(self, inputs: Inputs) -> dict[str, Floats]:
        output = self._forward(inputs)
        spaces = {"joint": output.joint} | dict(zip(self.modalities_, output.parts, strict=False))
        return {name: space.numpy() for name, space in spaces.items() if space is not None}

    def slopes(self, inputs: Inputs) -> list[Floats]:
        """For each block, (classes, samples, width): the logits' gradients, averaged on the line
        from the training mean. Times the block, they are its Integrated Gradients."""
        batch, network = _batch(inputs, "cpu"), self._network()
        totals = [torch.zeros(inputs.classes, *block.shape) for block in batch.blocks]
        points, weights = np.polynomial.legendre.leggauss(PATH_STEPS)
        for point, weight in zip((points + 1) / 2, weights / 2, strict=True):
            blocks = [(block * point).requires_grad_() for block in batch.blocks]
            logits = network(batch._replace(blocks=blocks)).logits.sum(dim=0)
            for k in range(inputs.classes):
                gradients = torch.autograd.grad(
                    logits[k], blocks, retain_graph=True, materialize_grads=True
                )
                for total, gradient in zip(totals, gradients, strict=True):
                    total[k] += weight * gradient
        return [total.numpy() for total in totals]

    def _train(
        self, inputs: Inputs, y: Ints, epochs: int, watch: tuple[Inputs, Ints] | None
    ) -> None:
        device = "cuda" if self.device != "cpu" and torch.cuda.is_available() else "cpu"
        batch, labels = _batch(inputs, device), torch.as_tensor(y, dtype=torch.long, device=device)
        widths = [self.width if self.first_layer else b.shape[1] for b in inputs.blocks]
        self.shape_ = (tuple(widths), len(inputs.owners), inputs.classes)
        steps = -(-len(y) // self.batch_size)
        with torch.random.fork_rng(devices=[] if device == "cpu" else None):
            torch.manual_seed(self.seed)
            network = self.network(Shape(*self.shape_)).to(device)
            gains = [_gain(b) for b in inputs.blocks] if self.first_layer else []
            if gains:
                batch = batch._replace(
                    blocks=[b * g for b, g in zip(batch.blocks, gains, strict=True)]
                )
            entry = [
                _first_layer(b.shape[1], self.width, device) for b in batch.blocks[: len(gains)]
            ]
            optimiser = torch.optim.Adam(
                [*entry, *network.parameters()],
                self.learning_rate,
                weight_decay=self.weight_decay,
                fused=True,
            )

            def keep() -> None:
                self.state_ = {
                    k: v.detach().cpu().numpy().copy() for k, v in network.state_dict().items()
                }
                self.entry_ = [
                    g * w.detach().cpu().numpy() for g, w in zip(gains, entry, strict=True)
                ] or None

            if watch:
                held, held_y = (
                    _batch(watch[0], device),
                    torch.as_tensor(watch[1], dtype=torch.long, device=device),
                )
            curve, best, best_epoch = [], np.inf, 0
            for epoch in range(epochs):
                network.train()
                total = 0.0
                for rows in torch.randperm(len(y), device=device).tensor_split(steps):
                    part, truth = (
                        (batch, labels) if steps == 1 else (batch.take(rows), labels[rows])
                    )
                    output = network(part.through(entry))
                    loss = nn.functional.cross_entropy(output.logits, truth)
                    optimiser.zero_grad()
                    (loss + output.penalty).backward()
                    optimiser.step()
                    total += loss.item() / steps
                if watch:
                    with torch.no_grad():
                        maps = [g * w for g, w in zip(gains, entry, strict=True)]
                        logits = network.eval()(held.through(maps)).logits
                    curve.append((total, nn.functional.cross_entropy(logits, held_y).item()))
                    if not epoch or curve[-1][1] < best - 1e-4:
                        best, best_epoch = curve[-1][1], epoch
                        keep()
                    # While the training loss has barely moved, this is a plateau, not overfitting:
                    # an interaction between modalities is found only after one.
                    patience = PATIENCE * (5 if total > 0.75 * curve[0][0] else 1)
                    if epoch - best_epoch >= max(3, patience / steps):
                        break
        if watch:
            self.curve_ = np.array(curve)
        else:
            keep()

    def _network(self) -> nn.Module:
        """Rebuilt from plain arrays, which are all that a fitted model holds."""
        with torch.random.fork_rng(devices=[]):
            network = self.network(Shape(*self.shape_))
        network.load_state_dict({name: torch.tensor(value) for name, value in self.state_.items()})
        return network.eval()

    def _forward(self, inputs: Inputs) -> Any:
        with torch.no_grad():
            return self._network()(_batch(inputs, "cpu"))


def _batch(inputs: Inputs, device: str) -> Batch:
    def tensor(values: Any) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    return Batch(
        [tensor(b) for b in inputs.blocks],
        *map(tensor, (inputs.present, inputs.evidence, inputs.voted)),
    )


def _gain(block: Floats) -> float:
    """Brings a block's columns to unit variance on average: a row space packs far more in each."""
    return 1 / max(float(np.sqrt(np.square(block).mean())), 1e-3) if block.size else 1.0


def _first_layer(columns: int, width: int, device: str) -> Tensor:
    weights = torch.empty(columns, width, device=device).uniform_(-1, 1) / max(columns, 1) ** 0.5
    return weights.requires_grad_()
