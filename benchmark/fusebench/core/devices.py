"""Where a network trains. Ask in the process that will do the work."""

import warnings
from functools import cache
from typing import Literal

from fusebench.errors import InputError

DEVICES = ("auto", "cpu", "cuda")


def usable_device(asked: str) -> Literal["cpu", "cuda"]:
    """`auto` is the GPU if PyTorch can compute on it, and else the CPU."""
    if asked == "cpu":
        return "cpu"
    if (fault := _gpu_fault()) is None:
        return "cuda"
    if asked == "cuda":
        raise InputError(f"`device: cuda` was asked for, but {fault}. Use auto or cpu.")
    return "cpu"


@cache
def _gpu_fault() -> str | None:
    """A GPU can be visible, and yet too old or too new for the kernels that PyTorch came with."""
    import torch

    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            return "PyTorch sees no GPU"
        try:
            ones = torch.ones(2, 2, device="cuda")
            (ones @ ones).sum().item()
        except (RuntimeError, AssertionError) as error:
            return f"this build of PyTorch cannot use the GPU ({str(error).splitlines()[0]})"
    return None
