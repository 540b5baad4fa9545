"""The fewest modalities that predict about as well as all of them, judged on inner splits."""

from collections.abc import Callable, Iterable, Iterator
from itertools import combinations

import numpy as np

from fusebench.arrays import Ints
from fusebench.core.fold import Fold
from fusebench.core.splits import patterns
from fusebench.core.training import Training

ALL_SUBSETS = 4
"""With up to this many modalities, every subset is tried."""
GREEDY = 8
"""With up to this many, the subset is grown by the best addition. With more, modalities are added
in the order of their own scores, so that the fits grow no faster than the modalities."""


def smallest_subset(fit: Callable[[Fold], Training], fold: Fold, margin: float) -> Training:
    """The best of the smallest sets whose inner score is within `margin` of the whole set's."""
    outcome, everything = fold.outcome, fold.modalities
    scorer = outcome.scorer.independent(fold.y, outcome.width, _common_patterns(fold))

    def attempt(names: Iterable[str]) -> tuple[float, Training]:
        model, oof = training = fit(fold.only(sorted(names)))
        # A sample left with no modality gets the prior: that is the price of dropping an assay.
        return scorer.score(np.where(np.isnan(oof), model.prior, oof)[None]).value, training

    def best_of_each_size() -> Iterator[tuple[float, Training]]:
        if len(everything) > GREEDY:
            order = sorted(everything, key=lambda name: -attempt([name])[0])
            for size in np.unique(np.geomspace(1, len(order) - 1, 12).round().astype(int)):
                yield attempt(order[:size])
            return
        kept: tuple[str, ...] = ()
        for size in range(1, len(everything)):
            sets: Iterable[tuple[str, ...]] = combinations(everything, size)
            if len(everything) > ALL_SUBSETS:
                sets = [(*kept, name) for name in everything if name not in kept]
            yield (best := max(map(attempt, sets), key=lambda pair: pair[0]))
            kept = best[1].model.modalities

    goal, whole = attempt(everything)
    return next((own for score, own in best_of_each_size() if score >= goal - margin), whole)


def _common_patterns(fold: Fold) -> Ints:
    """A code for each sample's set of modalities. Sets too rare to hold pairs share one."""
    codes = patterns(fold.samples.present())
    return np.where(np.bincount(codes)[codes] < 5, codes.max() + 1, codes)
