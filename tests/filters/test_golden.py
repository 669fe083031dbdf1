"""The packaged weights' results, stored. After a change that is meant to alter them, run this file."""

import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage

sys.path.append(str(Path(__file__).parents[1]))
from support import ROOT, displaced, interlaced, noisy, pan, planes, psnr, taped, woven

GOLDEN = ROOT / "tests" / "data" / "golden.npz"
COUNT, HEIGHT, WIDTH = SHAPE = 11, 128, 320
STORED = 5
PROPERTIES = "TapeJitter", "TapeHop", "TapeDamage", "TapeDropouts", "TapeNoise", "TapeChromaDelay"


def worn(blanking):
    """A tape with work for every stage. Without blanking, it is rough enough for the steadier."""
    rng = np.random.default_rng(0)
    frames = taped(woven(pan(2 * COUNT, WIDTH, HEIGHT, speed=1)) * 0.8 + 26, blanking)
    frames[:, 0, 100:120, 30:90] = 125 + 50 * np.sin(np.arange(60) * 1.5)
    frames[:, 1, 100:120, 30:90] += 9 * (-1) ** np.arange(COUNT)[:, None, None]
    frames[:, 1:] = ndimage.shift(frames[:, 1:], (0, 0, 2, 3), order=0, mode="nearest")
    frames += ndimage.gaussian_filter1d(rng.normal(0, 3, (COUNT, 3, HEIGHT, 1)), 2, 2)
    for number in range(STORED - 2, STORED + 3):
        frames[number, 0, 50 + number : 62 + number] = rng.uniform(120, 235, (12, WIDTH))
    frames[STORED, 0, 21, 130:160] = 16
    frames[STORED, :, 1::2] = ndimage.shift(frames[STORED, :, 1::2], (0, 2, 0), order=0, mode="nearest")
    shifts = rng.normal(0, 0.5 if blanking else 2.5, SHAPE[:2])
    shifts[:, -6:], frames[:, 1:, -6:] = 55 if blanking else 15, 128
    stretch = ndimage.gaussian_filter1d(rng.normal(0, 4, SHAPE[:2]), 12) * bool(blanking)
    return interlaced(noisy(displaced(frames, shifts, stretch), 2.5))


def results(blanking):
    clip = worn(blanking)
    analysis = clip.tape.Analyze(clean=[0, 1, 9, 10])
    restored = clip.tape.Restore(analysis, device="cpu", precision="float32")[STORED]
    found = np.hstack([restored.get_frame(0).props[name] for name in PROPERTIES])
    return {f"{name}{blanking}": part for name, part in zip("yuvp", [*planes(restored), found], strict=True)}


@pytest.mark.parametrize("blanking", [0, 8])
def test_restore_gives_the_stored_frame(blanking):
    golden = np.load(GOLDEN)
    for name, found in results(blanking).items():
        if name.startswith("p"):
            assert found == pytest.approx(golden[name], rel=0.005)
        else:
            assert psnr(found, golden[name]) > 62


if __name__ == "__main__":
    np.savez_compressed(GOLDEN, **results(0), **results(8))
