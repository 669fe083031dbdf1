"""Weights files: safetensors, with the network's kind, its config and a format version in the metadata."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from vstape.errors import TapeError
from vstape.files import replacing
from vstape.networks.blank import Uninitialised
from vstape.networks.lite.model import Lite, LiteConfig
from vstape.networks.paper import download
from vstape.networks.paper.model import PaperConfig, SwinUNet
from vstape.networks.scratches import ScratchConfig, ScratchNet
from vstape.networks.sprockets import SprocketConfig, SprocketNet

VERSION = 1
PACKAGED = Path(__file__).with_name("packaged")
KINDS: dict[str, tuple[Any, Any]] = {
    "lite": (Lite, LiteConfig),
    "paper": (SwinUNet, PaperConfig),
    "scratches": (ScratchNet, ScratchConfig),
    "sprockets": (SprocketNet, SprocketConfig),
}


def save(network: Any, path: Path) -> None:
    kind = next(name for name, (made, _) in KINDS.items() if isinstance(network, made))
    header = {"version": VERSION, "kind": kind, "config": asdict(network.config)}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"vstape": json.dumps(header)}))


def _filled(kind: str, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
    made, configured = KINDS[kind]
    if not all(0 <= size <= (24 if name in ("shallow", "deep") else 256) for name, size in config.items()):
        raise ValueError(f"its config, {config}, is out of range")
    with Uninitialised():
        network = made(configured(**config))
    wanted = network.state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        found, shape = (tuple(group[name].shape) if name in group else "absent" for group in (tensors, wanted))
        if found != shape:
            raise ValueError(f"tensor {name} is {found} and should be {shape}")
        if not tensors[name].isfinite().all():
            raise ValueError(f"tensor {name} is not finite")
    network.load_state_dict({name: tensor.to(wanted[name].dtype) for name, tensor in tensors.items()}, assign=True)
    return network.eval().requires_grad_(False)


def _unpickled(path: Path) -> dict[str, Tensor]:
    try:
        tensors = torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        # Torch's own message advises loading the file unsafely.
        raise ValueError("it is cut short, or holds something other than tensors") from error
    if not isinstance(tensors, dict) or not all(isinstance(tensor, Tensor) for tensor in tensors.values()):
        raise ValueError("it holds something other than named tensors")
    return tensors


def read(path: Path) -> Any:
    """The network in a file, which is recognised by its content. No code in the file is run."""
    if not path.is_file():
        raise TapeError(f'there is no weights file at {path}; use "lite", "paper" or the path of a file')
    try:
        with path.open("rb") as start:
            pickled = start.read(9)[8:] != b"{"
        if pickled:
            return _filled("paper", {"published": True}, _unpickled(path))
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("vstape", "null"))
            if header is None:
                raise ValueError("it was not written by vstape")
            if header["version"] > VERSION:
                raise TapeError(f"{path} is in weights format {header['version']}; upgrade vstape to read it")
            return _filled(header["kind"], header["config"], {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except TapeError:
        raise
    except Exception as error:
        raise TapeError(f"{path} is not a usable weights file ({error}); copy or download it again") from error


def load(model: str | Path, *kinds: type) -> Any:
    """The network that a `model` argument names, which must be one of `kinds`."""
    if model == "paper":
        model = download.checkpoint(read)
    network = read(PACKAGED / f"{model}.safetensors" if model in KINDS else Path(model).expanduser())
    if not isinstance(network, kinds):
        raise TapeError(
            f"{model} holds a {type(network).__name__} network, which is for another job; choose another file"
        )
    return network
