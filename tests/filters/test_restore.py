import numpy as np
import pytest
import vapoursynth as vs
from support import damage, error_of, luma, pan, photo, planes, props, psnr, same, to_clip
from vapoursynth import core

import vstape
from vstape.tape.analysis.describer import Describer
from vstape.tape.inspect import marks

HIT = [2, 5]


@pytest.fixture(scope="module")
def clip():
    return to_clip(damage(pan(), HIT), vs.YUV422P8)


@pytest.fixture(params=["lite", "paper"])
def model(request):
    return "lite" if request.param == "lite" else request.getfixturevalue("small_paper")


def test_repairs_damage_and_spares_the_rest(clip):
    truth, result = luma(to_clip(pan())), luma(core.tape.Restore(clip))
    assert psnr(result[HIT], truth[HIT]) > psnr(luma(clip)[HIT], truth[HIT]) + 12
    assert psnr(np.delete(result, HIT, 0), np.delete(truth, HIT, 0)) > 44


def test_every_way_of_calling_agrees(clip):
    result = core.tape.Restore(clip)
    assert same(result, clip.tape.Restore())
    assert same(result, vstape.restore(clip, vstape.analyze(clip)))


def test_references_repair_what_the_whole_window_lacks():
    truth = pan(15, speed=0)
    worn, random = truth.copy(), np.random.default_rng(1)
    worn[2:13, 0, 50:74] = random.uniform(16, 235, (11, 24, 256))
    clip = to_clip(worn)
    analysis = clip.tape.Analyze(clean=[0, 1, 13, 14])
    gains = [psnr(luma(clip.tape.Restore(analysis, references=count)[7]), truth[7, 0]) for count in (0, 1, 2, 4)]
    assert min(gains[1:]) > gains[0] + 5


def test_strength_scales_every_stage(clip):
    assert same(clip.tape.Restore(strength=0.5), clip.tape.Restore(timing=0.5, dropouts=0.5, chroma=0.5, noise=0.5))
    assert same(clip.tape.Restore(strength=0), clip)


@pytest.mark.long
def test_strength_blends_the_papers_result(clip, small_paper):
    full, half = (luma(clip[:2].tape.Restore(model=small_paper, strength=amount)) for amount in (1, 0.5))
    assert np.abs(half - (luma(clip[:2]) + full) / 2)[(full > 0) & (full < 255)].max() <= 1
    assert "use strength" in error_of(lambda: clip.tape.Restore(model=small_paper, noise=0))
    assert "marks nothing" in error_of(lambda: clip.tape.DamageMask(model=small_paper))


def test_clip_is_not_run_where_no_reference_is_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path))
    monkeypatch.delattr(Describer, "describe")
    worn = pan(5)
    worn[2, 0, 60:62, 100:130] = 235
    assert psnr(luma(to_clip(worn).tape.Restore()), pan(5)[:, 0]) > 50


@pytest.mark.parametrize("format", [vs.YUV420P8, vs.YUV444PS, vs.RGB24])
def test_pixels_outside_the_mask_are_untouched(format, model):
    clip, inside = to_clip(damage(pan(3, 128), [1]), format), np.zeros((1, 1, 128, 128))
    inside[..., 32:64, 16:112] = 1
    for before, after in zip(planes(clip), planes(clip.tape.Restore(model=model, mask=to_clip(inside))), strict=True):
        step = 128 // before.shape[1]
        marked = inside[0, 0, ::step, ::step] > 0
        assert np.array_equal(before[:, ~marked], after[:, ~marked])
        assert not np.array_equal(before[1], after[1])


def test_a_dropout_mask_repairs_the_dropout():
    truth = pan(5)
    worn, inside = truth.copy(), np.zeros((5, 1, 128, 256))
    worn[2, 0, 60:62, 100:130], inside[2, 0, 60:62, 100:130] = 235, 255
    result = luma(to_clip(worn).tape.Restore(mask=to_clip(inside)))
    assert psnr(result, truth[:, 0].round()) > psnr(worn[:, 0], truth[:, 0]) + 15


