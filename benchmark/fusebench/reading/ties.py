"""Rows that must stay in one fold: identical ones, and those of one subject in a modality."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd

from fusebench.arrays import Bools, Floats, Ints, Texts
from fusebench.data.cohort import Cohort
from fusebench.data.samples import Modality, Samples
from fusebench.errors import InputError, some
from fusebench.reading.sampling import evenly_spaced
from fusebench.study.schema import Study

SURPRISE = 12.0
"""In nats: how far a row must be from every other for its copy not to be luck."""


def tie_rows(
    study: Study,
    cohort: Cohort,
    subjects: Mapping[tuple[str, str], Ints],
    labelled: Bools,
    notes: list[str],
) -> Cohort:
    """The cohort with each set of related rows in one group, with the groups that they had.

    `subjects` has each sample's code, or -1, by modality and column.
    """
    samples = cohort.samples
    groups = samples.ids if cohort.groups is None else cohort.groups
    units = np.where(groups == "", samples.ids, groups)  # Only an unlabelled sample has none.

    def apart(sets: Iterable[Ints]) -> list[Ints]:
        return [rows for rows in sets if len({*units[rows]}) > 1]

    related = {}
    for name, modality in samples.modalities.items():
        sets = _beyond_luck(modality, apart(identical_rows(modality)))
        related[name, "identical rows"] = apart(_telling(study, samples, modality, sets))
    for (name, column), codes in subjects.items() if not study.independent else ():
        members = pd.Series(codes).groupby(codes).indices
        related[name, f"the same {column!r}"] = apart(members[c] for c in members if c >= 0)

    given = cohort.folds if cohort.held_out is None else cohort.held_out
    tied: list[Ints] = []
    for (name, what), sets in related.items():
        if given is not None and (split := [s for s in sets if len({*given[s[labelled[s]]]}) > 1]):
            column = study.protocol.fold_column or study.protocol.test_column or ""
            raise InputError(
                f"In {name!r}, different ids have {what}, and {column!r} puts them on both sides "
                f"of a split: {_named(samples, split)}. Keep each set together, or one of each."
            )
        if sets:
            notes.append(
                f"In {name!r}, different ids have {what}: {_named(samples, sets)}. "
                "Each set is kept in one fold, and counts as one group."
            )
        tied += sets
    if not tied:
        return cohort
    has_group = groups != ""
    has_group[np.concatenate(tied)] = True
    return replace(cohort, groups=np.where(has_group, _merged(units, tied), ""))


def _telling(study: Study, samples: Samples, modality: Modality, sets: list[Ints]) -> list[Ints]:
    """Of the sets that are identical in one modality, those that are one subject's.

    Whole samples that agree are. One assay alone can also agree because a gap was filled in.
    """
    copies = [part for rows in sets for part in _alike_in_all(samples, rows)]
    if study.groups or study.independent:
        return copies
    sets = [rows for rows in sets if len(rows) <= max(4, len(samples) / 10)]
    is_usual = sum(map(len, sets)) > len(samples) / 10
    return sets + copies if is_usual or len(modality.features) >= 20 else copies


def identical_rows(modality: Modality) -> list[Ints]:
    """Sets of samples with the same values throughout. Few rows are read in full."""
    present = np.flatnonzero(modality.present)
    outline = modality.read(evenly_spaced(len(modality.features), 64))
    hashes = pd.util.hash_pandas_object(pd.DataFrame(outline), index=False)
    alike = defaultdict(list)
    for sample in present[hashes.duplicated(keep=False)]:
        alike[_digest(modality, sample)].append(sample)
    return [np.array(rows) for rows in alike.values() if len(rows) > 1]


def _digest(modality: Modality, sample: int) -> bytes:
    return sha256(modality.take(np.array([sample])).read().tobytes()).digest()


def _beyond_luck(modality: Modality, sets: list[Ints]) -> list[Ints]:
    """Rows of a few categories, or of whole chromosome arms, agree by chance.

    Then other rows come close too, whereas a true copy is far from all the rest.
    """
    if not sets:
        return []
    present = np.flatnonzero(modality.present)
    others = present[evenly_spaced(len(present), 300)]
    columns = evenly_spaced(len(modality.features), 1_000)
    reference = modality.take(others).read(columns)

    def is_far(rows: Ints) -> bool:
        row = modality.take(rows[:1]).read(columns)
        return _is_far(row, reference[~np.isin(others, rows)])

    # Where there are many sets, fifty tell whether chance or copying is the rule.
    share = np.mean([is_far(sets[at]) for at in evenly_spaced(len(sets), 50)])
    if len(sets) > 5 and share < 0.5:
        return []
    return sets if len(sets) > 500 else [rows for rows in sets if is_far(rows)]


def _is_far(row: Floats, others: Floats) -> bool:
    """Each value counts by its rarity. `row` is (1, features), and `others` (rows, features)."""
    if not len(others):
        return False
    agree = (others == row) | np.isnan(row)
    rarity = -np.log((agree.sum(axis=0) + 0.5) / (len(others) + 0.5))
    # The genes of one copy-number segment share a measured value, which is then one coincidence.
    rarity[pd.Series(row[0]).duplicated() & (np.floor(row[0]) < row[0])] = 0
    nearest = (~agree @ rarity).min()
    return bool(nearest >= max(SURPRISE, 0.35 * rarity.sum()))


def _alike_in_all(samples: Samples, rows: Ints) -> list[Ints]:
    """The subsets of `rows` that agree in every modality that all of `rows` have."""
    shared = [own for own in samples.modalities.values() if own.take(rows).present.all()]
    alike = defaultdict(list)
    for sample in rows:
        alike[tuple(_digest(modality, sample) for modality in shared)].append(sample)
    return [np.array(part) for part in alike.values() if len(part) > 1]


def _merged(units: Texts, sets: list[Ints]) -> Texts:
    """Units that share a set become one, under the first of their names."""
    from scipy.sparse import coo_array  # Slow to import, and rarely needed.
    from scipy.sparse.csgraph import connected_components

    codes, names = pd.factorize(units, sort=True)
    starts = np.concatenate([codes[rows[:-1]] for rows in sets])
    ends = np.concatenate([codes[rows[1:]] for rows in sets])
    links = coo_array((np.ones(len(starts)), (starts, ends)), shape=(len(names), len(names)))
    component = connected_components(links, directed=False)[1]
    first = np.unique(component, return_index=True)[1]
    return np.asarray(names, object)[first[component[codes]]]


def _named(samples: Samples, sets: list[Ints]) -> str:
    return some(dict.fromkeys(" = ".join(samples.ids[rows[:4]]) for rows in sets))
