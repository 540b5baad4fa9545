"""The one training loop: a network, and each modality's first linear layer, on one split."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from fusebench.arrays import Floats, Labels
from fusebench.core.batch import Batch, Shape
from fusebench.core.devices import usable_device
from fusebench.core.guides import guide_columns, guide_weights
from fusebench.core.inputs import Inputs
from fusebench.outcomes.outcome import TorchLoss

if TYPE_CHECKING:
    from fusebench.core.neural import Neural

PATIENCE = 6
"""Steps without a better validation loss, and at least three epochs, that end training."""
PLATEAU = 60
"""The same while the training loss has barely moved, given enough rows to find an interaction
between modalities: that is found only after such a plateau."""
ROWS_A_COLUMN = 8
"""That many rows, for each column of the blocks."""
ADAM = partial(adam, beta1=0.9, beta2=0.99, eps=1e-8, amsgrad=False, maximize=False, fused=True)


class Weights(NamedTuple):
    """A trained network as plain arrays."""

    shape: Shape
    state: dict[str, Floats]
    first_layers: list[Floats] | None


def train(method: Neural, inputs: Inputs, y: Labels, epochs: int) -> Weights:
    with _seeded(method) as device:
        trainer = Trainer(method, inputs, y, device)
        for _ in range(epochs):
            trainer.epoch()
        return trainer.weights()


def train_and_stop_early(
    method: Neural, inputs: Inputs, y: Labels, held: Inputs, held_y: Labels
) -> tuple[Weights, Floats]:
    """The weights of the best epoch on `held`, and (epochs, 2) training and validation losses."""
    with _seeded(method) as device:
        trainer = Trainer(method, inputs, y, device)
        batch, held_loss = trainer.scaled(Batch.of(held, device)), _loss(held, held_y, device)
        curve: list[tuple[float, float]] = []
        best = 0
        for epoch in range(max(method.epochs, 1)):
            loss = trainer.epoch()
            curve.append((loss, held_loss(trainer.scores(batch)).item()))
            if not epoch or curve[-1][1] < curve[best][1] - 1e-3:
                best, weights = epoch, trainer.weights()
            patience = PLATEAU if trainer.tallness == 1 and loss > 0.75 * curve[0][0] else PATIENCE
            if epoch - best >= max(3, patience / trainer.steps):
                break
        return weights, np.array(curve)


class Trainer:
    def __init__(self, method: Neural, inputs: Inputs, y: Labels, device: str) -> None:
        self.inputs, self.y, self.device = inputs, y, device
        guides = guide_columns(inputs.classes) if method.guided else 0
        columns = [block.shape[1] - guides for block in inputs.blocks]
        widths = [method.width] * len(columns) if method.first_layer else columns
        self.shape = Shape(
            tuple(widths), len(inputs.owners), inputs.classes, tuple(columns), guides
        )
        self.tallness = min(len(y) / max(ROWS_A_COLUMN * sum(columns), 1), 1.0)
        """Up to 1: how far the rows suffice to learn from the blocks' own columns."""
        self.network = method.build(self.shape).to(device)

        batch = Batch.of(inputs, device)
        if inputs.unlabelled is not None:
            batch = batch.above(Batch.of(inputs.unlabelled, device))
        own = [block[:, :count] for block, count in zip(batch.blocks, columns, strict=True)]
        spreads = [_spread(block, batch.present[:, m]) for m, block in enumerate(own)]
        self.gains: list[Tensor] = []
        self.first_layers: list[Tensor] = []
        start = torch.tensor(guide_weights(inputs, y)) if guides else torch.zeros(len(columns), 0)
        if method.first_layer:
            self._add_first_layers(method, spreads, start)
        elif guides:
            self.network.load_state_dict(
                {"weights": start.flatten(), "share": torch.tensor(max(self.tallness, 0.1))},
                strict=False,
            )
        standardised = [block / spread for block, spread in zip(own, spreads, strict=True)]
        self.batch = self.scaled(batch)._replace(inputs=standardised)

        self.steps = -(-len(y) // method.batch_size)
        self.loss = _loss(inputs, y, device)
        parameters = [*self.first_layers, *self.network.parameters()]
        self.step = _adam(parameters, method.learning_rate, method.weight_decay)
        for _ in range(method.pretraining):
            self._pretrain()

    def _add_first_layers(self, method: Neural, spreads: list[float], start: Tensor) -> None:
        """The hidden units start as random multiples of the guides' consensus, whose (modalities,
        guides) weights are `start`. A modality's own columns count for less, the fewer rows there
        are to learn their weights from."""
        columns, guides = self.shape.inputs, self.shape.guides
        trust = method.detail * self.tallness if guides else 1.0
        multiples = torch.randn(self.shape.classes, method.width)
        for count, spread, shares in zip(columns, spreads, start, strict=True):
            of_guides = shares.repeat_interleave(self.shape.classes)
            gains = torch.cat([torch.full((count,), trust / spread), of_guides])
            own = torch.empty(count, method.width).uniform_(-1, 1) / max(count, 1) ** 0.5
            weights = torch.cat([own, multiples.repeat(len(shares), 1)])
            self.gains.append(gains.to(self.device))
            self.first_layers.append(weights.to(self.device).requires_grad_())

    def scaled(self, batch: Batch) -> Batch:
        if not self.gains:
            return batch
        pairs = zip(batch.blocks, self.gains, strict=True)
        return batch._replace(blocks=[block * gains for block, gains in pairs])

    def epoch(self) -> float:
        """One pass over the rows. Gives the mean of the outcome's loss."""
        self.network.train()
        total = 0.0
        for batch, labelled, loss_of in self._batches():
            output = self.network(batch.through(self.first_layers))
            loss = loss_of(output.logits[:labelled])
            self.step(loss + output.penalty)
            total += loss.item()
        return total / self.steps

    def _pretrain(self) -> None:
        self.network.train()
        for batch, _, _ in self._batches():
            penalty = self.network(batch.through(self.first_layers)).penalty
            if isinstance(penalty, Tensor):
                self.step(penalty)

    def _batches(self) -> Iterator[tuple[Batch, int, TorchLoss]]:
        """Each with the number of its rows, the first ones, that have a label."""
        n = len(self.y)
        if self.steps == 1:
            yield self.batch, n, self.loss
            return
        labelled = torch.randperm(n).tensor_split(self.steps)
        unlabelled = (n + torch.randperm(len(self.batch.present) - n)).tensor_split(self.steps)
        for rows, more in zip(labelled, unlabelled, strict=True):
            loss = _loss(self.inputs, self.y, self.device, rows.numpy())
            yield self.batch.take(torch.cat([rows, more])), len(rows), loss

    @torch.no_grad()
    def scores(self, batch: Batch) -> Tensor:
        return self.network.eval()(batch.through(self.first_layers)).logits

    def weights(self) -> Weights:
        state = {name: _array(value) for name, value in self.network.state_dict().items()}
        pairs = zip(self.gains, self.first_layers, strict=True)
        first_layers = [_array(gains[:, None] * weights) for gains, weights in pairs]
        return Weights(self.shape, state, first_layers or None)


@contextmanager
def _seeded(method: Neural) -> Iterator[str]:
    """Gives the device. Of several GPUs, only the one in use is touched."""
    device = usable_device(method.device)
    with torch.random.fork_rng(devices=[] if device == "cpu" else [torch.cuda.current_device()]):
        torch.default_generator.manual_seed(method.seed)
        if device == "cuda":
            torch.cuda.manual_seed(method.seed)
        yield device


def _loss(inputs: Inputs, y: Labels, device: str, rows: Any = slice(None)) -> TorchLoss:
    """Of the scores for `rows`, which are added to those of the removed confounds."""
    loss = inputs.outcome.torch_loss(y[rows], device)
    if inputs.offsets is None:
        return loss
    offsets = torch.tensor(inputs.offsets[rows], dtype=torch.float32, device=device)
    return lambda scores: loss(scores + offsets)


def _adam(parameters: list[Tensor], rate: float, decay: float) -> Callable[[Tensor], None]:
    """A step of Adam on a loss. `torch.optim.Adam` takes the same steps, but imports the compiler:
    a second and 70 MB in every worker."""
    parameters = [p for p in parameters if p.requires_grad]
    means, squares = ([torch.zeros_like(p) for p in parameters] for _ in range(2))
    counts = [torch.zeros((), device=p.device) for p in parameters]

    def step(loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        contiguous = [gradient.contiguous() for gradient in gradients]  # as the fused step assumes
        with torch.no_grad():
            ADAM(parameters, contiguous, means, squares, [], counts, lr=rate, weight_decay=decay)

    return step


def _spread(block: Tensor, present: Tensor) -> float:
    """The root mean square of the values of the samples that have the modality."""
    cells = max(float(present.sum()) * block.shape[1], 1)
    return max((float(block.square().sum()) / cells) ** 0.5, 1e-3)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().cpu().numpy().copy()
