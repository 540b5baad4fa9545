"""Settle `device: auto` before the tasks get their keys: a GPU's fits differ from a CPU's."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeVar

from fusebench.core.tunable import Tunable
from fusebench.run.methods import Methods

T = TypeVar("T", bound=Tunable)


def with_devices(methods: Methods, usable: Callable[[str], str]) -> Methods:
    """The methods, each with `cpu` or `cuda` for its `device`, if it has that setting.

    `usable` asks the workers. It is not called unless some method could use a GPU.
    """
    usable = cache(usable)

    def placed(own: dict[str, T]) -> dict[str, T]:
        asked = {name: getattr(method, "device", None) for name, method in own.items()}
        return own | {
            name: own[name].having(device=usable(device))
            for name, device in asked.items()
            if isinstance(device, str) and device in ("auto", "cuda")
        }

    learners = {modality: placed(own) for modality, own in methods.learners.items()}
    return replace(methods, integrators=placed(methods.integrators), learners=learners)
