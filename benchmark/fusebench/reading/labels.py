"""Labels as people type them: one spelling for each class or category."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from unicodedata import normalize

import numpy as np

from fusebench.arrays import Floats
from fusebench.errors import InputError, some
from fusebench.reading.cells import MISSING, is_number

_CODE = re.compile(r"(?!(yes|no|pos|neg|low|men|old|y|n|m|f)$).{1,3}|((\w)\W?\3\W?)+")
"""Short codes and genotypes, in lower case, in which the case may carry meaning."""


class CaseConflict(InputError):
    """Short codes that differ only in letter case, which may or may not be one."""

    def __init__(self, message: str, spellings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.spellings = tuple(spellings)


@dataclass(frozen=True)
class Conventions:
    """What the study, or a saved model, says about how cells are meant."""

    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    case_sensitive: bool | Sequence[str] | None = None
    levels: Mapping[str, Sequence[str]] | None = None
    """A saved model's categories. Its other columns are numbers."""
    notes: list[str] = field(default_factory=list)
    """Gathers what the user should know about the readings made."""

    @property
    def missing_spellings(self) -> frozenset[str]:
        """Tidied, in lower case."""
        return MISSING | {tidy(text).casefold() for text in self.missing}

    @property
    def missing_numbers(self) -> Floats:
        return np.array([text for text in self.missing if is_number(text)], np.float32)

    @property
    def categories(self) -> Collection[str]:
        """The columns that are known to hold categories."""
        return self.categorical if self.levels is None else self.levels

    def is_categorical(self, column: str) -> bool:
        return column in self.categories

    def labels(self, texts: Sequence[str], column: str, place: str) -> list[str]:
        """Each text in its agreed spelling, or empty where it is missing."""
        missing = self.missing_spellings
        typed = Counter(texts)
        tidied = {text: "" if tidy(text).casefold() in missing else tidy(text) for text in typed}
        if self.levels is not None:
            known = self.levels.get(column, ())
            agreed = {label: find_label(label, known) or label for label in tidied.values()}
        else:
            agreed = self._merge_cases(Counter(tidied[text] for text in texts), column, place)
        merged = defaultdict(list)
        for text in sorted(typed):
            merged[agreed[tidied[text]]].append(text)
        for label, spellings in sorted(merged.items()):
            if label and len(spellings) > 1:
                self.notes.append(f"{place}: in {column!r}, {some(spellings)} are all {label!r}.")
        return [agreed[tidied[text]] for text in texts]

    def _merge_cases(self, counts: Counter[str], column: str, place: str) -> dict[str, str]:
        """The commonest spelling stands for the rest; a tie never depends on the order of rows."""
        sensitive = self.case_sensitive
        if sensitive is True or (isinstance(sensitive, Sequence) and column in sensitive):
            return {label: label for label in counts}
        alike = defaultdict(list)
        for label in sorted(counts, key=lambda label: (-counts[label], label)):
            alike[label.casefold()].append(label)
        for folded, spellings in alike.items():
            if sensitive is None and len(spellings) > 1 and _CODE.fullmatch(folded):
                raise CaseConflict(
                    f"{place}: in {column!r}, {some(sorted(spellings))} differ only in letter "
                    f"case. If they mean different things, set `case_sensitive: [{column}]`; "
                    "if the same, `case_sensitive: false`.",
                    sorted(spellings),
                )
        return {label: alike[label.casefold()][0] for label in counts}


def tidy(text: str) -> str:
    """Single spaces, one way to write an accent, and `1` for `1.0`."""
    text = " ".join(normalize("NFC", text).split())
    number = text.replace(",", ".")
    if "." in number and is_number(number) and float(number).is_integer():
        return str(int(float(number))) if abs(float(number)) < 2**53 else text
    return text


def find_label(name: str, labels: Iterable[str]) -> str | None:
    """The label that a name stands for: itself, or the only one that differs just in case."""
    name = tidy(name)
    alike = [label for label in labels if label.casefold() == name.casefold()]
    if name in alike:
        return name
    return alike[0] if len(alike) == 1 else None
