"""A study's tables, joined by sample into a cohort, with every sample accounted for."""

from dataclasses import replace

import numpy as np

from fusebench.arrays import Ints
from fusebench.data.cohort import Cohort
from fusebench.data.limits import check_memory, memory_needed
from fusebench.data.samples import Modality, Samples
from fusebench.errors import InputError, some, suggest
from fusebench.reading.audit import audit
from fusebench.reading.faults import FaultyColumns
from fusebench.reading.ids import IdRule
from fusebench.reading.independence import check_independence
from fusebench.reading.labels import Conventions
from fusebench.reading.modalities import LoadedModality, ModalityReader
from fusebench.reading.sample_table import SampleTable, read_sample_table
from fusebench.reading.splitting import check_splits, read_splitting, read_subgroups
from fusebench.reading.summary import DataSummary, LeftOut, summarise
from fusebench.reading.targets import LabelColumn, make_target, read_labels
from fusebench.reading.ties import tie_rows
from fusebench.study.schema import Study


def load_cohort(study: Study, unlabelled: bool = False) -> tuple[Cohort, DataSummary]:
    """Samples, modalities and features are sorted, so how the files were saved does not show.

    With `unlabelled`, the cohort also keeps the samples that have data but no label. Their group
    and fold may be empty, and they count in no check of the design.
    """
    conventions = Conventions(study.missing, study.categorical, study.case_sensitive)
    table = _sample_table(study)
    place = table.raw.place
    labels = [read_labels(study, source, table, conventions) for source in study.target]
    left_out = _without_labels(labels, table)
    has_label = np.any([column.known for column in labels], axis=0)
    rows = np.argsort(table.ids)
    if not unlabelled:
        rows = rows[has_label[rows]]

    loaded = _modalities(ModalityReader(study, table, rows, conventions))
    samples = Samples(table.ids[rows], {name: own.modality for name, own in loaded.items()})
    measured = samples.present().any(axis=1)
    left_out += [entry for own in loaded.values() for entry in own.left_out]
    left_out.append(LeftOut(place, "samples", "in no modality", tuple(samples.ids[~measured])))
    rows = rows[measured]
    labelled = has_label[rows]
    confounds = _confounds(study, table, rows, rows[labelled], conventions)
    samples = replace(samples[measured], confounds=confounds)
    _check_declared(study, samples, left_out)

    cohort = Cohort(
        samples,
        (),
        *read_splitting(study, table, rows, labelled, conventions),
        subgroups=read_subgroups(study, table, rows, conventions),
        recipes={name: own.recipe for name, own in loaded.items()},
    )
    targets = [make_target(study, column, table, rows, cohort, conventions) for column in labels]
    subjects = {
        (name, column): codes[measured]
        for name, own in loaded.items()
        for column, codes in own.subjects.items()
    }
    cohort = replace(cohort, targets=tuple(targets))
    cohort = tie_rows(study, cohort, subjects, labelled, conventions.notes)
    check_independence(study, cohort, table, rows, conventions)
    for target in targets:
        check_splits(study, cohort, target, place)
    check_memory("The study", memory_needed(cohort, 1), held=memory_needed(cohort, 0))

    notes = ["The data is simulated."] if study.simulated else []
    notes.append(f"{labelled.sum():,} of the sample table's {len(table.ids):,} samples are used.")
    if not labelled.all():
        notes.append(f"{(~labelled).sum():,} more have no label, and serve only for pretraining.")
    notes += [*conventions.notes, *audit(cohort)]
    return cohort, summarise(cohort, [own.file for own in loaded.values()], left_out, notes)


def _sample_table(study: Study) -> SampleTable:
    design = [study.groups, study.protocol.fold_column, study.protocol.test_column]
    sources = study.modalities.values()
    return read_sample_table(
        study.samples,
        study.folder,
        IdRule(study.id_pattern),
        [*study.target_columns, *study.all_confounds, *study.subgroups, *filter(None, design)],
        needs_ids=any((source.join or study.join) == "id" for source in sources),
        likely=[name for own in sources if own.path is None for name in own.columns or ()],
    )


def _without_labels(labels: list[LabelColumn], table: SampleTable) -> list[LeftOut]:
    left_out = []
    for column in labels:
        what = "samples" if len(labels) == 1 else f"samples, for {column.source.name!r}"
        for why, dropped in (("no label", column.blank), ("not in `classes`", column.unwanted)):
            left_out.append(LeftOut(table.raw.place, what, why, tuple(sorted(table.ids[dropped]))))
    return left_out


def _modalities(reader: ModalityReader) -> dict[str, LoadedModality]:
    """Faulty columns are refused together, in whichever tables they are."""
    loaded, faults = {}, []
    for name in sorted(reader.study.modalities):
        try:
            loaded[name] = reader.load(name)
        except FaultyColumns as fault:
            faults.append(str(fault))
    if faults:
        raise InputError(" ".join(faults))
    return loaded


def _confounds(
    study: Study, table: SampleTable, rows: Ints, labelled_rows: Ints, conventions: Conventions
) -> Modality | None:
    declared = {*study.numeric, *study.categorical}
    coded = [
        n
        for n in study.all_confounds
        if n not in declared and table.looks_coded(n, labelled_rows, conventions)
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


def _check_declared(study: Study, samples: Samples, left_out: list[LeftOut]) -> None:
    """A misspelt name under `categorical` would leave its column numeric without a word."""
    known = [*study.target_columns, *study.all_confounds, *study.subgroups]
    known += filter(None, [study.groups])
    known += [name for entry in left_out if entry.what == "features" for name in entry.names]
    for name in study.categorical:
        if name not in known and not any(name in m.levels for m in samples.modalities.values()):
            known += [f for m in samples.modalities.values() for f in m.features[:5_000]]
            raise InputError(
                f"`categorical` names {name!r}, which is neither a confound nor a feature. "
                f"{suggest(name, known)}"
            )
