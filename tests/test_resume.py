"""No finished work is lost, and none that is stale is served."""

import errno
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
import psutil
import pytest

from fusebench.errors import RunError
from fusebench.pipeline import execution
from fusebench.run import fingerprint, keys
from fusebench.run.store import Store
from fusebench.run.tasks import TaskResult
from support import (
    FUSEBENCH,
    background,
    cli,
    client,
    cohort,
    free_port,
    listening,
    parents,
    predictions_in,
    run,
    runs,
    wait_for,
    write,
)

TRIPWIRE = """
import os, time
from pathlib import Path
from fusebench_integrators.averaging import Averaging

class Tripwire(Averaging):
    def learn(self, inputs, y):
        here = Path(__file__).parent
        try:
            (here / "die").unlink()
            os._exit(9)
        except FileNotFoundError:
            while (here / "hang").exists():
                (here / f"hanging-{os.getpid()}").touch()
                time.sleep(0.05)
        super().learn(inputs, y)
"""


@pytest.fixture
def study():
    """A study file, with a plugin that hangs or kills its worker on request."""
    Path("tripwire.py").write_text(TRIPWIRE)
    sys.modules.pop("tripwire", None)
    return write(
        cohort(integrators=["stacking", "tripwire:Tripwire"], learners=["ridge", "lightgbm"])
    )


def entries():
    return Store().size()[0]


def same(first, second):
    pd.testing.assert_frame_equal(first.predictions, second.predictions, check_exact=True)


def alive(processes):
    return [p for p in processes if p.is_running() and p.status() != psutil.STATUS_ZOMBIE]


def test_only_what_is_missing_is_computed():
    first = run(cohort(), resume=True)
    assert (first.reused, run(cohort(), resume=True).computed) == (0, 0)
    assert (
        run(cohort(integrators=["averaging", "stacking", "selection"]), resume=True).computed == 3
    )
    assert run(cohort(), resume=True, fresh=True).reused == 0
    assert (
        run(
            cohort(protocol={"folds": 3, "inner_folds": 3, "trials": 2, "seed": 1}), resume=True
        ).reused
        == 0
    )

    edited = cohort()
    edited["modalities"]["a"].iloc[0, 0] += 1
    again = run(edited, resume=True)
    assert again.reused == 6  # b's base model and baseline, in three folds
    same(again, run(edited))


def designed(**changes):
    study = cohort(groups="pair", confounds=["age"], learners=["knn"])
    table = study["samples"]
    table["pair"] = [f"g{row // 2}" for row in range(len(table))]
    table["age"] = [40 + row * 7 % 31 + 0.5 for row in range(len(table))]
    for column, value in changes.items():
        table.loc[table.index[0], column] = value
    return study


def test_changed_labels_confounds_and_groups_are_noticed():
    first = run(designed(), resume=True)
    other_label = {"c0": "c1", "c1": "c0"}[designed()["samples"].y.iloc[0]]
    for change in ({"y": other_label}, {"age": 99.5}, {"pair": "g7"}):
        again = run(designed(**change), resume=True)
        assert again.reused == 0, change
        assert not again.predictions.equals(first.predictions)
    assert run(designed(), resume=True).computed == 0


def test_changed_settings_of_a_learner_are_noticed():
    def study(**settings):
        return cohort(learners=["ridge", {"name": "lightgbm", **settings}])

    run(study(params={"learning_rate": 0.1}), resume=True)
    for settings in ({"params": {"learning_rate": 0.3}}, {"space": {"learning_rate": [0.5, 0.6]}}):
        again = run(study(**settings), resume=True)
        assert again.reused == 6  # ridge on two modalities, in three folds
        same(again, run(study(**settings)))


@pytest.mark.parametrize(
    ("library", "kept"), [("matplotlib", True), ("mlflow", True), ("scikit-learn", False)]
)
def test_an_upgrade_discards_fits_only_if_they_depend_on_it(library, kept, monkeypatch):
    first = run(cohort(), resume=True)
    monkeypatch.setitem(fingerprint.versions(), library, "99.0")
    monkeypatch.setattr(keys, "engine", fingerprint.engine.__wrapped__)
    assert run(cohort(), resume=True).reused == (first.computed if kept else 0)


def test_a_learner_that_always_fails_is_all_that_is_tried_again():
    Path("broken.py").write_text(
        "from sklearn.naive_bayes import GaussianNB\n"
        "class Broken(GaussianNB):\n"
        "    def fit(self, X, y): raise ValueError('no')\n"
    )
    study = cohort(learners=["ridge", "broken:Broken"])
    first, again = run(study, resume=True), run(study, resume=True)
    assert set(again.summary["failures"]) == {"a/Broken", "b/Broken"}
    assert again.computed == 6  # on two modalities, in three folds
    same(first, again)


