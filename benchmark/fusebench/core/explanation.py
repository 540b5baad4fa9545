"""A fitted integrator's attributions on held-out samples, in the original features."""

from functools import partial
from typing import Any

import numpy as np

from fusebench.arrays import Floats
from fusebench.core import attribution
from fusebench.core.inputs import Inputs
from fusebench.core.integrator import Integrator
from fusebench.core.pooling import centred, logits
from fusebench.core.preparation import Scaler
from fusebench.core.readers import Columns, Distances, Projection
from fusebench.data.samples import Samples


def explain(model: Integrator, samples: Samples) -> dict[str, Floats]:
    """For each modality, an attribution of the calibrated log-odds (see `attribution`).

    It is a mean over all `samples`, so a modality counts for nothing where it is absent.
    """
    inputs = model.inputs(samples)
    columns = {
        name: np.zeros((len(preparation.offset), 1 + inputs.classes), np.float32)
        for name, preparation in model.preparations_.items()
    }
    for member, weight in zip(model.members_, member_weights(model, inputs), strict=True):
        if weight > 1e-6:
            own = partial(member.explain, *model.prepared(samples, member.modality))
            columns[member.modality] += weight * samples.memo(("explained", member), own)
    if model.readers_:
        for name, direct in _through_blocks(model, samples, inputs).items():
            columns[name] += direct
    return {
        name: _by_feature(preparation.scaler, columns[name] * np.float32(share))
        for (name, preparation), share in zip(
            model.preparations_.items(), inputs.present.mean(axis=0), strict=True
        )
    }


def _by_feature(scaler: Scaler, columns: Floats) -> Floats:
    """A text feature has no direction. Its categories' contributions partly cancel, so they add in
    squares: a plain sum would rank it by its number of categories."""
    numeric = len(scaler.source) - len(scaler.categories)
    found = np.zeros((len(scaler.features), columns.shape[1]), np.float32)
    found[:, 0] = np.sqrt(np.bincount(scaler.source, columns[:, 0] ** 2, len(found)))
    found[scaler.source[:numeric]] = columns[:numeric]
    return found


def member_weights(model: Integrator, inputs: Inputs) -> Floats:
    """Each base model's part in the ensemble: the method's own weights, or else how far the
    log-odds move when the member is silenced, as a share of the member's own."""
    if hasattr(model, "weights_") and np.shape(model.weights_) == inputs.owners.shape:
        return np.asarray(model.weights_)
    whole, weights = logits(model.probabilities(inputs)), []
    for member, prior in enumerate(inputs.priors):
        votes = inputs.votes.copy()
        votes[:, member] = prior
        silenced = Inputs(inputs.present, inputs.blocks, votes, inputs.priors, inputs.owners)
        moved = np.abs(whole - logits(model.probabilities(silenced))).mean()
        weights.append(moved / max(np.abs(inputs.evidence[:, member]).mean(), 1e-9))
    return np.array(weights)


def _through_blocks(model: Integrator, samples: Samples, inputs: Inputs) -> dict[str, Floats]:
    """Integrated Gradients for a method that gives its `slopes`; else its best linear stand-in."""
    method: Any = model.model_
    slopes = method.slopes(inputs) if hasattr(method, "slopes") else None
    gain = model.calibration_.slope if model.calibration_ else 1.0
    found = {}
    for m, (name, reader) in enumerate(model.readers_.items()):
        z, rows = model.prepared(samples, name)
        if not len(z):
            continue
        assert not isinstance(reader, Distances)
        if slopes is None:
            found[name] = attribution.of_weights(
                z, reader.back(_linear_stand_in(model, inputs, m), rows)
            )
            continue
        own = gain * slopes[m][:, inputs.present[:, m]]
        if isinstance(reader, Columns):
            found[name] = np.zeros((z.shape[1], 1 + inputs.classes))
            found[name][reader.index] = attribution.summarise(
                z[:, reader.index], z[:, reader.index] * own
            )
        else:
            weights = (
                reader.weights
                if isinstance(reader, Projection)
                else reader.back(np.eye(own.shape[2]), rows)
            )
            found[name] = attribution.of_slopes(z, len(own), lambda c: own @ weights[c].T)  # noqa: B023
    return found


def _linear_stand_in(model: Integrator, inputs: Inputs, m: int) -> Floats:
    """(block columns, classes): the log-odds' mean slope along each column of block `m`.

    It nudges the held-out rows in random directions and regresses the changes on the nudges: exact
    for a linear method, at a cost that does not grow with the features behind the block.
    """
    rng = np.random.default_rng(0)
    width = inputs.blocks[m].shape[1]
    rows = np.resize(np.flatnonzero(inputs.present[:, m]), max(4 * width, 256))
    base = inputs.take(rows)
    nudges = (
        0.1
        * max(float(inputs.blocks[m].std()), 1e-3)
        * rng.standard_normal((len(rows), width), np.float32)
    )

    def moved(sign: int) -> Floats:
        blocks = tuple(b + sign * nudges if i == m else b for i, b in enumerate(base.blocks))
        nudged = Inputs(base.present, blocks, base.votes, base.priors, base.owners)
        return centred(np.log(model.probabilities(nudged) + 1e-300))

    return np.linalg.solve(nudges.T @ nudges, nudges.T @ (moved(1) - moved(-1)) / 2)
