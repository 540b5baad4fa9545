"""The command line, the report and the MLflow UI, as a user meets them."""

import subprocess
import sys
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd

from support import cli, client, cohort, run, runs, write


def test_the_package_and_its_help_load_no_heavy_library():
    script = "import sys, fusebench.cli; print({'torch', 'mlflow', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_the_starter_study_runs_as_it_stands():
    cli("init", "starter")
    checked, done = cli("check", "starter"), cli("run", "starter/study.yaml", "--out", "out")
    assert done.stdout.startswith(checked.stdout)
    assert done.stderr == ""
    assert all(word in done.stdout for word in ("Leaderboard", "On simulated data", "fusebench ui"))
    names = {path.name for path in Path("out").glob("starter/*/*")}
    assert {
        "predictions.csv",
        "leaderboard.csv",
        "comparisons.csv",
        "features.csv",
        "summary.json",
        "report.html",
        "model",
    } < names


def test_bad_input_is_one_message_and_leaves_nothing_behind():
    study = write(cohort(integrators=["stackng"]))
    for command in ("check", "run"):
        assert (
            cli(command, study, status=2).stderr
            == "Error: There is no integrator 'stackng'. Did you mean 'stacking'?\n"
        )
    assert "Did you mean 'brca'" in cli("run", "brac", status=2).stderr
    assert not Path("mlruns").exists()


def test_users_text_stays_text(capsys):
    study = cohort(shift=2, name="../up", explain=True, integrators=["stacking", "multi_encoder"])
    features = ["<b>", "$x$", "=1+1"]
    a = study["modalities"]["a"]
    a.columns = [*features, *a.columns[3:]]
    labels = study["samples"].y.map({"c0": "ER+/HER2-", "c1": "[red]"})
    study |= {
        "modalities": {"RNA (TPM)": a, "../_b": study["modalities"]["b"]},
        "samples": labels.to_frame("../../y"),
        "target": "../../y",
    }
    Path("deep/out").mkdir(parents=True)
    results = run(study, out="deep/out", track=True, verbose=True)
    assert results.summary["failures"] == {}
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("ER+/HER2-", "[red]", "single:RNA (TPM)"))
    assert "single:RNA (TPM)" in {r.info.run_name for r in runs(client(), "../up")}

    assert {path.name for path in Path().iterdir()} == {"deep", "mlruns"}
    [report] = Path("deep").rglob("report.html")
    assert report.parents[2] == Path("deep/out")
    assert escape("ER+/HER2-") in report.read_text()
    drawn = set(ElementTree.parse(report.parent / "figures/features.svg").getroot().itertext())
    assert {*features, "RNA (TPM)", "../_b"} < drawn
    written = pd.read_csv(report.parent / "features.csv").feature
    assert {"<b>", "$x$", "'=1+1"} < set(written)
    assert "=1+1" in set(results.features.feature)
