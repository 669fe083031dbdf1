"""Each stage of Restore against a known fault, with what it reports."""

import numpy as np
import pytest
import vapoursynth as vs
from scipy import ndimage
from support import displaced, interlaced, luma, noisy, pan, photo, pixels, props, psnr, same, taped, to_clip, woven

OFF = {"timing": 0, "dropouts": 0, "chroma": 0, "noise": 0}
TRUTH = taped(woven(pan(14, 320, 192, speed=1)))
BRIGHT = taped(woven(pan(14, 320, 192, speed=1)) * 0.6 + 60)
SHAPE = COUNT, HEIGHT = 7, 192


def only(stage, clip, amount=1):
    return clip.tape.Restore(**OFF | {stage: amount})


def jitter(spread, seed=0):
    return np.random.default_rng(seed).normal(0, spread, SHAPE)


def test_with_every_stage_off_nothing_changes():
    clip = interlaced(noisy(displaced(TRUTH, jitter(1)), 3))
    assert same(clip.tape.Restore(**OFF), clip)


@pytest.mark.parametrize(("spread", "blanking", "gain"), [(0.4, 8, 6), (2, 8, 12), (2, 0, 8)])
def test_jitter_is_measured_and_taken_out(spread, blanking, gain):
    truth = taped(woven(pan(14, 320, 192, speed=1)), blanking)
    clip = interlaced(displaced(truth, jitter(spread)))
    result = only("timing", clip)
    assert psnr(luma(result), truth[:, 0]) > psnr(luma(clip), truth[:, 0]) + gain
    assert np.mean(props(result, "TapeJitter")) == pytest.approx(spread, rel=0.2)


def test_uneven_line_lengths_are_evened():
    """A line's length shows only where both its ends are brighter than the blanking."""
    stretch = ndimage.gaussian_filter1d(jitter(7), 12)
    clip = interlaced(displaced(BRIGHT, np.zeros(SHAPE), stretch))
    assert psnr(luma(only("timing", clip)), BRIGHT[:, 0]) > psnr(luma(clip), BRIGHT[:, 0]) + 8


def test_dark_scenery_at_a_side_gives_no_line_a_wrong_length():
    clip = interlaced(noisy(TRUTH))
    assert np.abs(luma(only("timing", clip)) - luma(clip)).max() < 10


def test_part_strength_moves_a_line_part_of_the_way():
    shifts = jitter(2.5)
    worn, halfway = displaced(TRUTH, shifts)[:, 0], displaced(TRUTH, shifts / 2)[:, 0]
    result = luma(only("timing", interlaced(displaced(TRUTH, shifts)), 0.5))
    assert psnr(result, halfway) > psnr(result, (worn + TRUTH[:, 0]) / 2) + 5


@pytest.mark.parametrize("lines", [-2, 1, 3])
def test_a_field_that_hops_is_put_back(lines):
    worn = TRUTH.copy()
    worn[3, :, 1::2] = ndimage.shift(TRUTH[3, :, 1::2], (0, lines, 0), order=0, mode="nearest")
    result = only("timing", interlaced(noisy(worn)))
    assert props(result, "TapeHop") == [0, 0, 0, 2 * lines, 0, 0, 0]
    assert psnr(luma(result)[3], TRUTH[3, 0]) > 38


def test_the_black_that_a_hop_brings_in_is_no_data_line():
    worn = BRIGHT.copy()
    worn[3, :, 3::2], worn[3, 0, 1] = BRIGHT[3, :, 1:-2:2], 16
    assert psnr(luma(interlaced(noisy(worn)).tape.Restore())[3, 1], BRIGHT[3, 0, 1]) > 35


def test_a_shaking_camera_is_no_hop():
    tops = 60 + ndimage.gaussian_filter1d(np.random.default_rng(0).normal(0, 9, 40), 1.2)
    moments = np.array([ndimage.shift(photo()[:, :260, 40:200], (0, -top, 0), order=1)[:, :128] for top in tops])
    assert not any(props(interlaced(taped(woven(moments))).tape.Restore(), "TapeHop"))


def test_head_switching_gets_its_place_and_its_colour_back():
    shifts, worn = np.zeros(SHAPE), TRUTH.copy()
    shifts[:, -8:], worn[:, 1:, -8:] = 18 + jitter(1)[:, -8:], 128
    clip = interlaced(noisy(displaced(worn, shifts)))
    before, after = (pixels(each)[..., -8:, :] for each in (clip, clip.tape.Restore()))
    for planes, gain in ((0, 8), (slice(1, None), 4)):
        assert psnr(after[:, planes], TRUTH[:, planes, -8:]) > psnr(before[:, planes], TRUTH[:, planes, -8:]) + gain


