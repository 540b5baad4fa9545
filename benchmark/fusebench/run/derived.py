"""What is worked out from a study's fits, kept so that running it again need not repeat that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from fusebench.plugins.catalogue import steps_up
from fusebench.run.fingerprint import digest, engine, versions
from fusebench.run.plan import Problem
from fusebench.run.schedule import Schedule
from fusebench.run.store import Store
from fusebench.study.file import study_yaml
from fusebench.study.schema import Study

T = TypeVar("T")


@dataclass(frozen=True)
class Derived:
    """Values by name, which hold until a fit, a setting, a label or any of the code changes."""

    store: Store | None
    key: str

    @classmethod
    def of(cls, study: Study, schedule: Schedule) -> Derived:
        """Once the `schedule` has run."""
        code = engine(), versions(), steps_up()
        unfitted = [_unfitted(problem) for problem in schedule.plan.problems]
        return cls(schedule.store, digest(*code, study_yaml(study), schedule.digest(), unfitted))

    def get(self, name: str) -> Any:
        return self.store.get(digest(self.key, name)) if self.store else None

    def put(self, name: str, value: Any) -> None:
        if self.store:
            self.store.put(digest(self.key, name), value)

    def once(self, name: str, compute: Callable[[], T]) -> T:
        value: T | None = self.get(name)
        if value is None:
            self.put(name, value := compute())
        return value


def _unfitted(problem: Problem) -> str:
    """What the results show of a problem, though no fit depends on it."""
    return digest(
        *vars(problem.target).values(),
        problem.fold_names,
        problem.recipes,
        *problem.subgroups.values(),
    )
