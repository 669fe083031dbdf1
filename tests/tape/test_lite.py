import numpy as np
import pytest
import torch
from support import pan

from vstape.runtime import weights
from vstape.tape.lite import Lite, nearest
from vstape.tape.picture import Guide, Picture
from vstape.tape.timing.solver import _Banded
from vstape.video import motion
from vstape.video.levels import to_float
from vstape.video.lines import shift_lines


def shifted(planes, shifts):
    return torch.from_numpy(shift_lines(planes.numpy(), shifts.numpy()))


def test_the_banded_solver_has_the_right_gradient():
    torch.manual_seed(0)
    bands = torch.rand(1, 3, 7, dtype=torch.float64)
    bands[:, 0] += 4
    assert torch.autograd.gradcheck(
        _Banded.apply, (bands.requires_grad_(), torch.rand(1, 7, 2, dtype=torch.float64, requires_grad=True))
    )


def test_the_steadier_finds_a_slow_bend_in_a_pan():
    frames, bend = to_float(torch.from_numpy(pan(5, 384, 256))), (torch.arange(256) / 25).sin()
    jitter = torch.from_numpy(np.random.default_rng(0).normal(0, 3, 256)).float()
    raw, guides = (
        Picture.of(shifted(frames[2], -jitter - bend), 1),
        [Guide(Picture.of(frames[2 + n], 1), n) for n in (-1, 1, -2, 2)],
    )
    steadied, _ = weights.load("lite", Lite).steadied(raw, Picture.of(raw.picture, 1, jitter), guides, guides[:2])
    assert (steadied.shifts - jitter - bend).abs().mean() < 0.4 * bend.abs().mean()


@pytest.mark.parametrize("speed", [1, 13, 40])
def test_flow_finds_a_pan(speed):
    first, second = (Picture.of(frame, 1) for frame in to_float(torch.from_numpy(pan(2, 384, 256, speed))))
    assert motion.resize(first.flow_to([second], 2), (256, 384))[0, 0].median() * 192 == pytest.approx(-speed, abs=0.15)


def test_the_aligner_recovers_known_shifts():
    frames = to_float(torch.from_numpy(pan(3, 384, 192)))
    shifts = torch.from_numpy(np.random.default_rng(0).normal(0, 3, 192)).float() + 4 * (torch.arange(192) / 15).sin()
    guides = [Guide(Picture.of(frames[0], 1), -1), Guide(Picture.of(frames[2], 1), 1)]
    found = weights.load("lite", Lite).shifts(Picture.of(shifted(frames[1], -shifts), 1), guides, guides)
    assert (found - shifts).abs().mean() < 0.2


def test_windows_lean_away_from_a_cut():
    assert nearest(5, range(20), 4) == [4, 6, 3, 7]
    assert nearest(5, range(5, 20), 4) == [6, 7, 8, 9]
    assert nearest(5, range(5, 6), 4) == []
    assert nearest(5, range(2, 20), 4, step=2) == [3, 7, 9, 11]
