"""Do what `vapoursynth config` does, also for a conda Python, whose shared library that command cannot find."""

import sys
import sysconfig
from pathlib import Path

from vapoursynth import _utils

if __name__ == "__main__":
    if not _utils._has_implicit_config() and not _utils._find_python_symbol_path():
        library = Path(sysconfig.get_config_var("LIBDIR"), f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0")
        if not library.is_file():
            sys.exit(f"vspipe needs {library}, which this Python lacks; use another Python, or the vstape command")
        _utils._find_python_symbol_path = lambda: str(library)
    _utils.vapoursynth_config()
