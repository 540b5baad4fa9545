"""The sentences hold up whatever the statistics are."""

import json
import re
from dataclasses import replace
from math import inf, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusebench.analysis.summary import Chance, Information, Rival, Subgroup, Summary
from fusebench.analysis.wording import headline, p_text, remarks, signed

WIN = Summary(
    study="study",
    target="diagnosis",
    kind="classification",
    metric="auroc",
    classes=("AD", "control"),
    positive="AD",
    primary="mine",
    modalities=("genes", "metabolites"),
    n_samples=100,
    margin=0.02,
    score=0.8,
    score_low=0.7,
    score_high=0.9,
    better_than_chance=True,
    verdict="fusion_wins",
    baseline="single:genes",
    gain=0.03,
    ci_low=0.0002,
    ci_high=0.06,
    ci_level=0.9,
    p_value=0.0496,
    p_adjusted=0.0496,
)
NUMBERS = st.sampled_from([nan, inf, -inf, 0.0, -1e-5, 0.03])
P_VALUES = st.sampled_from([nan, 0.0, 1e-4, 0.3, 1.0])
STATISTICS = [
    *("score", "score_low", "score_high", "pooled_score"),
    *("gain", "ci_low", "ci_high", "upper_bound", "detectable_gain"),
]


def text_of(summary):
    return " ".join([headline(summary), *remarks(summary)])


def test_the_headline_says_what_how_well_and_how_sure():
    assert headline(WIN) == (
        "Fusion wins: combining genes and metabolites predicts diagnosis (AD or control) better "
        "than the best single modality, genes. The gain in AUROC is +0.030 (90% CI +0.0002 to "
        "+0.060; one-sided p = 0.0496). In held-out samples, the model (mine) predicts diagnosis "
        "with AUROC 0.800 (95% CI 0.700 to 0.900)."
    )


@given(
    st.fixed_dictionaries(
        dict.fromkeys(STATISTICS, NUMBERS)
        | dict.fromkeys(["p_adjusted", "pattern_p_value"], P_VALUES)
        | {
            "kind": st.sampled_from(["classification", "regression", "survival"]),
            "verdict": st.sampled_from([None, "fusion_wins", "no_useful_gain", "inconclusive"]),
            "better_than_chance": st.sampled_from([None, True, False]),
            "information": st.tuples(
                st.builds(Information, st.just("genes"), NUMBERS, P_VALUES, P_VALUES, st.just(9))
            ),
            "panels": st.tuples(st.builds(Rival, st.just("panel:5"), *[NUMBERS] * 4, P_VALUES)),
            "weak_subgroups": st.tuples(
                st.builds(Subgroup, st.just("sex"), st.just("f"), st.just(9), *[NUMBERS] * 3)
            ),
            "chance": st.builds(Chance, NUMBERS, NUMBERS, st.just(19), P_VALUES),
        }
    )
)
def test_statistics_that_are_not_finite_never_show(fields):
    summary = replace(WIN, **fields)
    assert not re.search(r"\b(nan|inf|None)\b|-0\.000|p = 0(\.000|(?![.\d]))", text_of(summary))
    json.dumps(summary.as_dict(), allow_nan=False)


def test_information_and_the_verdict_are_told_apart():
    found = (Information("genes", 1, 0.2, 0.2, 100), Information("metabolites", 3, 2e-3, 4e-3, 100))
    assert remarks(replace(WIN, verdict="inconclusive", information=found))[:2] == [
        "metabolites (p = 0.004) carries information about diagnosis that the rest lacks; this "
        "cohort is too small to show that the fused model ranks better.",
        "There is no evidence that genes adds information to the rest.",
    ]


def test_a_primary_that_lost_to_another_integrator_is_not_just_a_winner():
    lost = replace(WIN, rank=2, rivals=(Rival("stacking", 0.85, 0.05, 0.03, 0.07, 0.002),))
    assert headline(lost).endswith("stacking did better than mine.")
    assert "mine ranks 2 of 2" in text_of(lost)


def test_joint_models_that_ran_are_not_advised():
    assert "worth trying" in text_of(replace(WIN, escalate=True, next_step="two_tower"))
    ran = replace(WIN, escalate=True, next_step="two_tower", joint_models=("early_mlp",))
    assert "worth trying" not in text_of(ran)


@pytest.mark.parametrize(
    ("found", "expected"),
    [(p_text(0), "p < 0.001"), (p_text(0.04999), "p = 0.04999"), (signed(-2e-4), "0.000")],
)
def test_rounding_changes_no_meaning(found, expected):
    assert found == expected


def test_an_interval_from_another_baseline_is_called_that():
    assert "least gain" not in headline(WIN)
    assert "least gain" in headline(replace(WIN, spans_baselines=True))


def test_no_gain_is_called_detectable_that_the_score_has_no_room_for():
    unsure = replace(WIN, verdict="inconclusive", p_adjusted=0.3)
    assert "0.200" in text_of(replace(unsure, detectable_gain=0.2))
    assert "0.300" not in text_of(replace(unsure, detectable_gain=0.3))
