"""Fit an integrator to a fold: tune it on the inner splits, calibrate it, and refit it."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fusebench.arrays import Floats, Ints, Labels
from fusebench.core.fitted import FittedIntegrator, space_name
from fusebench.core.fold import Fold
from fusebench.core.guides import guided
from fusebench.core.inputs import Inputs
from fusebench.core.readers import Distances, Projection, Reader
from fusebench.core.seeds import derive
from fusebench.core.table import TableLayout
from fusebench.core.tuning import Candidate, Search, tune

if TYPE_CHECKING:
    from fusebench.core.integrator import Integrator


class Needs(NamedTuple):
    """What a method asks to be shown."""

    reads: str | None
    top: int | None
    votes: bool
    unlabelled: bool
    guided: bool

    @classmethod
    def of(cls, method: Integrator) -> Needs:
        return cls(
            method.reads,
            method.top,
            method.uses_bank,
            method.uses_unlabelled,
            method.wants_guides(),
        )


class Shown(NamedTuple):
    """Both sides of a split, and how to read new rows likewise."""

    train: Inputs
    train_y: Labels
    held: Inputs
    held_y: Labels
    readers: dict[str, Reader]


class Training(NamedTuple):
    model: FittedIntegrator
    oof: Floats
    """(the fold's samples, width): inner predictions, NaN for a sample with no modality in use."""


def fit_integrator(template: Integrator, fold: Fold) -> Training:
    """`template` is left as it is."""
    template.validate()
    template = template.unfitted().having(
        seed=derive(fold.seed, template.seed),
        modalities_=tuple(map(space_name, fold.modalities)),
    )
    best, search = _tune(template, fold)
    method = template.having(**best.params)
    method.recall(best.models)
    shown = show(fold, None, Needs.of(method))
    # A baseline's modality may have been run at the held-out site alone.
    learnt = fold.outcome.can_learn(shown.train_y)
    if learnt:
        method.learn(shown.train, shown.train_y)
    readers = dict(shown.readers) if learnt else {}
    for name, weights in zip(fold.modalities, method.entry_ or (), strict=False):
        reader = readers[name]
        assert not isinstance(reader, Distances)
        readers[name] = Projection(reader.back(weights, fold.prepared(name).values))

    members = [fit.member for fit in fold.bank()] if method.uses_bank else []
    users = [*readers.items(), *((member.modality, member.reader) for member in members)]
    model = FittedIntegrator(
        method=method,
        outcome=fold.outcome,
        preparations={name: fold.prepared(name).preparation for name in fold.modalities},
        readers=readers,
        members=members,
        rows={name: fold.prepared(name).values for name, reader in users if reader.needs_rows},
        calibration=best.calibration,
        prior=fold.outcome.prior(fold.y),
        learnt=learnt,
        search=search,
        confounds=fold.confound_basis() if _sees_confounds(method, fold) else None,
        layout=TableLayout.of(fold.samples, fold.modalities) if method.reads == "table" else None,
    )
    oof = np.full((len(fold.y), fold.outcome.width), np.nan)
    oof[np.concatenate([fold.usable(held) for _, held in fold.inner])] = best.predictions
    return Training(model, oof)


def _sees_confounds(method: Integrator, fold: Fold) -> bool:
    """Late fusion cannot recover them: its members' votes are free of them already."""
    return bool(fold.confounds) and method.reads is not None


def _tune(template: Integrator, fold: Fold) -> tuple[Candidate[Integrator], Search]:
    outcome, validation = fold.outcome, fold.validation()
    if not _sees_confounds(template, fold):
        validation = replace(validation, bases=None, calibrate=template.gives == "scores")
    show_split = lru_cache(len(fold.inner))(show)

    def attempt(method: Integrator, number: int) -> Floats:
        train, y, held, held_y, _ = show_split(fold, number, Needs.of(method))
        if not len(held) or not outcome.can_learn(y):
            priors = np.tile(outcome.prior(y), (len(held), 1))
            return outcome.scores(priors) if validation.calibrate else priors
        method.rehearse(train, y, held, held_y)
        output = np.asarray(method.infer(held.through(method.entry_)))
        return method.as_scores(output, outcome) if validation.calibrate else output

    return tune(template, attempt, validation)


def show(fold: Fold, number: int | None, needs: Needs) -> Shown:
    """Inner split `number`, or with `None` all rows for training, as a method sees it."""
    present, bank = fold.samples.present(fold.modalities), fold.bank() if needs.votes else []
    data = {}
    if needs.reads in ("components", "features"):
        data = {m: fold.view(m, number).read(needs.reads, needs.top) for m in fold.modalities}  # type: ignore[arg-type]
    if needs.guided:
        data = {name: guided(fold, name, number, own) for name, own in data.items()}
    readers = {name: own.reader for name, own in data.items()}
    features = tuple(r.names(fold.prepared(m).preparation.scaler) for m, r in readers.items())
    layout = TableLayout.of(fold.samples, fold.modalities) if needs.reads == "table" else None

    def side(rows: Ints, blocks: list[Floats]) -> Inputs:
        return Inputs.assemble(
            fold.outcome,
            fold.modalities,
            present[rows],
            blocks,
            [fit.member for fit in bank],
            [fit.oof[fold.positions(fit.member.modality, rows)] for fit in bank],
            features=features,
            table=layout(fold.samples[rows]) if layout else None,
            offsets=fold.response(rows, number).offsets if needs.reads else None,
        )

    train, held = map(fold.usable, fold.split(number))
    training = side(train, [own.train for own in data.values()])
    if needs.unlabelled:
        unlabelled = _unlabelled(fold, number, readers, layout)
        training = replace(
            training, unlabelled=unlabelled and replace(unlabelled, features=features)
        )
    validation = side(held, [own.held for own in data.values()])
    return Shown(training, fold.y[train], validation, fold.y[held], readers)


def _unlabelled(
    fold: Fold, number: int | None, readers: dict[str, Reader], layout: TableLayout | None
) -> Inputs | None:
    if (new := fold.unlabelled) is None:
        return None
    blocks = [
        fold.view(name, number).read_new(new.prepared(fold.prepared(name).preparation), reader)
        for name, reader in readers.items()
    ]
    present = new.samples.present(fold.modalities)
    table = layout(new.samples) if layout else None
    inputs = Inputs.assemble(fold.outcome, fold.modalities, present, blocks, [], [], table=table)
    return inputs.take(np.flatnonzero(present.any(axis=1))) if present.any() else None
