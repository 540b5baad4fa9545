"""What is known about a table before its file is opened."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from fusebench.study.schema import ModalitySource
from fusebench.study.sections import LongLayout, Source


@dataclass(frozen=True, eq=False)
class Request:
    source: Source
    """A `ModalitySource`, unless the table is the sample table."""
    role: str
    """Names a DataFrame in messages."""
    likely: Iterable[str] = ()
    """Headings that it may have. They help to find the header, and their cells are kept as text."""
    required: tuple[str, ...] = ()
    """The columns that a sample table must have."""
    is_sample: Callable[[str], bool] | None = None
    """Whether a text is an id of the sample table. None where every sample is wanted."""
    id_pattern: str | None = None
    recipe: Mapping[str, Any] = field(default_factory=dict)
    """For new samples, how the modality was read in training."""

    @cached_property
    def expected(self) -> frozenset[str]:
        """Every heading that is named, in lower case."""
        names = (*self.likely, *self.required, self.source.id)
        return frozenset(name.casefold() for name in names if name)

    @property
    def is_sample_table(self) -> bool:
        return not isinstance(self.source, ModalitySource)

    @property
    def long(self) -> LongLayout | None:
        return self.source.long if isinstance(self.source, ModalitySource) else None

    @property
    def key(self) -> str | None:
        """Which of a file's several quantities or namings to take."""
        return self.source.key or self.recipe.get("key")

    def samples_among(self, texts: Iterable[str]) -> int:
        return sum(map(self.is_sample, set(texts))) if self.is_sample else 0