def test_damaged_entries_are_computed_again():
    first = run(cohort(), resume=True)
    stored = sorted(Path(".fusebench/results").glob("*/*"))
    fits = [path for path in stored if isinstance(Store().get(path.name), TaskResult)]
    truncated, flipped, *_ = fits
    truncated.write_bytes(truncated.read_bytes()[:40])
    flipped.write_bytes(flipped.read_bytes()[:-9] + b"?" + flipped.read_bytes()[-8:])
    again = run(cohort(), resume=True)
    assert again.computed == 2
    same(first, again)
    held = entries()
    assert f"{held} results" in cli("store", "--clear").stdout
    assert entries() == 0


def test_a_plugin_whose_helper_was_edited_is_run_again():
    Path("leaning.py").write_text(
        "import numpy as np\nfrom fusebench import LateFusion\nimport knob\n"
        "class Leaning(LateFusion):\n"
        "    def infer(self, inputs): return inputs.average(np.array(knob.WEIGHTS))\n"
    )
    write(cohort(integrators=["stacking", "leaning:Leaning"]))
    for weights, modality in (("[1, 0]", "a"), ("[0.0, 1]", "b")):
        Path("knob.py").write_text(f"WEIGHTS = {weights}")
        done = cli("run", "study.yaml", "--jobs", 1, "--out", "out")
        by_method = predictions_in("out").groupby("method").p_c1.agg(list)
        assert by_method["Leaning"] == pytest.approx(by_method[f"{modality}/ridge"])
    assert "Reusing 23 of 26 tasks" in done.stdout


def test_a_plugin_whose_data_file_was_edited_is_run_again():
    Path("informed.py").write_text(
        "import numpy as np\nfrom fusebench import LateFusion\n"
        "class Informed(LateFusion):\n"
        "    files = ['weights']\n"
        "    weights: str = 'weights.txt'\n"
        "    def infer(self, inputs): return inputs.average(np.loadtxt(self.weights))\n"
    )
    study = write(cohort(integrators=["stacking", "informed:Informed"]))
    for weights, modality in (("1 0", "a"), ("0 1", "b")):
        Path("weights.txt").write_text(weights)
        results = run(study, resume=True)
        by_method = results.predictions.groupby("method").p_c1.agg(list)
        assert by_method["Informed"] == pytest.approx(by_method[f"{modality}/ridge"])
    assert results.computed == 3


def test_a_run_killed_at_several_points_ends_with_the_same_results(study):
    run(study, out="unbroken")
    moments = [
        lambda: entries() >= 2,
        lambda: entries() >= 20,
        lambda: list(Path("mlruns").glob("artifacts/*/*")),
    ]
    for moment in moments:
        with background(
            *FUSEBENCH, "run", study, "--jobs", 2, stdout=subprocess.DEVNULL
        ) as process:
            wait_for(moment)
            workers = process.children(recursive=True)
            process.kill()
            wait_for(lambda: not alive(workers))  # noqa: B023
    assert run(study, out="resumed", resume=True, track=True).computed == 0
    pd.testing.assert_frame_equal(
        predictions_in("unbroken"), predictions_in("resumed"), check_exact=True
    )
    statuses = [parent.info.status for parent in parents(client())]
    assert (set(statuses[:-1]), statuses[-1]) == ({"KILLED"}, "FINISHED")
    assert "RUNNING" not in {r.info.status for r in runs(client())}
    assert not list(Path(".fusebench/scratch").iterdir())


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_workers_and_marks_the_run(study, sent):
    Path("hang").touch()
    with background(
        *FUSEBENCH,
        "run",
        study,
        "--jobs",
        2,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        process_group=0,
    ) as process:
        wait_for(lambda: list(Path().glob("hanging-*")))
        workers = process.children(recursive=True)
        os.killpg(process.pid, sent)  # to all its processes, as a terminal or SLURM does
        assert process.wait(60) == 130
        wait_for(lambda: not alive(workers))
        assert process.stderr.read() == "Stopped. Finished work is kept.\n"
    assert [parent.info.status for parent in parents(client())] == ["KILLED"]
    assert entries() > 0


def test_a_worker_that_dies_is_replaced(study):
    expected = run(study)
    Path("die").touch()
    same(expected, run(study, jobs=2))
    assert not Path("die").exists()


DEADLY = """
import os
from fusebench_integrators.averaging import Averaging

class Deadly(Averaging):
    def infer(self, inputs):
        if len(inputs) == 22:  # the held-out rows of the last two folds, by when tasks go together
            os._exit(9)
        return super().infer(inputs)
"""


def test_a_task_that_kills_its_worker_does_not_cost_those_that_went_with_it():
    Path("deadly.py").write_text(DEADLY)
    protocol = {"folds": 4, "inner_folds": 5}
    study = cohort(integrators=["stacking", "deadly:Deadly", "averaging"], protocol=protocol)
    found = run(write(study), jobs=2)
    assert list(found.summary["failures"]) == ["Deadly"]
    same(found, run(study | {"integrators": ["stacking", "averaging"]}))


