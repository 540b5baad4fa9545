"""Simulated cohorts with known answers, for the `neuro` study, the tests and the measurements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fusebench.arrays import Floats, Ints, Labels, survival_labels


class Simulator:
    """Seeded pieces of a cohort of `n` samples."""

    def __init__(self, n: int, seed: int = 0) -> None:
        self.n, self.rng = n, np.random.default_rng(seed)
        self.ids = pd.Index([f"s{i:0{len(str(n))}d}" for i in range(n)], name="sample_id")

    def labels(self, shares: Sequence[float] = (0.5, 0.5)) -> Ints:
        """Classes 0 to K - 1 in just these shares, in random order."""
        ranks = (self.rng.permutation(self.n) + 0.5) / self.n
        return np.searchsorted(np.cumsum(shares) / np.sum(shares), ranks)

    def noise(self, width: int) -> Floats:
        return self.rng.standard_normal((self.n, width), dtype=np.float32)

    def planted(self, y: Ints, width: int, features: int, shift: float) -> Floats:
        """Unit noise in which each class but the first shifts its own `features` columns."""
        values = self.noise(width)
        for k in range(1, y.max() + 1):
            values[y == k, (k - 1) * features : k * features] += shift
        return values

    def loaded(self, signal: Floats, width: int, features: int, loading: float) -> Floats:
        """Unit noise, in whose first `features` columns is `loading` times `signal`."""
        values = self.noise(width)
        values[:, :features] += loading * signal[:, None]
        return values

    def quantity(self, signal: Floats) -> Floats:
        """`signal` plus unit noise, in units that are far from z-scores."""
        return 10 * (signal + self.rng.normal(size=self.n)) - 40

    def survival(self, log_risk: Floats, censored: float = 0.3) -> Labels:
        """Exponential times under proportional hazards, of which about that share is censored."""
        times = self.rng.exponential(size=self.n) / np.exp(log_risk)
        follow_up = self.rng.exponential(size=self.n)
        follow_up *= np.quantile(times / follow_up, 1 - censored)
        return survival_labels(np.minimum(times, follow_up), times <= follow_up)

    def embedding(self, factors: Floats, width: int, nuisance: int = 12) -> Floats:
        """Noisy, dense mixtures of `factors` and of further ones that bear on nothing."""
        latent = np.column_stack([factors, self.noise(nuisance)])
        return latent @ self.rng.normal(0, 0.25, (latent.shape[1], width)) + self.noise(width)

    def table(
        self, values: Floats, prefix: str = "f", keep: ArrayLike | slice = slice(None)
    ) -> pd.DataFrame:
        """A modality, for the samples in `keep`."""
        width = values.shape[1]
        names = [f"{prefix}{j:0{len(str(width))}d}" for j in range(width)]
        return pd.DataFrame(values, self.ids, names, copy=False).loc[keep]

    def study(self, modalities: dict[str, Any], **columns: ArrayLike) -> dict[str, Any]:
        """Settings for `run_study`. The first of the sample table's `columns` is the target."""
        tables = {
            k: v if isinstance(v, pd.DataFrame) else self.table(v, k) for k, v in modalities.items()
        }
        samples = pd.DataFrame(columns, self.ids)
        return {
            "samples": samples,
            "target": samples.columns[0],
            "modalities": tables,
            "simulated": True,
        }


def neuro(n: int = 800, seed: int = 0) -> dict[str, Any]:
    """Gene and brain embeddings with age, sex and site effects, and a fifth of the scans missing.

    `complementary` rests on one factor that only the genes show and one that only the brain does.
    `redundant` rests on a factor that both show, and `gene_only` on one that the brain does not.
    """
    simulator = Simulator(n, seed)
    rng, (of_genes, of_brain, shared, genes_alone) = simulator.rng, simulator.noise(4).T
    age, sex, site = rng.normal(size=n), simulator.labels(), simulator.labels((0.4, 0.35, 0.25))
    confounds = np.column_stack([age, sex, np.eye(3)[site]])
    genes = simulator.embedding(np.column_stack([of_genes, shared, genes_alone, confounds]), 512)
    brain = simulator.embedding(np.column_stack([of_brain, shared, 2 * confounds]), 512)

    def phenotype(liability: Floats) -> Any:
        return np.where(liability + 0.2 * age + 0.6 * rng.normal(size=n) > 0.2, "case", "control")

    settings = simulator.study(
        {
            "genes": simulator.table(genes, "g"),
            "brain": simulator.table(brain, "b", simulator.labels((0.2, 0.8)) == 1),
        },
        complementary=phenotype((of_genes + of_brain) / np.sqrt(2)),
        redundant=phenotype(shared),
        gene_only=phenotype(genes_alone),
        age=(55 + 8 * age).round(1),
        sex=np.array(["female", "male"])[sex],
        site=np.array(["north", "south", "west"])[site],
    )
    return settings | {
        "target": ["complementary", "redundant", "gene_only"],
        "confounds": ["age", "sex", "site"],
    }
