"""Write `models.tar.xz`: a model of each built-in integrator for each kind of outcome, on simulated
data, with new samples and what it predicts for them. Once format 2 is released, never rerun it.
"""

import shutil
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fusebench import load_model, run_study
from fusebench.plugins.catalogue import available
from fusebench.plugins.registry import find
from fusebench.simulate import Simulator

TRAINING, NEW = 60, 12
TARGETS = ["grade", "weight", {"name": "os", "time": "months", "event": "dead"}]


def simulated():
    """With a text feature, a skewed one, confounds, and a wide modality that some samples lack."""
    s = Simulator(TRAINING + NEW, seed=2)
    a, b = s.noise(5), s.noise(70)
    risk = a[:, 0] + b[:, :4].sum(axis=1) / 2
    death, lost = s.rng.exponential(12 / np.exp(risk)), s.rng.uniform(0, 48, s.n)
    a[:, 1] = np.exp(a[:, 1])
    tables = {
        "a": s.table(a.round(3), "a").assign(stage=np.where(a[:, 2] + risk > 0, "II", "I")),
        "b": s.table(b.round(3), "b", np.arange(s.n) % 6 > 0),
    }
    return s.study(
        tables,
        grade=np.array(["g1", "g2", "g3"])[np.searchsorted([-0.6, 0.6], risk + a[:, 3] / 2)],
        weight=(70 + 10 * risk + 5 * a[:, 4]).round(1),
        months=np.minimum(death, lost).round(1),
        dead=1 * (death < lost),
        age=s.rng.integers(40, 80, s.n),
        site=s.rng.choice(["north", "south"], s.n),
    )


def narrow(name):
    is_network = hasattr(find("integrator", name), "width")
    return {"use": name, "params": {"width": 8} if is_network else {}}


def main(scratch):
    study, fixtures = simulated(), scratch / "fixtures"
    fixtures.mkdir()
    is_new = study["samples"].index[TRAINING:]
    for name, table in {**study["modalities"], "samples": study["samples"]}.items():
        table[table.index.isin(is_new)].to_csv(fixtures / f"{name}.csv")

    integrators = list(available("integrator"))
    settings = {
        "samples": study["samples"][:TRAINING],
        "target": TARGETS,
        "confounds": ["age", "site"],
        "integrators": list(map(narrow, integrators)),
        "save": integrators,
        "learners": ["ridge", "sparse_ridge", "adaptive_ridge", "lightgbm", "kernel_ridge", "knn"],
        "panel": [3],
        "protocol": {"folds": 2, "inner_folds": 2, "trials": 1},
        "explain": False,
        "ablations": False,
    }
    run_study(study | settings, out=scratch, jobs=1, track=False, resume=False)
    folders = [*scratch.glob("study/*/model"), *scratch.glob("study/*/models/*")]
    assert len(folders) == len(TARGETS) * (len(integrators) + 1), "some model was not saved"

    tables = {name: fixtures / f"{name}.csv" for name in study["modalities"]}
    for folder in folders:
        model = load_model(folder)
        place = fixtures / "models" / model.card.kind / model.card.method.replace(":", "-")
        shutil.copytree(folder / "data", place / "data")
        given = {name: tables[name] for name in model.features}
        expected = model.predict(given, fixtures / "samples.csv")
        expected.to_csv(place / "expected.csv", index=False, float_format="%.6g")

    with tarfile.open(Path(__file__).with_name("models.tar.xz"), "w:xz", preset=9) as archive:
        for path in sorted(fixtures.iterdir()):
            archive.add(path, path.name, filter=anonymous)


def anonymous(member):
    return member.replace(mtime=0, uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
