"""Rows of one subject are never run as if they were independent."""

import numpy as np
import pandas as pd
import pytest
from small_cohort import GENES, IDS, N, cycle, load

from fusebench.errors import InputError
from fusebench.reading import load_cohort, load_new_labels
from fusebench.study.file import make_study

TARGETS = {"classes": "y", "quantity": "q", "survival": {"time": "t", "event": "e"}}


def clustered(column, sets=100, size=4, shared=1.0, kind="classes", **study):
    """Rows of one set have one outcome, drawn at random, and `shared` variance in common."""
    rng = np.random.default_rng(0)
    who = rng.permutation(np.repeat(np.arange(sets), size))
    ids = pd.Index([f"s{n}" for n in range(len(who))], name="sample_id")
    outcomes = {"y": np.arange(sets) % 2, "q": rng.normal(size=sets)}
    outcomes |= {"t": rng.exponential(size=sets), "e": rng.integers(0, 2, sets)}
    samples = pd.DataFrame(outcomes).iloc[who].set_axis(ids).assign(**{column: who})
    x = np.sqrt(shared) * rng.normal(size=(sets, 30))[who] + rng.normal(size=(len(who), 30))
    modalities = {"m": pd.DataFrame(x, ids).add_prefix("f")}
    target = TARGETS[kind]
    samples = samples[[column, *([target] if isinstance(target, str) else target.values())]]
    return load_cohort(make_study(samples=samples, target=target, modalities=modalities, **study))[
        0
    ]


@pytest.mark.parametrize(
    "name", ["patient_id", "Subject", "PATIENT_ID", "donorID", "family", "bcr_patient_barcode"]
)
def test_a_subject_is_told_by_its_name(name):
    with pytest.raises(InputError, match=f"not independent.*`groups: {name}`.*`groups: none`"):
        clustered(name, shared=0)


@pytest.mark.parametrize("kind", TARGETS)
def test_a_subject_is_told_by_rows_that_are_alike(kind):
    with pytest.raises(InputError, match=r"'code' has 100 values for 400 samples.*alike"):
        clustered("code", shared=0.5, kind=kind)
    assert len({*clustered("code", kind=kind, groups="code").groups}) == 100
    assert clustered("code", kind=kind, groups="none").groups is None
    assert clustered("code", shared=0, kind=kind).groups is None


@pytest.mark.parametrize(
    "name", ["site", "Batch", "plate_id", "sex", "age", "celltype", "family_history", "PT"]
)
def test_what_unrelated_samples_share_is_no_subject(name):
    assert (
        clustered(
            name, sets=20, size=10, shared=0 if name in ("family_history", "PT") else 1
        ).groups
        is None
    )


WHO = np.arange(120) // 4


def visits(ids, shared=1.0, who=WHO, **columns):
    rng = np.random.default_rng(0)
    x = shared * rng.normal(size=(120, 30))[who] + rng.normal(size=(120, 30))
    samples = pd.DataFrame(columns, pd.Index(ids, name="sample_id"))
    return load(samples=samples, genes=pd.DataFrame(x, samples.index).add_prefix("f"))[0]


def test_a_quantity_may_vary_within_subjects():
    ids, weeks = [f"s{n}" for n in range(120)], np.random.default_rng(1).normal(size=120)
    with pytest.raises(InputError, match="`groups: code`"):
        visits(ids, y=weeks, code=WHO)
    assert visits(ids, shared=0, y=weeks, code=WHO).groups is None
    batches = np.arange(120) // 12
    assert visits(ids, who=batches, y=weeks, code=batches).groups is None


