"""Labels, confounds, study designs and the account of the data."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from small_cohort import GENES, IDS, N, cycle, left_out, load

from fusebench.errors import InputError
from fusebench.reading import memory_needed


def numbered(heading, **samples):
    """Each table counts its own rows, and the genes' are in another order."""
    labels = pd.DataFrame({"y": cycle("case", "control")}, IDS)
    labels, genes = (
        table.rename_axis("patient").reset_index().rename_axis(heading).reset_index()
        for table in (labels, GENES[::-1])
    )
    return load(genes=genes, samples={"path": labels} | samples)[0].samples


@pytest.mark.parametrize(
    ("heading", "samples"), [("X", {}), ("index", {}), ("record", {"id": "patient"})]
)
def test_row_numbers_are_not_joined_on(heading, samples):
    found = numbered(heading, **samples)
    assert list(found.ids) == list(IDS)
    np.testing.assert_allclose(found.modalities["genes"].read()[:, :6], GENES, rtol=1e-6)
    assert not {"X", "index"} & {*found.modalities["genes"].features}


@pytest.mark.parametrize("heading", ["record", "id"])
def test_a_join_that_another_column_contradicts_is_refused(heading):
    with pytest.raises(InputError, match="'patient' could each be the ids"):
        numbered(heading)


def test_row_numbers_alone_are_ids_only_if_the_study_says_so():
    labels = pd.DataFrame({"X": range(1, N + 1), "y": cycle("case", "control")})
    genes = GENES.set_axis(labels.X)
    with pytest.raises(InputError, match="row numbers, not ids"):
        load(genes=genes, samples=labels)
    assert len(load(genes=genes, samples={"path": labels, "id": "X"})[0].samples) == N


def test_every_sample_is_accounted_for():
    genes = GENES.drop("s02").rename(index={"s03": "stranger"})
    genes.loc["s04"] = np.nan
    labels = [None, "rare", *cycle("case", "control")[2:]]
    modalities = {"z": GENES[10:], "genes": genes}
    cohort, summary = load({"y": labels}, classes=["case", "control"], modalities=modalities)
    assert list(cohort.samples.ids) == list(IDS[5:])
    assert list(cohort.samples.modalities) == ["genes", "z"]
    assert cohort.samples.present().sum(axis=0).tolist() == [35, 30]
    assert left_out(summary) == {
        ("no label", ("s00",)),
        ("not in `classes`", ("s01",)),
        ("not in the sample table", ("stranger",)),
        ("every value is missing", ("s04",)),
        ("in no modality", ("s02", "s03", "s04")),
    }
    assert summary.tables()["Classes"]["samples"].tolist() == [17, 18]
    assert summary.tables()["Modalities"]["in sample table"].tolist() == [38, 30]


def test_ids_that_nearly_match_are_refused_since_their_data_would_be_lost():
    with pytest.raises(InputError, match="'S03' and 's03' differ only"):
        load(genes=GENES.rename(index={"s03": "S03"}))
    visits = pd.DataFrame({"y": cycle("a", "b")}, IDS).rename(index={"s00": "1_11"})
    assert len(load(samples=visits, genes=GENES.rename(index={"s00": "11_1"}))[0].samples) == N - 1


def test_a_sample_table_below_comments_with_its_ids_second(tmp_path):
    rows = [f"p{n // 2}\t{name}\t{n % 2}.0\t{n or '[Not Available]'}" for n, name in enumerate(IDS)]
    head = ["#Sample ID\tB\tY\tMonths", "#STRING\t1\t1\t1", "PATIENT\tBARCODE\tY\tMONTHS"]
    (tmp_path / "s.txt").write_text("\n".join(head + rows))
    samples = {"path": tmp_path / "s.txt", "id": "BARCODE"}
    modalities = {"c": {"columns": "MONTHS"}, "g": GENES}
    cohort, _ = load(samples=samples, modalities=modalities, groups="PATIENT")
    assert cohort.targets[0].classes == ("0", "1")
    assert cohort.samples.modalities["c"].read().ravel().tolist() == list(range(1, N))


def test_spellings_of_a_label_are_one_class():
    cohort, summary = load({"y": cycle("Control", "AD", "control ", "AD", "Control", "AD")})
    assert cohort.targets[0].classes == ("AD", "Control")
    assert any("'Control', 'control' are all 'Control'" in note for note in summary.notes)
    cohort, _ = load({"y": cycle("caf\u00e9", "tea", "cafe\u0301", "tea")})
    assert cohort.targets[0].classes == ("café", "tea")


