"""How often the tests are wrong, on simulated cohorts through the real engine: `make calibration`.

Each cohort's answer is stored as it comes, so a run that is stopped goes on where it left off.
"""

import ast
import inspect
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import typer
from joblib import Parallel, delayed
from measuring import markdown
from rich.progress import track
from scenarios import LINEAR, SCENARIOS, Outcomes, Settings
from threadpoolctl import threadpool_limits

import fusebench
from fusebench.analysis.evaluation import Evaluation
from fusebench.analysis.information import information
from fusebench.analysis.result import gather, judge
from fusebench.analysis.wording import number, signed
from fusebench.arrays import Kind, survival_labels
from fusebench.core.seeds import derive
from fusebench.data.cohort import Cohort, Target
from fusebench.data.samples import Samples
from fusebench.run.executors import Here
from fusebench.run.fingerprint import LIBRARIES, digest, versions
from fusebench.run.methods import resolve
from fusebench.run.plan import make_plan
from fusebench.run.schedule import Schedule
from fusebench.run.store import Store
from fusebench.stats.delong import z_test
from fusebench.stats.verdict import LEVEL, beats_chance
from fusebench.study.file import make_study
from fusebench_integrators import stacking

DECISIVE = (
    "analysis/checks.py",
    "analysis/comparisons.py",
    "analysis/evaluation.py",
    "analysis/information.py",
    "analysis/result.py",
    "arrays.py",
    "core/*.py",
    "data/frames.py",
    "data/samples.py",
    "kernels.py",
    "learners/*.py",
    "outcomes/*.py",
    "run/methods.py",
    "run/plan.py",
    "run/worker.py",
    "simulate.py",
    "stats/*.py",
)
"""The files of the package on which an answer depends."""


class Row(NamedTuple):
    scenario: str
    kind: Kind
    n: int


def as_read(settings: Settings, kind: Kind) -> Cohort:
    """The cohort of a scenario. Its tables are clean, so the readers would only take time."""
    table = settings["samples"]
    confounds = table[settings["confounds"]] if "confounds" in settings else None
    if kind == "classification":
        classes = tuple(map(str, np.unique(table.y)))
        target = Target("y", classes, table.y.to_numpy(), 1 if len(classes) == 2 else None)
    else:
        y = survival_labels(table.time, table.event) if kind == "survival" else table.y.to_numpy()
        target = Target("y", (), y, kind=kind)
    columns = settings.get("groups"), settings.get("protocol", {}).get("fold_column")
    groups, folds = (name and table[name].astype(str).to_numpy(object) for name in columns)
    return Cohort(Samples.of(settings["modalities"], confounds), (target,), groups, folds)


def evaluate(row: Row, seed: int) -> Evaluation:
    scenario = SCENARIOS[row.scenario]
    simulator = Outcomes(row.n, derive(*row, seed), row.kind, scenario.censored, scenario.heavy)
    settings: Settings = {"learners": LINEAR} | scenario.make(simulator) | scenario.settings
    if scenario.adds != "information":  # this saves a third of the time, but would cost power
        settings["protocol"] = {"inner_folds": 3} | settings.get("protocol", {})
    study = make_study(**settings, integrators=["stacking"], explain=False, ablations=False)
    plan = make_plan(study, as_read(settings, row.kind), resolve(study), save=False)
    schedule = Schedule(plan, None)
    schedule.run([Here(plan)])
    [evaluation] = gather(schedule)
    assert not evaluation.failures, evaluation.failures
    return evaluation


def trial(row: Row, seed: int) -> dict[str, Any]:
    with threadpool_limits(1):
        evaluation = evaluate(row, seed)
        [verdict] = judge([evaluation])
        informs = information(evaluation).set_index("modality").p_value["b"]
    assert verdict is not None
    scorer, records = evaluation.scorer, evaluation.records
    fused = evaluation.presenter.scores(records["stacking"].forecast, scorer, full=False)
    alone = records["single:b"].predictions
    return {
        **row._asdict(),
        "gain": verdict.gain.value,
        "verdict": verdict.conclusion,
        "usual": usual_p_value(evaluation) < LEVEL,
        "informs": informs,
        "b": scorer.pooled().score(alone).value,
        "b predicts": beats_chance(scorer, alone),
        "coverage": fused.get("coverage", np.nan),
    }


def usual_p_value(evaluation: Evaluation) -> float:
    """The usual recipe: pooled, against the best single model, with every row independent."""
    usual = replace(evaluation.scorer.pooled(), groups=np.arange(len(evaluation.problem.y)))
    models = [record.predictions for record in evaluation.having("base model").values()]
    best = max(models, key=lambda predictions: usual.score(predictions).value)
    return z_test(usual.score(evaluation.records["stacking"].predictions, best), "greater")[1]


def summarise(answers: pd.DataFrame) -> pd.DataFrame:
    """Of one kind of outcome. Whole numbers count cohorts."""
    rows = []
    for (name, n), own in answers.groupby(["scenario", "n"], sort=False):
        rows.append(
            {
                "scenario": name,
                "b adds": SCENARIOS[str(name)].adds,
                "n": n,
                "mean gain": signed(own.gain.mean()),
                "fusion_wins": (own.verdict == "fusion_wins").sum(),
                "no_useful_gain": (own.verdict == "no_useful_gain").sum(),
                "usual recipe wins": own.usual.sum(),
                "b informs": (own.informs < LEVEL).sum(),
                "no p-value": own.informs.isna().sum(),
                "b alone, pooled": number(own.b.mean()),
                "b beats chance": own["b predicts"].sum(),
                "coverage": own.coverage.mean(),
            }
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def code_digest() -> str:
    """Of the code that can change an answer, without its comments and layout."""
    package = Path(fusebench.__file__).parent
    files = [path for pattern in DECISIVE for path in sorted(package.glob(pattern))]
    files += [Path(inspect.getfile(stacking)), Path(inspect.getfile(Outcomes))]
    sources = [path.read_text("utf-8") for path in files]
    sources += [
        inspect.getsource(function) for function in (as_read, evaluate, trial, usual_p_value)
    ]
    libraries = [versions().get(name) for name in LIBRARIES]
    return digest(libraries, [ast.dump(ast.parse(source)) for source in sources])


def main(
    scenarios: Annotated[list[str] | None, typer.Argument()] = None,
    cohorts: int = 200,
    jobs: int = -1,
) -> None:
    store, code = Store(), code_digest()
    rows = [
        Row(name, kind, n)
        for name in scenarios or SCENARIOS
        for kind in SCENARIOS[name].kinds
        for n in SCENARIOS[name].sizes
    ]
    wanted = [(row, seed) for seed in range(cohorts) for row in rows]
    answers = {cohort: store.get(digest(code, cohort)) for cohort in wanted}
    missing = [cohort for cohort, answer in answers.items() if answer is None]
    fresh = Parallel(jobs, return_as="generator")(delayed(trial)(*cohort) for cohort in missing)
    for cohort, answer in track(zip(missing, fresh, strict=True), "Cohorts", len(missing)):
        store.put(digest(code, cohort), answer)
        answers[cohort] = answer
    for kind, own in pd.DataFrame(answers.values()).groupby("kind"):
        print(f"\n### {str(kind).capitalize()}, {cohorts} cohorts a row\n")
        print(markdown(summarise(own)))


if __name__ == "__main__":
    typer.run(main)
