import numpy as np
import pytest
import torch
from support import pan

from vstape.runtime import weights
from vstape.tape.lite import Lite
from vstape.tape.picture import Guide, Picture, nearest
from vstape.tape.timing import blanking, differences, drift, hop, links, passes
from vstape.tape.timing.evidence import TRACKS, UNMOVED
from vstape.tape.timing.smoother import TERMS, Run
from vstape.tape.timing.solver import BIASES, ERRORS, Fit, residuals
from vstape.video.lines import Timing, shift_lines

LUMAS = (pan(5, 384, 256)[:, 0] - 16) / 219


def picture(luma):
    return Picture.captured(luma, np.zeros((2, 256, 192), np.float32), False)


def guides():
    return [Guide(picture(LUMAS[2 + offset]), offset) for offset in (-1, 1, -2, 2)]


def test_the_solver_recovers_shifts_beside_biased_tracks():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, 2, (1, 20)).astype(np.float32)
    tracks = truth[:, None] + np.float32(rng.normal(0, 3, (1, TRACKS, 1)) * (np.arange(TRACKS) != UNMOVED)[:, None])
    steps = np.stack([truth - np.roll(truth, lag, 1) for lag in (1, 2)], 1)
    errors, _ = residuals(tracks, np.ones_like(tracks), steps, 0 * truth, np.zeros((1, TRACKS, 3), np.float32))
    stiffness = torch.zeros(1, BIASES).index_fill(1, torch.arange(3 * UNMOVED, BIASES), 1e9)
    shifts, _ = Fit.apply(torch.ones(1, 20, ERRORS), stiffness, errors, np.zeros((1, BIASES), np.float32))
    assert np.allclose(shifts, truth, atol=0.02)


def test_the_solver_has_the_right_gradient():
    rng = np.random.default_rng(0)
    inputs = [torch.tensor(rng.uniform(0.5, 2, shape), dtype=torch.float32) for shape in ((1, 7, ERRORS), (1, BIASES))]
    rest = [rng.normal(size=each.shape).astype(np.float32) for each in inputs]

    def result(weights, stiffness):
        return Fit.apply(weights, stiffness, *rest)[0] @ torch.arange(7.0)

    gradients = torch.autograd.grad(result(*(each.requires_grad_() for each in inputs)), inputs)
    for index, gradient in enumerate(gradients):
        step = 0.01 * gradient.sign()
        ends = [
            result(*(each + sign * step if at == index else each for at, each in enumerate(inputs))) for sign in (1, -1)
        ]
        assert (ends[0] - ends[1]).item() / 2 == pytest.approx((gradient * step).sum().item(), rel=0.02)


def test_the_aligner_recovers_known_shifts():
    shifts = np.random.default_rng(0).normal(0, 3, 256) + 4 * np.sin(np.arange(256) / 15)
    raw = current = picture(shift_lines(LUMAS[2:3], -shifts)[0])
    window = [blanking.find_edges(luma) for luma in (*LUMAS[:2], raw.luma, *LUMAS[3:])]
    edges = blanking.compare(window, 2, np.array(list(map(blanking.places, window))))
    for first in (True, False, False):
        [timing] = passes.aligned(weights.load("lite", Lite).aligner, [passes.Job(current, edges, guides())], first)
        current = raw.straightened(timing)
    assert np.abs(timing.shifts - shifts).mean() < 0.2


def test_the_steadier_finds_a_slow_bend_in_a_pan():
    jitter, bend = np.random.default_rng(0).normal(0, 3, 256), np.sin(np.arange(256) / 25)
    bent = picture(shift_lines(LUMAS[2:3], -jitter - bend)[0]).straightened(Timing.of(jitter))
    seen = (part[None] for part in drift.gather(bent, guides(), guides()[:2]))
    found = drift.by_line(weights.load("lite", Lite).steadier(*seen)[-1])[0].numpy()
    assert np.abs(found - bend).mean() < 0.4 * np.abs(bend).mean()