def test_the_study_says_whether_case_matters_in_short_codes():
    genotypes = {"y": cycle("AA", "Aa", "aa", "b")}
    with pytest.raises(InputError, match="'AA', 'Aa', 'aa' differ only in letter case"):
        load(genotypes)
    assert load(genotypes, case_sensitive="y")[0].targets[0].classes == ("AA", "Aa", "aa", "b")
    assert load(genotypes, case_sensitive=False)[0].targets[0].classes == ("AA", "b")


@pytest.mark.parametrize(
    ("labels", "given", "positive"),
    [
        ((1, 1, 0), None, "1"),
        ((True, True, False), None, "True"),
        (("AD", "AD", "control"), None, "AD"),
        (("ER+", "ER+", "ER-"), None, "ER+"),
        (("x", "z", "z"), None, "x"),
        ((1.0, 0.0), 0, "0"),
        (("Yes", "No"), "no", "No"),
    ],
)
def test_the_positive_class(labels, given, positive):
    (target,) = load({"y": cycle(*labels)}, positive=given)[0].targets
    assert target.classes[target.positive] == positive


def test_a_sample_may_be_labelled_for_some_targets():
    cohort, _ = load({"z": cycle("u", "v", "w", None)}, target=["y", "z"], positive="control")
    assert [target.positive for target in cohort.targets] == [1, None]
    assert cohort.targets[1].y.tolist() == cycle(0, 1, 2, -1)


def test_text_features():
    clinical = pd.DataFrame(
        {
            "drug": cycle("None", "aspirin", "NA"),
            "smoker": cycle("TRUE", "FALSE", "false"),
            "ward": cycle(7, 3, 3),
            "score": cycle(1, -999, "ND", "unknown"),
            "tube": [f"tube {n}" for n in range(N)],
        },
        IDS,
    )
    cohort, summary = load(genes=clinical, categorical="ward", missing=[-999, "ND"])
    modality = cohort.samples.modalities["genes"]
    assert modality.levels == {"drug": ("None", "aspirin"), "ward": ("3", "7")}
    expected = [[0, 1, 1, 1], [1, np.nan, 0, 0], [np.nan, np.nan, 0, 0]]
    np.testing.assert_array_equal(modality.read()[:3], expected)
    assert left_out(summary) == {("different text in most rows", ("tube",))}


def test_confounds():
    columns = {"age": range(N), "place": cycle(1, 2, 3), "motion": cycle(0.5, None)}
    modalities = {"brain": {"path": GENES, "confounds": "motion"}, "genes": GENES}
    cohort, summary = load(columns, confounds=["place", "age"], modalities=modalities)
    confounds = cohort.samples.confounds
    assert confounds.levels == {"place": ("1", "2", "3")}
    np.testing.assert_array_equal(confounds.read()[:2], [[0, 0.5, 0], [1, np.nan, 1]])
    assert [m.confounds for m in cohort.samples.modalities.values()] == [
        ("age", "motion", "place"),
        ("age", "place"),
    ]
    assert any("'place' are read as categories" in note for note in summary.notes)
    assert not load(columns, confounds="place", numeric="place")[0].samples.confounds.levels
    assert load(columns, confounds="motion")[0].samples.confounds.present.all()
    declared = {"arm": pd.Categorical(cycle(0, 5))}
    assert load(declared, confounds="arm")[0].samples.confounds.levels == {"arm": ("0", "5")}


