"""vs-tools, imported without its side effect.

Outside a script it gives `__main__` a file that does not exist, and then no process can be spawned.
"""

import sys
from types import ModuleType

_stand_in = ModuleType("__vapoursynth__")
sys.modules.setdefault(_stand_in.__name__, _stand_in)
try:
    import vstools
finally:
    if sys.modules[_stand_in.__name__] is _stand_in:
        del sys.modules[_stand_in.__name__]

__all__ = ["vstools"]
