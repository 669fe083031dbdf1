"""Noting each frame's figures while it is restored."""

import cv2
import numpy as np
import vapoursynth as vs
from numpy.typing import NDArray

from vstape.filters.vs.frames import Frame
from vstape.render.findings import figures
from vstape.render.findings.content import content_in
from vstape.video.levels import LUMA_SPAN


class Recorder:
    """`clip` is the restored clip, and its frames are noted as they are asked for."""

    def __init__(self, before: vs.VideoNode, after: vs.VideoNode) -> None:
        rows = self._rows = figures.unmeasured(range(len(after)))

        def see(n: int, f: list[vs.VideoFrame]) -> vs.VideoFrame:
            old, new = f
            figures.note(rows[n], new)
            luma, chroma = Frame(old).narrowed()
            rows[n]["content"] = content_in(luma, chroma)
            rows[n]["change"] = LUMA_SPAN * cv2.norm(Frame(new).luma(), luma, cv2.NORM_L1) / luma.size
            return new

        self.clip = after.std.ModifyFrame([before, after], see)

    def figures(self, frames: range) -> NDArray:
        rows = self._rows[frames.start : frames.stop]
        # A frame that the output leaves out may not have been asked for.
        for number in rows["frame"][np.isnan(rows["change"])].tolist():
            self.clip.get_frame(number)
        return rows
