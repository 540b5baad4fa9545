"""fusebench replaces only what it wrote itself, whole or not at all, and never an input."""

import errno
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import pytest

from fusebench import InputError
from fusebench.data import folders
from fusebench.data.files import replacing
from fusebench.errors import RunError
from fusebench.pipeline.destination import Destination
from fusebench.report import page
from fusebench.study.file import load_study
from fusebench.study.identity import Identity
from fusebench.study.starter import write_starter
from support import client, cohort, parents, run, write


@pytest.fixture(autouse=True)
def plain_reports(monkeypatch):
    """Drawing takes most of a small study's time, and is not what is tested here."""

    def report(study, data, evaluation, result, results):
        return {"report.html": result.summary["headline"], "figures/gains.svg": "<svg/>"}

    monkeypatch.setattr(page, "report", report)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def put(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def studies_in(out):
    return {path.name for path in Path(out).iterdir()}


def reseeded(**settings):
    return cohort(protocol={"folds": 3, "inner_folds": 3, "trials": 2, "seed": 1}, **settings)


def test_results_never_go_where_the_study_s_own_files_lie():
    study = write(cohort(name="cohort"), "cohort/y")
    for name in ("features.csv", "embeddings/a.npy", "models/net.pt"):
        put(f"cohort/y/{name}")
    before = contents(".")
    with pytest.raises(InputError, match="Choose another folder"):
        run(study, out=".")
    assert contents(".") == before


def test_a_user_s_file_of_a_result_s_name_is_refused_before_fitting():
    put("out/study/y/features.csv")
    with pytest.raises(InputError, match=r"'features\.csv', which fusebench did not write"):
        run(cohort(), out="out", resume=True)
    assert contents(".") == {"out/study/y/features.csv": b"mine"}


def test_a_rerun_keeps_what_the_user_added_or_edited_and_drops_its_own_stale_files():
    run(cohort(save=["averaging"]), out="out")
    target = Path("out/study/y")
    added = ["notes.txt", "figures/mine.svg", "model/data/card.md", "models/own/net.pt"]
    for name in [*added, "leaderboard.csv"]:
        put(target / name)
    old = (target / "predictions.csv").read_bytes()
    run(reseeded(), out="out")
    found = contents(target)
    assert {name for name in found if found[name] == b"mine"} == {*added, "kept/leaderboard.csv"}
    assert found["predictions.csv"] != old
    assert found["leaderboard.csv"].startswith(b"method")
    assert not (target / "models/averaging").exists()


def test_a_rerun_with_fewer_targets_leaves_no_old_overview():
    study = cohort()
    study["samples"]["z"] = study["samples"].y == "c0"
    run(study | {"target": ["y", "z"]}, out="out")
    assert Path("out/study/overview.html").exists()
    run(study, out="out")
    assert not list(Path("out").rglob("overview.html"))
    assert Path("out/study/z/predictions.csv").exists()


def test_a_full_disk_leaves_the_old_results_whole(monkeypatch):
    run(cohort(), out="out")
    before, copy = contents("out"), shutil.copyfile

    def filling(source, destination):
        if Path(destination).name == "predictions.csv":
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, destination)

    monkeypatch.setattr(shutil, "copyfile", filling)
    with pytest.raises(RunError, match=r"out/study: the disk is full. Earlier results there are"):
        run(reseeded(), out="out")
    assert contents("out") == before


@pytest.mark.parametrize("renames", range(4))
def test_a_kill_at_any_step_of_the_swap_leaves_the_old_or_the_new(renames, monkeypatch):
    for version in ("old", "new"):
        put(f"{version}/a.csv", version)
        put(f"{version}/figures/b.svg", version)
    swap = folders.FolderSwap(Path("results"))
    swap.stage(Path("old"), "study")
    swap.swap()
    put("results/figures/mine.svg")
    rename, allowed = Path.rename, iter(range(renames))

    def dying(path, to):
        if next(allowed, None) is None:
            os._exit(0)
        return rename(path, to)

    if (child := os.fork()) == 0:
        monkeypatch.setattr(Path, "rename", dying)
        swap.stage(Path("new"), "study")
        swap.swap()
        swap.tidy()
        os._exit(0)
    os.waitpid(child, 0)
    folders.FolderSwap(Path("results")).tidy()  # as the next run does first
    found = contents("results")
    del found[folders.MANIFEST]
    assert found == contents("old" if renames < 2 else "new") | {"figures/mine.svg": b"mine"}
    assert studies_in(".") == {"old", "new", "results"}


