"""Making a network quickly when its weights are about to be loaded."""

from collections.abc import Callable
from typing import Any

from torch.overrides import TorchFunctionMode


class Uninitialised(TorchFunctionMode):
    """Skips the random fill of weights that are about to be overwritten, which is most of the loading time."""

    def __torch_function__(self, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if getattr(func, "__name__", "").endswith(("uniform_", "normal_")):
            tensor = args[0] if args else kwargs["tensor"]
            # A truncated normal draws until its values are in range, which leftover memory may never be.
            tensor.detach().zero_()
            return tensor
        return func(*args, **(kwargs or {}))
