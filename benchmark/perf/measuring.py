"""Whole processes, timed from start to exit, with their peak memory."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import pandas as pd
import psutil
import yaml

FUSEBENCH = Path(sys.executable).with_name("fusebench")


class Measure(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of the proportional set size over all processes, where it was asked for."""
    output: str


def measure(
    *command: object,
    cwd: Path | None = None,
    memory: bool = False,
    environment: dict[str, str] | None = None,
) -> Measure:
    with TemporaryFile("w+") as output:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=environment,
            stdout=output,
            stderr=subprocess.STDOUT,
        )
        while memory and process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_full_info().pss for member in family))
            time.sleep(0.3)
        status, seconds = process.wait(), time.perf_counter() - started
        output.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{output.read()}")
        return Measure(seconds, peak / 1e9, output.read())


def run(
    folder: Path,
    study: dict[str, Any] | str,
    memory: bool = False,
    environment: dict[str, str] | None = None,
) -> Measure:
    """`fusebench run` on two workers, in `folder`, which then holds the store, mlruns and `out`."""
    folder.mkdir(parents=True, exist_ok=True)
    if not isinstance(study, str):
        (folder / "study.yaml").write_text(yaml.safe_dump(study))
        study = "study.yaml"
    command = sys.executable, "-m", "fusebench", "run", study, "--jobs", 2, "--out", "out"
    return measure(*command, cwd=folder, memory=memory, environment=environment)


def leaderboard(folder: Path) -> pd.DataFrame:
    return pd.read_csv(next(folder.glob("out/*/*/leaderboard.csv")), index_col="method")


def markdown(table: pd.DataFrame) -> str:
    """As the docs hold it."""
    cells = table.map(
        lambda v: "" if pd.isna(v) else f"{v:.3f}" if isinstance(v, float) else str(v)
    )
    rows = [list(table.columns), ["---"] * table.shape[1], *cells.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)
