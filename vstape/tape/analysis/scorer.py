"""CLIP, loaded only when something has to be scored."""

import logging
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from cachetools import LRUCache, cached
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.files import digest
from vstape.runtime.blank import Uninitialised
from vstape.runtime.heap import HEAP
from vstape.runtime.runner import Runner
from vstape.tape.analysis import hub
from vstape.tape.analysis.keys import Identity
from vstape.video.colour import Matrix, yuv_to_rgb

# Section 8.1 of the TAPE paper.
PROMPTS = [
    "an image with color artifacts along rows",
    "an image with interlacing artifacts",
    "an image of a noisy photo",
    "an image of a degraded photo",
    "a photo with distortions",
    "an image of a bad photo",
    "a jpeg corrupted image of a photo",
    "a pixelated image of a photo",
    "a blurry image of a photo",
    "a jpeg corrupted photo",
    "a pixelated photo",
    "a blurry photo",
]
DEFAULT_SCORER = "ViT-B-32"
QUICK_GELU = "-quickgelu"
PLAIN = {"ViT-B-32-quickgelu", "ViT-B-16-quickgelu", "ViT-L-14-quickgelu"}

# Under vspipe its account of loading a model would fill the terminal.
logging.getLogger("open_clip").setLevel(logging.WARNING)

_loading = threading.Lock()


class _Loaded(NamedTuple):
    """The picture half of a model."""

    settings: dict[str, Any]
    """How pictures are prepared."""
    run: Runner


_loaded: LRUCache[tuple[Identity, torch.device, torch.dtype], _Loaded] = LRUCache(8)


class _Pictures(torch.nn.Module):
    def __init__(self, visual: torch.nn.Module) -> None:
        super().__init__()
        self.visual = visual

    def forward(self, crops: torch.Tensor) -> torch.Tensor:
        return self.visual(crops.to(next(self.parameters()).dtype))


def _obstacle(config: dict[str, Any]) -> str | None:
    """Why a model with this config cannot score frames."""
    vision, text = config.get("vision_cfg"), config.get("text_cfg", {})
    if not vision:
        return "it does not take pictures"
    if config.keys() & {"multimodal_cfg", "genlip_cfg"}:
        return "it is made for writing captions"
    if "naflex" in repr(vision).lower():
        return "it takes patches and not whole pictures"
    needed = "transformers" if text.get("hf_tokenizer_name") else text.get("tokenizer_type")
    return f"it needs the {needed} package" if needed and not find_spec(needed) else None


class Scorer:
    """An open_clip model, named as NAME, NAME/TAG or NAME/FILE."""

    def __init__(self, name: str, dtype: torch.dtype) -> None:
        self.name, self.dtype = name, dtype
        self.architecture, _, weights = name.partition("/")
        self.weights = weights or "openai"
        file = Path(self.weights) if Path(self.weights).is_file() else None
        # Importing open_clip takes seconds, which a stored index should spare the usual scorers.
        if not self.architecture.endswith(QUICK_GELU) and (self.weights == "openai" or self._tag().get("quick_gelu")):
            self.architecture += QUICK_GELU
        named, status = f"{self.architecture!r}, {self.weights!r}", file and file.stat()
        self._digest = file and digest([file])
        self.identity = Identity(
            f"{self.architecture!r}, {self._digest}" if file else f"{named}, None",
            f"{named}, {status and (status.st_size, status.st_mtime_ns)}",
        )

    def _tag(self) -> dict[str, Any]:
        """What open_clip knows of the weights: nothing, if they are a file."""
        import open_clip

        settings = open_clip.get_pretrained_cfg(self.architecture, self.weights)
        if self.architecture not in open_clip.list_models() or not (settings or Path(self.weights).is_file()):
            raise TapeError(
                f"scorer {self.name!r} is neither an open_clip model nor a file; "
                "use NAME/TAG from open_clip.list_pretrained(), or NAME/FILE"
            )
        if obstacle := _obstacle(open_clip.get_model_config(self.architecture) or {}):
            raise TapeError(f"scorer {self.name!r} cannot be used, since {obstacle}; choose one such as ViT-B-32")
        return settings

    def _create(self, device: torch.device) -> Any:
        """Put the model's picture half in `_loaded`, and return the rest, which is too large to keep."""
        import open_clip

        settings = self._tag()
        path = str(hub.weights(settings["hf_hub"], self.name, self.architecture)) if settings else self.weights
        levels = {key: settings[key] for key in ("mean", "std") if key in settings}
        try:
            with Uninitialised(), torch.inference_mode(False):
                model = open_clip.create_model(self.architecture, path, force_preprocess_cfg=levels)
        except Exception as error:
            raise TapeError(
                f"scorer {self.name!r} cannot be loaded from {path} ({type(error).__name__}); "
                f"check that the file is whole, and holds a {self.architecture}"
            ) from error
        # Hours may have passed, and the new file's features would be stored as the old one's.
        if self._digest and digest([Path(path)]) != self._digest:
            raise TapeError(f"{path} changed during the job; start it again")
        model.eval().requires_grad_(False)
        if self.architecture in PLAIN:
            # Only the class token leaves the last block, so the others can do without its MLP.
            last = model.visual.transformer.resblocks[-1].mlp
            last.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1].contiguous())
        visual, model.visual = model.visual, None
        if (key := self._key(device)) not in _loaded:
            _loaded[key] = _Loaded(visual.preprocess_cfg, Runner(_Pictures(visual).eval(), [device], self.dtype))
        return model

    def _key(self, device: torch.device) -> tuple[Identity, torch.device, torch.dtype]:
        return self.identity, device, self.dtype

    def _model(self, device: torch.device) -> _Loaded:
        with _loading, torch.inference_mode(False):
            if self._key(device) not in _loaded:
                self._create(device)
                HEAP.trim()
            return _loaded[self._key(device)]

    @cached(LRUCache(8), lambda self, prompts, device: (self.identity, *prompts), threading.Lock())
    def embed_prompts(self, prompts: Sequence[str], device: torch.device) -> NDArray:
        """The ensemble's direction: the mean of the prompts' features, as a unit vector."""
        import open_clip

        with _loading, torch.inference_mode(False):
            model = self._create(device)
            features = model.encode_text(open_clip.get_tokenizer(self.architecture)(list(prompts)), normalize=True)
            del model
            HEAP.trim()
        return F.normalize(features.mean(0), dim=0).numpy()

    def crop(self, picture: NDArray, matrix: Matrix, device: torch.device) -> NDArray:
        """The centre square of a YUV picture, as CLIP takes it."""
        settings = self._model(device).settings
        _, height, width = picture.shape
        side = min(height, width)
        square = torch.from_numpy(picture).narrow(1, (height - side) // 2, side).narrow(2, (width - side) // 2, side)
        small = F.interpolate(square[None], settings["size"], mode="bicubic", antialias=True)[0].numpy()
        mean, spread = (np.array(settings[key], np.float32)[:, None, None] for key in ("mean", "std"))
        return (yuv_to_rgb(small, matrix).clip(0, 1) - mean) / spread

    def embed(self, crops: NDArray, device: torch.device) -> NDArray:
        """A unit vector for each crop."""
        return F.normalize(torch.from_numpy(self._model(device).run(0, crops)), dim=1).numpy()
