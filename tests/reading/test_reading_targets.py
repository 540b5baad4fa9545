"""Quantities and survival, and the labels of another cohort."""

import json

import numpy as np
import pandas as pd
import pytest
from small_cohort import GENES, IDS, N, cycle, left_out, load

from fusebench.errors import InputError
from fusebench.reading import load_new_labels

TIME = np.arange(N) // 2 * 30.0
SURVIVAL = {"time": "t", "event": "e"}


def target_of(columns, **study):
    (target,) = load(columns, **study)[0].targets
    return target


def test_many_numbers_are_a_quantity_in_full_precision():
    y = np.linspace(-3, 1e7, N) + 1e-3
    cohort, summary = load({"y": [None, *y[1:]]})
    assert cohort.targets[0].kind == "regression"
    np.testing.assert_array_equal(cohort.targets[0].y, y[1:])
    assert any("'y' is read as a quantity" in note for note in summary.notes)
    assert summary.tables()["Quantities"].loc[0, "samples"] == N - 1


@pytest.mark.parametrize(
    ("values", "target", "kind"),
    [
        (range(12), "y", "regression"),
        (range(8), "y", "regression"),
        (range(4), "y", "classification"),
        (range(4), {"column": "y", "kind": "regression"}, "regression"),
    ],
)
def test_numbers_that_can_serve_as_classes_stay_classes(values, target, kind):
    assert target_of({"y": cycle(*values)}, target=target).kind == kind


def test_small_classes_stay_classes_where_the_folds_allow_them():
    protocol = {"folds": 2, "inner_folds": 2}
    assert target_of({"y": cycle(*range(8))}, protocol=protocol).kind == "classification"


def test_a_quantity_with_decimal_commas_and_missing_codes(tmp_path):
    rows = [f"{name};{n},5" for n, name in enumerate(IDS)]
    rows[:2] = ["s00;unknown", "s01;-999"]
    (tmp_path / "s.csv").write_text("\n".join(["id;y", *rows]))
    target = target_of({}, samples=tmp_path / "s.csv", missing=-999)
    assert target.y[target.known].tolist() == [n + 0.5 for n in range(2, N)]


@pytest.mark.parametrize(
    ("censored", "event", "keys"),
    [
        (0, 1, {}),
        (False, True, {}),
        ("Alive", "Dead", {}),
        ("0:LIVING", "1:DECEASED", {}),
        (1, 2, {"event_value": 2}),
        (1, 0, {"event_value": 0}),
    ],
)
def test_event_codings(censored, event, keys):
    columns = {"t": TIME, "e": cycle(censored, event, event)}
    cohort, summary = load(columns, target=SURVIVAL | keys | {"times": [300, 100]})
    (target,) = cohort.targets
    assert (target.name, target.kind, target.times) == ("t", "survival", (100, 300))
    assert target.y["event"].tolist() == cycle(False, True, True)
    assert target.y["time"].tolist() == TIME.tolist()
    assert summary.tables()["Survival"].loc[0, "events"] == 26


def test_a_sample_needs_both_columns():
    columns = {"t": [None, *TIME[1:]], "e": [1, None, *cycle(0, 1)[2:]]}
    cohort, summary = load(columns, target=[SURVIVAL | {"name": "os"}])
    assert list(cohort.samples.ids) == list(IDS[2:])
    assert ("no label", ("s00", "s01")) in left_out(summary)


@pytest.mark.parametrize(
    ("columns", "study", "message"),
    [
        ({"e": cycle(1, 2)}, {}, "'1', '2'.*event_value"),
        ({"e": cycle(0, 1, 2)}, {}, "event_value"),
        ({"censored": 1}, {"target": {"time": "t", "event": "censored"}}, "event_value"),
        ({}, {"target": SURVIVAL | {"event_value": "dead"}}, "'dead', which is not a value"),
        ({"t": [-1, *TIME[1:]]}, {}, "'t' is negative for 's00'"),
        ({"t": [">5", *TIME[1:]]}, {}, "must hold numbers, but has '>5'"),
        ({"e": 0}, {}, "no events"),
        ({"e": [1] * 4 + [0] * 36}, {}, "too few events: it has 4"),
        ({}, {"target": SURVIVAL | {"times": 600}}, "beyond the longest follow-up, 570"),
        ({}, {"modalities": {"c": {"columns": "t"}}}, "takes the target 't'"),
        ({}, {"modalities": {"c": {"columns": "e"}}}, "takes the target 'e'"),
        ({}, {"confounds": "E"}, "both a target and a confound"),
        ({}, {"modalities": {"a": GENES, "b": GENES[::2]}}, "'b' has no event of 't'"),
        ({}, {"positive": 1}, "`positive` is for classes"),
        ({}, {"target": {"time": "t"}}, "takes `time` and `event`"),
        ({}, {"target": {"column": "t", "times": 3}}, "are for survival"),
        ({"t": 3}, {"target": {"column": "t", "kind": "regression"}}, "single value 3"),
        ({"t": ["ND", *TIME[1:]]}, {"target": "t"}, "'ND'.*`missing`"),
        ({}, {"protocol": {"folds": N}}, "leave-one-out.*within a test fold.*`repeats`"),
        ({}, {"subgroups": "c"}, "40 values"),
    ],
)
def test_refusals(columns, study, message):
    columns = {"t": TIME, "e": cycle(0, 1), "c": range(N)} | columns
    with pytest.raises(InputError, match=message):
        load(columns, **{"target": SURVIVAL} | study)


