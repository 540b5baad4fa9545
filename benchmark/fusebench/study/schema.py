"""The study file: which tables to read, and how to compare the methods."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    field_validator,
    model_validator,
)

from fusebench.errors import some, suggest
from fusebench.study.sections import (
    ONE_OR_MORE,
    LongLayout,
    Name,
    Names,
    Section,
    Source,
    TargetSource,
    distinct,
)

DEFAULT_INTEGRATORS = ["averaging", "selection", "stacking", "early_mlp", "multi_encoder"]
DEFAULT_PRIMARY = "stacking"
ALL = "all"
"""Among `integrators`, it stands for every registered one."""
NO_GROUPS = "none"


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


MethodList = Annotated[list[Method], Field(min_length=1), ONE_OR_MORE, AfterValidator(distinct)]


class ModalitySource(Source):
    path: Any = None
    """The default is the sample table, of which `columns` are then taken."""
    ids: Path | None = None
    """A file of sample ids, one a line, for a table that has none."""
    features: Path | None = None
    """A file of feature names, one a line, for a table that has none."""
    columns: Names | None = None
    """The features to take. The default is all."""
    exclude: Names = []
    keep: Names = []
    """Features to take with the rest, though they look like no measurement."""
    join: Literal["id", "position"] | None = None
    """The default is the study's."""
    samples_in: Literal["rows", "columns"] | None = None
    long: LongLayout | None = None
    normalise: Literal["total", "clr", "none"] | None = None
    """The default is `total` for raw counts, and else `none`."""
    learners: MethodList | None = None
    confounds: Names = []

    @model_validator(mode="after")
    def _has_table(self) -> Self:
        if self.path is None and not self.columns:
            raise ValueError("Give a `path`, or the `columns` to take from the sample table.")
        return self


class Protocol(Section):
    folds: int = Field(default=5, ge=2, le=1_000)
    inner_folds: int = Field(default=5, ge=2, le=100)
    repeats: int = Field(default=1, ge=1, le=1_000)
    trials: int = Field(default=20, ge=1, le=10_000)
    seed: int = Field(default=0, ge=0, lt=2**32)
    fold_column: Name | None = None
    test_column: Name | None = None

    @model_validator(mode="after")
    def _one_way_to_split(self) -> Self:
        ways = [key for key in ("fold_column", "test_column") if getattr(self, key)]
        if "folds" in self.model_fields_set:
            ways.append("folds")
        if len(ways) > 1:
            raise ValueError(f"{some(ways)} each say how to split the samples. Keep one.")
        return self


