"""A raw table from any kind of file, or from a DataFrame."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from os.path import expanduser
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import feather
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from fusebench.data.limits import check_memory, check_shape
from fusebench.errors import InputError, some, suggest
from fusebench.reading.cells import SEPARATOR
from fusebench.reading.delimited import read_delimited
from fusebench.reading.dialects import Dialect
from fusebench.reading.hdf5 import read_hdf5
from fusebench.reading.raw_table import WIDEST_LONG, RawTable, position_names
from fusebench.reading.request import Request
from fusebench.reading.tables import read_frame, read_rows
from fusebench.study.schema import ModalitySource
from fusebench.study.sections import Source

_UNREAD = {".rds", ".rdata", ".rda", ".pkl", ".pickle", ".pt", ".mat", ".h5", ".json", ".sav"}
_UNREAD |= {".zip", ".zst", ".7z", ".tar", ".qza", ".biom", ".gctx", ".loom", ".pgen", ".dta"}
_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    zlib.error,
    lzma.LZMAError,
    BadZipFile,
    CalamineError,
    pa.ArrowException,
)
_THRIFT_LIMIT = 2**31 - 1
"""Arrow's default refuses the footer of a Parquet file with some 430,000 columns."""


def read_raw(request: Request, folder: Path) -> RawTable:
    source = request.source
    if isinstance(source.path, pd.DataFrame | pd.Series):
        raw = read_frame(pd.DataFrame(source.path), request, f"The DataFrame of {request.role}")
    else:
        path, place = folder / expanduser(source.path), str(source.path)
        with _reading(path, place):
            raw = _read_file(path, place, request)
    if not raw.values.size:
        raise InputError(f"{raw.place} has a header but no data. Export it again.")
    return raw


def read_names(name: Path, folder: Path, encoding: str) -> list[str]:
    """A file of one name a line."""
    path = folder / expanduser(name)
    with _reading(path, str(name)):
        lines = path.read_text(encoding).splitlines()
    return [line.strip().strip('"') for line in lines if line.strip()]


@contextmanager
def _reading(path: Path, place: str) -> Iterator[None]:
    try:
        if path.is_dir():
            raise InputError(f"{place} is a folder. Name a file in it.")
        if not path.is_file():
            beside = [other.name for other in path.parent.glob("*") if other.is_file()]
            remedy = suggest(path.name, sorted(beside)) if beside else "Correct the path."
            raise InputError(f"{place}: there is no such file in {path.parent}. {remedy}")
        if not path.stat().st_size:
            raise InputError(f"{place} is empty. Export it again.")
        yield
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{place} is not UTF-8 text. Save it as UTF-8, or set its `encoding`, "
            "such as cp1252 or utf-16."
        ) from None
    except PermissionError:
        raise InputError(f"{place} may not be read. Check its permissions.") from None
    except _DAMAGE as error:
        if isinstance(error, EOFError) or "truncated file" in str(error) or _lacks_its_end(path):
            raise InputError(
                f"{place} cannot be read: it was cut short. Copy or export it again."
            ) from None
        raise InputError(
            f"{place} cannot be read ({error}). It is damaged, or not the format that its name "
            "says. Export it again, or correct its extension."
        ) from None


def _lacks_its_end(path: Path) -> bool:
    """Zip, Parquet and Arrow files end with their table of contents."""
    with path.open("rb") as file:
        start = file.read(6)
        file.seek(max(path.stat().st_size - 6, 0))
        end = file.read()
    if start.startswith(b"PK\x03\x04"):
        return not is_zipfile(path)
    return any(start.startswith(mark) and not end.endswith(mark) for mark in (b"PAR1", b"ARROW1"))


