import random

import numpy as np
import pytest
import torch
from support import pan

from vstape.errors import TapeError
from vstape.networks import weights
from vstape.networks.devices import choose_dtype
from vstape.networks.lite import motion
from vstape.networks.lite.lines import slide
from vstape.networks.lite.model import Lite, nearest
from vstape.networks.lite.solver import _Banded, _on_device
from vstape.networks.lite.view import Guide, View
from vstape.networks.tiles import explaining_memory, tiled
from vstape.training.footage import to_float


@pytest.mark.parametrize("seed", range(5))
def test_whole_pixel_slides_are_exact(seed):
    generator = torch.Generator().manual_seed(seed)
    planes, shifts = torch.rand(2, 9, 30, generator=generator), torch.randint(-40, 40, (9,), generator=generator)
    wanted = planes.gather(2, (torch.arange(30) + shifts[:, None]).clamp(0, 29).expand(2, -1, -1))
    assert slide(planes, shifts.float()).equal(wanted)


def test_fractional_slides_follow_a_smooth_line():
    x, shifts = torch.arange(100.0), torch.tensor([0.3, -2.75, 7.5])
    moved = slide((x / 4).sin().expand(1, 3, -1), shifts)[0]
    assert torch.allclose(moved[:, 12:-12], ((x + shifts[:, None]) / 4).sin()[:, 12:-12], atol=0.01)


def test_the_banded_solver_has_the_right_gradient():
    torch.manual_seed(0)
    bands = torch.rand(1, 3, 7, dtype=torch.float64)
    bands[:, 0] += 4
    assert torch.autograd.gradcheck(
        _Banded.apply, (bands.requires_grad_(), torch.rand(1, 7, 2, dtype=torch.float64, requires_grad=True))
    )


def test_the_gpus_solver_agrees_with_the_cpus():
    torch.manual_seed(0)
    bands, right = torch.rand(1, 3, 40) + torch.tensor([[4], [0], [0]]), torch.rand(1, 40, 2)
    assert torch.allclose(_on_device(bands, right), _Banded.apply(bands, right), atol=1e-6)


def test_the_steadier_finds_a_slow_bend_in_a_pan():
    frames, bend = to_float(torch.from_numpy(pan(5, 384, 256))), (torch.arange(256) / 25).sin()
    jitter = torch.from_numpy(np.random.default_rng(0).normal(0, 3, 256)).float()
    raw, guides = (
        View.of(slide(frames[2], -jitter - bend), 1),
        [Guide(View.of(frames[2 + n], 1), n) for n in (-1, 1, -2, 2)],
    )
    steadied, _ = weights.load("lite", Lite).steadied(raw, View.of(raw.picture, 1, jitter), guides, guides[:2])
    assert (steadied.shifts - jitter - bend).abs().mean() < 0.4 * bend.abs().mean()


@pytest.mark.parametrize("speed", [1, 13, 40])
def test_flow_finds_a_pan(speed):
    first, second = (View.of(frame, 1) for frame in to_float(torch.from_numpy(pan(2, 384, 256, speed))))
    assert motion.resize(first.flow_to([second], 2), (256, 384))[0, 0].median() * 192 == pytest.approx(-speed, abs=0.15)


def test_the_aligner_recovers_known_shifts():
    frames = to_float(torch.from_numpy(pan(3, 384, 192)))
    shifts = torch.from_numpy(np.random.default_rng(0).normal(0, 3, 192)).float() + 4 * (torch.arange(192) / 15).sin()
    guides = [Guide(View.of(frames[0], 1), -1), Guide(View.of(frames[2], 1), 1)]
    found = weights.load("lite", Lite).shifts(View.of(slide(frames[1], -shifts), 1), guides, guides)
    assert (found - shifts).abs().mean() < 0.2


def test_windows_lean_away_from_a_cut():
    assert nearest(5, range(20), 4) == [4, 6, 3, 7]
    assert nearest(5, range(5, 20), 4) == [6, 7, 8, 9]
    assert nearest(5, range(5, 6), 4) == []
    assert nearest(5, range(2, 20), 4, step=2) == [3, 7, 9, 11]


@pytest.mark.parametrize("seed", range(30))
def test_tiles_cover_a_picture_exactly_once(seed):
    dice = random.Random(seed)
    picture, tile = torch.rand(16 * dice.randint(1, 50), 8 * dice.randint(1, 100)), dice.randint(128, 500)

    def run(rows, columns):
        assert max(picture[rows, columns].shape) <= tile
        return picture[rows, columns]

    assert torch.allclose(tiled(run, *picture.shape, tile), picture, atol=1e-6)


def test_running_out_of_gpu_memory_names_a_tile(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (10**9, 10**10))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    with pytest.raises(TapeError, match="use tile=448"), explaining_memory(torch.device("cuda", 0), 1920, 3000):
        raise torch.OutOfMemoryError


def test_bfloat16_is_never_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert choose_dtype("auto", torch.device("cpu")) == torch.float32
