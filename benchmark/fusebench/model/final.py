"""From an integrator's last fit to a model that can be saved."""

import pickle
from collections.abc import Iterable, Mapping

from fusebench.core.fitted import FittedIntegrator
from fusebench.core.preparation import Scaler
from fusebench.data.samples import Modality, Samples
from fusebench.model.card import Card
from fusebench.model.profile import categories_of, training_profiles
from fusebench.model.saved import Baseline, Model
from fusebench.outcomes.classification import Thresholds
from fusebench.outcomes.survival import BaselineHazard
from fusebench.run.derived import Derived
from fusebench.run.fingerprint import versions
from fusebench.run.plan import Problem
from fusebench.run.tasks import TaskResult
from fusebench.stats.censoring import default_times
from fusebench.study.schema import Study


def final_model(
    study: Study,
    problem: Problem,
    name: str,
    done: TaskResult,
    baselines: Mapping[str, TaskResult],
    derived: Derived,
) -> Model:
    """`baselines` are the last fits of the methods to compare it with on another cohort."""
    target, readout = problem.target, done.readout
    rows = problem.splits[0][0].train if study.protocol.test_column else slice(None)
    samples = problem.samples[rows]
    integrator: FittedIntegrator = pickle.loads(done.fitted)
    rivals = {
        method: Baseline(pickle.loads(own.fitted), own.readout) for method, own in baselines.items()
    }
    times: list[float] = []
    if isinstance(readout, BaselineHazard):
        asked = sorted(target.times) or default_times(problem.y)
        times = [time for time in asked if time <= readout.follow_up]
    everything = [integrator, *(rival.integrator for rival in rivals.values())]
    card = Card(
        study=study.name,
        target=target.name,
        method=name,
        simulated=study.simulated,
        kind=target.kind,
        classes=list(target.classes),
        positive=None if target.positive is None else target.classes[target.positive],
        thresholds=readout.values.tolist() if isinstance(readout, Thresholds) else [],
        times=times,
        training_samples=len(samples),
        test_set=bool(study.protocol.test_column),
        holds_training_rows=any(own.holds_training_rows() for own in everything),
        baselines=list(rivals),
        id_pattern=study.id_pattern,
        id_column=study.samples.id,
        missing=study.missing,
        levels={
            modality: _known_levels(samples.modalities[modality], [preparation.scaler])
            for modality, preparation in integrator.preparations.items()
        },
        confound_levels=_confound_levels(samples, integrator),
        recipes={m: own for m, own in problem.recipes.items() if m in integrator.modalities},
        target_recipe=target.recipe,
        versions=versions(),
    )
    profiles = derived.once(
        f"profiles of {name!r} for {target.name!r}",
        lambda: training_profiles(integrator, samples, problem.y[rows]),
    )
    return Model(card, integrator, readout, profiles, rivals)


def _known_levels(modality: Modality, scalers: Iterable[Scaler]) -> dict[str, list[str]]:
    """The categories that have a column. One that a single sample had could name that patient."""
    known: dict[str, set[str]] = {}
    for scaler in scalers:
        categories = categories_of(scaler)
        for feature in modality.levels.keys() & set(scaler.features):
            known.setdefault(feature, set()).update(categories.get(feature, ()))
    return {feature: sorted(known[feature]) for feature in sorted(known)}


def _confound_levels(samples: Samples, integrator: FittedIntegrator) -> dict[str, list[str]]:
    if samples.confounds is None:
        return {}
    scalers = [own.confounds for own in integrator.preparations.values() if own.confounds]
    return _known_levels(samples.confounds, scalers)
