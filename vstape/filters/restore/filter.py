"""The filters that run a tape model: their arguments, and which model serves them."""

from pathlib import Path

import vapoursynth as vs

from vstape.errors import TapeError
from vstape.filters.analyze import ranked, read_verdict
from vstape.filters.restore import lite, paper
from vstape.filters.restore.settings import Settings
from vstape.filters.vs.checks import LARGEST, check_clip, check_mask, check_range
from vstape.filters.vs.requests import Plan, on_demand
from vstape.runtime.devices import choose_devices, choose_dtype
from vstape.tape import models
from vstape.tape.analysis.scorer import DEFAULT_SCORER
from vstape.tape.analysis.verdicts import MOST_REFERENCES
from vstape.tape.compose import Controls
from vstape.tape.lite import Lite
from vstape.video.tiles import SMALLEST_TILE


def _captioned(clip: vs.VideoNode, analysis: vs.VideoNode, references: int) -> vs.VideoNode:
    def plan(n: int, hints: list[vs.VideoFrame]) -> Plan:
        verdict = read_verdict(hints[0], n, clip.num_frames)
        used = " ".join(map(str, verdict.references[:references])) or "none"
        return clip.text.Text(
            f"{n}: {'clean' if verdict.clean else 'damaged'}\nscore {verdict.score:.3f}\nreferences {used}"
        )

    return on_demand(clip, plan, [analysis], [clip])


def judged(clip: vs.VideoNode, ranking: vs.VideoNode, device: str) -> vs.VideoNode:
    """A ranking whose `TapeClean` rests on evidence of damage."""
    network, devices = models.load("lite"), choose_devices(device)
    settings = Settings(network.references, devices, choose_dtype("auto", devices[0], has_kernels=True), False)
    return lite.judged(network, clip, ranking, settings)


def _checked(clip: vs.VideoNode, analysis: vs.VideoNode | None, device: str, verdicts: bool = False) -> vs.VideoNode:
    """The user's analysis, or a default one."""
    check_clip(clip)
    if analysis is None:
        ranking = ranked(clip, None, DEFAULT_SCORER, None, None, device)
        return judged(clip, ranking, device) if verdicts else ranking
    check_clip(analysis, "analysis")
    if analysis.num_frames != clip.num_frames:
        raise TapeError(
            f"analysis has {analysis.num_frames} frames and the clip has {clip.num_frames}; "
            "trim and splice before Analyze, not after"
        )
    return analysis


def restored(
    clip: vs.VideoNode,
    given: vs.VideoNode | None,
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
    controls: Controls,
) -> vs.VideoNode:
    analysis = _checked(clip, given, device, keep_clean or show)
    if mask is not None:
        check_mask(mask, clip)
    if references is not None:
        check_range("references", references, 0, MOST_REFERENCES)
    for name, value in {"strength": strength, **controls._asdict()}.items():
        check_range(name, value, 0.0, 1.0)
    if tile:
        check_range("tile", tile, SMALLEST_TILE, LARGEST)
    if stride not in (1, 3, 5):
        raise TapeError(f"stride is {stride!r}; use 1, 3 or 5")
    network = models.load(model)
    devices = choose_devices(device, exports=isinstance(network, Lite))
    dtype = choose_dtype(precision, devices[0], has_kernels=isinstance(network, Lite))
    count = network.references if references is None else references
    settings = Settings(count, devices, dtype, given is not None, keep_clean, show, stride, tile)
    if isinstance(network, Lite) and stride != 1:
        raise TapeError(f"stride is {stride}, but this model restores one frame a window; leave it out")
    if not isinstance(network, Lite) and len(set(controls)) > 1:
        raise TapeError(
            "the paper's network has no stages; use strength in place of timing, dropouts, chroma and noise"
        )

    controls = Controls(*(float(strength * value) for value in controls))
    if not any(controls) and not show:
        return clip
    if isinstance(network, Lite):
        result = lite.restored(network, clip, analysis, mask, settings, controls)
    else:
        result = paper.restored(network, clip, analysis, mask, settings, controls.timing)
    return _captioned(result, analysis, count) if show else result


def marked(clip: vs.VideoNode, given: vs.VideoNode | None, model: str | Path, device: str) -> vs.VideoNode:
    analysis = _checked(clip, given, device)
    devices = choose_devices(device)
    if model == "paper" or not isinstance(network := models.load(model), Lite):
        raise TapeError('the paper\'s network marks nothing; use model="lite" or weights trained from it')
    dtype = choose_dtype("auto", devices[0], has_kernels=True)
    return lite.marked(network, clip, analysis, Settings(network.references, devices, dtype, given is not None))


def trained_references(model: str | Path) -> int:
    """How many references a model uses by default."""
    return models.load(model).references
