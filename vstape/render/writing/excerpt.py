"""Which part of the source's time goes into the output, and where."""

from fractions import Fraction
from math import inf
from typing import NamedTuple


class Excerpt(NamedTuple):
    """Times are in seconds from the source's first frame."""

    frames: range
    total: int
    rate: Fraction
    lead: Fraction = Fraction(0)
    """For how long there is sound before the picture begins."""

    @property
    def low(self) -> float:
        """Sound from before the first frame and after the last is kept with them."""
        return float(self.frames.start / self.rate) if self.frames.start else -inf

    @property
    def high(self) -> float:
        return float(self.frames.stop / self.rate) if self.frames.stop < self.total else inf

    @property
    def zero(self) -> float:
        """The time at which the output begins."""
        return float(self.frames.start / self.rate - self.lead)

    def clipped(self, start: float, end: float) -> tuple[float, float] | None:
        """An interval in the output's time, or None if nothing is left of it."""
        if start >= self.high or (start < self.zero and end <= self.zero):
            return None
        return max(start - self.zero, 0), min(end, self.high) - self.zero
