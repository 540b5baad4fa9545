"""Simulated cohorts in which modality `b` truly adds nothing to `a`, and some in which it does.

Each is written once, for every kind of outcome.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from fusebench.arrays import Floats, Ints, Kind
from fusebench.simulate import Simulator

Settings = dict[str, Any]
WIDTH = 20
SHIFT = 0.48
"""Four features shifted by this between two classes have an AUROC of 0.75."""
NOISE = 1.8
"""The standard deviation of the logistic distribution: an effect weighs alike in every kind."""


class Outcomes(Simulator):
    """An outcome of one kind, and features that reflect it."""

    def __init__(self, n: int, seed: int, kind: Kind, censored: float, heavy: bool) -> None:
        super().__init__(n, seed)
        self.kind, self.censored, self.heavy = kind, censored, heavy

    def draw(self, effect: Floats | float = 0.0) -> Floats:
        """A class, 0 or 1, or the latent value that a quantity or a time of death follows from."""
        if self.kind == "classification":
            return (effect + self.rng.logistic(size=self.n) > 0).astype(float)
        return 0.5 + (effect / NOISE + self.rng.normal(size=self.n)) / 2

    def reflecting(self, latent: Floats, shift: float = SHIFT, width: int = WIDTH) -> Floats:
        """Noise of which four features move with the outcome."""
        values = self.noise(width)
        values[:, :4] += shift * (latent[:, None] - 0.5)
        return values

    def sites(self, count: int) -> tuple[Ints, Floats]:
        """Each sample's site, and an outcome that differs much between them."""
        site = self.labels([1] * count)
        return site, self.draw(np.linspace(-1.4, 1.4, count)[site])

    def settings(
        self, latent: Floats, a: Any, b: Any, dropout: Floats | float = 0.0, **columns: Any
    ) -> Settings:
        """`dropout` hastens a sample's censoring. `columns` go into the sample table."""
        modalities, z = {"a": a, "b": b}, 2 * latent - 1
        if self.kind == "classification":
            return self.study(modalities, y=latent.astype(int), **columns)
        if self.kind == "regression":
            return self.study(modalities, y=np.exp(z) if self.heavy else z, **columns)
        death, lost = np.exp(-z), self.rng.exponential(size=self.n) * np.exp(-dropout)
        lost *= np.quantile(death / lost, 1 - self.censored)
        times = {"time": np.minimum(death, lost), "event": (death <= lost).astype(int)}
        target = {"name": "y", "time": "time", "event": "event"}
        return self.study(modalities, **times, **columns) | {"target": target}


def no_signal(s: Outcomes) -> Settings:
    return s.settings(s.draw(), s.noise(WIDTH), s.noise(WIDTH))


def beside(s: Outcomes, shift: float = 0.0, width: int = WIDTH) -> Settings:
    y = s.draw()
    return s.settings(y, s.reflecting(y), s.reflecting(y, shift, width))


def noise_beside_mixed_signal(s: Outcomes) -> Settings:
    y, a = s.draw(), s.noise(6)
    a[:, 0] += 0.9 * y
    a[:, 1] *= 2.2**y
    return s.settings(y, a, s.noise(WIDTH))


def derived(s: Outcomes, function: Callable[[Floats], Floats], width: int = WIDTH) -> Settings:
    """`b` is computed from `a`."""
    y = s.draw()
    a = s.reflecting(y, 1.5 * SHIFT, width)
    return s.settings(y, a, function(a))


def noisy_copy(s: Outcomes) -> Settings:
    return derived(s, lambda a: a + 0.5 * s.noise(WIDTH))


def subset(s: Outcomes) -> Settings:
    """The few features that matter, out of many: far easier to learn from than the whole."""
    return derived(s, lambda a: a[:, :8], width=300)


def projection(s: Outcomes) -> Settings:
    return derived(s, lambda a: a @ s.rng.normal(size=(WIDTH, 200)))


