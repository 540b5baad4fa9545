"""Choose a method's settings on inner splits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from fusebench.arrays import Floats, Labels
from fusebench.core.pooling import Calibration
from fusebench.core.sampling import sample
from fusebench.core.tunable import Range, Tunable
from fusebench.outcomes import Outcome

OWN_RANGES = 8
"""The fewest trials for ranges that a study gives, where its `trials` allows them."""

M = TypeVar("M", bound=Tunable)


class Trial(NamedTuple):
    params: dict[str, Any]
    loss: float
    """The outcome's loss on the inner splits that it reached."""
    state: str
    """`complete`, `pruned`, or `path` for a point on a closed-form path."""


@dataclass(frozen=True, eq=False)
class Search:
    params: dict[str, Any]
    budget: int
    trials: tuple[Trial, ...]


@dataclass(frozen=True, eq=False)
class Candidate(Generic[M]):
    """One choice of settings, with what it gave on the inner splits."""

    params: dict[str, Any]
    models: list[M]
    predictions: Floats
    """Out of fold, split after split."""
    calibration: Calibration | None
    loss: float


@dataclass(frozen=True, eq=False)
class Validation:
    """The held-out rows of the inner splits, and how candidates are judged on them."""

    outcome: Outcome
    labels: Sequence[Labels]
    bases: Sequence[Floats] | None
    """Those rows' confounds, where the scores are to be cleared of them."""
    trials: int
    calibrate: bool = True
    """Whether a method gives scores, rather than predictions."""

    def judge(self, outputs: Sequence[Floats]) -> tuple[Floats, Calibration | None, float]:
        """Predictions, their calibration and their loss, from the outputs for the first splits."""
        predictions, calibration = np.concatenate(outputs), None
        y = np.concatenate(self.labels[: len(outputs)])
        if predictions.shape != (len(y), self.outcome.width):
            raise ValueError(
                f"it must give (samples, {self.outcome.width}), not {outputs[0].shape}"
            )
        if not np.isfinite(predictions).all():
            return predictions, None, np.inf
        if self.calibrate:
            basis = np.concatenate(self.bases[: len(outputs)]) if self.bases else None
            calibration = Calibration.fit(self.outcome, predictions, y, basis)
            predictions = calibration(predictions, basis)
        return predictions, calibration, self.outcome.loss(predictions, y) if len(y) else 0.0


def tune(
    method: M, attempt: Callable[[M, int], Floats], validation: Validation
) -> tuple[Candidate[M], Search]:
    """The settings with the least out-of-fold loss. The defaults are tried first.

    `attempt(model, i)` fits `model` on inner split `i`, and gives its output for the held-out rows.
    """
    space, splits = method.search_space(), len(validation.labels)
    settings = {name: name.partition("[")[0] for name in space}
    defaults = {name: getattr(method, setting) for name, setting in settings.items()}
    history: list[Trial] = []
    best: Candidate[M] | None = None

    def evaluate(params: dict[str, Any], hopeless: Callable[[float], bool] | None = None) -> Trial:
        nonlocal best
        models, outputs = [], []
        for i in range(splits):
            models.append(method.having(**params))
            outputs.append(attempt(models[-1], i))
            if hopeless and i == 1 and splits > 2:  # two splits are enough to spot a poor trial
                loss = validation.judge(outputs)[2]
                if not np.isfinite(loss) or hopeless(loss):
                    return Trial(params, loss, "pruned")
        predictions, calibration, loss = validation.judge(outputs)
        if not np.isfinite(loss):
            return Trial(params, np.inf, "pruned")
        if best is None or loss < best.loss - 1e-9:
            best = Candidate(params, models, predictions, calibration, loss)
        return Trial(params, loss, "complete")

    # A method's own budget suits its own ranges, which lie around good defaults.
    worth = max(method.budget, OWN_RANGES) if any((method.search or {}).values()) else method.budget
    budget = min(validation.trials, worth) if space else 1
    choices = [values for values in space.values() if not isinstance(values, Range)]
    if method.closed_form and len(choices) == len(space):
        path = [dict(zip(space, point, strict=True)) for point in product(*choices)]
        history = [evaluate(params)._replace(state="path") for params in path]
        budget = len(path)
    else:
        inside = {k: v for k, v in defaults.items() if _within(v, space[k])}
        if budget == 1 and inside == defaults:
            history = [evaluate(defaults)]
        else:
            real = {name for name, setting in settings.items() if method.is_real(setting)}
            history = sample(evaluate, space, real, inside, budget, method.seed)
    if best is None:
        raise ValueError(f"{type(method).__name__} predicted NaN in every trial")
    return best, Search(best.params, budget, tuple(history))


def _within(value: Any, values: Range | Sequence[Any]) -> bool:
    if isinstance(values, Range):
        return value is not None and bool(values.low <= value <= values.high)
    return value in values
