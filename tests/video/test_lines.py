import numpy as np
import pytest

from vstape.video.lines import shift_lines


@pytest.mark.parametrize("seed", range(5))
def test_whole_pixel_shifts_are_exact(seed):
    rng = np.random.default_rng(seed)
    planes, shifts = rng.random((2, 9, 30), np.float32), rng.integers(-40, 40, 9)
    wanted = np.take_along_axis(planes, (np.arange(30) + shifts[:, None]).clip(0, 29)[None], 2)
    assert np.array_equal(shift_lines(planes, shifts), wanted)


def test_fractional_shifts_follow_a_smooth_line():
    x, shifts = np.arange(100.0), np.array([0.3, -2.75, 7.5, -1e-30])
    moved = shift_lines(np.tile(np.sin(x / 4), (1, 4, 1)), shifts)[0]
    assert np.allclose(moved[:, 12:-12], np.sin((x + shifts[:, None]) / 4)[:, 12:-12], atol=0.01)
