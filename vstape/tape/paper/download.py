"""Fetching the authors' checkpoint."""

import logging
import shutil
import sys
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from tqdm import tqdm

from vstape.errors import TapeError
from vstape.files import cache_folder, replacing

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
            with replacing(path) as scratch, urlopen(URL, timeout=30) as response:
                with (
                    scratch.open("wb") as file,
                    tqdm.wrapattr(file, "write", response.length, disable=not sys.stderr) as counted,
                ):
                    shutil.copyfileobj(response, counted)
                check(scratch)
        except (OSError, HTTPException, TapeError) as error:
            reason = "what arrived is not the checkpoint" if isinstance(error, TapeError) else error
            raise TapeError(f"could not download the paper's weights ({reason}); save {URL} as {path}") from error
    return path
