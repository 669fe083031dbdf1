"""Choosing where networks run, and in what precision."""

import copy
import logging
import re
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch
from torch import nn

from vstape.errors import TapeError, one_line
from vstape.runtime import webgpu

CPU = torch.device("cpu")
WEBGPU = torch.device("meta")
"""Torch only traces the networks that ONNX Runtime runs, so this name is free to stand for its device."""
PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
RUN = 64
"""Consecutive frames that go to one GPU, so that their windows share its cached work."""

_metal = threading.Lock()
_log = logging.getLogger("vstape")


@cache
def _fault(device: torch.device) -> str | None:
    """Why a GPU fails a trial run. Torch reports cards that are too old for its build as available."""
    try:
        if device == WEBGPU:
            webgpu.try_out()
        else:
            ones = torch.ones(1, 1, 3, 3, device=device)
            torch.conv2d(ones, ones).item()
    except TapeError as error:
        return str(error)
    except Exception as error:
        return f"its trial run failed ({one_line(error)}); install a build of torch for this card"
    return None


def _device(name: str) -> torch.device:
    if name == "gpu":
        return WEBGPU
    if name == "cpu" or (name == "mps" and torch.backends.mps.is_available()):
        return torch.device(name)
    if match := re.fullmatch(r"cuda(?::(\d+))?", name):
        number, count = int(match[1] or 0), torch.cuda.device_count()
        if number < count:
            return torch.device("cuda", number)
        remedy = f"use cuda:0 to cuda:{count - 1}" if count else 'install a CUDA build of torch, or use "gpu" or "cpu"'
        raise TapeError(f"device is {name!r}, but torch sees {count} CUDA GPUs; {remedy}")
    raise TapeError(f'device {name!r} is not available; use "auto", "cpu", "gpu", "cuda", "cuda:N" or, on a Mac, "mps"')


def _obstacle(name: str) -> str | None:
    """Why "auto" passes over a kind of GPU."""
    try:
        present = webgpu.is_hardware() if name == "gpu" else torch.get_device_module(name).is_available()
    except Exception as error:
        return one_line(error)
    return _fault(_device(name)) if present else "none found"


@cache
def _best(exports: bool) -> str:
    reasons, taken = [], "cpu"
    for name in ["mps" if sys.platform == "darwin" else "cuda", *["gpu"] * exports]:
        if not (obstacle := _obstacle(name)):
            taken = name
            break
        reasons.append(f"{name}: {obstacle}")
    _log.warning('using device="%s" (%s)', taken, ", ".join(reasons) or "its trial run worked")
    return taken


def choose_devices(names: str, exports: bool = True) -> list[torch.device]:
    """The devices in a comma-separated list, or the best one for "auto".

    Args:
        exports: Whether the job can do without torch, as WebGPU needs.
    """
    words = [word.strip() for word in str(_best(exports) if names == "auto" else names).lower().split(",")]
    devices = list(dict.fromkeys(map(_device, words)))
    if len({device.type for device in devices}) > 1:
        raise TapeError(f"device {names!r} mixes kinds, whose results differ slightly; list only CUDA GPUs")
    if WEBGPU in devices and not exports:
        raise TapeError('device "gpu" runs only the packaged kinds of network, and cannot train; use "cuda" or "cpu"')
    for device in devices:
        if device != CPU and (fault := _fault(device)):
            raise TapeError(f"device {names!r} cannot be used: {fault}")
    return devices


def choose_dtype(precision: str, device: torch.device, has_kernels: bool = False) -> torch.dtype:
    """The named precision, or for "auto" the smallest that the hardware is known to compute natively.

    Args:
        has_kernels: Whether the network is made of `layers`, whose kernels for a CPU are in float32.
    """
    if device == WEBGPU and precision in ("auto", "bfloat16"):
        if precision == "auto":
            return torch.float32
        raise TapeError('device "gpu" has no bfloat16; use float32 or float16')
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
    return torch.bfloat16 if native and not has_kernels else torch.float32


def training_dtype(device: torch.device) -> torch.dtype:
    # Float16 would need its loss scaled.
    return torch.bfloat16 if choose_dtype("auto", device) == torch.bfloat16 else torch.float32


def device_for(devices: list[torch.device], number: int) -> torch.device:
    return devices[number // RUN % len(devices)]


def turn_on(device: torch.device) -> AbstractContextManager:
    """Hold this while using a device. Two threads on MPS can abort the process."""
    return _metal if device.type == "mps" else nullcontext()


def placed[M: nn.Module](network: M, device: torch.device, dtype: torch.dtype) -> M:
    """A copy on a device."""
    return copy.deepcopy(network).to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
