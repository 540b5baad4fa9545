"""What is not a measurement is not a feature, and what is stays."""

import numpy as np
import pandas as pd
import pytest
from small_cohort import GENES, IDS, N, cycle, load

from fusebench.errors import InputError

RNG = np.random.default_rng(1)
TIME = RNG.exponential(900, N).round()
SURVIVAL = {"t": TIME, "e": cycle(0, 1, 1)}


def features(table, columns=None, **study):
    cohort, summary = load(columns, table, **study)
    reasons = {name: entry.why for entry in summary.left_out for name in entry.names}
    return [*cohort.samples.modalities["genes"].features], reasons


NOT_MEASURED = {
    "Y": ("the target", RNG.normal(size=N)),
    "dx": ("a copy of the target", cycle("tumour", "normal")),
    "code": ("a copy of the target", [None, *cycle(2, 1)[1:]]),
    "subtype": ("a copy of the target", cycle("A", "none of them", "B", "none of them")),
    "Medical Record Number": ("an id", RNG.integers(100, 99_999, N)),
    "family_id": ("an id", np.arange(N) // 2 + 1),
    "contact": ("an id", RNG.integers(5_550_000_000, 5_559_999_999, N)),
    "order": ("an id", RNG.permutation(N) + 101),
    "seen": ("a date", cycle("03/01/2020", "4/1/2020", None)),
    "drawn": ("a date", pd.date_range("2020-01-01", periods=N)),
    "visit_date": ("a date", RNG.integers(43_000, 44_000, N)),
    "taken": ("a date", 20_200_101 + 100 * RNG.integers(0, 12, N) + RNG.integers(0, 28, N)),
    "onset": ("blank for just some classes of the target", cycle(31, None, 45, None)),
    "ambiguous": ("a total, or unassigned reads", RNG.integers(0, 99, N)),
    "AFFX-BioB-5_at": ("a decoy, contaminant or control", RNG.normal(size=N)),
    "Comments": ("free text", cycle(None, "haemolysed", 2, None)),
    "why": ("free text", [f"seen again after {n} days" if n < 6 else None for n in range(N)]),
    "Total": ("a total, or unassigned reads", GENES.sum(axis=1)),
    "Unassigned_NoFeatures": ("a total, or unassigned reads", RNG.integers(0, 99, N)),
    "Batch": ("sample metadata", cycle(1, 1, 2)),
    "injection order": ("sample metadata", RNG.integers(0, 99, N)),
    "CON__P02768": ("a decoy, contaminant or control", RNG.normal(size=N)),
}


@pytest.mark.parametrize("turned", [False, True])
def test_each_is_left_out_and_named(tmp_path, turned):
    table = GENES.assign(**{name: values for name, (_, values) in NOT_MEASURED.items()})
    (table.T if turned else table).to_csv(tmp_path / "m.csv")
    kept, reasons = features(tmp_path / "m.csv")
    assert kept == list("abcdef")
    assert reasons == {name: why for name, (why, _) in NOT_MEASURED.items()}


@pytest.mark.parametrize("name", ["Y", "dx", "Batch", "order", "Total", "id"])
def test_one_can_be_brought_back(name):
    table = GENES.assign(**{name: NOT_MEASURED.get(name, (None, range(N)))[1]})
    assert {*features({"path": table, "columns": [name, "a"]})[0]} == {name, "a"}
    assert {*features({"path": table, "keep": name})[0]} == {*table.columns}


def test_measurements_stay():
    sick = np.array(cycle(1, 0))
    table = GENES.assign(
        separates=GENES["a"] + 20 * sick,
        mutation=np.where(np.arange(N) == 4, 0, sick),
        platelets=RNG.integers(150, 450, N) * 1000,
        viral_load=(10 ** RNG.uniform(1, 8, N)).round(),
        age=np.sort(RNG.integers(30, 80, N)),
        PT=RNG.integers(10, 16, N),
        node_number=RNG.integers(0, 9, N),
        total_protein=RNG.normal(size=N),
        phone_calls=RNG.integers(0, 60, N),
        age_at_index_date=RNG.integers(30, 80, N),
        up_to_date=cycle("yes", "no", "no"),
        cortical_plate=RNG.random(N),
        cont_glucose=RNG.random(N),
        Unassigned_3ppm=RNG.random(N),
        family_history=cycle("yes", "no", "no"),
        histology=cycle("invasive carcinoma of no special type", "lobular", "lobular"),
        **{gene: RNG.normal(size=N) for gene in ("ID1", "BID", "TEL", "REV1", "Unclassified")},
    )
    assert features(table) == (sorted(table.columns), {})


def test_no_noise_passes_for_a_copy_in_a_small_cohort():
    calls = pd.DataFrame(RNG.integers(0, 2, (14, 60_000)), IDS[:14]).add_prefix("v")
    assert (calls.to_numpy() == np.array(cycle(0, 1))[:14, None]).all(axis=0).any()
    assert len(features(calls)[0]) == 60_000


def test_copies_of_a_quantity():
    table = GENES.assign(
        months=(TIME / 30.4).round(1),
        logged=-np.log1p(TIME),
        band=pd.qcut(TIME, 3, ["low", "middle", "high"]),
        close=TIME + RNG.normal(0, 60, N),
    )
    cohort, summary = load({"y": TIME}, table)
    assert [*cohort.samples.modalities["genes"].features] == sorted([*"abcdef", "close"])
    assert any("'close' all but gives" in note for note in summary.notes)


def test_neither_half_of_survival_is_a_feature():
    table = GENES.assign(
        T=1,
        days_until=np.where(SURVIVAL["e"], TIME, np.nan),
        vital=cycle("Alive", "Dead", "Dead"),
        DFS_MONTHS=RNG.random(N),
    )
    target = {"time": "t", "event": "e"}
    assert features(table, SURVIVAL, target=target)[0] == list("abcdf")
    with pytest.raises(InputError, match="takes the target 'T'"):
        features({"path": table, "keep": "T"}, SURVIVAL, target=target)


def test_a_protein_that_one_class_lacks_is_a_marker():
    table = GENES.assign(marker=GENES["a"].where(np.arange(N) % 2 == 0))
    assert features(table) == (sorted(table.columns), {})


@pytest.mark.parametrize(
    "target", [{"time": "OS.time", "event": "OS"}, {"column": "OS", "kind": "classification"}]
)
def test_other_endpoints_are_no_features(target):
    endpoints = {"OS.time": TIME, "OS": SURVIVAL["e"]}
    others = ["PFI", "PFI.time", "Disease Free (Months)", "Overall Survival (Months)"]
    table = GENES.assign(**endpoints, **{name: RNG.random(N) for name in [*others, "EFS"]})
    assert features(table, endpoints, target=target)[0] == ["EFS", *"abcdef"]


def test_the_sample_table_repeated_beside_an_assay():
    about = {"age": RNG.integers(30, 80, N), "diet": cycle("a", "b", "c")}
    assay = pd.DataFrame(RNG.random((N, 12)), IDS).add_prefix("taxon")
    assert features(assay.assign(**about), about)[1] == dict.fromkeys(about, "sample metadata")
    clinical = assay.add_prefix("score_")
    assert not features(clinical.assign(**about), about)[1]


@pytest.mark.parametrize("form", ["file", "turned file", "frame", "turned frame"])
def test_one_table_for_labels_and_features(tmp_path, form):
    table = GENES.assign(y=cycle("case", "control"), who=[f"{n // 2:03}" for n in range(N)])
    table = table.assign(dose=np.arange(N) % 7 / 2)
    source = table.T if "turned" in form else table
    if "file" in form:
        source.to_csv(source := tmp_path / "all.csv")
    cohort, _ = load(samples=source, genes=source, groups="who", confounds="dose")
    assert cohort.groups[:3].tolist() == ["000", "000", "001"]
    assert cohort.targets[0].y.tolist() == cycle(0, 1)
    np.testing.assert_array_equal(cohort.samples.modalities["genes"].read(), GENES.astype("f4"))
    chosen = load(samples=source, genes={"columns": ["b"]})[0].samples.modalities["genes"]
    np.testing.assert_array_equal(chosen.read(), GENES[["b"]].astype("f4"))


def test_every_faulty_column_is_named_at_once():
    def spoilt(word):
        return [word, *range(1, N)]

    first = GENES.assign(
        **{f"lab {n}": spoilt(f"<{n}") for n in range(12)}, rh=cycle("d", "D", "D")
    )
    with pytest.raises(InputError) as error:
        load(modalities={"one": first, "two": GENES.assign(other=spoilt("ND"))})
    for name in (*first.columns[6:], "other"):
        assert repr(name) in str(error.value)
    assert "`case_sensitive: [rh]`" in str(error.value)
