import numpy as np
import pytest
import torch
from support import damage, pan

from vstape.tape.analysis import lines, shots, verdicts
from vstape.tape.analysis.describer import thumbnail
from vstape.video.tensors import to_float


def cuts(frames):
    pictures = to_float(torch.from_numpy(frames)).numpy()
    signs = shots.signatures(np.stack([thumbnail(picture) for picture in pictures]))
    return shots.cuts(signs, lines.roughness(np.stack([lines.statistics(picture) for picture in pictures])))


@pytest.mark.parametrize("seed", range(10))
def test_otsu_separates_two_kinds_of_frame(seed):
    random = np.random.default_rng(seed)
    clean = random.random(200) < random.uniform(0.1, 0.9)
    assert np.array_equal(verdicts.split(0.2 + random.normal(0, 0.003, 200) + 0.05 * ~clean), clean)


def test_scores_that_only_drift_or_tremble_are_not_split():
    for values in (np.full(50, 0.2), np.linspace(0.2, 0.26, 200), np.random.default_rng(0).normal(0.2, 0.002, 200)):
        assert verdicts.split(values).all()


def test_cuts_are_found_even_beside_damage():
    frames = np.concatenate([pan(8), pan(8, name="coffee"), pan(8), pan(2, name="chelsea")])
    assert cuts(frames) == [8, 16, 24]
    assert cuts(damage(frames[:16], [6, 7, 8])) == [8]


def test_snow_a_flash_and_a_fast_pan_are_not_cuts():
    snowy, flash = pan(30, speed=1), pan(10)
    snowy[8:20, 0] = np.random.default_rng(0).uniform(16, 235, (12, 128, 64)).repeat(4, -1)
    snowy[8:20, 1:] = 128
    flash[4:6, 0] = np.minimum(flash[4:6, 0] * 3, 235)
    assert cuts(snowy) == cuts(flash) == cuts(pan(10, speed=24)) == []
