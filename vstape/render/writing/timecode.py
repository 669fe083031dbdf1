"""Moving a SMPTE timecode."""

import re
from fractions import Fraction

DROP_FRAME_RATES = {Fraction(30000, 1001): 2, Fraction(60000, 1001): 4}
"""How many numbers are skipped in nine minutes out of ten."""
MINUTES_A_DAY = 24 * 60


def moved(timecode: str, frames: int, rate: Fraction) -> str | None:
    """The timecode so many frames later, or None if it is not one."""
    if not (found := re.fullmatch(r"(\d+):(\d+):(\d+)([:;.,])(\d+)", timecode.strip())):
        return None
    hours, minutes, seconds, frame = map(int, found.group(1, 2, 3, 5))
    per_second, skipped = max(round(rate), 1), DROP_FRAME_RATES.get(rate, 0) * (found[4] != ":")

    def frames_before(minute: int) -> int:
        """Less those that the minute itself skips."""
        return minute * 60 * per_second - skipped * (minute - minute // 10)

    number = frames_before(60 * hours + minutes) + seconds * per_second + min(frame, per_second - 1) + frames
    number %= frames_before(MINUTES_A_DAY)
    minute = number // (60 * per_second)
    while frames_before(minute + 1) + skipped * ((minute + 1) % 10 > 0) <= number:
        minute += 1
    seconds, frame = divmod(number - frames_before(minute), per_second)
    return f"{minute // 60:02}:{minute % 60:02}:{seconds:02}{';' if skipped else ':'}{frame:02}"
