"""Right-censored survival from two columns: the time, and whether it ended in the event."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from fusebench.arrays import Ints, Labels, survival_labels
from fusebench.errors import InputError, some
from fusebench.reading.cells import MISSING
from fusebench.reading.classes import named_value
from fusebench.reading.headings import spaced
from fusebench.reading.labels import Conventions, tidy
from fusebench.reading.sample_table import SampleTable
from fusebench.study.sections import TargetSource

_EVENT = re.compile(r"1( ?:.*)?|true|t|yes|y|dead|deceased|died|death|event")
_CENSORED = re.compile(r"0( ?:.*)?|false|f|no|n|alive|living|censored|no event")
_TIME_WORDS = {"time", "futime", "survtime", "ttd", "tte", "duration", "followup"}
_TIME_WORDS |= {"days", "weeks", "months", "years"}
_EVENT_WORDS = ["event", "status", "fustat", "dead", "death", "died", "deceased", "censored"]
_EVENT_WORDS += ["censor", "censoring", "cens"]
_NEUTRAL_WORDS = {"os", "overall", "survival", "surv", "vital", "to", "in", "last", "follow", "up"}
_NEUTRAL_WORDS |= {"fu", "observed", "indicator"}


def read_survival(
    source: TargetSource, table: SampleTable, rows: Ints, conventions: Conventions
) -> tuple[Labels, dict[str, list[str]]]:
    """The labels at `rows`, and the values that were taken for `events` and for `censored`.

    A sample that lacks either column has the time NaN, and no event.
    """
    place = table.raw.place
    time_column, event_column = source.columns
    time = table.numbers(time_column, conventions, rows)
    texts = table.labels(event_column, conventions)
    values = sorted({*texts} - {""})
    if source.event_value:
        key = f"{place}: `event_value`"
        events = [named_value(value, values, key, event_column) for value in source.event_value]
    elif (evident := evident_events(event_column, values)) is not None:
        events = evident
    else:
        raise InputError(
            f"{place}: the event column {event_column!r} holds {some(values)}, and it is not "
            "clear which of them means the event. Say so in the target, as in "
            f"{{time: {time_column}, event: {event_column}, event_value: ...}}."
        )
    time[texts[rows] == ""] = np.nan
    if (negative := time < 0).any():
        raise InputError(
            f"{place}: the time {time_column!r} is negative for {some(table.ids[rows][negative])}. "
            "Correct it, or leave it blank; a code for a missing time goes under `missing`."
        )
    event = np.array([text in events for text in texts[rows]], bool) & ~np.isnan(time)
    censored = [value for value in values if value not in events]
    return survival_labels(time, event), {"events": events, "censored": censored}


def evident_events(column: str, values: Sequence[str]) -> list[str] | None:
    """The values that mean the event, or None unless every value speaks for itself."""
    words = [value.casefold() for value in values]
    if not all(_EVENT.fullmatch(word) or _CENSORED.fullmatch(word) for word in words):
        return None
    # Under a heading such as `censored` or `alive`, 1 and `yes` may well mean the opposite.
    inverted = re.search(r"cens|cnsr|alive|living|surviv(ed|or)", column.casefold())
    if inverted and {*words} & {"0", "1", "true", "false", "t", "f", "yes", "no", "y", "n"}:
        return None
    return [value for value in values if _EVENT.fullmatch(value.casefold())]


def refuse_half_of_pair(column: str, table: SampleTable) -> None:
    """A time alone takes censored samples for events, and an event alone ignores follow-up."""
    heading = table.raw.names[table.raw.column(column)]
    for time, event in survival_pairs(table):
        if heading in (time, event):
            kind = "regression" if heading == time else "classification"
            raise InputError(
                f"{table.raw.place}: {time!r} and {event!r} are a survival time and its event, so "
                f"{heading!r} alone would ignore censoring. Write `target: {{time: {time}, event: "
                f"{event}}}`; or, to model it as it is, `target: {{column: {heading}, kind: "
                f"{kind}}}`."
            )


def survival_pairs(table: SampleTable) -> Iterator[tuple[str, str]]:
    """Each column that is named and filled like a follow-up time, with its likeliest event."""
    raw = table.raw
    # The unit of `Overall Survival (Months)` counts as a word.
    headings = spaced([raw.names[at].replace("(", " ") for at in raw.texts]).to_pylist()
    words = {at: heading.split() for at, heading in zip(raw.texts, headings, strict=True)}
    for time in [at for at, own in words.items() if _TIME_WORDS.intersection(own)]:
        values = raw.values[:, time][~np.isnan(raw.values[:, time])]
        if len(np.unique(values)) <= 10 or (values < 0).mean() > 0.05:
            continue
        events = [at for at in words if at != time and _is_event_of(words[at], words[time])]
        events.sort(key=lambda at: _rank(words[at], words[time]))
        for event in events:
            if _is_indicator(raw.text(event)):
                yield raw.names[time], raw.names[event]
                break


def _is_event_of(event: list[str], time: list[str]) -> bool:
    """As `status` of `time`, `PFS_STATUS` of `PFS_MONTHS`, and `OS` of `OS.time`."""
    if not event or _TIME_WORDS.intersection(event):
        return False
    general = {*_TIME_WORDS, *_EVENT_WORDS, *_NEUTRAL_WORDS}
    same_endpoint = {*event} - general == {*time} - general
    return same_endpoint and ({*event} <= {*time} or not {*event}.isdisjoint(_EVENT_WORDS))


def _rank(event: list[str], time: list[str]) -> tuple[int, int]:
    """Lowest for the likeliest: `OS_STATUS` goes with `OS_MONTHS` before `VITAL_STATUS` does."""
    usual = min((_EVENT_WORDS.index(word) for word in event if word in _EVENT_WORDS), default=0)
    return -len({*event} & {*time}), usual


def _is_indicator(texts: list[str]) -> bool:
    values = sorted({tidy(text).casefold() for text in {*texts}} - MISSING)
    return len(values) == 2 and (values == ["1", "2"] or evident_events("", values) is not None)
