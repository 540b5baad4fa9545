"""What the parts of a study share, and the parts that say where its data is."""

from __future__ import annotations

from collections import Counter
from numbers import Number
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from fusebench.arrays import Kind
from fusebench.errors import some, suggest

DERIVED_KEYS = ("folder", "file", "independent")
"""Fields of a `Study` that its author does not write."""


def distinct(items: list[Any]) -> list[Any]:
    counts = Counter(getattr(item, "name", item) for item in items)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{some(repeated)} is listed twice. Keep one.")
    return items


ONE_OR_MORE = BeforeValidator(lambda v: [v] if isinstance(v, str | Number | dict) else v)
Name = Annotated[
    str, BeforeValidator(lambda v: str(v) if isinstance(v, Number) else v), Field(min_length=1)
]
Names = Annotated[list[Name], ONE_OR_MORE, AfterValidator(distinct)]


class Section(BaseModel):
    """A part of the study, which refuses a key that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                keys = [name for name in cls.model_fields if name not in DERIVED_KEYS]
                homes = [
                    name
                    for name, field in cls.model_fields.items()
                    if isinstance(field.default, Section)
                    and key in type(field.default).model_fields
                ]
                remedy = f"Put it under `{homes[0]}`." if homes else suggest(str(key), keys)
                raise ValueError(f"{key!r} is not a known key. {remedy}")
        return given


class TargetSource(Section):
    """The columns of the sample table that hold one outcome: `column`, or `time` and `event`."""

    name: Name
    """The default is the name of `column`, or of `time`."""
    column: Name | None = None
    kind: Kind | None = None
    """By default it is told from the column's values."""
    time: Name | None = None
    event: Name | None = None
    event_value: Names = []
    """The values of `event` that mean the event. Any other is a censored time."""
    times: Annotated[
        list[Annotated[float, Field(gt=0, allow_inf_nan=False)]],
        ONE_OR_MORE,
        AfterValidator(distinct),
        Field(max_length=20),
    ] = []
    """When survival probabilities are given, in the unit of `time`."""

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.column, self.time, self.event) if name]

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        if isinstance(given, str | Number):
            given = {"column": given}
        if not isinstance(given, dict):
            return given
        if given.get("time") is not None or given.get("event") is not None:
            return {"name": given.get("time") or given.get("event"), "kind": "survival"} | given
        if "column" not in given and "name" not in given and given.keys() <= {*cls.model_fields}:
            raise ValueError("Name its `column`, or for survival its `time` and `event`.")
        return {"name": given.get("column"), "column": given.get("name")} | given

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if self.kind != "survival":
            if self.time or self.event or self.event_value or self.times:
                raise ValueError(
                    "`time`, `event`, `event_value` and `times` are for survival, which is "
                    "written as {time: os_days, event: dead}."
                )
        elif self.column or not (self.time and self.event):
            raise ValueError(
                "Survival takes `time` and `event`, and no `column`: {time: os_days, event: dead}."
            )
        elif self.time.casefold() == self.event.casefold():
            raise ValueError("`time` and `event` name the same column. Give each its own.")
        return self


class Source(Section):
    """A table: a file, or a DataFrame in memory."""

    path: Any
    id: Name | None = None
    """The column that names the rows: sample ids, or features where samples are in columns."""
    header: bool = True
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    sheet: Name | None = None
    key: Name | None = None
    """Which array of an .npz, .h5ad or .h5mu file."""

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Source) else {"path": given}

    @field_validator("path")
    @classmethod
    def _is_table(cls, path: Any) -> Any:
        if not isinstance(path, str | Path) and not hasattr(path, "iloc"):
            raise ValueError("Give the path of one file (or, from Python, a DataFrame).")
        return path


class LongLayout(Section):
    """The columns of a table that has one row for each measurement."""

    sample: Name
    feature: Names = Field(min_length=1)
    """Several are joined into one name."""
    value: Names = []
    """The default is every other column."""
