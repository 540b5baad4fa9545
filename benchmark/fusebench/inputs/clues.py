"""Finding the samples in a grid, from the ids or the features that are already known."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from fusebench.errors import InputError, some
from fusebench.inputs.cells import is_number
from fusebench.inputs.grid import NO_HEADER, Grid
from fusebench.inputs.ids import (
    NO_IDS,
    IdRule,
    id_column,
    is_row_numbers,
    near_misses,
    other_ids,
)
from fusebench.study import ModalitySource


@dataclass(frozen=True)
class Clues:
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

    def samples_among(self, texts: Iterable[str]) -> int:
        return len({self.rule.key(text) for text in texts} & self.ids.keys()) if self.ids else 0

    def features_among(self, texts: Iterable[str]) -> int:
        return len({text.partition(" (")[0] for text in texts} & self._stems)

    @cached_property
    def _stems(self) -> set[str]:
        """Without the part in brackets that tells repeated names apart."""
        return {name.partition(" (")[0] for name in self.features}


def known_names(
    grid: Grid, source: ModalitySource, count: Callable[[list[str]], int]
) -> Counter[int]:
    """For each column that may name the rows, how many known names it holds."""
    if source.id:
        column = grid.column(source.id)
        return +Counter({column: count(grid.text(column))})
    # A column headed by a known name holds values, which can pass for whole-number ids.
    columns = [at for at in grid.texts if at == 0 or not count([grid.names[at]])]
    return +Counter({at: count(grid.text(at, 20_000 if at else None)) for at in columns})


def samples_in(grid: Grid, source: ModalitySource, clues: Clues) -> str:
    count = clues.features_among if clues.features else clues.samples_among
    matches = known_names(grid, source, count)
    down, across = max(matches.values(), default=0), count(grid.names)
    if clues.features and not down + across:
        raise no_known_features(grid, clues.features, grid.names)
    in_rows, in_columns = (across, down) if clues.features else (down, across)
    if in_rows >= in_columns and headed_like_ids(grid, clues) is not None:
        return "rows"
    if 2 * min(down, across) > max(down, across):
        raise InputError(
            f"{grid.place}: both its header and its rows match the "
            f"{'features' if clues.features else 'sample ids'}. "
            "Set `samples_in` to rows or columns."
        )
    if not down + across:
        raise no_common_ids(grid, clues, None)
    return "rows" if in_rows > in_columns else "columns"


def headed_like_ids(grid: Grid, clues: Clues) -> int | None:
    """The column that is headed like the sample table's ids."""
    heading = (clues.id_heading or "").casefold()
    return next((at for at in grid.texts if heading and grid.names[at].casefold() == heading), None)


def matching_id_column(grid: Grid, source: ModalitySource, clues: Clues) -> int:
    if source.id:
        return grid.column(source.id)
    matches, headed = known_names(grid, source, clues.samples_among), headed_like_ids(grid, clues)
    numbers = {at for at in matches if is_row_numbers(grid, at)}
    if clues.numbered and numbers:
        raise InputError(f"{grid.place} and the sample table have row numbers, not ids. {NO_IDS}")
    if headed is not None and (headed in matches or not matches):
        return headed
    best = max(matches.values(), default=0)
    rivals = [at for at, count in matches.items() if count > 0.9 * best or at in numbers]
    if len({tuple(grid.text(at)) for at in rivals}) > 1:
        headings = some(grid.names[at] for at in rivals)
        raise InputError(f"{grid.place}: {headings} could each be the ids. Name one with `id`.")
    column = rivals[0] if rivals else id_column(grid, but=clues.features)
    if column is None:
        raise InputError(f"{grid.place} has no sample ids. Add a column of them.")
    return column


def check_join(grid: Grid, column: int, clues: Clues) -> None:
    """Two files that each number their own rows match perfectly, and pair the wrong samples."""
    for heading, own in other_ids(grid, column).items() if clues.rivals else ():
        for theirs in clues.rivals.values():
            shared = own.keys() & theirs.keys()
            crossed = sum(own[text] != theirs[text] for text in shared)
            if crossed > 1 and len(shared) > max(10, 0.9 * min(len(own), len(theirs))):
                raise InputError(
                    f"{grid.place}: {grid.names[column]!r} and {heading!r} could each be the ids, "
                    "and pair its rows with different samples. Name the sample table's with `id`."
                )


def no_known_features(grid: Grid, known: Iterable[str], found: Iterable[str]) -> InputError:
    return InputError(
        f"{grid.place} has none of the model's features, {some(known, 3)}. "
        f"It has {some(found, 3)}. Check that it is the right modality."
    )


def no_common_ids(grid: Grid, clues: Clues, ids: list[str] | None) -> InputError:
    """`ids` are the file's, where it is known which they are."""
    if ids is None:
        column = id_column(grid) or 0
        ids = grid.text(column, 20_000)
        if any(is_number(text) and "." in text for text in ids[:5]) and grid.words.empty:
            header = f" Nor has it a header. {NO_HEADER}" * all(map(is_number, grid.names))
            return InputError(f"{grid.place} has no sample ids, only numbers. {NO_IDS}{header}")
        found = f"Its rows are {some(ids, 3)}, and its columns {some(grid.names[1:], 3)}"
        ids = ids + grid.names
    else:
        found = f"Its ids are {some(ids, 3)}"
    remedy = near_misses(map(clues.rule.name, ids), clues.ids.values()) or (
        "Name the id column of either table with `id`, or the part that the ids share with "
        "`id_pattern`."
    )
    return InputError(
        f"{grid.place} has no sample ids in common with the sample table. {found}; "
        f"the sample table has {some(clues.ids.values(), 3)}. {remedy}"
    )
