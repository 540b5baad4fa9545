"""Frozen models on one new cohort: the same scores as in a study, without any folds."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fusebench.analysis.comparisons import COLUMNS, describe
from fusebench.analysis.presenters import Presenter, presenter_of
from fusebench.arrays import Bools, Floats, Ints, Texts
from fusebench.data.cohort import Target
from fusebench.outcomes import Readout
from fusebench.stats.strata import pattern_codes, rare_patterns, strata
from fusebench.stats.verdict import holm


class Frozen(NamedTuple):
    """What a saved model says of the new cohort."""

    predictions: Floats
    """(samples, width), NaN for a sample that has none of its modalities."""
    readout: Readout


class _Labelled(NamedTuple):
    rows: Ints
    predictions: Floats
    readout: Readout


@dataclass(frozen=True, eq=False)
class Assessment:
    """Tables with the columns of a study's, for the samples that have a label."""

    presenter: Presenter
    predictions: pd.DataFrame
    leaderboard: pd.DataFrame
    comparisons: pd.DataFrame
    curves: dict[str, pd.DataFrame]


def assess(
    target: Target,
    ids: Texts,
    groups: Texts | None,
    present: Bools,
    models: Mapping[str, Frozen],
) -> Assessment:
    """Score `models`, and compare the first with each of the others, on that one's samples.

    Every array has a row for each of `ids`; `present` is (samples, modalities). Scores pool all
    samples, as scikit-learn's do. Gains compare samples that have the same modalities.
    """
    known = target.known
    codes = None if groups is None else pd.factorize(groups[known])[0]
    folds = np.zeros((1, int(known.sum())), int)
    presenter = presenter_of(target, codes, folds).limited_to(next(iter(models.values())).readout)
    patterns = pattern_codes(present[known])
    # With no training rows to say what rare patterns predict, they are told apart by their size.
    patterns = np.where(
        rare_patterns(folds, patterns)[0], patterns.max() + present[known].sum(axis=1), patterns
    )
    alike = presenter.scorer(strata(folds, patterns, presenter.width), bool(patterns.any()))

    forecasts = {}
    for method, (predictions, readout) in models.items():
        rows = np.flatnonzero(~np.isnan(predictions[known, 0]))
        part = _Labelled(rows, predictions[known][rows], readout)
        forecasts[method] = presenter.forecast([(0, part)])
    primary, *baselines = forecasts

    tables = {m: presenter.predictions(own, ids[known], ["new"]) for m, own in forecasts.items()}
    board = {m: presenter.scores(own, alike.pooled()) for m, own in forecasts.items()}
    for name in baselines:
        beside = alike.pooled().score(forecasts[primary].within(forecasts[name].made).values)
        board[name][f"primary_{presenter.metric}"] = beside.value
    gains = [
        {"method": primary, "baseline": name}
        | describe(alike.score(forecasts[primary].values, forecasts[name].values), alike)
        for name in baselines
    ]
    compared = pd.DataFrame(gains, columns=[*COLUMNS, "n"])
    compared["p_adjusted"] = holm(compared.p_value.tolist())
    return Assessment(
        presenter,
        pd.concat(tables, names=["method"]).reset_index(level=0).reset_index(drop=True),
        pd.DataFrame({"method": method, **scores} for method, scores in board.items()),
        presenter.with_aliases(compared),
        presenter.curves(forecasts, alike.pooled()),
    )
