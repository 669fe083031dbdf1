"""CUDA streams and graphs imitated on the CPU, so that the GPU's path runs where there is none.

A graph replays the operations that it recorded on the same memory, and refuses those that would wait for the host.
It cannot show that CUDA's libraries allow capture, that streams are ordered rightly, or how fast anything is.
"""

from contextlib import nullcontext
from unittest import mock

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from vstape.networks import host

WAITING = {"item", "_local_scalar_dense", "is_nonzero", "equal", "nonzero", "masked_select", "lift_fresh"}
WAITING |= {"linalg_solve", "linalg_cholesky", "linalg_inv", "_linalg_check_errors"}


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class Graph(TorchDispatchMode):
    def __init__(self, made):
        super().__init__()
        self.steps, self.replays = [], 0
        made.append(self)

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        by_mask = name in ("index", "index_put_") and any(part.dtype == torch.bool for part in _tensors(args[1]))
        if name in WAITING or by_mask:
            raise RuntimeError(f"{name} is not permitted when a stream is capturing")
        results = operation(*args, **kwargs or {})
        read = {tensor.untyped_storage().data_ptr() for tensor in _tensors((args, kwargs))}
        new = [tensor.untyped_storage().data_ptr() not in read for tensor in _tensors(results)]
        if any(new) or operation._schema.is_mutable:
            self.steps.append((operation, args, kwargs or {}, _tensors(results), new))
        return results

    def capture_begin(self, pool, capture_error_mode):
        self.__enter__()

    def capture_end(self):
        self.__exit__(None, None, None)

    def replay(self):
        self.replays += 1
        for operation, args, kwargs, results, new in self.steps:
            for result, value, own in zip(results, _tensors(operation(*args, **kwargs)), new, strict=True):
                if own:
                    result.copy_(value)


def simulate(patch):
    """Make the CPU pass for a GPU. Returns the list that graphs join as they are recorded."""
    made, stream = [], torch.cuda.Stream
    patch.setattr(host, "queued", lambda device: True)
    for name in ("Stream", "current_stream"):
        patch.setattr(torch.cuda, name, lambda *_, **__: mock.NonCallableMock(stream))
    patch.setattr(torch.cuda, "stream", nullcontext)
    patch.setattr(torch.cuda, "graph_pool_handle", object)
    patch.setattr(torch.cuda, "CUDAGraph", lambda: Graph(made))
    return made
