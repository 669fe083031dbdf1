"""Writing files so that an interruption never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

_SUFFIXES = "3gp asf avi dif dv flv m2t m2ts m2v m4v mkv mod mov mp4 mpeg mpg mts mxf nut ogv tod ts vob webm wmv y4m"
VIDEOS = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())


def cache_folder() -> Path:
    """Where indexes and downloads are kept."""
    # Imported here so that training runs on a machine that has only torch and the scientific libraries.
    from platformdirs import user_cache_path

    return Path(os.environ.get("VSTAPE_CACHE") or user_cache_path("vstape", appauthor=False)).expanduser()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch name beside `path`, and rename it to `path` if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid4().hex[:12]}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
