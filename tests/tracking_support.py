"""Real MLflow processes on loopback, and ways to look into a store."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from support import background, cohort, free_port, listening, runs, wait_for

MLFLOW = [sys.executable, "-m", "mlflow"]
SURVIVAL = {"name": "os", "time": "days", "event": "dead"}


def of_every_kind(**settings):
    """A cohort whose sample table also has a quantity, `score`, and the columns of `SURVIVAL`."""
    study, noise = cohort(**settings), np.random.default_rng(0)
    samples = study["samples"]
    samples["score"] = 2 * (samples.y == "c1") + noise.normal(size=len(samples))
    samples["days"] = 100 * noise.exponential(np.exp(-samples.score / 2))
    samples["dead"] = (noise.random(len(samples)) < 0.8).astype(int)
    return study


def artifacts(tracking, run, folder=None):
    return {item.path for item in tracking.list_artifacts(run.info.run_id, folder)}


def description(run):
    return run.data.tags["mlflow.note.content"]


def children(tracking, parent, experiment="study"):
    """By name."""
    own = runs(tracking, experiment)
    own = [run for run in own if run.data.tags.get("mlflow.parentRunId") == parent.info.run_id]
    return {run.info.run_name: run for run in own}


def history(tracking, run, metric):
    points = tracking.get_metric_history(run.info.run_id, metric)
    return {point.step: point.value for point in sorted(points, key=lambda point: point.step)}


@contextmanager
def mlflow_server(folder, *arguments, **variables):
    """Yields the address of `mlflow ARGUMENTS`, which is started in `folder`."""
    # With `docker` on the PATH, MLflow would call that daemon.
    tools = Path(folder, "tools")
    tools.mkdir()
    (tools / "bash").symlink_to(shutil.which("bash"))
    environment = os.environ | variables
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), str(tools)])
    environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    environment["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    port = free_port()
    command = [*MLFLOW, *arguments, "--host", "127.0.0.1", "--port", port, "--workers", 1]
    output = Path(folder, "server.log")
    with (
        output.open("w") as log,
        background(
            *command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT
        ) as p,
    ):
        wait_for(lambda: listening(port) or p.poll() is not None)
        assert p.poll() is None, output.read_text()
        yield f"http://127.0.0.1:{port}"
