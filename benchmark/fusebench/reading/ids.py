"""Sample ids: which column holds them, and when two of them name the same sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from fusebench.errors import InputError, some
from fusebench.reading.cells import has_fractions
from fusebench.reading.header import ID_HEADINGS
from fusebench.reading.headings import is_unnamed
from fusebench.reading.raw_table import RawTable

NO_IDS = (
    "Add a column of sample ids, or name it with `id`. If every file lists the same samples "
    "in the same order, set `join: position`."
)
_COUNTER = re.compile(r"(?i)x(\.\d+)?|v1|index|level_0|row[\W_]?(id|no|names?|number)?|#")
"""What the row numbers are headed after a trip through R, pandas or a spreadsheet."""


@dataclass(frozen=True)
class IdRule:
    pattern: str | None = None

    def name(self, text: str) -> str:
        """The part that names the sample: the pattern's match, or its group if it has just one."""
        text = normalize("NFC", text)
        if not self.pattern:
            return text
        found = re.search(self.pattern, text) or re.search(self.pattern, text.replace(".", "-"))
        if found is None:
            return text
        part = found[1] if found.re.groups == 1 else found[0]
        return part or text

    def key(self, text: str) -> str:
        """Under a pattern, ids match however R's `make.names` rewrote them."""
        name = self.name(text)
        return re.sub(r"\W", ".", re.sub(r"^X(?=\d)", "", name)) if self.pattern else name

    def each_key(self, texts: Iterable[str]) -> list[str]:
        """Most ids are their own keys, which is quick to tell."""
        if self.pattern:
            return [self.key(text) for text in texts]
        return [text if text.isascii() else self.key(text) for text in texts]

    def keys(self, ids: list[str], place: str) -> list[str]:
        """One for each id, all different."""
        keys = self.each_key(ids)
        if len({*keys}) == len(keys):
            return keys
        spellings = defaultdict(list)
        for key, text in zip(keys, ids, strict=True):
            spellings[key].append(text)
        repeated = [texts for texts in spellings.values() if len(texts) > 1]
        if merged := [texts for texts in repeated if len(set(texts)) > 1]:
            raise InputError(
                f"{place}: `id_pattern` makes one sample of different ids: "
                f"{some(' = '.join(texts[:3]) for texts in merged)}. "
                "Lengthen the pattern, or keep one of each."
            )
        raise InputError(
            f"{place} has duplicate sample ids: {some(texts[0] for texts in repeated)}. Keep "
            "one of each, or name the right column with `id`. Repeated measurements need ids "
            "of their own, and their subject in `groups`."
        )


def id_column(raw: RawTable, but: Collection[str] = ()) -> int | None:
    """With no other ids to match: a column headed as ids are, else the first but row numbers."""
    if raw.dialect.label_column is not None:
        return raw.dialect.label_column
    columns = [at for at in raw.texts if raw.names[at] not in but and any(raw.text(at, 100))]

    def distinct(column: int) -> bool:
        filled = [text for text in raw.text(column) if text]
        return len(set(filled)) == len(filled)

    headed = [at for name in ID_HEADINGS for at in columns if raw.names[at].casefold() == name]
    for at in headed:
        if distinct(at) or at == columns[0]:
            return at
    if columns and is_row_numbers(raw, columns[0]):
        worded = set(raw.words["column"].unique())
        return next((at for at in columns[1:] if at in worded and distinct(at)), columns[0])
    return columns[0] if columns else None


def is_row_numbers(raw: RawTable, column: int) -> bool:
    """Whether this is the count of rows that pandas and R write unless told not to."""
    heading = raw.names[column]
    if column not in raw.texts or not (is_unnamed(heading) or _COUNTER.fullmatch(heading)):
        return False
    values = raw.values[:, column]
    counts = raw.text(column, 1)[0] in ("0", "1")
    return counts and bool((values == values[0] + np.arange(len(values))).all())


def other_ids(raw: RawTable, column: int) -> dict[str, dict[str, str]]:
    """For each further column that could be the ids: from its text to that of `column`."""
    ids = raw.text(column)
    others = [at for at in raw.texts if at != column and not has_fractions(raw.values[:, at])]
    found = {raw.names[at]: dict(zip(raw.text(at), ids, strict=True)) for at in others}
    return {name: own for name, own in found.items() if len(own) == len(ids)}


def ids_in(raw: RawTable, column: int) -> list[str]:
    ids = raw.text(column)
    if "" in ids:
        raise InputError(
            f"{raw.place}, {raw.line(ids.index(''))} has no sample id in the column "
            f"{raw.names[column]!r}. Give it one, or remove the row."
        )
    return ids


def check_spelling(
    ours: Mapping[str, str], theirs: Mapping[str, str], our_place: str, their_place: str
) -> None:
    """Refuse ids, given by key, that match only but for their spelling.

    Taken as they are, they would make two samples of one, each with part of its data.
    """
    only_ours = [text for key, text in ours.items() if key not in theirs]
    only_theirs = [text for key, text in theirs.items() if key not in ours]
    if only_ours and (hint := near_misses(only_ours, only_theirs)):
        raise InputError(f"{our_place} and {their_place} spell ids differently: {hint}")


def near_misses(ours: Iterable[str], theirs: Iterable[str]) -> str:
    """A sentence on ids that all but match, or nothing."""

    def loose(text: str) -> str:
        text = re.sub(r"\.0$|^x?0*(?=\d)", "", text.casefold())
        text = re.sub(r"(?<=\d)[\W_]+(?=\d)", " ", text)  # `1_11` is not `11_1`.
        return re.sub(r"(?<!\d) |[^\w ]|_| (?!\d)", "", text)

    known = {loose(text): text for text in theirs}
    for text in ours:
        if loose(text) in known:
            return (
                f"{text!r} and {known[loose(text)]!r} differ only in case, zeros or punctuation. "
                "Spell them alike; where R changed the punctuation, `id_pattern: '.+'` aligns them."
            )
    return ""


def wrapped_ids(texts: Sequence[str], ids: Iterable[str]) -> str:
    """A sentence with the `id_pattern` that finds the `ids` within file names, or nothing.

    featureCounts heads its columns `bam/S1.sorted.bam`, and MetaPhlAn `S1_profile`.
    """
    known = {*ids}
    names = [text.rpartition("/")[2] for text in texts]
    endings = Counter(
        name[mark.start() :]
        for name in names
        for mark in re.finditer(r"[._-]|Aligned", name)
        if name[: mark.start()] in known
    )
    for ending, count in endings.most_common(1):
        if count >= max(3, min(len(known), len(names)) / 2):
            pattern = f"([^/]+){re.escape(ending)}$"
            return f"To take the ids from those names, set `id_pattern: '{pattern}'`."
    return ""
