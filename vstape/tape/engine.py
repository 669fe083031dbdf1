"""Restoring a frame with the default model."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vstape.tape import data_lines
from vstape.tape.chroma import delay
from vstape.tape.compose import Controls, composed, moved_mask
from vstape.tape.fill.cells import Repair
from vstape.tape.fill.mending import flows_across, mended
from vstape.tape.fill.repair import filled, holes_in, prepared
from vstape.tape.inspection import Inspecting, Inspection
from vstape.tape.picture import NEIGHBOURS, Compensated, Guide, Picture
from vstape.tape.polish import polished
from vstape.tape.stages import AROUND
from vstape.tape.timing import passes
from vstape.video.levels import LUMA_SPAN
from vstape.video.lines import Timing

DISTURBING = 0.004
"""Marks on this share of a picture may have misled its flows."""
LARGE = np.ones((4, 32), np.uint8)
TORN = 6
"""Lines at the bottom that head switching takes from every field, so that no further guide has them."""
THICK = np.ones((5, 16), np.uint8)
"""A gap that this does not fit in is mended well enough from the lines beside it."""
FAR = 4
"""Frames to the guides that are tried before references."""
REACH = 3 * NEIGHBOURS // 2 + AROUND
"""How many frames ahead a frame usually needs: three stages' neighbours, and then the blanking's."""


class Findings(NamedTuple):
    """What the stages measured in a frame."""

    jitter: float
    hop: int
    damage: float
    dropouts: int
    noise: tuple[float, float]
    chroma_delay: tuple[float, float]


class Change(NamedTuple):
    luma: NDArray
    chroma: NDArray
    findings: Findings


def _share(mask: NDArray) -> float:
    return cv2.countNonZero(mask) / mask.size


class Engine(Inspecting):
    def _placed(self, frame: int) -> list[tuple[Picture, Inspection]]:
        """With any hop taken out as well."""
        results = []
        for raw, picture, found, lines in zip(
            self.captured(frame), self.straight(frame), self.inspections(frame), self.hops(frame), strict=True
        ):
            if lines:
                picture = raw.straightened(picture.timing.hopped(lines))
                found = found._replace(
                    marks=moved_mask(found.marks, Timing.of(np.zeros(len(found.marks))).hopped(lines))
                )
            results.append((picture, found))
        return results

    def damage(self, frame: int) -> NDArray:
        """The marks, where they lie in the capture."""
        masks = [moved_mask(found.marks, picture.timing.inverse()) for picture, found in self._placed(frame)]
        for mask, summary in zip(masks, self.summaries(frame), strict=True):
            # A chroma sample that is sited on the left also colours the pixel before it.
            mask[:, :-1] |= mask[:, 1:]
            mask[summary.is_data] = 0
        return self.recording.woven(masks)

    def _marked(self, numbers: list[int], own: int) -> list[Guide]:
        pairs = zip(self.guides(self.mended, numbers, own), self.each(self.inspections, numbers), strict=True)
        return [guide._replace(marks=found.marks if found.patches else None) for guide, found in pairs]

    def _spares(self, own: int, picture: Picture, marks: NDArray, near: Compensated) -> Compensated:
        """Further guides, for a mark so large that the neighbours may share it."""
        if not marks.any() or not cv2.erode(marks[:-TORN], LARGE, borderValue=0).any():
            return Compensated.of(picture, [], [])
        [shot] = self.each(self.shots, [own])
        guides = self._marked([n for n in (own - FAR * self.fields, own + FAR * self.fields) if n in shot], own)
        spares = Compensated.of(picture, guides, flows_across(picture, marks, guides))
        if not cv2.erode(np.bitwise_and.reduce([marks, *near.lost, *spares.lost]), THICK, borderValue=0).any():
            return spares
        numbers = self.references(own)
        found = zip(self.each(self.captured, numbers), self.each(self.first_timings, numbers), numbers, strict=True)
        guides = [Guide(raw.straightened(timing), number - own) for raw, timing, number in found]
        clean = Compensated.of(picture, guides, flows_across(picture, marks, guides))
        return Compensated(*map(np.concatenate, zip(spares, clean, strict=True)))

    def _near(self, own: int, patched: Picture, found: Inspection, guides: list[Guide]) -> Compensated:
        disturbed = patched.timing.hop or _share(found.marks) > DISTURBING
        misled = [
            slot
            for slot, guide in enumerate(guides)
            if disturbed or (guide.marks is not None and _share(guide.marks) > DISTURBING)
        ]
        again = dict(zip(misled, flows_across(patched, found.marks, [guides[slot] for slot in misled]), strict=True))
        flows = [again.get(slot, flow) for slot, flow in enumerate(found.flows)]
        if (near := self.shared.compensated.take(own)) is None:
            return Compensated.of(patched, guides, flows)
        others = self.each(self.inspections, (own + guide.offset for guide in guides))
        for slot, (guide, flow, other) in enumerate(zip(guides, flows, others, strict=True)):
            near.fill(slot, guide, flow, None if slot in again else other.holed_lines)
        return near

    def _filled(
        self, own: int, picture: Picture, holes: NDArray, found: Inspection, guides: list[Guide]
    ) -> tuple[Picture, Compensated]:
        patched = mended(picture, holes) if picture.timing.hop else self.each(self.mended, [own])[0]
        near = self._near(own, patched, found, guides)
        spares = self._spares(own, patched, found.marks, near)
        repair = prepared(Repair(picture, patched, holes, near, spares))
        return filled(repair, lambda cells: self.shared.fusion(own // self.fields, cells)), near

    def _data_lines(self, frame: int, place: int, hop: int) -> tuple[Picture, NDArray]:
        """A picture as captured, but for its data lines, and which those are."""
        is_data = self.summaries(frame)[place].is_data
        if hop <= 0 or not is_data.any():
            return self.captured(frame)[place], is_data
        # A hop brings in black at the top, which looks like a half line.
        raw = self.recording.pictures(*self.source.planes(frame))[place]
        return raw, is_data if data_lines.holds_anything(raw.luma, is_data) else np.zeros_like(is_data)

    def change(self, frame: int, controls: Controls, movable: NDArray | None = None) -> Change:
        """What to add to a frame.

        Args:
            movable: Which of its rows may move, if not all.
        """
        neighbours, recording = self.neighbours(frame), self.recording
        guides = [self._marked(numbers, own) for own, numbers in reversed(neighbours.items())][::-1]
        placed, lumas, chromas, noises = self._placed(frame), [], [], []
        rows = [None] * self.fields if movable is None else recording.rows(movable)
        for place, own in enumerate(neighbours):
            (picture, found), raw = placed[place], self.captured(frame)[place]
            holes = holes_in(picture, found.marks)
            whole, near = self._filled(own, picture, holes, found, guides[place])
            luma, chroma, noise = polished(
                whole, holes, [guide.offset for guide in guides[place]], near, controls.chroma, controls.noise
            )
            luma, chroma = composed(raw, whole, found.marks, (luma, chroma), controls, rows[place])
            chroma = delay.undone(chroma, luma, *(controls.chroma * each for each in recording.chroma_delay))
            raw, is_data = self._data_lines(frame, place, round(picture.timing.hop * controls.timing))
            lumas.append(luma - raw.luma)
            chromas.append(chroma - raw.chroma)
            lumas[-1][is_data] = chromas[-1][:, is_data] = 0
            noises.append(noise)

        luma_noise, chroma_noise = (np.sqrt(np.mean(noises, 0)) * LUMA_SPAN).tolist()
        findings = Findings(
            jitter=passes.jitter(self.timings(frame)),
            hop=max(self.hops(frame), key=abs) * self.fields,
            damage=sum(_share(found.marks) for _, found in placed) / self.fields,
            dropouts=sum(found.patches for _, found in placed),
            noise=(luma_noise, chroma_noise),
            chroma_delay=(recording.chroma_delay[0], recording.chroma_delay[1] * self.fields),
        )
        return Change(recording.woven(lumas), recording.woven(chromas, 2), findings)
