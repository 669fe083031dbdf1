"""Finding CLIP's weights on this computer, or fetching them from the Hugging Face Hub."""

import hashlib
import os
from http import HTTPStatus
from pathlib import Path
from urllib.error import HTTPError

from cachetools import TTLCache

from vstape.errors import TapeError
from vstape.tape.download import download

NAMES = "open_clip_model.safetensors", "open_clip_pytorch_model.bin"
PINNED = {
    "timm/vit_base_patch32_clip_224.openai": (
        "a6f597a30f7b82c51704746581f9a4e41421e878",
        "e6d1bd7789aa45192b3bf90570a789b478bae1b74ebcce7eddd908e83a2b7c31",
    )
}
"""The revision and SHA-256 of the weights that the thresholds were set with."""

_failures: TTLCache[str, OSError] = TTLCache(8, 60)
"""Every frame that was waiting fails at once, and a previewer may try again later."""

# The hub's client reads this when it is imported. It is asked only for paths here, but open_clip may use it too.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def _check(path: Path, checksum: str | None) -> None:
    with path.open("rb") as file:
        if checksum and hashlib.file_digest(file, "sha256").hexdigest() != checksum:
            raise ConnectionError("what arrived has the wrong checksum")


def _fetch(repository: str, names: tuple[str, ...]) -> Path:
    from huggingface_hub import constants, hf_hub_url, try_to_load_from_cache

    revision, checksum = PINNED.get(repository, ("main", None))
    folder = Path(constants.HF_ASSETS_CACHE, "vstape", repository.replace("/", "--"), revision)
    for name in names:
        for known in (folder / name, try_to_load_from_cache(repository, name, revision=revision)):
            if isinstance(known, str | Path) and Path(known).is_file():
                return Path(known)
    if repository in _failures:
        raise _failures[repository]
    if constants.is_offline_mode():
        raise ConnectionError("HF_HUB_OFFLINE is set")
    for name in names:
        try:
            download(
                hf_hub_url(repository, name, revision=revision), folder / name, lambda path: _check(path, checksum)
            )
            break
        except OSError as error:
            if name == names[-1] or not isinstance(error, HTTPError) or error.code != HTTPStatus.NOT_FOUND:
                _failures[repository] = error
                raise
    return folder / name


def weights(place: str, scorer: str, architecture: str) -> Path:
    """The file that open_clip lists as OWNER/REPOSITORY/ or OWNER/REPOSITORY/FILE."""
    repository, _, name = place.rpartition("/")
    names = (name,) if name else NAMES[:1] if repository in PINNED else NAMES
    try:
        return _fetch(repository, names)
    except OSError as error:
        raise TapeError(
            f"the CLIP model {scorer} is not on this computer and could not be downloaded ({error}); "
            f"fix that and run again, or fetch {names[0]} from https://huggingface.co/{repository} "
            f'and pass scorer="{architecture}/PATH" to Analyze'
        ) from error
