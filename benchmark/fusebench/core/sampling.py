"""Search a space with TPE, and prune poor trials. This is the one module that calls Optuna.

Do not import it in the middle of a fit. Optuna keeps the tracebacks of its optional imports, and
with them the importer's frames, so a whole fold would stay in memory.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from fusebench.core.tunable import Range, Space

if TYPE_CHECKING:
    from fusebench.core.tuning import Trial

optuna.logging.set_verbosity(optuna.logging.WARNING)


def sample(
    evaluate: Callable[[dict[str, Any], Callable[[float], bool]], Trial],
    space: Space,
    real: Collection[str],
    defaults: dict[str, Any],
    budget: int,
    seed: int,
) -> list[Trial]:
    """`budget` trials, the `defaults` first. `real` names the settings that are no whole numbers.

    `evaluate(params, hopeless)` may ask `hopeless(loss)` part of the way, and give up if so.
    """
    distributions = {name: _distribution(values, name in real) for name, values in space.items()}
    study = optuna.create_study(
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5),
        pruner=optuna.pruners.PercentilePruner(25, n_startup_trials=1),
    )
    study.enqueue_trial(defaults)
    history: list[Trial] = []
    for _ in range(budget):
        trial = study.ask(distributions)

        def hopeless(loss: float, trial: optuna.Trial = trial) -> bool:
            trial.report(loss, step=1)
            return trial.should_prune()

        seen = (past for past in history if past.params == trial.params)
        result = next(seen, None) or evaluate(trial.params, hopeless)
        if result.state == "pruned":
            study.tell(trial, state=optuna.trial.TrialState.PRUNED)
        else:
            study.tell(trial, result.loss)
        history.append(result)
    return history


def _distribution(values: Range | Sequence[Any], real: bool) -> BaseDistribution:
    if not isinstance(values, Range):
        return CategoricalDistribution(values)
    if isinstance(values.low, int) and isinstance(values.high, int) and not real:
        return IntDistribution(values.low, values.high, log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)
