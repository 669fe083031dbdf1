"""CUDA graphs. A frame takes thousands of small kernels, which Python cannot launch as fast as a GPU runs them."""

import logging
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

from vstape.errors import one_line


@cache
def _recorder() -> ThreadPoolExecutor:
    """One thread records everything, since cuBLAS keeps a workspace for each thread that calls it."""
    return ThreadPoolExecutor(1)


class Graphs:
    """The graphs of one stream, which nothing else may use during a call. They share their inputs and their memory."""

    def __init__(self, stream: torch.cuda.Stream) -> None:
        self.stream = stream
        self._pool = torch.cuda.graph_pool_handle()
        self._inputs: dict[Hashable, Tensor] = {}
        self._recorded: dict[Hashable, tuple[list[Tensor], torch.cuda.CUDAGraph | None, Any]] = {}

    def _slots(self, tensors: list[Tensor]) -> list[Tensor]:
        """A buffer for each tensor, the same for the n-th of its shape and type in any call."""
        slots: dict[Hashable, Tensor] = {}
        for tensor in tensors:
            names = ((tensor.shape, tensor.dtype, count) for count in range(len(tensors)))
            name = next(name for name in names if name not in slots)
            if name not in self._inputs:
                self._inputs[name] = tensor.new_empty(tensor.shape)
            slots[name] = self._inputs[name].copy_(tensor)
        return list(slots.values())

    @torch.inference_mode()
    def _record(self, function: Callable, arguments: tuple) -> tuple[torch.cuda.CUDAGraph | None, Any]:
        with torch.cuda.stream(self.stream):
            # Libraries make their plans and constants on first use, which a graph cannot hold.
            function(*arguments)
            self.stream.synchronize()
            torch.cuda.empty_cache()
            graph = torch.cuda.CUDAGraph()
            try:
                graph.capture_begin(self._pool, capture_error_mode="thread_local")
                try:
                    return graph, function(*arguments)
                finally:
                    graph.capture_end()
            except torch.OutOfMemoryError:
                raise
            except RuntimeError as error:
                # A user's own CLIP model may wait for the host, and so may another plugin in the same process.
                message = "vstape: %s runs slowly, without a CUDA graph (%s)"
                logging.getLogger(__name__).warning(message, function.__qualname__, one_line(error))
                self._pool = torch.cuda.graph_pool_handle()
                return None, None

    def run(self, function: Callable, arguments: tuple) -> Any:
        leaves, shape = tree_flatten(arguments)
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        key = function, shape, *((leaf.shape, leaf.dtype) if isinstance(leaf, Tensor) else leaf for leaf in leaves)
        if key not in self._recorded:
            slots = self._slots(tensors)
            spare = iter(slots)
            fixed = tree_unflatten([next(spare) if isinstance(leaf, Tensor) else leaf for leaf in leaves], shape)
            self._recorded[key] = slots, *_recorder().submit(self._record, function, fixed).result()
        slots, graph, results = self._recorded[key]
        if graph is None:
            return function(*arguments)
        if all(tensor.dtype == torch.float32 for tensor in tensors):
            # One kernel for a whole window. It is not made for every type that planes and masks have.
            torch._foreach_copy_(slots, tensors)
        else:
            for slot, tensor in zip(slots, tensors, strict=True):
                slot.copy_(tensor)
        graph.replay()
        # The next graph to run may overwrite them.
        return tree_map_only(Tensor, Tensor.clone, results)


active: ContextVar[Graphs | None] = ContextVar("graphs of the current stream", default=None)


def launch[*A, R](function: Callable[[*A], R], *arguments: *A) -> R:
    """Call a function of tensors: as one graph where `active` is set, and otherwise plainly.

    Tensors, also inside lists and tuples, are its data. Any other argument must be hashable, and each new value
    records another graph. The function must be the same object each time, and may not read a tensor's value.
    """
    graphs = active.get()
    return function(*arguments) if graphs is None else graphs.run(function, arguments)
