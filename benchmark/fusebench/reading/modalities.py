"""One of a study's modalities: its table joined to the samples, screened and normalised."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from os.path import expanduser
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from fusebench.arrays import Ints, Texts
from fusebench.data.samples import Modality
from fusebench.errors import some
from fusebench.reading.counts import countable, raw_counts
from fusebench.reading.features import Features, gather_features
from fusebench.reading.formats import read_raw
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.ids import check_spelling
from fusebench.reading.labels import Conventions
from fusebench.reading.layout import Table, orient
from fusebench.reading.matching import no_common_ids
from fusebench.reading.request import Request
from fusebench.reading.sample_table import SampleTable
from fusebench.reading.screening import missing_codes, subject_codes
from fusebench.reading.selection import ChosenFeatures, Join, select_features
from fusebench.reading.summary import FileAccount, LeftOut
from fusebench.reading.totals import Totals, totals
from fusebench.study.schema import ModalitySource, Study

_GENE_AS_DATE = re.compile(r"\d{4}-\d\d-\d\d(T00:00:00)?|\d\d?-(Mar|Sep|Oct|Dec)")
_NORMALISED = {
    "total": "scaled to each sample's total, as counts per million",
    "clr": "turned into each sample's centred log-ratios",
}


@dataclass(frozen=True, eq=False)
class LoadedModality:
    modality: Modality
    recipe: dict[str, Any]
    """As in `Cohort.recipes`."""
    file: FileAccount
    left_out: list[LeftOut]
    subjects: dict[str, Ints]
    """For each of its columns that is named like a subject: each sample's code, or -1."""