@pytest.mark.parametrize(
    ("time", "event"),
    [("time", "event"), ("OS_MONTHS", "OS_STATUS"), ("PFI.time", "PFI"), ("os_days", "dead")],
)
def test_half_of_a_survival_pair_needs_its_kind(time, event):
    columns = {time: TIME, event: cycle(0, 1)}
    for half in columns:
        with pytest.raises(InputError, match=f"target: {{time: {time}, event: {event}}}"):
            load(columns, target=half)
    assert target_of(columns, target={"column": time, "kind": "regression"}).kind == "regression"
    assert target_of(columns, target={"column": event, "kind": "classification"}).positive == 1


@pytest.mark.parametrize(
    ("time", "event"),
    [("OS_MONTHS", "OS_STATUS"), ("Overall Survival (Months)", "Overall Survival Status")],
)
def test_a_time_goes_with_the_event_of_its_own_name(time, event):
    columns = {"VITAL_STATUS": cycle("Alive", "Dead"), time: TIME, event: cycle(0, 1)}
    with pytest.raises(InputError, match="are a survival time and its event"):
        load(columns, target=event)


@pytest.mark.parametrize("name", ["age_months", "dead_by_24", "dead"])
def test_other_targets_beside_a_survival_pair_are_left_alone(name):
    values = TIME[::-1] if name == "age_months" else cycle(0, 0, 1)
    assert target_of({"time": TIME, "event": cycle(0, 1), name: values}, target=name).name == name


def test_subgroups_and_independent_rows():
    cohort, _ = load({"sex": cycle("F", "M", None)}, subgroups="sex", groups="none")
    assert cohort.subgroups["sex"].tolist() == cycle("F", "M", "")
    assert cohort.groups is None
    pairs = {"none": np.arange(N) // 2}
    assert len({*load(pairs, groups={"column": "none"})[0].groups}) == N // 2
    with pytest.raises(InputError, match="could mean either"):
        load(pairs, groups="none")


def read_again(target, columns, ids=("s03", "s02", "absent"), **options):
    recipe = json.loads(json.dumps(target.recipe))
    keys = {"name": target.name, "kind": target.kind, "classes": target.classes, "recipe": recipe}
    return load_new_labels(pd.DataFrame(columns, IDS), ids, **keys | options)


def test_another_cohort_is_coded_as_the_first():
    target = target_of({"who": np.arange(N) // 2}, groups="who")
    new = read_again(target, {"y": cycle("Control", "CASE"), "who": cycle(7, 8)})
    assert new.target.y.tolist() == [0, 1, -1]
    assert new.groups.tolist() == ["8", "7", "absent"]
    assert read_again(target, {"y": "control"}, recipe=None).target.y.tolist() == [1, 1, -1]
    with pytest.raises(InputError, match="'other', and the model knows only"):
        read_again(target, {"y": "other"})
    with pytest.raises(InputError, match="'S03' and 's03' differ"):
        read_again(target, {"y": "case"}, ids=["S03", "s02"])


def test_another_cohort_keeps_the_coding_of_events():
    target = target_of({"t": TIME, "e": cycle(1, 2)}, target=SURVIVAL | {"event_value": 2})
    for coding in [(1, 2), ("Alive", "Dead"), (0, 1)]:
        new = read_again(target, {"t": TIME, "e": cycle(*coding)}).target
        assert new.y[new.known].tolist() == [(30, True), (30, False)]
    with pytest.raises(InputError, match="as in training: '2' for the event"):
        read_again(target, {"t": TIME, "e": cycle(2, 3)})
