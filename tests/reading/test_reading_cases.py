"""The studies of `tests/data/cases`, each with its right reading, in training and for `predict`."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from small_cohort import read_as_new

from fusebench.errors import InputError
from fusebench.reading import load_cohort
from fusebench.study.file import load_study, make_study

CASES = Path(__file__).parents[1] / "data" / "cases"


def load(case, **modality):
    """With more keys for its one modality."""
    study = load_study(CASES / case / "study.yaml")
    if modality:
        ((name, source),) = study.modalities.items()
        source = type(source).model_validate(source.model_dump() | modality)
        study = study.model_copy(update={"modalities": {name: source}})
    cohort, summary = load_cohort(study)
    return next(iter(cohort.samples.modalities.values())), cohort, summary


def dropped(summary):
    return {name for e in summary.left_out if not e.what.startswith("samples") for name in e.names}


SHAPES = {
    "target_column_in_modality_file": (16, {"status"}),
    "plink_raw": (20, {"FID", "PAT", "MAT", "SEX", "PHENOTYPE"}),
    "second_numeric_id": (2, {"record_id", "mrn", "phone"}),
    "htseq_summary_rows": (30, {"__no_feature", "__ambiguous", "N_unmapped", "N_noFeature"}),
    "raw_counts_depth": (80, set()),
    "gct13_metadata_rows": (20, {"plate", "dose", "arm"}),
    "metabolon_header_block": (20, {"RUN DAY", "BOX"}),
    "maxquant_decoys_zeros": (18, {"REV__Z90018", "CON__Z90019"}),
    "metaphlan2_comment_row": (15, set()),
    "ukb_codes": (4, {"53-0.0"}),
    "geo_series_matrix": (50, set()),
    "somascan_adat": (8, {"PlateId"}),
    "olink_long": (8, set()),
    "qiime2_types_row": (10, set()),
    "label_row_own_sample_table": (20, set()),
    "one_file_label_and_features": (12, {"status"}),
    "repeated_target_heading": (8, set()),
}


@pytest.mark.parametrize("case", SHAPES)
def test_shape_and_what_is_left_out(case):
    modality, cohort, summary = load(case)
    width, named = SHAPES[case]
    assert modality.read().shape == (40, width)
    assert cohort.targets[0].classes == ("case", "control")
    assert named <= dropped(summary)
    assert not named & {*modality.features}


@pytest.mark.parametrize("case", SHAPES)
def test_predict_reads_the_file_as_training_did(case):
    modality, cohort, _ = load(case)
    study = load_study(CASES / case / "study.yaml")
    ((name, source),) = study.modalities.items()
    new = read_as_new(cohort, {name: CASES / case / source.path}, id_pattern=study.id_pattern)
    assert list(new.ids) == list(cohort.samples.ids)
    np.testing.assert_array_equal(new.modalities[name].read(), modality.read())


def test_anndata_07():
    stage, cohort, _ = load("anndata_07")
    assert cohort.targets[0].classes == ("normal", "tumour")
    assert np.bincount(cohort.targets[0].y).tolist() == [20, 20]
    assert list(stage.levels) == ["stage"]


def test_counts_are_scaled_to_each_total():
    modality, _, summary = load("raw_counts_depth")
    counts = pd.read_table(CASES / "raw_counts_depth/c.tsv", index_col=0).sort_index()
    np.testing.assert_allclose(modality.read(), (1e6 * counts / counts.sum()).T, rtol=1e-6)
    assert any("scaled to each sample's total" in note for note in summary.notes)


def test_unassigned_reads_are_not_in_the_total():
    np.testing.assert_allclose(load("htseq_summary_rows")[0].read().sum(axis=1), 1e6, rtol=1e-5)


def test_maxquant_zeros_are_missing():
    modality, _, summary = load("maxquant_decoys_zeros")
    table = pd.read_table(CASES / "maxquant_decoys_zeros/proteinGroups.txt", index_col=0)[:18]
    np.testing.assert_array_equal(modality.read(), table.mask(table == 0).T.astype(np.float32))
    assert float(summary.tables()["Modalities"].loc[0, "missing values"][:-1]) > 20


def test_codes_for_no_answer_are_pointed_out():
    assert any("`missing: [-1, -3]`" in note for note in load("ukb_codes")[2].notes)


def test_olink_is_pivoted_on_assay_and_npx():
    long = pd.read_csv(CASES / "olink_long/npx.csv", sep=";")
    wide = long.pivot(index="SampleID", columns="Assay", values="NPX").astype(np.float32)
    for keys in ({}, {"long": {"sample": "SampleID", "feature": "Assay", "value": "NPX"}}):
        modality = load("olink_long", **keys)[0]
        assert list(modality.features) == list(wide.columns)
        np.testing.assert_array_equal(modality.read(), wide)


def test_the_key_that_redcap_is_refused_with_reads_it():
    with pytest.raises(InputError, match="redcap_event_name") as error:
        load("redcap_longitudinal")
    assert "Keep one" not in str(error.value)
    keys = yaml.safe_load(re.search("`(long: .*)`", str(error.value))[1])
    modality = load("redcap_longitudinal", **keys)[0]
    assert list(modality.features) == ["bmi (baseline_arm_1)", "crp (week_4_arm_1)"]
    assert modality.read()[:2].ravel().tolist() == pytest.approx([31.2, 7.7, 23.2, 4.9])


def test_qiime_types_row():
    assert not load("qiime2_types_row")[1].samples.confounds.levels


def test_labels_from_a_row():
    cohort = load("label_row_own_sample_table")[1]
    labels = pd.read_csv(CASES / "label_row_own_sample_table/m.csv", index_col=0).loc["Label"]
    assert np.array(cohort.targets[0].classes)[cohort.targets[0].y].tolist() == labels.tolist()


def test_one_message_names_every_bad_column_and_its_key_works():
    with pytest.raises(InputError, match=r"'cycles'.*'dose_days'.*`exclude: ") as error:
        load("one_bad_clinical_column")
    keys = yaml.safe_load(re.search("`(exclude: .*)`", str(error.value))[1])
    assert list(load("one_bad_clinical_column", **keys)[0].features) == ["age"]


def test_leave_one_out_is_refused_for_the_true_reason():
    with pytest.raises(InputError, match=r"leave-one-out.*pairs of samples within.*`repeats`"):
        load("leave_one_out")


def test_a_hold_out_may_lack_a_modality():
    cohort = load("holdout_lacks_modality")[1]
    assert not cohort.samples.modalities["c"].present[cohort.held_out].any()


def test_a_geo_file_is_its_own_sample_table():
    path = CASES / "geo_series_matrix/GSE990000_series_matrix.txt"
    line = next(x for x in path.read_text().splitlines() if x.startswith("!Sample_char"))
    tags, labels = zip(*(cell.strip('"').split(": ") for cell in line.split("\t")[1:]), strict=True)
    cohort, _ = load_cohort(make_study(samples=path, target=tags[0], modalities={"rna": path}))
    assert np.array(cohort.targets[0].classes)[cohort.targets[0].y].tolist() == list(labels)
    assert cohort.samples.modalities["rna"].read().shape == (40, 50)
    assert "GSM" not in json.dumps(cohort.recipes)