@dataclass(frozen=True, eq=False)
class ModalityReader:
    """Reads modalities for the samples at `rows` of the sample table."""

    study: Study
    samples: SampleTable
    rows: Ints
    conventions: Conventions

    def load(self, name: str) -> LoadedModality:
        source = self._source(name)
        table = self._table(name, source)
        found, strangers = self._join(name, source, table)
        conventions, dialect = self.conventions, table.raw.dialect
        if dialect.zero_is_missing:
            conventions = replace(conventions, missing=[*conventions.missing, "0"])
        shared = self._is_sample_table(source, table)
        join = Join(self.samples, self.rows, found, self._labels, shared)
        selection = select_features(self.study, name, table, join, conventions)
        set_aside = [feature for own in selection.left_out.values() for feature in own]
        subjects = {} if shared else subject_codes(table, set_aside, found, conventions)
        scaling = self._totals(name, source, table, selection, join)
        features = gather_features(table, selection.names, found, conventions, selection.insisted)
        self._point_out(name, table, features)
        modality = (scaling.scaled(features) if scaling else features).modality()

        blank = self.samples.ids[self.rows][(found >= 0) & ~modality.present]
        unusable = sorted({*selection.names} - {*features.names})
        left_out = [
            LeftOut(name, "samples", "not in the sample table", tuple(sorted(strangers))),
            LeftOut(name, "samples", "a control", tuple(sorted({*dialect.controls}))),
            LeftOut(name, "samples", "every value is missing", tuple(blank)),
            LeftOut(name, "columns or rows", "annotation, or no name", tuple(table.ignored)),
            LeftOut(name, "features", "different text in most rows", tuple(unusable)),
            *(LeftOut(name, "features", why, names) for why, names in selection.left_out.items()),
        ]
        file = "in memory" if isinstance(source.path, pd.DataFrame | pd.Series) else table.raw.place
        count = len(table.ids) + len(table.raw.unread)
        return LoadedModality(
            replace(modality, confounds=tuple(sorted({*self.study.confounds, *source.confounds}))),
            _recipe(source, table) | (scaling.recipe() if scaling else {"normalise": "none"}),
            FileAccount(name, file, table.samples_in, count, count - len(strangers)),
            left_out,
            subjects,
        )

    @cached_property
    def _labels(self) -> list[Texts]:
        columns = self.study.target_columns
        return [self.samples.labels(column, self.conventions)[self.rows] for column in columns]

    def _source(self, name: str) -> ModalitySource:
        """With the defaults that come from the study filled in."""
        source = self.study.modalities[name]
        defaults: dict[str, Any] = {"join": source.join or self.study.join}
        if source.path is None:
            defaults |= dict(self.study.samples) | {"samples_in": "rows", "join": "position"}
            if str(self.study.samples.path).lower().endswith((".h5ad", ".h5mu")):
                within = (self.study.samples.key or "").removesuffix("obs")
                defaults["key"] = str(PurePosixPath(within, "obs"))
        return source.model_copy(update=defaults)

    def _table(self, name: str, source: ModalitySource) -> Table:
        matcher, folder = self.samples.matcher, self.study.folder
        if self.study.modalities[name].path is None:
            raw = self.samples.raw.read_only()
        else:
            likely = [matcher.id_heading or "", *ID_HEADINGS, *self.study.categorical]
            by_id = source.join == "id" and not source.ids
            is_sample = matcher.is_sample if by_id else None
            request = Request(source, repr(name), likely, (), is_sample, matcher.rule.pattern)
            raw = read_raw(request, folder)
        return orient(raw, source, matcher, folder)

    def _join(self, name: str, source: ModalitySource, table: Table) -> tuple[Ints, list[str]]:
        """Each sample's row of the raw table or -1, and the ids that the sample table lacks."""
        matcher, place = self.samples.matcher, table.raw.place
        if source.join == "position" and not source.ids:
            if self.study.modalities[name].path is not None:
                self.conventions.notes.append(
                    f"{name!r} is joined by position: its order cannot be checked."
                )
            return table.rows[self.rows], []
        # Blanks and pooled controls may repeat, as they are never read.
        is_known = np.array([matcher.is_sample(text) for text in table.ids], bool)
        if not is_known.any():
            raise no_common_ids(table.raw, matcher, table.ids)
        ids = np.array(table.ids, object)
        keys = matcher.rule.keys(ids[is_known].tolist(), place)
        strangers = [*ids[~is_known], *table.raw.unread]
        spelt = {matcher.rule.key(text): matcher.rule.name(text) for text in strangers}
        check_spelling(spelt | dict.fromkeys(keys, ""), matcher.ids, place, "the sample table")
        row_of, known = dict(zip(keys, table.rows[is_known], strict=True)), list(matcher.ids)
        return np.array([row_of.get(known[row], -1) for row in self.rows], int), strangers

    def _is_sample_table(self, source: ModalitySource, table: Table) -> bool:
        ours, theirs = source.path, self.study.samples.path
        if isinstance(ours, str | Path) and isinstance(theirs, str | Path):
            ours, theirs = ((self.study.folder / expanduser(p)).resolve() for p in (ours, theirs))
            is_same = ours == theirs and source.sheet == self.study.samples.sheet
        else:
            is_same = ours is theirs
        return is_same and table.raw.ids is None

    def _totals(
        self, name: str, source: ModalitySource, table: Table, selection: ChosenFeatures, join: Join
    ) -> Totals | None:
        """A few genes that `columns` takes from a table of counts are scaled by the whole table."""
        if source.normalise == "none":
            return None
        rows, conventions = join.present, self.conventions
        summed = raw_counts(table, selection.names, rows, conventions)
        if source.columns and not join.is_sample_table:
            whole = raw_counts(table, selection.measured, rows, conventions)
            summed = whole if {*whole} & {*selection.names} else summed
        if source.normalise:
            summed = summed or countable(table, selection.names, rows, conventions)
            conventions.notes.append(f"{name!r} is {_NORMALISED[source.normalise]}.")
        elif summed:
            conventions.notes.append(
                f"{name!r} holds raw counts, which are {_NORMALISED['total']}, so that sequencing "
                "depth does not pass for biology. Its `normalise` chooses otherwise."
            )
        else:
            return None
        return totals(source.normalise or "total", table, summed, rows, conventions)

    def _point_out(self, name: str, table: Table, features: Features) -> None:
        notes, place, dialect = self.conventions.notes, table.raw.place, table.raw.dialect
        if dialect.name:
            zeros = " Its zeros are missing values." if dialect.zero_is_missing else ""
            notes.append(f"{name!r} is read as {dialect.name}.{zeros}")
        if table.repeated:
            notes.append(
                f"{place}: features that share a name are kept apart: {some(table.repeated)}."
            )
        dates = list(filter(_GENE_AS_DATE.fullmatch, features.names))
        if 0 < len(dates) < len(features.names) / 2:
            notes.append(
                f"{place}: the features {some(dates)} look like gene symbols that a "
                "spreadsheet turned into dates."
            )
        if coded := missing_codes(features.names, features.values):
            codes = sorted({code for own in coded.values() for code in own}, reverse=True)
            notes.append(
                f"{place}: the only negative values of {some(coded)} are usual codes for no "
                f"answer. If that is what they mean, set `missing: {codes}`."
            )


def _recipe(source: ModalitySource, table: Table) -> dict[str, Any]:
    """What a new table needs in order to be read alike. It names no sample and no file."""
    dialect = table.raw.dialect
    settings = source.model_dump(include={"decimal", "sheet", "key", "encoding"})
    return {
        **{key: value for key, value in settings.items() if value is not None},
        **dialect.choices,
        "format": "" if hasattr(source.path, "iloc") else Path(source.path).suffix.lower(),
        "id": table.id_heading,
        "long": dialect.long and dialect.long.model_dump(),
        "zero_is_missing": dialect.zero_is_missing,
    }
