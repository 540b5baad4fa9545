"""A long table, which has one row for each measurement, turned into one row for each sample."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fusebench.arrays import Ints
from fusebench.data.limits import check_shape
from fusebench.errors import InputError, some
from fusebench.reading import cells
from fusebench.reading.cells import Row
from fusebench.reading.dialects import Dialect
from fusebench.reading.raw_table import RawTable, find_column, word_table
from fusebench.reading.request import Request
from fusebench.reading.rows import column_of, decimal_mark, split_ahead
from fusebench.study.sections import LongLayout


def long_layout(header: list[str], dialect: Dialect, request: Request) -> LongLayout | None:
    """The study's, else that of training where the table has its columns, else the format's."""
    if request.long:
        return request.long
    if trained := request.recipe.get("long"):
        headings = {name.casefold() for name in header}
        needed = [trained["sample"], *trained["feature"], *trained["value"]]
        if all(name.casefold() in headings for name in needed):
            return LongLayout.model_validate(trained)
    return dialect.long


def raw_from_long(
    header: list[str],
    rows: Iterator[Row],
    dialect: Dialect,
    request: Request,
    place: str,
    semicolons: bool,
) -> RawTable:
    """By `dialect.long`. With several value columns, a feature is called `column (feature)`."""
    layout = dialect.long
    assert layout is not None
    sample = find_column(header, layout.sample, place)
    keys = [find_column(header, name, place) for name in layout.feature]
    measured = [find_column(header, name, place) for name in layout.value] or [
        at for at, name in enumerate(header) if name and at not in (sample, *keys)
    ]
    spare = [header.index(dialect.tie_break)] if dialect.tie_break else []
    text, lines = _columns(rows, len(header), {sample, *keys, *measured, *spare}, place)
    if text.empty:
        raise InputError(f"{place} has a header but no data. Export it again.")
    if (blank := (text[sample] == "").to_numpy()).any():
        raise InputError(
            f"{place}, line {lines[blank][0]} has no sample id in the column {layout.sample!r}. "
            "Give it one, or remove the row."
        )
    samples, ids = pd.factorize(text[sample])
    features, labels = _features(text[keys], text[spare])
    used = _without_repeats(text, samples, features, labels, [sample, *measured], request, place)

    # Each pair of a value column and a feature that holds anything becomes a column.
    names, parts = [layout.sample], []
    for column in measured:
        filled = used[(text[column] != "").to_numpy()[used]]
        codes, own = pd.factorize(features[filled], sort=True)
        parts.append((samples[filled], len(names) + codes, text[column].iloc[filled]))
        if len(layout.value) == 1:
            names += [labels[at] for at in own]
        else:
            names += [f"{header[column]} ({labels[at]})" for at in own]
    check_shape(place, len(ids), len(names))
    at_row, at_column = (np.concatenate([part[axis] for part in parts]) for axis in (0, 1))
    typed = pa.chunked_array([pa.array(part[2], pa.large_string()) for part in parts])
    typed = typed.combine_chunks()
    numbers, found = cells.parse(typed, decimal_mark(typed[:500_000], request, place, semicolons))
    values = np.full((len(ids), len(names)), np.nan, np.float32)
    values[at_row, at_column] = numbers
    return RawTable(
        place,
        names,
        values,
        word_table(at_row[found], at_column[found], typed.take(found)),
        {0: pa.array(ids.to_numpy(object), pa.large_string())},
        dialect=replace(dialect, samples_in="rows", label_column=0),
    )


def _columns(
    rows: Iterator[Row], width: int, wanted: set[int], place: str
) -> tuple[pd.DataFrame, Ints]:
    """The text of the `wanted` columns, by position, and each row's line."""
    parts: dict[int, list[pa.Array]] = {column: [] for column in wanted}
    lines = [np.empty(0, int)]
    for batch, text in split_ahead(rows, width, place):
        lines.append(np.array(batch, int))
        for column, own in parts.items():
            own.append(column_of(text, column, width))
    columns = {at: pa.chunked_array(own, pa.large_string()) for at, own in parts.items()}
    frame = pd.DataFrame({at: pd.array(column, dtype="str") for at, column in columns.items()})
    return frame, np.concatenate(lines)


