"""The base of every integrator: it tunes, calibrates and refits around two hooks of a plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from fusebench import registry
from fusebench.arrays import Floats, Ints
from fusebench.core.bank import Member
from fusebench.core.fold import Fold
from fusebench.core.inputs import Inputs, spread
from fusebench.core.pooling import Calibration, prior
from fusebench.core.preparation import Preparation
from fusebench.core.readers import Distances, Projection, Reader
from fusebench.core.seeds import derive
from fusebench.core.tunable import Space, Tunable
from fusebench.core.tuning import Search, tune
from fusebench.errors import InputError, some
from fusebench.samples import Samples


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
        classes, codes = np.unique(_along(samples, y, X), return_inverse=True)
        if len(classes) < 2:
            raise InputError("The labels hold a single class. At least two are needed.")
        if groups is not None:
            groups = pd.factorize(_along(samples, groups, X))[0]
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
        self.fit_fold(fold)
        self.classes_ = classes
        return self

    def fit_fold(self, fold: Fold) -> Self:
        """Fit on a fold that other integrators may share. Classes are then 0 to K - 1."""
        self.check()
        settings = {name: value for name, value in vars(self).items() if not name.endswith("_")}
        self.__dict__ = dict(settings)
        self.modalities_ = fold.modalities
        template = self.having(seed=derive(fold.seed, self.seed))
        usable: Any = fold.samples.present(fold.modalities).any(axis=1)
        splits = [[rows[usable[rows]] for rows in split] for split in fold.inner]
        shown: dict[int, tuple[int | None, Inputs, Inputs]] = {}

        def attempt(model: Self, number: int) -> Floats:
            train, held = splits[number]
            if not len(held) or len(np.unique(fold.y[train])) < 2:
                return np.tile(prior(fold.y[train], fold.classes), (len(held), 1))
            if number not in shown or shown[number][0] != model.top:
                shown[number] = model.top, *model._show(fold, number)[:2]
            _, inputs, held_inputs = shown[number]
            model.rehearse(inputs, fold.y[train], held_inputs, fold.y[held])
            return model.infer(held_inputs.through(model.entry_))

        best, search = tune(
            template,
            attempt,
            [fold.y[held] for _, held in splits],
            calibrate=self.gives == "scores",
            trials=fold.trials,
            seed=template.seed,
        )
        shown.clear()
        final = template.having(**best.params)
        final.recall(best.models)
        inputs, _, readers = final._show(fold, None)
        # A baseline's modality may have been run at the held-out site alone.
        self.learnt_ = len(np.unique(fold.y[usable])) > 1
        if self.learnt_:
            final.learn(inputs, fold.y[usable])
        if final.entry_ is not None:
            for m, (name, weights) in enumerate(zip(fold.modalities, final.entry_, strict=True)):
                reader = readers[m]
                assert not isinstance(reader, Distances)
                readers[m] = Projection(reader.back(weights, fold.prepared(name).values))

        # `learn`'s own state is readable here too; the settings stay as given, as `clone` needs.
        self.__dict__.update({k: v for k, v in vars(final).items() if k.endswith("_")})
        self.model_ = final
        self.classes_ = np.arange(fold.classes)
        self.search_: Search = search
        self.calibration_: Calibration | None = best.calibration
        self.prior_ = prior(fold.y, fold.classes)
        self.oof_ = np.full((len(fold.y), fold.classes), np.nan)
        self.oof_[np.concatenate([held for _, held in splits])] = best.probabilities
        self.members_: list[Member] = [e.member for e in fold.bank()] if self.uses_bank else []
        self.readers_ = dict(zip(fold.modalities, readers, strict=False))
        self.preparations_: dict[str, Preparation] = {
            name: fold.prepared(name).preparation for name in fold.modalities
        }
        users = [*self.readers_.items(), *((m.modality, m.reader) for m in self.members_)]
        self.rows_ = {name: fold.prepared(name).values for name, r in users if r.needs_rows}
        return self

    def _show(self, fold: Fold, number: int | None) -> tuple[Inputs, Inputs, list[Reader]]:
        """The training and the held-out inputs of a split, and how to read new rows likewise."""
        present = fold.samples.present(fold.modalities)
        bank = fold.bank() if self.uses_bank else []
        kind = self.reads
        readings = (
            [fold.view(m, number).read(kind, self.top) for m in fold.modalities] if kind else []
        )
        whole = self._inputs(
            present, [], [e.member for e in bank], [e.oof for e in bank], fold.classes
        )
        sides = []
        for side, rows in enumerate(fold.split(number)):
            blocks = (spread(r[side], present[rows, m]) for m, r in enumerate(readings))  # type: ignore[arg-type]
            inputs = Inputs(
                present[rows], tuple(blocks), whole.votes[rows], whole.priors, whole.owners
            )
            sides.append(inputs.take(np.flatnonzero(inputs.present.any(axis=1))))
        return sides[0], sides[1], [reading.reader for reading in readings]

    def _inputs(
        self,
        present: Any,
        blocks: list[Floats],
        members: list[Member],
        votes: list[Floats],
        classes: int,
    ) -> Inputs:
        owners = np.array([self.modalities_.index(member.modality) for member in members], int)
        priors = np.array([member.prior for member in members]).reshape(-1, classes)
        table = np.empty((len(present), len(members), classes))
        for j, vote in enumerate(votes):
            table[:, j] = spread(vote, present[:, owners[j]], priors[j])
        whole = tuple(spread(block, present[:, m]) for m, block in enumerate(blocks))
        return Inputs(present, whole, table, priors, owners)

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
        return self._inputs(present, blocks, self.members_, votes, len(self.classes_))

    def probabilities(self, inputs: Inputs) -> Floats:
        if not self.learnt_:
            return np.tile(self.prior_, (len(inputs), 1))
        output = np.asarray(self.model_.infer(inputs), dtype=float)
        return self.calibration_(output) if self.calibration_ else output

    def predict_proba(self, X: Any, confounds: pd.DataFrame | None = None) -> Floats:
        """(samples, `classes_`), from whichever modalities each sample has."""
        inputs = self.inputs(Samples.of(X, confounds))
        return self.probabilities(inputs)

    def predict(self, X: Any, confounds: pd.DataFrame | None = None) -> Any:
        probabilities = self.predict_proba(X, confounds)
        return self.classes_[probabilities.argmax(axis=1)]

    def embeddings(self, X: Any, confounds: pd.DataFrame | None = None) -> dict[str, pd.DataFrame]:
        """A table for each space, indexed by sample. Empty where the method has no embedding."""
        samples = Samples.of(X, confounds)
        inputs, tables = self.inputs(samples), {}
        for name, values in self.model_.embed(inputs).items():
            table = pd.DataFrame(values, index=pd.Index(samples.ids, name="sample_id")).add_prefix(
                "z"
            )
            tables[name] = (
                table[samples.present([name])[:, 0]] if name in self.modalities_ else table
            )
        return tables


class LateFusion(Integrator):
    """Combines `Inputs.votes` into probabilities. It may set `weights_`, one a member."""

    reads = None
    uses_bank = True
    gives = "probabilities"


def _along(samples: Samples, values: Any, X: Any) -> Any:
    """Labels or groups in the order of the samples: by id where both sides have ids."""
    tables = X.values() if isinstance(X, Mapping) else [X]
    if isinstance(values, pd.Series) and all(isinstance(t, pd.DataFrame | Samples) for t in tables):
        ids = values.index.astype(str)
        if not np.array_equal(ids, samples.ids):
            if ids.has_duplicates or len(lacking := pd.Index(samples.ids).difference(ids)):
                detail = "repeats ids" if ids.has_duplicates else f"lacks {some(lacking)}"
                raise InputError(f"The Series {detail}. Index it like X, or pass an array.")
            values = values.set_axis(ids).loc[samples.ids]
    elif len({tuple(t.index) for t in tables if isinstance(t, pd.DataFrame)}) > 1:
        raise InputError(
            "The modalities differ in their rows. Pass labels as a Series indexed by id."
        )
    if len(values) != len(samples) or pd.isna(np.asarray(values)).any():
        raise InputError(f"Each of the {len(samples)} samples needs one label (and group).")
    return np.asarray(values)
