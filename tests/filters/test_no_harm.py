"""Sound pictures that tempt a repair."""

import cv2
import numpy as np
import pytest
from scipy import ndimage
from support import noisy, pan, pixels, taped, to_clip, woven

FIELDS, WIDTH, HEIGHT = 16, 320, 192
Y, X = np.mgrid[:HEIGHT, :WIDTH]


def other():
    return pan(FIELDS, WIDTH, HEIGHT, 1, "coffee")


def lettered(picture, text, x, y):
    picture[0] += (230 - picture[0]) * cv2.putText(np.zeros(X.shape, np.uint8), text, (x, y), 0, 0.6, 255, 2) / 255


def cut_between_fields(moments):
    moments[7:] = other()[7:]


def very_short_shot(moments):
    moments[7:10] = other()[7:10]


def telecine(moments):
    moments[:] = np.repeat(moments[::2], [2, 3] * 4, 0)[:FIELDS]


def flash(moments):
    moments[7, 0] = (moments[7, 0] + 70).clip(0, 235)


def coloured_strobe(moments):
    moments[5] += np.array([15, -30, 35])[:, None, None] * np.exp(-(((X - 200) / 120) ** 2) - ((Y - 80) / 90) ** 2)


def wipe(moments):
    for n, (picture, second) in enumerate(zip(moments, other(), strict=True)):
        picture[:, : 12 * n] = second[:, : 12 * n]


def rolling_titles(moments):
    for n, picture in enumerate(moments):
        picture[0] = picture[0] / 3 + 12
        for line in range(8):
            lettered(picture, "Edited by ___ A. N. --- 1991", 20, 30 * line - 2 * n)


def crawl(moments):
    moments[:, 0, 150:180] = 45
    for n, picture in enumerate(moments):
        lettered(picture, "RAIN -- 4 mm __ WIND == 12 knots -- DRY", 10 - 4 * n, 172)


def blinds(moments):
    for n, picture in enumerate(moments):
        picture[0, 30:160, 60:260] = (130 + 70 * np.sin((Y + X / 9 + n / 2) / 2.2))[30:160, 60:260]


def waving_colour(moments):
    """It is as bright as what it covers, so no flow follows it."""
    for number, picture in enumerate(moments):
        shape = np.exp(-(((Y - 96 - 50 * np.sin(number / 2)) / 14) ** 2) - ((X - 160) / 50) ** 4)
        picture[2] = 128 + 85 * shape * (1 + 0.4 * np.sin(X / 7 + number))
        picture[1] = 128


def ball(moments):
    for n, picture in enumerate(moments):
        picture[0][np.hypot(X - 25 - 17 * n, Y - 150 + 4 * n) < 4] = 235


def blurred_ball(moments):
    for n, picture in enumerate(moments):
        opacity = (3 - 3 * np.hypot((X - 160 - 85 * (n - 7)) / 36, (Y - 40 - 2 * n) / 18)).clip(0, 0.8)
        picture[0] += (235 - picture[0]) * opacity


def sharp_line(moments):
    """In only one field of each frame."""
    moments[:, 0, 101, 40:290] = 225


def growing_line(moments):
    for number, picture in enumerate(moments):
        picture[0, 101, 20 : 200 + 7 * number] = 225


def sliding_line(moments):
    for number, picture in enumerate(moments):
        picture[0, 100:102, 10 + 5 * number : 220 + 5 * number] = 225


EDITS = cut_between_fields, very_short_shot, telecine, wipe
SIGHTS = flash, coloured_strobe, rolling_titles, crawl, blinds, waving_colour, ball, blurred_ball
LINES = sharp_line, growing_line, sliding_line


@pytest.mark.parametrize("scenery", [*EDITS, *SIGHTS, *LINES])
@pytest.mark.parametrize("flag", [2, 0], ids=["flagged", "unflagged"])
def test_no_block_is_harmed(scenery, flag):
    moments = pan(FIELDS, WIDTH, HEIGHT, 1)
    scenery(moments)
    truth = taped(woven(moments))
    errors = (pixels(to_clip(noisy(truth), _FieldBased=flag).tape.Restore()) - truth) ** 2
    assert max(ndimage.uniform_filter(errors[:, :, first::2], (1, 1, 8, 16)).max() for first in (0, 1)) < 10**2
