"""Signs of leakage that can be seen before any fitting. Each is one pass over the data."""

from collections import defaultdict
from collections.abc import Iterator
from hashlib import sha256

import numpy as np

from fusebench.arrays import Bools, Floats, Ints
from fusebench.data.cohort import Cohort, Target
from fusebench.data.limits import BLOCK
from fusebench.data.samples import Modality
from fusebench.errors import some


def audit(cohort: Cohort) -> Iterator[str]:
    samples = cohort.samples
    for name, modality in samples.modalities.items():
        for target in cohort.targets:
            if found := _disguised(modality, target):
                yield (
                    f"In {name!r}, {some(found)} all but gives {target.name!r} by itself: it may "
                    "be the label in disguise. If so, list it under the modality's `exclude`."
                )
        if twins := _duplicates(modality, cohort):
            yield (
                f"In {name!r}, different ids have duplicate rows: {some(twins)}. Copies in "
                "different folds inflate the scores: remove them, or tie them with `groups`."
            )
    for target in cohort.targets:
        if samples.confounds and (found := _disguised(samples.confounds, target)):
            yield (
                f"The confound {some(found)} all but gives {target.name!r} by itself, so removing "
                "it also removes the signal."
            )


def _disguised(modality: Modality, target: Target) -> list[str]:
    if target.kind != "classification":
        return []
    rows = np.flatnonzero(modality.present & (target.y >= 0))
    rows = rows[np.argsort(target.y[rows], kind="stable")]
    modality, y = modality.take(rows), target.y[rows]
    width, step = len(modality.features), max(1, BLOCK // max(1, len(y)))
    if len(np.unique(y)) < 2:
        return []
    found = np.concatenate(
        [_separate(modality.read(slice(at, at + step)), y, width) for at in range(0, width, step)]
    )
    for at, name in enumerate(modality.features if modality.levels else ()):
        if name in modality.levels:
            found[at] = _determines(modality.read(slice(at, at + 1))[:, 0], y)
    return list(modality.features[found])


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


def _duplicates(modality: Modality, cohort: Cohort) -> list[str]:
    alike = defaultdict(list)
    for sample in np.flatnonzero(modality.present):
        row = modality.take(np.array([sample])).read()
        # A few categories or counts agree by chance.
        fractions = {*row[0, :50][np.floor(row[0, :50]) < row[0, :50]]}
        if len(fractions) >= 4 or np.count_nonzero(np.abs(row) > 0) >= 30:
            alike[sha256(row.tobytes()).digest()].append(sample)
    units = cohort.samples.ids if cohort.groups is None else cohort.groups
    return [
        " = ".join(cohort.samples.ids[rows[:4]])
        for rows in alike.values()
        if len({*units[rows]}) > 1
    ]
