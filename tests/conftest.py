import os
import sys

import pytest
from hypothesis import settings

# Two test processes share the cores with the workers that they start.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
os.environ.pop("MLFLOW_TRACKING_URI", None)
import fusebench.tracking  # noqa: F401  (its settings, before a test imports MLflow)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Each test has its own working directory, and so its own store and mlruns."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
