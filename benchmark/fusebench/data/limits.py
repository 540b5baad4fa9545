"""How much a study may hold, and how much memory it takes."""

import psutil

from fusebench.data.cohort import Cohort
from fusebench.data.memory import free_to_process, free_to_share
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
LIBRARIES = 500_000_000
"""The bytes that a process takes before it holds any data."""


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
    free = free_to_process() + held + min(psutil.Process().memory_info().rss, LIBRARIES)
    if needed > free:
        raise InputError(
            f"{what} needs about {gigabytes(needed)} of memory, and {gigabytes(free)} is free. "
            "Filter the features first, or ask for more memory."
        )


def memory_needed(cohort: Cohort, workers: int) -> int:
    """An estimate of the bytes that a run with this many workers takes at its peak."""
    modalities = cohort.samples.modalities.values()
    cells = sum(int(m.present.sum()) * len(m.features) for m in modalities)
    return _needed(cells, len(cohort.samples), workers)


def affordable_workers(cohort: Cohort, most: int) -> int:
    """As many as the memory allows, from 1 to `most`."""
    free = free_to_share()
    return max((n for n in range(1, most + 1) if memory_needed(cohort, n) < free), default=1)


def _needed(cells: int, samples: int, workers: int) -> int:
    data = 4 * cells
    kernels = 40 * min(samples, 2_500) ** 2 * 8
    return int(data + workers * (1.3 * data + LIBRARIES + kernels))


def gigabytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB"
