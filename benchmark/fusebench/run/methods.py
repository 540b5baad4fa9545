"""A study's integrators and base learners, built and checked before any data is read."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from fusebench.arrays import Kind
from fusebench.core.integrator import Integrator
from fusebench.core.learner import Learner
from fusebench.core.tunable import Tunable
from fusebench.errors import InputError, some, suggest
from fusebench.plugins import registry
from fusebench.plugins.catalogue import available, check_names
from fusebench.study.schema import ALL, DEFAULT_PRIMARY, Method, Study

CONFOUNDS = "(confounds)"
"""The confounds, as the one modality of the baseline `confounds_only`."""
CONFOUNDS_ONLY = "confounds_only"
CONFOUND_LEARNERS = ("ridge", "kernel_ridge")
REFERENCE = "reference"
SUBSET = "smallest_subset"
SET_BY_THE_STUDY = {"learners", "inner_folds", "trials", "outcome_kind"}


@dataclass(frozen=True, eq=False)
class Methods:
    integrators: dict[str, Integrator]
    primary: str
    learners: dict[str, dict[str, Learner]]
    """For each modality. Empty where no integrator uses the bank."""
    of_confounds: Integrator
    """Predicts from the confounds alone. The verdict's strata rest on it, so it is always one that
    can follow a curve, whatever the study's methods are."""
    broken: dict[str, str]
    """Integrators that failed on import, each with its message."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Integrators and learners that lack the study's kind of outcome, each with its message."""

    @property
    def use_unlabelled(self) -> bool:
        return any(integrator.uses_unlabelled for integrator in self.integrators.values())

    def for_kinds(self, kinds: Collection[Kind]) -> Methods:
        """Without the methods that cannot learn each of these kinds of outcome."""
        skipped = {}

        def able(name: str, method: Tunable) -> bool:
            if lacking := [kind for kind in kinds if not method.supports(kind)]:
                skipped[name] = f"it does not support {' or '.join(lacking)}"
            return not lacking

        integrators = {k: v for k, v in self.integrators.items() if able(k, v)}
        if self.primary in skipped:
            raise InputError(
                f"The primary integrator {self.primary!r} cannot be used: {skipped[self.primary]}. "
                "Choose another with `primary`. A plugin lists what it supports in `kinds`."
            )
        learners = {}
        for modality, own in self.learners.items():
            learners[modality] = {k: v for k, v in own.items() if able(k, v)}
            if own and not learners[modality]:
                first = next(iter(own))
                raise InputError(
                    f"{modality!r} is left with no base learner. {first!r} cannot be used: "
                    f"{skipped[first]}. List another under `learners`."
                )
        return replace(self, integrators=integrators, learners=learners, skipped=skipped)


def resolve(study: Study) -> Methods:
    """Build the study's methods, or refuse it: this needs no data, so it comes first."""
    check_names(study)
    listed = _listed(study)
    primary = study.primary or (
        DEFAULT_PRIMARY if DEFAULT_PRIMARY in listed else next(iter(listed))
    )
    for key, name in [("primary", primary), *(("save", name) for name in study.save)]:
        if name not in listed:
            raise InputError(
                f"`{key}` names {name!r}, which is not among the study's integrators. "
                f"{suggest(name, listed)}"
            )
    integrators, broken = {}, {}
    for name, method in listed.items():
        try:
            integrators[name] = _integrator(method, study)
        except registry.BrokenPlugin as error:
            if name == primary:
                raise
            broken[name] = str(error)

    if CONFOUNDS in study.modalities:
        raise InputError(f"The name {CONFOUNDS!r} is taken. Give that modality another.")
    learners = {
        name: registry.learners(source.learners or study.learners, study.folder)
        for name, source in study.modalities.items()
    }
    if not any(integrator.uses_bank for integrator in integrators.values()):
        learners = {name: {} for name in learners}
    if study.all_confounds:
        own = registry.learners(study.learners, study.folder)
        learners[CONFOUNDS] = registry.learners(CONFOUND_LEARNERS) | own
    of_confounds = registry.build("integrator", Method.model_validate(DEFAULT_PRIMARY))
    return Methods(integrators, primary, learners, of_confounds, broken)


def _listed(study: Study) -> dict[str, Method]:
    """With `all` spelt out. An entry of a registered name takes the place of that one."""
    entries = (
        [Method.model_validate(ALL)] if isinstance(study.integrators, str) else study.integrators
    )
    listed: dict[str, Method] = {}
    for method in entries:
        if method.use != ALL:
            listed[method.name] = method
            continue
        for name in available("integrator"):
            listed.setdefault(name, Method.model_validate(name))
    for name in listed:
        if name in (CONFOUNDS_ONLY, REFERENCE, SUBSET) or ":" in name or "/" in name:
            raise InputError(
                f"The name {name!r} could be taken for a baseline or a base model. Choose another."
            )
    return listed


def _integrator(method: Method, study: Study) -> Integrator:
    if shared := SET_BY_THE_STUDY & {*method.params, *method.space}:
        raise InputError(
            f"{method.name!r} sets {some(sorted(shared))}, which a study sets for all its "
            "methods alike. Move it to `learners`, `protocol` or `target`."
        )
    built: Integrator = registry.build("integrator", method, study.folder)
    of_the_study = {"device": study.device, "reference": study.reference or None}
    for name, value in of_the_study.items():
        if value and name in built.get_params(deep=False) and name not in method.params:
            built = built.having(**{name: value})
    return built
