import numpy as np
import pytest

from vstape.tape.fill.cells import packed, unpacked
from vstape.tape.fill.mending import mended
from vstape.tape.fill.mosaic import mosaics
from vstape.tape.picture import Compensated, Guide, Picture
from vstape.tape.recording import Recording


@pytest.mark.parametrize("seed", range(10))
def test_mosaics_keep_each_marked_pixel_once(seed):
    rng = np.random.default_rng(seed)
    shape = 8 * rng.integers(8, 40), 16 * rng.integers(4, 50)
    holes, counts = (rng.random(shape) < 10 ** rng.uniform(-3.5, -1)).view(np.uint8), np.zeros(shape, np.int64)
    for mosaic in mosaics(holes):
        mosaic.paste(mosaic.cut(counts) + mosaic.cut(holes), counts)
    assert np.array_equal(counts, holes)


def test_cells_hold_a_picture_exactly():
    rng = np.random.default_rng(0)
    luma, chroma = rng.random((8, 16), np.float32), rng.random((2, 8, 8), np.float32)
    assert all(map(np.array_equal, unpacked(packed(luma, chroma, 0 * luma, 0 * chroma)), (luma, chroma), strict=True))


def test_mending_is_exact_on_a_ramp():
    ramp = np.tile(np.arange(16, dtype=np.float32)[:, None], 16)
    holes = np.zeros((16, 16), np.uint8)
    holes[4:9, 2:12] = 1
    worn = np.where(holes, np.float32(99), ramp)
    result = mended(Picture.captured(worn, np.array([worn[:, ::2]] * 2), True), holes)
    assert np.allclose(result.luma, ramp)
    assert np.allclose(result.chroma, ramp[:, ::2])


@pytest.mark.parametrize("seed", range(12))
def test_a_frame_is_split_and_woven_without_loss(seed):
    rng = np.random.default_rng(seed)
    size = tuple(rng.integers(2, 200, 2).tolist())
    recording, frame = Recording(size, [(0,), (0, 1), (1, 0)][seed % 3], True), rng.random(size)
    pictures = recording.split(frame)
    assert {(picture.shape[0] % 8, picture.shape[1] % 16) for picture in pictures} == {(0, 0)}
    assert np.array_equal(recording.woven(pictures), frame)
    assert np.array_equal(
        recording.woven([np.tile(rows[:, None], size[1]) for rows in recording.rows(frame[:, 0])])[:, 0], frame[:, 0]
    )


@pytest.mark.parametrize("seed", range(5))
def test_moving_only_changed_lines_again_gives_the_same(seed):
    rng = np.random.default_rng(seed)
    before = Picture.captured(rng.random((96, 64), np.float32), rng.random((2, 96, 32), np.float32), True)
    marks, flow = np.zeros((96, 64), np.uint8), np.float32(rng.normal(rng.normal(0, 6), 0.5, (2, 12, 8)))
    marks[rng.integers(96, size=2), 10:40] = 1
    after, moved = Guide(mended(before, marks), 1, marks), Compensated.of(before, [Guide(before, 1)], [flow])
    moved.fill(0, after, flow, marks.max(1))
    assert all(map(np.array_equal, moved, Compensated.of(before, [after], [flow])))
