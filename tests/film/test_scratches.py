import cv2
import numpy as np
import pytest
import torch
import vapoursynth as vs
from support import luma, pan, planes, psnr, same, to_clip

from vstape.film.scratches import patches
from vstape.film.scratches.network import INPUTS, ScratchConfig, ScratchNet
from vstape.runtime import weights


def scratched(frames, lasting=False):
    frames, mask = frames.copy(), np.zeros((len(frames), 1, *frames.shape[2:]))
    random, (y, x) = np.random.default_rng(0), np.mgrid[: frames.shape[2], : frames.shape[3]]
    for n, frame in enumerate(frames):
        line = abs(x - (120 if lasting else random.uniform(20, 230)) - y * 0.02) < 1.5
        blotch = np.hypot(x - random.uniform(20, 230), y - random.uniform(20, 100)) < 4
        frame[0, line], frame[0, blotch], frame[1:, line | blotch], mask[n, 0, line | blotch] = 235, 16, 128, 255
    return frames, mask


def error(result, truth, mask):
    return np.abs(result - truth[:, 0])[mask[:, 0] > 0].mean()


def test_the_temporal_model_beats_the_spatial_one_which_beats_interpolation():
    truth = pan(5)
    worn, mask = scratched(truth)
    linear, x = worn[:, 0].copy(), np.arange(256)
    for row, marked in zip(linear.reshape(-1, 256), mask.reshape(-1, 256) > 0, strict=True):
        row[marked] = np.interp(x[marked], x[~marked], row[~marked])
    spatial, temporal = (
        error(luma(to_clip(worn).tape.Descratch(to_clip(mask), temporal)), truth, mask) for temporal in (False, True)
    )
    assert 2 * temporal < spatial < error(linear, truth, mask)


@pytest.mark.parametrize(
    "format", [vs.YUV444P8, vs.YUV420P10, vs.YUV411P8, vs.RGBS, vs.GRAY16], ids=lambda format: format.name
)
@pytest.mark.parametrize("order", [0, 2])
def test_marked_pixels_are_never_read_and_no_others_change(format, order):
    clip, (_, mask) = to_clip(pan(3), format, _FieldBased=0), scratched(pan(3))
    mask = to_clip(mask)
    clip = clip.std.SetFieldBased(order)
    result, source = clip.tape.Descratch(mask), planes(clip)
    changed = [before != after for before, after in zip(source, planes(result), strict=True)]
    assert not changed[0][luma(mask) == 0].any()
    assert changed[0].any()

    def scramble(n, f):
        frame = f.copy()
        for index, where in enumerate([luma_mask, *changed[1:]]):
            np.asarray(frame[index])[where[n]] = 0
        return frame

    luma_mask = luma(mask) > 0
    assert same(clip.std.ModifyFrame(clip, scramble).tape.Descratch(mask), result)


def test_empty_and_full_masks_change_nothing():
    clip = to_clip(pan(2))
    for value in (0, 255):
        assert same(clip.tape.Descratch(clip.std.BlankClip(format=vs.GRAY8, color=value)), clip)


@pytest.mark.parametrize("seed", range(6))
def test_any_mask_on_a_flat_monochrome_picture_is_stable(seed):
    random = np.random.default_rng(seed)
    frames = np.full((3, 3, 40, 56), 128.0)
    frames[:, 0] = level = random.integers(16, 235)
    mask = (random.random((3, 1, 10, 14)) < random.uniform(0.02, 0.95)).repeat(4, 2).repeat(4, 3)
    result = planes(to_clip(frames).tape.Descratch(to_clip(mask)))
    assert all(np.abs(plane - float(value)).max() <= 1 for plane, value in zip(result, (level, 128, 128), strict=True))


@pytest.mark.parametrize("seed", range(4))
def test_patches_have_the_boxes_that_opencv_gives(seed):
    mask = (np.random.default_rng(seed).random((40, 60)) < 0.12 * seed).view(np.uint8)
    (count, labels, wanted, _), pixels = cv2.connectedComponentsWithStats(mask), mask.nonzero()
    assert np.array_equal(patches._boxes(labels[pixels], *pixels, count)[1:], wanted[1:])


