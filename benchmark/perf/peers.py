"""fusebench beside eipy on three public tasks: time for the whole process, and accuracy."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import typer
from cohorts import CLASSES, PEER_FOLDS, classification
from measuring import leaderboard, markdown, measure, run

TASKS = ["rosmap", "luminal", "cd_or_uc"]
EIPY_NEEDS = [
    "numpy<2",
    "pandas<2.2",
    "scikit-learn==1.2.2",
    "scipy<1.12",
    "imbalanced-learn==0.11.0",
    "xgboost-cpu==2.1.4",
    "dill",
    "tqdm",
]


def eipy_python(environment: Path) -> Path:
    """eipy needs older libraries, so it gets an environment of its own."""
    python = environment.absolute() / "bin" / "python"
    if not python.exists():
        measure(sys.executable, "-m", "venv", environment)
        measure(python, "-m", "pip", "install", *EIPY_NEEDS)
        measure(python, "-m", "pip", "install", "--no-deps", "ensemble-integration==0.1.6")
    return python


def main(cohorts: Path, environment: Path = Path(".fusebench/eipy"), peer: bool = True) -> None:
    rows = []
    for task in TASKS:
        name, target, _ = CLASSES[task]
        late_fusion = {"integrators": ["averaging", "selection", "stacking"], "explain": False}
        study = classification(cohorts)[task] | PEER_FOLDS | late_fusion
        with TemporaryDirectory() as folder:
            ours, scores = run(Path(folder), study), leaderboard(Path(folder)).loc["stacking"]
        row = {
            "task": f"{name}, {target}",
            "seconds": ours.seconds,
            "AUROC": scores.pooled_auroc,
            "log loss": scores.log_loss,
        }
        if peer:
            theirs = measure(
                eipy_python(environment),
                Path(__file__).with_name("eipy_peer.py"),
                cohorts / name,
                target,
            )
            stacked, best = map(float, theirs.output.splitlines()[-1].split())
            row |= {"eipy seconds": theirs.seconds, "eipy AUROC": stacked, "eipy best of 12": best}
        rows.append(row)
    table = pd.DataFrame(rows)
    means = table.mean(numeric_only=True)
    print(markdown(pd.DataFrame([*rows, {"task": "mean", **means}])))
    if peer:
        print(f"\n{means['eipy seconds'] / means['seconds']:.1f} times as fast as eipy")


if __name__ == "__main__":
    typer.run(main)