def creased(frames):
    worn = frames.copy()
    for number in range(1, len(frames) - 1):
        for field in range(2):
            top = 30 + 20 * number + 9 * field + field
            worn[number, 0, top : top + 12 : 2, 8:-8] = 235
    worn[3, 0, 21, 100:130], worn[4, 0, 170, 200:240] = 235, 20
    return worn


@pytest.mark.parametrize("format", [vs.YUV422P8, vs.YUV444P8])
@pytest.mark.parametrize("spread", [0, 1.5])
def test_dropouts_alone_change_only_the_mask(format, spread):
    truth = displaced(TRUTH, jitter(spread))
    worn = displaced(creased(TRUTH), jitter(spread))
    clip, covered = interlaced(noisy(worn), format), np.abs(worn - truth)[:, 0] > 8
    result, mask = only("dropouts", clip), luma(clip.tape.DamageMask()) > 0
    before, after = (pixels(each.resize.Point(format=vs.YUV444P8)) for each in (clip, result))
    assert not (before != after).any(1)[~mask].any()
    assert mask.sum() < 2 * covered.sum()
    assert np.abs(after - truth)[:, 0][covered].sum() < 0.1 * np.abs(before - truth)[:, 0][covered].sum()
    assert props(result, "TapeDamage") == pytest.approx(mask.mean((1, 2)), abs=0.01)


def test_dropouts_are_counted_and_scaled():
    worn = TRUTH.copy()
    for y, x in ((20, 150), (91, 60), (140, 220)):
        worn[3, 0, y, x : x + 30] = 235 if worn[3, 0, y, x : x + 30].mean() < 128 else 16
    clip = interlaced(noisy(worn))
    full, half = (only("dropouts", clip, amount) for amount in (1, 0.5))
    assert props(full, "TapeDropouts") == [0, 0, 0, 3, 0, 0, 0]
    assert np.abs(luma(half) - (luma(clip) + luma(full)) / 2).max() <= 1


def test_a_streak_that_lasts_is_mended_from_the_lines_beside_it():
    worn, rng = TRUTH.copy(), np.random.default_rng(0)
    for frame in worn:
        for y in (120, 121):
            frame[0, y, rng.integers(10, 60) : rng.integers(250, 310)] = 235
    assert psnr(luma(interlaced(noisy(worn)).tape.Restore())[:, 120:122], TRUTH[:, 0, 120:122]) > 26


@pytest.mark.parametrize(("right", "down"), [(3, 2), (-2, 0), (0, 4)])
def test_chroma_delay_is_measured_and_undone(right, down):
    worn = TRUTH.copy()
    worn[:, 1:] = ndimage.shift(TRUTH[:, 1:], (0, 0, down, right), order=0, mode="nearest")
    clip = interlaced(noisy(worn))
    result = only("chroma", clip)
    assert props(result, "TapeChromaDelay") == [pytest.approx([right, down], abs=0.5)] * COUNT
    assert psnr(pixels(result)[:, 1:], TRUTH[:, 1:]) > psnr(pixels(clip)[:, 1:], TRUTH[:, 1:]) + 3
    assert np.array_equal(luma(result), luma(clip))


@pytest.mark.parametrize("location", [vs.CHROMA_LEFT, vs.CHROMA_CENTER])
def test_where_the_format_sites_chroma_is_no_delay(location):
    clip = to_clip(TRUTH, _FieldBased=2).resize.Bicubic(format=vs.YUV411P8, chromaloc=location)
    assert props(clip.tape.Restore()[0], "TapeChromaDelay") == [[0, 0]]


def turned(frames, factors):
    colour = (frames[:, 1] - 128 + 1j * (frames[:, 2] - 128)) * factors[..., None]
    return np.stack([frames[:, 0], colour.real + 128, colour.imag + 128], 1)


def test_hue_bands_are_levelled():
    clip = interlaced(turned(TRUTH, np.exp(1j * ndimage.gaussian_filter1d(jitter(0.5), 2))))
    assert psnr(pixels(only("chroma", clip))[:, 1:], TRUTH[:, 1:]) > psnr(pixels(clip)[:, 1:], TRUTH[:, 1:]) + 3


def test_a_field_that_lost_its_colour_gets_it_back():
    worn = TRUTH.copy()
    worn[3, 1:, ::2] = 128
    assert psnr(pixels(only("chroma", interlaced(worn)))[3, 1:], TRUTH[3, 1:]) > psnr(worn[3, 1:], TRUTH[3, 1:]) + 12


