"""Fitted objects as JSON and plain arrays. Reading them runs no code from the file.

Objects of fusebench and of its plugins are stored attribute by attribute. Any other, such as a
scikit-learn estimator, goes through skops, which is imported only then: that takes seconds.
"""

from __future__ import annotations

import json
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from fusebench.core.tunable import Tunable
from fusebench.errors import InputError, some
from fusebench.model.migrations import migrate
from fusebench.plugins.catalogue import available

FORMAT = 2
OWN = ("fusebench.core", "fusebench.outcomes")
"""The packages whose objects a fitted model is made of."""
TREE, ARRAYS = "objects.json", "arrays.npz"
SEQUENCES = {"list": list, "tuple": tuple, "set": set}


def write(folder: Path, value: Any) -> None:
    arrays: dict[str, Any] = {}
    numbers: dict[int, str] = {}

    def store(array: Any) -> str:
        name = numbers.setdefault(id(array), str(len(numbers)))
        arrays[name] = array
        return name

    def encode(item: Any) -> Any:
        kind = type(item)
        if isinstance(item, np.generic):
            return item.item()
        if item is None or kind in (bool, int, float, str):
            return item
        if isinstance(item, np.ndarray):
            return (
                {"texts": encode(item.tolist())} if item.dtype == object else {"array": store(item)}
            )
        if kind in SEQUENCES.values():
            return {kind.__name__: [encode(part) for part in item]}
        if kind is dict:
            return {"dict": [[encode(key), encode(part)] for key, part in item.items()]}
        if isinstance(item, Tunable) or kind.__module__.startswith(tuple(f"{m}." for m in OWN)):
            state = tuple(item) if isinstance(item, tuple) else item.__getstate__()
            return {"object": [kind.__module__, kind.__qualname__, encode(state)]}
        import skops.io

        return {"skops": store(np.frombuffer(skops.io.dumps(item), np.uint8))}

    (folder / TREE).write_text(json.dumps(encode(value)))
    np.savez(folder / ARRAYS, **arrays, allow_pickle=False)


def read(folder: Path, trust: Collection[str] = (), stored: int = FORMAT) -> Any:
    """`trust` names modules to trust beside fusebench's and those of the installed plugins.

    `stored` is the format in which the folder was written.
    """
    plugins = [*available("integrator").values(), *available("learner").values()]
    modules = [*OWN, *(target.partition(":")[0] for target in plugins), *trust]

    def check(names: list[str], *also: str) -> None:
        allowed = tuple(f"{module}." for module in (*modules, *also))
        if foreign := [name for name in names if not name.startswith(allowed)]:
            raise InputError(
                f"The model holds {some(foreign)}, of no installed plugin. Install the plugin or, "
                "if you know that code, name its module with --trust (`trust=` in Python)."
            )

    def decode(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        [(tag, body)] = node.items()
        if tag in SEQUENCES:
            return SEQUENCES[tag](map(decode, body))
        if tag == "dict":
            return {decode(key): decode(part) for key, part in body}
        if tag == "texts":
            return np.array(decode(body), dtype=object)
        if tag == "array":
            return arrays[body]
        if tag == "skops":
            import skops.io

            data = arrays[body].tobytes()
            check(types := skops.io.get_untrusted_types(data=data), "sklearn")
            return skops.io.loads(data, trusted=types)
        module, name, state = body
        check([f"{module}.{name}"] if name.isidentifier() else [name])
        kind = getattr(import_module(module), name)
        if not isinstance(kind, type) or kind.__module__ != module:
            raise InputError(f"The model names {module}.{name}, which is no class of that module.")
        return _revive(kind, decode(state))

    with np.load(folder / ARRAYS, allow_pickle=False) as file:
        arrays = dict(file)
    return decode(migrate(json.loads((folder / TREE).read_text()), arrays, stored))


def _revive(kind: Any, state: Any) -> Any:
    if issubclass(kind, tuple):
        return tuple.__new__(kind, state)
    item = object.__new__(kind)
    if hasattr(item, "__setstate__"):
        item.__setstate__(state)
    else:
        vars(item).update(state)
    return item
