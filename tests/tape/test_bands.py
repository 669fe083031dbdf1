import numpy as np
import pytest

from vstape.tape import bands

RNG = np.random.default_rng(0)
LUMA = np.float32(0.4 + 0.05 * RNG.random((96, 128)))
GUIDES, WHOLE = np.array([LUMA] * 4), np.zeros(LUMA.shape, np.uint8)


def test_a_band_goes_and_a_change_of_light_stays():
    lit = LUMA + np.float32(0.01)
    worn = lit.copy()
    worn[40:43] += 0.02
    assert np.abs(bands.level_luma(worn, GUIDES, WHOLE, 1)[0] - lit).max() < 0.002


def test_what_was_filled_gets_no_band_taken_from_it():
    worn, holes = LUMA.copy(), WHOLE.copy()
    worn[40, :64] += 0.02
    holes[40, 64:] = 1
    assert np.abs(bands.level_luma(worn, GUIDES, holes, 1)[0] - LUMA).max() < 0.002


@pytest.mark.parametrize(("moved", "wanted"), [(False, 1), (True, 0)])
def test_lost_colour_comes_back_unless_it_has_turned_up_on_other_lines(moved, wanted):
    before, after = np.zeros((2, 2, 96, 64), np.float32)
    before[:, 40:44, 20:40] = 0.2
    after[:, 60:64, 20:40] = 0.2 * moved
    result = bands.level_chroma(after, np.array([before] * 4), WHOLE, np.ones(96, np.float32), True)
    assert result[:, 40:44, 20:40].mean() / 0.2 == pytest.approx(wanted, abs=0.5)
