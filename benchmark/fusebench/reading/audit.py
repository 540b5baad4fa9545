"""Signs of leakage that can be seen before any fitting. Each is one pass over the data."""

from collections.abc import Iterator

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.cohort import Cohort, Target
from fusebench.data.limits import BLOCK
from fusebench.data.samples import Modality
from fusebench.errors import some
from fusebench.reading.sampling import evenly_spaced


def audit(cohort: Cohort) -> Iterator[str]:
    samples = cohort.samples
    for name, modality in samples.modalities.items():
        for target in cohort.targets:
            if found := _disguised(modality, target):
                yield (
                    f"In {name!r}, {some(found)} all but gives {target.name!r} by itself: it may "
                    "be the label in disguise. If so, list it under the modality's `exclude`."
                )
    for target in cohort.targets:
        if samples.confounds and (found := _disguised(samples.confounds, target)):
            yield (
                f"The confound {some(found)} all but gives {target.name!r} by itself, so removing "
                "it also removes the signal."
            )


def _disguised(modality: Modality, target: Target) -> list[str]:
    rows = np.flatnonzero(modality.present & target.known)
    y = target.y[rows]
    if target.kind == "classification":
        found = _giving_classes(modality, rows, y)
    elif target.kind == "regression":
        found = _giving_quantity(modality, rows, y)
    else:
        found = _giving_classes(modality, rows, y["event"].astype(int))
        found |= _giving_quantity(modality, rows, y["time"])
    return list(modality.features[found])


def _blocks(modality: Modality, rows: Ints) -> Iterator[Floats]:
    """(rows, some features) at a time."""
    own, step = modality.take(rows), max(1, BLOCK // max(1, len(rows)))
    return (own.read(slice(at, at + step)) for at in range(0, len(own.features), step))


def _giving_classes(modality: Modality, rows: Ints, y: Ints) -> Bools:
    width = len(modality.features)
    if len(np.unique(y)) < 2:
        return np.zeros(width, bool)
    order = np.argsort(y, kind="stable")
    rows, y = rows[order], y[order]
    found = np.concatenate([_separate(block, y, width) for block in _blocks(modality, rows)])
    for at, name in enumerate(modality.features if modality.levels else ()):
        if name in modality.levels:
            found[at] = _determines(modality.take(rows).read(slice(at, at + 1))[:, 0], y)
    return found


def _giving_quantity(modality: Modality, rows: Ints, y: Floats) -> Bools:
    """Which features explain 95% of the variance of `y`, in at least 20 samples."""
    part = evenly_spaced(len(rows), 200)
    found = []
    for block in _blocks(modality, rows[part]):
        seen = ~np.isnan(block)
        sizes = np.maximum(seen.sum(axis=0), 1)
        x, label = _centred(block, seen, sizes), _centred(y[part, None], seen, sizes)
        spread = (x * x).sum(axis=0) * (label * label).sum(axis=0)
        found.append((sizes >= 20) & ((x * label).sum(axis=0) ** 2 > 0.95 * spread))
    return np.concatenate(found)


def _centred(values: Floats, seen: Bools, sizes: Ints) -> Floats:
    """Each column about its mean over the cells that are `seen`, and zero elsewhere."""
    values = np.where(seen, values.astype(float), 0)
    return np.where(seen, values - values.sum(axis=0) / sizes, 0)


def _separate(x: Floats, y: Ints, tried: int) -> Bools:
    """Which columns split the classes of the sorted `y`, beyond luck among `tried` features.

    Either the classes' ranges do not overlap, or the classes explain 90% of the variance.
    """
    parts = np.split(x, np.flatnonzero(np.diff(y)) + 1)
    low = np.array([np.fmin.reduce(part) for part in parts])
    high = np.array([np.fmax.reduce(part) for part in parts])
    apart = (np.sort(low, axis=0)[1:] > np.sort(high, axis=0)[:-1]).all(axis=0)

    sizes = np.array([len(part) - np.isnan(part).sum(axis=0) for part in parts])
    with np.errstate(all="ignore"):  # Empty and constant columns give NaN, which compares false.
        shifted = [np.fmax(part - least, 0) for part, least in zip(parts, low, strict=True)]
        sums = np.array([part.sum(axis=0) for part in shifted], float)
        squares = np.array([np.einsum("ij,ij->j", part, part) for part in shifted], float)
        within = (squares - sums**2 / sizes).sum(axis=0)
        means = low + sums / sizes
        centre = (sizes * means).sum(axis=0) / sizes.sum(axis=0)
        explained = (sizes * (means - centre) ** 2).sum(axis=0) > 9 * within + 1e-12 * centre**2

    log_factorial = np.log(np.arange(len(y) + len(parts) + 1).clip(1)).cumsum()
    orders = log_factorial[sizes.sum(axis=0)] - log_factorial[sizes].sum(axis=0)
    return (apart | explained) & (log_factorial[len(parts)] - orders < np.log(0.01 / tried))


def _determines(codes: Floats, y: Ints) -> bool:
    """Whether knowing the category removes 95% of the errors of guessing the commonest class."""
    seen = ~np.isnan(codes)
    if not seen.any():
        return False
    counts = np.zeros((int(codes[seen].max()) + 1, y.max() + 1), int)
    np.add.at(counts, (codes[seen].astype(int), y[seen]), 1)
    errors, blind = seen.sum() - counts.max(axis=1).sum(), seen.sum() - counts.sum(axis=0).max()
    return bool(errors < 0.05 * blind and seen.sum() >= max(10, 4 * len(counts)))
