import numpy as np
import pytest
from scipy import ndimage
from support import photo

from vstape.video import motion, planes
from vstape.video.warping import warp, warp_mask

LUMA = photo()[0] / 255


def view(down=0, right=0):
    return np.ascontiguousarray(ndimage.shift(LUMA, (down, right), mode="nearest")[64:320, 64:448])


@pytest.mark.parametrize(("down", "right"), [(0, 0.3), (0.5, -13), (-7.25, 40)])
def test_flow_finds_a_pan(down, right):
    flow = motion.estimate(motion.pyramid(view()), motion.pyramid(view(down, right)), motion.HALF)
    assert np.median(flow, (1, 2)) == pytest.approx([right, down], abs=0.1)


def test_flow_bridges_a_crease_and_ignores_a_flash():
    worn = view() + 0.15
    worn[100:116] = 1
    flow = motion.estimate(motion.pyramid(worn), motion.pyramid(view(2, 5)), motion.HALF)
    assert np.median(flow[:, 12:15], (1, 2)) == pytest.approx([5, 2], abs=0.4)


@pytest.mark.parametrize("seed", range(6))
def test_warping_by_whole_pixels_is_exact(seed):
    rng = np.random.default_rng(seed)
    plane, (right, down) = rng.random((32, 48), np.float32), rng.integers(-12, 12, 2)
    flow, out, lost = (
        np.full((2, 4, 6), [[[right]], [[down]]], np.float32),
        np.empty_like(plane),
        np.zeros((32, 48), "u1"),
    )
    mask = (plane > 0.97).view(np.uint8)
    warp(plane, flow, out)
    warp_mask(mask, flow, lost)
    assert np.array_equal(out, ndimage.shift(plane, (-down, -right), order=0, mode="nearest"))
    assert np.array_equal(lost, ndimage.shift(mask, (-down, -right), order=0, cval=1))


def test_warping_follows_fractions():
    smooth, out = ndimage.gaussian_filter(view(), 2), np.empty_like(view())
    warp(smooth, np.full((2, 32, 48), [[[0.3]], [[-1.6]]], np.float32), out)
    assert np.abs(out - ndimage.shift(smooth, (1.6, -0.3)))[8:-8, 8:-8].max() < 0.004


@pytest.mark.parametrize("seed", range(6))
def test_plane_operations_agree_with_the_libraries(seed):
    rng = np.random.default_rng(seed)
    plane = rng.random(2 * rng.integers(3, 20, 2), np.float32)
    assert np.allclose(planes.box(plane, 1, 2), ndimage.uniform_filter(plane, (3, 5), mode="nearest"), atol=1e-5)
    assert np.allclose(planes.halve(plane), plane.reshape(len(plane) // 2, 2, -1, 2).mean((1, 3)), atol=1e-6)
    assert planes.median(plane[0, 1:].copy()) == np.median(plane[0, 1:])
    assert planes.median_of_five(*plane[0, :5]) == np.median(plane[0, :5])


@pytest.mark.parametrize(("contrast", "wanted"), [(0.2, 2), (0.001, 0)])
def test_a_cell_takes_its_neighbours_motion_only_for_a_real_gain(contrast, wanted):
    guide = np.float32(contrast * np.random.default_rng(0).random((64, 64)))
    flow = np.zeros((2, 10, 10), np.float32)
    flow[0], flow[0, 5, 5] = 2, 0
    assert motion._propagate(np.roll(guide, -2, 1), guide, flow, 4)[0, 5, 5] == wanted
