"""What a validation on another cohort found, as numbers and in words: its `summary.json`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from fusebench.analysis.external import Assessment, Frozen
from fusebench.analysis.presenters import PRESENTERS
from fusebench.analysis.presenters.survival import SurvivalPresenter
from fusebench.analysis.wording import listed, number, p_text, signed
from fusebench.model.admission import Admitted
from fusebench.model.card import Card
from fusebench.outcomes.survival import BaselineHazard
from fusebench.reading.new_labels import NewLabels
from fusebench.run.methods import REFERENCE
from fusebench.stats.censoring import KaplanMeier

Summary = dict[str, Any]


def shift_table(admitted: Admitted) -> pd.DataFrame:
    """A row for each modality, as it was given."""
    rows = [
        {
            "modality": name,
            "n": shift.samples,
            "shifted": shift.shifted,
            "restandardised": name in admitted.restandardised,
            "weight_shifted": shift.weight,
            "location": shift.location,
            "spread": shift.spread,
            "examples": shift.listing(),
        }
        for name, shift in admitted.shifts.items()
    ]
    return pd.DataFrame(rows)


def summarise(
    card: Card,
    assessment: Assessment,
    frozen: Mapping[str, Frozen],
    admitted: Admitted,
    labels: NewLabels,
    shifted: str,
) -> Summary:
    """Plain values, with `None` for a number that is not known. Every sample has a label."""
    presenter = assessment.presenter
    scores = assessment.leaderboard.iloc[0].to_dict()
    summary = {
        "study": card.study,
        "target": card.target,
        "method": card.method,
        "simulated": card.simulated,
        "kind": card.kind,
        "metric": presenter.metric,
        "n": scores["n"],
        "n_groups": len(np.unique(presenter.groups)),
        "n_unusual": admitted.unusual.sum(),
        "n_training": card.training_samples,
    }
    for key in ("score", "calibration_slope", "calibration_intercept"):
        column = presenter.metric if key == "score" else key
        summary |= {f"{key}{end}": scores.get(f"{column}{end}") for end in ("", "_low", "_high")}
    summary |= _means(card, assessment, frozen[card.method])
    summary |= _gain(assessment)
    summary["shifted"] = shifted
    summary["shift"] = shift_table(admitted).set_index("modality").to_dict("index")
    summary = _plain(summary)
    summary["headline"] = " ".join(_headline(summary, admitted))
    summary["remarks"] = [*_remarks(summary), *admitted.notes, *labels.notes]
    return summary


def _means(card: Card, assessment: Assessment, model: Frozen) -> Summary:
    """The mean prediction against what was observed: calibration in the large."""
    presenter, (predictions, readout) = assessment.presenter, model
    if isinstance(presenter, SurvivalPresenter):
        assert isinstance(readout, BaselineHazard)
        horizon = presenter.horizon
        return {
            "horizon": horizon,
            "mean_predicted": 1 - readout.survival(predictions[:, 0], [horizon]).mean(),
            "mean_observed": 1 - KaplanMeier.of(presenter.y).at([horizon])[0],
        }
    if not card.classes:
        return {"mean_predicted": predictions.mean(), "mean_observed": presenter.y.mean()}
    shares = np.bincount(presenter.y, minlength=len(card.classes)) / len(presenter.y)
    means = predictions.mean(axis=0)
    # Of several classes, the one whose mean is furthest off speaks for the rest.
    name = card.positive or card.classes[np.abs(means - shares).argmax()]
    each = {
        own: {"mean_predicted": means[k], "mean_observed": shares[k]}
        for k, own in enumerate(card.classes)
    }
    return {"class": name, **each[name], "classes": each}


def _gain(assessment: Assessment) -> Summary:
    """Over the reference, or else over the single modality that the model gains least on."""
    compared = assessment.comparisons.dropna(subset="gain").sort_values("gain")
    if (compared.baseline == REFERENCE).any():
        compared = compared[compared.baseline == REFERENCE]
    keys = ["baseline", "gain", "ci_low", "ci_high", "p_value"]
    if assessment.presenter.metric == "auroc":
        keys.append("delta_auroc")
    return {key: compared[key].iloc[0] if len(compared) else None for key in keys}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, np.generic):
        value = value.item()
    return None if isinstance(value, float) and not isfinite(value) else value


def _with_interval(s: Summary, key: str) -> str:
    if s[key] is None:
        return "unknown"
    if s[f"{key}_low"] is None:
        return number(s[key])
    return f"{number(s[key])} (95% CI {number(s[f'{key}_low'])} to {number(s[f'{key}_high'])})"


def _headline(s: Summary, admitted: Admitted) -> Iterator[str]:
    title = PRESENTERS[s["kind"]].title
    if s["simulated"]:
        yield "The model was trained on simulated data."
    subjects = f" from {s['n_groups']:,} groups" if s["n_groups"] < s["n"] else ""
    yield (
        f"On {s['n']:,} samples{subjects}, the frozen model's {title} is "
        f"{_with_interval(s, 'score')}."
    )
    predicted, observed = s["mean_predicted"], s["mean_observed"]
    if s["kind"] == "regression":
        yield f"Its mean prediction is {predicted:.4g}, against {observed:.4g} observed."
    else:
        what = f"the event by {s['horizon']:g}" if s["kind"] == "survival" else repr(s["class"])
        yield f"Its mean predicted risk of {what} is {predicted:.2f},"
        yield f"against {observed:.2f} observed."
    if s["baseline"]:
        alone = s["baseline"].removeprefix("single:")
        rival = "the reference" if s["baseline"] == REFERENCE else f"{alone} alone"
        interval = ""
        if s["ci_low"] is not None and s["p_value"] is not None:
            bounds = f"{signed(s['ci_low'])} to {signed(s['ci_high'])}"
            interval = f" (90% CI {bounds}, one-sided {p_text(s['p_value'])})"
        yield f"Its gain in {title} over {rival} is {signed(s['gain'])}{interval}."
    if admitted.restandardised:
        yield f"Restandardised on this cohort: {listed(admitted.restandardised)}."
    kept = [m for m, own in s["shift"].items() if own["shifted"] and not own["restandardised"]]
    if kept:
        yield f"Unlike the training data, and used as given: {listed(kept)}."


def _remarks(s: Summary) -> Iterator[str]:
    slope, intercept = (_with_interval(s, f"calibration_{key}") for key in ("slope", "intercept"))
    yield f"The calibration slope is {slope}, and the intercept {intercept}; 1 and 0 are perfect."
    if s["calibration_intercept_low"] is not None:
        if s["calibration_intercept_low"] > 0:
            yield "The predictions are too low in this cohort, however well they rank."
        elif s["calibration_intercept_high"] < 0:
            yield "The predictions are too high in this cohort, however well they rank."
    if s["n_unusual"]:
        yield f"{s['n_unusual']:,} samples are unlike the training ones, and marked as unusual."
