"""One refusal that names every faulty column of a table."""

import re
from collections import Counter
from dataclasses import dataclass, field

from fusebench.errors import InputError, some
from fusebench.reading.layout import Table

NEARLY_A_NUMBER = re.compile(r"\W*\d[\d.,\s']*\W*")
MOST_NAMED = 200
"""More columns than any clinical table has faults in, and few enough for a terminal."""


class FaultyColumns(InputError):
    """The faults of one table. Those of the study's other tables can be added to it."""


@dataclass(frozen=True)
class Fault:
    feature: str
    strays: dict[int, str] = field(default_factory=dict)
    """The words among its numbers, by row."""
    spellings: tuple[str, ...] = ()
    """Its categories that differ only in letter case."""


def faulty_columns(table: Table, faults: list[Fault], is_training: bool) -> FaultyColumns:
    sentences = []
    if mixed := [fault for fault in faults if fault.strays]:
        sentences.append(_strays(table, mixed, is_training))
    if cased := [fault for fault in faults if fault.spellings]:
        found = "; ".join(f"in {f.feature!r}, {some(f.spellings)}" for f in cased[:MOST_NAMED])
        sentences.append(
            f"{table.raw.place}: {found} differ only in letter case. If they mean different "
            f"things, set `case_sensitive: {_listed(cased)}`; if the same, `case_sensitive: false`."
        )
    if is_training and len(faults) <= MOST_NAMED:
        sentences.append(f"To do without, give the modality `exclude: {_listed(faults)}`.")
    return FaultyColumns(" ".join(sentences))


def _strays(table: Table, faults: list[Fault], is_training: bool) -> str:
    first, *others = faults
    row, word = min(first.strays.items())
    text = f"{table.cell(row, first.feature)}: {word[:60]!r} is not a number"
    if len(first.strays) > 1:
        text += f" ({len(first.strays):,} of its cells are not)"
    words = Counter(word for fault in faults for word in fault.strays.values())
    if len(others) >= MOST_NAMED:
        commonest = some(word[:30] for word, _ in words.most_common())
        text += f". {len(others):,} more features have words among their numbers: {commonest}"
    elif others:
        examples = (
            f"{min(fault.strays.items())[1][:30]!r} in {fault.feature!r}" for fault in others
        )
        text += f". Nor is {', '.join(examples)}"
    if any(map(NEARLY_A_NUMBER.fullmatch, words)):
        text += ". Write plain numbers, with the file's `decimal` mark and no thousands separators."
    else:
        text += ". Correct such cells, or leave them blank."
    if is_training:
        text += (
            " If a word stands for a missing value, list it under `missing`; if a column holds "
            "categories, list the column under `categorical`."
        )
    return text


def _listed(faults: list[Fault]) -> str:
    """As a YAML list."""
    names = (fault.feature for fault in faults[:MOST_NAMED])
    quoted = (
        name if re.fullmatch(r"\w[\w.-]*", name) else "'" + name.replace("'", "''") + "'"
        for name in names
    )
    return f"[{', '.join(quoted)}]"