@pytest.mark.parametrize("trouble", ["cut", "lasting"])
def test_useless_neighbours_fall_back_to_the_single_frame(trouble):
    truth = (
        np.concatenate([pan(1, name=name) for name in ("coffee", "astronaut", "chelsea")])
        if trouble == "cut"
        else pan(3, speed=0)
    )
    worn, mask = scratched(truth, lasting=True)
    spatial, temporal = (
        error(luma(to_clip(worn).tape.Descratch(to_clip(mask), temporal)), truth, mask) for temporal in (False, True)
    )
    assert temporal < 1.1 * spatial


def test_damage_is_found_through_grain_flicker_and_repeated_frames():
    random = np.random.default_rng(1)
    truth = pan(6)
    truth[:, 0] = truth[:, 0] * random.uniform(0.9, 1.05, (6, 1, 1)) + random.normal(0, 3, truth[:, 0].shape)
    truth, worn, mask = (each.repeat(2, 0) for each in (truth, *scratched(truth)))
    clip = to_clip(worn)
    found, visible = luma(clip.tape.ScratchMask()) > 0, np.abs(worn - truth)[:, 0] > 30
    assert found[visible].mean() > 0.93
    assert found[mask[:, 0] == 0].mean() < 0.005
    assert psnr(luma(clip.tape.Descratch()), truth[:, 0]) > psnr(worn[:, 0], truth[:, 0]) + 10


def test_poles_text_and_a_ball_are_left_alone():
    frames, (y, x), things = pan(7, speed=3), np.mgrid[:128, :256], np.zeros((7, 128, 256), bool)
    for n, frame in enumerate(frames):
        pole, ball = (abs(x - 201 + 3 * n) < 2) & (abs(y - 60) < 50), np.hypot(x - 30 - 9 * n, y - 90 - n) < 4
        frame[0, pole], frame[0, ball], things[n] = 30, 235, pole | ball | ((y < 32) & (x < 112))
    marked = luma(to_clip(frames).text.Text("Illinois 1111").tape.ScratchMask())[1:-1] > 0
    assert not marked[things[1:-1]].any()
    assert marked.mean() < 0.001


@pytest.mark.parametrize(("speed", "level"), [(8, 220), (-14, 30), (25, 30)])
def test_a_passing_pole_is_left_alone_and_a_wandering_scratch_is_not(speed, level):
    def marked(moves):
        frames, lines = pan(5, speed=1), abs(np.arange(256) - 128 - speed * np.array(moves)[:, None]) < 2
        frames[:, 0] = np.where(lines[:, None], level, frames[:, 0])
        return (luma(to_clip(frames).tape.ScratchMask())[2][:, lines[2]] > 0).mean()

    assert marked([-2, -1, 0, 1, 2]) < 0.02
    assert marked([-1, 2, 0, 1, -2]) > 0.7


@pytest.mark.parametrize(("speed", "level", "thing"), [(14, 220, "pole"), (25, 60, "pole"), (9, 190, "ball")])
def test_a_thing_is_followed_across_light_and_dark_from_the_first_frame_to_a_cut(speed, level, thing):
    frames, (y, x), n = pan(11, speed=1 + (thing == "ball")), np.mgrid[:128, :256], np.arange(7)[:, None, None]
    inside = abs(x - 40 - speed * n) < 2.5 if thing == "pole" else np.hypot(x - 30 - speed * n, y - 40 - 3 * n) < 2
    frames[:7, 0][inside], frames[7:] = level, frames[7:, :, ::-1, ::-1].copy()
    assert not luma(to_clip(frames).tape.ScratchMask())[:7][inside].any()


