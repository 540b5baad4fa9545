import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fusebench import InputError, LateFusion, Learner
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available
from fusebench.testing import ContractError, check_integrator, check_learner
from fusebench_integrators.averaging import Averaging
from support import ROOT, cli, cohort, run, scores, write


def test_the_guide_s_code_runs_in_workers_beside_a_study():
    guide = (ROOT / "docs" / "plugins.md").read_text()
    for name, code in re.findall(r"```python\n# (\w+\.py)\n(.*?)```", guide, re.DOTALL):
        Path(name).write_text(code)
    Path("sets.gmt").write_text("first na a00 a01 a02\nsecond na b000 b001 b002 b003\n")
    listed = re.search(r"```yaml\n(integrators:.*?)```", guide, re.DOTALL)[1]
    study = cohort(shift=1.5)
    del study["integrators"], study["learners"]
    path = write(study)
    path.write_text(path.read_text() + listed)
    results = run(path, jobs=2)
    assert results.summary["failures"] == {}
    assert (
        scores(results)[
            [
                "TrimmedMean",
                "gated",
                "gated_wide",
                "forest",
                "Pathways",
                "a/GaussianNB",
                "a/Centroid",
            ]
        ].min()
        > 0.75
    )
    subprocess.run([sys.executable, "-m", "pytest", "test_my_plugins.py"], check=True)


def test_a_new_integrator_passes_its_own_test():
    cli("new-integrator", "weighted_vote")
    assert len(Path("weighted_vote.py").read_text().splitlines()) <= 25
    assert "1 passed" in subprocess.check_output(
        [sys.executable, "-m", "pytest", "test_weighted_vote.py"], text=True
    )
    assert "already" in cli("new-integrator", "weighted_vote", status=2).stderr


def install(name, entries):
    """As pip would, into a folder of its own. Returns an environment that sees it."""
    info = Path("site", f"{name}-1.0.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[fusebench.integrators]\n{entries}")
    return os.environ | {"PYTHONPATH": str(info.parent.absolute())}


def test_a_broken_plugin_fails_only_when_asked_for_and_a_name_is_unique():
    environment = install("broken", "cracked = cracked:Cracked")
    Path("site/cracked.py").write_text("import no_such_library")
    assert "cracked" in cli("list", env=environment).stdout
    done = cli(
        "run",
        write(cohort(integrators=["stacking", "cracked"])),
        "--jobs",
        1,
        env=environment,
        status=1,
    )
    assert "cracked failed" in done.stdout
    assert "stacking *" in done.stdout
    install("rival", "stacking = cracked:Cracked")
    assert "Two integrators are named 'stacking'" in cli("list", env=environment, status=2).stderr


def test_a_failure_costs_the_others_nothing_and_is_not_stored():
    Path("faulty.py").write_text(
        "from fusebench import LateFusion, Learner\n"
        "class Faulty(LateFusion):\n    def infer(self, inputs): return 1 / 0\n"
        "class Lame(Learner):\n    def fit(self, X, y): raise OSError('lame')\n"
    )
    study = cohort(integrators=["stacking", "faulty:Faulty"], learners=["ridge", "faulty:Lame"])
    results = run(study, resume=True, out="out")
    assert set(results.summary["failures"]) >= {"Faulty", "a/Lame", "b/Lame"}
    assert results.summary["p_value"] == run(cohort()).summary["p_value"]
    assert "ZeroDivisionError" in Path("out/study/y/errors.txt").read_text()
    again = run(study, resume=True)
    assert again.reused > 0
    assert (
        again.computed == 3 * 3
    )  # in each fold the two failed base models and Faulty, and no more
    assert again.summary["failures"]["Faulty"] == results.summary["failures"]["Faulty"]
    permuted = run(study | {"permutations": 3}).summary
    assert permuted["chance"]["permutations"] == 3
    assert run(study | {"primary": "Faulty"}, out="out").summary["verdict"] is None
    assert not Path("out/study/y/model").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"integrators": ["stackin"]}, "Did you mean 'stacking'"),
        ({"learners": ["ligthgbm"]}, "Did you mean 'lightgbm'"),
        (
            {"integrators": [{"name": "stacking", "params": {"strenght": 1}}]},
            "Did you mean 'strength'",
        ),
        (
            {"integrators": [{"name": "stacking", "params": {"meta": "forest"}}]},
            "weights, logistic or ridge",
        ),
        (
            {
                "integrators": [
                    {"name": "stacking", "space": {"strength": {"low": 0, "high": 1, "log": True}}}
                ]
            },
            "log scale",
        ),
        ({"integrators": [{"name": "stacking", "params": {"trials": 3}}]}, "`protocol`"),
        ({"integrators": ["nowhere:Thing"]}, "beside the study file"),
        ({"learners": ["sklearn.linear_model:Ridge"]}, "does not support classification"),
        ({"learners": ["sklearn.preprocessing:StandardScaler"]}, "is no learner"),
    ],
)
def test_a_wrong_method_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        run(cohort(**settings))


class Unnormalised(LateFusion):
    def infer(self, inputs):
        return inputs.votes.sum(axis=1)


class Reversed(Averaging):
    def infer(self, inputs):
        return super().infer(inputs)[:, ::-1]


class Blind(LateFusion):
    def infer(self, inputs):
        return np.full((len(inputs), 3), 1 / 3)


class Unseeded(Averaging):
    def learn(self, inputs, y):
        self.weights_ = 1 + np.random.default_rng().random(len(inputs.owners))


class Peeking(Averaging):
    def infer(self, inputs):
        p = super().infer(inputs)
        return 0.9 * p + 0.1 * p.mean(axis=0)


class Scribbling(Averaging):
    def infer(self, inputs):
        inputs.votes[0] = 1 / 3


class Needy(LateFusion):
    def infer(self, inputs):
        return np.where(inputs.voted[:, :, None], inputs.votes, np.nan).mean(axis=1)


class Hoarding(Averaging):
    def learn(self, inputs, y):
        super().learn(inputs, y)
        self.rule_ = lambda: None


class Stateful(Averaging):
    def __init__(self, size=1):
        self.length = size


@pytest.mark.parametrize(
    ("kind", "clause"),
    [
        (Unnormalised, "sum to 1"),
        (Reversed, "classes in order"),
        (Blind, "planted signal"),
        (Unseeded, "deterministic"),
        (Peeking, "on its own"),
        (Scribbling, "inputs unchanged"),
        (Needy, "missing modalities"),
        (Hoarding, "saving and loading"),
        (Stateful, "cloning"),
    ],
)
def test_the_contract_names_each_breach(kind, clause):
    with pytest.raises(ContractError, match=clause):
        check_integrator(kind)


@pytest.mark.parametrize("name", available("learner"))
def test_every_base_learner_keeps_the_contract_for_every_kind(name):
    check_learner(registry.learners([name])[name])


class Restless(Learner):
    def fit(self, X, y):
        means = np.stack([X[y == k].mean(axis=0) for k in range(y.max() + 1)])
        self.means_ = means + np.random.default_rng().normal(0, 0.01, means.shape)
        return self

    def scores(self, X):
        return X @ self.means_.T


def test_the_contract_names_a_base_learner_s_breach():
    with pytest.raises(ContractError, match="Restless must be deterministic"):
        check_learner(Restless)
