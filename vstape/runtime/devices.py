"""Choosing where networks run, and in what precision."""

import copy
import re
import threading
from contextlib import AbstractContextManager, nullcontext

import torch
from torch import nn

from vstape.errors import TapeError

CPU = torch.device("cpu")
PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
RUN = 64
"""Consecutive frames that go to one GPU, so that their windows share its cached work."""

_metal = threading.Lock()


def _device(name: str) -> torch.device:
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    if match := re.fullmatch(r"cuda(?::(\d+))?", name):
        number, count = int(match[1] or 0), torch.cuda.device_count()
        if number < count:
            return torch.device("cuda", number)
        remedy = f"use cuda:0 to cuda:{count - 1}" if count else 'install a CUDA build of torch, or use "cpu"'
        raise TapeError(f"device is {name!r}, but torch sees {count} CUDA GPUs; {remedy}")
    raise TapeError(f'device {name!r} is not available; use "auto", "cpu", "cuda", "cuda:N" or, on a Mac, "mps"')


def choose_devices(names: str) -> list[torch.device]:
    """The devices in a comma-separated list, or the best one for "auto"."""
    if names == "auto":
        names = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    devices = list(dict.fromkeys(_device(name.strip()) for name in str(names).lower().split(",")))
    if len({device.type for device in devices}) > 1:
        raise TapeError(f"device {names!r} mixes kinds, whose results differ slightly; list only CUDA GPUs")
    return devices


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The named precision, or for "auto" the smallest that the hardware computes natively."""
    if precision in PRECISIONS:
        return PRECISIONS[precision]
    if precision != "auto":
        raise TapeError(f"precision is {precision!r}; use auto, {', '.join(PRECISIONS)}")
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    if device.type == "mps":
        return torch.float16
    # oneDNN also accepts bfloat16 on processors where it can only emulate it, slowly.
    native = torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def training_dtype(device: torch.device) -> torch.dtype:
    # Float16 would need its loss scaled.
    return torch.bfloat16 if choose_dtype("auto", device) == torch.bfloat16 else torch.float32


def device_for(devices: list[torch.device], number: int) -> torch.device:
    return devices[number // RUN % len(devices)]


def turn_on(device: torch.device) -> AbstractContextManager:
    """Hold this while using a device. Two threads on MPS can abort the process."""
    return _metal if device.type == "mps" else nullcontext()


def placed[M: nn.Module](network: M, device: torch.device, dtype: torch.dtype) -> M:
    """A copy that is ready to run."""
    return copy.deepcopy(network).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
