"""`fusebench predict`: from a saved model and new tables to files."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from os.path import expanduser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from fusebench.data.files import file_name, refuse_inputs, replacing, write_table
from fusebench.data.folders import replace_files
from fusebench.errors import InputError
from fusebench.model.admission import Shifted
from fusebench.model.saved import load_model


def write_predictions(
    folder: Path,
    modalities: Mapping[str, Path],
    samples: Path | None,
    out: Path,
    *,
    explain: Path | None,
    embeddings: Path | None,
    threshold: bool,
    times: Sequence[float] | None,
    shifted: Shifted,
    trust: Collection[str],
) -> pd.DataFrame:
    """Write every output or none, and give the predictions."""
    outputs = [out, explain] if explain else [out]
    inputs = [folder, *input_files(*modalities.values(), samples)]
    refuse_inputs(outputs, inputs)
    model = load_model(folder, trust)
    admitted = model.admit(modalities, samples, shifted)
    tables = [model.predict(admitted, threshold=threshold, times=times)]
    if explain:
        tables.append(model.explain(admitted))
    with replacing(outputs, inputs) as drafts:
        for table, draft in zip(tables, drafts, strict=True):
            write_table(table, draft)
        if embeddings:
            spaces = {
                f"{file_name(space)}.csv": csv_bytes(table.reset_index())
                for space, table in model.embeddings(admitted).items()
            }
            for path in outputs:
                if path.name in spaces and path.resolve().parent == embeddings.resolve():
                    raise InputError(f"{path} is also an embedding's file. Choose another name.")
            replace_files(embeddings, spaces, inputs, job="embeddings")
    return tables[0]


def input_files(*tables: Any) -> Iterator[Path]:
    """The files behind tables that are each a path, a DataFrame or a dict of a file's keys."""
    for table in tables:
        keys = table if isinstance(table, Mapping) else {"path": table}
        for key in ("path", "ids", "features"):
            if isinstance(given := keys.get(key), str | Path):
                yield (path := Path(expanduser(given)))
                yield path.parent / f"{path.stem}_ids.txt"


def csv_bytes(table: pd.DataFrame) -> bytes:
    with TemporaryDirectory() as folder:
        write_table(table, path := Path(folder, "table.csv"))
        return path.read_bytes()
