"""What each run holds, as plain values. All children share metric names, so Compare works."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from fusebench.tracking import markdown, params
from fusebench.tracking.entries import (
    Dataset,
    MethodRuns,
    Point,
    RunRecord,
    TargetRuns,
    labelled,
    numbers,
)

if TYPE_CHECKING:
    from fusebench.analysis.result import Result
    from fusebench.analysis.summary import Summary
    from fusebench.run.plan import Arm, Plan
    from fusebench.study.schema import Study

GAIN = ("gain", "delta_auroc", "ci_low", "ci_high", "p_value", "p_adjusted")
WITH_A_RUN = ("integrator", "baseline", "panel")
"""The roles of the methods that get a child run."""


@dataclass(frozen=True)
class TargetRecords:
    """One target's result, as a parent run and its children."""

    study: Study
    plan: Plan
    result: Result
    shared: params.Params
    notes: tuple[str, ...]
    """On how the data was read."""

    @property
    def findings(self) -> Summary:
        return self.result.findings

    @property
    def failures(self) -> dict[str, str]:
        """Of methods, and of outputs such as the report."""
        return dict(self.result.summary["failures"])

    def runs(self, methods: MethodRuns, folder: Path) -> TargetRuns:
        """`folder` holds the target's result files."""
        has_failed = self.findings.verdict is None and bool(self.failures)
        return TargetRuns(methods, folder, self._parent(), has_failed)

    def method_runs(self) -> MethodRuns:
        findings, children = self.findings, dict(self._children())
        dataset = Dataset(
            labelled(findings.study, findings.simulated),
            self.shared["data_digest"],
            {"num_rows": findings.n_samples, "modalities": findings.modalities},
        )
        return MethodRuns(
            target=findings.target,
            kind=findings.kind,
            metric=findings.metric,
            dataset=dataset,
            children=children,
            models={method: self._model(method, children[method]) for method in self.plan.saved},
            failed=frozenset(self.failures),
        )

    def _parent(self) -> RunRecord:
        """It has no score under a method's metric name, so a sort by one ranks methods alone."""
        result, findings = self.result, self.findings
        scores = {key: result.summary.get(key) for key in (*GAIN, "ci_level")}
        scores[f"primary_{findings.metric}"] = findings.score
        if best := self._best(*WITH_A_RUN):
            scores[f"best_{findings.metric}"] = numbers(result.leaderboard, best)[findings.metric]
        for test in findings.information:
            for key in ("z", "p_value", "p_adjusted"):
                scores[f"information/{test.modality}/{key}"] = getattr(test, key)
        curves = []
        for method, trials in result.trials.groupby("method") if len(result.trials) else ():
            if "/" in str(method):  # a base model, which has no run of its own
                curves += _curve(trials, "trial", "best_loss", f"search/{method}")
        tags = self._tags() | {
            "verdict": findings.verdict,
            "baseline": findings.baseline,
            "best_method": best,
            "best_integrator": self._best("integrator"),
            "best_single": findings.best_single,
        }
        settings = self.shared | params.of_study(self.plan)
        return RunRecord(self._description(), tags, settings, scores, curves)

    def _children(self) -> Iterator[tuple[str, RunRecord]]:
        """One for each integrator, baseline and panel, whether it finished or failed."""
        for name, message in self.plan.methods.broken.items():
            tags = self._tags() | {"role": "integrator"}
            yield name, RunRecord(markdown.text(message), tags, self.shared)
        for arm in self.plan.arms:
            if arm.role in WITH_A_RUN:
                yield arm.name, self._child(arm)

    def _model(self, method: str, child: RunRecord) -> RunRecord:
        """A saved model. Its scores come with those of its method's run."""
        findings = self.findings
        data = "simulated data" if findings.simulated else "data"
        what = (
            f"{method}, fitted to predict {findings.target} from the {data} of {findings.study!r}. "
            "Its metrics are the method's scores on held-out samples."
        )
        about = markdown.document(markdown.text(what), child.description)
        return RunRecord(about, child.tags, child.params)

    def _tags(self) -> dict[str, Any]:
        return {"simulated": self.study.simulated, "caveats": " ".join(self.study.caveats) or None}

    def _ranked(self, *roles: str) -> pd.DataFrame:
        board = self.result.leaderboard
        return board[board.role.isin(roles)]

    def _best(self, *roles: str) -> str | None:
        """The highest headline score, among the methods that were scored on the most samples."""
        board = self._ranked(*roles)
        scores = board[board.n == board.n.max()].set_index("method")[self.findings.metric]
        return str(scores.idxmax()) if scores.notna().any() else None

    def _description(self) -> str:
        summary, metric = self.result.summary, self.findings.metric
        columns = ["method", "n", metric, f"{metric}_low", f"{metric}_high"]
        failures = (f"{name} failed: {why}" for name, why in self.failures.items())
        return markdown.document(
            f"**{markdown.text(summary['headline'])}**",
            markdown.caveats(self.study.caveats),
            markdown.table(self._ranked(*WITH_A_RUN).filter(columns)),
            "The report is `report.html`, under Artifacts.",
            markdown.bullets(map(markdown.text, [*failures, *summary["remarks"]])),
            markdown.text(self.study.description),
            markdown.bullets(map(markdown.text, self.notes)),
        )

    def _child(self, arm: Arm) -> RunRecord:
        result = self.result
        searched = [arm.name, *(f"{m}/{learner}" for m, learner in self.plan.members(arm))]
        role = "primary" if arm.name == self.findings.primary else arm.role
        return RunRecord(
            markdown.document(
                markdown.text(self._about(arm)), markdown.caveats(self.study.caveats)
            ),
            self._tags() | {"role": role},
            params.of_arm(self.plan, arm, _of(result.settings, *searched), self.shared),
            numbers(result.leaderboard, arm.name) | self._gains(arm.name),
            self._curves(arm.name),
            {
                "predictions": _of(result.predictions, arm.name),
                "trials": _of(result.trials, *searched),
            },
        )

    def _about(self, arm: Arm) -> str:
        if arm.name in self.failures:
            return self.failures[arm.name]
        if arm.role == "panel":
            return f"A model of {arm.panel} features, which are chosen within each training fold."
        method = (type(self.plan.integrator(arm)).__doc__ or "").strip().partition("\n")[0]
        if arm.role == "baseline":
            return f"{arm.integrator} on {', '.join(arm.modalities)} alone. {method}"
        return method

    def _gains(self, method: str) -> dict[str, Any]:
        """Over the baseline that the verdict is about, and over the primary integrator."""
        table = self.result.comparisons
        gains: dict[str, Any] = {}
        for prefix, other in (("", self.findings.baseline), ("vs_primary/", self.findings.primary)):
            row = numbers(table[table.baseline == other], method)
            gains |= {prefix + key: row[key] for key in GAIN if key in row}
        return gains

    def _curves(self, method: str) -> list[Point]:
        result = self.result
        folds = _of(result.fold_scores, method).select_dtypes("number")
        points = [
            (f"fold/{score}", value, step)
            for score in folds.columns.difference(["repeat", "fold", "n"])
            for step, value in enumerate(folds[score])
        ]
        points += _curve(_of(result.trials, method), "trial", "best_loss", "search/best_loss")
        losses = _of(result.losses, method)
        for part in ("training", "validation"):
            points += _curve(losses, "epoch", f"{part}_loss", f"loss/{part}")
        return points


def _of(table: pd.DataFrame, *methods: str) -> pd.DataFrame:
    return table[table.method.isin(methods)] if len(table) else table


def _curve(table: pd.DataFrame, step: str, column: str, metric: str) -> list[Point]:
    """The mean over the outer folds, up to the longest. One that has ended keeps its last value."""
    if not len(table):
        return []
    by_fold = table.pivot(index=step, columns=["repeat", "fold"], values=column)
    means: Mapping[Any, float] = by_fold.ffill().mean(axis=1).to_dict()
    return [(metric, value, int(at)) for at, value in means.items()]
