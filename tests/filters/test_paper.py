import numpy as np
import pytest
import torch
import torch.nn.functional as F
import vapoursynth as vs
from support import error_of, luma, pan, planes, psnr, references, same, to_clip

from vstape.filters.restore.paper import arrange
from vstape.runtime import weights
from vstape.tape import models


@pytest.fixture(scope="module")
def frames():
    return pan(12, 150, 100)[:, [0, 0, 0]] / 255 * np.array([1, 0.9, 0.7], np.float32)[:, None, None]


@pytest.mark.parametrize(("stride", "number", "first"), [(1, 6, 4), (3, 6, 5), (5, 6, 5), (5, 9, 5)])
def test_the_filter_computes_the_networks_function(frames, small_paper, stride, number, first):
    clip = to_clip(frames, vs.RGBS)
    analysis = clip.tape.Analyze(clean=[0, 2, 3, 8, 10, 11])
    result = clip.tape.Restore(analysis, small_paper, stride=stride, precision="float32")

    ranked, window = references(analysis), list(range(first, first + 5))
    chosen = arrange({slot: ranked[first + slot] for slot in range(2 - stride // 2, 3 + stride // 2)}, window, 5)
    assert chosen[number - first] == ranked[number][0]
    network, padded = models.load(small_paper), F.pad(torch.from_numpy(frames), (0, 10, 0, 28))
    output = network(padded[None, window], [network.describe(padded[None, other]) for other in chosen])
    assert np.allclose(
        np.concatenate(planes(result[number])), output[0, number - first, :, :100, :150].clamp(0, 1), atol=1e-5
    )


def test_too_few_clean_frames_are_repeated():
    assert arrange({2: [7, 9]}, [0, 1, 2, 3, 4], 5) == [9, 7, 7, 9, 7]
    assert arrange({2: []}, [0, 1, 2, 3, 4], 5) == [0, 1, 2, 3, 4]
    assert arrange({2: [7, 9, 8, 6]}, [0, 1, 2, 3, 4], 3) == [9, 7, 8]


@pytest.mark.long
def test_seeking_changes_nothing(frames, small_paper):
    def made():
        return to_clip(frames, vs.RGBS).tape.Restore(model=small_paper, stride=5)

    whole = planes(made())[0]
    assert all(np.array_equal(planes(made()[number])[0][0], whole[number]) for number in (11, 3))


def test_fields_are_restored_apart(frames, small_paper):
    other = frames.copy()
    other[:, :, 1::2] *= 0.9
    analysis = to_clip(frames, vs.RGBS).tape.Analyze()
    first, second = (
        luma(to_clip(each, vs.RGBS, _FieldBased=2).tape.Restore(analysis, small_paper)[4]) for each in (frames, other)
    )
    assert np.array_equal(first[:, 0::2], second[:, 0::2])
    assert not np.array_equal(first[:, 1::2], second[:, 1::2])


@pytest.mark.long
def test_tiles_blend_into_a_whole(small_paper):
    clip = to_clip(pan(1, 300, 200))
    whole, tiles = (clip.tape.Restore(model=small_paper, tile=tile) for tile in (0, 160))
    assert not same(whole, tiles)
    assert psnr(luma(tiles), luma(whole)) > psnr(luma(clip), luma(whole)) + 6


def test_overflow_is_an_error_and_not_a_picture(frames, small_paper, tmp_path):
    network = models.load(small_paper)
    network.conv_input.weight.mul_(2e5)
    weights.save(network, tmp_path / "loud.safetensors")
    clip, model = to_clip(frames[:1], vs.RGBS), str(tmp_path / "loud.safetensors")
    assert 'precision="float32"' in error_of(lambda: clip.tape.Restore(model=model, precision="float16"))
    assert np.isfinite(luma(clip.tape.Restore(model=model, precision="bfloat16"))).all()
