"""Weights files: safetensors, with the network's kind, its config and a format version in the metadata."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from vstape.errors import TapeError
from vstape.files import replacing
from vstape.networks.lite.model import Lite, LiteConfig

VERSION = 1
PACKAGED = Path(__file__).with_name("packaged")
KINDS: dict[str, tuple[Any, Any]] = {"lite": (Lite, LiteConfig)}


def save(network: nn.Module, path: Path) -> None:
    kind = next(name for name, (made, _) in KINDS.items() if isinstance(network, made))
    header = {"version": VERSION, "kind": kind, "config": asdict(network.config)}  # type: ignore[arg-type]
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"vstape": json.dumps(header)}))


def _filled(kind: str, config: dict[str, Any], tensors: dict[str, Tensor]) -> Any:
    made, configured = KINDS[kind]
    # Nothing is allocated for a config until the tensors are known to match it.
    with torch.device("meta"):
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


def read(path: Path) -> Any:
    """The network in a file, which is recognised by its content. No code in the file is run."""
    if not path.is_file():
        raise TapeError(f'there is no weights file at {path}; use "lite", "paper" or the path of a file')
    try:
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


def load(model: str | Path) -> Any:
    """The network that a `model` argument names."""
    return read(PACKAGED / "lite.safetensors" if model == "lite" else Path(model))
