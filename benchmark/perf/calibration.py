"""How often the verdict is wrong, on simulated cohorts through the real engine: `make calibration`.

Each cohort's answer is stored as it comes, so a run that is stopped goes on where it left off.
"""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from joblib import Parallel, delayed
from measuring import markdown
from rich.progress import track
from scenarios import SCENARIOS

from fusebench.analysis.comparisons import gains
from fusebench.analysis.result import gather, judge
from fusebench.core.seeds import derive
from fusebench.reading import load_cohort
from fusebench.run.executors import Here
from fusebench.run.fingerprint import digest, engine
from fusebench.run.plan import make_plan, resolve
from fusebench.run.schedule import Schedule
from fusebench.run.store import Store
from fusebench.simulate import Simulator
from fusebench.stats.delong import z_test
from fusebench.stats.verdict import LEVEL
from fusebench.study.file import make_study


def trial(name: str, n: int, number: int) -> dict[str, Any]:
    scenario = SCENARIOS[name]
    settings = scenario.make(Simulator(n, derive(name, n, number)))
    study = make_study(
        **settings,
        learners=scenario.learners,
        integrators=["stacking"],
        explain=False,
        ablations=False,
    )
    plan = make_plan(study, load_cohort(study)[0], resolve(study), save=False)
    [evaluation] = gather(plan, Schedule(plan, None).run([Here(plan)]))
    [verdict] = judge([evaluation])
    assert verdict is not None, evaluation.failures

    # The usual recipe: pooled DeLong against the best single model, with every row independent.
    design = evaluation.scorer
    usual = type(design)(design.y, np.arange(len(design.y)), design.strata).pooled()
    models = [record.predictions for record in evaluation.having("base model").values()]
    best = max(models, key=lambda probabilities: usual.score(probabilities).value)
    p_usual = z_test(usual.score(evaluation.records["stacking"].predictions, best), "greater")[1]
    over = {
        baseline: gain.value for baseline, gain in gains(evaluation, evaluation.baselines).items()
    }
    return {
        "scenario": name,
        "n": n,
        "number": number,
        "verdict": verdict.conclusion,
        "usual": p_usual < LEVEL,
        **over,
    }


def summarise(answers: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for name, scenario in SCENARIOS.items():
        for n, own in answers[answers.scenario == name].groupby("n"):
            rows.append(
                {
                    "scenario": name,
                    "null": "yes" if scenario.null else "no",
                    "n": n,
                    "cohorts": len(own),
                    "mean gain": f"{own.filter(like='single:').mean().min():+.3f}",
                    "fusion_wins": (own.verdict == "fusion_wins").sum(),
                    "no_useful_gain": (own.verdict == "no_useful_gain").sum(),
                    "usual recipe wins": own.usual.sum(),
                }
            )
    return pd.DataFrame(rows)


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    cohorts: int = 200,
    jobs: int = -1,
) -> None:
    store = Store()
    code = digest(
        engine(),
        *(Path(__file__).with_name(f).read_bytes() for f in ("scenarios.py", "calibration.py")),
    )
    wanted = [
        (name, n, i) for name in scenarios or SCENARIOS for n in (100, 400) for i in range(cohorts)
    ]
    answers = {cohort: store.get(digest(code, cohort)) for cohort in wanted}
    missing = [cohort for cohort, answer in answers.items() if answer is None]
    fresh = Parallel(jobs, return_as="generator")(delayed(trial)(*cohort) for cohort in missing)
    for cohort, answer in track(zip(missing, fresh, strict=True), "Cohorts", len(missing)):
        store.put(digest(code, cohort), answer)
        answers[cohort] = answer
    print(markdown(summarise(pd.DataFrame(answers.values()))))


if __name__ == "__main__":
    typer.run(main)
