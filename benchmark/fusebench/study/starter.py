"""A small study to start from, with simulated data."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from fusebench.errors import InputError, some

_STUDY = """\
# Run it:        fusebench run study.yaml
# Look it over:  fusebench check study.yaml
# Then point it at your own files. Paths are relative to this one.
name: NAME
simulated: true              # these CSV files are made up: remove this line for real data

samples: samples.csv         # one row a sample; or {path: samples.csv, id: sample_id}
target: diagnosis            # a column of the sample table, or a list of them
positive: case               # the class of interest, where there are two
# classes: [case, control]   # keep only these

modalities:                  # CSV, TSV (also .gz), xlsx, Parquet, npy, npz, h5ad or h5mu
  genes: genes.csv           # samples in rows or in columns: the ids tell which
  proteins: proteins.csv     # a sample may lack a modality
  # clinical: {columns: [age, sex]}               # columns of the sample table
  # brain: {path: brain.npy, ids: brain_ids.txt}  # one id a line

# id_pattern: 'S\\d+'         # the part of an id that names the sample, in every file
# groups: subject            # rows that must stay in one fold
# confounds: [age, sex]      # removed from every modality, within each fold

integrators: [averaging, selection, stacking]  # `fusebench list` shows them all
primary: stacking            # the one method that the verdict is about
protocol:
  folds: 5                   # or fold_column: COLUMN, or test_column: COLUMN (train/test)
  inner_folds: 3
  trials: 5                  # small, for a quick first run; the default is 20
  seed: 0
"""


def write_starter(folder: Path) -> Path:
    """The study file, named after `folder`. Nothing is written if any of the files exists."""
    files = {name: table.to_csv() for name, table in _tables().items()}
    named = yaml.safe_dump({"name": folder.resolve().name or "study"}, allow_unicode=True)
    files["study.yaml"] = _STUDY.replace("name: NAME\n", named)
    try:
        if taken := [name for name in files if os.path.lexists(folder / name)]:
            raise InputError(f"{folder} already has {some(taken)}. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8", newline="") as file:
                file.write(text)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    return folder / "study.yaml"


def _tables(count: int = 120) -> dict[str, pd.DataFrame]:
    """The first three features of each modality carry their own share of the signal."""
    rng = np.random.default_rng(0)
    ids = pd.Index([f"S{at:03}" for at in range(1, count + 1)], name="sample_id")
    case = rng.permutation(count) < count // 2

    def assay(prefix: str, width: int) -> pd.DataFrame:
        values = rng.normal(size=(count, width))
        values[case, :3] += 0.8
        names = [f"{prefix}_{at:02}" for at in range(1, width + 1)]
        return pd.DataFrame(values.round(3), ids, names)

    samples = {
        "diagnosis": np.where(case, "case", "control"),
        "age": rng.integers(40, 85, count),
        "sex": rng.choice(["female", "male"], count),
    }
    return {
        "samples.csv": pd.DataFrame(samples, ids),
        "genes.csv": assay("gene", 30),
        "proteins.csv": assay("protein", 12).iloc[:-6],
    }
