"""Fitted objects as JSON and plain arrays. Reading them runs no code from the file.

Objects of fusebench and of its plugins, and torch modules, are stored attribute by attribute. Any
other, such as a scikit-learn estimator, goes through skops. Skops and torch take seconds to import,
so each is imported only for a model that needs it.

Arrays and long texts are stored once for each content, however many objects hold them.
"""

from __future__ import annotations

import json
import pickle
from collections import OrderedDict
from collections.abc import Callable, Collection
from functools import reduce
from hashlib import sha256
from importlib import import_module
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from fusebench.core.tunable import Tunable
from fusebench.errors import InputError, some
from fusebench.model import tensors
from fusebench.plugins.catalogue import available

Node = Any
"""A JSON scalar, or a dict whose one key says what its value stands for."""
Arrays = dict[str, Any]

OWN = ("fusebench.core", "fusebench.outcomes", "fusebench.model.profile")
"""The modules and packages whose objects a saved model is made of."""
TREE, ARRAYS = "objects.json", "arrays.npz"
SEQUENCES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
MAPPINGS = {"dict": dict, "ordered": OrderedDict}
_TAGS: dict[Any, str] = {kind: tag for tag, kind in (SEQUENCES | MAPPINGS).items()}
LONG = 1000
"""JSON of more characters than this is kept among the arrays."""


def write(folder: Path, value: Any) -> None:
    """Raises `InputError`, naming the attribute, for anything that could not be read back."""
    writer = _Writer()
    (folder / TREE).write_text(json.dumps(writer.encode(value, "the model")))
    np.savez(folder / ARRAYS, **writer.arrays, allow_pickle=False)


def read(
    folder: Path,
    trust: Collection[str] = (),
    migrate: Callable[[Node, Arrays], Node] | None = None,
) -> Any:
    """`trust` names modules to trust beside fusebench's and those of the installed plugins.

    `migrate` rewrites the tree before anything is imported or built.
    """
    with np.load(folder / ARRAYS, allow_pickle=False) as file:
        arrays = dict(file)
    tree = json.loads((folder / TREE).read_text())
    if migrate:
        tree = migrate(tree, arrays)
    return _Reader(arrays, trust).decode(tree)


def _within(name: str, modules: Collection[str]) -> bool:
    return name.startswith(tuple(f"{module}." for module in modules))


class _Writer:
    def __init__(self) -> None:
        self.arrays: Arrays = {}
        self.modules = set(OWN)
        """Those whose objects are stored by attribute. A method adds its own."""
        self.open: set[int] = set()
        """The objects that are being written, each inside the last."""

    def encode(self, item: Any, where: str) -> Node:
        """`where` names the attribute that holds `item`, for a message."""
        kind = type(item)
        if isinstance(item, np.generic):
            return self.encode(item.item(), where)
        if item is None or kind in (bool, int, float):
            return item
        if kind is str:
            return self._text(item)
        if isinstance(item, PurePath):
            return {"path": str(item)}
        if isinstance(item, np.ndarray):
            return self._array(item, where)
        if kind in MAPPINGS.values():
            pairs = [[self.encode(part, where) for part in pair] for pair in item.items()]
            return {_TAGS[kind]: pairs}
        if kind in SEQUENCES.values():
            return {_TAGS[kind]: [self.encode(part, where) for part in item]}
        if (parts := tensors.taken_apart(item)) is not None:
            return {"torch": self.encode(parts, where)}
        if isinstance(item, Tunable):
            self.modules.add(kind.__module__)
            return self._object(item, where)
        if tensors.is_module(item) or _within(f"{kind.__module__}.", self.modules):
            return self._object(item, where)
        return self._foreign(item, where)

    def _store(self, array: Any) -> str:
        digest = sha256(f"{array.dtype}{array.shape}".encode())
        digest.update(array.tobytes())
        self.arrays.setdefault(name := digest.hexdigest()[:24], array)
        return name

    def _text(self, value: str | list[str]) -> Node:
        text = json.dumps(value)
        if isinstance(value, str) and len(text) <= LONG:
            return value
        return {"json": self._store(np.frombuffer(text.encode(), np.uint8))}

    def _array(self, array: Any, where: str) -> Node:
        if array.dtype != object:
            return {"array": self._store(array)}
        cells = array.tolist()
        if array.ndim == 1 and set(map(type, cells)) == {str}:
            return {"texts": self._text(cells)}
        return {"texts": self.encode(cells, where)}

    def _object(self, item: Any, where: str) -> Node:
        kind = type(item)
        if "<locals>" in kind.__qualname__:
            raise _unsavable(where, item, "Define that class at the top level of its module.")
        if id(item) in self.open:
            raise _unsavable(where, item, "It refers back to an object that holds it. Drop that.")
        self.open.add(id(item))
        if isinstance(item, Tunable):  # its author knows its attributes, and not what holds it
            where = kind.__name__
        state = tuple(item) if isinstance(item, tuple) else item.__getstate__() or {}
        if type(state) is dict:
            pairs = [[key, self.encode(part, f"{where}.{key}")] for key, part in state.items()]
            node = {"dict": pairs}
        else:
            node = self.encode(state, where)
        self.open.remove(id(item))
        return {"object": [kind.__module__, kind.__qualname__, node]}

    def _foreign(self, item: Any, where: str) -> Node:
        import skops.io

        try:
            # Skops writes memory addresses into its files, so equal objects are told by a pickle.
            name = sha256(pickle.dumps(item)).hexdigest()[:24]
            if name not in self.arrays:
                data = skops.io.dumps(item)
                skops.io.loads(data, trusted=skops.io.get_untrusted_types(data=data))
                self.arrays[name] = np.frombuffer(data, np.uint8)
        except Exception as error:
            remedy = (
                "Keep arrays, tensors, torch modules, scikit-learn estimators or plain values "
                f"there, or leave it out in `__getstate__`. ({type(error).__name__}: {error})"
            )
            raise _unsavable(where, item, remedy) from error
        return {"skops": name}


