"""What makes two runs the same study, so that they share a results folder and an experiment.

A study is its file. When the file has moved, or there is none, it is known by its data. Where
another study has taken its name, it goes by a longer one: `study-ppmi` for `ppmi/study.yaml`.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from platform import node
from typing import Any


@dataclass(frozen=True)
class Identity:
    name: str
    file: Path | None
    """Resolved. `None` for a study that was given as keywords, or is bundled."""
    marks: frozenset[str]
    """Digests of its data. Studies with one in common are about the same cohort."""
    sizes: Mapping[str, int]
    """For each target, the number of samples."""
    modalities: frozenset[str]

    def record(self, anchor: Path | None) -> str:
        """What to store with its results. `anchor` is their folder, or `None` on a server."""
        record: dict[str, Any] = {"name": self.name, "marks": sorted(self.marks)}
        if self.file:
            record |= {"file": str(self.file), "host": node()}
        if self.file and anchor:  # this still holds after the whole project has moved
            record["relative"] = os.path.relpath(self.file, anchor.resolve())
        return json.dumps(record)

    def choose(self, records: Mapping[str, str], anchor: Path | None) -> str:
        """Its name among those in use, each with its `record`, or "" where it has none."""
        known = {name: _parse(text) for name, text in sorted(records.items())}
        namesakes = {name: own for name, own in known.items() if own.get("name") == self.name}
        files = {name: _files(own, anchor) for name, own in namesakes.items()}
        for name in namesakes:
            if self.file in files[name]:
                return name
        for name, own in namesakes.items():
            alike = ("file" in own) == bool(self.file) and self.marks & set(own["marks"])
            if alike and not files[name]:
                return name
        taken = {name.casefold() for name in records}  # as the file systems of macOS compare them
        return next(name for name in self._names() if name.casefold() not in taken)

    def resembles(self, target: str, samples: int, modalities: Iterable[str]) -> bool:
        """Whether results that have no record, those of version 0.1, could be this study's."""
        return self.sizes.get(target) == int(samples) and self.modalities == set(modalities)

    def _names(self) -> Iterator[str]:
        yield self.name
        longer = self.name
        if self.file:
            hints = (self.file.parent.name, self.file.stem)
            if hint := next((hint for hint in hints if hint not in ("", self.name, "study")), ""):
                longer = f"{self.name}-" + re.sub(r"[^\w-]", "_", hint)[:40]
                yield longer
        yield from (f"{longer}-{number}" for number in count(2))


def _parse(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except ValueError:
        return {}


def _files(record: Mapping[str, Any], anchor: Path | None) -> list[Path]:
    """The study file that a record names, if it is still there."""
    places = []
    if anchor and "relative" in record:
        places.append(Path(os.path.normpath(anchor.resolve() / record["relative"])))
    if record.get("host") == node():
        places.append(Path(record["file"]))
    # Unlike Path.is_file, this does not raise on a path in a colleague's closed folder.
    return [place.resolve() for place in places if os.path.isfile(place)]  # noqa: PTH113
