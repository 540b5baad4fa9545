"""Torch's values as plain ones, for the archive. Only building one imports torch."""

import sys
from typing import Any

LAYERS = "torch.nn.modules"
"""The package of torch's own modules, which a saved model may hold."""
ACTIVATIONS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "tanh", "sigmoid")
"""The functions that a module may keep as attributes, as a transformer's layer does."""


def is_module(item: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(item, torch.nn.Module)


def taken_apart(item: Any) -> tuple[Any, ...] | None:
    """The arguments of `put_together`, or `None` for anything that it cannot build."""
    torch = sys.modules.get("torch")
    if torch is None:
        return None
    if isinstance(item, torch.Tensor) and item.layout == torch.strided:
        values = item.float() if item.dtype == torch.bfloat16 else item  # which numpy lacks
        kind = "parameter" if isinstance(item, torch.nn.Parameter) else "tensor"
        return kind, (values.numpy(force=True), item.dtype, item.requires_grad)
    if isinstance(item, torch.dtype):
        return "dtype", str(item).removeprefix("torch.")
    if isinstance(item, torch.Size):
        return "size", tuple(item)
    if isinstance(item, torch.device):
        return "device", None
    for name in ACTIVATIONS:
        if item is getattr(torch.nn.functional, name) or item is getattr(torch, name, None):
            return "activation", name
    return None


def put_together(kind: str, body: Any) -> Any:
    """Always on the CPU: the machine that predicts may have no GPU."""
    import torch

    match kind:
        case "tensor":
            return torch.tensor(body[0], dtype=body[1])
        case "parameter":
            return torch.nn.Parameter(torch.tensor(body[0], dtype=body[1]), body[2])
        case "dtype" if isinstance(vars(torch).get(body), torch.dtype):
            return getattr(torch, body)
        case "size":
            return torch.Size(body)
        case "device":
            return torch.device("cpu")
        case "activation" if body in ACTIVATIONS:
            return getattr(torch.nn.functional, body)
    raise ValueError(f"torch has no {kind} {body!r}")
