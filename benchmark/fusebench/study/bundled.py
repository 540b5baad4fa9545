"""The studies that come with fusebench."""

from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from fusebench.errors import InputError, suggest

DEFAULT = "brca"
SUITE = "suite"
"""Stands for every bundled study of real data."""

T = TypeVar("T")


def bundled() -> dict[str, Path]:
    """Study files by name. A wheel holds them in the package, a checkout at its root."""
    package = Path(__file__).parents[1]
    folder = (
        package / "studies" if (package / "studies").is_dir() else package.parents[1] / "studies"
    )
    return {path.parent.name: path for path in sorted(folder.glob("*/study.yaml"))}


def locate(study: str | Path) -> Path:
    """A study file, from its path, its folder or a bundled study's name."""
    path, known = Path(study), bundled()
    for candidate in (path, path / "study.yaml", known.get(str(study))):
        if candidate and candidate.is_file():
            return candidate
    if str(study) == SUITE:
        raise InputError(f"{SUITE!r} is several studies. Name one: `fusebench list` shows them.")
    if str(study).isidentifier() and not path.exists():
        remedy = suggest(str(study), [*known, SUITE])
        raise InputError(f"There is no study file or bundled study {str(study)!r}. {remedy}")
    return path


def expand(studies: Iterable[T]) -> list[T | Path]:
    """With the suite's files in place of its name, and a file that is named twice only once."""
    from fusebench.study.file import load_study

    expanded: list[T | Path] = []
    for study in studies:
        is_suite = isinstance(study, str) and study == SUITE
        if is_suite and not Path(SUITE).is_file() and not Path(SUITE, "study.yaml").is_file():
            expanded += [file for file in bundled().values() if not load_study(file).simulated]
        else:
            expanded.append(study)
    return list({_key(study): study for study in expanded}.values())


def _key(study: object) -> object:
    if not isinstance(study, str | Path):
        return id(study)
    try:
        return locate(study).resolve()
    except InputError:  # it is refused when its turn comes
        return study
