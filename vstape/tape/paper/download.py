"""Fetching the authors' checkpoint."""

import logging
from collections.abc import Callable
from pathlib import Path

from vstape.errors import TapeError
from vstape.files import cache_folder
from vstape.tape.download import download

URL = "https://github.com/miccunifi/TAPE/releases/download/weights/checkpoint.pth"
NOTICE = (
    "vstape: downloading the TAPE checkpoint by Agnolucci, Galteri, Bertini and Del Bimbo. "
    "Its licence is CC BY-NC 4.0, which forbids commercial use."
)


def checkpoint(check: Callable[[Path], object]) -> Path:
    """The checkpoint's path. If it has to be downloaded, it takes that name only once `check` has accepted it."""
    path = cache_folder() / "models" / "checkpoint.pth"
    if not path.exists():
        logging.getLogger("vstape").warning(NOTICE)
        try:
            download(URL, path, check)
        except (OSError, TapeError) as error:
            reason = "what arrived is not the checkpoint" if isinstance(error, TapeError) else error
            raise TapeError(f"could not download the paper's weights ({reason}); save {URL} as {path}") from error
    return path