@pytest.mark.parametrize(("level", "thickness", "swing"), [(25, 6, 1.1), (25, 14, 0.5), (230, 14, 1.1)])
def test_a_swinging_limb_is_left_alone(level, thickness, swing):
    frames, body = pan(7, speed=1), np.zeros((7, 128, 256), np.uint8)
    for n, mask in enumerate(body):
        angle, x = swing * np.sin(1.3 * n), 110 + 3 * n
        cv2.circle(mask, (x, 30), 22, 1, cv2.FILLED)
        cv2.line(mask, (x, 30), (int(x + 70 * np.sin(angle)), int(30 + 70 * np.cos(angle))), 1, thickness)
    frames[:, 0][body > 0] = level
    assert not luma(to_clip(frames).tape.ScratchMask())[body > 0].any()


def test_a_ball_that_is_a_long_blur_is_left_alone():
    frames, ball = pan(5, speed=1), np.zeros((5, 128, 256), np.uint8)
    for n, mask in enumerate(ball):
        cv2.line(mask, (10 + 46 * n, 40 + 5 * n), (40 + 46 * n, 44 + 5 * n), 1, 14)
    frames[:, 0][ball > 0] = 235
    assert not luma(to_clip(frames).tape.ScratchMask())[ball > 0].any()


@pytest.mark.parametrize("kind", ["soft", "large", "hair", "blended"])
def test_dirt_of_each_kind_is_removed(kind):
    truth, (y, x) = pan(9), np.mgrid[:128, :256]
    truth[:, 0] += np.random.default_rng(2).normal(0, 2, truth[:, 0].shape)
    distance = np.hypot(x - 60, y - 70)
    share = {
        "soft": 0.4 * np.exp(-((distance / 4) ** 2)),
        "large": 0.8 * (14 - distance).clip(0, 1),
        "hair": 0.8 * (1.3 - abs(distance - 25)).clip(0, 1) * (y > 70),
        "blended": (5 - distance).clip(0, 1),
    }[kind]
    worn = truth.copy()
    worn[4, 0] += share * ((20 if truth[4, 0][share > 0.1].mean() > 125 else 235) - worn[4, 0])
    if kind == "blended":
        truth, worn = (0.7 * each[:-1] + 0.3 * each[1:] for each in (truth, worn))
    before, after = (np.abs(each - truth[:, 0])[4, share > 0.1].sum() for each in (worn[:, 0], repaired(worn)))
    assert after < 0.3 * before


def repaired(frames):
    return luma(to_clip(frames).tape.Descratch())


def test_snow_and_rolling_credits_survive():
    random, frames = np.random.default_rng(3), pan(7) * [[[0.6]], [[1]], [[1]]]
    flakes, credits = (np.zeros((7, 128, 256), np.uint8) for _ in range(2))
    for start, velocity in zip(random.uniform(0, 256, (40, 2)), random.normal((0, 9), 3, (40, 2)), strict=True):
        for n in range(7):
            cv2.circle(flakes[n], ((start + n * velocity) % (256, 128)).astype(int).tolist(), 2, 230, -1)
    for n, line in np.ndindex(7, 8):
        cv2.putText(credits[n], "Lighting . Jill Hill", (30, 26 * line - 6 * n), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 230)
    for things in (flakes, credits):
        shown = frames.copy()
        shown[:, 0] = np.maximum(shown[:, 0], things)
        assert (np.abs(repaired(shown) - shown[:, 0])[things > 200] > 20).mean() < 0.02


def test_a_detector_with_fewer_inputs_gives_what_it_gave(tmp_path):
    older = ScratchNet(ScratchConfig(inputs=8)).eval()
    weights.save(older, tmp_path / "older.safetensors")
    seen = torch.randn(1, INPUTS, 32, 32)
    assert torch.allclose(weights.load(tmp_path / "older.safetensors", ScratchNet)(seen), older(seen[:, :8]), atol=1e-5)


def test_sensitivity_widens_the_mask():
    clip = to_clip(scratched(pan(3))[0])
    low, high = ((luma(clip.tape.ScratchMask(sensitivity=value)) > 0).sum() for value in (0, 1))
    assert 0 < low < high
