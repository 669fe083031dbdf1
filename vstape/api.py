"""The filters' signatures and defaults.

The build reads this file to declare `core.tape`, and the command reads it for its options. So it holds only the
filters, and imports what they need when they are called.
"""

from collections.abc import Sequence
from pathlib import Path

from vapoursynth import VideoNode

from vstape.filters.vs.boundary import public


@public
def analyze(
    clip: VideoNode,
    prompts: Sequence[str] | None = None,
    scorer: str = "ViT-B-32",
    clean: Sequence[int] | None = None,
    index: str | Path | None = None,
    device: str = "auto",
) -> VideoNode:
    """Find the clean frames, and set `TapeScore`, `TapeClean` and `TapeReferences` on every frame.

    Args:
        clip: A clip of any constant format.
        prompts: Descriptions of damage, in place of the paper's twelve.
        scorer: An open_clip model, as NAME (with OpenAI's weights), NAME/TAG or NAME/FILE.
        clean: The numbers of the clean frames, in place of the scorer's verdict.
        index: The file that stores the analysis, in place of one in the cache folder.
        device: auto, cpu, gpu, cuda, cuda:N or mps. Several CUDA GPUs are separated by commas.
    """
    from vstape.filters.analyze import ranked
    from vstape.filters.restore.filter import judged

    ranking = ranked(clip, prompts, scorer, clean, index, device)
    return judged(clip, ranking, device) if clean is None else ranking


@public
def restore(
    clip: VideoNode,
    analysis: VideoNode | None = None,
    model: str | Path = "lite",
    references: int | None = None,
    strength: float = 1.0,
    mask: VideoNode | None = None,
    keep_clean: bool = False,
    show: bool = False,
    stride: int = 1,
    tile: int = 0,
    device: str = "auto",
    precision: str = "auto",
    timing: float = 1.0,
    dropouts: float = 1.0,
    chroma: float = 1.0,
    noise: float = 1.0,
) -> VideoNode:
    """Put lines back in their place, fill dropouts, and clean up colour and noise.

    Args:
        clip: A clip of any constant format, not yet deinterlaced, cropped or scaled if possible.
        analysis: A clip from `Analyze`, in place of one with default arguments.
        model: lite, paper or a weights file.
        references: How many clean frames to draw on, from 0 to 8, in place of the number the model was trained with.
        strength: How much of the repair to apply, from 0 to 1. It scales all four stages.
        mask: A GRAY clip. Pixels where it is zero stay as they are.
        keep_clean: Leave the frames that the analysis calls clean as they are.
        show: Show what changed, with the score and the references.
        stride: How many frames the paper's network keeps from each window: 1, 3 or 5.
        tile: The side of the squares that the paper's network works on, to save memory. 0 takes the whole frame.
        device: auto, cpu, gpu, cuda, cuda:N or mps. Several CUDA GPUs are separated by commas.
        precision: auto, float32, float16 or bfloat16.
        timing: How far lines and fields are moved back, from 0 to 1.
        dropouts: How much of the fill replaces lost signal, from 0 to 1.
        chroma: How much of the colour's delay, bands and rainbows is removed, from 0 to 1.
        noise: How much noise is removed, from 0 to 1.
    """
    from vstape.filters.restore.filter import restored
    from vstape.tape.compose import Controls

    controls = Controls(timing, dropouts, chroma, noise)
    return restored(
        clip, analysis, model, references, strength, mask, keep_clean, show, stride, tile, device, precision, controls
    )


@public
def damage_mask(
    clip: VideoNode, analysis: VideoNode | None = None, model: str | Path = "lite", device: str = "auto"
) -> VideoNode:
    """Mark the lost signal that `Restore` would fill, where it lies in the capture.

    Args:
        clip: A clip of any constant format.
        analysis: A clip from `Analyze`, in place of one with default arguments.
        model: lite or a weights file.
        device: auto, cpu, gpu, cuda, cuda:N or mps. Several CUDA GPUs are separated by commas.
    """
    from vstape.filters.restore.filter import marked

    return marked(clip, analysis, model, device)


@public
def scratch_mask(
    clip: VideoNode, sensitivity: float = 0.5, model: str | Path | None = None, device: str = "auto"
) -> VideoNode:
    """Mark line scratches and dirt on film.

    Args:
        clip: Film of any constant format.
        sensitivity: From 0, which marks only the plainest damage, to 1.
        model: A weights file, in place of the packaged detector.
        device: auto, cpu, gpu, cuda, cuda:N or mps. Several CUDA GPUs are separated by commas.
    """
    from vstape.filters.scratch_mask import marked

    return marked(clip, sensitivity, model, device)


@public
def descratch(clip: VideoNode, mask: VideoNode | None = None, temporal: bool = True) -> VideoNode:
    """Fill scratches and dirt on film. Every other pixel stays bit for bit.

    Args:
        clip: Film of any constant format.
        mask: A GRAY clip that is not zero where the film is damaged, in place of `ScratchMask(clip)`.
        temporal: Draw on the frames before and after. Without them this is the single-frame 3D model.
    """
    from vstape.filters.descratch import descratched

    return descratched(clip, scratch_mask(clip) if mask is None else mask, temporal)


@public
def sprocket_mask(clip: VideoNode, model: str | Path | None = None, device: str = "auto") -> VideoNode:
    """Mark the sprocket holes in a film scan, and set `TapeGauge`.

    Args:
        clip: A scan of any constant format, with the film running up or down.
        model: A weights file, in place of the packaged network.
        device: auto, cpu, gpu, cuda, cuda:N or mps. Several CUDA GPUs are separated by commas.
    """
    from vstape.filters.sprocket_mask import marked

    return marked(clip, model, device)


@public
def overscan(
    clip: VideoNode,
    steady: bool = True,
    show: bool = False,
    model: str | Path | None = None,
    device: str = "auto",
    gauge: str | None = None,
    margin: float = 0.0,
    offset: Sequence[float] | None = None,
) -> VideoNode:
    """Crop a scan to the film's own frame, and set `TapeGauge` and `TapeCrop`.

    Args:
        clip: A scan of any constant format, with the film running up or down.
        steady: Register each frame to its holes. Without it the crop is fixed and bit-exact.
        show: Draw the holes and the window on the whole scan instead of cropping.
        model: A weights file, in place of the packaged network.
        device: auto, cpu, gpu, cuda, cuda:N or mps. Several CUDA GPUs are separated by commas.
        gauge: 16mm, 9.5mm, 8mm or super8, in place of the gauge that the holes suggest.
        margin: Grow the window by this share of its size, or shrink it if negative, up to 0.5.
        offset: Move the window right and down by these two shares of its size, up to 0.5 either way.
    """
    from vstape.filters.overscan import cropped

    return cropped(clip, steady, show, model, device, gauge, margin, (0, 0) if offset is None else offset)
