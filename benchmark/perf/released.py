"""This checkout beside an earlier commit on eight classification tasks: time and accuracy."""

import os
import subprocess
import sys
import tarfile
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
import typer
from cohorts import Study, classification
from measuring import leaderboard, markdown, run

ROOT = Path(__file__).parents[2]
METHODS = ["stacking", "averaging", "early_mlp", "multi_encoder"]


def checked_out(commit: str, folder: Path) -> dict[str, str]:
    """An environment in which `fusebench` is that commit's."""
    command = ["git", "archive", "-o", folder / "code.tar", commit, "benchmark", "integrators"]
    subprocess.run(command, cwd=ROOT, check=True)  # type: ignore[arg-type]
    with tarfile.open(folder / "code.tar") as archive:
        archive.extractall(folder, filter="data")
    paths = os.pathsep.join(str(folder / name) for name in ("benchmark", "integrators"))
    return os.environ | {"PYTHONPATH": paths}


def trial(study: Study, environment: dict[str, str] | None) -> dict[str, float]:
    """One whole process from an empty store: its seconds, and each method's pooled AUROC."""
    with TemporaryDirectory() as folder:
        seconds = run(Path(folder), study, environment=environment).seconds
        board = leaderboard(Path(folder))
    pooled = board.get("pooled_auroc", board.auroc)
    return {"seconds": seconds, **pooled[pooled.index.intersection(METHODS)]}


def main(
    cohorts: Path,
    parts: Annotated[list[str] | None, typer.Argument()] = None,
    commit: str = "cea812c",
) -> None:
    """PARTS: `speed` runs the default study once. `accuracy` takes five fold seeds, and of the
    earlier commit only late fusion."""
    with TemporaryDirectory() as folder:
        earlier = checked_out(commit, Path(folder))
        studies = classification(cohorts)
        if not parts or "speed" in parts:
            rows = {
                (name, side): trial(study, environment)
                for name, study in studies.items()
                for side, environment in ((commit, earlier), ("now", None))
            }
            table = pd.DataFrame(rows).T.rename_axis(["task", "code"])
            seconds = table.seconds.unstack()
            seconds.loc["sum"] = seconds.sum()
            print(markdown(seconds.assign(ratio=seconds[commit] / seconds["now"]).reset_index()))
            print(markdown(table[METHODS].groupby("code").mean().reset_index()), flush=True)
        if not parts or "accuracy" in parts:
            print(markdown(accuracy(cohorts, earlier, commit).reset_index()))


def accuracy(cohorts: Path, earlier: dict[str, str], commit: str) -> pd.DataFrame:
    """Each side runs in one process of its own, without a report, so that imports are paid once."""
    tables = {}
    for side, environment, methods in ((commit, earlier, METHODS[:2]), ("now", None, METHODS)):
        command = [
            sys.executable,
            str(Path(__file__).with_name("seeds.py")),
            str(cohorts),
            *methods,
        ]
        lines = subprocess.check_output(command, env=environment, text=True)
        tables[side] = pd.read_json(StringIO(lines))
    table = pd.concat(tables, names=["code", "method"])
    return table.assign(mean=table.mean(axis=1))


if __name__ == "__main__":
    typer.run(main)
