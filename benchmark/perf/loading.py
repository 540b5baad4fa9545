"""Time and memory to load a wide CSV and its transpose, beside `numpy.loadtxt`.

fusebench reads files with 1% of their cells missing, and its time includes aligning, sorting and
the audits. `numpy.loadtxt` reads a complete file, as it cannot read any other.
"""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import typer
from measuring import markdown

from fusebench.reading import load_cohort
from fusebench.study.file import make_study


def write_table(path: Path, rows: list[str], columns: list[str], missing: float) -> None:
    rng = np.random.default_rng(0)
    numbers = np.array([f"{value:.4f}" for value in rng.normal(size=50_000)], object)
    with path.open("w") as file:
        print("id", ",".join(columns), sep=",", file=file)
        for name in rows:
            cells = rng.choice(numbers, len(columns))
            blank = np.flatnonzero(rng.random(len(columns)) < missing)
            cells[blank[::2]], cells[blank[1::2]] = "NA", ""
            print(name, ",".join(cells), sep=",", file=file)


def with_numpy(path: Path) -> None:
    with path.open() as file:
        width = file.readline().count(",")
        np.loadtxt(file, np.float32, delimiter=",", usecols=range(1, width + 1))


def with_fusebench(path: Path) -> None:
    samples = path.with_name("samples.csv")
    load_cohort(make_study(samples=samples, target="label", modalities={"wide": path}))


def measure(load: Callable[[Path], None], path: Path) -> tuple[float, float, float]:
    """Wall seconds, CPU seconds, and the process's peak bytes, its libraries included."""
    wall, cpu = time.perf_counter(), time.process_time()
    load(path)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - wall, time.process_time() - cpu, peak


def main(samples: int = 500, features: int = 200_000) -> None:
    ids, names = [f"S{at}" for at in range(samples)], [f"cg{at}" for at in range(features)]
    found = []
    with TemporaryDirectory() as folder:
        labels = "".join(f"{name},{at % 2}\n" for at, name in enumerate(ids))
        Path(folder, "samples.csv").write_text(f"id,label\n{labels}")
        path = Path(folder, "wide.csv")
        for rows, columns in ((ids, names), (names, ids)):
            taken = []
            for load, missing in ((with_numpy, 0), (with_fusebench, 0.01)):
                write_table(path, rows, columns, missing)
                # A process of its own, as the peak of memory never falls.
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    taken.append(pool.submit(measure, load, path).result())
            (baseline, _, _), (seconds, cpu, peak) = taken
            found.append(
                {
                    "table": f"{len(rows):,} x {len(columns):,}",
                    "loadtxt": f"{baseline:.1f} s",
                    "fusebench": f"{seconds:.1f} s ({cpu:.1f} s of CPU)",
                    "ratio": f"{seconds / baseline:.2f}",
                    "peak memory": f"{peak / (4 * samples * features):.2f}x the array",
                }
            )
    print(markdown(pd.DataFrame(found)))


if __name__ == "__main__":
    typer.run(main)
