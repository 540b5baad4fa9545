"""Writing files: whole or not at all, never over an input, and so that users' text stays text."""

import errno
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fusebench.errors import InputError, RunError

FORMULA = r"(?s)^(?:[=@\t\r]|[+-].*[^\d.])"
"""What a spreadsheet would evaluate. A signed number or a lone sign is none."""


def file_name(name: str) -> str:
    """One path component: the name itself where that is safe on every system, else a stand-in."""
    safe = re.sub(r'[\\/:*?"<>|%#\x00-\x1f]|^[. ]|[. ]$', "_", name)[:60]
    return name if safe == name else f"{safe}-{sha256(name.encode()).hexdigest()[:6]}"


def model_folder(method: str) -> str:
    """The folder under `models/` of a method's saved model: `panel-10` for `panel:10`."""
    return file_name(method.replace(":", "-"))


def write_table(table: pd.DataFrame, path: Path) -> None:
    """As CSV, with an apostrophe before any text that would be taken for a formula."""
    guarded = {}
    for name, cells in table.select_dtypes(["object", "str", "category"]).items():
        guarded[name] = cells = cells.astype("str")
        if (formulas := cells.str.contains(FORMULA)).any():
            guarded[name] = cells.mask(formulas, "'" + cells)
    path.parent.mkdir(parents=True, exist_ok=True)
    table = table.assign(**guarded)
    if len(table) < 100_000:
        table.to_csv(path, index=False)
    else:  # ten times as fast, but it quotes every text
        pyarrow.csv.write_csv(pa.Table.from_pandas(table, preserve_index=False), path)


def refuse_inputs(outputs: Iterable[Path], inputs: Collection[Path]) -> None:
    """Raise `InputError` if an output is an input under any name, or lies in an input folder."""
    given = [path for path in inputs if path.exists()]
    for output in outputs:
        real = output.resolve()
        places = [place for place in (real, *real.parents) if place.exists()]
        for path in given:
            if any(path.samefile(place) for place in places):
                raise InputError(
                    f"Writing {output} would change the input {path}. Choose another place for it."
                )


@contextmanager
def replacing(outputs: Collection[Path], inputs: Collection[Path] = ()) -> Iterator[list[Path]]:
    """A temporary path to write to for each of `outputs`, in their order.

    They take the outputs' places only when the block ends well, so a full disk or a kill leaves the
    earlier files as they were. Raises `InputError` for an output that is one of `inputs`, and
    `RunError` where the disk fails.
    """
    refuse_inputs(outputs, inputs)
    final = [path if _is_stream(path) else path.resolve() for path in outputs]
    for path in final:
        if final.count(path) > 1 or path.is_dir():
            raise InputError(f"{path} is a folder, or named for two outputs. Choose another file.")
    drafts = {
        path: path.with_name(f".partial-{os.getpid()}-{path.name}")
        for path in final
        if not _is_stream(path)
    }
    try:
        for path in drafts:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield [drafts.get(path, path) for path in final]
        for path, draft in drafts.items():
            flush(draft)
            if path.exists():
                shutil.copymode(path, draft)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        names = ", ".join(map(str, outputs))
        raise RunError(
            f"{names} could not be written: {cause_of(error)}. Earlier files are as they were."
        ) from error
    finally:
        for draft in drafts.values():
            if draft.exists():
                draft.unlink()


def _is_stream(path: Path) -> bool:
    """Such as /dev/stdout, which can be written to but not replaced."""
    return path.is_fifo() or path.is_char_device()


def flush(path: Path) -> None:
    """Wait until a file is on the disk. A network drive may report a full disk no sooner."""
    with path.open("r+b") as file:
        os.fsync(file)


def cause_of(error: OSError) -> str:
    """In plain words, for the middle of a sentence."""
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return "the disk is full"
    cause = os.strerror(error.errno).lower() if error.errno else str(error)
    return f"{cause} ({error.filename})" if error.filename else cause
