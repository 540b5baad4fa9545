"""What a format says about its table, and the parts that the formats' readers share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fusebench.reading.cells import SEPARATOR, Row
from fusebench.reading.request import Request
from fusebench.study.sections import LongLayout

METADATA = "sample metadata"
CONTROL = "a decoy, contaminant or control"
UNASSIGNED = "a total, or unassigned reads"


@dataclass(frozen=True, eq=False)
class Dialect:
    """The defaults describe a plain table, of which nothing is known."""

    name: str = ""
    samples_in: Literal["rows", "columns"] | None = None
    label_column: int | None = None
    """The column that names the rows, unless the study or the known ids choose another."""
    leading: int = 0
    """How many columns stand before the measurements."""
    not_measured: dict[int, str] = field(default_factory=dict)
    """Why a feature is no measurement, by its column, or its row where samples are in columns.

    It is filled, like `controls`, as the rows are read.
    """
    controls: list[str] = field(default_factory=list)
    """The ids of calibrators, blanks and the like, whose rows are dropped."""
    may_be_counts: bool = True
    zero_is_missing: bool = False
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()
    """The columns that the file itself declares to be categories, and quantities."""
    long: LongLayout | None = None
    tie_break: str | None = None
    """In a long table, the column that tells apart the features that share a name."""
    choices: Mapping[str, str] = field(default_factory=dict)
    """What its reader chose, for `Request.recipe`."""


@dataclass(frozen=True, eq=False)
class Recognised:
    dialect: Dialect
    rows: Iterator[Row] | None = None
    """The file as a plain table with its header first, or None if it is one already."""


def fields(row: Row) -> list[str]:
    return [cell.strip() for cell in row[1].split(SEPARATOR)]


def first_field(row: Row) -> str:
    return row[1].partition(SEPARATOR)[0].strip()


def joined(line: int, cells: Iterable[str], width: int = 0) -> Row:
    """A row of these cells, with blank ones after them up to `width`."""
    cells = list(cells)
    return line, SEPARATOR.join(cells + [""] * (width - len(cells)))


def find(headings: Sequence[str], *names: str) -> int | None:
    """The position of the first of `names` that is there, in any case, spacing or punctuation."""
    plain = ["".join(filter(str.isalnum, heading)).casefold() for heading in headings]
    return next((plain.index(name) for name in names if name in plain), None)


def id_line(lines: Mapping[str, Sequence[str]], default: str, request: Request) -> str:
    """Of the lines that describe the samples, the one that holds the sample table's ids."""
    known = {name: request.samples_among(cells) for name, cells in lines.items()}
    if request.recipe.get("id_line") in lines:
        default = request.recipe["id_line"]
    best = max(known, key=lambda name: (known[name], name == default))
    return best if known[best] else default
