"""The one training loop. A neural integrator supplies a network and a search space."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from fusebench.arrays import Floats, Labels
from fusebench.core.devices import DEVICES, usable_device
from fusebench.core.inputs import Inputs
from fusebench.core.integrator import Integrator
from fusebench.core.tunable import Range
from fusebench.kernels import ridge_solve

PATIENCE = 20
"""Steps without a better validation loss, and at least three epochs, that end a rehearsal."""
PATH_STEPS = 32
"""Gauss-Legendre points on the path of Integrated Gradients."""
ADAM = partial(adam, beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False, fused=True)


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
        """(samples, modalities, width): after a bias and a ReLU, and zero where absent."""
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
        "stretch": [0.0, 0.5, 1.5],
    }
    budget = 6
    first_layer: ClassVar[bool] = True
    """Without it the network is given the blocks themselves."""

    width: int = 32
    dropout: float = 0.25
    learning_rate: float = 5e-3
    weight_decay: float = 1e-2
    stretch: float = 1.5
    """New rows of a wide modality lie mostly outside the row space, so they reach the network
    shrunken. 1 undoes that; more suits a wide modality with signal, and 0 one without."""
    epochs: int = 200
    batch_size: int = 256
    full_width: bool = False
    """Train on the features themselves instead of in the row space."""
    device: str = "auto"

    def network(self, shape: Shape) -> nn.Module:
        """A module from a `Batch` to an `Output`."""
        raise NotImplementedError

    @property
    def reads(self) -> Literal["components", "features"]:  # type: ignore[override]
        return "features" if self.full_width or self.top else "components"

    def check(self) -> None:
        self.require_one_of("device", DEVICES)

    def rehearse(self, inputs: Inputs, y: Labels, held: Inputs, held_y: Labels) -> None:
        self._train(inputs, y, self.epochs, (held, held_y))

    def recall(self, rehearsals: Sequence[Self]) -> None:
        # For each inner split, (epochs, 2): the training and the validation loss.
        self.curves_ = [model.curve_ for model in rehearsals if hasattr(model, "curve_")]
        best = [curve[:, 1].argmin() + 1 for curve in self.curves_]
        self.epochs_ = int(np.median(best)) if best else self.epochs

    def learn(self, inputs: Inputs, y: Labels) -> None:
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
        self, inputs: Inputs, y: Labels, epochs: int, watch: tuple[Inputs, Labels] | None
    ) -> None:
        device = usable_device(self.device)
        widths = [self.width if self.first_layer else b.shape[1] for b in inputs.blocks]
        self.shape_ = (tuple(widths), len(inputs.owners), inputs.classes)
        # A column of a row space packs many features, so each block is brought to unit variance.
        gains = [1 / max(_spread(block), 1e-3) for block in inputs.blocks if self.first_layer]
        new_gains = [
            gain * _shrinkage(inputs.blocks[m][inputs.present[:, m]]) ** self.stretch
            if self.reads == "components"
            else gain
            for m, gain in enumerate(gains)
        ]
        with torch.random.fork_rng(
            devices=[] if device == "cpu" else [torch.cuda.current_device()]
        ):
            torch.default_generator.manual_seed(self.seed)
            if device == "cuda":
                torch.cuda.manual_seed(self.seed)
            network = self.network(Shape(*self.shape_)).to(device)
            entry = [_first_layer(b.shape[1], self.width, device) for b in inputs.blocks if gains]
            batch = _batch(inputs, device, gains)
            if watch:
                held, held_loss = _batch(watch[0], device, new_gains), _loss(*watch, device)

            def keep() -> None:
                self.state_ = {name: _array(value) for name, value in network.state_dict().items()}
                self.entry_ = [g * _array(w) for g, w in zip(new_gains, entry, strict=True)] or None

            steps, curve, best = -(-len(y) // self.batch_size), [], 0
            for epoch, loss in zip(
                range(epochs), self._epochs(network, entry, batch, inputs, y, steps), strict=False
            ):
                if not watch:
                    continue
                with torch.no_grad():
                    logits = network.eval()(held.through(entry)).logits
                curve.append((loss, held_loss(logits).item()))
                if not epoch or curve[-1][1] < curve[best][1] - 1e-4:
                    best = epoch
                    keep()
                # While the training loss has barely moved, this is a plateau, not overfitting:
                # an interaction between modalities is found only after one.
                patience = PATIENCE * (5 if loss > 0.75 * curve[0][0] else 1)
                if epoch - best >= max(3, patience / steps):
                    break
        self.curve_ = np.array(curve)
        if not watch:
            keep()

    def _epochs(
        self,
        network: nn.Module,
        entry: list[Tensor],
        batch: Batch,
        inputs: Inputs,
        y: Labels,
        steps: int,
    ) -> Iterator[float]:
        """Train without end, giving the mean cross-entropy of each epoch."""
        step = _adam([*entry, *network.parameters()], self.learning_rate, self.weight_decay)
        whole = _loss(inputs, y, batch.present.device)
        while True:
            network.train()
            total = 0.0
            for rows in torch.randperm(len(y)).tensor_split(steps):
                part = batch if steps == 1 else batch.take(rows)
                output = network(part.through(entry))
                loss = (
                    whole if steps == 1 else _loss(inputs, y, batch.present.device, rows.numpy())
                )(output.logits)
                step(loss + output.penalty)
                total += loss.item()
            yield total / steps

    def _network(self) -> nn.Module:
        """Rebuilt from plain arrays, which are all that a fitted model holds."""
        with torch.random.fork_rng(devices=[]):
            network = self.network(Shape(*self.shape_))
        network.load_state_dict({name: torch.tensor(value) for name, value in self.state_.items()})
        return network.eval()

    def _forward(self, inputs: Inputs) -> Any:
        with torch.no_grad():
            return self._network()(_batch(inputs, "cpu"))


def _adam(parameters: list[Tensor], rate: float, decay: float) -> Callable[[Tensor], None]:
    """A step of Adam on a loss. `torch.optim.Adam` takes the same steps, but imports the compiler:
    a second and 70 MB in every worker."""
    states = [
        (p, torch.zeros_like(p), torch.zeros_like(p), torch.zeros((), device=p.device))
        for p in parameters
    ]

    def step(loss: Tensor) -> None:
        for p in parameters:
            p.grad = None
        loss.backward()
        used = [(p, p.grad, *rest) for p, *rest in states if p.grad is not None]
        values, gradients, means, squares, counts = map(list, zip(*used, strict=True))
        with torch.no_grad():
            ADAM(values, gradients, means, squares, [], counts, lr=rate, weight_decay=decay)

    return step


def _batch(inputs: Inputs, device: str, gains: Sequence[float] = ()) -> Batch:
    tensor = partial(torch.tensor, dtype=torch.float32, device=device)
    blocks = [
        gain * tensor(block) for block, gain in zip_longest(inputs.blocks, gains, fillvalue=1)
    ]
    return Batch(blocks, *map(tensor, (inputs.present, inputs.evidence, inputs.voted)))


def _loss(inputs: Inputs, y: Labels, device: Any, rows: Any = slice(None)) -> Any:
    loss = inputs.outcome.torch_loss(y[rows], device)
    if inputs.offsets is None:
        return loss
    offsets = torch.tensor(inputs.offsets[rows], dtype=torch.float32, device=device)
    return lambda scores: loss(scores + offsets)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().copy()


def _spread(values: Floats) -> float:
    return float(np.sqrt(np.square(values).sum() / max(values.size, 1)))


def _shrinkage(rows: Floats) -> float:
    """How many times shorter a new row is in the span of `rows`, judged on a tenth of them."""
    aside = np.arange(len(rows)) % 10 == 0
    if aside.sum() < 2 or rows.shape[1] < (~aside).sum():
        return 1.0
    new, old = (
        side - side.mean(axis=0) for side in (rows[aside].astype(float), rows[~aside].astype(float))
    )
    products = old @ old.T
    inside = ridge_solve(products, old @ new.T, 1e-6 * products.trace() / len(old) + 1e-9).T @ old
    return float(np.clip(_spread(new) / max(_spread(inside), 1e-9), 1, 300))


def _first_layer(columns: int, width: int, device: str) -> Tensor:
    weights = torch.empty(columns, width, device=device).uniform_(-1, 1) / max(columns, 1) ** 0.5
    return weights.requires_grad_()
