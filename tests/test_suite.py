"""The bundled studies, and a run of several studies with its one leaderboard."""

import json
from collections import Counter
from html import escape
from pathlib import Path

import pandas as pd
import pytest

from fusebench import InputError
from fusebench.pipeline.suite import run_studies
from fusebench.reading import load_cohort
from fusebench.study.bundled import expand
from fusebench.study.file import load_study
from support import cli, client, cohort, run, write

LEANING = """
import numpy as np
from fusebench import LateFusion

class Leaning(LateFusion):
    def infer(self, inputs):
        return inputs.average(np.array({weights}))
"""
QUIET = {"jobs": 1, "track": False}


def quantity(seed):
    study = cohort(seed=seed)
    values = study["modalities"]["a"].iloc[:, 0] + study["modalities"]["b"].iloc[:, 0]
    return study | {"samples": values.to_frame("y")}


def test_the_suite_has_a_dozen_real_tasks_of_all_kinds_each_with_its_papers():
    kinds = Counter()
    for file in expand(["suite"]):
        study = load_study(file)
        assert (study.name, study.simulated) == (file.parent.name, False)
        assert "**Credit.**" in file.with_name("README.md").read_text()
        assert file.with_name("LICENSE").stat().st_size
        kinds.update(target.kind for target in load_cohort(study)[0].targets)
    assert kinds == {"classification": 7, "regression": 3, "survival": 3}


def test_several_studies_end_in_one_leaderboard_though_one_is_bad():
    write(cohort(name="first", caveats="Chosen with the <labels>."), "first")
    write(quantity(1), "second")
    write(cohort(target="absent"), "bad")
    Path("mine.py").write_text(LEANING.format(weights=[1.0, 1.0]))
    arguments = ["first", "bad", "second", "--with", "mine:Leaning", "--out", "out", "--jobs", 2]
    done = cli("run", *arguments, status=2)
    assert "bad/study.yaml" in done.stderr
    assert "Leaderboard of 2 tasks" in done.stdout

    boards = [
        pd.read_csv(file, index_col="method") for file in sorted(Path("out").glob("*/y/lead*.csv"))
    ]
    scores = [boards[0].auroc, boards[1].r2]
    methods = ["averaging", "stacking", "Leaning"]
    ranks = pd.DataFrame([score.reindex(methods).rank(ascending=False) for score in scores])
    gains = pd.DataFrame([s.reindex(methods) - s.filter(like="single:").max() for s in scores])
    board = pd.read_csv("out/leaderboard.csv", index_col="method").loc[methods]
    assert list(board.tasks) == [2, 2, 1]  # the plugin supports classes alone
    assert list(board.mean_rank) == pytest.approx(list(ranks.mean()))
    assert list(board.gain) == pytest.approx(list(gains.mean()), abs=0.01)
    assert list(board.wins) == list((gains > 0).sum())
    assert list(board.failures) == [0, 0, 0]

    page = Path("out/index.html").read_text()
    assert page.count('class="chart"') == 3  # a diagram for each set of tasks, and the cost
    assert "<labels>" not in page
    assert all(text in page for text in (escape("with the <labels>."), "has no results"))
    assert 'href="study/y/report.html"' in page

    tracking = client()
    everything = tracking.search_runs([e.experiment_id for e in tracking.search_experiments()])
    [joint] = [own for own in everything if own.data.tags.get("role") == "leaderboard"]
    logged = {file.path for file in tracking.list_artifacts(joint.info.run_id)}
    assert logged == {"index.html", "leaderboard.csv", "scores.csv"}
    linked = [own for own in everything if own.info.run_id in joint.data.tags.values()]
    assert len(linked) == 2
    assert "Caveat on first: Chosen with the" in joint.data.tags["mlflow.note.content"]

    run("first", out="out", resume=True)  # the leaderboard would now sum up other results
    assert not Path("out/index.html").exists()


def test_the_joint_leaderboard_stays_until_a_study_s_numbers_change(caplog):
    run_studies([cohort(name="one"), cohort(name="two", seed=1)], out="out", **QUIET)
    run(cohort(name="one"), out="out", resume=True)
    assert Path("out/index.html").exists()
    run(cohort(name="one", integrators=["stacking"]), out="out", resume=True)
    assert not Path("out/index.html").exists()
    assert "was removed" in caplog.text


def test_with_the_store_only_the_added_integrator_is_fitted_and_its_failures_count():
    studies = [cohort(name="one"), cohort(name="two", seed=1)]
    before = run_studies(studies, **QUIET)
    Path("failing.py").write_text(LEANING.format(weights="1 / 0"))
    after = run_studies(studies, add=["selection", "failing:Leaning"], **QUIET)
    assert [results.computed for results in after.values()] == [6, 6]  # two in three folds
    assert after["one"].summary["p_value"] == before["one"].summary["p_value"]
    last = after.leaderboard.iloc[-1]
    assert (last.method, last.mean_rank, last.failures) == ("Leaning", 4, 2)
    with pytest.raises(InputError, match="Did you mean 'selection'"):
        run_studies(studies, add="selektion", **QUIET)


def test_studies_share_their_workers_but_not_plugins_of_one_name():
    noting = "\nimport os\nopen('imported', 'a').write(f'{os.getpid()}\\n')\n"
    for folder, weights in (("left", [1.0, 0]), ("right", [0, 1.0])):
        write(cohort(name=folder, integrators=["stacking", "own:Leaning"]), folder)
        Path(folder, "own.py").write_text(LEANING.format(weights=weights) + noting)
    suite = run_studies(["left", "right"], jobs=2, track=False)
    for name, modality in (("left", "a"), ("right", "b")):
        by_method = suite[name].predictions.groupby("method").p_c1.agg(list)
        assert by_method["Leaning"] == pytest.approx(by_method[f"{modality}/ridge"])
    assert len(set(Path("imported").read_text().split())) == 3  # this process, and two workers
    assert set(suite.scores.cohort) == {"left"}  # they have the same data


def test_a_user_s_own_index_is_not_replaced():
    Path("index.html").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        run_studies([cohort(), cohort(seed=1)], out=".", **QUIET)
    assert Path("index.html").read_text() == "mine"


def test_variants_of_one_study_in_one_run_keep_their_results_apart():
    variants = [cohort(integrators=[name]) for name in ("averaging", "stacking")]
    for _ in range(2):
        suite = run_studies(variants, out="out", **QUIET)
        assert list(suite) == ["study", "study-2"]
        for name, results in suite.items():
            assert json.loads(Path("out", name, "y/summary.json").read_text()) == results.summary