def curve_of(s: Outcomes, function: Callable[[Floats], Floats]) -> Settings:
    """The outcome follows a curve of `a`, which a linear model finds only in `b`."""
    a = s.noise(10)
    b = function(a)
    b = (b - b.mean(axis=0)) / b.std(axis=0)
    return s.settings(s.draw(0.6 * (a[:, :2] + b[:, :2]).sum(axis=1)), a, b)


def squares(s: Outcomes) -> Settings:
    return curve_of(s, np.square)


def products(s: Outcomes) -> Settings:
    return curve_of(s, lambda a: a * np.roll(a, 1, axis=1))


def _at_sites(s: Outcomes, y: Floats, site: Ints, b: Floats) -> Settings:
    return s.settings(y, s.reflecting(y), b, site=[f"site {i}" for i in site])


def site_shifts_means(s: Outcomes) -> Settings:
    site, y = s.sites(3)
    b = s.noise(WIDTH) + s.rng.normal(size=(3, WIDTH))[site]
    return _at_sites(s, y, site, b) | {"confounds": ["site"]}


def site_changes_variances(s: Outcomes) -> Settings:
    site, y = s.sites(3)
    b = s.noise(WIDTH) * np.array([0.5, 1, 2])[site, None]
    return _at_sites(s, y, site, b) | {"confounds": ["site"]}


def leave_one_site_out(s: Outcomes) -> Settings:
    site, y = s.sites(5)
    b = s.noise(WIDTH) + s.rng.normal(size=(5, WIDTH))[site]
    return _at_sites(s, y, site, b) | {"protocol": {"fold_column": "site"}}


def trees_recover_age(s: Outcomes) -> Settings:
    """Residuals of discrete features, such as genotypes, give a numeric confound away to trees."""
    age = s.rng.normal(size=s.n)
    y = s.draw(1.5 * age)
    b = (s.noise(WIDTH) + 0.7 * age[:, None] > 0).astype(float)
    return s.settings(y, s.reflecting(y), b, age=age) | {"confounds": ["age"]}


def curved_confound(s: Outcomes) -> Settings:
    age = s.rng.normal(size=s.n)
    y = s.draw(1.2 * (age**2 - 1))
    b = s.noise(WIDTH) + 0.3 * age[:, None] ** 2
    return s.settings(y, s.reflecting(y), b, age=age) | {"confounds": ["age"]}


def repeated_samples(s: Outcomes) -> Settings:
    """Four samples of each subject."""
    subject = np.arange(s.n) // 4
    y = s.draw()[subject]
    a, b = s.noise(WIDTH)[subject], s.noise(WIDTH)[subject]
    a[:, :4] += SHIFT * y[:, None]
    a, b = a + 0.3 * s.noise(WIDTH), b + 0.3 * s.noise(WIDTH)
    return s.settings(y, a, b, subject=subject) | {"groups": "subject"}


def informative_missingness(s: Outcomes) -> Settings:
    y = s.draw()
    b = s.table(s.noise(WIDTH), keep=s.rng.random(s.n) < np.where(y > 0.5, 0.9, 0.4))
    return s.settings(y, s.reflecting(y), b)


def many_patterns(s: Outcomes) -> Settings:
    """Five modalities of noise, each missing more often at one end of the outcome."""
    y = s.draw()
    kept = s.rng.random((5, s.n)) < np.where(y > 0.5, 0.8, 0.55)
    b, *more = (s.table(s.noise(4), keep=keep) for keep in kept)
    settings = s.settings(y, s.reflecting(y), b)
    settings["modalities"] |= {f"c{k}": table for k, table in enumerate(more)}
    return settings


def censoring_follows_b(s: Outcomes) -> Settings:
    y, b = s.draw(), s.noise(WIDTH)
    return s.settings(y, s.reflecting(y), b, dropout=1.5 * b[:, 0])


def a_class_lacks_a_modality(s: Outcomes) -> Settings:
    """With ordered classes, knowing that one is ruled out helps to tell the middle one."""
    y, a = s.labels((1, 2, 1)), s.noise(WIDTH)
    a[:, 0] += 1.2 * y
    return s.study({"a": a, "b": s.table(s.noise(WIDTH), keep=s.rng.random(s.n) < y / 2)}, y=y)


