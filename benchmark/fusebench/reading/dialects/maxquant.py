"""MaxQuant's `proteinGroups.txt`, and its tables of peptides and sites.

Each sample has a column for each of several quantities, such as `LFQ intensity A1`. A value of
zero was not quantified. Decoys and contaminants are flagged with `+`.
"""

import re
from collections.abc import Iterator
from itertools import islice

from fusebench.errors import InputError, suggest
from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects.dialect import CONTROL, Dialect, Recognised, fields, find, joined
from fusebench.reading.request import Request

_QUANTITIES = ("LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ")
"""In order of preference."""
_NAMES = ("sequence", "proteinids", "majorityproteinids", "proteins", "genenames", "id")
_FLAGS = ("reverse", "decoy", "potentialcontaminant", "contaminant", "onlyidentifiedbysite")
_ANNOUNCEMENT = re.compile(r"[Pp]rotein[ ._]IDs|Potential[ ._]contaminant")


def read(head: list[Row], rows: Iterator[Row], request: Request, place: str) -> Recognised | None:
    if request.is_sample_table or not _ANNOUNCEMENT.search(head[0][1]):
        return None
    headings = fields(head[0])
    offered = {name: _samples(headings, name) for name in _QUANTITIES}
    if not (offered := {name: columns for name, columns in offered.items() if columns}):
        return None
    quantity = _choose(offered, headings, request, place)
    ids = offered[quantity]
    if _wants_whole_headings([headings[at] for at in ids], list(ids.values()), request):
        ids = {at: headings[at] for at in ids}

    names = [find(headings, name) for name in _NAMES]
    names += [at for at, heading in enumerate(headings) if heading == request.source.id]
    leading = [at for at in dict.fromkeys(names) if at is not None]
    flags = [at for name in _FLAGS if (at := find(headings, name)) is not None]
    dialect = Dialect(
        f"MaxQuant, {quantity}",
        "columns",
        label_column=0 if leading else None,
        leading=len(leading),
        may_be_counts=False,
        zero_is_missing=True,
        choices={"key": quantity},
    )

    def table() -> Iterator[Row]:
        yield joined(head[0][0], [*(headings[at] for at in leading), *ids.values()])
        for position, (line, text) in enumerate(islice(rows, 1, None)):
            cells = text.split(SEPARATOR)
            if len(cells) <= max(ids):
                raise InputError(
                    f"{place}, line {line} has {len(cells):,} of {len(headings):,} fields. "
                    "Mend the row, or export the file again."
                )
            cells += [""] * (len(headings) - len(cells))
            if any(cells[at].strip() == "+" for at in flags):
                dialect.not_measured[position] = CONTROL
            yield joined(line, (cells[at] for at in (*leading, *ids)))

    return Recognised(dialect, table())


def _samples(headings: list[str], quantity: str) -> dict[int, str]:
    """The sample's name for each column of this quantity, also after R turned spaces into dots."""
    pattern = re.compile(quantity.replace(" ", "[ ._]") + "[ ._](?!peptides$)(?!_)(.+)")
    return {at: found[1] for at, name in enumerate(headings) if (found := pattern.fullmatch(name))}


def _choose(
    offered: dict[str, dict[int, str]], headings: list[str], request: Request, place: str
) -> str:
    """The one that `key` names, else the one that the ids or `id_pattern` spell out."""
    if request.key:
        if request.key not in offered:
            raise InputError(f"{place} has no {request.key!r}. {suggest(request.key, offered)}")
        return request.key
    for quantity, ids in offered.items():
        if _wants_whole_headings([headings[at] for at in ids], list(ids.values()), request):
            return quantity
    return next(iter(offered))


def _wants_whole_headings(whole: list[str], bare: list[str], request: Request) -> bool:
    if request.samples_among(whole) > request.samples_among(bare):
        return True
    pattern = request.id_pattern
    return bool(pattern and re.search(pattern, whole[0]) and not re.search(pattern, bare[0]))
