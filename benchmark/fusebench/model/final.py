"""From an integrator that was refitted on all samples to a model that can be saved."""

import pickle

from fusebench.model.saved import Card, Model, id_digest
from fusebench.run.fingerprint import versions
from fusebench.run.plan import Problem
from fusebench.run.tasks import TaskResult
from fusebench.study.schema import Study


def final_model(study: Study, problem: Problem, name: str, done: TaskResult) -> Model:
    samples, target = problem.samples, problem.target
    integrator = pickle.loads(done.fitted)
    card = Card(
        study=study.name,
        target=target.name,
        method=name,
        simulated=study.simulated,
        classes=list(target.classes),
        positive=None if target.positive is None else target.classes[target.positive],
        thresholds=done.readout.values.tolist(),  # type: ignore[attr-defined]
        holds_training_rows=integrator.holds_training_rows(),
        training_ids=sorted(map(id_digest, samples.ids)),
        id_pattern=study.id_pattern,
        id_column=study.samples.id,
        missing=study.missing,
        levels={
            m: {k: list(v) for k, v in samples.modalities[m].levels.items()}
            for m in integrator.modalities
        },
        confound_levels={k: list(v) for k, v in samples.confounds.levels.items()}
        if samples.confounds
        else {},
        versions=versions(),
        recipes=dict(problem.recipes),
    )
    return Model(card, integrator)
