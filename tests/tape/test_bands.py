import numpy as np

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
