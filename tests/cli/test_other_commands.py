import numpy as np
import pytest
import torch
import torchvision
from captures import capture, pictures
from PIL import Image
from support import luma, psnr

from vstape.cli.demo import HEIGHT, WIDTH, pan
from vstape.cli.main import run
from vstape.tape.analysis.scorer import Scorer
from vstape.training import footage


def vstape(*words):
    return run(list(map(str, words)))


@pytest.mark.long
def test_the_demo_restores_its_own_damage(tmp_path):
    assert vstape("demo", tmp_path) == 0
    truth = luma(pan())
    assert psnr(pictures(tmp_path / "restored.mkv"), truth) > psnr(pictures(tmp_path / "damaged.mkv"), truth) + 8
    assert Image.open(tmp_path / "before-after.png").size == (2 * WIDTH, HEIGHT)
    assert vstape("demo", tmp_path) == 1


def test_analyze_fills_the_cache_that_restore_uses_and_cache_clears(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path))
    source = capture(tmp_path / "tape.mkv")
    assert vstape("analyze", source) == 0
    assert capsys.readouterr().out == "12 frames: 8 clean, 4 damaged\n"
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert vstape("analyze", source) == 0
    assert vstape("restore", source, tmp_path / "out.mkv") == 0
    vstape("cache")
    assert "128x96-YUV422P8.tapeindex" in capsys.readouterr().out
    vstape("cache", "--clear")
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"tape.mkv", "out.mkv"}


def test_degrade_follows_its_seed(tmp_path):
    source = capture(tmp_path / "clean.mkv", hit=())
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        assert vstape("degrade", source, tmp_path / f"{name}.mkv", "--seed", seed) == 0
    a, b, c = (pictures(tmp_path / f"{name}.mkv") for name in "abc")
    assert np.array_equal(a, b)
    assert psnr(a, c) < 35


@pytest.mark.parametrize(("suffix", "kind", "white"), [("png", "u2", 65535), ("tif", ">u2", 65535), ("tif", "f4", 1)])
def test_deep_grey_training_stills_keep_their_levels(tmp_path, suffix, kind, white):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    Image.fromarray(ramp).save(tmp_path / "plain.png")
    Image.fromarray((ramp * (white / 255)).astype(kind)).save(tmp_path / f"deep.{suffix}")
    assert torch.equal(*footage.read([tmp_path / "plain.png", tmp_path / f"deep.{suffix}"]))


@pytest.mark.long
def test_eval_scores_pairs(tmp_path, monkeypatch, capsys):
    # AlexNet is a download, so its place is taken by the same network with seeded weights.
    torch.manual_seed(0)
    alexnet = torchvision.models.alexnet()
    monkeypatch.setattr(torchvision.models, "alexnet", lambda **_: alexnet)
    for part, hit in (("input", (2, 5, 6, 9)), ("gt", ())):
        (tmp_path / part / "videos").mkdir(parents=True)
        capture(tmp_path / part / "videos" / "a.mkv", order="prog", hit=hit)

    def means(strength):
        assert vstape("eval", tmp_path, "--strength", strength) == 0
        words = capsys.readouterr().out.splitlines()[-1].split()
        return dict(zip(words[:-1:2], map(float, words[1::2]), strict=True))

    before, after = means(0), means(1)
    assert list(after) == ["PSNR", "SSIM", "LPIPS", "VMAF"]
    assert after["SSIM"] > before["SSIM"]
    assert after["LPIPS"] < before["LPIPS"]
    assert after["VMAF"] > before["VMAF"]
