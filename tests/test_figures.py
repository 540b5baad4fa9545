"""The arithmetic behind the figures."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import roc_auc_score, roc_curve

from fusebench.report.figures.axis import Axis
from fusebench.report.figures.classes import GRID, sensitivities
from fusebench.report.figures.tsne import tsne
from fusebench.report.templating import rounded


@pytest.mark.parametrize("decimals", [0, 8])
def test_in_one_stratum_the_roc_curve_is_scikit_learn_s_also_with_ties(decimals):
    rng = np.random.default_rng(0)
    positive = np.arange(101) < 40
    scores = (rng.normal(size=101) + positive).round(decimals)
    false, true, _ = roc_curve(positive, scores, drop_intermediate=False)
    found = sensitivities(scores, positive, np.zeros(101, int))
    assert found == pytest.approx(np.interp(GRID, false, true), abs=1e-6)


def test_the_roc_curve_gives_no_credit_for_knowing_the_stratum():
    site = np.arange(100) // 50
    positive = np.arange(100) % 5 < 1 + 3 * site
    assert roc_auc_score(positive, site) > 0.75
    assert sensitivities(site.astype(float), positive, site) == pytest.approx(GRID, abs=1e-6)
    assert sensitivities(site.astype(float), site == 1, site) is None


def test_tsne_keeps_neighbours_as_well_as_scikit_learn_s():
    rng = np.random.default_rng(0)
    values = 3 * rng.normal(size=(8, 12))[np.arange(160) % 8] + rng.normal(size=(160, 12))
    start = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)[0][:, :2]
    theirs = trustworthiness(values, TSNE(max_iter=500, random_state=0).fit_transform(values))
    assert trustworthiness(values, start) < theirs - 0.015
    assert trustworthiness(values, tsne(values, start)) > theirs - 0.005


def test_tsne_maps_samples_that_coincide():
    values = np.repeat(np.eye(3), [40, 2, 1], axis=0)
    assert np.isfinite(tsne(values, values[:, :2])).all()


@given(st.lists(st.floats(-(2.0**60), 2.0**60, width=32), min_size=1, max_size=4))
def test_an_axis_covers_its_values_with_distinct_ticks(values):
    axis = Axis.over(values, np.nan)
    assert ((axis.share(values) > 0) & (axis.share(values) < 1)).all()
    assert 2 <= len({*axis.ticks.values()}) == len(axis.ticks) <= 6
    for tick, label in axis.ticks.items():
        assert float(label) == pytest.approx(tick, rel=1e-9, abs=0)


def test_numbers_in_any_units_keep_their_digits():
    values = [1.9, -0.0, 99.97, 12345.6, 0.00012345, np.nan]
    assert list(map(rounded, values)) == ["1.90", "0", "100", "12,346", "0.000123", ""]
