import numpy as np
import pandas as pd
import pytest

from fusebench.errors import InputError
from fusebench.reading import load_new_samples

MODEL = {
    "features": {"rna": ["g1", "g2", "ward"], "scan": ["column_1", "column_2"]},
    "levels": {"rna": {"ward": ["1", "North"]}},
    "confounds": [],
    "confound_levels": {},
    "id_pattern": None,
    "sample_id": "patient",
}
RNA = pd.DataFrame(
    {"junk": ["x", "inf"], "ward": ["north", 1], "g2": [3, 4], "g1": [1.5, 2.5]},
    pd.Index(["002", "001"], name="who"),
)


def load(modalities, samples=None, **model):
    return load_new_samples(modalities, samples, **MODEL | model)


@pytest.mark.parametrize(
    "table", [RNA, RNA.T, RNA.reset_index().iloc[:, ::-1].set_index("g1")[["g2", "ward", "who"]]]
)
def test_features_tell_the_orientation(tmp_path, table):
    table.to_csv(tmp_path / "rna.csv")
    new = load({"rna": tmp_path / "rna.csv"})
    rna = new.modalities["rna"]
    assert list(new.ids) == ["001", "002"]
    assert list(rna.features) == ["g1", "g2", "ward"]
    assert rna.levels == {"ward": ("1", "North")}
    assert rna.read().tolist() == [[2.5, 4, 0], [1.5, 3, 1]]


def test_one_sample(tmp_path):
    (tmp_path / "rna.csv").write_text("patient,g2,g1,ward\n7,3,1,1\n")
    new = load({"rna": tmp_path / "rna.csv"})
    assert (list(new.ids), new.modalities["rna"].read().tolist()) == (["7"], [[1, 3, 0]])


def test_samples_are_the_union_and_confounds_follow_them(tmp_path):
    np.save(tmp_path / "scan.npy", [[5, 6], [7, 8]])
    (tmp_path / "scan_ids.txt").write_text("003\n001\n")
    samples = pd.DataFrame({"site": [9, 2, 2], "patient": ["003", "002", "001"]})
    modalities = {"scan": tmp_path / "scan.npy", "rna": RNA}
    model = {"confounds": ["site"], "confound_levels": {"site": ["1", "2"]}}
    new = load(modalities, samples, **model)
    assert new.present().tolist() == [[True, True], [True, False], [False, True]]
    assert new.modalities["scan"].read().tolist() == [[7, 8], [5, 6]]
    assert new.confounds.levels == {"site": ("2", "9")}
    assert new.confounds.read().ravel().tolist() == [0, 0, 1]
    with pytest.raises(InputError, match="lacks the samples '001'"):
        load(modalities, samples[:2], **model)
    with pytest.raises(InputError, match="Give a sample table"):
        load(modalities, **model)


@pytest.mark.parametrize(
    ("modalities", "message"),
    [
        ({"rnaa": RNA}, "Did you mean 'rna'"),
        ({"scan": RNA}, "none of the model's features"),
        ({"rna": RNA.assign(g1=["high", "low"])}, "'high' is not a number"),
        ({"rna": RNA[["g1", "g2"]].reset_index(drop=True)}, "no sample ids"),
    ],
)
def test_refusals(modalities, message):
    with pytest.raises(InputError, match=message):
        load(modalities)


@pytest.mark.parametrize("turned", [False, True])
def test_a_total_is_no_sample(turned, caplog):
    table = RNA[["g1", "g2"]]
    table = pd.concat([table, table.sum().to_frame("Total").T])
    assert list(load({"rna": table.T if turned else table}).ids) == ["001", "002"]
    assert "'Total' left out" in caplog.text


def test_ids_that_are_spelt_differently_never_make_two_patients():
    rna = RNA.set_axis(["N001", "N002"])
    scan = pd.DataFrame(1.5, ["n001", "N002"], MODEL["features"]["scan"])
    with pytest.raises(InputError, match="'N001' and 'n001' differ only in case"):
        load({"rna": rna, "scan": scan})


def test_samples_without_confounds_are_refused_or_left_out(caplog):
    samples = pd.DataFrame({"patient": ["002"], "age": [61]})
    with pytest.raises(InputError, match="lacks the samples '001'"):
        load({"rna": RNA}, samples, confounds=["age"])
    new = load({"rna": RNA}, samples, confounds=["age"], only_listed=True)
    assert list(new.ids) == ["002"]
    assert new.confounds.read().tolist() == [[61]]
    assert new.modalities["rna"].read().tolist() == [[1.5, 3, 1]]
    assert "lacks '001', which are left out" in caplog.text
