"""The integrator contract as an executable check, for a plugin's own tests."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from fusebench.core.integrator import Integrator
from fusebench.core.new_rows import NewRows
from fusebench.data.samples import Samples
from fusebench.model import archive
from fusebench.simulate import Simulator

CLASSES = np.array(["mild", "absent", "severe"])
TRAINING = 150


class ContractError(AssertionError):
    """An integrator broke the contract. The message says what to change."""


def check_integrator(integrator: Integrator | type[Integrator]) -> None:
    """Raise `ContractError` at the first breach, on a small simulated cohort of three classes."""
    name = getattr(integrator, "__name__", type(integrator).__name__)

    @contextmanager
    def clause(promise: str, remedy: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = (
                ""
                if isinstance(error, AssertionError)
                else f" It raised {type(error).__name__}: {error}"
            )
            raise ContractError(f"{name} must {promise}. {remedy}{cause}") from error

    simulator = Simulator(TRAINING + 90)
    codes = simulator.labels((1, 1, 1))
    tables = {
        m: simulator.table(simulator.planted(codes, w, 3, 1.5), m)
        for m, w in (("a", 8), ("b", 200))
    }
    X, y = pd.concat(tables, axis=1), CLASSES[codes]
    train, test = X.iloc[:TRAINING].copy(), X.iloc[TRAINING:].copy()

    with clause(
        "survive cloning",
        "Derive it from Integrator, and give each setting a default as a class attribute.",
    ):
        template = clone(integrator() if isinstance(integrator, type) else integrator)
        template.set_params(trials=2, inner_folds=3, learners=["ridge", "sparse_ridge"])

    def fitted(table: pd.DataFrame = train) -> Integrator:
        return clone(template).fit(table, y[:TRAINING])

    with clause("leave its inputs unchanged", "Copy an array of `inputs` before you write to it."):
        try:
            model = fitted()
            expected = model.predict_proba(test)
            fault = None
        except Exception as error:
            if "read-only" in str(error):
                raise
            fault = error
        _require(train.equals(X.iloc[:TRAINING]) and test.equals(X.iloc[TRAINING:]))
    with clause(
        "fit and predict",
        "`infer` returns (samples, inputs.classes), from what `learn` kept in names that end in _.",
    ):
        if fault:
            raise fault
    with clause(
        "give probabilities that sum to 1",
        'Normalise each row, or set gives = "scores" to have them calibrated.',
    ):
        _require(_are_probabilities(expected))
    with clause(
        "keep the classes in order",
        "Column k of `infer` is class k of the `y` that `learn` was given.",
    ):
        aurocs = np.array(
            [[roc_auc_score(y[TRAINING:] == c, p) for p in expected.T] for c in model.classes_]
        )
        _require(aurocs.max() < 0.8 or (aurocs.argmax(axis=1) == np.arange(3)).all())
    with clause(
        "learn a planted signal",
        f"Its AUROC was {aurocs.diagonal().mean():.2f}, where a linear model passes 0.9.",
    ):
        _require(aurocs.diagonal().mean() > 0.8)
    with clause(
        "be deterministic", "Draw random numbers only from a generator seeded with `self.seed`."
    ):
        _require(np.array_equal(fitted().predict_proba(test), expected))
    with clause(
        "predict each sample on its own",
        "Take no statistic over the rows in `infer`: keep it from `learn`.",
    ):
        alone = [model.predict_proba(test.iloc[[row]])[0] for row in range(5)]
        _require(np.allclose(alone, expected[:5], atol=1e-4))
    with clause(
        "handle missing modalities",
        "Use `inputs.present` or `inputs.voted` to leave out what a sample lacks.",
    ):
        for table in (train, test):
            table.iloc[::4, :8], table.iloc[1::4, 8:] = np.nan, np.nan
        for fit in (model, fitted()):
            _require(_are_probabilities(fit.predict_proba(test)))
            _require(_are_probabilities(fit.predict_proba({"a": tables["a"]})))
    with (
        clause(
            "survive saving and loading",
            "Keep fitted state as arrays, plain values or scikit-learn estimators.",
        ),
        TemporaryDirectory() as folder,
    ):
        archive.write(Path(folder), model.fitted_)
        for copy in (
            archive.read(Path(folder), [type(model).__module__]),
            cloudpickle.loads(cloudpickle.dumps(model.fitted_)),
        ):
            _require(
                np.allclose(
                    copy.predict(NewRows(Samples.of(test))), model.predict_proba(test), atol=1e-6
                )
            )


def _require(condition: object) -> None:
    if not condition:  # `assert` would vanish under python -O
        raise AssertionError


def _are_probabilities(values: np.ndarray) -> bool:
    return (
        values.shape[1:] == (3,)
        and bool((values >= 0).all())
        and np.allclose(values.sum(axis=1), 1)
    )
