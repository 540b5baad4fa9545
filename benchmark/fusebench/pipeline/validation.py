"""`fusebench validate`: score a frozen model on another, labelled cohort. Nothing is refitted."""

from __future__ import annotations

import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.external import Assessment, Frozen, assess
from fusebench.arrays import Floats
from fusebench.core.new_rows import NewRows
from fusebench.data.folders import check_free, replace_files
from fusebench.data.samples import Samples
from fusebench.errors import InputError
from fusebench.model.admission import NEGLIGIBLE, Admitted, Shifted
from fusebench.model.saved import Baseline, Model, load_model
from fusebench.model.statements import chosen_times, modalities_used
from fusebench.pipeline.prediction import csv_bytes, input_files
from fusebench.reading import load_new_labels
from fusebench.reading.new_labels import NewLabels
from fusebench.report.validation import page
from fusebench.report.validation_summary import shift_table, summarise
from fusebench.tracking.session import log_validation

JOB = "validation"
TABLES = ("predictions", "leaderboard", "comparisons", "shift")
FILES = ("summary.json", "report.html", *(f"{name}.csv" for name in TABLES))

log = logging.getLogger("fusebench")


@dataclass(frozen=True, eq=False)
class ExternalValidation:
    """What `validate` writes: `summary.json`, and a table for each CSV file."""

    summary: dict[str, Any]
    predictions: pd.DataFrame
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    shift: pd.DataFrame


def validate_model(
    model: str | Path,
    modalities: Mapping[str, Any],
    samples: Any,
    out: str | Path | None = None,
    *,
    shifted: Shifted = "refuse",
    groups: str | None = None,
    times: Sequence[float] | None = None,
    trust: Collection[str] = (),
    track: bool = True,
) -> ExternalValidation:
    """Score the model in the folder `model`, and the baselines that are saved with it.

    The tables are as for `Model.predict`; `samples` holds the outcome too. `groups` is the column
    that ties a subject's rows together, by default the study's. `track` logs an MLflow run.
    """
    folder = Path(model)
    inputs = [folder, *input_files(*modalities.values(), samples)]
    if out is not None:
        check_free(Path(out), FILES, inputs, job=JOB)
    loaded = load_model(folder, trust)
    found = loaded.read(modalities, samples, only_listed=True)
    found, labels = _labelled(found, _labels(loaded, found, samples, groups, times))
    # A baseline rests wholly on a modality, however little the model itself uses it.
    admitted = loaded.admit(
        found, shifted=shifted, negligible=0 if loaded.baselines else NEGLIGIBLE
    )
    if admitted.overlap:
        raise InputError(
            "A model cannot be validated on its training samples. Leave them out of the sample "
            "table; if other patients merely have the same ids, rename those."
        )
    present = found.present(loaded.integrator.modalities)
    frozen = _predictions(loaded, admitted.samples)
    assessment = assess(labels.target, found.ids, labels.groups, present, frozen)
    validation = ExternalValidation(
        summary=summarise(loaded.card, assessment, frozen, admitted, labels, shifted),
        predictions=_with_row_notes(assessment, loaded, admitted),
        leaderboard=assessment.leaderboard,
        comparisons=assessment.comparisons,
        shift=shift_table(admitted),
    )
    if out is None and not track:
        return validation
    files = _files(validation, assessment)
    with TemporaryDirectory() as scratch:
        place = Path(scratch if out is None else out)
        replace_files(place, files, inputs, job=JOB)
        if track:
            paths = [place / name for name in files]
            log_validation(folder, validation.summary, validation.leaderboard, paths)
    return validation


def _labels(
    model: Model, found: Samples, samples: Any, groups: str | None, times: Sequence[float] | None
) -> NewLabels:
    card = model.card
    if samples is None:
        raise InputError(f"Give the sample table that holds each sample's {card.target!r}.")
    labels = load_new_labels(
        samples,
        found.ids,
        name=card.target,
        kind=card.kind,
        classes=card.classes,
        recipe=card.target_recipe,
        id_pattern=card.id_pattern,
        id_column=card.id_column,
        missing=card.missing,
        groups=groups,
    )
    target = replace(
        labels.target,
        positive=None if card.positive is None else card.classes.index(card.positive),
        times=tuple(chosen_times(card, model.readout, times)),
    )
    if not model.integrator.outcome.can_learn(target.y[target.known]):
        raise InputError(
            f"The samples do not differ in {card.target!r}, so the model cannot be scored on them. "
            "Add samples with other outcomes, or use `predict`."
        )
    for note in labels.notes:
        log.warning(note)
    return replace(labels, target=target)


def _labelled(found: Samples, labels: NewLabels) -> tuple[Samples, NewLabels]:
    """The others play no part, even in judging a shift: they may be the training cohort."""
    known = labels.target.known
    target = replace(labels.target, y=labels.target.y[known])
    groups = None if labels.groups is None else labels.groups[known]
    return found[known], replace(labels, target=target, groups=groups)


def _methods(model: Model) -> dict[str, Baseline]:
    return {model.card.method: Baseline(model.integrator, model.readout), **model.baselines}


def _predictions(model: Model, samples: Samples) -> dict[str, Frozen]:
    """The model's first. A baseline none of whose modalities any sample has is left out."""
    methods = _methods(model)
    parts: dict[str, list[Floats]] = {name: [] for name in methods}
    for new in model.parts(samples):
        for name, (integrator, _) in methods.items():
            able = np.asarray(new.samples.present(integrator.modalities).any(axis=1))
            values = np.full((len(new), integrator.outcome.width), np.nan)
            if able.any():
                values[able] = integrator.predict(new if able.all() else NewRows(new.samples[able]))
            parts[name].append(values)
    frozen = {
        name: Frozen(np.concatenate(parts[name]), own.readout) for name, own in methods.items()
    }
    return {name: own for name, own in frozen.items() if not np.isnan(own.predictions).all()}


def _with_row_notes(assessment: Assessment, model: Model, admitted: Admitted) -> pd.DataFrame:
    """The predictions, with the columns `modalities` and `unusual` of `predict`."""
    samples = admitted.samples
    notes = [
        pd.DataFrame(
            {
                "method": name,
                "sample_id": samples.ids,
                "modalities": modalities_used(own.integrator, samples),
                "unusual": admitted.unusual,
            }
        )
        for name, own in _methods(model).items()
    ]
    return assessment.predictions.merge(pd.concat(notes), "left", on=["method", "sample_id"])


def _files(validation: ExternalValidation, assessment: Assessment) -> dict[str, bytes]:
    texts = page(validation.summary, assessment, validation.shift)
    texts["summary.json"] = json.dumps(validation.summary, indent=2, ensure_ascii=False)
    tables = {f"{name}.csv": csv_bytes(getattr(validation, name)) for name in TABLES}
    return tables | {name: text.encode() for name, text in texts.items()}
