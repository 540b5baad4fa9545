import pandas as pd
import pytest
import yaml

from fusebench.errors import InputError
from fusebench.reading import load_cohort
from fusebench.study.file import load_study, make_study, study_yaml
from fusebench.study.starter import write_starter

BASE = "samples: s.csv\ntarget: y\nmodalities:\n  a: a.csv\n"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "mine.yaml").write_text(text, encoding="utf-8")
        return load_study(tmp_path / "mine.yaml")

    return load


def test_the_name_and_folder_come_from_the_file(load, tmp_path):
    study = load("\ufeff" + BASE)
    assert (study.name, study.folder, study.target_columns) == ("mine", tmp_path, ["y"])


def test_names_stay_text_and_settings_get_types(load):
    study = load(
        BASE + "positive: no\nclasses: [no, 001, 1e5, 2020-01-01]\nexplain: No\n"
        "learners: [{use: svm, params: {C: 1e5, k: 010, kernel: no, fit: true, tag: '1'}}]"
    )
    assert (study.positive, study.explain) == ("no", False)
    assert study.classes == ["no", "001", "1e5", "2020-01-01"]
    assert study.learners[0].params == {"C": 1e5, "k": 10, "kernel": "no", "fit": True, "tag": "1"}


def test_anchors_share_settings(load):
    study = load(BASE + "  b: &shared {path: b.csv, confounds: age}\n  c: {<<: *shared, path: c}")
    assert (study.modalities["c"].path, study.modalities["c"].confounds) == ("c", ["age"])


BOMB = "a0: &a0 [x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 6)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("confunds: [age]", "'confunds' is not a known key. Did you mean 'confounds'"),
        ("protocol: {fold: 3}", "in `protocol`, 'fold' .* Did you mean 'folds'"),
        ("  b: {path: b, sample_in: rows}", "`modalities.b`.* Did you mean 'samples_in'"),
        ("integrators: [{use: x, param: {}}]", "Did you mean 'params'"),
        ("integrators: [stacking, stacking]", "'stacking' is listed twice"),
        ("folder: /", "'folder' is not a known key"),
        ("target: z", "line 5: 'target' is given twice"),
        ("  b:", "`modalities.b`, the value is empty"),
        ("  b: [x.csv, y.csv]", "path of one file"),
        ("protocol: {folds: 1}", "`protocol.folds`.* greater than or equal to 2"),
        ("protocol: {folds: 5, fold_column: f}", "Keep one"),
        ("protocol: {test_column: t, fold_column: f}", "Keep one"),
        ("primary: stackng", "Did you mean 'stacking'"),
        ("coupling: [[a, b]]", "'b', which is not among the study's modalities"),
        ("positive: {z: a}", "'z', which is not among the study's targets"),
        ("confounds: [y]", "both a target and a confound"),
        ("reference: b", "'b', which is not among the study's modalities"),
        ("reference: [a]", "lists every modality"),
        ("panel: [0]", "`panel`.* greater than or equal to 1"),
        ("panel: [5, 5]", "listed twice"),
        ("subgroups: y", "both a target and among `subgroups`"),
        ("independent: true", "Write `groups: none`"),
        ("folds: 3", "Put it under `protocol`"),
        ("  b: {path: b, normalise: cpm}", "'total', 'clr' or 'none'"),
        ("  b: {path: b, long: {sample: s}}", "`feature` is missing"),
        ("id_pattern: '('", "not a regular expression"),
        ("name: !!python/name:os.getcwd", "tags are not read"),
        ("\tgroups: g", "line 5 is not valid YAML"),
        ("name: &a [*a]", "levels of nesting"),
        pytest.param("name: " + "[" * 5000, "levels of nesting", id="deep"),
        pytest.param(BOMB, "Use fewer aliases", id="aliases"),
        pytest.param("#" * 300_000, "256,000 bytes", id="large"),
        pytest.param("".join(f"  m{n}: x\n" for n in range(50)), "at most 50", id="modalities"),
    ],
)
def test_a_fault_gets_one_line(load, more, message):
    with pytest.raises(InputError, match=message) as error:
        load(BASE + more)
    assert "mine.yaml" in str(error.value)
    assert "\n" not in str(error.value)


def test_a_file_that_is_no_study(load, tmp_path):
    for text, message in [("", "is empty"), ("a,b\n1,2", "not a study"), ("target: y", "missing")]:
        with pytest.raises(InputError, match=message):
            load(text)
    with pytest.raises(InputError, match="No such file"):
        load_study(tmp_path / "absent.yaml")


def test_the_logged_study_reads_back_the_same(load):
    study = load(BASE + "positive: 001\nprotocol: {test_column: t}\nlearners: [knn]")
    assert load(study_yaml(study)).model_dump() == study.model_dump()


@pytest.mark.parametrize("groups", ["none", "{column: none}", "subject"])
def test_targets_and_groups_read_back_the_same(load, groups):
    targets = "[y, {column: q, kind: regression}, {name: os, time: t, event: e, times: 365}]"
    study = load(BASE.replace("target: y", f"target: {targets}") + f"groups: {groups}")
    assert [target.name for target in study.target] == ["y", "q", "os"]
    assert (study.groups is None) == study.independent == (groups == "none")
    assert load(study_yaml(study)).model_dump() == study.model_dump()


def test_all_may_stand_in_a_list_of_integrators(load):
    study = load(BASE + "integrators: [all, mine:Fusion]\nprimary: cooperative")
    assert [method.use for method in study.integrators] == ["all", "mine:Fusion"]


def test_keywords_take_frames_and_numbers():
    frame = pd.DataFrame({"y": [0, 1]})
    study = make_study(samples=frame, target="y", modalities={"a": frame}, classes=[0, 1])
    assert study.classes == ["0", "1"]
    assert yaml.safe_load(study_yaml(study))["samples"]["path"] == "<DataFrame, 2 x 1>"


def test_the_starter_loads_and_is_never_overwritten(tmp_path):
    path = write_starter(tmp_path / "new")
    cohort, summary = load_cohort(load_study(path))
    assert cohort.samples.present().sum(axis=0).tolist() == [120, 114]
    assert "The data is simulated." in summary.notes
    path.write_text("mine")
    with pytest.raises(InputError, match="already has"):
        write_starter(tmp_path / "new")
    assert path.read_text() == "mine"
