"""What becomes of new samples that are unlike the training ones: `--shifted`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np

from fusebench.arrays import Bools
from fusebench.core.fitted import FittedIntegrator
from fusebench.core.preparation import Preparation, confounds_of
from fusebench.data.samples import Samples
from fusebench.errors import InputError, some, suggest
from fusebench.model.drift import FEW, Shift, judge, leading_importance, unusual_rows
from fusebench.model.profile import Cells, Profile, Profiles, categories_of
from fusebench.model.restandardising import restandardised

Shifted = Literal["refuse", "restandardise", "accept"]

NEGLIGIBLE = 0.02
"""A modality with less than this share of its samples' predictions cannot spoil them."""
SAME_COHORT = (
    "These samples are as many as the training samples and have the same means. If they are the "
    "same, their predictions are optimistic."
)
ACCEPT = "`--shifted accept` (`shifted=` in Python) predicts all the same."


@dataclass(frozen=True, eq=False)
class Admitted:
    samples: Samples
    """As they are to be predicted."""
    shifts: dict[str, Shift]
    """For each modality, as it was given."""
    restandardised: list[str]
    unusual: Bools
    """(samples,): the rows that are still unlike the training rows."""
    notes: list[str]
    overlap: str = ""
    """A sentence, where they seem to include training samples."""


def admit(
    model: FittedIntegrator,
    profiles: Profiles,
    samples: Samples,
    shifted: Shifted,
    negligible: float = NEGLIGIBLE,
) -> Admitted:
    """Raises `InputError` for a shifted modality that `shifted` neither mends nor accepts."""
    if shifted not in get_args(Shifted):
        raise InputError(f"`shifted` cannot be {shifted!r}. {suggest(shifted, get_args(Shifted))}")
    shares = _shares(profiles, samples)
    leading = leading_importance({name: profiles.modalities[name] for name in shares})
    modalities, unusual = dict(samples.modalities), np.zeros(len(samples), bool)
    shifts, mended, faults, notes = {}, [], [], []
    overlap = ""
    for name, share in shares.items():
        profile, preparation = profiles.modalities[name], model.preparations[name]
        cells = Cells.of(modalities[name], preparation.scaler, profile.features)
        shift = shifts[name] = judge(profile, cells, leading)
        if _is_training_cohort(profile, cells):
            overlap = SAME_COHORT
        if share >= negligible and shift.shifted:
            if shifted == "restandardise" and shift.samples >= FEW and not shift.empty:
                modalities[name] = restandardised(modalities[name], preparation.scaler)
                cells = Cells.of(modalities[name], preparation.scaler, profile.features)
                mended.append(name)
                notes.append(
                    f"{name!r} was restandardised by these samples' own means and spreads, since "
                    f"{shift.describe()}. That takes them to be a mix of outcomes like training's."
                )
            else:
                faults.append((f"In {name!r}, {shift.describe()}.", _remedy(shift)))
        if share >= negligible:
            unusual[modalities[name].present] |= unusual_rows(profile, cells, leading)
        faults += _confound_faults(preparation, profiles, samples)
        notes += _unknown_values(preparation, samples)
    if faults:
        found, remedies = (" ".join(dict.fromkeys(part)) for part in zip(*faults, strict=True))
        found = f"The new samples are unlike the training data, so predictions mislead. {found}"
        if shifted != "accept":
            raise InputError(f"{found} {remedies} {ACCEPT}")
        notes.insert(0, found)
    samples = replace(samples, modalities=modalities)
    return Admitted(samples, shifts, mended, unusual, list(dict.fromkeys(notes)), overlap)


def _shares(profiles: Profiles, samples: Samples) -> Mapping[str, float]:
    """For each modality at hand, its mean share of the usage in the samples that have it."""
    names = [name for name in profiles.modalities if samples.present([name]).any()]
    if not names:
        return {}
    present = samples.present(names)
    usage = present * np.array([profiles.modalities[name].usage + 1e-12 for name in names])
    shares = usage / np.maximum(usage.sum(axis=1, keepdims=True), 1e-12)
    return {name: float(shares[present[:, m], m].mean()) for m, name in enumerate(names)}


def _is_training_cohort(profile: Profile, cells: Cells) -> bool:
    if len(cells.z) != profile.samples or not (profile.highest.spread > 0).any():
        return False
    return bool(np.abs(np.nansum(cells.z, axis=0)).max() < 1e-3 * profile.samples)


def _remedy(shift: Shift) -> str:
    if shift.empty:
        return "Fill in the empty features, spell categories as in training, or omit the modality."
    units = "Give values in the units, log scale and normalisation of training."
    if shift.samples < FEW:
        return f"{units} Restandardising takes at least {FEW} samples."
    return f"{units} For a cohort that was measured apart, use `--shifted restandardise`."


def _confound_faults(
    preparation: Preparation, profiles: Profiles, samples: Samples
) -> Iterator[tuple[str, str]]:
    profile = profiles.confounds.get(preparation.modality)
    if profile and preparation.confounds and samples.confounds:
        table = confounds_of(samples, preparation.modality)
        cells = Cells.of(table, preparation.confounds, profile.features)
        if (shift := judge(profile, cells, leading=0)).shifted:
            yield f"Among the confounds, {shift.listing()}.", "Give confounds in training's units."


def _unknown_values(preparation: Preparation, samples: Samples) -> Iterator[str]:
    name, known = preparation.modality, categories_of(preparation.scaler)
    for feature, own in samples.modalities[name].levels.items():
        if known.get(feature) and (new := sorted({*own} - {*known[feature]})):
            yield (
                f"In {name!r}, {feature!r} has the categories {some(new)}, which are taken as "
                f"missing: the model knows {some(known[feature])}."
            )
    if preparation.confounds is None or samples.confounds is None:
        return
    if unknown := sorted(preparation.confounds.unknown(confounds_of(samples, name))):
        yield f"Where {some(unknown)} is blank or a new category, it is taken as average."
