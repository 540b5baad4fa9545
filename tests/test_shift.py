"""New samples that are unlike the training ones are refused, and others are not."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from fusebench import InputError, load_model
from fusebench.simulate import Simulator
from support import QUICK, run

SHAPES = ["normal", "logged", "skewed", "sparse", "flags", "wide"]


def simulated(n, seed):
    """A modality of each shape, all with signal in their first features."""
    s = Simulator(n, seed)
    s.ids = s.ids.map(f"{seed}_{{}}".format)
    y = s.labels()
    tables = {
        "normal": s.planted(y, 12, 3, 1.0),
        "logged": 8 + s.planted(y, 30, 3, 1.0),
        "skewed": np.exp(1.5 * s.planted(y, 30, 3, 1.0)),
        "sparse": np.floor(np.exp(2 * s.planted(y, 80, 6, 1.2) - 2)),
        "flags": 1.0 * (s.planted(y, 40, 4, 1.3) > 1.3),
        "wide": s.planted(y, 3000, 60, 0.7),
    }
    return s.study(tables, y=np.array(["no", "yes"])[y], age=50 + 10 * s.noise(1)[:, 0])


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shift")
    settings = {"integrators": ["averaging"], "learners": ["ridge", "sparse_ridge"]}
    run(simulated(150, 0) | QUICK | settings | {"ablations": False, "confounds": "age"}, out=folder)
    return load_model(folder / "study" / "y" / "model")


@pytest.fixture(scope="module")
def new():
    return simulated(120, 1)


@pytest.fixture
def predict(model, new):
    return lambda tables, **options: model.predict(tables, new["samples"], **options)


def top_feature(model, name):
    profile = model.profiles.modalities[name]
    return profile.features[profile.importance.argmax()]


@pytest.mark.parametrize("name", SHAPES)
def test_samples_like_the_training_ones_pass_in_any_number(predict, new, name):
    table, cases = new["modalities"][name], new["samples"].y == "yes"
    assert predict({name: table}).unusual.mean() <= 0.05
    for part in (table[cases], table[:3], table[:12], *(table.iloc[[row]] for row in range(10))):
        assert len(predict({name: part})) == len(part)


@pytest.mark.parametrize("factor", [1000, 0.001])
@pytest.mark.parametrize("name", SHAPES)
def test_other_units_are_refused_by_name(model, predict, new, name, factor):
    table = new["modalities"][name]
    feature = top_feature(model, name)
    assert int(feature.removeprefix(name)) < 60
    with pytest.raises(InputError, match=f"In '{name}'.*times as large.*restandardise"):
        predict({name: table * factor})
    with pytest.raises(InputError, match=f"In '{name}'"):
        predict({name: table.iloc[[0]] * factor})
    with pytest.raises(InputError, match=f"'{feature}' is about"):
        predict({name: table.assign(**{feature: table[feature] * factor})})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table + 2, "is off by"),
        (lambda table: (table - 8) * 5 + 8, "times the spread"),
        (lambda table: table * 0 + 8, "times the spread"),
        (lambda table: table.assign(**dict.fromkeys(table.columns[:3], np.nan)), "is blank"),
    ],
)
def test_location_spread_and_empty_columns_are_judged(predict, new, change, message):
    with pytest.raises(InputError, match=message):
        predict({"logged": change(new["modalities"]["logged"])})


def test_flags_may_be_constant_but_not_recoded_or_all_zero(model, predict, new):
    table, feature = new["modalities"]["flags"], top_feature(model, "flags")
    predict({"flags": table[table[feature] == 0]})
    for changed in (table + 1, table * 0):
        with pytest.raises(InputError, match="In 'flags'"):
            predict({"flags": changed})


def test_a_feature_that_the_model_hardly_uses_may_be_anything(model, predict, new):
    table, profile = new["modalities"]["logged"], model.profiles.modalities["logged"]
    least = profile.features[profile.importance.argmin()]
    plain = predict({"logged": table}).p_yes
    for factor in (1000, np.nan):
        found = predict({"logged": table.assign(**{least: table[least] * factor})})
        assert np.abs(found.p_yes - plain).max() < 0.05


def test_single_odd_rows_are_flagged_and_the_rest_predicted(model, predict, new):
    tables = {name: table.copy() for name, table in new["modalities"].items()}
    plain = predict(tables)
    tables["logged"].iloc[0] *= 1000
    tables["wide"].iloc[1] /= 1000
    tables["wide"].iloc[2] += 3
    tables["logged"].loc[tables["logged"].index[3], top_feature(model, "logged")] *= 1000
    tables["wide"].iloc[4, :2000] = np.nan
    found = predict(tables)
    assert found.unusual[:5].all()
    assert not plain.unusual[:5].any()
    pd.testing.assert_frame_equal(found[5:], plain[5:], atol=1e-6)


@pytest.mark.parametrize("name", SHAPES)
def test_restandardising_gives_back_the_predictions_in_the_right_units(predict, new, name):
    table = new["modalities"][name]
    plain = predict({name: table})
    mended = predict({name: table * 1000}, shifted="restandardise")
    assert np.abs(mended.p_yes - plain.p_yes).mean() < 0.08
    assert roc_auc_score(new["samples"].y, mended.p_yes) > 0.75
    pd.testing.assert_frame_equal(predict({name: table}, shifted="restandardise"), plain)


def test_restandardising_needs_a_cohort_and_values_and_accept_overrides(predict, new, caplog):
    table = new["modalities"]["logged"]
    with pytest.raises(InputError, match="at least 10 samples"):
        predict({"logged": table[:4] * 1000}, shifted="restandardise")
    with pytest.raises(InputError, match="Fill in"):
        predict({"logged": table.assign(logged00=np.nan)}, shifted="restandardise")
    assert predict({"logged": table * 1000}, shifted="accept").unusual.all()
    assert "unlike the training data" in caplog.text
    with pytest.raises(InputError, match="Did you mean 'restandardise'"):
        predict({"logged": table}, shifted="restandardize")


def test_a_confound_may_be_older_but_not_in_other_units(model, new):
    tables, samples = {"normal": new["modalities"]["normal"]}, new["samples"]
    model.predict(tables, samples.assign(age=samples.age + 20))
    with pytest.raises(InputError, match="Among the confounds, 'age'"):
        model.predict(tables, samples.assign(age=samples.age * 12))
