"""The verdict, and what stands beside it, in a clinician's words."""

from collections.abc import Iterator, Sequence
from math import isfinite

from fusebench.analysis.presenters import PRESENTERS
from fusebench.analysis.summary import Summary
from fusebench.stats.verdict import LEVEL

NAMED = 4
"""A longer list of names is cut short."""
GLOSSARY = (
    " A modality is one kind of measurement, held-out samples are those that a model was not "
    "trained on, and a CI is a confidence interval."
)
STABILITY = {
    True: "The gain is stable: it is there in most folds, and whichever fold is dropped.",
    False: "The gain is not stable: it rests on few folds.",
    None: "A single hold-out cannot show whether the gain is stable.",
}


def p_text(p: float) -> str:
    """`p = 0.012`, with the digits that it takes to tell it from 0 and from the level."""
    if not isfinite(p):
        return "no p-value"
    if p < 0.001:
        return "p < 0.001"
    digits = next((d for d in (2, 3, 4) if (float(f"{p:.{d}g}") < LEVEL) == (p < LEVEL)), 6)
    return f"p = {p:.{digits}g}"


def number(value: float) -> str:
    return f"{value:z.3f}" if isfinite(value) else "unknown"


def signed(value: float) -> str:
    """A gain. One that is just above zero shows that it is."""
    if not isfinite(value):
        return "unknown"
    if 1e-6 < value < 0.0005:
        return f"+{value:.6f}".rstrip("0") if value < 0.0001 else f"{value:+.4f}"
    return f"{value:+.3f}" if round(value, 3) else "0.000"


def listed(names: Sequence[str]) -> str:
    if len(names) > NAMED:
        return f"{', '.join(names[: NAMED - 1])} and {len(names) - NAMED + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def headline(s: Summary) -> str:
    """Whether combining helped and how sure that is, then how well the outcome is predicted."""
    text = " ".join(filter(None, [_verdict(s), _performance(s), _beaten(s)]))
    return f"On simulated data, {text[0].lower()}{text[1:]}" if s.simulated else text


def remarks(s: Summary) -> list[str]:
    """The most important come first."""
    parts = information, terms, _certainty, _comparability, _other_methods, _checks, _advice
    return [remark for part in parts for remark in part(s)]


def _title(s: Summary) -> str:
    return PRESENTERS[s.kind].title


def _subject(s: Summary) -> str:
    if s.kind == "survival":
        return f"the time to the event ({s.target})"
    if s.positive is not None:
        other = next(name for name in s.classes if name != s.positive)
        return f"{s.target} ({s.positive} or {other})"
    return f"{s.target} ({len(s.classes)} classes)" if s.classes else s.target


def _baseline(s: Summary) -> str:
    if s.reference:
        return f"{listed(s.reference)} alone"
    return f"the best single modality, {str(s.baseline).partition(':')[2]}"


def _verdict(s: Summary) -> str:
    if len(s.modalities) == 1:
        return "No verdict: the study has one modality."
    if s.verdict is None:
        return "No verdict: a method that it rests on failed."
    lacking = f" No held-out sample has {listed(s.untested)}" if s.untested else ""
    if not isfinite(s.gain):
        reason = "Inconclusive: no pair of comparable held-out samples puts fusion to the test."
        return f"{reason}{lacking}." if lacking else reason
    tested = [name for name in s.modalities if name not in (*s.untested, *s.reference)]
    fusing = f"adding {listed(tested)}" if s.reference else f"combining {listed(tested)}"
    better = f"predicts {_subject(s)} better than {_baseline(s)}"
    gain = f"The gain in {_title(s)} is {signed(s.gain)} ({_sureness(s)})"
    text = {
        "fusion_wins": f"Fusion wins: {fusing} {better}. {gain}.",
        "no_useful_gain": (
            f"No useful gain: {fusing} does not predict {_subject(s)} usefully better than "
            f"{_baseline(s)}. {gain}, and one of {s.margin:g} is ruled out."
        ),
        "inconclusive": f"Inconclusive: this cohort cannot tell whether {fusing} {better}. {gain}.",
    }[s.verdict]
    if s.verdict == "inconclusive" and s.p_adjusted < LEVEL:
        text += " That is no win, since the model must also beat chance."
    return f"{text}{lacking}, so fusion is judged on the other modalities." if lacking else text


