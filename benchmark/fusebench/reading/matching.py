"""Finding the samples in a raw table, from the ids or the features that are already known."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fusebench.errors import InputError, some
from fusebench.reading.cells import has_fractions, is_number
from fusebench.reading.ids import (
    NO_IDS,
    IdRule,
    id_column,
    is_row_numbers,
    near_misses,
    other_ids,
    wrapped_ids,
)
from fusebench.reading.raw_table import NO_HEADER, RawTable
from fusebench.study.schema import ModalitySource


@dataclass(frozen=True)
class Matcher:
    """What is known before a file is opened: the study's samples, or a saved model's features."""

    rule: IdRule
    ids: Mapping[str, str] = field(default_factory=dict)
    """The sample table's ids by key, in its order."""
    id_heading: str | None = None
    numbered: bool = False
    """Whether those ids are only row numbers."""
    rivals: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Where those ids are guessed and whole numbers, the sample table's `other_ids`."""
    features: Collection[str] = ()

    def is_sample(self, text: str) -> bool:
        return self.rule.key(text) in self.ids

    def samples_among(self, texts: Iterable[str]) -> int:
        return len(self.ids.keys() & self.rule.each_key(texts)) if self.ids else 0

    def features_among(self, texts: Iterable[str]) -> int:
        return len({text.partition(" (")[0] for text in texts} & self._stems)

    @cached_property
    def _stems(self) -> set[str]:
        """Without the part in brackets that tells repeated names apart."""
        return {name.partition(" (")[0] for name in self.features}


def known_names(
    raw: RawTable, source: ModalitySource, count: Callable[[list[str]], int]
) -> Counter[int]:
    """For each column that may name the rows, how many known names it holds."""
    if source.id:
        column = raw.column(source.id)
        return +Counter({column: count(raw.text(column))})
    # A column headed by a known name holds values, which can pass for whole-number ids.
    columns = [at for at in raw.texts if at == 0 or not count([raw.names[at]])]
    if raw.dialect.leading:
        columns = [at for at in columns if at < raw.dialect.leading]
    # A column of measurements is passed over after a glance.
    columns = [
        at for at in columns if not has_fractions(raw.values[:50, at]) or count(raw.text(at, 200))
    ]
    return +Counter({at: count(raw.text(at, 20_000 if at else None)) for at in columns})


def samples_in(raw: RawTable, source: ModalitySource, matcher: Matcher) -> str:
    """`rows` or `columns`: as the study or the format says, else where the known names are."""
    if said := source.samples_in or raw.dialect.samples_in:
        return said
    count = matcher.features_among if matcher.features else matcher.samples_among
    matches = known_names(raw, source, count)
    down, across = max(matches.values(), default=0), count(raw.names)
    if matcher.features and not down + across:
        raise no_known_features(raw, matcher.features, raw.names)
    # Known features across the header, or known ids down a column, put the samples in rows.
    in_rows = across if matcher.features else down
    in_columns = down if matcher.features else across
    if in_rows >= in_columns and headed_like_ids(raw, matcher) is not None:
        return "rows"
    if 2 * min(down, across) > max(down, across):
        raise InputError(
            f"{raw.place}: both its header and its rows match the "
            f"{'features' if matcher.features else 'sample ids'}. "
            "Set `samples_in` to rows or columns."
        )
    if not down + across:
        raise no_common_ids(raw, matcher, None)
    return "rows" if in_rows > in_columns else "columns"


def headed_like_ids(raw: RawTable, matcher: Matcher) -> int | None:
    """The column that is headed like the sample table's ids."""
    heading = (matcher.id_heading or "").casefold()
    return next((at for at in raw.texts if heading and raw.names[at].casefold() == heading), None)


def matching_id_column(raw: RawTable, source: ModalitySource, matcher: Matcher) -> int:
    if source.id:
        return raw.column(source.id)
    matches = known_names(raw, source, matcher.samples_among)
    headed = headed_like_ids(raw, matcher)
    numbers = {at for at in matches if is_row_numbers(raw, at)}
    if matcher.numbered and numbers:
        raise InputError(f"{raw.place} and the sample table have row numbers, not ids. {NO_IDS}")
    if headed is not None and (headed in matches or not matches):
        return headed
    best = max(matches.values(), default=0)
    usual = raw.dialect.label_column
    if usual is not None and matches[usual] >= 0.9 * best:
        return usual
    rivals = [at for at, count in matches.items() if count > 0.9 * best or at in numbers]
    if len({tuple(raw.text(at)) for at in rivals}) > 1:
        headings = some(raw.names[at] for at in rivals)
        raise InputError(f"{raw.place}: {headings} could each be the ids. Name one with `id`.")
    column = rivals[0] if rivals else id_column(raw, but=matcher.features)
    if column is None:
        raise InputError(f"{raw.place} has no sample ids. Add a column of them.")
    return column


def check_join(raw: RawTable, column: int, matcher: Matcher) -> None:
    """Two files that each number their own rows match perfectly, and pair the wrong samples."""
    for heading, own in other_ids(raw, column).items() if matcher.rivals else ():
        for theirs in matcher.rivals.values():
            shared = own.keys() & theirs.keys()
            crossed = sum(own[text] != theirs[text] for text in shared)
            if crossed > 1 and len(shared) > max(10, 0.9 * min(len(own), len(theirs))):
                raise InputError(
                    f"{raw.place}: {raw.names[column]!r} and {heading!r} could each be the ids, "
                    "and pair its rows with different samples. Name the sample table's with `id`."
                )


def no_known_features(raw: RawTable, known: Iterable[str], found: Iterable[str]) -> InputError:
    return InputError(
        f"{raw.place} has none of the model's features, {some(known, 3)}. "
        f"It has {some(found, 3)}. Check that it is the right modality."
    )


def no_common_ids(raw: RawTable, matcher: Matcher, ids: list[str] | None) -> InputError:
    """`ids` are the file's, where it is known which they are."""
    if ids is None:
        column = id_column(raw) or 0
        ids = raw.text(column, 20_000)
        if any(is_number(text) and "." in text for text in ids[:5]) and raw.words.empty:
            message = f"{raw.place} has no sample ids, only numbers. {NO_IDS}"
            if all(map(is_number, raw.names)):
                message += f" Nor has it a header. {NO_HEADER}"
            return InputError(message)
        found = f"Its rows are {some(ids, 3)}, and its columns {some(raw.names[1:], 3)}"
        ids = ids + raw.names
    else:
        found = f"Its ids are {some(ids, 3)}"
    remedy = (
        near_misses(map(matcher.rule.name, ids), matcher.ids.values())
        or wrapped_ids(raw.names, matcher.ids.values())
        or wrapped_ids(ids, matcher.ids.values())
        or "Name the id column of either table with `id`, or the part that the ids share with "
        "`id_pattern`."
    )
    return InputError(
        f"{raw.place} has no sample ids in common with the sample table. {found}; "
        f"the sample table has {some(matcher.ids.values(), 3)}. {remedy}"
    )
