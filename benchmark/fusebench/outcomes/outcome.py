"""The one object that the engine asks whenever kinds of outcome differ.

Arrays have one shape for every kind: (samples, `width`), with a column for each class, and a single
one for a quantity or survival. *Predictions* are probabilities, quantities in the target's units,
or log relative risks. *Scores* are the same on the scale on which evidence adds up.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from fusebench.arrays import Floats, Ints, Kind, Labels
from fusebench.stats.estimate import Scorer

if TYPE_CHECKING:
    from torch import Tensor

Derivatives = Callable[[], tuple[Floats, Floats]]
"""Gives the gradient and the Hessian, which cost more than the loss and are not always needed."""
Likelihood = Callable[[Floats], tuple[float, Derivatives]]
"""From coefficients to the summed loss."""
TorchLoss = Callable[["Tensor"], "Tensor"]
"""From (samples, width) scores to their mean loss."""


class Readout(Protocol):
    """What turns predictions into statements about a sample: thresholds, an interval or a baseline
    hazard. It is fitted to the out-of-fold predictions of training rows."""


class Outcome(ABC):
    kind: ClassVar[Kind]
    metric: ClassVar[str]
    """The headline score, as the leaderboard names it."""
    scorer: ClassVar[type[Scorer]]
    """Gives that score, with each sample's influence on it."""
    loss_name: ClassVar[str]

    width: int = 1

    def fitted(self, y: Labels) -> Self:
        """The same, with whatever it needs to know of a fold's training labels."""
        return self

    @abstractmethod
    def strata(self, y: Labels) -> Ints:
        """(samples,): what folds are balanced on."""

    @abstractmethod
    def can_learn(self, y: Labels) -> bool:
        """Whether these labels differ enough for anything to be learnt from them."""

    def narrowed(self, y: Labels) -> tuple[Outcome, Labels, Ints]:
        """The outcome and labels without the classes that `y` lacks, and the columns left."""
        return self, y, np.arange(self.width)

    @abstractmethod
    def prior(self, y: Labels) -> Floats:
        """(width,): the prediction for a sample of which nothing is known."""

    def scores(self, predictions: Floats) -> Floats:
        """The inverse of `predictions`, over the last axis."""
        return predictions

    def predictions(self, scores: Floats) -> Floats:
        return scores

    def centred(self, scores: Floats) -> Floats:
        """Scores less any part that `predictions` ignores."""
        return scores

    def are_valid(self, predictions: Floats) -> bool:
        return predictions.shape[1:] == (self.width,) and bool(np.isfinite(predictions).all())

    @abstractmethod
    def residuals(self, y: Labels, scores: Floats) -> tuple[Floats, Floats]:
        """Observed less expected under `scores`, and its variance; both (samples, width).

        They are the loss's negative gradient and its curvature, for each score.
        """

    def targets(self, y: Labels, offsets: Floats | None = None) -> Floats:
        """(samples, width), centred: what a least-squares method fits.

        They are the residuals of the prior, or of `offsets`: the scores from the confounds.
        """
        if offsets is None:
            offsets = np.broadcast_to(self.scores(self.prior(y)), (len(y), self.width))
        residuals = self.residuals(y, offsets)[0]
        return (residuals - residuals.mean(axis=0)).astype(np.float32)

    def contrasts(self, y: Labels, targets: Floats) -> Floats:
        """`targets`, weighted so that their squared products with a feature rank it by F."""
        return targets

    @abstractmethod
    def losses(self, predictions: Floats, y: Labels) -> Floats:
        """(methods,): the mean loss of each method's (methods, samples, width) predictions."""

    def loss(self, predictions: Floats, y: Labels) -> float:
        return float(self.losses(predictions[None], y)[0])

    @abstractmethod
    def likelihood(self, terms: Floats, y: Labels) -> Likelihood:
        """For the scores coefficients @ `terms`, of (coefficients, width, samples)."""

    @abstractmethod
    def torch_loss(self, y: Labels, device: Any) -> TorchLoss:
        """The loss of a network's scores for the samples of `y`."""

    @abstractmethod
    def readout(self, predictions: Floats, y: Labels) -> Readout:
        """From out-of-fold predictions, without NaN. On its own test rows it would flatter."""