def _features(keys: pd.DataFrame, tie_break: pd.DataFrame) -> tuple[Ints, list[str]]:
    """Each row's feature, and the features' names."""
    both = pd.concat([keys, tie_break], axis=1, ignore_index=True)
    codes = both.groupby(list(both.columns), sort=False).ngroup().to_numpy()
    distinct = both.iloc[np.unique(codes, return_index=True)[1]].to_numpy(object)
    names = pd.Series([" ".join(filter(None, row[: keys.shape[1]])) for row in distinct], dtype=str)
    if tie_break.shape[1]:
        names = names.mask(names.duplicated(keep=False), names + " (" + distinct[:, -1] + ")")
    return codes, names.tolist()


def _without_repeats(
    text: pd.DataFrame,
    samples: Ints,
    features: Ints,
    labels: list[str],
    columns: list[int],
    request: Request,
    place: str,
) -> Ints:
    """The first row for each sample and feature. A later one that differs is refused."""
    cell = pd.Series(samples * len(labels) + features)
    rivals = text.loc[cell.duplicated(keep=False), columns].assign(cell=cell).drop_duplicates()
    rivals = rivals[rivals["cell"].duplicated()]
    ids = rivals[columns[0]]
    if request.is_sample:
        ids = ids[ids.isin(list(filter(request.is_sample, ids.unique())))]
    if len(ids):
        raise InputError(
            f"{place} has several different values of one feature for the samples "
            f"{some(ids.unique())}, as of {labels[features[ids.index[0]]]!r}. Under `long`, add to "
            "`feature` the column that tells them apart, such as the visit; or keep one of each."
        )
    return np.flatnonzero(~cell.duplicated())


def refuse_if_long(raw: RawTable, column: int) -> None:
    """Where the ids in `column` repeat once for each value of another, say how to read that."""
    ids = pd.Series(raw.text(column))
    if ids.nunique() > 0.8 * len(ids):
        return
    texts = {at: pd.Series(raw.text(at)) for at in raw.texts if at != column}
    worded = {*raw.words["column"].unique()}
    keys = [
        at
        for at, own in texts.items()
        if own.nunique() <= len(ids) / 2
        and (at in worded or not cells.has_fractions(raw.values[:, at]))
        and pd.concat([ids, own], axis=1).duplicated().mean() < 0.1
    ]
    if not keys:
        return
    feature = [min(keys, key=lambda at: (at not in worded, texts[at].nunique()))]
    if raw.names[feature[0]].startswith("redcap_"):
        feature = [
            at for at in texts if raw.names[at].startswith(("redcap_event", "redcap_repeat"))
        ]
    numeric = [at for at in texts if at not in worded and at not in keys and at not in feature]
    named = ", ".join(raw.names[at] for at in feature)
    key = f"sample: {raw.names[column]}, feature: {named if len(feature) == 1 else f'[{named}]'}"
    # One column of numbers without gaps, or one that varies far more than the rest, is the value.
    filled = [at for at in numeric if (texts[at] != "").mean() > 0.8]
    filled.sort(key=lambda at: -texts[at].nunique())
    rivals = [at for at in numeric if at not in filled[:1]]
    if filled and all(texts[filled[0]].nunique() > 5 * texts[at].nunique() for at in rivals):
        key += f", value: {raw.names[filled[0]]}"
    raise InputError(
        f"{raw.place} is a long table: each {raw.names[column]!r} has a row for each "
        f"{raw.names[feature[0]]!r}. To read it with one row a sample, give the modality "
        f"`long: {{{key}}}`."
    )