def test_keep_clean_follows_the_given_clean_frames(clip, model):
    result = clip.tape.Restore(clip.tape.Analyze(clean=[0, 2]), model, keep_clean=True)
    assert same(result[0] + result[2], clip[0] + clip[2])
    assert not same(result[5], clip[5])


def test_show_is_grey_where_nothing_changed(clip):
    view = luma(clip.tape.Restore(show=True))
    assert abs(np.median(view[0, 64:]) - 126) < 2
    assert view[2, 64:].std() > 5 * view[0, 64:].std()
    assert view[0, :48].max() > 220  # The caption.


def test_super_whites_and_sub_blacks_survive(model):
    frames = pan(3, 128, speed=0)
    frames[:, 0, 16:48, 16:80], frames[:, 0, 80:112, 16:80] = 250, 5
    result = luma(to_clip(frames, vs.YUV422P8).tape.Restore(model=model))
    assert result[:, 24:40, 24:72].mean() > (248 if model == "lite" else 237)
    assert result[:, 88:104, 24:72].mean() < (7 if model == "lite" else 60)


@pytest.mark.parametrize("flag", [0, 1, 2])
def test_each_field_keeps_its_own_motion(flag):
    """Flag 0 is an interlaced picture marked as progressive."""
    moments = pan(12, speed=4)
    truth = moments[0::2].copy()
    truth[:, :, flag != 1 :: 2] = moments[1::2, :, flag != 1 :: 2]
    result = to_clip(damage(truth, [2]), vs.YUV422P8, _FieldBased=flag).tape.Restore()
    assert props(result, "_FieldBased") == [flag] * 6
    assert psnr(np.delete(luma(result), 2, 0), np.delete(truth[:, 0], 2, 0)) > 42
    assert psnr(luma(result)[2], truth[2, 0]) > 30


@pytest.mark.parametrize("bobbed", [False, True])
def test_separated_and_bobbed_fields(bobbed):
    def prepared(frames):
        clip = to_clip(frames, _FieldBased=2)
        return clip.resize.Bob() if bobbed else clip.std.SeparateFields()

    truth, worn = luma(prepared(pan(5, height=192))), prepared(damage(pan(5, height=192), [2]))
    result = luma(worn.tape.Restore())
    assert psnr(result[4:6], truth[4:6]) > psnr(luma(worn)[4:6], truth[4:6]) + 8
    assert psnr(np.delete(result, [4, 5], 0), np.delete(truth, [4, 5], 0)) > 44


def test_nothing_crosses_a_cut(model):
    first = damage(pan(6, 128), [3, 5])
    results = [
        to_clip(np.concatenate([first, pan(6, 128, name=name)])).tape.Restore(model=model, stride=1)
        for name in ("coffee", "chelsea")
    ]
    assert same(results[0][3:6], results[1][3:6])


@pytest.mark.parametrize("colour", [(16, 128, 128), (41, 240, 110), (235, 128, 128)])
def test_flat_pictures_stay_flat(colour):
    clip = core.std.BlankClip(width=128, height=96, format=vs.YUV422P8, length=4, color=colour)
    assert all(
        np.abs(plane - float(value)).max() <= 1
        for plane, value in zip(planes(clip.tape.Restore()), colour, strict=True)
    )


def test_snow_keeps_its_level():
    snow = np.random.default_rng(0).uniform(16, 235, (5, 1, 96, 128))
    assert abs(luma(to_clip(snow).tape.Restore()).mean() - snow.mean()) < 8


def test_a_shot_with_no_clean_frame_still_improves():
    worn = to_clip(damage(pan(6), range(6)))
    result = worn.tape.Restore(worn.tape.Analyze(clean=[]))
    assert psnr(luma(result), pan(6)[:, 0]) > psnr(luma(worn), pan(6)[:, 0]) + 4


