"""The study file: which tables to read, and how to compare the methods."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

DEFAULT_INTEGRATORS = ["averaging", "selection", "stacking", "early_mlp", "multi_encoder"]
DEFAULT_PRIMARY = "stacking"

Names = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, arbitrary_types_allowed=True)


class Method(Section):
    """An integrator or a base learner: a bare name, or one with settings of its own."""

    name: str
    use: str
    """A registered name or `module:Class`. The default is `name`."""
    params: dict[str, Any] = {}
    """Fixed settings: these are not tuned."""
    space: dict[str, Any] = {}
    """Search ranges that replace the method's own: a list of choices, or `{low, high, log}`."""

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        given = {"use": given} if isinstance(given, str) else given
        if not isinstance(given, dict):
            return given
        use = given.get("use", given.get("name"))
        return {"name": str(use).rpartition(":")[2], "use": use} | given


class Source(Section):
    """A table: a file, or a DataFrame in memory."""

    path: Any
    id: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Source) else {"path": given}


class ModalitySource(Source):
    ids: Path | None = None
    samples_in: Literal["rows", "columns"] | None = None
    learners: list[Method] | None = None
    confounds: Names = []


class Protocol(Section):
    folds: int = Field(5, ge=2)
    inner_folds: int = Field(5, ge=2)
    repeats: int = Field(1, ge=1)
    trials: int = Field(20, ge=1)
    seed: int = Field(0, ge=0)
    fold_column: str | None = None
    test_column: str | None = None


class Study(Section):
    name: str = "study"
    description: str = ""
    simulated: bool = False
    """Label the data as simulated wherever the study shows."""
    folder: Path = Path()
    """Where relative paths and plugin modules are looked for: the study file's folder."""
    samples: Source
    target: Names
    positive: str | dict[str, str] | None = None
    classes: list[str] | dict[str, list[str]] | None = None
    modalities: dict[str, ModalitySource]
    id_pattern: str | None = None
    groups: str | None = None
    confounds: Names = []
    learners: list[Method] | None = None
    """Base learners for modalities that name none. The default is the engine's set."""
    integrators: Literal["all"] | list[Method] = [
        Method.model_validate(name) for name in DEFAULT_INTEGRATORS
    ]
    primary: str | None = None
    """The default is `stacking` where the study lists it, else the first integrator."""
    protocol: Protocol = Protocol()
    margin: float = Field(0.02, gt=0, lt=0.5)
    explain: bool = True
    ablations: bool = True
    permutations: int = Field(0, ge=0)
    """Label permutations for the test against chance."""
    coupling: list[tuple[str, str]] = []
    """Pairs of modalities whose coupling is tested by regularised CCA."""
    save: Names = []
    """Integrators to refit and save beside the primary one."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