def _read_file(path: Path, place: str, request: Request) -> RawTable:
    match path.suffix.lower():
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            return _read_workbook(path, place, request)
        case ".parquet" | ".pq":
            with pq.ParquetFile(
                path,
                thrift_string_size_limit=_THRIFT_LIMIT,
                thrift_container_size_limit=_THRIFT_LIMIT,
            ) as file:
                rows, columns = file.metadata.num_rows, file.metadata.num_columns
                if columns > WIDEST_LONG:
                    check_shape(place, rows, columns)
                check_memory(place, 8 * rows * columns)
                return read_frame(file.read().to_pandas(), request, place)
        case ".feather" | ".arrow":
            return read_frame(feather.read_feather(path), request, place)
        case ".npy" | ".npz":
            return _read_array(path, place, request.source)
        case ".h5ad" | ".h5mu":
            table = read_hdf5(path, place, request.source.key, not request.is_sample_table)
            if isinstance(table, RawTable):
                return table
            return read_frame(table, request, place, Dialect(samples_in="rows", label_column=0))
        case suffix if suffix in _UNREAD:
            raise InputError(f"{place}: {suffix} files are not read. Export it as CSV or Parquet.")
    return read_delimited(path, place, request)


def _read_workbook(path: Path, place: str, request: Request) -> RawTable:
    source = request.source

    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return repr(cell).removesuffix(".0").replace(".", source.decimal or ".")
        if isinstance(cell, CellError):
            return cell.value
        return cell.isoformat() if isinstance(cell, datetime) else str(cell)

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if source.sheet and source.sheet not in book.sheet_names:
            remedy = suggest(source.sheet, book.sheet_names)
            raise InputError(f"{place} has no sheet {source.sheet!r}. {remedy}")
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        chosen = source.sheet or request.recipe.get("sheet")
        wanted = [chosen] if chosen in book.sheet_names else shown
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted]
        # A sheet of notes is no rival to a table.
        tables = [s for s in sheets if s.width > 1 and s.height > 4] or sheets[:1]
        if len(tables) > 1:
            names = some(sheet.name for sheet in tables)
            raise InputError(
                f"{place} has tables on the sheets {names}. Choose with `sheet`, or save one alone."
            )
        sheet = tables[0]
        check_shape(place, sheet.height, sheet.width)
        cells = sheet.to_python(preserve_errors=True)
        first = sheet.start[0] + 1 if sheet.start else 1
    rows = enumerate((SEPARATOR.join(map(text, row)) for row in cells), first)
    return read_rows(rows, request, place, semicolons=False)


def _read_array(path: Path, place: str, source: Source) -> RawTable:
    if not isinstance(source, ModalitySource):
        raise InputError(f"{place} is an array. The sample table needs named columns: use CSV.")
    ids = None
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            values = loaded
        else:
            with loaded:
                named = [key for key in ("ids", "sample_ids") if key in loaded]
                arrays = [key for key in loaded if key not in named]
                if source.key not in arrays and (source.key or len(arrays) != 1):
                    raise InputError(f"{place} holds {some(arrays)}. Choose one with `key`.")
                key = source.key or arrays[0]
                check_memory(place, loaded.zip.getinfo(f"{key}.npy").file_size)
                values = loaded[key]
                if named and not source.ids:
                    ids = [name.strip() for name in loaded[named[0]].astype(str).ravel().tolist()]
    except ValueError as error:
        if not any(word in str(error) for word in ("pickle", "Python objects")):
            raise
        raise InputError(
            f"{place} is not a plain array, and pickled objects are never loaded. "
            "Save numbers as floats, and ids with `.astype(str)`."
        ) from None
    if values.ndim not in (1, 2) or values.dtype.kind not in "biuf":
        raise InputError(
            f"{place} holds {values.dtype} values of shape {values.shape}. "
            "Save numbers, as samples x features."
        )
    values = values[:, None] if values.ndim == 1 else values
    check_shape(place, *values.shape)
    beside = path.with_name(f"{path.stem}_ids.txt")
    if ids is None and not source.ids and beside.is_file():
        ids = read_names(Path(beside.name), path.parent, source.encoding)
    return RawTable(place, position_names(values.shape[1]), values, ids=ids)
