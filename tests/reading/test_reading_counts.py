"""Sequencing depth does not pass for biology, in training or in new samples."""

import numpy as np
import pandas as pd
import pytest
from small_cohort import GENES, IDS, N, cycle, load, read_as_new

from fusebench.errors import InputError

RNG = np.random.default_rng(0)


def table(values, prefix="x"):
    return pd.DataFrame(values, IDS).rename(columns=lambda at: f"{prefix}{at:03}")


DEPTH = np.array(cycle(1.8, 1))[:, None]
COUNTS = table(RNG.poisson(DEPTH * RNG.lognormal(4, 1, 60)))
PER_MILLION = 1e6 * COUNTS.div(COUNTS.sum(axis=1), axis=0)


def values(source):
    return load(genes=source)[0].samples.modalities["genes"].read()


READS = RNG.poisson(DEPTH * RNG.lognormal(3, 2, 200) * RNG.gamma(5, 0.2, (N, 200)))
SHARED_OUT = (READS * RNG.uniform(0.8, 1, READS.shape)).round(3)
TPM = 1e6 * SHARED_OUT / SHARED_OUT.sum(axis=1, keepdims=True)
SIGNALS = (100 + RNG.lognormal(5, 1, 150) * RNG.lognormal(0, 0.3, (N, 150))).round()

ARE_COUNTS = {
    "RSEM": table(np.where(np.arange(200) % 7, READS, SHARED_OUT), "ENSG"),
    "Salmon": table(np.where(np.arange(200) % 2, READS, SHARED_OUT), "ABC"),
    "scaled by length": table(SHARED_OUT, "ENST"),
    "scaled by length, with symbols": table(SHARED_OUT * np.where(READS > 100, 100, 1), "ABC"),
    "uneven depth": COUNTS,
    "few features": COUNTS.iloc[:, :8],
    "even depth": table(RNG.poisson(RNG.lognormal(4, 1, 30), (N, 30)), "ENSG"),
    "sparse taxa": table(RNG.negative_binomial(0.1, 0.002, (N, 150))),
    "shallow": table(RNG.poisson(5 * DEPTH, (N, 200))),
}
ARE_NOT = {
    "TPM": table(TPM, "ENSG"),
    "some genes' TPM": table(TPM[:, :100], "ABC"),
    "normalised counts": table(SHARED_OUT / DEPTH, "ENSG"),
    "log counts": table(np.log2(READS + 1), "ENSG"),
    "concentrations": table(DEPTH * RNG.lognormal(3, 2, 40) * RNG.gamma(5, 1, (N, 40)), "IL"),
    "intensities": table(SIGNALS),
    "array signals": table((DEPTH * SIGNALS).round()).add_suffix("_at"),
    "regional volumes": table((DEPTH * SIGNALS).round()).add_suffix("_volume"),
    "genotypes": table(RNG.binomial(2, 0.3, (N, 500))),
    "mutations": table(RNG.poisson(RNG.exponential(0.3, (N, 1)), (N, 500)), "GENE"),
    "copy numbers": table(RNG.choice([1, 2, 3, 40], (N, 500), p=[0.1, 0.7, 0.17, 0.03]), "GENE"),
    "questionnaire": table(RNG.integers(0, 11, (N, 120))),
    "laboratory values": table(RNG.normal(RNG.uniform(60, 200, 30), 15, (N, 30)).round()),
    "clinical": COUNTS.iloc[:, :6].set_axis(["age", "sbp", "dbp", "ldl", "pulse", "x"], axis=1),
    "abbreviated tests": table(RNG.poisson(RNG.uniform(20, 200, 14), (N, 14)), "LAB"),
    "case report form": table(
        np.c_[RNG.integers(0, 2, (N, 80)), RNG.integers(0, 300, (N, 38))], "FIELD"
    ),
    "peak areas": table((DEPTH * RNG.lognormal(13, 1, (N, 300))).round()),
}


@pytest.mark.parametrize("name", ARE_COUNTS)
def test_counts_are_scaled(name):
    np.testing.assert_allclose(values(ARE_COUNTS[name]).sum(axis=1), 1e6, rtol=1e-5)


@pytest.mark.parametrize("name", ARE_NOT)
def test_other_whole_numbers_are_not(name):
    expected = ARE_NOT[name].sort_index(axis=1).astype(np.float32)
    np.testing.assert_array_equal(values(ARE_NOT[name]), expected)


def test_normalise_chooses():
    np.testing.assert_array_equal(values({"path": COUNTS, "normalise": "none"}), COUNTS)
    np.testing.assert_allclose(
        values({"path": COUNTS / 7, "normalise": "total"}), PER_MILLION, 1e-5
    )
    logs = np.log(COUNTS + 1)
    ratios = logs.sub(logs.mean(axis=1), axis=0)
    np.testing.assert_allclose(values({"path": COUNTS + 1, "normalise": "clr"}), ratios, atol=0.01)
    with pytest.raises(InputError, match=r"negative values.*`normalise: none`"):
        values({"path": GENES, "normalise": "total"})


def test_clinical_columns_beside_counts_are_left_alone():
    about = {"age": RNG.integers(30, 80, N), "crp": RNG.random(N).round(2), "arm": cycle(*"abc")}
    found = values(COUNTS.assign(**about))
    np.testing.assert_allclose(found[:, 3:], PER_MILLION, 1e-5)
    np.testing.assert_allclose(found[:, [0, 2]].T, [about["age"], about["crp"]], 1e-6)


def test_a_few_genes_are_scaled_by_the_whole_table():
    chosen = ["x003", "x004"]
    np.testing.assert_allclose(
        values({"path": COUNTS, "columns": chosen}), PER_MILLION[chosen], 1e-5
    )


def test_a_sample_without_reads_lacks_the_modality():
    empty = COUNTS.mul(IDS != "s05", axis=0)
    cohort, _ = load(modalities={"rna": empty, "other": GENES})
    assert np.flatnonzero(~cohort.samples.modalities["rna"].present).tolist() == [5]


@pytest.mark.parametrize("normalise", [None, "clr"])
def test_new_samples_are_scaled_alike_whatever_the_model_uses(normalise):
    cohort, _ = load(genes={"path": COUNTS, "normalise": normalise})
    trained = cohort.samples.modalities["genes"].read()
    deeper = (3 * COUNTS[:1]).assign(novel=10**6, __no_feature=10**6)
    new = read_as_new(cohort, {"genes": deeper}, features=["x001", "x002"])
    np.testing.assert_allclose(new.modalities["genes"].read(), trained[:1, 1:3], 1e-5, 1e-5)
    with pytest.raises(InputError, match=r"lacks 58 features.*give the whole table"):
        read_as_new(cohort, {"genes": COUNTS[["x001", "x002"]]}, features=["x001", "x002"])


def test_a_model_without_a_recipe_gets_counts_as_they_are():
    cohort, _ = load(genes=COUNTS)
    cohort.recipes.clear()
    np.testing.assert_array_equal(
        read_as_new(cohort, {"genes": COUNTS}).modalities["genes"].read(), COUNTS
    )
