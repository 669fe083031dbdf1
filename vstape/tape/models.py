"""What Restore's `model` argument names."""

from pathlib import Path
from typing import Any

from vstape.runtime import weights
from vstape.runtime.weights import Network
from vstape.tape.lite import Lite
from vstape.tape.paper import download
from vstape.tape.paper.model import SwinUNet


def load(model: str | Path, *others: type[Network]) -> Any:
    """A tape model, or one of some `others`."""
    kinds = Lite, SwinUNet, *others
    if model == "paper":
        model = download.checkpoint(lambda path: weights.load(path, *kinds))
    return weights.load(model, *kinds)
