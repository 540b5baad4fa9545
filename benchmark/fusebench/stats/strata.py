"""Which samples are comparable: those alike in fold, available modalities and confounds.

A pair from different strata could be ordered rightly by a fold's own intercept, by which assays
were run, or by a site. None of that is a gain from combining the modalities.
"""

import numpy as np

from fusebench.arrays import Bools, Floats, Ints

BIN_SIZE = 13
"""Smaller bins hold few pairs, and lose more power than they remove confounding."""
MOST_BINS = 20
FEW_VALUES = 5
"""Up to this many sites, or other categories, are each a stratum."""
FEW_SAMPLES = 3
"""An availability pattern is rare where a fold has no more samples of it than this."""
RARE_SHARE = 1 / 3
"""Rare patterns are pooled where they hold more than this share of the samples."""


def pattern_codes(present: Bools) -> Ints:
    """A code for each sample's set of modalities, from (samples, modalities)."""
    return np.unique(np.packbits(present, axis=1), axis=0, return_inverse=True)[1].ravel()


def rare_patterns(folds: Ints, patterns: Ints) -> Bools:
    """(repeats, samples): whose pattern is too rare for a stratum. Nobody's, unless many are."""
    rare = np.zeros(folds.shape, bool)
    for repeat, own in enumerate(folds):
        cell = _crossed(own, patterns)
        rare[repeat] = (np.bincount(cell)[cell] <= FEW_SAMPLES) & (own >= 0)
    varied = len(np.unique(patterns)) > 1
    return rare if varied and rare.sum() > RARE_SHARE * (folds >= 0).sum() else np.zeros_like(rare)


def strata(
    folds: Ints,
    patterns: Ints,
    width: int,
    confounded: Floats | None = None,
    foreseen: Floats | None = None,
) -> Ints:
    """(repeats, samples, width), from (repeats, samples) `folds` and (samples,) `patterns`.

    `confounded` holds the held-out predictions from the confounds alone: all that a model could
    gain by recovering them, cut into quantiles as a propensity score is. `foreseen` holds those
    from the pattern alone. Samples of rare patterns are pooled, and cut by it in the same way.
    """
    rare = np.zeros(folds.shape, bool) if foreseen is None else rare_patterns(folds, patterns)
    layers = np.empty((*folds.shape, width), int)
    for repeat, k in np.ndindex(len(folds), width):
        cells = _crossed(folds[repeat], np.where(rare[repeat], -1, patterns))
        if foreseen is not None:
            size = BIN_SIZE if confounded is None else 2 * BIN_SIZE
            cells = _cut(cells, np.where(rare[repeat], foreseen[repeat, :, k], 0), size)
        if confounded is not None:
            cells = _cut(cells, confounded[repeat, :, k], BIN_SIZE)
        layers[repeat, :, k] = cells
    return layers


def _crossed(first: Ints, second: Ints) -> Ints:
    """Codes from 0 for the combinations of two codes from -1."""
    return np.unique(first * (second.max() + 2) + second, return_inverse=True)[1]


def _cut(cells: Ints, scores: Floats, size: int) -> Ints:
    """Each cell divided by quantiles of `scores` into bins of about `size` samples."""
    bins = np.zeros(len(cells), int)
    for cell in np.unique(cells[~np.isnan(scores)]):
        # Single precision makes equal what differs by rounding, in whatever units.
        own = scores[cells == cell].astype(np.float32)
        count = np.clip(len(own) // size, 2, MOST_BINS)
        values, index = np.unique(own, return_inverse=True)
        if len(values) > min(max(FEW_VALUES, count), len(own) / 2):
            index = np.searchsorted(np.quantile(own, np.arange(1, count) / count), own)
        bins[cells == cell] = index
    return _crossed(cells, bins)
