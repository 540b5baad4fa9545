"""A study's tables, joined by sample into a cohort, with every sample accounted for."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Ints
from fusebench.data.cohort import Cohort
from fusebench.data.limits import check_memory, memory_needed
from fusebench.data.samples import Modality, Samples
from fusebench.errors import InputError, some, suggest
from fusebench.reading.audit import audit
from fusebench.reading.features import to_modality
from fusebench.reading.formats import read_raw
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.ids import IdRule, near_misses
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table, orient
from fusebench.reading.matching import no_common_ids
from fusebench.reading.sample_table import SampleTable, read_sample_table
from fusebench.reading.splitting import check_splits, read_splitting, read_subgroups
from fusebench.reading.summary import DataSummary, FileAccount, LeftOut, summarise
from fusebench.reading.targets import make_target, read_labels
from fusebench.study.schema import ModalitySource, Study

_DATE = re.compile(r"\d{4}-\d\d-\d\d(T00:00:00)?|\d\d?-(Mar|Sep|Oct|Dec)")


def load_cohort(study: Study) -> tuple[Cohort, DataSummary]:
    """Samples, modalities and features are sorted, so how the files were saved does not show."""
    conventions = Conventions(study.missing, study.categorical, study.case_sensitive)
    design = [study.groups, study.protocol.fold_column, study.protocol.test_column]
    table = read_sample_table(
        study.samples,
        study.folder,
        IdRule(study.id_pattern),
        [*study.target_columns, *study.all_confounds, *study.subgroups, *filter(None, design)],
        needs_ids=any((m.join or study.join) == "id" for m in study.modalities.values()),
    )
    place = table.raw.place
    left_out: list[LeftOut] = []
    columns = [read_labels(study, source, table, conventions) for source in study.target]
    for column in columns:
        what = "samples" if len(columns) == 1 else f"samples, for {column.source.name!r}"
        for why, dropped in (("no label", column.blank), ("not in `classes`", column.unwanted)):
            left_out.append(LeftOut(place, what, why, tuple(sorted(table.ids[dropped]))))
    rows = np.argsort(table.ids)
    rows = rows[np.any([column.known[rows] for column in columns], axis=0)]

    modalities, files = {}, []
    for name in sorted(study.modalities):
        modalities[name], file = _load_modality(study, name, table, rows, conventions, left_out)
        files.append(file)
    samples = Samples(table.ids[rows], modalities)
    measured = samples.present().any(axis=1)
    left_out.append(LeftOut(place, "samples", "in no modality", tuple(samples.ids[~measured])))
    rows = rows[measured]
    samples = replace(samples[measured], confounds=_confounds(study, table, rows, conventions))
    _check_declared(study, samples)

    cohort = Cohort(
        samples,
        (),
        *read_splitting(study, table, rows, conventions),
        subgroups=read_subgroups(study, table, rows, conventions),
    )
    targets = [make_target(study, column, table, rows, cohort, conventions) for column in columns]
    cohort = replace(cohort, targets=tuple(targets))
    for target in targets:
        check_splits(study, cohort, target, place)
    check_memory("The study", memory_needed(cohort, 1), held=memory_needed(cohort, 0))

    notes = ["The data is simulated."] if study.simulated else []
    notes.append(f"{len(rows):,} of the sample table's {len(table.ids):,} samples are used.")
    notes += [*conventions.notes, *audit(cohort)]
    return cohort, summarise(cohort, files, left_out, notes)


def _load_modality(
    study: Study,
    name: str,
    samples: SampleTable,
    rows: Ints,
    conventions: Conventions,
    left_out: list[LeftOut],
) -> tuple[Modality, FileAccount]:
    """For the samples at `rows` of the sample table."""
    source, matcher = _source(study, name), samples.matcher
    expected = [matcher.id_heading or "", *ID_HEADINGS, *study.categorical]
    raw = read_raw(source, study.folder, repr(name), expected)
    table, place = orient(raw, source, matcher, study.folder), raw.place
    keys, known = matcher.rule.keys(table.ids, place), list(matcher.ids)
    if source.join == "position" and not source.ids:
        keys = known
        if study.modalities[name].path is not None:
            conventions.notes.append(
                f"{name!r} is joined by position: its order cannot be checked."
            )
    strangers = [text for text, key in zip(table.ids, keys, strict=True) if key not in matcher.ids]
    if len(strangers) == len(keys):
        raise no_common_ids(raw, matcher, table.ids)
    row_of = dict(zip(keys, table.rows, strict=True))
    found = np.array([row_of.get(known[row], -1) for row in rows], int)
    names = _chosen(study, name, source, table)
    modality = to_modality(table, names, found, conventions)

    unmatched = (text for key, text in matcher.ids.items() if key not in row_of)
    if hint := near_misses(map(matcher.rule.name, strangers), unmatched):
        conventions.notes.append(f"{place} and the sample table: {hint}")
    if table.repeated:
        conventions.notes.append(
            f"{place}: features that share a name are kept apart: {some(table.repeated)}."
        )
    if totals := [feature for feature in names if feature.casefold() in ("total", "sum")]:
        conventions.notes.append(
            f"{place}: {some(sorted(totals))} is read as a feature. "
            "If a spreadsheet added it, list it under the modality's `exclude`."
        )
    if 0 < len(dates := list(filter(_DATE.fullmatch, names))) < len(names) / 2:
        conventions.notes.append(
            f"{place}: the features {some(sorted(dates))} look like gene symbols that a "
            "spreadsheet turned into dates."
        )
    blank = samples.ids[rows][(found >= 0) & ~modality.present]
    unusable = sorted({*names} - {*modality.features})
    left_out += [
        LeftOut(name, "samples", "not in the sample table", tuple(sorted(strangers))),
        LeftOut(name, "samples", "every value is missing", tuple(blank)),
        LeftOut(name, "columns or rows", "annotation, or no name", tuple(table.ignored)),
        LeftOut(name, "features", "different text in most rows", tuple(unusable)),
    ]
    confounds = tuple(sorted({*study.confounds, *source.confounds}))
    file = "in memory" if isinstance(source.path, pd.DataFrame | pd.Series) else place
    account = FileAccount(name, file, table.samples_in, len(keys), len(keys) - len(strangers))
    return replace(modality, confounds=confounds), account


def _source(study: Study, name: str) -> ModalitySource:
    """With the defaults that come from the study filled in."""
    source = study.modalities[name]
    defaults: dict[str, Any] = {"join": source.join or study.join}
    if source.path is None:
        defaults |= dict(study.samples) | {"samples_in": "rows", "join": "position"}
        if str(study.samples.path).lower().endswith((".h5ad", ".h5mu")):
            defaults["key"] = str(
                PurePosixPath((study.samples.key or "").removesuffix("obs"), "obs")
            )
    return source.model_copy(update=defaults)


def _chosen(study: Study, name: str, source: ModalitySource, table: Table) -> set[str]:
    place = table.raw.place
    for feature in (*(source.columns or ()), *source.exclude):
        if feature not in table.features and feature not in table.ignored:
            remedy = suggest(feature, list(table.features)[:50_000])
            raise InputError(f"{place} has no feature {feature!r} for {name!r}. {remedy}")
    names = {*(source.columns or table.features)} - {*source.exclude, *table.ignored}
    ours, theirs = source.path, study.samples.path
    same_file = ours is theirs or (isinstance(ours, str | Path) and str(ours) == str(theirs))
    if same_file and source.sheet == study.samples.sheet and table.raw.ids is None:
        targets = {target.casefold() for target in study.target_columns}
        if leaked := sorted(feature for feature in names if feature.casefold() in targets):
            raise InputError(
                f"The modality {name!r} takes the target {some(leaked)} from {place} as a feature. "
                "List only its features under `columns`."
            )
    return names


def _confounds(
    study: Study, table: SampleTable, rows: Ints, conventions: Conventions
) -> Modality | None:
    declared = {*study.numeric, *study.categorical}
    coded = [
        n
        for n in study.all_confounds
        if n not in declared and table.looks_coded(n, rows, conventions)
    ]
    conventions.notes.extend(
        f"The whole numbers of the confound {name!r} are read as categories. "
        "If they are a quantity, list it under `numeric`."
        for name in coded
    )
    conventions = replace(conventions, categorical=[*study.categorical, *coded])
    confounds = table.confounds(study.all_confounds, rows, conventions)
    if confounds and len(rows) and (blank := np.isnan(confounds.read()).all(axis=0)).any():
        raise InputError(
            f"{table.raw.place}: the confound {some(confounds.features[blank])} is blank for "
            "every sample. Fill it in, or remove it from the study."
        )
    return confounds


def _check_declared(study: Study, samples: Samples) -> None:
    """A misspelt name under `categorical` would leave its column numeric without a word."""
    known = [*study.target_columns, *study.all_confounds, *study.subgroups]
    known += filter(None, [study.groups])
    for name in study.categorical:
        if name not in known and not any(name in m.levels for m in samples.modalities.values()):
            known += [f for m in samples.modalities.values() for f in m.features[:5_000]]
            raise InputError(
                f"`categorical` names {name!r}, which is neither a confound nor a feature. "
                f"{suggest(name, known)}"
            )
