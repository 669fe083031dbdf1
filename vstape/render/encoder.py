"""Encoding a clip, with its field order, aspect ratio, colour tags and bit depth."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
import vapoursynth as vs

from vstape.errors import TapeError
from vstape.render.formats import format_name
from vstape.render.presets import PRESETS

FIELD_ORDERS = {0: 1, 1: 5, 2: 4}
"""FFmpeg's field order for each value of _FieldBased. Its "bt" and "tb" stand for fields that are interleaved."""
COLOURS = {"colorspace": "_Matrix", "color_primaries": "_Primaries", "color_trc": "_Transfer"}
UNSPECIFIED = 2


def pixel_aspect(tags: dict[str, Any]) -> Fraction | None:
    return Fraction(tags["_SARNum"], tags["_SARDen"]) if tags.get("_SARNum") and tags.get("_SARDen") else None


def describe(context: Any, tags: dict[str, Any]) -> None:
    """Put frame properties into a codec context."""
    context.field_order = FIELD_ORDERS[tags.get("_FieldBased", 0)]
    if aspect := pixel_aspect(tags):
        context.sample_aspect_ratio = aspect
    for attribute, key in COLOURS.items():
        setattr(context, attribute, int(tags.get(key, UNSPECIFIED)))
    context.color_range = int(tags.get("_Range", -1)) + 1
    context.chroma_sample_location = int(tags.get("_ChromaLocation", -1)) + 1


def _options(codec: str, order: int, crf: float | None) -> dict[str, str]:
    options = PRESETS[codec].options | ({} if crf is None else {"crf": str(crf)})
    if order and codec == "prores":
        options["flags"] = "+ildct"
    if order and codec == "x264":
        options["flags"] = "+ildct+ilme"
        # It takes up the frames' own order only once its lookahead is full.
        options["x264-params"] += ":bff=1" if order == 1 else ":tff=1"
    return options


def _to_av(frame: vs.VideoFrame, name: str) -> av.VideoFrame:
    result = av.VideoFrame(frame.width, frame.height, name)
    for plane, index in zip(result.planes, (1, 2, 0) if name.startswith("gbr") else range(3), strict=False):
        pixels = np.asarray(frame[index])
        np.frombuffer(plane, pixels.dtype).reshape(plane.height, -1)[:, : plane.width] = pixels
    return result


def encode(
    clip: vs.VideoNode,
    path: Path,
    codec: str,
    tags: dict[str, Any],
    tick: Callable[[], object],
    frames: Iterable[vs.VideoFrame] | None = None,
    crf: float | None = None,
) -> None:
    """Write a `storable` clip, or some `frames` of it, to a Matroska file described by the frame properties `tags`."""
    if not clip.fps:
        raise TapeError("the clip has no constant frame rate; set one with AssumeFPS")
    name, order = format_name(clip.format), tags.get("_FieldBased", 0)
    with av.open(path.absolute(), "w", "matroska") as container:
        stream: Any = container.add_stream(PRESETS[codec].encoder, clip.fps, _options(codec, order, crf))
        context = stream.cctx
        context.width, context.height, context.thread_type = clip.width, clip.height, "AUTO"
        context.pix_fmt = "bgr0" if (codec, name) == ("ffv1", "gbrp") else name
        describe(context, tags)

        # Encoders read the field order from each frame, and only a filter can set it there.
        graph = av.filter.Graph()
        entrance = graph.add(
            "buffer", video_size=f"{clip.width}x{clip.height}", pix_fmt=name, time_base=str(1 / clip.fps)
        )
        aspect = pixel_aspect(tags) or Fraction(0)
        graph.link_nodes(
            entrance,
            graph.add("setfield", ("prog", "bff", "tff")[order]),
            graph.add("setsar", sar=str(aspect), max=str(max(aspect.as_integer_ratio()))),
            graph.add("buffersink"),
        ).configure()
        for number, frame in enumerate(clip.frames(close=True) if frames is None else frames):
            picture = _to_av(frame, name)
            picture.pts = number
            graph.vpush(picture)
            picture = graph.vpull()
            for attribute in (*COLOURS, "color_range"):
                setattr(picture, attribute, getattr(context, attribute))
            container.mux(stream.encode(picture))
            tick()
        container.mux(stream.drain())
