"""Bring a stored model of an older format up to date, one format at a time.

A step rewrites the card, and the tree of `archive` before anything is imported or built, so it can
move a class, or add and rename attributes. The engine itself knows the current format alone.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fusebench.model.archive import Arrays, Node
from fusebench.model.card import FORMAT

State = dict[str, Node]


def migrate(card: dict[str, Any], tree: Node, arrays: Arrays) -> Node:
    """The tree in the current format. `card` and `arrays` are brought up to date in place."""
    for version in range(card["format"], FORMAT):
        tree = STEPS[version](card, tree, arrays)
    return tree


def _dict(state: State) -> Node:
    return {"dict": [list(pair) for pair in state.items()]}


def _object(module: str, name: str, state: State) -> Node:
    return {"object": [module, name, _dict(state)]}


def _state(node: Node) -> State:
    return dict(node["object"][2]["dict"])


def _rewritten(node: Node, rewrite: Callable[[str, str, State], Node]) -> Node:
    """With `rewrite(module, name, state)` in place of each object that has attributes."""
    if isinstance(node, list):
        return [_rewritten(part, rewrite) for part in node]
    if not isinstance(node, dict) or "texts" in node:
        return node
    [(tag, body)] = node.items()
    body = _rewritten(body, rewrite)
    if tag == "object" and isinstance(body[2], dict) and "dict" in body[2]:
        return rewrite(body[0], body[1], dict(body[2]["dict"]))
    return {tag: body}


def _from_1(card: dict[str, Any], tree: Node, arrays: Arrays) -> Node:
    """Format 1 knew classes alone, and kept the fitted parts on the integrator itself."""
    card.setdefault("recipes", {})
    card.update(kind="classification", times=[], test_set=False, baselines=[], target_recipe={})
    card["training_samples"] = len(card.pop("training_ids"))
    arrays["thresholds"] = np.array(card["thresholds"])
    width = len(card["classes"])
    outcome = _object("fusebench.outcomes.classification", "Classification", {"width": width})

    def rewrite(module: str, name: str, state: State) -> Node:
        if module == "fusebench.core.pooling":
            state["outcome"] = outcome
        if (module, name) == ("fusebench.core.learner", "Classifier"):
            module, name = "fusebench.core.foreign", "ForeignLearner"
        return _object(module, name, state)

    old = _state(_rewritten(tree, rewrite))
    kept = (
        "preparations",
        "readers",
        "members",
        "rows",
        "calibration",
        "prior",
        "learnt",
        "search",
    )
    state = {"method": old["model_"], "outcome": outcome} | {key: old[f"{key}_"] for key in kept}
    integrator = _object("fusebench.core.fitted", "FittedIntegrator", state)
    thresholds = {"values": {"array": "thresholds"}}
    readout = _object("fusebench.outcomes.classification", "Thresholds", thresholds)
    return _dict(
        {"integrator": integrator, "readout": readout, "profiles": None, "baselines": _dict({})}
    )


STEPS: dict[int, Callable[[dict[str, Any], Node, Arrays], Node]] = {1: _from_1}
"""For each format that is no longer written, the step to the next."""
