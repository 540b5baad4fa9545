"""The plugin contract as an executable check, for a plugin's own tests."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone

from fusebench.arrays import Floats, Kind, Labels
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.integrator import Integrator
from fusebench.core.learner import Learner
from fusebench.core.new_rows import NewRows
from fusebench.core.tunable import ALL_KINDS, Tunable
from fusebench.data.samples import Samples
from fusebench.model import archive
from fusebench.plugins import registry
from fusebench.simulate import Simulator
from fusebench.stats.auroc import Auroc
from fusebench.study.schema import Method

TRAINING, TEST = 150, 90
NARROW, WIDE = 8, 200
FLOORS: dict[Kind, float] = {"classification": 0.8, "regression": 0.3, "survival": 0.68}
"""The least AUROC, R² and C-index on the planted signal. A linear model passes each with ease."""


class ContractError(AssertionError):
    """A plugin broke the contract. The message says what to change."""


def check_integrator(integrator: Integrator | type[Integrator]) -> None:
    """Raise `ContractError` at the first breach, on a small simulated cohort of each kind of
    outcome that the integrator supports."""
    template = _cloned(integrator, Integrator)
    template.set_params(trials=2, inner_folds=3, learners=["ridge", "sparse_ridge"])
    for kind in filter(template.supports, ALL_KINDS):
        _Contract(template, template, kind).check()


def check_learner(learner: Learner | type[Learner]) -> None:
    """The same for a base learner, as the only one under `stacking`."""
    own = _cloned(learner, Learner)
    template = registry.build("integrator", Method.model_validate("stacking"))
    template.set_params(trials=2, inner_folds=3, learners=[own])
    for kind in filter(own.supports, ALL_KINDS):
        _Contract(own, template, kind).check()


@contextmanager
def _clause(name: str, promise: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        message = f"{name} must {promise}. {remedy}"
        if not isinstance(error, AssertionError):
            message += f" It raised {type(error).__name__}: {error}"
        raise ContractError(message) from error


def _require(condition: object) -> None:
    if not condition:  # `assert` would vanish under python -O
        raise AssertionError


def _cloned(plugin: Any, base: type) -> Any:
    name = getattr(plugin, "__name__", type(plugin).__name__)
    remedy = (
        f"Derive it from {base.__name__}, and give each setting a default as a class attribute."
    )
    with _clause(name, "survive cloning", remedy):
        copy = clone(plugin() if isinstance(plugin, type) else plugin)
        _require(isinstance(copy, base))
        return copy


def _cohort(kind: Kind) -> tuple[pd.DataFrame, Labels]:
    """A narrow and a wide modality, each with a strong signal."""
    simulator = Simulator(TRAINING + TEST)
    y: Labels
    if kind == "classification":
        y = simulator.labels((1, 1, 1))
        blocks = [simulator.planted(y, width, 3, 1.5) for width in (NARROW, WIDE)]
    else:
        signal = simulator.noise(1)[:, 0]
        blocks = [simulator.loaded(signal, width, 6, 1.0) for width in (NARROW, WIDE)]
        y = (
            simulator.quantity(2 * signal)
            if kind == "regression"
            else simulator.survival(2 * signal)
        )
    tables = {name: simulator.table(block, name) for name, block in zip("ab", blocks, strict=True)}
    return pd.concat(tables, axis=1), y


def _predict(model: FittedIntegrator, X: Any) -> Floats:
    return model.predict(NewRows(Samples.of(X)))


class _Contract:
    """The clauses for one kind of outcome. `template` is the `plugin`, or holds it."""

    def __init__(self, plugin: Tunable, template: Integrator, kind: Kind) -> None:
        self.plugin, self.template, self.kind = plugin, template, kind
        self.X, self.y = _cohort(kind)
        self.train, self.test = self.X.iloc[:TRAINING].copy(), self.X.iloc[TRAINING:].copy()

    def clause(self, promise: str, remedy: str) -> Any:
        return _clause(f"For {self.kind}, {type(self.plugin).__name__}", promise, remedy)

    def fit(self) -> FittedIntegrator:
        return clone(self.template).fit(self.train, self.y[:TRAINING]).fitted_

    def check(self) -> None:
        model, expected = self._first_fit()
        with self.clause(
            "give finite predictions, and for classes probabilities that sum to 1",
            'Normalise each row, or set gives = "scores" to have them calibrated.',
        ):
            _require(model.outcome.are_valid(expected))
        self._learns(model, expected)
        with self.clause(
            "be deterministic", "Draw random numbers only from a generator seeded with `self.seed`."
        ):
            _require(np.array_equal(_predict(self.fit(), self.test), expected))
        with self.clause(
            "predict each sample on its own",
            "Take no statistic over the rows that it predicts: keep it from training.",
        ):
            alone = [_predict(model, self.test.iloc[[row]])[0] for row in range(5)]
            _require(np.allclose(alone, expected[:5], rtol=1e-4, atol=1e-4))
        self._handles_missing_modalities(model)
        self._survives_saving(model)

    def _first_fit(self) -> tuple[FittedIntegrator, Floats]:
        unchanged = "leave its inputs unchanged", "Copy an array before you write to it."
        works = (
            "fit and predict",
            "Return (samples, inputs.classes), from what training kept in names that end in _.",
        )
        try:
            model = self.fit()
            expected = _predict(model, self.test)
        except Exception as error:
            with self.clause(*(unchanged if "read-only" in str(error) else works)):
                raise
        with self.clause(*unchanged):
            _require(pd.concat([self.train, self.test]).equals(self.X))
        return model, expected

    def _learns(self, model: FittedIntegrator, predictions: Floats) -> None:
        outcome, y = model.outcome, self.y[TRAINING:]
        if self.kind == "classification":
            with self.clause(
                "keep the classes in order", "Column k is class k of the `y` that it was given."
            ):
                aurocs = np.array([[_auroc(y == k, p) for p in predictions.T] for k in range(3)])
                _require(aurocs.max() < 0.8 or (aurocs.argmax(axis=1) == np.arange(3)).all())
        score = outcome.scorer.independent(y, outcome.width).score(predictions[None]).value
        with self.clause(
            "learn a planted signal",
            f"Its {outcome.metric} was {score:.2f}, and must pass {FLOORS[self.kind]}.",
        ):
            _require(score > FLOORS[self.kind])

    def _handles_missing_modalities(self, model: FittedIntegrator) -> None:
        with self.clause(
            "handle missing modalities",
            "Use `inputs.present` or `inputs.voted` to leave out what a sample lacks.",
        ):
            for table in (self.train, self.test):
                table.iloc[::4, :NARROW] = np.nan
                table.iloc[1::4, NARROW:] = np.nan
            for fit in (model, self.fit()):
                _require(fit.outcome.are_valid(_predict(fit, self.test)))
                _require(fit.outcome.are_valid(_predict(fit, {"a": self.X["a"]})))

    def _survives_saving(self, model: FittedIntegrator) -> None:
        remedy = (
            "Keep fitted state as arrays, plain values, torch modules or scikit-learn estimators."
        )
        with self.clause("survive saving and loading", remedy), TemporaryDirectory() as folder:
            archive.write(Path(folder), model)
            saved = archive.read(Path(folder), [type(self.plugin).__module__])
            for copy in (saved, cloudpickle.loads(cloudpickle.dumps(model))):
                _require(np.allclose(_predict(copy, self.test), _predict(model, self.test)))


def _auroc(positive: Labels, scores: Floats) -> float:
    sides = np.column_stack([-scores, scores])
    return Auroc.independent(positive.astype(int), 2).score(sides[None]).value