def _sureness(s: Summary) -> str:
    if not isfinite(s.ci_low) or not isfinite(s.ci_high):
        return "too few comparable samples for an interval"
    level = f"{100 * s.ci_level:.3g}%"
    corrected = ", corrected for several targets" if s.p_adjusted != s.p_value else ""
    bounds = f"{level} CI {signed(s.ci_low)} to {signed(s.ci_high)}"
    spanning = "; both for the least gain over any modality" if s.spans_baselines else ""
    return f"{bounds}; one-sided {p_text(s.p_adjusted)}{corrected}{spanning}"


def _score(s: Summary, score: float, low: float, high: float) -> str:
    text = f"{_title(s)} {number(score)}"
    return f"{text} (95% CI {number(low)} to {number(high)})" if isfinite(low + high) else text


def _performance(s: Summary) -> str:
    if not isfinite(s.score):
        return ""
    subject = s.target if isfinite(s.gain) else _subject(s)
    if s.better_than_chance is False:
        chance = PRESENTERS[s.kind].scorer_type.chance
        return (
            f"As far as this cohort can show, the model ({s.primary}) predicts {subject} no better "
            f"than chance: {_title(s)} {number(s.score)}, where chance gives {chance:g}."
        )
    score = _score(s, s.score, s.score_low, s.score_high)
    return f"In held-out samples, the model ({s.primary}) predicts {subject} with {score}."


def _beaten(s: Summary) -> str:
    ahead = sorted((r for r in s.rivals if r.p_adjusted < LEVEL), key=lambda r: -r.gain)
    return f"{listed([r.method for r in ahead])} did better than {s.primary}." if ahead else ""


def information(s: Summary) -> Iterator[str]:
    """Kept apart from the verdict, which asks whether the fitted model is better."""
    adding = [own for own in s.information if own.p_adjusted < LEVEL]
    silent = [own.modality for own in s.information if own.p_adjusted >= LEVEL]
    if adding:
        found = listed([f"{own.modality} ({p_text(own.p_adjusted)})" for own in adding])
        carries = "carries" if len(adding) == 1 else "each carry"
        text = f"{found} {carries} information about {s.target} that the rest lacks"
        # One informative modality may be the baseline itself, and then promises no gain.
        own_baseline = s.reference or (str(s.baseline).partition(":")[2],)
        promises = any(own.modality not in own_baseline for own in adding)
        if promises and s.verdict == "inconclusive":
            does = "predicts" if s.kind == "regression" else "ranks"
            text += f"; this cohort is too small to show that the fused model {does} better"
        elif promises and s.verdict == "no_useful_gain":
            text += "; the fused model does not turn that into a useful gain"
        yield f"{text}."
    if silent and s.better_than_chance is not False:
        any_of = "any one of " if len(silent) > 1 else ""
        yield f"There is no evidence that {any_of}{listed(silent)} adds information to the rest."
    for note in dict.fromkeys(own.note for own in s.information if own.note):
        names = [own.modality for own in s.information if own.note == note]
        each = "each of " if len(names) > 1 else ""
        yield f"Whether {each}{listed(names)} adds information is left open: {note}."


def terms(s: Summary) -> Iterator[str]:
    if not isfinite(s.score):
        return
    scale = "0.5 is a coin toss, and 1 is perfect"
    member = f"that is {s.positive}" if s.positive is not None else "of a class"
    yield {
        "classification": (
            f"AUROC is how often a sample {member} is rated as likelier to be so than a comparable "
            f"one that is not: {scale}."
        ),
        "regression": (
            f"R² is the share of the variation in {s.target} that the predictions explain: 0 is no "
            "better than the average, and 1 is perfect."
        ),
        "survival": (
            "The C-index is how often, of two comparable samples, the one with the earlier event "
            f"is given the higher risk: {scale}."
        ),
    }[s.kind] + GLOSSARY


