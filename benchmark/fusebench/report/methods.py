"""The methods section. It is written from what finished, not from what the study asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from inspect import cleandoc

import numpy as np

from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.result import Result
from fusebench.analysis.summary import Summary
from fusebench.core.preparation import CLIP
from fusebench.report.templating import counted
from fusebench.run.fingerprint import versions
from fusebench.stats.verdict import LEVEL
from fusebench.study.schema import Study

NORMALISED = {
    "total": "were scaled to each sample's total",
    "clr": "were taken as centred log-ratios within each sample",
}
NETWORK_INPUTS = {"components": "leading principal components", "features": "features"}
SCORES = {
    "classification": "the area under the ROC curve (AUROC)",
    "regression": "the share of variance explained (R²)",
    "survival": "Harrell's concordance index (C-index)",
}
SCALES = {
    "classification": "centred log-probabilities (for two classes, half the log-odds)",
    "regression": "standard deviations of the target",
    "survival": "log relative risk",
}


def paragraphs(study: Study, evaluation: Evaluation, result: Result, targets: int) -> list[str]:
    """`targets` is how many the study has."""
    s = result.findings
    parts = [
        [*_cohort(study, evaluation, s), *_splits(evaluation, s)],
        [*_preparation(evaluation), *_models(evaluation), *_tuning(evaluation, result)],
        [*_score(evaluation, s), *_verdict(evaluation, s, targets), *_further(result)],
    ]
    return [" ".join(sentences) for sentences in parts if sentences]


def descriptions(evaluation: Evaluation) -> dict[str, str]:
    """What each integrator and base learner that finished is: its docstring's first paragraph."""
    methods = evaluation.plan.methods
    used: list[tuple[str, object]] = [
        (name, methods.integrators[name]) for name in evaluation.having("integrator")
    ]
    for modality, names in _learners(evaluation).items():
        used += [(name, methods.learners[modality][name]) for name in names]
    return {
        name: " ".join(cleandoc(method.__doc__ or "A plugin.").partition("\n\n")[0].split())
        for name, method in used
    }


def _joined(names: Iterable[str]) -> str:
    """All of them, however many."""
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _alike(lists: Mapping[str, tuple[str, ...]]) -> dict[tuple[str, ...], list[str]]:
    """For each list that is not empty, the modalities that have it."""
    owners: dict[tuple[str, ...], list[str]] = {}
    for modality, own in lists.items():
        if own:
            owners.setdefault(own, []).append(modality)
    return owners


def _learners(evaluation: Evaluation) -> dict[str, tuple[str, ...]]:
    plan = evaluation.plan
    return {
        modality: tuple(
            name
            for name in plan.methods.learners[modality]
            if f"{modality}/{name}" in evaluation.records
        )
        for modality in plan.modalities
    }


def _cohort(study: Study, evaluation: Evaluation, s: Summary) -> Iterator[str]:
    outcome = {
        "classification": ", ".join(s.classes),
        "regression": "a quantity",
        "survival": f"a right-censored time, with {counted(s.n_events or 0, 'event')}",
    }[s.kind]
    samples = counted(s.n_samples, "simulated sample" if s.simulated else "sample")
    if s.n_groups:
        samples += f" in {s.n_groups:,} groups ({study.groups or 'of identical rows'})"
    modalities = evaluation.problem.cohort.modalities
    widths = (f"{m} ({counted(len(modalities[m].features), 'feature')})" for m in s.modalities)
    yield (
        f"We predicted {s.target} ({outcome}) for {samples}, from {_joined(widths)}, "
        f"using fusebench {versions()['fusebench']}."
    )
    lacking = zip(s.modalities, (~evaluation.present).sum(axis=0), strict=True)
    if gaps := [f"{counted(count, 'sample')} lacked {name}" for name, count in lacking if count]:
        yield f"Of these, {_joined(gaps)}; each was kept, with the modalities that it had."


def _splits(evaluation: Evaluation, s: Summary) -> Iterator[str]:
    protocol, splits = evaluation.plan.protocol, evaluation.problem.splits[0]
    if protocol.test_column:
        text = (
            f"Models were trained on {counted(len(splits[0].train), 'sample')} and scored on a "
            f"fixed hold-out of {len(splits[0].held):,} (column {protocol.test_column})"
        )
    elif protocol.fold_column:
        text = (
            f"Models were scored by cross-validation over {len(splits)} given folds "
            f"(column {protocol.fold_column})"
        )
    else:
        text = f"Models were scored by cross-validation over {len(splits)} stratified folds"
    if protocol.repeats > 1:
        text += f", in {protocol.repeats} repeats whose scores were averaged"
    yield f"{text}, with seed {protocol.seed}."
    if s.n_groups:
        yield "No split divided a group."
    if protocol.test_column and s.primary in evaluation.models:
        yield "The saved model is the one that was scored."


def _preparation(evaluation: Evaluation) -> Iterator[str]:
    problem, modalities = evaluation.problem, evaluation.plan.modalities
    for method, text in NORMALISED.items():
        if own := [m for m in modalities if problem.recipes.get(m, {}).get("normalise") == method]:
            yield f"The values of {_joined(own)} {text}."
    yield (
        "Within each training set, text features were one-hot encoded, skewed non-negative "
        f"features were log-transformed, and all were standardised, clipped at {CLIP:g} standard "
        "deviations and mean-imputed."
    )
    integrators = evaluation.plan.methods.integrators
    if raw := [
        name for name in evaluation.having("integrator") if integrators[name].reads == "table"
    ]:
        yield f"The values were given to {_joined(raw)} without this preparation."
    adjusted = _alike({m: problem.cohort.modalities[m].confounds for m in modalities})
    for confounds, own in adjusted.items():
        yield (
            f"The features of {_joined(own)} were residualised on {_joined(confounds)} by linear "
            "regression on the training rows."
        )
    if adjusted:
        yield (
            "Methods were fitted against the confounds' own prediction as an offset, and what "
            "their scores still said of the confounds was subtracted."
        )