def test_groups_and_fixed_splits():
    columns = {"who": np.arange(N) // 2, "split": ["Train"] * 30 + ["test"] * 10}
    cohort, _ = load(columns, groups="who", protocol={"test_column": "split"})
    assert list(cohort.groups[:4]) == ["0", "0", "1", "1"]
    assert cohort.held_out.tolist() == [False] * 30 + [True] * 10
    assert {*load(columns, protocol={"fold_column": "split"})[0].folds} == {"Train", "test"}


FOLDS, SPLIT = {"protocol": {"fold_column": "c"}}, {"protocol": {"test_column": "c"}}


@pytest.mark.parametrize(
    ("columns", "study", "message"),
    [
        ({"y": ["Claudin low"] * 2 + cycle("a", "b")[2:]}, {}, "'Claudin low' has 2.*`classes`"),
        ({"y": "a"}, {}, "a single class, 'a'"),
        ({}, {"target": "yy"}, "no column 'yy'. Did you mean 'y'"),
        ({}, {"classes": ["case", "contrl"]}, "Did you mean 'control'"),
        ({}, {"positive": "cases"}, "Did you mean 'case'"),
        ({"y": cycle("a", "b", "c")}, {"positive": "a"}, "`positive` is for two"),
        ({"c": cycle(*range(8))}, {"groups": "c"}, "too few groups of 'c': 'case' has 4"),
        ({"c": [None, *range(1, N)]}, {"groups": "c"}, "blank for 's00'"),
        ({"c": cycle(1, 1, 2, 2, None)}, FOLDS, "blank for 's04'"),
        ({"c": 1}, FOLDS, "two or more folds"),
        ({"c": cycle(1, 2)}, FOLDS, "outside the fold '1': 'case' has 0"),
        (
            {"c": cycle(1, 2, 3), "g": np.arange(N) // 2},
            FOLDS | {"groups": "g"},
            "splits the groups",
        ),
        ({"c": cycle("train", "test", "val")}, SPLIT, "just train and test"),
        ({"c": cycle("train", "train", "train", "test")}, SPLIT, "test set: 'case' has 0"),
        ({"c": None}, {"confounds": "c"}, "blank for every sample"),
        ({"c": ["x", *cycle(1, 2, 3)[1:]]}, {"confounds": "c"}, "'x' is not a number"),
        ({"site": cycle(1, 2)}, {"confounds": "site", "categorical": "sit"}, "Did you mean 'site'"),
        ({}, {"modalities": {"c": {"columns": "y"}}}, "takes the target 'y'"),
        ({}, {"modalities": {"a": GENES, "b": GENES[::2]}}, "'b' has only the class 'case'"),
    ],
)
def test_studies_that_cannot_run_are_refused(columns, study, message):
    with pytest.raises(InputError, match=message):
        load(columns, **study)


def test_the_label_in_disguise_is_pointed_out():
    genes = GENES.assign(
        copy=cycle(5, 3), blurred=GENES["a"] / 20 + cycle(0, 1), ward=cycle(*"PQRS")
    )
    genes.loc["s00", "copy"] = np.nan
    listed = {"path": genes, "keep": ["copy", "ward"]}
    _, summary = load({"site": cycle("u", "v")}, listed, confounds="site")
    assert any("In 'genes', 'blurred', 'copy', 'ward' all" in note for note in summary.notes)
    assert any("The confound 'site' all but gives" in note for note in summary.notes)


def test_noise_and_small_tables_raise_no_alarm():
    rng = np.random.default_rng(0)
    wide = pd.DataFrame(rng.normal(size=(N, 3_000)), IDS).assign(constant=0.1, empty=np.nan)
    small = pd.DataFrame({"sex": cycle("F", "F", "M", "M"), "grade": cycle(1, 2, 3)}, IDS)
    _, summary = load(modalities={"wide": wide, "small": small})
    assert not [note for note in summary.notes if note.startswith("In ")]


def test_memory(monkeypatch, tmp_path):
    cohort, _ = load()
    data = 4 * N * 6
    assert memory_needed(cohort, 2) == data + 2 * (1.3 * data + 0.5e9 + 320 * N**2)
    np.save(tmp_path / "big.npy", np.zeros((N, 10_000), np.int8))
    monkeypatch.setattr("fusebench.data.limits.LIBRARIES", 0)
    monkeypatch.setattr("fusebench.data.limits.free_to_process", lambda: 100_000)
    with pytest.raises(InputError, match=r"The study needs about"):
        load()
    with pytest.raises(InputError, match=r"big\.npy, of about 40 x 10,000 values, needs"):
        load(genes=tmp_path / "big.npy")


def test_limits(tmp_path):
    np.save(tmp_path / "wide.npy", np.zeros((1, 2_000_001), np.int8))
    with pytest.raises(InputError, match="limit of 2,000,000 features"):
        load(genes=tmp_path / "wide.npy")
    many = pd.DataFrame({"y": [f"class {n % 51}" for n in range(510)], "x": 1.0}).rename(index=str)
    with pytest.raises(InputError, match="limit of 50 classes"):
        load(samples=many, modalities={"m": {"columns": "x"}})


def test_reading_needs_no_slow_library():
    code = "import sys, fusebench.reading; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"sklearn", "scipy.stats", "torch", "mlflow"} & {*loaded.stdout.split()}
