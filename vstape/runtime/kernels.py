"""How pixel kernels are compiled.

Numba notices a change only in a kernel's own file, so a kernel calls no kernel from another file.
"""

import numba

# Released from the GIL so that frames run in parallel, and cached so that only the first run compiles.
# Where the package's folder is read-only, numba uses the user's cache folder.
kernel = numba.njit(nogil=True, cache=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy")
