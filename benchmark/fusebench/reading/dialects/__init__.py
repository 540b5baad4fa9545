"""Formats that announce themselves, each read by its own published layout.

A reader gets the file's first rows, an iterator over all its rows, and the request. Unless the
first rows announce its format, it returns None and leaves the iterator alone.
"""

from collections.abc import Iterator

from fusebench.reading.cells import Row
from fusebench.reading.dialects import (
    adat,
    gct,
    geo,
    maxquant,
    metabolon,
    metaphlan,
    olink,
    plink,
    qiime,
)
from fusebench.reading.dialects.dialect import Dialect, Recognised
from fusebench.reading.request import Request

__all__ = ["ALWAYS_TABS", "Dialect", "Recognised", "recognise"]

ALWAYS_TABS = (*geo.OPENINGS, *gct.OPENINGS, *adat.OPENINGS)
"""How the formats begin whose first lines are not as wide as their table."""
_READERS = (
    geo.read,
    gct.read,
    adat.read,
    plink.read,
    maxquant.read,
    olink.read_long,
    olink.read_wide,
    metaphlan.read,
    qiime.read,
    metabolon.read,
)


def recognise(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised:
    for reader in _READERS:
        if found := reader(head, rows, request, place):
            return found
    return Recognised(Dialect())