def test_colour_comes_back_between_the_comets_of_a_tracking_band():
    truth = TRUTH.copy()
    truth[:, 2] = 170
    worn, band = truth.copy(), np.s_[80:112:2, 8:-8]
    worn[3, 1:, *band] = 128
    worn[3, 0, *band][np.random.default_rng(0).random((16, 19)).repeat(16, 1) < 0.4] = 235
    assert np.abs(pixels(interlaced(noisy(worn)).tape.Restore())[3, 2, *band] - 170).mean() < 4


def test_rainbows_are_cancelled():
    truth = taped(woven(pan(14, 320, 192, speed=0)))
    truth[:, 0, 60:120, 100:220] = 125 + 50 * np.sin(np.arange(120) * 1.5)
    worn = truth.copy()
    worn[:, 1, 60:120, 100:220] += 9 * np.sin(np.arange(120) / 5) * (-1) ** np.arange(COUNT)[:, None, None]
    inside = np.s_[1:-1, 1, 60:120, 104:216]
    assert psnr(pixels(only("chroma", interlaced(worn)))[inside], truth[inside]) > psnr(worn[inside], truth[inside]) + 8


@pytest.mark.parametrize("spread", [2, 5])
def test_noise_is_measured_and_averaged(spread):
    clip = interlaced(noisy(TRUTH, spread), vs.YUV444P8)
    result = only("noise", clip)
    measured = np.mean(props(result, "TapeNoise"), 0)
    assert measured == pytest.approx([spread, spread / 2**0.5], rel=0.2)
    assert psnr(luma(result), TRUTH[:, 0]) > psnr(luma(clip), TRUTH[:, 0]) + 3
    assert psnr(pixels(result)[:, 1:], TRUTH[:, 1:]) > psnr(pixels(clip)[:, 1:], TRUTH[:, 1:]) + 2
    assert np.abs(luma(result) - luma(clip)).max() < 4 * spread


def test_noise_off_keeps_the_grain():
    clip = interlaced(noisy(TRUTH, 3))
    assert (luma(clip.tape.Restore(noise=0)) != luma(clip)).mean() < 0.02


def test_brightness_bands_are_levelled():
    worn = TRUTH.copy()
    worn[3, 0, ::2] += ndimage.gaussian_filter1d(jitter(4)[3, ::2], 1)[:, None]
    assert psnr(luma(only("noise", interlaced(worn)))[3], TRUTH[3, 0]) > psnr(worn[3, 0], TRUTH[3, 0]) + 3


@pytest.mark.parametrize(
    ("height", "rows"), [(480, [0, 1]), (486, [1, 2, 4]), (512, [8, 9, 24]), (576, [0]), (608, [2, 30])]
)
def test_data_lines_stay_bit_for_bit(height, rows):
    rng = np.random.default_rng(height)
    frames = taped(ndimage.zoom(pan(3, speed=0), (1, 1, height / 128, 720 / 256), order=1))
    frames[:, 0, : max(rows) + 1], frames[:, 1:, : max(rows) + 1] = 16, 128
    for frame in frames:
        for row, bit in zip(rows, (27, 7.5, 2), strict=False):
            frame[0, row, 20:-20] += (
                110 * np.r_[[1, 0] * 3, rng.integers(0, 2, 400)][(np.arange(680) / bit).astype(int)]
            )
    clip = interlaced(noisy(displaced(frames, rng.normal(0, 0.7, (3, height))), 2), vs.YUV444P8)
    changed = (pixels(clip) != pixels(clip.tape.Restore())).mean((0, 1, 3))
    assert not changed[rows].any()
    assert changed[max(*rows, 32) + 4 :].min() > 0.3


def test_a_tear_beyond_the_aligners_reach_is_closed():
    truth, shifts = BRIGHT, np.zeros(SHAPE)
    shifts[:, -6:] = 65
    result = luma(interlaced(noisy(displaced(truth, shifts))).tape.Restore())
    assert psnr(result[:, -6:, :240], truth[:, 0, -6:, :240]) > 32


def test_a_half_line_stays_and_does_not_spread():
    frames = TRUTH * 0.5 + 100
    frames[:, 0, 0, :190] = 16
    clip = interlaced(noisy(frames))
    change = np.abs(luma(clip.tape.Restore()) - luma(clip))
    assert not change[:, 0].any()
    assert change[:, :12].max() < 6


def test_undoing_a_delay_puts_no_colour_in_a_black_border():
    worn = TRUTH.copy()
    worn[:, 1:] = ndimage.shift(TRUTH[:, 1:], (0, 0, 4, 0), order=0, mode="nearest")
    worn[:, 0, :12], worn[:, 1:, :12] = 16, 128
    assert np.abs(pixels(only("chroma", interlaced(worn)))[:, 1:, :12] - 128).max() <= 1
