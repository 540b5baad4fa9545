"""What a fitted integrator's scores rest on, in the original features."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fusebench.arrays import Floats, Ints
from fusebench.core import attribution
from fusebench.core.attribution import Contributions
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.guides import Guided
from fusebench.core.inputs import Inputs
from fusebench.core.new_rows import NewRows
from fusebench.core.preparation import Scaler
from fusebench.core.readers import Columns, Distances, Linear, Projection


class Route(NamedTuple):
    """One route from a modality to the scores: a base model, or the method's own block."""

    modality: str
    weight: float
    scored: Ints
    """The columns of the scores to which it contributes."""
    contributions: Contributions


def can_explain(model: FittedIntegrator) -> bool:
    """A method that prepares the table itself is a black box."""
    return model.layout is None


def explain(model: FittedIntegrator, new: NewRows) -> dict[str, Floats]:
    """For each modality, a (features, 1 + width) summary for the calibrated scores.

    It is a mean over all the samples, so a modality counts for nothing where it is absent.
    """
    columns = {
        name: np.zeros((len(preparation.offset), 1 + model.outcome.width), np.float32)
        for name, preparation in model.preparations.items()
    }
    for part in _parts(model, new):
        cells = np.ix_(part.contributions.index, np.r_[0, part.scored + 1])
        columns[part.modality][cells] += part.weight * part.contributions.summary
    shares = new.samples.present(model.modalities).mean(axis=0, dtype=np.float32)
    return {
        name: _by_feature(preparation.scaler, columns[name] * share)
        for (name, preparation), share in zip(model.preparations.items(), shares, strict=True)
    }


def contributions(model: FittedIntegrator, new: NewRows) -> dict[str, Floats]:
    """For each modality, (samples, features, width): what each feature adds to the calibrated
    scores of each sample. It is zero where the sample lacks the modality."""
    width, found = model.outcome.width, {}
    parts = list(_parts(model, new))
    for name, preparation in model.preparations.items():
        rows, source = new.samples.present([name])[:, 0], preparation.scaler.source
        # With the samples on the last axis, a feature's values are added as one block.
        columns = np.zeros((len(source), width, rows.sum()), np.float32)
        for part in parts:
            if part.modality == name:
                cells = np.ix_(part.contributions.index, part.scored)
                columns[cells] += part.weight * part.contributions.values().transpose(2, 0, 1)
        numeric = len(source) - len(preparation.scaler.categories)
        features = np.zeros((len(preparation.scaler.features), *columns.shape[1:]), np.float32)
        features[source[:numeric]] = columns[:numeric]
        np.add.at(features, source[numeric:], columns[numeric:])
        found[name] = np.zeros((len(new), len(features), width), np.float32)
        found[name][rows] = features.transpose(2, 0, 1)
    return found


def _by_feature(scaler: Scaler, columns: Floats) -> Floats:
    """A text feature has no direction. Its categories' contributions partly cancel, so they add in
    squares: a plain sum would rank it by its number of categories."""
    numeric = len(scaler.source) - len(scaler.categories)
    found = np.zeros((len(scaler.features), columns.shape[1]), np.float32)
    found[:, 0] = np.sqrt(np.bincount(scaler.source, columns[:, 0] ** 2, len(found)))
    found[scaler.source[:numeric]] = columns[:numeric]
    return found


def _parts(model: FittedIntegrator, new: NewRows) -> Iterator[Route]:
    if not model.learnt:
        return
    inputs = model.inputs(new)
    weights = member_weights(model, inputs) * inputs.voted.any(axis=0)
    for member, weight in zip(model.members, weights, strict=True):
        if weight > 1e-6 and member.model:
            name = member.modality
            own = new.contributions(member, model.preparations[name], model.training_rows(name))
            yield Route(name, weight * member.calibration.slope, member.seen, own)
    if model.readers:
        for name, own in _through_blocks(model, new, inputs):
            yield Route(name, 1.0, np.arange(model.outcome.width), own)


def member_weights(model: FittedIntegrator, inputs: Inputs) -> Floats:
    """Each base model's part in the ensemble: the method's own weights, or else how far the
    scores move when the member is silenced, as a share of the member's own evidence."""
    declared = getattr(model.method, "weights_", ())
    if not model.members:
        return np.zeros(0)
    if np.shape(declared) == inputs.owners.shape:
        return np.asarray(declared)
    whole, weights = model.scores(inputs), []
    for member, prior in enumerate(inputs.priors):
        votes = inputs.votes.copy()
        votes[:, member] = prior
        moved = np.abs(whole - model.scores(replace(inputs, votes=votes))).mean()
        weights.append(moved / max(np.abs(inputs.evidence[:, member]).mean(), 1e-9))
    return np.array(weights)


def _through_blocks(
    model: FittedIntegrator, new: NewRows, inputs: Inputs
) -> Iterator[tuple[str, Contributions]]:
    """Integrated Gradients for a method that gives its `slopes`; else its best linear stand-in."""
    method: Any = model.method
    slopes = method.slopes(inputs) if hasattr(method, "slopes") else None
    gain = model.calibration.slope if model.calibration else 1.0
    for m, name in enumerate(model.readers):
        reader: Linear | Guided | Distances = model.readers[name]
        z, rows = new.prepared(model.preparations[name]), model.training_rows(name)
        if not len(z):
            continue
        assert not isinstance(reader, Distances)
        if slopes is None:
            weights = reader.back(_linear_stand_in(model, inputs, m), rows)
            yield name, attribution.of_weights(z, weights)
            continue
        own = gain * slopes[m][:, inputs.present[:, m]]
        if isinstance(reader, Guided):
            yield name, _through_map(z, own[:, :, reader.kept :], reader.weights)
            own = own[:, :, : reader.kept]
            reader = reader.base
        if isinstance(reader, Columns):
            yield name, attribution.of_values(z, reader.index, z[:, reader.index] * own)
        elif isinstance(reader, Projection):
            yield name, _through_map(z, own, reader.weights[:, : own.shape[2]])
        else:
            yield (
                name,
                _through_map(z, own, reader.back(np.eye(reader.mix.shape[1], own.shape[2]), rows)),
            )


def _through_map(z: Floats, slopes: Floats, weights: Floats) -> Contributions:
    """`slopes` are (width, rows, block columns), for the block `z @ weights`."""
    slopes = attribution.among_classes(slopes)
    return attribution.of_slopes(z, len(slopes), lambda columns: slopes @ weights[columns].T)


def _linear_stand_in(model: FittedIntegrator, inputs: Inputs, m: int) -> Floats:
    """(block columns, width): the scores' mean slope along each column of block `m`.

    It nudges the held-out rows in random directions and regresses the changes on the nudges: exact
    for a linear method, at a cost that does not grow with the features behind the block.
    """
    rng = np.random.default_rng(0)
    width = inputs.blocks[m].shape[1]
    rows = np.resize(np.flatnonzero(inputs.present[:, m]), max(4 * width, 256))
    base = inputs.take(rows)
    size = 0.1 * max(float(inputs.blocks[m].std()), 1e-3)
    nudges = size * rng.standard_normal((len(rows), width), np.float32)

    def moved(sign: int) -> Floats:
        blocks = list(base.blocks)
        blocks[m] = blocks[m] + sign * nudges
        return model.scores(replace(base, blocks=tuple(blocks)))

    return np.linalg.solve(nudges.T @ nudges, nudges.T @ (moved(1) - moved(-1)) / 2)
