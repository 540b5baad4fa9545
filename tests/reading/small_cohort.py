"""A small cohort in memory, and ways to vary it."""

import numpy as np
import pandas as pd

from fusebench.reading import load_cohort
from fusebench.study.file import make_study

N = 40
IDS = pd.Index([f"s{n:02}" for n in range(N)], name="sample_id")
GENES = pd.DataFrame(np.random.default_rng(0).normal(size=(N, 6)), IDS, list("abcdef"))


def cycle(*values):
    return [values[n % len(values)] for n in range(N)]


def load(columns=None, genes=GENES, **study):
    samples = pd.DataFrame({"y": cycle("case", "control")} | (columns or {}), IDS)
    study = {"samples": samples, "target": "y", "modalities": {"genes": genes}} | study
    return load_cohort(make_study(**study))


def left_out(summary):
    return {(entry.why, entry.names) for entry in summary.left_out}
