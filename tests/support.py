"""Small cohorts, and ways to run them."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import yaml

from fusebench import run_study
from fusebench.simulate import Simulator

ROOT = Path(__file__).parents[1]
DATA = Path(__file__).parent / "data"
FUSEBENCH = [sys.executable, "-m", "fusebench"]
QUICK = {
    "integrators": ["averaging", "stacking"],
    "learners": ["ridge"],
    "protocol": {"folds": 3, "inner_folds": 3, "trials": 2},
    "explain": False,
}


def cohort(n=90, shares=(1, 1), shift=1.0, seed=0, **settings):
    """Two modalities with independent signal, one of them wide."""
    s = Simulator(n, seed)
    y = s.labels(shares)
    modalities = {"a": s.planted(y, 12, 3, shift), "b": s.planted(y, n + 30, 6, shift)}
    return s.study(modalities, y=[f"c{k}" for k in y]) | QUICK | settings


def study_of(kind, simulator, modalities, signal, **columns):
    """With an outcome of that kind, which rises with `signal`."""
    if kind == "survival":
        y = simulator.survival(signal)
        study = simulator.study(modalities, time=y["time"], event=y["event"].astype(int), **columns)
        return study | QUICK | {"target": [{"time": "time", "event": "event"}]}
    y = simulator.quantity(signal)
    y = y if kind == "regression" else (y > np.median(y)).astype(int)
    return simulator.study(modalities, y=y, **columns) | QUICK


def run(study, **options):
    """In this process, leaving nothing behind unless asked to."""
    return run_study(study, **{"jobs": 1, "track": False, "resume": False} | options)


def write(study, folder="."):
    """A study in memory as files; returns the study file."""
    folder = Path(folder).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    files = {name: f"modality_{i}.csv" for i, name in enumerate(study["modalities"])}
    study["samples"].to_csv(folder / "samples.csv")
    for name, table in study["modalities"].items():
        table.to_csv(folder / files[name])
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(study | {"samples": "samples.csv", "modalities": files}))
    return path


def cli(*arguments, status=0, **options):
    done = subprocess.run(
        [*FUSEBENCH, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "Warning" not in done.stderr
    return done


@contextmanager
def background(*command, **options):
    """A process that is killed with all its children at the end."""
    process = psutil.Popen(list(map(str, command)), text=True, **options)
    try:
        yield process
    finally:
        with suppress(psutil.Error):
            for member in [*process.children(recursive=True), process]:
                with suppress(psutil.Error):
                    member.kill()
        process.communicate()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def client(folder="."):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{Path(folder).absolute()}/mlruns/mlflow.db")


def runs(tracking, experiment="study"):
    """Oldest first."""
    return tracking.search_runs([tracking.get_experiment_by_name(experiment).experiment_id])[::-1]


def parents(tracking, experiment="study"):
    return [r for r in runs(tracking, experiment) if "mlflow.parentRunId" not in r.data.tags]


def scores(results):
    return results.leaderboard.set_index("method").auroc


def predictions_in(folder):
    return pd.read_csv(next(Path(folder).glob("*/*/predictions.csv")))
