"""The faults that a user can put right, each reported as one plain message."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the place, the cause and the remedy; the exit status is 2."""


class RunError(RuntimeError):
    """The machine let a run down (a worker, the disk, the tracking server); the status is 1."""


def some(names: Iterable[object], most: int = 5) -> str:
    """A short, quoted list for a message: `'a', 'b' and 7 more`."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a name that is not known: the nearest one, or else the choices."""
    known = list(known)
    nearest = get_close_matches(word, known, n=1)
    return f"Did you mean {nearest[0]!r}?" if nearest else f"Choose from {some(known, 20)}."
