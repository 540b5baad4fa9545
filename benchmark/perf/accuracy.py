"""Held-out scores on public cohorts and on hard simulated ones. No default was chosen on these
folds."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from cohorts import PEER_FOLDS, Study, regression, survival
from measuring import markdown

from fusebench import run_studies
from fusebench.simulate import Simulator

BARE = {"explain": False, "ablations": False}
SEEDS = range(5)


def results(studies: dict[str, Study], **settings: Any) -> Any:
    named = [study | BARE | settings | {"name": name} for name, study in studies.items()]
    suite = run_studies(named, track=False)
    assert not suite.errors, suite.errors
    for name in studies:
        assert not suite[name].summary["failures"], suite[name].summary["failures"]
    return suite


def scores(result: Any) -> pd.Series:
    """As the peers' figures are taken: pooled R², and the C-index as a mean over the folds."""
    board = result.leaderboard.query("role == 'integrator'").set_index("method").sort_index()
    if result.summary["kind"] == "survival":
        return result.fold_scores.groupby("method").c_index.mean()[board.index]
    return board[result.summary["metric"]]


def kinds(cohorts: Path) -> list[pd.DataFrame]:
    """Every integrator on the survival cohorts and on the quantities."""
    tables = []
    for studies in (survival(cohorts), regression(cohorts)):
        suite = results(studies, integrators="all", **PEER_FOLDS)
        table = pd.DataFrame({name: scores(suite[name]) for name in studies})
        tables.append(table.assign(mean=table.mean(axis=1)).sort_values("mean", ascending=False))
    return tables


def sparse(_: Path) -> list[pd.DataFrame]:
    """Four informative features among 5,000, in each of two modalities."""
    studies = {}
    for seed in SEEDS:
        s = Simulator(200, seed)
        y = s.labels()
        studies[f"seed {seed}"] = s.study({m: s.planted(y, 5000, 4, 0.8) for m in "ab"}, y=y)
    suite = results(studies)
    table = pd.DataFrame({name: scores(suite[name]) for name in studies})
    return [table.mean(axis=1).to_frame("mean AUROC")]


def useless(cohorts: Path) -> list[pd.DataFrame]:
    """What `stacking` gains over the one modality that is best on average, chosen in hindsight."""
    real = {
        "pdac_osipov": survival(cohorts)["pdac_osipov"],
        "pregnancy": regression(cohorts)["pregnancy"],
    }
    runs = {
        name: [study | {"protocol": {"seed": seed}} for seed in SEEDS]
        for name, study in real.items()
    }
    runs["one useful assay of seven (simulated)"] = [_one_useful(seed) for seed in range(20)]
    rows = {}
    for name, own in runs.items():
        studies = {f"{name} {number}": study for number, study in enumerate(own)}
        suite = results(studies, integrators=["stacking"])
        boards = [suite[key].leaderboard.set_index("method") for key in studies]
        metric = suite[next(iter(studies))].summary["metric"]
        means = pd.concat([board[metric] for board in boards], axis=1).mean(axis=1)
        best = means.filter(like="single:").idxmax()
        rows[name] = {
            "best single": best,
            "its score": means[best],
            "stacking": means["stacking"],
            "gain": means["stacking"] - means[best],
        }
    return [pd.DataFrame(rows).T.rename_axis("cohort")]


def _one_useful(seed: int) -> Study:
    s = Simulator(80, seed)
    y = s.labels()
    noise = {
        f"noise{k}": s.noise(width) for k, width in enumerate(np.geomspace(20, 500, 6, dtype=int))
    }
    return s.study({"useful": s.planted(y, 50, 10, 0.7)} | noise, y=y)


def main(cohorts: Path, parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """PARTS: any of kinds, sparse and useless."""
    for part in (kinds, sparse, useless):
        if not parts or part.__name__ in parts:
            for table in part(cohorts):
                print(markdown(table.reset_index()), end="\n\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
