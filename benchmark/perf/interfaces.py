"""Seconds for each feature through its interfaces, on a small and a large simulated cohort."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from measuring import FUSEBENCH, markdown, measure

import fusebench.tracking  # noqa: F401  (its settings, before MLflow is imported)
from fusebench import load_model, run_study
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available
from fusebench.reading import load_cohort
from fusebench.simulate import Simulator
from fusebench.study.file import make_study
from fusebench.study.schema import Method

SIZES = {"150 x (40 + 300)": (150, 40, 300), "1,200 x (150 + 4,000)": (1200, 150, 4000)}
Work = tuple[str, Callable[[], object]]


def cohort(n: int, narrow: int, wide: int, seed: int = 7) -> dict[str, Any]:
    s = Simulator(n, seed)
    y = s.labels((3, 2, 1))
    modalities = {
        "a": s.planted(y, narrow, 8, 0.5),
        "b": s.embedding(np.eye(3)[y], wide).astype(np.float32),
    }
    return s.study(modalities, y=y, age=s.rng.normal(size=n))


def formats(study: dict[str, Any]) -> Iterator[Work]:
    table = study["modalities"]["b"]
    table.to_csv("b.csv")
    table.to_csv("b.csv.gz", compression={"method": "gzip", "compresslevel": 1})
    table.to_parquet("b.parquet")
    table.iloc[:, :400].to_excel("b.xlsx")
    np.save("b.npy", table.to_numpy())
    Path("b_ids.txt").write_text("\n".join(table.index))
    sources = {name: f"b.{name}" for name in ("csv", "csv.gz", "parquet", "npy")}
    for name, source in (
        sources | {"xlsx, 400 columns at most": "b.xlsx", "DataFrame": table}
    ).items():
        yield (
            f"load {name}",
            partial(load_cohort, make_study(**study | {"modalities": {"b": source}})),
        )


def estimators(study: dict[str, Any]) -> Iterator[Work]:
    X, y = study["modalities"], study["samples"].y
    for name in available("learner"):
        model = registry.build("integrator", Method.model_validate("averaging")).set_params(
            learners=[name]
        )
        yield f"learner {name}, tuned", partial(model.fit, X, y)
    for name in available("integrator"):
        yield (
            f"{name}.fit, tuned",
            partial(registry.build("integrator", Method.model_validate(name)).fit, X, y),
        )


def analyses(study: dict[str, Any]) -> Iterator[Work]:
    """Each adds one thing to a study whose other results are in the store."""
    bare = study | {"integrators": ["stacking"], "explain": False, "ablations": False}
    run = partial(run_study, jobs=1, track=False)
    yield "run_study, stacking alone", partial(run, bare)
    yield "the same, from the store", partial(run, bare)
    yield "... with ablations", partial(run, bare | {"ablations": True})
    yield "... with explanations", partial(run, bare | {"explain": True})
    yield "... with coupling", partial(run, bare | {"coupling": [("a", "b")]})
    yield "... with one permutation", partial(run, bare | {"permutations": 1})
    yield "... with the saved model and the report", partial(run, bare, out="out")
    yield "... with those stored, logged to a new mlruns", partial(run, bare, track=True)
    yield "run_study with a confound, afresh", partial(run, bare | {"confounds": ["age"]})


def predictions(size: tuple[int, int, int]) -> Iterator[Work]:
    import mlflow.pyfunc

    path, tables = "out/study/y/model", cohort(10_000, *size[1:], seed=8)["modalities"]
    yield "load_model", partial(load_model, path)
    for n in (1, 10_000):
        some = {name: table.iloc[:n].rename(index="new{}".format) for name, table in tables.items()}
        for name, table in some.items():
            table.to_parquet(f"new_{name}.parquet")
        yield f"predict {n:,}, Python", partial(load_model(path).predict, some)
        yield f"predict {n:,}, pyfunc", partial(mlflow.pyfunc.load_model(path).predict, some)
        files = [f"--modality={name}=new_{name}.parquet" for name in some]
        yield (
            f"predict {n:,}, command line",
            partial(measure, FUSEBENCH, "predict", path, *files, "--out=p.csv"),
        )


def main() -> None:
    seconds: dict[str, dict[str, str]] = {}
    for label, size in SIZES.items():
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            study = cohort(*size)
            for group in (formats(study), estimators(study), analyses(study), predictions(size)):
                for name, work in group:
                    started = time.perf_counter()
                    work()
                    seconds.setdefault(label, {})[name] = f"{time.perf_counter() - started:.2f}"
    print(markdown(pd.DataFrame(seconds).rename_axis("seconds").reset_index()))


if __name__ == "__main__":
    main()
