"""The base of every integrator: the hooks that a plugin writes, and a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from fusebench.arrays import Floats, Kind, Labels
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.fold import Fold
from fusebench.core.inputs import Inputs
from fusebench.core.lone import score_of, training_data
from fusebench.core.new_rows import NewRows
from fusebench.core.training import fit_integrator
from fusebench.core.tunable import Space, Tunable
from fusebench.data.samples import Samples
from fusebench.errors import InputError
from fusebench.outcomes import Outcome, Readout


class Integrator(ClassifierMixin, Tunable):
    """Write `learn` and `infer`; the rest makes them a tuned scikit-learn estimator.

    `X` is a dict of DataFrames, one a modality, or `pd.concat(that_dict, axis=1)`.
    """

    reads: ClassVar[Literal["components", "features", "table"] | None] = "components"
    """What it is shown: in `Inputs.blocks` each modality's principal components or its `top`
    features, or in `Inputs.table` the values as they were read."""
    uses_bank: ClassVar[bool] = False
    """Whether `Inputs.votes` holds the base models' predictions."""
    uses_unlabelled: ClassVar[bool] = False
    """Whether `Inputs.unlabelled` holds, in training, the samples that have no label."""
    gives: ClassVar[Literal["scores", "probabilities"]] = "scores"
    """What `infer` returns. Scores are calibrated on the inner splits. Probabilities, or for other
    kinds of outcome quantities and log relative risks, are used as they stand."""
    each_modality: ClassVar[Sequence[str]] = ()
    """Settings of `space` that are tuned for each modality apart. Read them with `by_modality`."""
    step_up: ClassVar[int | None] = None
    """Its place among the joint models to try, in order, once late fusion wins."""

    top: int | None = None
    # A study sets the last four for all its methods alike; these serve an integrator used alone.
    learners: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    inner_folds: int = 5
    trials: int = 20
    outcome_kind: Kind | None = None
    """By default it is told from `y`, in which whole numbers are classes."""

    entry_ = None  # type: list[Floats] | None
    """`learn` may set this to a first, linear map of each block. `infer` then gets the blocks
    already mapped, and the fitted model holds weights on real features and no training rows."""
    modalities_ = ()  # type: tuple[str, ...]
    """The names of the modalities, in the order of `Inputs.present`."""

    def learn(self, inputs: Inputs, y: Labels) -> None:
        """Fit to training rows. For classes `y` holds their indices, and may lack a rare one."""

    def infer(self, inputs: Inputs) -> Floats:
        """(samples, `inputs.classes`), each row from that sample alone."""
        raise NotImplementedError

    def embed(self, inputs: Inputs) -> dict[str, Floats]:
        """Embeddings by name, if the method has any: `joint`, and those of `self.modalities_`."""
        return {}

    def rehearse(self, inputs: Inputs, y: Labels, held: Inputs, held_y: Labels) -> None:
        """Fit on an inner split. `held` is its validation set, for early stopping."""
        self.learn(inputs, y)

    def recall(self, rehearsals: Sequence[Self]) -> None:
        """Called before the last fit, with the models that the inner splits gave."""

    def wants_guides(self) -> bool:
        """Whether each block is to end with the scores of linear models: see `guides`."""
        return False

    def validate(self) -> None:
        self.require_one_of("reads", ("components", "features", "table", None))
        self.require_one_of("gives", ("scores", "probabilities"))
        super().validate()

    def as_scores(self, output: Floats, outcome: Outcome) -> Floats:
        """What `infer` returned, on the scale of scores."""
        return output if self.gives == "scores" else outcome.scores(output)

    def search_space(self) -> Space:
        space: dict[str, Any] = {}
        for name, values in super().search_space().items():
            if name in self.each_modality:
                space |= {f"{name}[{modality}]": values for modality in self.modalities_}
            else:
                space[name] = values
        return space

    def by_modality(self, setting: str) -> Floats:
        shared = getattr(self, setting)
        values = [getattr(self, f"{setting}[{name}]", shared) for name in self.modalities_]
        return np.array(values, np.float32)

    def fit(
        self, X: Any, y: Any, groups: Any = None, confounds: pd.DataFrame | None = None
    ) -> Self:
        """`y` holds classes or quantities, or has the two columns `time` and `event`."""
        from fusebench.plugins import registry  # which builds integrators, and so imports this

        data = training_data(X, y, groups, confounds, self.outcome_kind)
        given, learners = self.learners, {}
        for name in data.samples.modalities:
            own = given.get(name) if isinstance(given, Mapping) else given
            learners[name] = registry.learners(own) if self.uses_bank else {}
        methods: list[Tunable] = [self, *(m for own in learners.values() for m in own.values())]
        for method in methods:
            if not method.supports(data.outcome.kind):
                raise InputError(f"{type(method).__name__} does not support {data.outcome.kind}.")
        protocol = self.inner_folds, self.trials, self.seed
        fold = Fold(data.samples, data.y, data.outcome, learners, data.groups, *protocol)
        # As in a study. On matrices of this size the libraries' thread pools fight each other:
        # two threads took up to twelve times as long as one.
        with threadpool_limits(1):
            model, oof = fit_integrator(self, fold)
        known = ~np.isnan(oof[:, 0])
        self.fitted_: FittedIntegrator = model
        self.readout_: Readout = data.outcome.readout(oof[known], data.y[known])
        self.classes_ = data.classes
        return self

    def __getattr__(self, name: str) -> Any:
        """After `fit`, the state that `learn` left is read from the tuned copy that holds it."""
        if name.endswith("_") and not name.startswith("_") and "fitted_" in vars(self):
            return getattr(self.fitted_.method, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        if not self._classifies():
            tags.estimator_type, tags.classifier_tags = "regressor", None
            tags.regressor_tags = RegressorTags()
        return tags

    def _classifies(self) -> bool:
        kind = self.fitted_.outcome.kind if "fitted_" in vars(self) else self.outcome_kind
        return kind in (None, "classification")

    def _predictions(self, X: Any, confounds: pd.DataFrame | None) -> Floats:
        check_is_fitted(self, "fitted_")
        return self.fitted_.predict(NewRows(Samples.of(X, confounds)))

    @available_if(_classifies)
    def predict_proba(self, X: Any, confounds: pd.DataFrame | None = None) -> Floats:
        """(samples, `classes_`), from whichever modalities each sample has."""
        return self._predictions(X, confounds)

    def predict(self, X: Any, confounds: pd.DataFrame | None = None) -> Any:
        """(samples,): the likeliest class, the quantity, or the log relative risk."""
        predictions = self._predictions(X, confounds)
        if self.classes_ is None:
            return predictions[:, 0]
        return self.classes_[predictions.argmax(axis=1)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy for classes, as in scikit-learn. Otherwise R² or Harrell's C."""
        if self._classifies():
            return float(super().score(X, y, sample_weight))
        return score_of(self.fitted_.outcome, self._predictions(X, None), X, y)

    def embeddings(self, X: Any, confounds: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
        """A table for each space, indexed by sample. Empty where the method has no embedding."""
        check_is_fitted(self, "fitted_")
        return self.fitted_.embeddings(NewRows(Samples.of(X, confounds)))


class LateFusion(Integrator):
    """Combines `Inputs.votes` into predictions. It may set `weights_`, one a member."""

    reads = None
    uses_bank = True
    gives = "probabilities"
