"""Bringing a clip to a pixel format, range and size that a codec takes."""

from collections import Counter

import av
import vapoursynth as vs

from vstape.filters.survey import sample_numbers
from vstape.filters.vs.frames import LARGEST_SD
from vstape.render.presets import PRESETS

SAMPLINGS = {(0, 0): "444", (1, 0): "422", (1, 1): "420", (2, 0): "411", (2, 2): "410", (0, 1): "440"}
ORIENTATION = "Rotation", "FlipVertical"
DESCRIBING = [
    *("_FieldBased", "_SARNum", "_SARDen", *ORIENTATION),
    *("_Matrix", "_Primaries", "_Transfer", "_Range", "_ChromaLocation"),
]
SAMPLES = 5
TURNS = {90: "Turn90", 180: "Turn180", 270: "Turn270"}


def format_name(form: vs.VideoFormat) -> str:
    """FFmpeg's."""
    depth = f"{form.bits_per_sample}le" if form.bits_per_sample > 8 else ""
    if form.color_family == vs.YUV:
        return f"yuv{SAMPLINGS.get((form.subsampling_w, form.subsampling_h))}p{depth}"
    return ("gbrp" if form.color_family == vs.RGB else "gray") + depth


def _nearest(form: vs.VideoFormat, codec: str) -> vs.VideoFormat:
    taken = {form.name for form in av.Codec(PRESETS[codec].encoder, "w").video_formats or ()}
    taken |= {"gbrp"} if "bgr0" in taken else set()
    bits = min(form.bits_per_sample, 16)
    shapes = [(form.color_family, form.subsampling_w, form.subsampling_h), (vs.YUV, min(form.subsampling_w, 1), 0)]
    candidates = (
        vs.core.query_video_format(family, vs.INTEGER, depth, across, down)
        for family, across, down in shapes
        for depth in sorted(range(8, 17), key=lambda depth: (depth < bits, abs(depth - bits)))
    )
    return next(candidate for candidate in candidates if format_name(candidate) in taken)


def padded(clip: vs.VideoNode, across: int, down: int) -> vs.VideoNode:
    """Grown to a multiple of this size by repeating its edge, with each field's own lines."""
    if right := -clip.width % across:
        clip = vs.core.std.StackHorizontal([clip, clip.std.Crop(left=clip.width - right)])
    if bottom := -clip.height % down:
        edge = clip.std.Crop(top=clip.height - min(2, clip.height))
        clip = vs.core.std.StackVertical([clip, *[edge] * bottom]).std.CropAbs(clip.width, clip.height + bottom)
    return clip


def properties_of(clip: vs.VideoNode) -> dict[str, int]:
    """The properties that describe the picture, as most of the clip has them."""
    frames = map(clip.get_frame, sample_numbers(len(clip), SAMPLES)[::2])
    seen = Counter(tuple((key, int(frame.props[key])) for key in DESCRIBING if key in frame.props) for frame in frames)
    return dict(seen.most_common(1)[0][0])


def upright(clip: vs.VideoNode, props: dict[str, int]) -> vs.VideoNode:
    """The clip turned as its properties ask. Turning fields would mix them, so interlaced video stays as it is."""
    angle, flipped = props.get("Rotation", 0), props.get("FlipVertical", 0)
    if props.get("_FieldBased") or angle % 90 or not (angle or flipped):
        return clip
    clip = clip.std.FlipVertical() if flipped else clip
    clip = getattr(clip.std, TURNS[angle])() if angle else clip
    if angle % 180 and props.get("_SARNum"):
        clip = clip.std.SetFrameProps(_SARNum=props["_SARDen"], _SARDen=props["_SARNum"])
    return clip.std.SetFrameProps(Rotation=0, FlipVertical=0)


def converted(clip: vs.VideoNode, props: dict[str, int], target: vs.VideoFormat, limited: bool) -> vs.VideoNode:
    """The clip in another format, and in limited range if asked. It is padded until its fields' chroma fits."""
    form, fields = clip.format, 2 if props.get("_FieldBased") else 1
    if target.id == form.id and not (limited and props.get("_Range")):
        return clip
    rgb_to_yuv = form.color_family == vs.RGB != target.color_family
    usual = "170m" if clip.width <= LARGEST_SD[0] and clip.height <= LARGEST_SD[1] else "709"
    if form.subsampling_h > 1:
        # resize refuses 4:1:0 by fields.
        whole = clip.std.SetFieldBased(0).resize.Spline36(format=form.replace(subsampling_h=0).id)
        clip = whole.std.CopyFrameProps(clip, ["_FieldBased"])
    down = fields << max(target.subsampling_h, form.subsampling_h)
    return padded(clip, 1 << target.subsampling_w, down).resize.Spline36(
        format=target.id,
        matrix_s=usual if rgb_to_yuv else None,
        matrix_in_s=usual if form.color_family == vs.GRAY != target.color_family else None,
        range_s="limited" if limited or rgb_to_yuv else None,
        dither_type="ordered" if target.bits_per_sample < form.bits_per_sample else "none",
    )


def storable(clip: vs.VideoNode, props: dict[str, int], codec: str, playable: bool) -> vs.VideoNode:
    """The clip in the nearest format that a codec takes, which is its own where possible, or that any player does."""
    target = vs.core.get_video_format(vs.YUV420P8) if playable else _nearest(clip.format, codec)
    # ProRes has no flag for full range, and many players ignore that of H.264.
    result = converted(clip, props, target, limited=playable or codec == "prores")
    across, down = 1 << target.subsampling_w, 1 << target.subsampling_h
    if codec == "x264":
        return padded(result, across, down * (2 if props.get("_FieldBased") else 1))
    return result.std.CropAbs(result.width, clip.height + -clip.height % down)


def stand_in(clip: vs.VideoNode, props: dict[str, int]) -> vs.VideoNode:
    """One blank frame of a clip's kind, which costs nothing to make."""
    return clip.std.BlankClip(length=1).std.SetFrameProps(**props)