def _certainty(s: Summary) -> Iterator[str]:
    if s.better_than_chance is False:
        yield "The ranking of its features, and any panel, may be noise: do not interpret them."
        return
    if s.verdict == "fusion_wins":
        yield STABILITY[s.stable]
    elif s.verdict == "no_useful_gain":
        yield "The verdict describes this method at this cohort size, not the assays themselves."
    elif s.verdict and isfinite(s.detectable_gain) and s.detectable_gain > 0:
        text = f"This cohort could have detected a gain of about {number(s.detectable_gain)}"
        if s.score - s.gain + s.detectable_gain > 1:
            text = f"The baseline's {_title(s)} leaves less room than this cohort could detect"
        if s.samples_needed:
            text += f"; roughly {s.samples_needed:,} samples would settle it"
        yield f"{text}."
        if s.ci_high < s.margin and isfinite(s.upper_bound):
            yield f"Allowing for the luck of training, the gain may reach {number(s.upper_bound)}."


def _comparability(s: Summary) -> Iterator[str]:
    if abs(s.pooled_score - s.score) > 0.03:
        yield (
            f"Pooling all samples would give {_title(s)} {number(s.pooled_score)}. The scores here "
            "compare only samples that are alike in fold, available modalities and confounds."
        )
    if s.pattern_p_value < LEVEL:
        yield (
            "Which modalities a sample has predicts its label by itself "
            f"({p_text(s.pattern_p_value)}). The verdict gives that no credit."
        )
    for own in s.weak_subgroups[:NAMED]:
        score = _score(s, own.score, own.score_low, own.score_high)
        yield f"It does less well where {own.column} is {own.value} (n = {own.n}): {score}."


def _other_methods(s: Summary) -> Iterator[str]:
    if s.better_than_chance is False:
        return
    if s.rank and s.rank > 1:
        best = max((r for r in s.rivals if isfinite(r.score)), key=lambda r: r.score)
        sure = "more than" if best.p_adjusted < LEVEL else "within what"
        yield (
            f"{s.primary} ranks {s.rank} of {len(s.rivals) + 1} integrators. The lead of "
            f"the first, {best.method}, is {signed(best.gain)}: {sure} luck would explain "
            f"(adjusted {p_text(best.p_adjusted)})."
        )
    for panel in s.panels:
        if isfinite(panel.gain + panel.ci_low + panel.ci_high):
            is_adjusted = abs(panel.score - s.score - panel.gain) > 0.001
            among = ", among comparable samples" if is_adjusted else ""
            yield (
                f"A panel of {panel.method.partition(':')[2]}, chosen within each training fold, "
                f"has {_title(s)} {number(panel.score)}: {signed(panel.gain)} against all features"
                f"{among} (90% CI {signed(panel.ci_low)} to {signed(panel.ci_high)})."
            )
    if (subset := s.smallest_subset) and len(subset.modalities) < len(s.modalities):
        yield (
            f"The smallest set of modalities within {s.margin:g} {_title(s)} of all of them was "
            f"{' + '.join(subset.modalities)}, in {subset.chosen_in} of {subset.folds} folds."
        )


def _checks(s: Summary) -> Iterator[str]:
    if s.chance and isfinite(s.chance.score):
        yield (
            f"Against chance: {_title(s)} {number(s.chance.score)}, and on average "
            f"{number(s.chance.null_mean)} over {s.chance.permutations} label permutations "
            f"({p_text(s.chance.p_value)})."
        )
    for pair in s.coupling:
        yield (
            f"Coupling of {pair.first} and {pair.second}: held-out canonical correlation "
            f"{number(pair.correlation)} ({p_text(pair.p_adjusted)})."
        )
    for name, message in s.skipped.items():
        yield f"{name} was skipped: {message}."


def _advice(s: Summary) -> Iterator[str]:
    if s.next_step and s.joint_models:
        yield f"Of the joint models that have not run, try {s.next_step} next."
    elif s.next_step:
        yield (
            "Joint models, which learn from all the modalities at once, are worth trying: "
            f"start with {s.next_step}."
        )
