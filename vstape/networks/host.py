"""What passes between the host and a device. Work that is queued on a GPU must do without it."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def queued(device: torch.device) -> bool:
    """Whether the device runs behind the host, so that reading a value would stall it."""
    return device.type == "cuda"


def surely(condition: Tensor) -> bool:
    """Whether a shortcut may be taken. On a GPU it never is, so the long way must give the same result."""
    return not queued(condition.device) and bool(condition)


@cache
def constant(values: tuple[float, ...], device: torch.device) -> Tensor:
    """A few numbers, uploaded once. They are kept for ever, because graphs hold their address."""
    with torch.inference_mode(False):
        return torch.tensor(values, dtype=torch.float32, device=device)


def upload(array: NDArray, device: torch.device) -> Tensor:
    """A copy in the array's own type. The host does not wait for a GPU to take it."""
    pinned = device.type == "cuda"
    staged = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), pin_memory=pinned)
    np.copyto(staged.numpy(), array)
    return staged.to(device, non_blocking=pinned)


def download(tensors: Sequence[Tensor]) -> list[NDArray]:
    """Arrays from tensors on one device, with one wait for all of them."""
    device = tensors[0].device
    copies = [tensor.to("cpu", non_blocking=queued(device)) for tensor in tensors]
    if queued(device):
        torch.cuda.current_stream(device).synchronize()
    return [copy.numpy() for copy in copies]
