"""The Restore filter: checks its arguments, and applies what a network proposes."""

from pathlib import Path

import vapoursynth as vs
from torch import Tensor

from vstape.analysis.verdicts import MOST_REFERENCES
from vstape.errors import TapeError
from vstape.filters.analysis import read_verdict
from vstape.filters.checks import LARGEST, check_clip, check_mask, check_range
from vstape.filters.graph import Plan, Request, on_demand, shifted
from vstape.filters.lite import LiteRunner
from vstape.filters.paper import PaperRunner
from vstape.filters.pictures import Picture, read_mask
from vstape.filters.runner import Runner, Settings
from vstape.networks import weights
from vstape.networks.devices import choose_devices, choose_dtype
from vstape.networks.lite.model import Lite
from vstape.networks.paper.model import SwinUNet
from vstape.networks.planes import Space
from vstape.networks.tiles import SMALLEST_TILE

SHOW_GAIN = 4


def _shown(picture: Picture, change: Tensor, space: Space) -> vs.VideoFrame:
    """The change, amplified, on mid grey."""
    grey = change.new_tensor([0.5, 0, 0] if space == "yuv" else [0.5, 0.5, 0.5])[:, None, None]
    return picture.replaced(grey + (change * SHOW_GAIN).clamp(-0.5, 0.5), space)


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
    dtype, network = choose_dtype(precision, devices[0]), weights.load(model, Lite, SwinUNet)
    settings = Settings(network.references if references is None else references, stride, tile, devices, dtype)
    runner: Runner
    if isinstance(network, SwinUNet):
        runner = PaperRunner(network, clip, settings)
    elif stride == 1:
        runner = LiteRunner(network, clip, analysis, settings)
    else:
        raise TapeError(f"stride is {stride}, but this model restores one frame a window; leave it out")
    offsets = range(-runner.reach, runner.reach + 1)

    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        verdicts = {
            n + offset: read_verdict(hint, n + offset, clip.num_frames)
            for offset, hint in zip(offsets, hints, strict=True)
            if 0 <= n + offset < clip.num_frames
        }
        spared = not strength or (keep_clean and verdicts[n].clean)
        if spared and not show:
            return clip
        requests, propose = runner.plan(n, verdicts)
        own: list[Request] = [(clip, n)] if mask is None else [(clip, n), (mask, min(n, mask.num_frames - 1))]

        def work(frames: list[vs.VideoFrame]) -> vs.VideoFrame:
            with runner.lanes.enter(n) as where:
                picture = Picture(frames[0], where)
                inside = None if mask is None else read_mask(frames[1], where)
                change = propose(frames[len(own) :], where, inside) * (0 if spared else strength)
                if not change.sum().isfinite():
                    raise TapeError(f'the network overflowed at frame {n}; use precision="float32"')
                if show:
                    return _shown(picture, change if inside is None else change * inside, runner.space)
                return picture.plus(change, runner.space, inside)

        return [*own, *requests], work

    result = on_demand(clip, plan, [shifted(analysis, offset) for offset in offsets], [clip, *runner.uses])
    return _captioned(result, analysis, settings.references) if show else result


def trained_references(model: str | Path) -> int:
    """How many references a model uses by default."""
    return weights.load(model, Lite, SwinUNet).references