def _models(evaluation: Evaluation) -> Iterator[str]:
    methods, finished = evaluation.plan.methods, evaluation.having("integrator")
    for learners, own in _alike(_learners(evaluation)).items():
        yield (
            f"Base models ({_joined(learners)}) were fitted to {_joined(own)}, one modality at a "
            "time, and calibrated on their out-of-fold scores."
        )
    if finished:
        yield f"We evaluated {_joined(finished)}, as described below."
    guided = [name for name in finished if methods.integrators[name].wants_guides()]
    for reads, inputs in NETWORK_INPUTS.items():
        if networks := [name for name in guided if methods.integrators[name].reads == reads]:
            yield (
                f"In {_joined(networks)}, the model read each modality's {inputs}, beside the "
                "out-of-fold scores of three penalised linear models."
            )
    if panels := [name.partition(":")[2] for name in evaluation.having("panel")]:
        yield (
            f"A panel (of size {_joined(panels)}) was a ridge regression on features chosen by "
            "forward selection within each training set."
        )
    if evaluation.failures:
        yield f"No results are given for {_joined(evaluation.failures)}, which failed."
    for name, reason in methods.skipped.items():
        yield f"We skipped {name}: {reason}."


def _tuning(evaluation: Evaluation, result: Result) -> Iterator[str]:
    trials, ways = result.trials, []
    if trials.empty:
        return
    if (trials.state == "path").any():
        ways.append("along a fixed path of values")
    sizes = trials[trials.state != "path"].groupby(["method", "repeat", "fold"]).size()
    if len(sizes := sizes[sizes > 1]):
        count = f"{sizes.min()} to {sizes.max()}" if sizes.nunique() > 1 else sizes.max()
        ways.append(f"by Optuna, in {count} trials for each tuned model and training set")
    if ways:
        yield (
            f"Settings were chosen by {evaluation.problem.outcome.loss_name} in an inner "
            f"cross-validation of each training set (up to {evaluation.plan.protocol.inner_folds} "
            f"folds), {' or '.join(ways)}."
        )


def _score(evaluation: Evaluation, s: Summary) -> Iterator[str]:
    alike = []
    if not evaluation.plan.protocol.test_column:
        alike.append("fold")
    if evaluation.patterns.any():
        alike.append("set of available modalities")
    if evaluation.problem.cohort.confounds is not None:
        alike.append("quantile (of up to 20) of the prediction from the confounds alone")
    text = f"The score was {SCORES[s.kind]} of the held-out predictions"
    if len(s.classes) > 2:
        text += ", averaged over each class against the rest"
    if s.kind == "regression" and evaluation.scorer.levelled:
        text += "; for a gain, mean predictions were first matched among samples that shared their "
        text += _joined(alike)
    elif s.kind != "regression" and alike:
        text += f", over the pairs of samples that shared their {_joined(alike)}"
    yield f"{text}."
    variance = "DeLong's method" if s.classes else "each sample's influence on the score"
    clustered = ", clustered by group" if s.n_groups else ""
    yield f"Standard errors came from {variance}{clustered}, with a t distribution."
    if s.kind == "survival":
        yield (
            f"Uno's C and the integrated Brier score end at time {s.scored_until:g}. "
            "Their censoring weights, and the cut points of the risk groups, came from the "
            "training rows."
        )


def _verdict(evaluation: Evaluation, s: Summary, targets: int) -> Iterator[str]:
    if s.verdict is None:
        return
    tests = len(evaluation.baselines)
    if s.reference:
        given = f"only {_joined(s.reference)}, on the samples that both could score"
        rule = f"the one-sided p-value was below {LEVEL:g}"
    else:
        given = "each single modality, on the samples that had that modality"
        rule = f"every one-sided p-value was below {LEVEL:g} (an intersection-union test)"
    if targets > 1:
        rule += f", after Holm's correction over {targets} targets"
    yield f"The primary method, {s.primary}, was compared with the same method given {given}."
    yield f"Fusion was taken to win if {rule}, and the method predicted better than chance."
    level = f"{LEVEL:g}/{tests}" if tests > 1 else f"{LEVEL:g}"
    yield (
        f"Otherwise a useful gain was ruled out if an upper confidence bound on it, at level "
        f"{level} and with the variance doubled to allow for training, was below {s.margin:g}."
    )


def _further(result: Result) -> Iterator[str]:
    s = result.findings
    if any(np.isfinite(own.p_value) for own in s.information):
        yield (
            "Whether a modality carries information that the rest lacks was tested by the "
            "covariance of its own held-out score, less what the rest predicts of that, with the "
            "residuals of the model without it; one-sided, with Holm's correction."
        )
    if len(result.ablations):
        yield f"For the ablations, {s.primary} was refitted without each modality in turn."
    if s.chance:
        yield (
            "Performance was tested against chance by refitting the primary method on "
            f"{counted(s.chance.permutations, 'permutation')} of the labels."
        )
    if s.coupling:
        yield (
            "Coupling between modalities was the held-out correlation of the first pair of a "
            "ridge-regularised CCA, tested by permutation."
        )
    if len(result.features):
        yield (
            "Features were ranked by their mean absolute contribution to the held-out predictions, "
            f"in {SCALES[s.kind]}."
        )
