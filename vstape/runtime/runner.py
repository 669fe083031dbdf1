"""Running a network on a device, from arrays to an array."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from vstape.errors import TapeError
from vstape.runtime.devices import device_for, placed, turn_on

type Run = Callable[..., NDArray]


class Runner:
    """A network's copy on each device. The network converts its inputs to its own precision."""

    def __init__(self, network: nn.Module, devices: list[torch.device], dtype: torch.dtype) -> None:
        self._devices = devices
        self._copies = {device: placed(network, device, dtype) for device in devices}

    def __call__(self, number: int, *inputs: NDArray) -> NDArray:
        """Run on the device that serves frame `number`."""
        device = device_for(self._devices, number)
        with turn_on(device), torch.inference_mode():
            output = self._copies[device](*(torch.from_numpy(array).to(device) for array in inputs))
            result = output.float().numpy(force=True)
        if not np.isfinite(result.sum()):
            raise TapeError(f'the network overflowed at frame {number}; use precision="float32"')
        return result