@pytest.mark.parametrize("name", ["pair_id", "matched set", "code"])
def test_matched_pairs_are_not_refused(name):
    order = np.arange(120)
    ids = [f"m{n // 2}_{n % 2}" for n in order]
    assert visits(ids, who=order // 2, y=order % 2, **{name: order // 2}).groups is None


@pytest.mark.parametrize("form", ["P{}_V{}", "BF.{}.{}", "P{}V{}", "TCGA-A1-{:04}-0{}A"])
def test_subjects_may_show_only_in_the_ids(form):
    ids = [form.format(n // 4, n % 4) for n in range(120)]
    with pytest.raises(InputError, match=r"120 samples begin in 30 ways.*Add a column"):
        visits(ids, y=WHO % 2)
    assert visits(ids, shared=0, y=WHO % 2).groups is None
    assert visits(ids, y=WHO % 2, site=WHO).groups is None


def test_a_whole_number_that_the_features_follow_is_no_subject():
    rng = np.random.default_rng(0)
    girth = rng.integers(60, 120, 200)
    ids = pd.Index([f"s{n}" for n in range(200)])
    samples = pd.DataFrame({"y": rng.normal(size=200), "girth": girth}, ids)
    genes = pd.DataFrame(girth[:, None] + rng.normal(0, 5, (200, 30)), ids).add_prefix("f")
    assert load(samples=samples, genes=genes)[0].groups is None


def test_populations_are_no_families():
    assert load(genes=GENOTYPES.assign(FID=cycle("CEU", "YRI", "CHB", "JPT")))[0].groups is None


def test_a_column_that_follows_the_label_is_no_subject():
    rng = np.random.default_rng(0)
    ids = pd.Index([f"s{n}" for n in range(400)])
    y = rng.normal(size=400)
    samples = pd.DataFrame({"y": y, "band": np.round(y * 8)}, ids)
    genes = pd.DataFrame(y[:, None] + rng.normal(size=(400, 30)), ids).add_prefix("f")
    assert load(samples=samples, genes=genes)[0].groups is None


def test_groups_that_are_too_fine_are_refused():
    columns = {"visit": np.arange(N) // 2, "patient": np.arange(N) // 4}
    with pytest.raises(InputError, match="Group by 'patient' instead of 'visit'"):
        load(columns, groups="visit")


def test_a_subject_far_into_a_wide_sample_table():
    wide = {f"f{at}": np.linspace(0, 1, N) for at in range(400)}
    with pytest.raises(InputError, match="'subject'"):
        load(wide | {"subject": np.arange(N) // 2, "last": 0})


def with_copy(table):
    table = table.copy()
    table.loc["s09"] = table.loc["s01"]
    return table


GENOTYPES = pd.DataFrame(np.random.default_rng(0).binomial(2, 0.3, (N, 200)), IDS).add_prefix("rs")


@pytest.mark.parametrize("table", [GENES, GENOTYPES])
@pytest.mark.parametrize("groups", [None, "none"])
def test_identical_rows_are_one_group(table, groups):
    cohort, summary = load(genes=with_copy(table), groups=groups)
    assert cohort.groups.tolist() == [name.replace("s09", "s01") for name in IDS]
    assert any("'s01 = s09'" in note for note in summary.notes)


def test_identical_rows_join_their_groups():
    cohort, _ = load({"who": np.arange(N) // 2}, with_copy(GENES), groups="who")
    assert np.flatnonzero(cohort.groups == "0").tolist() == [0, 1, 8, 9]


def test_a_family_in_a_modality_ties_its_rows():
    genes = GENES.assign(family_id=[None, None, *(np.arange(2, N) // 2)])
    assert load(genes=genes)[0].groups[:5].tolist() == ["s00", "s01", "s02", "s02", "s04"]
    assert load(genes=genes, groups="none")[0].groups is None


def test_one_wide_assay_in_common_is_enough():
    cohort, _ = load(modalities={"dna": with_copy(GENOTYPES), "rna": GENES})
    assert cohort.groups[9] == cohort.groups[1]


def test_a_given_split_may_not_part_identical_rows():
    split = {"split": ["test"] * 8 + ["train"] * 32}
    with pytest.raises(InputError, match="both sides of a split: 's01 = s09'"):
        load(split, with_copy(GENES), protocol={"test_column": "split"})


def test_rows_that_agree_by_chance_are_not_tied():
    rng = np.random.default_rng(0)
    arms = rng.choice([-1, 0, 1], (N, 4), p=[0.3, 0.5, 0.2])
    copy_numbers = pd.DataFrame(np.repeat(arms, 100, axis=1), IDS).add_prefix("g")
    mutations = pd.DataFrame(rng.random((N, 500)) < 0.002, IDS).add_prefix("g")
    assert copy_numbers.duplicated().any()
    assert mutations.duplicated().any()
    assert load(genes=copy_numbers)[0].groups is None
    segment = pd.DataFrame(np.repeat(rng.normal(size=(N, 1)).round(2), 8, axis=1), IDS)
    assert load(genes=with_copy(segment.add_prefix("g")))[0].groups is None
    assert load(genes=mutations)[0].groups is None


def test_another_cohort_is_grouped_by_its_subjects():
    samples = pd.DataFrame({"y": cycle("a", "b"), "patient": np.arange(N) // 2}, IDS)
    keys = {"name": "y", "classes": ("a", "b")}
    assert len({*load_new_labels(samples, list(IDS), **keys).groups}) == N // 2
    assert load_new_labels(samples, list(IDS), **keys, groups="none").groups is None


def test_unlabelled_samples_are_kept_on_request():
    labels = {"y": [None] * 10 + cycle("a", "b")[10:], "who": [None] * 10 + list(range(30))}
    samples = pd.DataFrame(labels, IDS)
    genes = GENES.copy()
    genes.loc["s00"] = genes.loc["s39"]
    study = make_study(samples=samples, target="y", groups="who", modalities={"g": genes})
    assert len(load_cohort(study)[0].samples) == 30
    cohort, _ = load_cohort(study, unlabelled=True)
    assert cohort.targets[0].known.tolist() == [False] * 10 + [True] * 30
    assert cohort.groups[:3].tolist() == [cohort.groups[39], "", ""]