def classes_of(s: Outcomes, shares: Sequence[float]) -> Settings:
    y = s.labels(shares)
    return s.study({"a": s.planted(y, WIDTH, 4, SHIFT), "b": s.noise(WIDTH)}, y=y)


def two_equal(s: Outcomes) -> Settings:
    return beside(s, SHIFT)


LINEAR: list[Any] = ["ridge"]
CURVED = [*LINEAR, {"name": "kernel_ridge", "params": {"gamma": 1.0, "penalty": 0.5}}]
TREES = [{"name": "lightgbm", "params": {"leaves": 4, "learning_rate": 0.25, "rounds": 25}}]

CLASSES: tuple[Kind, ...] = ("classification",)
QUANTITY: tuple[Kind, ...] = ("regression",)
SURVIVAL: tuple[Kind, ...] = ("survival",)
EVERY = CLASSES + QUANTITY + SURVIVAL


@dataclass(frozen=True)
class Scenario:
    make: Callable[[Outcomes], Settings]
    kinds: tuple[Kind, ...] = EVERY
    sizes: tuple[int, ...] = (100,)
    settings: Settings = field(default_factory=dict)
    """Beside `ridge` as the one learner."""
    adds: Literal["nothing", "ease", "information"] = "nothing"
    """With `ease`, `b` holds no information that `a` lacks, but holds it in a form that is easier
    to learn. Fusion may then truly predict better, while the information test must stay silent."""
    censored: float = 0.3
    heavy: bool = False
    """Whether a quantity is log-normal."""


BOTH = (100, 400)
SCENARIOS = {
    "no signal": Scenario(no_signal),
    "wide noise beside signal": Scenario(lambda s: beside(s, width=300)),
    "noise beside mixed signal": Scenario(
        noise_beside_mixed_signal, sizes=(400,), settings={"learners": CURVED}
    ),
    "noisy copy": Scenario(noisy_copy),
    "subset": Scenario(subset, adds="ease"),
    "projection": Scenario(projection),
    "squares": Scenario(squares, adds="ease"),
    "products": Scenario(products, adds="ease"),
    "site shifts means": Scenario(site_shifts_means, CLASSES),
    "site changes variances": Scenario(
        site_changes_variances, CLASSES, (400,), {"learners": TREES}
    ),
    "trees recover age": Scenario(trees_recover_age, sizes=(400,), settings={"learners": TREES}),
    "risk U-shaped in age": Scenario(curved_confound),
    "leave one site out": Scenario(leave_one_site_out),
    "repeated samples": Scenario(repeated_samples),
    "informative missingness": Scenario(informative_missingness, sizes=(400,)),
    "six modalities, many patterns": Scenario(many_patterns, sizes=(200,)),
    "three classes, one lacking a modality": Scenario(a_class_lacks_a_modality, CLASSES, (400,)),
    "10% prevalence": Scenario(lambda s: classes_of(s, (0.9, 0.1)), CLASSES),
    "five classes": Scenario(lambda s: classes_of(s, (1,) * 5), CLASSES),
    "two repeats": Scenario(no_signal, CLASSES, settings={"protocol": {"repeats": 2}}),
    "default learners": Scenario(noise_beside_mixed_signal, settings={"learners": None}),
    "heavy tails": Scenario(beside, QUANTITY, heavy=True),
    "80% censoring": Scenario(beside, SURVIVAL, censored=0.8),
    "censoring follows a feature": Scenario(censoring_follows_b, SURVIVAL, (400,), censored=0.5),
    "two modalities of AUROC 0.75": Scenario(two_equal, sizes=BOTH, adds="information"),
    "AUROC 0.75 beside 0.69": Scenario(lambda s: beside(s, 0.35), CLASSES, adds="information"),
    "two of 0.75, heavy tails": Scenario(
        two_equal, QUANTITY, (400,), adds="information", heavy=True
    ),
    "two of 0.75, 80% censoring": Scenario(
        two_equal, SURVIVAL, (400,), adds="information", censored=0.8
    ),
}
