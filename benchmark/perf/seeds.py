"""Pooled AUROC on the eight classification tasks, as a mean over five fold seeds, in JSON.

It uses only `run_study`, so that `released.py` can run it on an earlier commit too.
"""

from pathlib import Path

import pandas as pd
import typer
from cohorts import Study, classification
from joblib import Parallel, delayed

from fusebench import run_study


def pooled(study: Study, methods: list[str], seed: int) -> pd.Series:
    settings = {"explain": False, "ablations": False, "protocol": {"seed": seed}}
    results = run_study(
        study | settings | {"integrators": methods}, jobs=1, track=False, resume=False
    )
    board = results.leaderboard.set_index("method")
    return board.get("pooled_auroc", board.auroc)[methods]


def main(cohorts: Path, methods: list[str]) -> None:
    means = {}
    for name, study in classification(cohorts).items():
        each = Parallel(-1)(delayed(pooled)(study, methods, seed) for seed in range(5))
        means[name] = pd.concat(each, axis=1).mean(axis=1)
    print(pd.DataFrame(means).to_json())


if __name__ == "__main__":
    typer.run(main)