def _unsavable(where: str, item: Any, remedy: str) -> InputError:
    kind = type(item)
    return InputError(
        f"`{where}` holds a {kind.__module__}.{kind.__qualname__}, which cannot be saved. {remedy}"
    )


class _Reader:
    def __init__(self, arrays: Arrays, trust: Collection[str]) -> None:
        self.arrays = arrays
        plugins = [*available("integrator").values(), *available("learner").values()]
        self.modules = [*OWN, *(target.partition(":")[0] for target in plugins), *trust]
        self.shared: dict[str, Any] = {}
        """The engine's objects, which never change, by their JSON. Equal ones become one, so that
        models which share a base model compute its votes once."""

    def decode(self, node: Node) -> Any:
        if not isinstance(node, dict):
            return node
        [(tag, body)] = node.items()
        if tag in SEQUENCES:
            return SEQUENCES[tag](map(self.decode, body))
        if tag in MAPPINGS:
            return MAPPINGS[tag]((self.decode(key), self.decode(part)) for key, part in body)
        match tag:
            case "array":
                return self.arrays[body]
            case "json":
                return json.loads(self.arrays[body].tobytes())
            case "texts":
                return np.array(self.decode(body), dtype=object)
            case "path":
                return Path(body)
            case "torch":
                return tensors.put_together(*self.decode(body))
            case "skops":
                return self._foreign(self.arrays[body].tobytes())
        if not _within(f"{body[0]}.", OWN):
            return self._object(*body)
        if (key := json.dumps(body)) not in self.shared:
            self.shared[key] = self._object(*body)
        return self.shared[key]

    def _check(self, names: list[str], *also: str) -> None:
        if foreign := [name for name in names if not _within(name, [*self.modules, *also])]:
            raise InputError(
                f"The model holds {some(foreign)}, of no installed plugin. Install the plugin or, "
                "if you know that code, name its module with --trust (`trust=` in Python)."
            )

    def _foreign(self, data: bytes) -> Any:
        import skops.io

        types = skops.io.get_untrusted_types(data=data)
        self._check([name for name in types if name != "numpy.dtype"], "sklearn")
        return skops.io.loads(data, trusted=types)

    def _object(self, module: str, name: str, node: Node) -> Any:
        self._check([f"{module}.{name}"], tensors.LAYERS)
        kind: Any = reduce(getattr, name.split("."), import_module(module))
        if not isinstance(kind, type) or (kind.__module__, kind.__qualname__) != (module, name):
            raise InputError(f"The model names {module}.{name}, which is no class of that module.")
        state = self.decode(node)
        if issubclass(kind, tuple):
            return tuple.__new__(kind, state)
        item: Any = object.__new__(kind)
        if hasattr(item, "__setstate__"):
            item.__setstate__(state)
        else:
            vars(item).update(state)
        return item
