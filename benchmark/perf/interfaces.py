"""Seconds for each feature through its interfaces, on a small and a large simulated cohort."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from exports import exports
from measuring import FUSEBENCH, markdown, measure

import fusebench.tracking  # noqa: F401  (its settings, before MLflow is imported)
from fusebench import load_model, run_studies, run_study, validate_model
from fusebench.reading import load_cohort
from fusebench.simulate import Simulator
from fusebench.study.file import make_study

SIZES = {"150 x (40 + 300)": (150, 40, 300), "1,200 x (150 + 4,000)": (1200, 150, 4000)}
Work = tuple[str, Callable[[], object]]


def cohort(n: int, narrow: int, wide: int, seed: int = 7) -> dict[str, Any]:
    s = Simulator(n, seed)
    y = s.labels((3, 2, 1))
    modalities = {
        "a": s.planted(y, narrow, 8, 0.5),
        "b": s.planted(y, wide, 20, 0.4),
    }
    return s.study(
        modalities,
        y=y,
        age=s.rng.normal(size=n),
        sex=s.labels(),
        score=s.quantity(y.astype(float)),
        **pd.DataFrame(s.survival(y.astype(float)), s.ids),
    )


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


def dialects(study: dict[str, Any]) -> Iterator[Work]:
    """The wide modality, in the layouts of instruments and archives."""
    for name, source in exports(study["modalities"]["b"]).items():
        own = make_study(**study | {"modalities": {"b": source}})
        yield f"load {name}", partial(load_cohort, own)


def analyses(study: dict[str, Any]) -> Iterator[Work]:
    """Each adds one thing to a study whose other results are in the store."""
    bare = study | {"integrators": ["stacking"], "explain": False, "ablations": False}
    run = partial(run_study, jobs=1, track=False)
    yield "run_study, stacking alone", partial(run, bare)
    yield "the same, from the store", partial(run, bare)
    yield "... with ablations", partial(run, bare | {"ablations": True})
    yield "... with explanations", partial(run, bare | {"explain": True})
    yield "... with coupling", partial(run, bare | {"coupling": [("a", "b")]})
    yield "... with panels of 10 and 20", partial(run, bare | {"panel": [10, 20]})
    yield (
        "... with subgroups and a reference",
        partial(run, bare | {"subgroups": "sex", "reference": "a"}),
    )
    yield "... with one permutation", partial(run, bare | {"permutations": 1})
    yield "... with the saved model and the report", partial(run, bare, out="out")
    yield "... with those stored, logged to a new mlruns", partial(run, bare, track=True)
    yield "run_study of a quantity", partial(run, bare | {"target": "score"})
    yield (
        "run_study of survival",
        partial(run, bare | {"target": [{"time": "time", "event": "event"}]}),
    )
    both = [bare | {"name": "first"}, bare | {"name": "second", "target": "score"}]
    yield (
        "run_studies of two, from the store",
        partial(run_studies, both, out="suite", jobs=1, track=False),
    )
    yield "run_study with a confound, afresh", partial(run, bare | {"confounds": ["age"]})


def predictions(size: tuple[int, int, int]) -> Iterator[Work]:
    import mlflow.pyfunc

    path, new = "out/study/y/model", cohort(5000, *size[1:], seed=8)
    yield "load_model", partial(load_model, path)
    model, served = load_model(path), mlflow.pyfunc.load_model(path)
    for n in (1, 5000):
        tables = new["modalities"] | {"samples": new["samples"]}
        tables = {
            name: table.iloc[:n].rename(index="new{}".format) for name, table in tables.items()
        }
        for name, table in tables.items():
            table.to_parquet(f"new_{name}.parquet")
        samples = tables.pop("samples")
        flat = pd.concat([own.add_prefix(f"{name}/") for name, own in tables.items()], axis=1)
        files = [f"--modality={name}=new_{name}.parquet" for name in tables]
        command = partial(measure, FUSEBENCH, "predict", path, *files, "--out=p.csv")
        yield f"predict {n:,}, Python", partial(model.predict, tables)
        yield f"predict {n:,}, MLflow's flat table", partial(served.predict, flat)
        yield f"predict {n:,}, command line", command
        yield f"explain {n:,}, Python", partial(model.explain, tables)
        yield f"predict and explain {n:,}, command line", partial(command, "--explain=e.csv")
    yield "validate 5,000, Python", partial(validate_model, path, tables, samples, track=False)
    labels = "--samples=new_samples.parquet", "--out=validated"
    yield (
        "validate 5,000, command line",
        partial(measure, FUSEBENCH, "validate", path, *files, *labels),
    )


def main() -> None:
    seconds: dict[str, dict[str, str]] = {}
    for label, size in SIZES.items():
        with TemporaryDirectory() as folder:
            os.chdir(folder)
            study = cohort(*size)
            for group in (formats(study), dialects(study), analyses(study), predictions(size)):
                for name, work in group:
                    started = time.perf_counter()
                    work()
                    seconds.setdefault(label, {})[name] = f"{time.perf_counter() - started:.2f}"
                    print(label, name, seconds[label][name], sep="; ", file=sys.stderr)
    print(markdown(pd.DataFrame(seconds).rename_axis("seconds").reset_index()))


if __name__ == "__main__":
    main()
