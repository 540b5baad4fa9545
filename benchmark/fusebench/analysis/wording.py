"""The verdict, and what stands beside it, in plain sentences."""

from collections.abc import Iterator
from typing import Any

from fusebench.stats.verdict import LEVEL


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def headline(s: dict[str, Any]) -> str:
    """One sentence, from a summary."""
    start = "On simulated data: " if s["simulated"] else ""
    if s["verdict"] is None:
        cause = (
            "the study has one modality"
            if len(s["modalities"]) == 1
            else "a method that it rests on failed"
        )
        return f"{start}No verdict: {cause}."
    best = s["best_single"].partition(":")[2]
    if s["delta_auroc"] is None:
        return f"{start}Inconclusive: no two samples of different classes share a fold, modalities and confounds."
    gain = (
        f"{s['primary']} differs from the best single modality, {best}, by {s['delta_auroc']:+.3f} AUROC "
        f"(95% CI {s['ci_low']:+.3f} to {s['ci_high']:+.3f}, one-sided {p_text(s['p_adjusted'])})"
    )
    return (
        start
        + {
            "fusion_wins": f"Fusion wins: {gain}.".replace("differs from", "beats", 1),
            "no_useful_gain": f"No useful gain: {gain}, and a gain of {s['margin']:g} is ruled out.",
            "inconclusive": f"Inconclusive: {gain}.",
        }[s["verdict"]]
    )


def remarks(s: dict[str, Any]) -> Iterator[str]:
    if s["verdict"] == "inconclusive" and s["detectable_gain"]:
        settle = (
            f"; roughly {s['samples_needed']:,} samples would settle it"
            if s["samples_needed"]
            else ""
        )
        yield f"This cohort could have detected a gain of about {s['detectable_gain']:.3f}{settle}."
        if s["ci_high"] < s["margin"]:
            yield f"Allowing for the luck of training, a gain of up to {s['upper_bound']:.3f} is not ruled out."
    if s["verdict"] == "no_useful_gain":
        yield "That describes this method at this cohort size, not the assays themselves."
    if s["verdict"] == "fusion_wins":
        yield {
            True: "The gain is stable: it is there in most folds, and whichever fold is dropped.",
            False: "The gain is not stable: it rests on few folds.",
            None: "A single hold-out cannot show whether the gain is stable.",
        }[s["stable"]]
    if (p := s["pattern_p_value"]) is not None and p < LEVEL:
        yield (
            f"Which modalities a sample has predicts its label by itself ({p_text(p)}). "
            "That can lift the pooled scores; the verdict gives it no credit."
        )
    if (subset := s["smallest_subset"]) and len(subset["modalities"]) < len(s["modalities"]):
        yield (
            f"The smallest set of modalities within {s['margin']:g} AUROC of all of them was "
            f"{' + '.join(subset['modalities'])} in {subset['chosen_in']} of {subset['folds']} folds."
        )
    if chance := s["chance"]:
        yield (
            f"Against chance: AUROC {chance['auroc']:.3f}, and {chance['null_mean']:.3f} on average over "
            f"{chance['permutations']} label permutations ({p_text(chance['p_value'])})."
        )
    for pair in s["coupling"]:
        yield (
            f"Coupling of {pair['first']} and {pair['second']}: held-out canonical correlation "
            f"{pair['correlation']:.2f} ({p_text(pair['p_adjusted'])})."
        )
    if s["escalate"]:
        yield "Joint models are worth trying" + (
            f": the next step is {s['next_step']}." if s["next_step"] else "."
        )
    elif s["verdict"] == "fusion_wins" and s["stable"]:
        yield "Joint models are not called for yet: fusion wins stably on this target alone."
    elif s["verdict"]:
        yield "Joint models are not called for: that takes a stable win."
