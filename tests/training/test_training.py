import contextlib

import pytest
import torch
import torchvision
from captures import capture
from support import pan
from torch import nn

from vstape.cli.main import run
from vstape.film.scratches.network import ScratchNet
from vstape.film.sprockets.network import SprocketNet
from vstape.simulate.tape import timing
from vstape.simulate.tape.playback import Tape
from vstape.tape import models
from vstape.training import loop, paper
from vstape.training.muon import muon
from vstape.video.lines import shift_lines
from vstape.video.tensors import to_float


@pytest.mark.parametrize("seed", range(40))
def test_the_simulator_is_seeded_and_takes_any_size(seed):
    height, width = [(1, 1), (3, 70), (49, 64), (96, 131)][seed % 4]
    picture = to_float(torch.from_numpy(pan(1, width, height)))[0]
    played = [Tape(seed, seed % 3 > 0).play(picture, number) for number in range(4)]
    assert all(frame.picture.shape == picture.shape and frame.picture.abs().max() < 1.1 for frame in played)
    assert Tape(seed, seed % 3 > 0).play(picture, 2).picture.equal(played[2].picture)


def test_the_reported_shifts_undo_the_jitter():
    picture = to_float(torch.from_numpy(pan(1)))[0]
    for seed in range(4):
        tape = Tape(seed, False, {timing.jitter: (9, 9), timing.waving: (9, 9)})
        played = tape.play(picture, 1)
        before, after = (
            (each - tape.at_best(picture))[..., 50:-50].abs().mean()
            for each in (played.picture, torch.from_numpy(shift_lines(played.picture.numpy(), played.shifts.numpy())))
        )
        assert after < before / 2


class Line:
    """A task that can be solved exactly, and that breaks at a chosen step."""

    schedule = staticmethod(loop.warm_then_cool)

    def __init__(self, breaks_at=None):
        torch.manual_seed(0)
        self.model, self.breaks_at, self.seen = nn.Linear(3, 2), breaks_at, []

    def optimisers(self):
        return muon(self.model, 0.1)

    def helped(self, workers, step):
        return contextlib.nullcontext()

    def validate(self, model):
        return model.bias.sum().item()

    def loss(self, step):
        if step == self.breaks_at:
            raise KeyboardInterrupt
        self.seen.append(step)
        x = torch.randn(16, 3, generator=torch.Generator().manual_seed(step))
        return (self.model(x) - x[:, :2] - 1).square().mean()


def test_the_loop_learns_and_resumes_exactly(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(loop, "SAVE_EVERY", -1)
    whole, broken, resumed = [], [], Line()
    loop.fit(Line(), 120, tmp_path / "resume", whole.append)
    assert torch.allclose(whole[-1].weight, torch.eye(2, 3), atol=0.1)
    assert f"step 120: validation loss {whole[-1].bias.sum():.4f}" in capsys.readouterr().err
    with pytest.raises(KeyboardInterrupt):
        loop.fit(Line(50), 120, tmp_path / "resume", broken.append)
    loop.fit(resumed, 120, tmp_path / "resume", broken.append)
    assert resumed.seen == list(range(50, 120))
    assert broken[-1].weight.equal(whole[-1].weight)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def footage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("footage")
    for part, hit in (("input", (2, 5)), ("gt", ())):
        (folder / part / "videos").mkdir(parents=True)
        capture(folder / part / "videos" / "a.mkv", size=(160, 128), order="prog", hit=hit)
    return folder


def changed(output, start):
    before, after = (models.load(each, ScratchNet, SprocketNet).state_dict() for each in (start, output))
    return {name.split(".")[0] for name in before if not before[name].equal(after[name])}


@pytest.mark.parametrize(
    ("options", "part"),
    [
        (["lite"], "fusion"),
        (["lite", "--part", "aligner"], "aligner"),
        (["lite", "--part", "smoother"], "smoother"),
        (["lite", "--part", "steadier"], "steadier"),
        (["lite", "--part", "inspector", "--workers", "1"], "inspector"),
        (["scratches"], "write"),
        (["sprockets"], "head"),
    ],
)
@pytest.mark.long
def test_fine_tuning_starts_from_the_packaged_weights(footage, tmp_path, options, part):
    assert (
        run(["train", str(footage / "gt"), str(tmp_path / "out"), "--steps", "2", "--batch", "2", "--model", *options])
        == 0
    )
    moved = changed(tmp_path / "out", options[0])
    assert moved == {part} if options[0] == "lite" else part in moved


@pytest.mark.parametrize("folder", [".", "gt"], ids=["pairs", "simulated"])
@pytest.mark.long
def test_the_papers_recipe(footage, tmp_path, small_paper, monkeypatch, folder):
    # VGG-19 is a download, so its place is taken by the same layers with random weights.
    monkeypatch.setattr(paper, "vgg19", lambda: torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"]))
    assert (
        run(
            [
                "train",
                str(footage / folder),
                str(tmp_path / "out"),
                "--steps",
                "1",
                "--batch",
                "1",
                "--model",
                small_paper,
            ]
        )
        == 0
    )
    moved = changed(tmp_path / "out", small_paper)
    assert {"encoding_layers", "mrsff_layers", "decoding_layers"} <= moved
    assert "ref_feature_extractor" not in moved


def test_a_new_paper_network_has_imagenets_extractor():
    import timm

    extractor, picture = paper.pretrained().ref_feature_extractor.eval(), torch.rand(1, 3, 224, 224)
    swin = timm.create_model(paper.EXTRACTOR, pretrained=True, features_only=True).eval()
    with torch.no_grad():
        assert torch.allclose(extractor(picture)[2], swin((picture - extractor.mean) / extractor.std)[2], atol=1e-2)
