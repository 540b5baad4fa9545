"""Many repeats and many permutations on a Dask cluster of one worker, and then of two.

The cluster is on loopback, and its workers have imported the libraries before the clock starts. The
clock covers `run_study`, without results to write or to log. The cohort is simulated.
"""

import os
import time
from typing import Any

import pandas as pd
import typer
from distributed import LocalCluster
from measuring import markdown

from fusebench import run_study
from fusebench.run.startup import ONE_THREAD, collect_garbage_rarely
from fusebench.simulate import Simulator


def study(**settings: Any) -> dict[str, Any]:
    simulator = Simulator(200, 0)
    y = simulator.labels((1, 1))
    modalities = {name: simulator.planted(y, 200, 6, 0.6) for name in ("a", "b")}
    return simulator.study(modalities, y=[f"class {k}" for k in y]) | settings


def timed(settings: dict[str, Any], scheduler: str) -> tuple[float, pd.DataFrame]:
    started = time.perf_counter()
    results = run_study(settings, scheduler=scheduler, track=False, resume=False)
    seconds = time.perf_counter() - started
    if results.summary["failures"]:
        raise RuntimeError(results.summary["failures"])
    return seconds, results.predictions


def main(repeats: int = 20, permutations: int = 20) -> None:
    os.environ.update(ONE_THREAD)
    collect_garbage_rarely()
    shared = {"integrators": ["averaging", "selection", "stacking"], "explain": False}
    jobs = {
        f"{repeats} repeats": study(**shared, protocol={"repeats": repeats}),
        f"{permutations:,} permutations": study(**shared, permutations=permutations),
    }
    seconds: dict[str, list[float]] = {name: [] for name in jobs}
    expected: dict[str, pd.DataFrame] = {}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        for workers in (1, 2):
            cluster.scale(workers)
            cluster.wait_for_workers(workers)
            timed(study(**shared), cluster.scheduler_address)
            for name, settings in jobs.items():
                taken, predictions = timed(settings, cluster.scheduler_address)
                pd.testing.assert_frame_equal(predictions, expected.setdefault(name, predictions))
                seconds[name].append(taken)
    rows = [
        (name, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}x")
        for name, (one, two) in seconds.items()
    ]
    print(markdown(pd.DataFrame(rows, columns=["work", "1 worker, s", "2 workers, s", "ratio"])))


if __name__ == "__main__":
    typer.run(main)
