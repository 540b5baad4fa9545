"""Does combining modalities predict better than the best one alone?

Names load on first use, so that importing the package costs neither torch nor MLflow.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fusebench.core.batch import Batch as Batch
    from fusebench.core.batch import Output as Output
    from fusebench.core.batch import Shape as Shape
    from fusebench.core.inputs import Inputs as Inputs
    from fusebench.core.integrator import Integrator as Integrator
    from fusebench.core.integrator import LateFusion as LateFusion
    from fusebench.core.learner import Learner as Learner
    from fusebench.core.neural import Neural as Neural
    from fusebench.core.pooling import Pool as Pool
    from fusebench.core.response import Response as Response
    from fusebench.core.tunable import ALL_KINDS as ALL_KINDS
    from fusebench.core.tunable import Range as Range
    from fusebench.errors import InputError as InputError
    from fusebench.model.saved import load_model as load_model
    from fusebench.pipeline.study import run_study as run_study
    from fusebench.pipeline.suite import run_studies as run_studies
    from fusebench.pipeline.validation import validate_model as validate_model

__version__ = "0.2.0"

_HOMES = {
    "core.inputs": ["Inputs"],
    "core.integrator": ["Integrator", "LateFusion"],
    "core.learner": ["Learner"],
    "core.batch": ["Batch", "Output", "Shape"],
    "core.neural": ["Neural"],
    "core.pooling": ["Pool"],
    "core.response": ["Response"],
    "core.tunable": ["ALL_KINDS", "Range"],
    "errors": ["InputError"],
    "model.saved": ["load_model"],
    "pipeline.suite": ["run_studies"],
    "pipeline.validation": ["validate_model"],
    "pipeline.study": ["run_study"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    if name in ("stats", "testing", "simulate"):
        return import_module(f"fusebench.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fusebench.{home}"), name)
    raise AttributeError(f"module 'fusebench' has no attribute {name!r}")
