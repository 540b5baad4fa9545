"""Simulated cohorts in which fusion truly gains nothing, and some in which it gains."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fusebench.simulate import Simulator

Settings = dict[str, Any]
WIDTH = 20
SHIFT = 0.48
"""Four features shifted by this have an AUROC of 0.75."""


def no_signal(s: Simulator) -> Settings:
    return s.study({"a": s.noise(WIDTH), "b": s.noise(WIDTH)}, y=s.labels())


def noise_beside_mixed_signal(s: Simulator) -> Settings:
    y = s.labels()
    a = s.planted(y, 6, 1, 0.9)
    a[:, 1] *= 1 + 1.2 * y
    return s.study({"a": a, "b": s.noise(WIDTH)}, y=y)


def noisy_copy(s: Simulator) -> Settings:
    a = s.planted(y := s.labels(), WIDTH, 4, SHIFT)
    return s.study({"a": a, "b": a + 0.5 * s.noise(WIDTH)}, y=y)


def _sites(s: Simulator, prevalences: tuple[float, ...]) -> tuple[Any, Any]:
    site = s.labels([1] * len(prevalences))
    return site, (s.rng.random(s.n) < np.array(prevalences)[site]).astype(int)


def _with_sites(s: Simulator, y: Any, site: Any, a: Any, b: Any) -> Settings:
    return s.study({"a": a, "b": b}, y=y, site=[f"site {i}" for i in site])


def site_shifts_means(s: Simulator) -> Settings:
    site, y = _sites(s, (0.2, 0.5, 0.8))
    a, b = s.planted(y, WIDTH, 4, SHIFT), s.noise(WIDTH) + s.rng.normal(size=(3, WIDTH))[site]
    return _with_sites(s, y, site, a, b) | {"confounds": ["site"]}


def site_changes_variances(s: Simulator) -> Settings:
    site, y = _sites(s, (0.2, 0.5, 0.8))
    a, b = s.planted(y, WIDTH, 4, SHIFT), s.noise(WIDTH) * np.array([0.5, 1, 2])[site, None]
    return _with_sites(s, y, site, a, b) | {"confounds": ["site"]}


def trees_recover_age(s: Simulator) -> Settings:
    """Residuals of discrete features, such as genotypes, give a numeric confound away to trees."""
    age = s.rng.normal(size=s.n)
    y = (1.5 * age + s.rng.logistic(size=s.n) > 0).astype(int)
    b = (s.noise(WIDTH) + 0.7 * age[:, None] > 0).astype(float)
    return s.study({"a": s.planted(y, WIDTH, 4, SHIFT), "b": b}, y=y, age=age) | {
        "confounds": ["age"]
    }


def leave_one_site_out(s: Simulator) -> Settings:
    site, y = _sites(s, (0.2, 0.35, 0.5, 0.65, 0.8))
    a, b = s.planted(y, WIDTH, 4, SHIFT), s.noise(WIDTH) + s.rng.normal(size=(5, WIDTH))[site]
    return _with_sites(s, y, site, a, b) | {"protocol": {"fold_column": "site"}}


def repeated_samples(s: Simulator) -> Settings:
    subjects = Simulator(s.n // 4, int(s.rng.integers(2**31)))
    y, row = subjects.labels(), np.arange(s.n) // 4
    a, b = subjects.planted(y, WIDTH, 4, SHIFT)[row], subjects.noise(WIDTH)[row]
    modalities = {"a": a + 0.3 * s.noise(WIDTH), "b": b + 0.3 * s.noise(WIDTH)}
    return s.study(modalities, y=y[row], subject=row) | {"groups": "subject"}


def informative_missingness(s: Simulator) -> Settings:
    y = s.labels()
    b = s.table(s.noise(WIDTH), keep=s.rng.random(s.n) < np.where(y, 0.9, 0.4))
    return s.study({"a": s.planted(y, WIDTH, 4, SHIFT), "b": b}, y=y)


def a_class_lacks_a_modality(s: Simulator) -> Settings:
    """With ordered classes, knowing that one is ruled out helps to tell the middle one."""
    y, a = s.labels((1, 2, 1)), s.noise(WIDTH)
    a[:, 0] += 1.2 * y
    b = s.table(s.noise(WIDTH), keep=s.rng.random(s.n) < y / 2)
    return s.study({"a": a, "b": b}, y=y)


def curved_confound(s: Simulator) -> Settings:
    age = s.rng.normal(size=s.n)
    y = (1.2 * (age**2 - 1) + s.rng.logistic(size=s.n) > 0).astype(int)
    b = s.noise(WIDTH) + 0.3 * age[:, None] ** 2
    return s.study({"a": s.planted(y, WIDTH, 4, SHIFT), "b": b}, y=y, age=age) | {
        "confounds": ["age"]
    }


def _signal_beside(s: Simulator, shares: tuple[float, ...], shift: float = 0) -> Settings:
    y = s.labels(shares)
    return s.study({"a": s.planted(y, WIDTH, 4, SHIFT), "b": s.planted(y, WIDTH, 4, shift)}, y=y)


class Scenario(NamedTuple):
    make: Callable[[Simulator], Settings]
    learners: list[Any] | None
    """`None` for the defaults."""
    null: bool = True


LINEAR: list[Any] = ["ridge"]
CURVED = [*LINEAR, {"name": "kernel_ridge", "params": {"gamma": 1.0, "penalty": 0.5}}]
TREES = [
    *LINEAR,
    {"name": "lightgbm", "params": {"leaves": 4, "learning_rate": 0.14, "rounds": 50}},
]
EVEN = (0.5, 0.5)

SCENARIOS = {
    "no signal": Scenario(no_signal, LINEAR),
    "noise beside mixed signal": Scenario(noise_beside_mixed_signal, CURVED),
    "noisy copy": Scenario(noisy_copy, LINEAR),
    "site shifts means": Scenario(site_shifts_means, LINEAR),
    "site changes variances": Scenario(site_changes_variances, TREES),
    "trees recover age": Scenario(trees_recover_age, TREES),
    "leave one site out": Scenario(leave_one_site_out, LINEAR),
    "repeated samples": Scenario(repeated_samples, LINEAR),
    "informative missingness": Scenario(informative_missingness, LINEAR),
    "three classes, one lacking a modality": Scenario(a_class_lacks_a_modality, LINEAR),
    "risk U-shaped in age": Scenario(curved_confound, LINEAR),
    "10% prevalence": Scenario(lambda s: _signal_beside(s, (0.9, 0.1)), LINEAR),
    "five classes": Scenario(lambda s: _signal_beside(s, (1,) * 5), LINEAR),
    "five repeats": Scenario(lambda s: no_signal(s) | {"protocol": {"repeats": 5}}, LINEAR),
    "no signal, default learners": Scenario(no_signal, None),
    "noise beside mixed signal, default learners": Scenario(noise_beside_mixed_signal, None),
    "two modalities of AUROC 0.75": Scenario(
        lambda s: _signal_beside(s, EVEN, SHIFT), LINEAR, False
    ),
    "AUROC 0.75 beside 0.69": Scenario(lambda s: _signal_beside(s, EVEN, 0.35), LINEAR, False),
}
