"""Running a network on a device, from arrays to an array."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from vstape.errors import TapeError, one_line
from vstape.runtime.devices import CPU, WEBGPU, device_for, placed, turn_on
from vstape.runtime.layers.modules import pack

type Run = Callable[..., NDArray]


def ready[M: nn.Module](network: M, device: torch.device = CPU, dtype: torch.dtype = torch.float32) -> M:
    """A copy to run, and not to train."""
    network = placed(network, device, dtype)
    if (device, dtype) == (CPU, torch.float32):
        pack(network)
    return network


def _through_torch(network: nn.Module, device: torch.device, *inputs: NDArray) -> NDArray:
    with turn_on(device), torch.inference_mode():
        return network(*(torch.from_numpy(array).to(device) for array in inputs)).float().numpy(force=True)


def _prepared(network: nn.Module, device: torch.device, dtype: torch.dtype) -> Run:
    if device == WEBGPU:
        from vstape.runtime.export import Exported

        return Exported(copy.deepcopy(network).to(dtype), dtype)
    return partial(_through_torch, ready(network, device, dtype), device)


class Runner:
    """A network's copy on each device. The network converts its inputs to its own precision."""

    def __init__(self, network: nn.Module, devices: list[torch.device], dtype: torch.dtype) -> None:
        self._devices, self._dtype = devices, dtype
        # Some cards overflow in float16, and the work is then done again in float32.
        self._spare = network if dtype == torch.float16 else None
        self._copies = {(device, dtype): _prepared(network, device, dtype) for device in devices}

    def __call__(self, number: int, *inputs: NDArray) -> NDArray:
        """Run on the device that serves frame `number`."""
        device = device_for(self._devices, number)
        for dtype in (self._dtype, torch.float32) if self._spare else (self._dtype,):
            try:
                if self._spare and (device, dtype) not in self._copies:
                    self._copies[device, dtype] = _prepared(self._spare, device, dtype)
                result = self._copies[device, dtype](*inputs).astype(np.float32, copy=False)
            except Exception as error:
                if device.type == "cpu" or isinstance(error, TapeError):
                    raise
                cause = "ran out of memory" if "out of memory" in str(error).lower() else f"failed ({one_line(error)})"
                raise TapeError(f'the GPU {cause}; close other programs that use it, or use device="cpu"') from error
            if np.isfinite(result.sum()):
                return result
        raise TapeError(f"the network overflowed at frame {number}; use other weights")
