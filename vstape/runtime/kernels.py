"""How pixel kernels are compiled.

Numba notices a change only in a kernel's own file. An install replaces every file, but after editing a kernel that
another file calls, delete the `__pycache__` folders.
"""

from collections.abc import Callable
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {"fastmath": {"reassoc", "contract", "arcp", "nsz"}, "error_model": "numpy"}


def kernel[F: Callable](function: F) -> F:
    """Released from the GIL so that frames run in parallel, and cached so that only the first run compiles.

    Where the package's folder is read-only, numba uses the user's cache folder.
    """
    return numba.njit(nogil=True, cache=True, **_OPTIONS)(function)


def inlined[F: Callable](function: F) -> F:
    """For a step of a kernel's inner loop, where a call would cost more than the work."""
    return numba.njit(forceinline=True, cache=True, **_OPTIONS)(function)
