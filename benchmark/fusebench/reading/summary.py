"""The account of the data that opens every run."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fusebench.arrays import Bools
from fusebench.data.cohort import Cohort, Target
from fusebench.data.limits import BLOCK, gigabytes, memory_needed
from fusebench.data.samples import Modality
from fusebench.errors import some


@dataclass(frozen=True)
class FileAccount:
    modality: str
    file: str
    samples_in: str
    samples: int
    """In the file."""
    matched: int
    """Of those, the ones that the sample table has."""


@dataclass(frozen=True)
class LeftOut:
    table: str
    what: str
    why: str
    names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class DataSummary:
    files: tuple[FileAccount, ...]
    left_out: tuple[LeftOut, ...]
    """In full; the table shows the first few names of each."""
    notes: tuple[str, ...]
    """What a reader of the results should know."""
    memory: str
    """What a run needs, for whoever starts it."""
    _tables: dict[str, pd.DataFrame]

    def tables(self) -> dict[str, pd.DataFrame]:
        """Small tables for display, by title. Their text is the user's own, and not escaped."""
        return {title: table.copy() for title, table in self._tables.items()}


def summarise(
    cohort: Cohort, files: list[FileAccount], left_out: list[LeftOut], notes: list[str]
) -> DataSummary:
    left_out = [entry for entry in left_out if entry.names]
    tables = {
        "Modalities": [_modality(file, cohort.samples.modalities[file.modality]) for file in files],
        "Classes": list(_classes(cohort)),
        "Quantities": [_quantity(cohort, t) for t in cohort.targets if t.kind == "regression"],
        "Survival": [_survival(cohort, t) for t in cohort.targets if t.kind == "survival"],
        "Confounds": list(_confounds(cohort)),
        "Left out": [
            {"from": e.table, "what": e.what, "count": len(e.names), "why": e.why}
            | {"which": some(e.names, 3)}
            for e in left_out
        ],
    }
    frames = {title: pd.DataFrame(rows) for title, rows in tables.items() if rows}
    first = memory_needed(cohort, 1)
    memory = (
        f"Memory: about {gigabytes(first)} with one worker, and "
        f"{gigabytes(memory_needed(cohort, 2) - first)} for each further one."
    )
    return DataSummary(tuple(files), tuple(left_out), tuple(dict.fromkeys(notes)), memory, frames)


def _modality(file: FileAccount, modality: Modality) -> dict[str, object]:
    rows, width = np.flatnonzero(modality.present), len(modality.features)
    parts = np.array_split(rows, 1 + len(rows) * width // BLOCK)
    missing = sum(np.count_nonzero(np.isnan(modality.take(part).read())) for part in parts)
    share = missing / (len(rows) * width)
    return {
        "modality": file.modality,
        "file": file.file,
        "samples in": file.samples_in,
        "samples": file.samples,
        "features": width,
        "text features": len(modality.levels),
        "in sample table": file.matched,
        "used": len(rows),
        "missing values": "<0.1%" if 0 < share < 0.001 else f"{share:.1%}",
    }


def _counts(cohort: Cohort, members: Bools) -> dict[str, object]:
    counts: dict[str, object] = {"samples": int(members.sum())}
    if cohort.groups is not None:
        counts["groups"] = len({*cohort.groups[members]})
    if cohort.held_out is not None:
        counts["in test set"] = int(cohort.held_out[members].sum())
    return counts


def _classes(cohort: Cohort) -> Iterator[dict[str, object]]:
    for target in cohort.targets:
        for at, name in enumerate(target.classes):
            yield {
                "target": target.name,
                "class": name,
                **_counts(cohort, target.y == at),
                "role": "positive" if at == target.positive else "",
            }


def _quantity(cohort: Cohort, target: Target) -> dict[str, object]:
    y = target.y[target.known]
    figures = {"mean": y.mean(), "SD": y.std(ddof=1), "minimum": y.min()}
    figures |= {"median": np.median(y), "maximum": y.max()}
    shown = {name: f"{value:.4g}" for name, value in figures.items()}
    return {"target": target.name, **_counts(cohort, target.known), **shown}


def _survival(cohort: Cohort, target: Target) -> dict[str, object]:
    y = target.y[target.known]
    return {
        "target": target.name,
        **_counts(cohort, target.known),
        "events": int(y["event"].sum()),
        "censored": f"{1 - y['event'].mean():.0%}",
        "event is": some(target.recipe["events"]),
        "median time to event": f"{np.median(y['time'][y['event']]):.5g}",
        "longest time": f"{y['time'].max():.5g}",
    }


def _confounds(cohort: Cohort) -> Iterator[dict[str, object]]:
    if (confounds := cohort.samples.confounds) is None:
        return
    modalities = cohort.samples.modalities
    for name, values in zip(confounds.features, confounds.read().T, strict=True):
        levels = confounds.levels.get(name)
        yield {
            "confound": name,
            "read as": "a number" if levels is None else f"{len(levels)} categories",
            "blank": int(np.isnan(values).sum()),
            "removed from": ", ".join(m for m in modalities if name in modalities[m].confounds),
        }
