"""What base learners and integrators share: settings as fields, and a search space over them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, ClassVar, Self, dataclass_transform

from sklearn.base import BaseEstimator

from fusebench.arrays import Kind
from fusebench.errors import InputError, some

ALL_KINDS: tuple[Kind, ...] = ("classification", "regression", "survival")


@dataclass(frozen=True)
class Range:
    """An interval to search: of whole numbers when both ends are `int`, unless the setting is a
    `float`."""

    low: float
    high: float
    log: bool = False


Space = Mapping[str, Range | Sequence[Any]]


@dataclass_transform(kw_only_default=True, eq_default=False)
@dataclass(kw_only=True, eq=False, repr=False)
class Tunable(BaseEstimator):
    """A scikit-learn estimator whose annotated class attributes are its settings.

    Names that end in `_` are fitted state, not settings.
    """

    kinds: ClassVar[Sequence[Kind]] = ("classification",)
    """The kinds of outcome that it can learn. A subclass must say so again, since its own code may
    take labels for classes."""
    space: ClassVar[Space] = {}
    """The settings to tune: a `Range` or a list of choices for each."""
    budget: ClassVar[int] = 20
    """The most trials worth spending. A study's `trials` is a ceiling above this."""
    closed_form: ClassVar[bool] = False
    """Every choice costs next to nothing, so the whole path is scored instead of searched."""
    keeps_rows: ClassVar[bool] = False
    """Set it where the fitted state includes training rows: a saved model must say so."""
    files: ClassVar[Sequence[str]] = ()
    """The settings that are paths of data files. Their content is part of the resume key."""

    search: Mapping[str, Range | Sequence[Any] | None] | None = None
    """Ranges that replace those of `space`; `None` holds a setting at its value."""

    seed: int = 0
    """For every random draw. The engine derives one for each fit."""

    _given = ()  # type: tuple[str, ...]
    """The settings that the caller gave. They are not tuned, even where they equal the default."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "kinds" not in vars(cls):
            cls.kinds = Tunable.kinds
        own = {k: v for k, v in inspect.get_annotations(cls).items() if not k.endswith("_")}
        inherited = {field.name: field.type for field in fields(cls)}
        overridden = {name: inherited[name] for name in vars(cls) if name in inherited}
        cls.__annotations__ = overridden | own
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    def __new__(cls, *_: Any, **settings: Any) -> Self:
        self = super().__new__(cls)
        self._given = tuple(sorted(settings))
        return self

    def set_params(self, **settings: Any) -> Self:
        super().set_params(**settings)
        self._given = tuple(sorted({*self._given, *settings}))
        return self

    def __sklearn_clone__(self) -> Self:
        """Cloning passes every setting to the constructor, which must not count as giving it."""
        copy: Self = super().__sklearn_clone__()
        copy._given = self._given
        return copy

    def search_space(self) -> Space:
        """`space` as `search` amends it, less the settings that were given or changed."""
        free = {name: values for name, values in self.space.items() if self._is_free(name)}
        amended = {**free, **(self.search or {})}
        return {name: values for name, values in amended.items() if values is not None}

    def _is_free(self, setting: str) -> bool:
        value = getattr(self, setting)
        return setting not in self._given and value == getattr(type(self), setting, value)

    def is_real(self, setting: str) -> bool:
        """Whether a setting is a `float`, by its annotation or by its value."""
        annotation = next((str(f.type) for f in fields(self) if f.name == setting), "")
        return "float" in annotation or isinstance(getattr(self, setting), float)

    def supports(self, kind: Kind) -> bool:
        return kind in self.kinds

    def data_files(self) -> list[Path]:
        return [Path(getattr(self, name)) for name in self.files if getattr(self, name)]

    def check(self) -> None:
        """Raise an `InputError` for a setting that cannot work. It runs before any fitting."""

    def validate(self) -> None:
        """The engine's own checks, which a plugin's `check` cannot switch off, and then that."""
        self.check()

    def require_one_of(self, attribute: str, choices: Sequence[Any]) -> None:
        if (value := getattr(self, attribute)) not in choices:
            raise InputError(
                f"`{attribute}` of {type(self).__name__} is {value!r}. "
                f"Choose from {some(choices, 10)}."
            )

    def having(self, **settings: Any) -> Self:
        """A copy with other settings: `clone` and `set_params`, at a hundredth of their cost."""
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), **settings)
        return other

    def unfitted(self) -> Self:
        """A copy without fitted state."""
        other = object.__new__(type(self))
        other.__dict__.update({k: v for k, v in vars(self).items() if not k.endswith("_")})
        return other
