"""Olink's NPX exports: the long one, with a row for each sample and assay, and the wide one."""

import re
from collections.abc import Iterator
from itertools import islice

from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.dialects.dialect import (
    CONTROL,
    METADATA,
    Dialect,
    Recognised,
    fields,
    find,
    first_field,
    joined,
)
from fusebench.reading.request import Request
from fusebench.study.sections import LongLayout

_CONTROL_ID = re.compile(r"(?i)(control_sample|neg(ative)?[ _](ctrl|control)|plate[ _]c|ipc\b).*")
_CONTROL_ASSAY = re.compile(r"(?i)(inc|ext|det|amp)\w* (ctrl|control)( \d+)?")
_FOOTER = re.compile(r"(?i)(.* )?(LOD|[LU]LOQ)|Missing Data freq.*|Normalization|Assay warning")


def read_long(
    head: list[Row], rows: Iterator[Row], request: Request, place: str
) -> Recognised | None:
    if request.is_sample_table or not re.search("(?i)NPX|Quantified", head[0][1]):
        return None
    headings = fields(head[0])
    sample, assay = find(headings, "sampleid"), find(headings, "assay", "olinkid")
    value = find(headings, "npx", "pcnormalizednpx", "quantifiedvalue")
    if sample is None or assay is None or value is None:
        return None
    olink_id = find(headings, "olinkid")
    usual = LongLayout(sample=headings[sample], feature=[headings[assay]], value=[headings[value]])
    dialect = Dialect(
        "Olink NPX",
        may_be_counts=False,
        long=usual,
        tie_break=None if olink_id is None else headings[olink_id],
    )
    sample_type, assay_type = find(headings, "sampletype"), find(headings, "assaytype")

    def table() -> Iterator[Row]:
        yield head[0]
        controls: dict[str, bool] = {}
        control_assays: dict[str, bool] = {}
        for row in islice(rows, 1, None):
            cells = row[1].split(SEPARATOR)
            if len(cells) < len(headings):
                yield row  # To be refused as any short row is.
                continue
            if (name := cells[sample]) not in controls:
                kind = "" if sample_type is None else cells[sample_type]
                controls[name] = _is_control(name, kind, request)
                if controls[name]:
                    dialect.controls.append(name)
            if cells[assay] not in control_assays:
                kind = "" if assay_type is None else cells[assay_type].casefold()
                is_named_so = bool(_CONTROL_ASSAY.fullmatch(cells[assay]))
                control_assays[cells[assay]] = "ctrl" in kind or is_named_so
            if not controls[name] and not control_assays[cells[assay]]:
                yield row

    return Recognised(dialect, table())


def read_wide(
    head: list[Row], rows: Iterator[Row], request: Request, place: str
) -> Recognised | None:
    """Lines that describe the assays, down to `OlinkID`; the samples; then limits of detection."""
    labels = [first_field(row).replace(" ", "") for row in head[:10]]
    if "Assay" not in labels or "OlinkID" not in labels:
        return None
    line = labels.index("Assay")
    assays, olink_ids = fields(head[line]), fields(head[labels.index("OlinkID")])
    olink_ids += [""] * (len(assays) - len(olink_ids))
    dialect = Dialect("Olink NPX, wide", "rows", label_column=0, may_be_counts=False)
    names = ["SampleID"]
    for at, assay in enumerate(assays[1:], 1):
        if _CONTROL_ASSAY.fullmatch(assay):
            dialect.not_measured[at] = CONTROL
        elif not olink_ids[at].startswith("OID"):  # Plate ID, QC Warning and the like.
            dialect.not_measured[at] = METADATA
        is_repeated = at not in dialect.not_measured and assays.count(assay) > 1
        names.append(f"{assay} ({olink_ids[at]})" if is_repeated else assay)

    def table() -> Iterator[Row]:
        yield joined(head[line][0], names)
        for row in islice(rows, max(line, labels.index("OlinkID")) + 1, None):
            name = first_field(row)
            if _is_control(name, "", request):
                dialect.controls.append(name)
            elif name and name != "Unit" and not _FOOTER.fullmatch(name):
                yield joined(row[0], ("" if cell == "No Data" else cell for cell in fields(row)))

    return Recognised(dialect, table())


def _is_control(name: str, kind: str, request: Request) -> bool:
    looks_so = "control" in kind.casefold() or _CONTROL_ID.fullmatch(name)
    return bool(looks_so) and not request.samples_among([name])
