"""Held-out AUROC of the integrators, of sets of base learners, and beside a noise modality.

No default was chosen on `peer_fold`: the learners are compared on folds of another seed.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from measuring import cohort_study, markdown
from peers import TASKS

from fusebench import run_study
from fusebench.plugins.registry import DEFAULT_LEARNERS
from fusebench.simulate import Simulator

Studies = dict[str, dict[str, Any]]
LEARNER_SETS = {
    "the defaults": list(DEFAULT_LEARNERS),
    **{
        f"without {name}": [other for other in DEFAULT_LEARNERS if other != name]
        for name in DEFAULT_LEARNERS
    },
    "the seven of `brca`": [
        "logistic",
        "ridge",
        "svm",
        "knn",
        "random_forest",
        "xgboost",
        "lightgbm",
    ],
}


def real(cohorts: Path) -> Studies:
    studies = {target: cohort_study(cohorts / name, target) for name, target in TASKS.items()}
    return {"rosmap": studies.pop("diagnosis"), **studies} | {
        "pam50": cohort_study(cohorts / "tcga_brca_2012", "pam50"),
        "ibd": cohort_study(cohorts / "ibd_franzosa", "diagnosis"),
        "ibs": cohort_study(cohorts / "ibs_mars", "group", groups="subject"),
    }


def simulated() -> Iterator[tuple[str, dict[str, Any]]]:
    s = Simulator(90, 1)
    y = s.labels((75, 15))
    yield "small (sim.)", s.study({m: s.planted(y, 100, 15, 0.6) for m in "ab"}, y=y)
    s = Simulator(250, 2)
    y = s.labels()
    yield (
        "sparse (sim.)",
        s.study({"a": s.planted(y, 5000, 8, 0.65), "b": s.planted(y, 50, 20, 0.2)}, y=y),
    )
    yield "clinical (sim.)", s.study({"a": s.planted(y, 6, 3, 0.8), "b": s.noise(3000)}, y=y)


def board(study: dict[str, Any], **settings: Any) -> pd.DataFrame:
    results = run_study(study | {"explain": False, "ablations": False} | settings, track=False)
    assert not results.summary["failures"], results.summary["failures"]
    return results.leaderboard.set_index("method").sort_index()


def integrators(studies: Studies) -> pd.DataFrame:
    peer = list(studies)[:3]
    boards = {
        name: board(
            study, integrators="all", protocol={"fold_column": "peer_fold"} if name in peer else {}
        ).query("role == 'integrator'")
        for name, study in studies.items()
        if "sim." not in name
    }
    table = pd.DataFrame({name: own.auroc for name, own in boards.items()})
    table.insert(3, "mean of those", table[peer].mean(axis=1))
    seconds = pd.concat([own.seconds for own in boards.values()], axis=1).sum(axis=1)
    return table.assign(**{"CPU s": seconds.round().astype(int)})


def learners(studies: Studies) -> pd.DataFrame:
    rows = {}
    for label, names in LEARNER_SETS.items():
        own = pd.DataFrame(
            {
                name: board(
                    study, integrators=["stacking"], learners=names, protocol={"seed": 1}
                ).loc["stacking"]
                for name, study in studies.items()
            }
        )
        rows[label] = {
            **own.loc["auroc"],
            "mean": own.loc["auroc"].mean(),
            "CPU s": f"{own.loc['seconds'].sum():.0f}",
        }
    return pd.DataFrame(rows).T.rename_axis("learners")


def noise(studies: Studies) -> pd.DataFrame:
    rows = {}
    for name, study in studies.items():
        table = study["samples"]
        ids = (pd.read_csv(table, index_col=0) if isinstance(table, str) else table).index
        added = pd.DataFrame(
            np.random.default_rng(0).normal(size=(len(ids), 2000)), ids
        ).add_prefix("n")
        plain, noisy = (
            board(
                study,
                modalities=study["modalities"] | extra,
                integrators=["stacking"],
                protocol={"seed": 1},
            ).auroc["stacking"]
            for extra in ({}, {"noise": added})
        )
        rows[name] = noisy - plain
    return pd.DataFrame(
        [rows | {"mean": np.mean(list(rows.values()))}],
        pd.Index(["change in AUROC"], name="2,000 noise features"),
    )


def main(cohorts: Path, parts: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """PARTS: any of integrators, learners and noise."""
    studies = real(cohorts) | dict(simulated())
    for part in (integrators, learners, noise):
        if not parts or part.__name__ in parts:
            print(markdown(part(studies).reset_index()), end="\n\n", flush=True)


if __name__ == "__main__":
    typer.run(main)
