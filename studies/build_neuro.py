"""Rebuild `studies/neuro` from the seeded simulator: python studies/build_neuro.py"""

from pathlib import Path

import numpy as np

from fusebench.simulate import neuro

FOLDER = Path(__file__).parent / "neuro"

if __name__ == "__main__":
    study = neuro()
    study["samples"].to_csv(FOLDER / "samples.csv")
    for name, table in study["modalities"].items():
        np.save(FOLDER / f"{name}.npy", table.to_numpy(np.float16))
        (FOLDER / f"{name}_ids.txt").write_text("".join(f"{sample}\n" for sample in table.index))
