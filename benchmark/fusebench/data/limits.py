"""How much a study may hold, and how much memory it takes."""

import psutil

from fusebench.data.cohort import Cohort
from fusebench.errors import InputError

LIMITS = {
    "samples": 100_000,
    "features": 2_000_000,
    "classes": 50,
    "categories": 1_000,
    "text features": 20_000,
    "cells of text": 50_000_000,
    "bytes": 256_000,
    "values": 50_000,
    "levels of nesting": 20,
}
BLOCK = 1_000_000
"""Cells handled at a time, so that temporary arrays stay small beside a wide table."""


def check_limit(place: str, count: int, what: str, remedy: str) -> None:
    if count > LIMITS[what]:
        raise InputError(f"{place} has more than the limit of {LIMITS[what]:,} {what}. {remedy}")


def check_shape(place: str, rows: int, columns: int, held: int = 0) -> None:
    """Refuse a table that is too large whichever way round it is, before it is read in full."""
    check_limit(place, max(rows, columns), "features", "Filter them first.")
    check_limit(place, min(rows, columns), "samples", "Take a subset.")
    check_memory(
        f"{place}, of about {rows:,} x {columns:,} values,", _needed(rows * columns, 0, 1), held
    )


def check_memory(what: str, needed: int, held: int = 0) -> None:
    """`held` bytes of the `needed` ones are already in this process."""
    free = psutil.virtual_memory().available + held
    if needed > free:
        raise InputError(
            f"{what} needs about {gigabytes(needed)} of memory, and {gigabytes(free)} is free. "
            "Filter the features first, or use a larger machine."
        )


def memory_needed(cohort: Cohort, workers: int) -> int:
    """An estimate of the bytes that a run with this many workers takes at its peak."""
    modalities = cohort.samples.modalities.values()
    cells = sum(int(m.present.sum()) * len(m.features) for m in modalities)
    return _needed(cells, len(cohort.samples), workers)


def _needed(cells: int, samples: int, workers: int) -> int:
    data, libraries, kernels = 4 * cells, 0.5e9, 40 * min(samples, 2_500) ** 2 * 8
    return int(data + workers * (1.3 * data + libraries + kernels))


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
