"""The Restore filter: checks its arguments, and applies what a network proposes."""

from pathlib import Path

import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.errors import TapeError
from vstape.filters.analyze import read_verdict
from vstape.filters.restore.backend import Backend, Settings
from vstape.filters.restore.lite import LiteBackend
from vstape.filters.restore.paper import PaperBackend
from vstape.filters.vs.checks import LARGEST, check_clip, check_mask, check_range
from vstape.filters.vs.frames import Frame, read_mask
from vstape.filters.vs.requests import Plan, Request, on_demand, shifted
from vstape.runtime.devices import choose_devices, choose_dtype
from vstape.tape import models
from vstape.tape.analysis.verdicts import MOST_REFERENCES
from vstape.tape.paper.model import SwinUNet
from vstape.video.pixel_format import Space
from vstape.video.tiles import SMALLEST_TILE

SHOW_GAIN = 4


def _shown(picture: Frame, change: NDArray, space: Space) -> vs.VideoFrame:
    """The change, amplified, on mid grey."""
    grey = np.array([0.5, 0, 0] if space == "yuv" else [0.5, 0.5, 0.5], np.float32)[:, None, None]
    return picture.replaced(grey + (change * SHOW_GAIN).clip(-0.5, 0.5), space)


def _captioned(clip: vs.VideoNode, analysis: vs.VideoNode, references: int) -> vs.VideoNode:
    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        verdict = read_verdict(hints[0], n, clip.num_frames)
        used = " ".join(map(str, verdict.references[:references])) or "none"
        return clip.text.Text(
            f"{n}: {'clean' if verdict.clean else 'damaged'}\nscore {verdict.score:.3f}\nreferences {used}"
        )

    return on_demand(clip, plan, [analysis], [clip])


def restored(
    clip: vs.VideoNode,
    analysis: vs.VideoNode,
    model: str | Path,
    references: int | None,
    strength: float,
    mask: vs.VideoNode | None,
    keep_clean: bool,
    show: bool,
    stride: int,
    tile: int,
    device: str,
    precision: str,
) -> vs.VideoNode:
    check_clip(clip)
    check_clip(analysis, "analysis")
    if analysis.num_frames != clip.num_frames:
        raise TapeError(
            f"analysis has {analysis.num_frames} frames and the clip has {clip.num_frames}; "
            "trim and splice before Analyze, not after"
        )
    if mask is not None:
        check_mask(mask, clip)
    if references is not None:
        check_range("references", references, 0, MOST_REFERENCES)
    check_range("strength", strength, 0.0, 1.0)
    if tile:
        check_range("tile", tile, SMALLEST_TILE, LARGEST)
    if stride not in (1, 3, 5):
        raise TapeError(f"stride is {stride!r}; use 1, 3 or 5")
    devices = choose_devices(device)
    dtype, network = choose_dtype(precision, devices[0]), models.load(model)
    settings = Settings(network.references if references is None else references, stride, tile, devices, dtype)
    backend: Backend
    if isinstance(network, SwinUNet):
        backend = PaperBackend(network, clip, settings)
    elif stride == 1:
        backend = LiteBackend(network, clip, analysis, settings)
    else:
        raise TapeError(f"stride is {stride}, but this model restores one frame a window; leave it out")
    offsets = range(-backend.reach, backend.reach + 1)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        verdicts = {
            n + offset: read_verdict(hint, n + offset, clip.num_frames)
            for offset, hint in zip(offsets, hints, strict=True)
            if 0 <= n + offset < clip.num_frames
        }
        spared = not strength or (keep_clean and verdicts[n].clean)
        if spared and not show:
            return clip
        requests, propose = backend.plan(n, verdicts)
        own: list[Request] = [(clip, n)] if mask is None else [(clip, n), (mask, min(n, mask.num_frames - 1))]

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with backend.throttle.enter():
                picture = Frame(frames[0])
                inside = None if mask is None else read_mask(frames[1])
                change = propose(frames[len(own) :], inside) * (0 if spared else strength)
                if not np.isfinite(change.sum()):
                    raise TapeError(f'the network overflowed at frame {n}; use precision="float32"')
                if show:
                    return _shown(picture, change if inside is None else change * inside, backend.space)
                return picture.plus(change, backend.space, inside)

        return [*own, *requests], work

    result = on_demand(clip, plan, [shifted(analysis, offset) for offset in offsets], [clip, *backend.uses])
    return _captioned(result, analysis, settings.references) if show else result


def trained_references(model: str | Path) -> int:
    """How many references a model uses by default."""
    return models.load(model).references
