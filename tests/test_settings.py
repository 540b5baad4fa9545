"""No setting is silently ignored."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from fusebench import InputError, Integrator, Learner, Range
from fusebench_integrators.cooperative import Cooperative
from support import cohort, run


def fitted(model):
    study = cohort()
    return model.set_params(inner_folds=3).fit(study["modalities"], study["samples"].y).fitted_


def tried(results, method):
    return pd.DataFrame(map(json.loads, results.trials.query("method == @method").params))


def test_a_setting_that_is_given_is_not_tuned_even_at_its_default():
    for model in (
        Cooperative(agreement=0.25),
        clone(Cooperative(agreement=0.25)),
        Cooperative().set_params(agreement=0.25),
    ):
        found = fitted(model)
        assert (found.method.agreement, list(found.search.params)) == (0.25, ["penalty"])
    assert set(fitted(clone(Cooperative())).search.params) == {"agreement", "penalty"}


def test_a_range_follows_the_type_of_its_setting_and_is_searched():
    whole_ends = {"low": 0, "high": 1}
    results = run(
        cohort(
            integrators=["stacking", {"name": "cooperative", "space": {"agreement": whole_ends}}],
            learners=[{"name": "lightgbm", "space": {"leaves": {"low": 2, "high": 9}}}],
            protocol={"folds": 2, "inner_folds": 2, "trials": 4},
        )
    )
    assert tried(results, "cooperative").agreement.between(0, 1, inclusive="neither").all()
    leaves = tried(results, "a/lightgbm").leaves
    assert leaves.dtype == int
    assert leaves.nunique() > 1


class RawIntegrator(Integrator):
    reads = "raw"


class RawLearner(Learner):
    reads = "raw"


@pytest.mark.parametrize(
    "methods",
    [{"integrators": "test_settings:RawIntegrator"}, {"learners": "test_settings:RawLearner"}],
)
def test_an_unknown_way_of_reading_is_refused(methods):
    with pytest.raises(InputError, match=r"`reads` of Raw\w+ is 'raw'"):
        run(cohort(**methods))


class Diverging(Cooperative):
    space = {"penalty": Range(0.1, 100.0, log=True)}

    def infer(self, inputs):
        return super().infer(inputs) * (np.nan if self.penalty < 5 else 1)


def test_a_trial_that_gives_nan_costs_only_that_trial():
    search = fitted(Diverging()).search
    assert search.trials[0].loss == np.inf
    assert search.params["penalty"] >= 5


def test_a_modality_named_joint_does_not_replace_the_joint_embedding():
    study = cohort(integrators=["multi_encoder"], explain=True)
    study["modalities"]["joint"] = study["modalities"].pop("a")
    widths = {space: table.shape[1] - 3 for (_, space), table in run(study).embeddings.items()}
    assert widths == {"joint": 8, "joint (modality)": 32, "b": 32}
