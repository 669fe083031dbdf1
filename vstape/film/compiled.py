"""How the film kernels are compiled."""

import numba

# Released from the GIL so that frames run in parallel, and cached so that only the first run compiles.
kernel = numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