def test_a_run_that_starts_while_another_writes_its_results_takes_none_away(monkeypatch):
    identity = Identity("study", None, frozenset("x"), {"y": 1}, frozenset())
    claim = partial(Destination.claim, Path("out"), identity, [])
    put("new/y/a.csv")
    put("new/y/b.csv")
    first, copy = claim(), shutil.copyfile
    with ThreadPoolExecutor(1) as aside:

        def interrupted(source, destination):
            if Path(source).name == "a.csv":
                return copy(source, destination)
            copied = copy(source, destination)
            wait([aside.submit(claim)], timeout=0.5)
            return copied

        monkeypatch.setattr(shutil, "copyfile", interrupted)
        first.publish(Path("new"))
    assert {"a.csv", "b.csv"} < contents("out/study/y").keys()


def test_files_are_replaced_together_or_not_at_all_and_never_an_input():
    first, second = Path("a.csv"), Path("b.csv")
    put(first)
    with pytest.raises(RunError, match="the disk is full"), replacing([first, second]) as drafts:
        drafts[0].write_text("new")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert contents(".") == {"a.csv": b"mine"}
    second.symlink_to(first)
    with pytest.raises(InputError, match=r"the input a.csv"), replacing([second], [first]):
        pass


def test_one_kind_of_work_never_replaces_the_results_of_another():
    folders.replace_files(Path("out"), {"a.csv": b"1", "b.csv": b"2"}, job="study")
    before = contents("out")
    with pytest.raises(InputError, match="results of another kind"):
        folders.replace_files(Path("out"), {"a.csv": b"3"}, job="validation")
    folders.replace_files(Path("out"), {}, job="validation")
    assert contents("out") == before


def test_two_studies_of_one_name_share_neither_folder_nor_experiment(caplog):
    adni, ppmi = write(cohort(), "project/adni"), write(cohort(seed=1), "project/ppmi")
    os.chdir("project")
    run(adni, out="out", track=True)
    before = contents("out/study")
    run(ppmi, out="out", track=True)
    assert contents("out/study") == before
    assert "Another study is called 'study'" in caplog.text

    os.chdir("..")
    Path("project").rename("moved")
    os.chdir("moved")
    run(write(cohort(seed=2), "ppmi"), out="out", track=True)  # its data may change too
    assert studies_in("out") == {"study", "study-ppmi"}
    assert [len(parents(client(), name)) for name in ("study", "study-ppmi")] == [1, 2]


def test_a_study_that_moved_alone_is_the_same_and_a_copy_is_not():
    run(write(cohort(), "first"), out="out")
    Path("first").rename("second")
    run("second", out="out")
    assert studies_in("out") == {"study"}
    shutil.copytree("second", "copy")
    run("copy", out="out")
    assert studies_in("out") == {"study", "study-copy"}


def test_studies_from_python_are_told_apart_by_their_data():
    for study in (cohort(), cohort(seed=1), reseeded()):
        run(study, out="out")
    assert studies_in("out") == {"study", "study-2"}


def test_results_of_the_first_release_are_kept():
    study = write(cohort(), "data")
    summary = {"verdict": None, "target": "y", "n_samples": 90, "modalities": ["a", "b"]}
    put("out/study/y/summary.json", json.dumps(summary))
    for name in ("versions.json", "trials.csv", "figures/curves.svg", "model/MLmodel"):
        put(f"out/study/y/{name}", "old")
    old = contents("out/study/y")
    put("out/study/y/figures/mine.svg")

    run(write(cohort(n=60), "other"), out="out")
    assert studies_in("out") == {"study", "study-other"}
    run(study, out="out")
    assert contents("out/study/y/kept") == old
    assert Path("out/study/y/figures/mine.svg").exists()
    assert Path("out/study/y/predictions.csv").exists()


def test_a_report_that_fails_costs_no_other_output(monkeypatch):
    monkeypatch.setattr(page, "report", lambda *arguments: 1 / 0)
    failures = run(cohort(), out="out").summary["failures"]
    assert failures == {"the report": "ZeroDivisionError: division by zero"}
    assert json.loads(Path("out/study/y/summary.json").read_text())["failures"] == failures
    assert "Traceback" in Path("out/study/y/errors.txt").read_text()
    assert Path("out/study/y/model").is_dir()


@pytest.mark.parametrize("name", ["adni", "no", "a: b # c"])
def test_the_starter_is_named_after_its_folder(name):
    assert load_study(write_starter(Path("deep", name))).name == name
