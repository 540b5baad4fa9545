"""Whether samples that share a value are alike enough to be one subject's."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fusebench.arrays import Floats, Ints
from fusebench.data.cohort import Cohort, Target
from fusebench.data.samples import Modality
from fusebench.reading.sampling import evenly_spaced

LEAST_SETS = 8
"""A column with fewer repeated values than this is a site or an arm, unless its name says not."""
MOST_VISITS = 8
"""Sets of more rows than this, on average, may well be batches."""
CONTROLS = 5
"""The unrelated rows that each pair's distance is ranked among."""


@dataclass(frozen=True, eq=False)
class Repeats:
    """A column of the sample table, or a part of its ids, in which samples share values."""

    name: str
    codes: Ints
    """For each sample, a code for its value, or -1 where it has none."""
    pairs: Ints
    """(pairs, 2): samples that share a value and are not in one group."""
    is_subject: bool
    """Whether the column is named like a subject's id."""
    numbers: Floats | None = None
    """For each sample its value, or NaN, if the column holds numbers."""

    @property
    def values(self) -> int:
        return int(self.codes.max()) + 1

    @property
    def samples(self) -> int:
        return int((self.codes >= 0).sum())

    @property
    def is_fine(self) -> bool:
        """Whether it makes many small sets, as subjects do and batches seldom."""
        sizes = np.bincount(self.codes[self.codes >= 0])
        sizes = sizes[sizes > 1]
        return len(sizes) >= 1.5 * LEAST_SETS and bool(sizes.mean() <= MOST_VISITS)


def most_alike(candidates: list[Repeats], cohort: Cohort) -> Repeats | None:
    """The one whose sets are most alike in features, among those that are evidently subjects."""
    # A table of whole-number measurements has ties by chance in column after column.
    tied_numbers = sum(own.is_fine and own.numbers is not None for own in candidates)
    strengths = []
    for column in candidates:
        could_be_visits = column.is_fine and (column.numbers is None or tied_numbers <= 10)
        found = (_likeness(column, cohort, target, could_be_visits) for target in cohort.targets)
        strengths.append(max(found))
    return candidates[int(np.argmax(strengths))] if any(strengths) else None


def _likeness(column: Repeats, cohort: Cohort, target: Target, could_be_visits: bool) -> float:
    """How alike its pairs are in some modality, up to 1; or 0 if that is no evidence of subjects.

    The less they agree in the label, the more is asked of the features. A quantity may change
    freely from visit to visit. Pairs whose classes differ are a matched design, which inflates no
    score.
    """
    agree = _labels_agree(column.pairs, target, 0.6)
    partly = target.kind == "regression" or _labels_agree(column.pairs, target, 0.25)
    if not agree and not (partly and could_be_visits):
        return 0.0
    strongest = 0.0
    for modality in cohort.samples.modalities.values():
        likeness = _feature_likeness(column, modality, target)
        if agree:
            is_evident = likeness >= 0.65
        else:
            is_evident = likeness >= 0.7 and not _is_measurement(column, modality, target, likeness)
        if is_evident:
            strongest = max(strongest, likeness)
    return strongest


def _is_measurement(column: Repeats, modality: Modality, target: Target, likeness: float) -> bool:
    """Rows of 71 and 72 kg are nearly as alike as two of 71 kg. Patients 71 and 72 are not."""
    if column.numbers is None:
        return False
    if len(modality.features) < 10 and column.name in modality.features:
        return True  # It makes its own rows alike.
    filled = np.flatnonzero(column.codes >= 0)
    in_order = filled[np.unique(column.numbers[filled], return_index=True)[1]]
    neighbours = replace(column, pairs=np.column_stack([in_order[:-1], in_order[1:]]))
    return _share_nearer(neighbours, modality, target)[0] - 0.5 > 0.6 * (likeness - 0.5)


def _ranks(target: Target) -> Floats:
    values = target.y["time"] if target.kind == "survival" else target.y
    return pd.Series(values).where(target.known).rank().to_numpy()


def _labels_agree(pairs: Ints, target: Target, least: float) -> bool:
    """By Cohen's kappa for classes, and else by the intraclass correlation of ranks."""
    pairs = pairs[target.known[pairs].all(axis=1)]
    if len(pairs) < LEAST_SETS:
        return False
    if target.kind == "classification":
        shares = np.bincount(target.y[target.known]) / target.known.sum()
        observed = np.mean(target.y[pairs[:, 0]] != target.y[pairs[:, 1]])
        by_chance = 1 - shares @ shares
    else:
        ranks = _ranks(target)
        observed = np.mean((ranks[pairs[:, 0]] - ranks[pairs[:, 1]]) ** 2)
        by_chance = 2 * np.nanvar(ranks)
    return bool(by_chance and 1 - observed / by_chance >= max(least, 3 / np.sqrt(len(pairs))))


def _feature_likeness(column: Repeats, modality: Modality, target: Target) -> float:
    """From 0.5 to 1, or 0 unless it is well beyond chance."""
    share, pairs = _share_nearer(column, modality, target)
    standard_error = 0.37 / np.sqrt(max(pairs, 1))  # Of a rank among a few controls.
    return share if share >= 0.5 + 3.5 * standard_error else 0.0


def _share_nearer(column: Repeats, modality: Modality, target: Target) -> tuple[float, int]:
    """How often a row is nearer its partner than an unrelated row, and in how many pairs.

    The unrelated rows have like labels, so that a column that merely follows the label scores 0.5.
    """
    usable = modality.present & target.known
    pairs = column.pairs[usable[column.pairs].all(axis=1)]
    pairs = pairs[evenly_spaced(len(pairs), 300)]
    if len(pairs) < LEAST_SETS:
        return 0.5, 0
    controls = _controls(pairs[:, 1], np.flatnonzero(usable), _ranks(target))
    needed, position = np.unique(np.column_stack([pairs, controls]), return_inverse=True)
    features = modality.take(needed).read(evenly_spaced(len(modality.features), 1_000))
    ranked = pd.DataFrame(features).rank(pct=True).fillna(0.5).to_numpy(np.float32)
    own, *others = position.reshape(len(pairs), -1).T
    partner, *unrelated = (((ranked[own] - ranked[other]) ** 2).sum(axis=1) for other in others)
    counted = column.codes[controls] != column.codes[pairs[:, :1]]
    if not counted.any():
        return 0.5, 0
    wins = (np.sign(np.transpose(unrelated) - partner[:, None]) + 1) / 2
    return float(wins[counted].mean()), int(counted.any(axis=1).sum())


def _controls(samples: Ints, among: Ints, ranks: Floats) -> Ints:
    """(samples, `CONTROLS`): for each, others that stand beside it in the order of the labels."""
    rng = np.random.default_rng(0)
    order = among[np.lexsort((rng.random(len(among)), ranks[among]))]
    place = np.empty(len(ranks), int)
    place[order] = np.arange(len(order))
    steps = rng.integers(1, 13, (len(samples), CONTROLS)) * rng.choice([-1, 1], CONTROLS)
    return order[np.clip(place[samples, None] + steps, 0, len(order) - 1)]