def test_differences_give_back_their_grid_with_the_right_gradient():
    torch.manual_seed(0)
    grid = torch.randn(5, 9, dtype=torch.float64)
    targets = torch.stack([term.of(grid) for term in TERMS], 2)
    trust = torch.rand_like(targets).add(0.5).requires_grad_()
    assert torch.allclose(differences.Fit.apply(targets, trust, TERMS), grid, atol=1e-3)
    noisy = (targets + torch.randn_like(targets)).requires_grad_()
    assert torch.autograd.gradcheck(lambda *both: differences.Fit.apply(*both, TERMS), (noisy, trust), fast_mode=True)


def test_a_link_finds_a_shift_of_a_few_lines():
    shifts = np.where(np.arange(256) // links.LINES == 30, 0.5, 0)
    across = links.measure(picture(LUMAS[0]), picture(shift_lines(LUMAS[:1], -shifts)[0]))[links.ACROSS]
    assert np.median(across[28:33], 1) == pytest.approx([0, 0, 0.5, 0, 0], abs=0.12)


def test_the_smoother_straightens_a_burst_from_its_ends():
    rng, lumas = np.random.default_rng(0), (pan(10, 384, 256)[:, 0] - 16) / 219
    struck = np.isin(np.arange(10), range(2, 8))[:, None]
    jitter, bends = rng.normal(0, 2, (10, 256)) * struck, np.sin(np.arange(256) / 18 + rng.random((10, 1))) * struck
    timings = list(map(Timing.of, jitter))
    raw = [picture(shift_lines(luma[None], -shifts)[0]) for luma, shifts in zip(lumas, jitter + bends, strict=True)]
    pictures = list(map(Picture.straightened, raw, timings))
    run = Run.of([links.none(raw[0]), *map(links.measure, pictures, pictures[1:])], timings, struck[:, 0], raw[0])
    found = weights.load("lite", Lite).smoother(run)[-1].numpy()
    assert np.abs(found - bends).mean() < 0.35 * np.abs(bends).mean()
    assert not found[~struck[:, 0]].any()


def hop_in(path, at=4):
    steps = np.diff(path, prepend=0, append=0).astype(np.float32)[:, None]
    return hop.find([{-1: -steps[n], 1: steps[n + 1]} for n in range(len(path))], at)


@pytest.mark.parametrize("hops", [[0, 0, 0, 0, 1], [0, 0, 0, 0, 3, -2], [0, 0, 0, 1, -1, -1], [0, 0, 0, 3, 0, 3]])
def test_a_hop_is_found_beside_others_as_the_camera_tilts(hops):
    times = np.arange(9)
    path = 0.7 * times + 0.05 * times**2 + np.random.default_rng(0).normal(0, 0.04, 9)
    assert hop_in(path + np.pad(hops, (0, 9 - len(hops)))) == hops[4]


@pytest.mark.parametrize("step", [1, 2, 3, 4, 6])
@pytest.mark.parametrize("held", [[2] * 9, [3, 2] * 4, [4] * 4, [9, 9]])
def test_held_frames_are_no_hop(held, step):
    path = np.repeat(np.arange(len(held)) * step, held)
    assert not any(hop_in(path[first : first + 9]) for first in range(8))


def test_blanking_edges_are_found_to_a_tenth_of_a_pixel():
    starts = np.linspace(5, 14, 40)
    luma = np.float32(0.06 + 0.5 / (1 + np.exp(2 * (starts[:, None] - np.arange(200)))))
    assert np.ptp(blanking.find_edges(luma)[0, blanking.POSITION] - starts) < 0.1


def test_windows_lean_away_from_a_cut():
    assert nearest(5, range(20)) == [4, 6, 3, 7]
    assert nearest(5, range(5, 20)) == [6, 7, 8, 9]
    assert nearest(5, range(5, 6)) == []
