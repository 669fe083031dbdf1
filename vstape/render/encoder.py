"""Encoding a clip, with its field order, aspect ratio, colour tags and bit depth."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import vapoursynth as vs

from vstape.errors import TapeError
from vstape.render.presets import PRESETS

SAMPLINGS = {(0, 0): "444", (1, 0): "422", (1, 1): "420", (2, 0): "411", (2, 2): "410", (0, 1): "440"}
FIELD_ORDERS = {0: 1, 1: 3, 2: 2}
"""FFmpeg's field order for each value of _FieldBased."""


def _name(form: vs.VideoFormat) -> str:
    depth = f"{form.bits_per_sample}le" if form.bits_per_sample > 8 else ""
    if form.color_family == vs.YUV:
        return f"yuv{SAMPLINGS.get((form.subsampling_w, form.subsampling_h))}p{depth}"
    return ("gbrp" if form.color_family == vs.RGB else "gray") + depth


def storable(clip: vs.VideoNode, codec: str) -> vs.VideoNode:
    """The clip in the nearest format that a codec takes, which is its own where possible."""
    form, taken = clip.format, {form.name for form in av.Codec(PRESETS[codec].encoder, "w").video_formats or ()}
    taken |= {"gbrp"} if "bgr0" in taken else set()
    bits = min(form.bits_per_sample, 16)
    shapes = [(form.color_family, form.subsampling_w, form.subsampling_h), (vs.YUV, min(form.subsampling_w, 1), 0)]
    candidates = (
        vs.core.query_video_format(family, vs.INTEGER, depth, across, down)
        for family, across, down in shapes
        for depth in sorted(range(8, 17), key=lambda depth: (depth < bits, abs(depth - bits)))
    )
    target = next(candidate for candidate in candidates if _name(candidate) in taken)
    if target.id == form.id:
        return clip
    matrix = "709" if clip.height > 576 else "170m"
    return clip.resize.Spline36(
        format=target.id, matrix_s=matrix if form.color_family == vs.RGB != target.color_family else None
    )


def pixel_aspect(tags: dict[str, Any]) -> Fraction | None:
    return Fraction(tags["_SARNum"], tags["_SARDen"]) if tags.get("_SARNum") and tags.get("_SARDen") else None


def _to_av(frame: vs.VideoFrame, name: str) -> av.VideoFrame:
    result = av.VideoFrame(frame.width, frame.height, name)
    for plane, index in zip(result.planes, (1, 2, 0) if name.startswith("gbr") else range(3), strict=False):
        pixels = np.asarray(frame[index])
        np.frombuffer(plane, pixels.dtype).reshape(plane.height, -1)[:, : plane.width] = pixels
    return result


def encode(clip: vs.VideoNode, path: Path, codec: str, tags: dict[str, Any], tick: Callable[[], object]) -> None:
    """Write a `storable` clip to a Matroska file, described by the frame properties `tags`."""
    if not clip.fps:
        raise TapeError("the clip has no constant frame rate; set one with AssumeFPS")
    preset, name, order = PRESETS[codec], _name(clip.format), tags.get("_FieldBased", 0)
    with av.open(path.absolute(), "w", "matroska") as container:
        stream: Any = container.add_stream(
            preset.encoder,
            clip.fps,
            preset.options | ({"flags": preset.interlaced} if order and preset.interlaced else {}),
        )
        context = stream.codec_context
        context.width, context.height = clip.width, clip.height
        context.pix_fmt = "bgr0" if (codec, name) == ("ffv1", "gbrp") else name
        context.field_order, context.thread_type = FIELD_ORDERS[order], "AUTO"
        if aspect := pixel_aspect(tags):
            context.sample_aspect_ratio = aspect
        colours = {"colorspace": "_Matrix", "color_primaries": "_Primaries", "color_trc": "_Transfer"}
        for attribute, key in colours.items():
            setattr(context, attribute, int(tags.get(key, 2)))
        context.color_range = int(tags.get("_Range", -1)) + 1
        context.chroma_sample_location = int(tags.get("_ChromaLocation", -1)) + 1

        # Encoders read the field order from each frame, and only a filter can set it there.
        graph = av.filter.Graph()
        entrance = graph.add(
            "buffer", video_size=f"{clip.width}x{clip.height}", pix_fmt=name, time_base=str(1 / clip.fps)
        )
        graph.link_nodes(
            entrance, graph.add("setfield", ("prog", "bff", "tff")[order]), graph.add("buffersink")
        ).configure()
        for number, frame in enumerate(clip.frames(close=True)):
            picture = _to_av(frame, name)
            picture.pts = number
            graph.vpush(picture)
            picture = graph.vpull()
            for attribute in (*colours, "color_range"):
                setattr(picture, attribute, getattr(context, attribute))
            container.mux(stream.encode(picture))
            tick()
        container.mux(stream.encode(None))