def test_workers_that_would_run_newer_code_than_the_key_says_are_refused(study):
    run(study)
    Path("tripwire.py").write_text(TRIPWIRE + "\nEDITED = True")
    with pytest.raises(RunError, match="other code"):
        run(study, jobs=2, resume=True)
    assert entries() == 0


SWALLOWING = """
import os, signal, time
from fusebench.cli import app
from fusebench.report import result_files

class Finalised:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(1)

def swallow(*arguments):
    Finalised()
    for _ in range(6000):
        time.sleep(0.01)

result_files.write_reports = swallow
app(["run", "study.yaml", "--jobs", "1"])
"""


def test_a_signal_that_python_drops_after_the_fitting_still_stops_the_run():
    write(cohort())
    done = subprocess.run([sys.executable, "-c", SWALLOWING], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Stopped. Finished work is kept.\n")
    assert [parent.info.status for parent in parents(client())] == ["KILLED"]


@contextmanager
def cluster():
    """A scheduler on loopback: its address, and a function that starts a worker."""
    port, dask = free_port(), [sys.executable, "-m", "dask"]
    address = f"tcp://127.0.0.1:{port}"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*command):
            return stack.enter_context(background(*dask, *command, stderr=subprocess.DEVNULL))

        start("scheduler", "--port", port, *local)
        wait_for(lambda: listening(port))
        yield address, partial(start, "worker", address, *local, "--nthreads", 1, "--no-nanny")


def test_a_dask_worker_killed_mid_run_costs_nothing(study):
    expected = run(study)
    Path("die").touch()
    with cluster() as (address, add_worker):
        first, second = add_worker(), add_worker()
        same(expected, run(study, scheduler=address))
        assert {first.poll(), second.poll()} == {9, None}


def test_a_dask_worker_at_its_memory_limit_works_on_and_a_late_one_is_used(study):
    expected = run(study)
    Path("hang").touch()
    with cluster() as (address, add_worker), ThreadPoolExecutor(1) as aside:
        first = add_worker("--memory-limit", "50MB")  # less than its libraries take
        running = aside.submit(run, study, scheduler=address)
        try:
            wait_for(Path(f"hanging-{first.pid}").exists)
            wait_for(Path(f"hanging-{add_worker().pid}").exists)
        finally:
            Path("hang").unlink()
        same(expected, running.result())


def test_a_full_disk_gives_a_message_and_keeps_what_was_finished(monkeypatch):
    write_bytes = Path.write_bytes

    def filling(path, data):
        if entries() == 5:
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, data)

    with monkeypatch.context() as patch, pytest.raises(RunError, match="The disk is full"):
        patch.setattr(Path, "write_bytes", filling)
        run(cohort(), resume=True)
    assert entries() == run(cohort(), resume=True).reused == 5


def test_edited_subgroups_refit_nothing_and_redraw_the_report():
    study = cohort(subgroups=["clinic"])
    for name in ("Leiden", "Uppsala"):
        study["samples"]["clinic"] = [name, "Other"] * 45
        results = run(study, resume=True, out="out")
        assert name in Path("out/study/y/report.html").read_text()
    assert results.computed == 0


def test_running_again_writes_the_same_files_without_analysing_again(monkeypatch):
    def files(out):
        run(cohort(explain=True), resume=True, out=out)
        paths = Path(out, "study/y").rglob("[a-z]*.*")
        return {p.relative_to(out): p.read_bytes() for p in paths if p.suffix != ".npz"}

    first = files("first")
    monkeypatch.setattr(execution, "analyse", None)
    assert Path("study/y/features.csv") in first
    assert files("second") == first


def test_what_no_fit_depends_on_still_reaches_the_results():
    run(cohort(), resume=True)
    renamed = cohort()
    renamed["samples"]["y"] = renamed["samples"].y.str.replace("c", "grade ")
    turned = cohort(positive="c0")
    for study in (renamed, turned, cohort(caveats=["A pilot."])):
        again = run(study, resume=True)
        assert again.computed == 0
        assert repr(again.summary) == repr(run(study).summary)


def test_a_package_that_a_plugin_imports_late_is_in_its_key(monkeypatch):
    Path("late.py").write_text(
        "from fusebench import LateFusion\n"
        "class Late(LateFusion):\n"
        "    def infer(self, inputs): import late_helpers\n"
    )
    Path("late_helpers").mkdir()
    monkeypatch.syspath_prepend(Path.cwd())
    method, found = import_module("late").Late(), set()
    for weight in (1, 2):
        Path("late_helpers/__init__.py").write_text(f"WEIGHT = {weight}")
        found.add(fingerprint.of_method(method))
    assert len(found) == 2


def test_a_stray_file_in_the_store_stops_no_run():
    Path(".fusebench/scratch").mkdir(parents=True)
    Path(".fusebench/scratch/.DS_Store").touch()
    with Store().scratch() as folder:
        assert folder.is_dir()
