"""Memory limits and devices, as SLURM, Docker and GPUs present them."""

import gc
import os
import resource
import sys
import weakref
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fusebench.data.memory import free_to_share
from fusebench.errors import RunError
from fusebench.pipeline import execution
from fusebench.run.process import Process
from fusebench.run.processes import Processes
from support import cli, cohort, run

MB = 1_000_000
SLURM_V2 = {
    "proc/self/cgroup": "0::/slurm/job/step\n",
    "sys/fs/cgroup/slurm/job/step/memory.max": "max\n",
    "sys/fs/cgroup/slurm/job/memory.max": f"{100 * MB}\n",
    "sys/fs/cgroup/slurm/job/memory.current": f"{90 * MB}\n",
    "sys/fs/cgroup/slurm/job/memory.stat": f"anon {30 * MB}\ninactive_file {60 * MB}\n",
}
DOCKER_V1 = {
    "proc/self/cgroup": "5:cpu:/docker/abc\n4:memory:/docker/abc\n",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{100 * MB}\n",
    "sys/fs/cgroup/memory/memory.usage_in_bytes": f"{40 * MB}\n",
    "sys/fs/cgroup/memory/memory.stat": f"total_active_file {10 * MB}\n",
}


@pytest.mark.parametrize("files", [SLURM_V2, DOCKER_V1])
def test_a_cgroup_s_limit_counts_less_what_it_cannot_give_back(files, tmp_path):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    assert free_to_share(tmp_path) == 70 * MB


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_study_too_wide_for_ulimit_is_refused():
    ids = [f"S{row}" for row in range(400)]
    np.lib.format.open_memmap("a.npy", "w+", np.float32, (400, 150_000)).flush()
    Path("ids.txt").write_text("\n".join(ids))
    pd.DataFrame({"sample_id": ids, "y": ["a", "b"] * 200}).to_csv("samples.csv", index=False)
    Path("study.yaml").write_text(
        "{samples: samples.csv, target: y, modalities: {a: {path: a.npy, ids: ids.txt}}, "
        "integrators: [stacking]}"
    )
    limit = partial(resource.setrlimit, resource.RLIMIT_DATA, (800_000 * 1024,) * 2)
    done = cli("run", "study.yaml", status=2, preexec_fn=limit, timeout=120)
    assert "GB of memory" in done.stderr


def test_memory_that_runs_out_in_the_thread_that_drives_the_workers_ends_the_run(monkeypatch):
    def exhausted(*arguments):
        raise MemoryError

    monkeypatch.setattr("joblib.dump", exhausted)
    with pytest.raises(RunError, match="The memory ran out"):
        run(cohort(), jobs=2)


def test_a_worker_outlives_a_memory_error_and_is_replaced_when_it_dies():
    with closing(Process()) as process:
        first = process.call(os.getpid).result()
        assert isinstance(process.call(partial(bytearray, 2**60)).exception(), MemoryError)
        assert process.call(os.getpid).result() == first
        assert process.call(partial(os._exit, 1)).exception()
        assert process.call(os.getpid).result() != first


def test_each_worker_sees_one_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    with closing(Processes(3)) as workers:
        ask = partial(os.getenv, "CUDA_VISIBLE_DEVICES")
        answers = [process.call(ask) for process in workers._processes]
        assert [answer.result() for answer in answers] == ["2", "5", "2"]


def test_the_device_is_part_of_the_key_of_the_methods_that_have_one(monkeypatch):
    Path("placed.py").write_text(
        "from fusebench_integrators.averaging import Averaging\n"
        "class Placed(Averaging):\n"
        "    device: str = 'auto'\n"
    )
    study = cohort(integrators=["stacking", "placed:Placed"])
    run(study, resume=True)
    for device, computed in (("cuda", 3), ("cpu", 0)):
        monkeypatch.setattr(execution, "usable_device", {"auto": device}.get)
        assert run(study, resume=True).computed == computed


def test_a_study_without_networks_asks_for_no_device(monkeypatch):
    monkeypatch.setattr(execution, "usable_device", lambda asked: pytest.fail("it asked"))
    assert run(cohort()).summary["failures"] == {}


def test_the_driver_keeps_no_copy_of_the_data_beside_the_one_that_workers_map(monkeypatch):
    copies, load, analyse = [], execution.load_cohort, execution.analyse

    def loading(*arguments, **keywords):
        found = load(*arguments, **keywords)
        copies.append(weakref.ref(found[0].samples.modalities["b"]))
        return found

    def analysing(*arguments):
        gc.collect()
        assert copies[0]() is None
        return analyse(*arguments)

    monkeypatch.setattr(execution, "load_cohort", loading)
    monkeypatch.setattr(execution, "analyse", analysing)
    assert run(cohort(), jobs=2).computed
