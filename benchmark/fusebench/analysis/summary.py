"""What a study found for one target, in numbers. A statistic that is not known is NaN."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from math import nan
from typing import Any

from fusebench.arrays import Kind
from fusebench.stats.verdict import Conclusion


@dataclass(frozen=True)
class Information:
    """Whether a modality tells anything about the outcome that the others do not."""

    modality: str
    z: float
    p_value: float
    p_adjusted: float
    n: int
    note: str = ""
    """Why it has no p-value."""


@dataclass(frozen=True)
class Rival:
    """Another integrator, or a panel, against the primary."""

    method: str
    score: float
    gain: float
    ci_low: float
    ci_high: float
    p_adjusted: float


@dataclass(frozen=True)
class Subgroup:
    column: str
    value: str
    n: int
    score: float
    score_low: float
    score_high: float


@dataclass(frozen=True)
class Subset:
    """The smallest set of modalities that the inner splits chose most often."""

    modalities: tuple[str, ...]
    chosen_in: int
    folds: int


@dataclass(frozen=True)
class Chance:
    score: float
    null_mean: float
    permutations: int
    p_value: float


@dataclass(frozen=True)
class Coupling:
    first: str
    second: str
    n: int
    correlation: float
    p_value: float
    p_adjusted: float


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Each field is a key of `summary.json`, which docs/results.md describes."""

    study: str
    target: str
    kind: Kind
    metric: str
    primary: str
    modalities: tuple[str, ...]
    n_samples: int
    margin: float
    simulated: bool = False
    caveats: tuple[str, ...] = ()
    n_groups: int | None = None
    n_events: int | None = None
    classes: tuple[str, ...] = ()
    positive: str | None = None
    times: tuple[float, ...] = ()
    horizon: float = nan
    scored_until: float = nan

    score: float = nan
    score_low: float = nan
    score_high: float = nan
    pooled_score: float = nan
    better_than_chance: bool | None = None

    verdict: Conclusion | None = None
    reference: tuple[str, ...] = ()
    untested: tuple[str, ...] = ()
    baseline: str | None = None
    best_single: str | None = None
    n_compared: int | None = None
    gain: float = nan
    ci_low: float = nan
    ci_high: float = nan
    ci_level: float = nan
    spans_baselines: bool = False
    p_value: float = nan
    p_adjusted: float = nan
    pooled_gain: float = nan
    upper_bound: float = nan
    detectable_gain: float = nan
    samples_needed: int | None = None
    stable: bool | None = None

    information: tuple[Information, ...] = ()
    rank: int | None = None
    rivals: tuple[Rival, ...] = ()
    panels: tuple[Rival, ...] = ()
    weak_subgroups: tuple[Subgroup, ...] = ()
    smallest_subset: Subset | None = None
    pattern_p_value: float = nan
    chance: Chance | None = None
    coupling: tuple[Coupling, ...] = ()
    escalate: bool = False
    joint_models: tuple[str, ...] = ()
    next_step: str | None = None
    skipped: Mapping[str, str] = field(default_factory=dict)
    failures: Mapping[str, str] = field(default_factory=dict)

    def as_dict(self) -> dict[str, Any]:
        """As JSON holds it: with lists, and with None for any number that is not finite."""
        plain = asdict(self)
        if self.kind == "classification":
            plain |= {"delta_auroc": self.gain, "pooled_delta_auroc": self.pooled_gain}
        if self.chance:
            plain["chance"][self.metric] = self.chance.score
        return dict(json.loads(json.dumps(plain), parse_constant=lambda _: None))
