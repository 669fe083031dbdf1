"""Torch networks as ONNX graphs, which are cached by their weights and by the code that made them."""

import logging
import threading
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import torch
from cachetools import LRUCache
from numpy.typing import NDArray
from torch import nn
from xxhash import xxh3_128

from vstape.files import cache_folder, digest, replacing
from vstape.runtime import webgpu

PACKAGE = Path(__file__).parents[1]
SESSIONS = 40
"""One is made for each shape of input."""

_exporting = threading.Lock()


def _path(network: nn.Module, shapes: list[tuple]) -> Path:
    made_by = digest(sorted(PACKAGE.rglob("*.py"))), torch.__version__, version("onnxscript"), repr(network), shapes
    hashed = xxh3_128(repr(made_by).encode())
    for tensor in network.state_dict().values():
        hashed.update(tensor.reshape(-1).view(torch.uint8).numpy())
    return cache_folder() / "graphs" / f"{type(network).__name__}-{hashed.hexdigest()}.onnx"


class Exported:
    """A network on WebGPU. If it has a `last_axis_multiple`, one graph serves inputs of any such length."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        self._network, self._dtype = network, dtype
        self._multiple: int = getattr(network, "last_axis_multiple", 0)
        self._sessions: LRUCache[tuple, webgpu.Session] = LRUCache(SESSIONS)
        self._graphs: dict[tuple, Path | bytes] = {}

    def _export(self, inputs: Sequence[NDArray]) -> bytes:
        logging.getLogger("torch.onnx").setLevel(logging.ERROR)
        free = [{inputs[0].ndim - 1: self._multiple * torch.export.Dim("length", min=2)}] if self._multiple else None
        with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                self._network, tuple(map(torch.tensor, inputs)), dynamic_shapes=free, verbose=False
            )
        assert program
        return program.model_proto.SerializeToString()

    def _graph(self, inputs: Sequence[NDArray], shapes: list[tuple]) -> Path | bytes:
        if not (path := _path(self._network, shapes)).exists():
            graph = self._export(inputs)
            try:
                with replacing(path) as scratch:
                    scratch.write_bytes(graph)
            except OSError:
                return graph
        return path

    def __call__(self, *arrays: NDArray) -> NDArray:
        # WebGPU has no type for bytes.
        inputs = [torch.from_numpy(array).to(self._dtype).contiguous().numpy() for array in arrays]
        shapes = tuple(array.shape for array in inputs)
        with _exporting:
            if shapes not in self._sessions:
                fixed = tuple(shape[:-1] for shape in shapes) if self._multiple else shapes
                if fixed not in self._graphs:
                    self._graphs[fixed] = self._graph(inputs, list(fixed))
                sizes = {f"{self._multiple}*length": shapes[0][-1]} if self._multiple else {}
                self._sessions[shapes] = webgpu.Session(self._graphs[fixed], sizes)
            session = self._sessions[shapes]
        return session(*inputs)
