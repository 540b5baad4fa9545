"""What base learners and integrators share: settings as fields, and a search space over them."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, dataclass_transform

from sklearn.base import BaseEstimator


@dataclass(frozen=True)
class Range:
    """An interval to search: of whole numbers when both ends are `int`."""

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

    space: ClassVar[Space] = {}
    """The settings to tune: a `Range` or a list of choices for each."""
    budget: ClassVar[int] = 20
    """The most trials worth spending. A study's `trials` is a ceiling above this."""
    closed_form: ClassVar[bool] = False
    """Every choice costs next to nothing, so the whole path is scored instead of searched."""
    keeps_rows: ClassVar[bool] = False
    """Set it where the fitted state includes training rows: a saved model must say so."""

    search: Mapping[str, Range | Sequence[Any] | None] | None = None
    """Ranges that replace those of `space`; `None` holds a setting at its value."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        own = {k: v for k, v in inspect.get_annotations(cls).items() if not k.endswith("_")}
        fields = inspect.signature(cls.__init__).parameters
        overridden = {name: Any for name in vars(cls) if name in fields}
        cls.__annotations__ = overridden | own
        dataclass(kw_only=True, eq=False, repr=False)(cls)

    def search_space(self) -> Space:
        """`space` as `search` amends it, less the settings that were moved off their default."""
        kind = type(self)
        free = {
            k: v
            for k, v in self.space.items()
            if getattr(self, k) == getattr(kind, k, getattr(self, k))
        }
        return {k: v for k, v in {**free, **(self.search or {})}.items() if v is not None}

    def having(self, **settings: Any) -> Self:
        """A copy with other settings: `clone` and `set_params`, at a hundredth of their cost."""
        other = object.__new__(type(self))
        other.__dict__.update(vars(self), **settings)
        return other
