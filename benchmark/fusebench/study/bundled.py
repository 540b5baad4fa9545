"""The studies that come with fusebench."""

from pathlib import Path

from fusebench.errors import InputError, suggest

DEFAULT = "brca"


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
    if str(study).isidentifier() and not path.exists():
        raise InputError(
            f"There is no study file or bundled study {str(study)!r}. {suggest(str(study), known)}"
        )
    return path
