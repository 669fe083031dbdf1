"""Making interlaced video progressive, with vsjetpack's QTGMC and with VIVTC."""

import vapoursynth as vs

from vstape.filters.vs.tools import vstools
from vstape.render.viewing.cadence import Cadence

NOISY_REPEAT = 3.5
"""Percent. Tape's noise exceeds VDecimate's own threshold, and it would then keep the repeat beside each cut."""


def _bobbed(clip: vs.VideoNode, order: int) -> vs.VideoNode:
    # Imported here because it takes long, and most jobs do not need it.
    from vsaa import NNEDI3
    from vsdeinterlace import QTempGaussMC

    # Restore has already steadied the lines and reduced the noise, which is what the heavier settings are for.
    qtgmc = QTempGaussMC().prefilter(tr=1).analyze(refine=0).basic(tr=1, bobber=NNEDI3(nsize=4, nns=0, qual=1))
    return qtgmc.sharpen(strength=0.4).final(tr=0).deinterlace(clip, tff=vstools.FieldBased(order))


def _held(doubled: vs.VideoNode, capture: vs.VideoNode) -> vs.VideoNode:
    """A repeated frame shows only its later field. Its earlier one would be a step back."""
    changes = capture.std.PlaneStats(capture[0] + capture)
    early, late = doubled[::2], doubled[1::2]

    def choose(n: int, f: vs.VideoFrame) -> vs.VideoNode:
        return late if n and not f.props["PlaneStatsDiff"] else early

    return vs.core.std.Interleave([early.std.FrameEval(choose, changes, [early, late]), late])


def _film(clip: vs.VideoNode, order: int) -> vs.VideoNode:
    def eight_bit(clip: vs.VideoNode) -> vs.VideoNode:
        return clip.resize.Point(format=clip.format.replace(bits_per_sample=8).id)

    matched = vs.core.vivtc.VFM(eight_bit(clip), order - 1, clip2=clip).std.SetFieldBased(0)
    # An edit may leave a field with no partner.
    bobbed = _bobbed(clip, order)[::2]
    whole = matched.std.FrameEval(lambda n, f: bobbed if f.props["_Combed"] else matched, matched, [matched, bobbed])
    return vs.core.vivtc.VDecimate(eight_bit(whole), dupthresh=NOISY_REPEAT, clip2=whole)


def progressive(clip: vs.VideoNode, capture: vs.VideoNode, cadence: Cadence, order: int) -> vs.VideoNode:
    """`capture` is the clip before its repair, in which a dropped frame is an exact repeat."""
    result = _film(clip, order) if cadence == Cadence.TELECINE else _held(_bobbed(clip, order), capture)
    rate = clip.fps * cadence.ratio
    return result.std.AssumeFPS(fpsnum=rate.numerator, fpsden=rate.denominator).std.SetFieldBased(0)
