"""The wheel works outside the checkout, with a plugin from a package of its own."""

import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import distributions
from itertools import chain
from pathlib import Path

from fusebench.run.fingerprint import imports_in
from support import ROOT, cohort, write

PLUGIN = '''
import numpy as np
from fusebench import LateFusion

class Vote(LateFusion):
    """Everyone has a say."""
    def infer(self, inputs):
        return inputs.average(np.ones(len(inputs.owners)))
'''
PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "ballot"
version = "1"
entry-points."fusebench.integrators" = { open_ballot = "ballot:Vote" }
"""
DISTRIBUTIONS = {
    "distributed": "dask",
    "python_calamine": "python-calamine",
    "sklearn": "scikit-learn",
    "umap": "umap-learn",
    "yaml": "pyyaml",
}


def names_of(requirements):
    return {re.split(r"[^\w-]", line)[0].lower().replace("_", "-") for line in requirements}


def output(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


def test_every_library_that_is_imported_is_declared_and_pinned():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [own for extra, own in project["optional-dependencies"].items() if extra != "dev"]
    declared = names_of(chain(project["dependencies"], *extras))
    files = [*ROOT.glob("benchmark/fusebench/**/*.py"), *ROOT.glob("integrators/**/*.py")]
    modules = {name.split(".")[0] for file in files for name in imports_in(file.read_bytes(), "")}
    libraries = modules - sys.stdlib_module_names - {"fusebench", "fusebench_integrators"}
    assert {DISTRIBUTIONS.get(name, name) for name in libraries} <= declared
    pinned = names_of((ROOT / "constraints.txt").read_text().splitlines())
    assert names_of(project["dependencies"]) - pinned == {"torch"}  # the Makefile pins it


def test_the_wheel_and_a_plugin_package_run_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    Path("plugin/ballot").mkdir(parents=True)
    Path("plugin/ballot/__init__.py").write_text(PLUGIN)
    Path("plugin/pyproject.toml").write_text(PROJECT)
    for source in (ROOT, "plugin"):
        output(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "--outdir",
            "dist",
            source,
            stderr=subprocess.STDOUT,
        )
    venv.create("env", symlinks=True)
    python, fusebench = tmp_path / "env/bin/python", tmp_path / "env/bin/fusebench"
    output(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *Path("dist").iterdir(),
    )
    # It borrows the libraries, but not the checkout: .pth files in a borrowed folder are not read.
    next(Path("env").glob("lib/*/site-packages")).joinpath("borrowed.pth").write_text(
        sysconfig.get_path("purelib")
    )
    assert output(python, "-c", "import fusebench; print(fusebench.__file__)").startswith(
        str(tmp_path)
    )

    (empty := tmp_path / "empty").mkdir()
    listed = output(fusebench, "list", cwd=empty)
    assert all(
        word in listed
        for word in ("open_ballot", "Everyone has a say", "token_fusion", "brca", "neuro")
    )
    assert "767" in output(fusebench, "check", "brca_survival", cwd=empty)
    installed = next(Path("env").glob("lib/*/site-packages"))
    for file in (ROOT / "studies").glob("*/study.yaml"):
        names = {path.name for path in file.parent.iterdir()}
        copy = installed / "fusebench/studies" / file.parent.name
        assert names == {path.name for path in copy.iterdir()}
    [wheel] = distributions(name="fusebench", path=[str(installed)])
    assert all("extra ==" in need for need in wheel.requires if "xgboost" in need)
    study = write(cohort(integrators=["open_ballot"]), "data")
    output(fusebench, "run", study, "--jobs", 2, "--out", "out", cwd=empty)
    assert "open_ballot" in (empty / "out/study/y/report.html").read_text()
    output(
        fusebench,
        "predict",
        "out/study/y/model",
        "--modality",
        f"a={study.parent}/modality_0.csv",
        "--out",
        "p.csv",
        cwd=empty,
    )
    assert len((empty / "p.csv").read_text().splitlines()) == 91