class Study(Section):
    name: Name = "study"
    description: str = ""
    simulated: bool = False
    """Label the data as simulated wherever the study shows."""
    caveats: Annotated[list[str], ONE_OR_MORE] = []
    """What a reader of the scores must know, such as a leak before the data got here."""
    folder: Path = Path()
    """Where relative paths and plugin modules are looked for: the study file's folder."""
    file: Path | None = None
    """The study file's absolute path, where there is one."""
    samples: Source
    target: Annotated[list[TargetSource], ONE_OR_MORE, AfterValidator(distinct)] = Field(
        min_length=1, max_length=100
    )
    positive: Name | dict[Name, Name] | None = None
    classes: Names | dict[Name, Names] | None = None
    modalities: dict[Name, ModalitySource] = Field(min_length=1, max_length=50)
    id_pattern: str | None = Field(default=None, min_length=1, max_length=500)
    join: Literal["id", "position"] = "id"
    groups: Name | None = None
    """A column's name. `groups: none` leaves it None, and sets `independent`."""
    independent: bool = False
    """Whether the rows are declared independent, whatever the other columns suggest."""
    confounds: Names = []
    categorical: Names = []
    """Confounds and features that are categories, though written as numbers."""
    numeric: Names = []
    """Confounds that are quantities, though they take only a few whole values."""
    missing: Names = []
    """More ways in which the files write a missing value."""
    case_sensitive: bool | Names | None = None
    """Whether `Aa` and `aa` differ: everywhere, nowhere, or in the columns listed."""
    learners: MethodList | None = None
    """Base learners for modalities that name none. The default is the engine's set."""
    integrators: Literal["all"] | MethodList = [
        Method.model_validate(name) for name in DEFAULT_INTEGRATORS
    ]
    primary: str | None = None
    """The default is `stacking` where the study lists it, else the first integrator."""
    protocol: Protocol = Protocol()
    margin: float = Field(default=0.02, gt=0, lt=0.5)
    """In units of the headline score: AUROC, R² or Harrell's C."""
    reference: Names = []
    """Modalities that are at hand anyway. The verdict is then about what the others add."""
    panel: Annotated[
        list[Annotated[int, Field(ge=1, le=1_000)]],
        ONE_OR_MORE,
        AfterValidator(distinct),
        AfterValidator(sorted),
        Field(max_length=20),
    ] = []
    """Sizes of biomarker panels, in rising order."""
    subgroups: Names = []
    """Columns of the sample table, for each of whose values the scores are given apart."""
    explain: bool = True
    ablations: bool = True
    permutations: int = Field(default=0, ge=0, le=100_000)
    """Label permutations for the test against chance."""
    coupling: list[tuple[str, str]] = []
    """Pairs of modalities whose coupling is tested by regularised CCA."""
    save: Names = []
    """Integrators to refit and save beside the primary one."""
    upload_training_rows: bool = False
    """Whether a model that holds training rows may go to a remote tracking server."""
    device: Literal["auto", "cpu", "cuda"] = "auto"

    @property
    def methods(self) -> list[Method]:
        """Every integrator and base learner that it lists."""
        lists = [self.integrators, self.learners, *(m.learners for m in self.modalities.values())]
        return [method for own in lists if isinstance(own, list) for method in own]

    @property
    def all_confounds(self) -> list[str]:
        """The study's confounds and every modality's, sorted."""
        return sorted({*self.confounds}.union(*(m.confounds for m in self.modalities.values())))

    @property
    def target_columns(self) -> list[str]:
        return [column for target in self.target for column in target.columns]

    @model_validator(mode="before")
    @classmethod
    def _read_groups(cls, given: Any) -> Any:
        """A column that is really called `none` is written as `{column: none}`."""
        groups = given.get("groups") if isinstance(given, dict) else None
        if isinstance(groups, str) and groups.casefold() == NO_GROUPS:
            return given | {"groups": None, "independent": True}
        if isinstance(groups, dict) and list(groups) == ["column"]:
            return given | {"groups": groups["column"]}
        return given

    @field_validator("coupling", mode="before")
    @classmethod
    def _one_pair(cls, given: Any) -> Any:
        is_one = isinstance(given, list | tuple) and given and isinstance(given[0], str)
        return [given] if is_one else given

    @field_validator("id_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"This is not a regular expression: {error}.") from None
        return pattern

    @model_validator(mode="after")
    def _names_refer_to_something(self) -> Self:
        coupled = [name for pair in self.coupling for name in pair]
        _check_known("coupling", coupled, "modalities", self.modalities)
        _check_known("reference", self.reference, "modalities", self.modalities)
        _check_known("numeric", self.numeric, "confounds", self.all_confounds)
        targets = [target.name for target in self.target]
        for key, given in (("positive", self.positive), ("classes", self.classes)):
            if isinstance(given, dict):
                _check_known(key, given, "targets", targets)
        if self.integrators != "all" and all(method.use != ALL for method in self.integrators):
            listed = [method.name for method in self.integrators]
            _check_known("primary", filter(None, [self.primary]), "integrators", listed)
            _check_known("save", self.save, "integrators", listed)
        return self

    @model_validator(mode="after")
    def _roles_do_not_clash(self) -> Self:
        roles: dict[str, list[Any]] = {
            "a confound": self.all_confounds,
            "`groups`": [self.groups],
            "among `subgroups`": self.subgroups,
            "`fold_column`": [self.protocol.fold_column],
            "`test_column`": [self.protocol.test_column],
        }
        targets = {target.casefold() for target in self.target_columns}
        for role, columns in roles.items():
            if both := [name for name in columns if name and name.casefold() in targets]:
                raise ValueError(f"{some(both)} is both a target and {role}. Keep it as one.")
        if both := sorted({*self.categorical} & {*self.numeric}):
            raise ValueError(f"{some(both)} is both `categorical` and `numeric`. Keep it as one.")
        if any(a == b for a, b in self.coupling):
            raise ValueError("`coupling` pairs a modality with itself. Name two different ones.")
        if len(self.reference) == len(self.modalities):
            raise ValueError(
                "`reference` lists every modality, so none is left to add to it. Take one out."
            )
        return self

    @model_validator(mode="after")
    def _class_keys_meet_classes(self) -> Self:
        others = [t.name for t in self.target if t.kind in ("regression", "survival")]
        for key, given in (("positive", self.positive), ("classes", self.classes)):
            if isinstance(given, dict):
                wrong = [name for name in others if name in given]
            else:
                wrong = others if given and len(others) == len(self.target) else []
            if wrong:
                raise ValueError(f"`{key}` is for classes, and {some(wrong)} has none. Remove it.")
        return self


def _check_known(key: str, names: Iterable[str], what: str, known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            remedy = suggest(name, known) if known else "Remove it."
            raise ValueError(
                f"`{key}` names {name!r}, which is not among the study's {what}. {remedy}"
            )
