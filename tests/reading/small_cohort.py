"""A small cohort in memory, and ways to vary it."""

import json

import numpy as np
import pandas as pd

from fusebench.reading import load_cohort, load_new_samples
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


def read_as_new(cohort, tables, features=None, id_pattern=None):
    """As a model of this cohort would read them, if it used `features` of each modality."""
    modalities = cohort.samples.modalities
    return load_new_samples(
        tables,
        None,
        {name: features or list(own.features) for name, own in modalities.items()},
        {name: own.levels for name, own in modalities.items()},
        [],
        {},
        id_pattern,
        None,
        recipes=json.loads(json.dumps(cohort.recipes)),
    )
