"""Weights files: safetensors, with the network's kind, its config and a format version in the metadata."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from vstape.errors import TapeError
from vstape.files import replacing
from vstape.runtime.blank import Uninitialised

VERSION = 2
PACKAGED = Path(__file__).with_name("packaged")
WIDEST = 256
DEEPEST = {"shallow": 24, "deep": 24}
"""Limits on a config's numbers, so that a bad file cannot exhaust memory."""
JSON_START = 8
"""Where a safetensors file's header begins."""


class Network(nn.Module):
    """A network that weights files can hold."""

    kind: ClassVar[str]
    Config: ClassVar[type]

    def __init__(self, config: Any) -> None:
        super().__init__()
        self.config = config

    @classmethod
    def migrate(cls, version: int, config: dict[str, int], tensors: dict[str, Tensor]) -> None:
        """Bring a file's contents up to today's format, in place."""


def save(network: Network, path: Path) -> None:
    header = {"version": VERSION, "kind": network.kind, "config": asdict(network.config)}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in network.state_dict().items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(tensors, {"vstape": json.dumps(header)}))


def _filled[N: Network](made: type[N], config: dict[str, Any], tensors: dict[str, Tensor]) -> N:
    if not all(0 <= size <= DEEPEST.get(name, WIDEST) for name, size in config.items()):
        raise ValueError(f"its config, {config}, is out of range")
    with Uninitialised():
        network = made(made.Config(**config))
    wanted = network.state_dict()
    for name in sorted(wanted.keys() | tensors.keys()):
        found, shape = (tuple(group[name].shape) if name in group else "absent" for group in (tensors, wanted))
        if found != shape:
            raise ValueError(f"tensor {name} is {found} and should be {shape}")
        # Torch would wake its threads for each, which is slow when the cores are busy.
        if not np.isfinite(tensors[name].float().numpy(force=True)).all():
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


def _contents(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    with path.open("rb") as start:
        if start.read(JSON_START + 1)[JSON_START:] != b"{":
            # The only pickle that we read is the paper's own checkpoint.
            return {"version": VERSION, "kind": "paper", "config": {"published": True}}, _unpickled(path)
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {}).get("vstape", "null"))
        if header is None:
            raise ValueError("it was not written by vstape")
        if header["version"] > VERSION:
            raise TapeError(f"{path} is in weights format {header['version']}; upgrade vstape to read it")
        return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def load[N: Network](model: str | Path, *kinds: type[N]) -> N:
    """The network, of one of `kinds`, in a file or packaged under a name. No code in the file is run."""
    packaged = model in {path.stem for path in PACKAGED.iterdir()}
    path = PACKAGED / f"{model}.safetensors" if packaged else Path(model).expanduser()
    if not path.is_file():
        raise TapeError(f'there is no weights file at {path}; use "lite", "paper" or the path of a file')
    try:
        header, tensors = _contents(path)
        for made in kinds:
            if made.kind == header["kind"]:
                made.migrate(header["version"], header["config"], tensors)
                return _filled(made, header["config"], tensors)
    except TapeError:
        raise
    except Exception as error:
        raise TapeError(f"{path} is not a usable weights file ({error}); copy or download it again") from error
    raise TapeError(f"{model} holds a {header['kind']} network, which is for another job; choose another file")
