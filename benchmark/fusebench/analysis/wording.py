"""The verdict, and what stands beside it, in plain sentences."""

from collections.abc import Iterator
from typing import Any

from fusebench.stats.verdict import LEVEL

STABILITY = {
    True: "The gain is stable: it is there in most folds, and whichever fold is dropped.",
    False: "The gain is not stable: it rests on few folds.",
    None: "A single hold-out cannot show whether the gain is stable.",
}


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def headline(s: dict[str, Any]) -> str:
    """One sentence, from a summary."""
    sentence = _verdict(s)
    return f"On simulated data, {sentence[0].lower()}{sentence[1:]}" if s["simulated"] else sentence


def _verdict(s: dict[str, Any]) -> str:
    if len(s["modalities"]) == 1:
        return "No verdict: the study has one modality."
    if s["verdict"] is None:
        return "No verdict: a method that it rests on failed."
    if s["delta_auroc"] is None:
        return "Inconclusive: no pair of comparable held-out samples puts fusion to the test."
    corrected = ", corrected for the targets" * (s["p_adjusted"] != s["p_value"])
    gain = (
        f"the gain of {s['primary']} over the best single modality, "
        f"{s['best_single'].partition(':')[2]}, is {s['delta_auroc']:+z.3f} AUROC (95% CI "
        f"{s['ci_low']:+z.3f} to {s['ci_high']:+z.3f}; one-sided test against every modality"
        f"{corrected}: {p_text(s['p_adjusted'])})"
    )
    return {
        "fusion_wins": f"Fusion wins: {gain}.",
        "no_useful_gain": f"No useful gain: {gain}, and a gain of {s['margin']:g} is ruled out.",
        "inconclusive": f"Inconclusive: {gain}.",
    }[s["verdict"]]


def remarks(s: dict[str, Any]) -> Iterator[str]:
    if s["verdict"] == "inconclusive" and s["detectable_gain"]:
        needed = s["samples_needed"]
        yield f"This cohort could have detected a gain of about {s['detectable_gain']:.3f}" + (
            f"; roughly {needed:,} samples would settle it." if needed else "."
        )
        if s["ci_high"] < s["margin"]:
            yield f"Allowing for the luck of training, the gain may reach {s['upper_bound']:.3f}."
    if s["verdict"] == "no_useful_gain":
        yield "That describes this method at this cohort size, not the assays themselves."
    if s["delta_auroc"] is not None and abs(s["pooled_delta_auroc"] - s["delta_auroc"]) > 0.01:
        yield (
            f"Pooled, as on the leaderboard, the gain is {s['pooled_delta_auroc']:+z.3f}. The "
            "verdict compares only samples that are alike in fold, modalities and confounds."
        )
    if s["verdict"] == "fusion_wins":
        yield STABILITY[s["stable"]]
    if (p := s["pattern_p_value"]) is not None and p < LEVEL:
        yield (
            f"Which modalities a sample has predicts its label by itself ({p_text(p)}). "
            "That can lift the pooled scores; the verdict gives it no credit."
        )
    if (subset := s["smallest_subset"]) and len(subset["modalities"]) < len(s["modalities"]):
        yield (
            f"The smallest set of modalities within {s['margin']:g} AUROC of all of them was "
            f"{' + '.join(subset['modalities'])}, in {subset['chosen_in']} of {subset['folds']} "
            "folds."
        )
    if chance := s["chance"]:
        yield (
            f"Against chance: AUROC {chance['auroc']:.3f}, and on average "
            f"{chance['null_mean']:.3f} over {chance['permutations']} label permutations "
            f"({p_text(chance['p_value'])})."
        )
    for pair in s["coupling"]:
        yield (
            f"Coupling of {pair['first']} and {pair['second']}: held-out canonical correlation "
            f"{pair['correlation']:.2f} ({p_text(pair['p_adjusted'])})."
        )
    if s["escalate"]:
        step = s["next_step"]
        yield "Joint models are worth trying" + (f": the next step is {step}." if step else ".")
    elif s["verdict"] == "fusion_wins" and s["stable"]:
        yield "Joint models are not called for yet: fusion wins stably on this target alone."
    elif s["verdict"]:
        yield "Joint models are not called for: that takes a stable win."
