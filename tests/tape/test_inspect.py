import numpy as np
import pytest
import torch
from support import pan

from vstape.runtime.runner import ready
from vstape.tape import models
from vstape.tape.inspect import features, inspector, marks
from vstape.tape.picture import Compensated, Guide, Picture
from vstape.video import motion

OFFSETS = [-1, 1, -2, 2]
SURE, DOUBTFUL, SOUND = 6, 0, -9


def marked(draw, logits, moved=None):
    """`draw` paints the picture that lies so many after the one inspected."""
    lumas = np.full((5, 64, 256), 0.3, np.float32)
    for luma, offset in zip(lumas, [0, *OFFSETS], strict=True):
        draw(luma, offset)
    picture = Picture.captured(lumas[0], np.zeros((2, 64, 128), np.float32), False)
    views = [lumas[1:] if moved is None else moved, lumas[1:]]
    return marks.accepted(np.float32(logits), picture, views, OFFSETS)[0]


def logits_on(*areas):
    logits = np.full((64, 256), SOUND)
    for area in areas:
        logits[area] = SURE
    return logits


@pytest.mark.parametrize(("others", "wanted"), [(0, False), (marks.MANY, True)])
def test_a_doubtful_dash_is_marked_only_among_certain_ones(others, wanted):
    dashes = [np.s_[4 + 6 * n, 20:60] for n in range(others)]
    logits = logits_on(*dashes)
    logits[30, 150:190] = logits[40, 150:190] = DOUBTFUL

    def draw(luma, offset):
        for dash in [*dashes, np.s_[30, 150:190]] * (not offset):
            luma[dash] = 0.9

    mask = marked(draw, logits)
    assert mask[30].any() == wanted
    assert not mask[40, 150:].any()


@pytest.mark.parametrize(("contrast", "wanted"), [(0.5, False), (0.1, True)])
def test_a_spot_is_let_go_if_the_neighbours_hold_it_along_a_path(contrast, wanted):
    def draw(luma, offset):
        luma[30 + 3 * offset :][:4, 120 + 20 * offset :][:, :8] += contrast if offset else 0.5

    assert marked(draw, logits_on(np.s_[30:34, 120:128])).any() == wanted


@pytest.mark.parametrize(("wide", "wanted"), [(10, False), (60, True)])
def test_a_sliver_at_a_side_is_let_go(wide, wanted):
    def draw(luma, offset):
        luma[20:28, -wide:] = 0.3 if offset else 0.9

    assert marked(draw, logits_on(np.s_[20:28, -wide:])).any() == wanted


@pytest.mark.parametrize(("below", "wanted"), [(0.9, False), (0.3, True)], ids=["edge", "dash"])
def test_the_still_edge_of_a_moving_pattern_is_let_go(below, wanted):
    def draw(luma, offset):
        luma[31:40] = below
        luma[30, 100:130] = {0: 0.9, 1: 0.72}.get(offset, 0.3)

    misled = np.full((4, 64, 256), 0.3, np.float32)
    assert marked(draw, logits_on(np.s_[30, 100:130]), misled).any() == wanted


@pytest.mark.parametrize(
    ("ends", "wanted"),
    [([200] * 5, False), ([180, 190, 200, 210, 220], False), ([215, 190, 200, 220, 185], True)],
    ids=["ruled", "growing", "leaping"],
)
def test_a_lasting_line_is_marked_only_if_its_end_leaps(ends, wanted):
    def draw(luma, offset):
        luma[30, 20 : ends[2 + offset]] = 0.8

    assert marked(draw, logits_on(np.s_[30, 20:200]))[30, 20:200].all() == wanted


@pytest.mark.parametrize("seed", range(4))
def test_the_screen_passes_over_most_of_a_picture_and_changes_no_mark(seed):
    rng, lumas = np.random.default_rng(seed), np.float32(pan(5, 304, 200)[:, 0] - 16) / 219
    for y, x in [(0, 0), (199, 274), *rng.integers((200, 274), size=(4, 2))]:
        lumas[2, y, x : x + 30] = lumas[2, y, x : x + 30].mean() < 0.5
    pictures = [Picture.captured(luma, np.zeros((2, 200, 152), np.float32), False) for luma in lumas]
    guides, own = [Guide(pictures[2 + offset], offset) for offset in OFFSETS], pictures[2]
    flows, network = own.flows(guides, motion.HALF), models.load("lite").inspector
    seen = [
        torch.from_numpy(part)[None]
        for part in features.observe(own, guides, flows, Compensated.of(own, guides, flows))
    ]
    tiled = ready(network)(*seen)
    whole = network.decoded(network.encoded(*seen)[0])
    assert (whole > marks.CERTAIN).sum() > 60
    assert (tiled == inspector.SOUND).float().mean() > 0.7
    assert torch.allclose(tiled.clamp(min=marks.PLAUSIBLE), whole.clamp(min=marks.PLAUSIBLE), atol=1e-3)
    assert torch.allclose(network(*seen), tiled, atol=1e-3)
