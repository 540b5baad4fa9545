"""The base of every integrator: it tunes, calibrates and refits around two hooks of a plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from fusebench.arrays import Floats, Ints
from fusebench.core.bank import Member
from fusebench.core.fold import Fold
from fusebench.core.inputs import Inputs
from fusebench.core.pooling import prior
from fusebench.core.readers import Distances, Projection
from fusebench.core.seeds import derive
from fusebench.core.tunable import Space, Tunable
from fusebench.core.tuning import Candidate, Search, tune
from fusebench.data.samples import Samples, along
from fusebench.errors import InputError, some
from fusebench.plugins import registry


class Integrator(ClassifierMixin, Tunable):
    """Write `learn` and `infer`; the rest makes them a tuned scikit-learn classifier.

    `X` is a dict of DataFrames, one a modality, or `pd.concat(that_dict, axis=1)`.
    """

    reads: ClassVar[Literal["components", "features"] | None] = "components"
    """What `Inputs.blocks` holds: each modality's principal components, or its `top` features."""
    uses_bank: ClassVar[bool] = False
    """Whether `Inputs.votes` holds the base models' predictions."""
    gives: ClassVar[Literal["scores", "probabilities"]] = "scores"
    """What `infer` returns. Scores are calibrated on the inner splits."""
    each_modality: ClassVar[Sequence[str]] = ()
    """Settings of `space` that are tuned for each modality apart. Read them with `by_modality`."""

    top: int | None = None
    seed: int = 0
    # A study sets the last three for all its methods alike; these serve an integrator used alone.
    learners: Sequence[Any] | Mapping[str, Sequence[Any]] | None = None
    inner_folds: int = 5
    trials: int = 20

    entry_ = None  # type: list[Floats] | None
    """`learn` may set this to a first, linear map of each block. `infer` then gets the blocks
    already mapped, and the fitted model holds weights on real features and no training rows."""

    def learn(self, inputs: Inputs, y: Ints) -> None:
        """Fit to training rows. `y` indexes the classes, and may lack a rare one."""

    def infer(self, inputs: Inputs) -> Floats:
        """(samples, classes), each row from that sample alone."""
        raise NotImplementedError

    def embed(self, inputs: Inputs) -> dict[str, Floats]:
        """Embeddings by name, if the method has any: `joint`, and those of `self.modalities_`."""
        return {}

    def check(self) -> None:
        """Raise an `InputError` for a setting that cannot work. It runs before any fitting."""

    def rehearse(self, inputs: Inputs, y: Ints, held: Inputs, held_y: Ints) -> None:
        """Fit to an inner split, whose held-out rows may be watched, as for early stopping."""
        self.learn(inputs, y)

    def recall(self, rehearsals: Sequence[Self]) -> None:
        """Take what the last fit should know from the models of the inner splits."""

    def search_space(self) -> Space:
        return {
            key: values
            for name, values in super().search_space().items()
            for key in (
                [f"{name}[{m}]" for m in self.modalities_] if name in self.each_modality else [name]
            )
        }

    def by_modality(self, setting: str) -> Floats:
        shared = getattr(self, setting)
        return np.array(
            [getattr(self, f"{setting}[{m}]", shared) for m in self.modalities_], np.float32
        )

    def fit(
        self, X: Any, y: Any, groups: Any = None, confounds: pd.DataFrame | None = None
    ) -> Self:
        samples = Samples.of(X, confounds)
        classes, codes = np.unique(along(samples, y, X), return_inverse=True)
        if len(classes) < 2:
            raise InputError("The labels hold a single class. At least two are needed.")
        if groups is not None:
            groups = pd.factorize(along(samples, groups, X))[0]
        given = self.learners
        learners = {
            name: registry.learners(given.get(name) if isinstance(given, Mapping) else given)
            if self.uses_bank
            else {}
            for name in samples.modalities
        }
        # A fresh copy, since a fold keeps what it has fitted with its samples.
        fold = Fold(
            samples[:],
            codes,
            len(classes),
            learners,
            groups,
            self.inner_folds,
            self.trials,
            self.seed,
        )
        # As in a study. On matrices of this size the libraries' thread pools fight each other:
        # two threads took up to twelve times as long as one.
        with threadpool_limits(1):
            self.fit_fold(fold)
        self.classes_ = classes
        return self

    def fit_fold(self, fold: Fold) -> Self:
        """Fit on a fold that other integrators may share. Classes are then 0 to K - 1."""
        self.check()
        self.__dict__ = {k: v for k, v in vars(self).items() if not k.endswith("_")}
        self.modalities_ = fold.modalities
        template = self.having(seed=derive(fold.seed, self.seed))
        best, search = template._tune(fold)
        final = template.having(**best.params)
        final.recall(best.models)
        (inputs, y), _, readers = fold.show(None, final.reads, final.top, self.uses_bank)
        # A baseline's modality may have been run at the held-out site alone.
        self.learnt_ = len(np.unique(y)) > 1
        if self.learnt_:
            final.learn(inputs, y)
        for name, weights in zip(fold.modalities, final.entry_ or (), strict=False):
            reader = readers[name]
            assert not isinstance(reader, Distances)
            readers[name] = Projection(reader.back(weights, fold.prepared(name).values))

        # `learn`'s own state is readable here too; the settings stay as given, as `clone` needs.
        self.__dict__.update({k: v for k, v in vars(final).items() if k.endswith("_")})
        self.model_, self.readers_, self.search_ = final, readers, search
        self.classes_, self.prior_ = np.arange(fold.classes), prior(fold.y, fold.classes)
        self.calibration_ = best.calibration
        self.oof_ = np.full((len(fold.y), fold.classes), np.nan)
        self.oof_[np.concatenate([fold.usable(held) for _, held in fold.inner])] = (
            best.probabilities
        )
        self.members_ = [entry.member for entry in fold.bank()] if self.uses_bank else []
        self.preparations_ = {name: fold.prepared(name).preparation for name in fold.modalities}
        users = [*readers.items(), *((member.modality, member.reader) for member in self.members_)]
        self.rows_ = {name: fold.prepared(name).values for name, r in users if r.needs_rows}
        return self

    def _tune(self, fold: Fold) -> tuple[Candidate[Self], Search]:
        show = lru_cache(len(fold.inner))(fold.show)

        def attempt(model: Self, number: int) -> Floats:
            (inputs, y), (held, held_y), _ = show(number, model.reads, model.top, self.uses_bank)
            if not len(held) or len(np.unique(y)) < 2:
                return np.tile(prior(y, fold.classes), (len(held), 1))
            model.rehearse(inputs, y, held, held_y)
            return model.infer(held.through(model.entry_))

        labels = [fold.y[fold.usable(held)] for _, held in fold.inner]
        calibrate = self.gives == "scores"
        return tune(self, attempt, labels, calibrate=calibrate, trials=fold.trials, seed=self.seed)

    def holds_training_rows(self) -> bool:
        """Whether sharing the fitted model would share prepared rows of its training samples."""
        return bool(self.rows_) or any(
            part.keeps_rows for part in [self, *(m.model for m in self.members_)] if part
        )

    def prepared(self, samples: Samples, modality: str) -> tuple[Floats, Floats]:
        """The prepared rows of the `samples` that have a modality, and the training rows."""
        z = self.preparations_[modality].shared_transform(samples)
        return z, self.rows_.get(modality, z[:0])

    def inputs(self, samples: Samples) -> Inputs:
        """New samples as `infer` sees them."""
        check_is_fitted(self, "model_")
        present = samples.present(self.modalities_)
        if not present.any(axis=1).all():
            lacking = samples.ids[~present.any(axis=1)]
            raise InputError(
                f"{some(lacking)} have none of the modalities {some(self.modalities_)}."
            )
        blocks = [reader(*self.prepared(samples, name)) for name, reader in self.readers_.items()]

        def vote(member: Member) -> Floats:
            return samples.memo(
                member, lambda: member.predict(*self.prepared(samples, member.modality))
            )

        votes = [vote(member) for member in self.members_]
        return Inputs.assemble(
            self.modalities_, present, blocks, self.members_, votes, len(self.classes_)
        )

    def probabilities(self, inputs: Inputs) -> Floats:
        if not self.learnt_:
            return np.tile(self.prior_, (len(inputs), 1))
        output = np.asarray(self.model_.infer(inputs), dtype=float)
        return self.calibration_(output) if self.calibration_ else output

    def predict_proba(self, X: Any, confounds: pd.DataFrame | None = None) -> Floats:
        """(samples, `classes_`), from whichever modalities each sample has."""
        return self.probabilities(self.inputs(Samples.of(X, confounds)))

    def predict(self, X: Any, confounds: pd.DataFrame | None = None) -> Any:
        probabilities = self.predict_proba(X, confounds)
        return self.classes_[probabilities.argmax(axis=1)]

    def embeddings(self, X: Any, confounds: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
        """A table for each space, indexed by sample. Empty where the method has no embedding."""
        samples = Samples.of(X, confounds)
        index, tables = pd.Index(samples.ids, name="sample_id"), {}
        for name, values in self.model_.embed(self.inputs(samples)).items():
            rows = samples.present([name] if name in self.modalities_ else None).any(axis=1)
            tables[name] = pd.DataFrame(values, index).add_prefix("z")[rows]
        return tables


class LateFusion(Integrator):
    """Combines `Inputs.votes` into probabilities. It may set `weights_`, one a member."""

    reads = None
    uses_bank = True
    gives = "probabilities"