@pytest.mark.parametrize("count", [1, 2, 3, 4])
def test_a_shot_of_few_pictures_can_have_marks(count, monkeypatch):
    monkeypatch.setattr(marks, "ONE_SIDED", 0)
    monkeypatch.setattr(marks, "CERTAIN", marks.PLAUSIBLE)
    worn = pan(count)
    worn[0, 0, 40:64] = np.random.default_rng(0).choice([16, 235], (24, 32)).repeat(8, 1)
    assert props(to_clip(worn).tape.Restore(references=0), "TapeDamage")[0] > 0.01


def test_nan_does_not_spread(model):
    frames = pan(3, 128)[:, [0, 0, 0]] / 255
    frames[1, :, 40, 40], frames[1, 0, 50, 50] = np.nan, 0
    assert all(np.isfinite(plane).all() for plane in planes(to_clip(frames, vs.RGBS).tape.Restore(model=model)))


def test_fine_detail_a_ball_a_flash_and_a_fade_survive():
    frames = np.repeat(photo("coffee")[None, :, 100:228, 100:356], 9, 0)
    y, x = np.mgrid[:128, :256]
    frames[:, 0, 100, 30:220] = 230
    frames[:, 0, (x - y > 150) & (x - y < 160)] = 20
    for n in range(9):
        frames[n, 0][np.hypot(x - 20 - 25 * n, y - 50 - 2 * n) < 4] = 235
        frames[n, 0] = 16 + (frames[n, 0] - 16) * (1 - 0.05 * n) + 40 * (n == 4)
    clip = to_clip(frames).text.Text("vstape 1987")
    before, after = luma(clip), luma(clip.tape.Restore())
    assert min(psnr(a, b) for a, b in zip(before, after, strict=True)) > 41
    assert np.abs((after - before).mean((1, 2))).max() < 0.25
    assert max(abs(after - before)[n, 50 + 2 * n, 20 + 25 * n] for n in range(9)) < 15


def test_precisions_agree(clip):
    assert 48 < psnr(*(luma(clip.tape.Restore(precision=name)[2]) for name in ("float32", "bfloat16"))) < 100


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"strength": 1.5}, "strength"),
        ({"strength": float("nan")}, "strength"),
        ({"timing": -0.1}, "timing"),
        ({"noise": 2}, "noise"),
        ({"references": -1}, "references"),
        ({"references": 9}, "references"),
        ({"stride": 2}, "stride"),
        ({"stride": 3}, "one frame a window"),
        ({"tile": 16}, "tile"),
        ({"device": "tpu"}, "device"),
        ({"device": "cuda:99"}, "CUDA"),
        ({"precision": "half"}, "precision"),
        ({"model": "nowhere.pth"}, "no weights file"),
        ({"model": "sprockets"}, "another job"),
    ],
)
def test_wrong_arguments(clip, arguments, words):
    message = error_of(lambda: clip.tape.Restore(**arguments))
    assert message.startswith("Restore: ")
    assert words in message


def test_an_analysis_that_does_not_match_is_refused(clip):
    analysis = clip.tape.Analyze()
    assert "not after" in error_of(lambda: clip.tape.Restore(analysis[1:]))
    assert "not after" in error_of(lambda: clip[:5].tape.Restore(analysis[:5]))
    assert "not after" in error_of(lambda: clip.tape.Restore(analysis[4:] + analysis[:4]))
    assert error_of(lambda: clip.tape.Restore(clip)).startswith("Restore: analysis did not come from Analyze")


def test_bursts_across_the_smoothers_runs_do_not_depend_on_the_order_of_requests():
    clip = to_clip(damage(pan(20, speed=1), [*range(5, 11), 15, 16]), _FieldBased=2)
    analysis, order = clip.tape.Analyze(clean=[0, 1, 13, 19]), np.random.default_rng(0).permutation(20).tolist()
    in_turn, shuffled = luma(clip.tape.Restore(analysis)), clip.tape.Restore(analysis)
    assert all(np.array_equal(shuffled.get_frame(number)[0], in_turn[number]) for number in order)
