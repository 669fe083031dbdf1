import os
import shutil
import subprocess
import sys

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image
from support import ROOT, SOURCE, damage, error_of, pan, planes, props, references, same, to_clip
from vapoursynth import RGB24, YUV420P8, core

from vstape.filters.vs.frames import Frame
from vstape.tape.analysis.scorer import PROMPTS, Scorer

HIT = [1, 2, 5, 8, 9, 10]


@pytest.fixture(scope="module")
def clip():
    return to_clip(damage(pan(12, 320, 240), HIT))


@pytest.fixture
def scored(monkeypatch):
    """The size of each batch that reaches CLIP."""
    batches, embed = [], Scorer.embed
    monkeypatch.setattr(
        Scorer, "embed", lambda self, crops, device: batches.append(len(crops)) or embed(self, crops, device)
    )
    return batches


def test_finds_the_clean_frames_and_refers_only_to_them(clip):
    analysis = clip.tape.Analyze()
    assert same(analysis, clip)
    assert props(analysis, "TapeClean") == [number not in HIT for number in range(12)]
    for number, found in enumerate(references(analysis)):
        assert set(found) == set(range(12)) - {*HIT, number}
    assert references(analysis)[10][0] == 11


def test_scoring_matches_open_clips_own_pipeline(clip):
    model, _, prepare = open_clip.create_model_and_transforms("ViT-B-32-quickgelu", "openai")
    image = Image.fromarray(np.stack(planes(clip[0].resize.Point(format=RGB24, matrix_in_s="170m")), -1)[0])
    scorer, cpu = Scorer("ViT-B-32", torch.float32), torch.device("cpu")
    with torch.inference_mode():
        picture = Frame(clip.get_frame(0))
        ours = scorer.embed(scorer.crop(picture.pixels("yuv"), picture.format.matrix, cpu)[None], cpu)[0]
        assert ours @ model.encode_image(prepare(image)[None], normalize=True)[0].numpy() > 0.995
        texts = model.encode_text(open_clip.tokenize(PROMPTS), normalize=True).mean(0)
        assert np.allclose(scorer.embed_prompts(PROMPTS, cpu), (texts / texts.norm()).numpy(), atol=1e-5)


def test_a_wholly_clean_or_constant_clip_is_all_clean():
    for speed in (0, 1):
        assert all(props(to_clip(pan(12, 320, 240, speed)).tape.Analyze(), "TapeClean"))


def test_clean_overrides_the_verdict(clip):
    analysis = clip.tape.Analyze(clean=5)
    assert props(analysis, "TapeClean") == [number == 5 for number in range(12)]
    assert references(analysis) == [[5] * (number != 5) for number in range(12)]


def test_a_stored_index_gives_the_same_answers_without_clip(clip, tmp_path, scored, monkeypatch):
    index = str(tmp_path / "ünï cödé" / ("long" * 50) / "tape.index")
    first = props(clip.tape.Analyze(index=index), "TapeScore")
    assert scored
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert props(clip.tape.Analyze(index=index), "TapeScore") == first


def test_an_index_from_the_first_release_still_answers(tmp_path, monkeypatch):
    index = shutil.copy(ROOT / "tests" / "data" / "format-1.tapeindex", tmp_path)
    clip = core.std.BlankClip(None, 64, 48, YUV420P8, 1, color=[90, 100, 150])
    clip = clip.std.AddBorders(16, 0, 16, 0, [200, 128, 60])
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert props(clip.tape.Analyze(index=index, device="cpu"), "TapeScore") == [pytest.approx(0.379794, abs=1e-6)]


def test_an_index_from_the_first_release_knows_untagged_608_lines(tmp_path, monkeypatch):
    index = shutil.copy(ROOT / "tests" / "data" / "format-1-608.tapeindex", tmp_path)
    clip = core.std.BlankClip(None, 720, 608, YUV420P8, 1, color=[90, 100, 150]).std.RemoveFrameProps()
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert props(clip.tape.Analyze(index=index), "TapeScore") == [pytest.approx(-0.12623, abs=1e-6)]


def test_a_change_never_gets_a_stale_answer(clip, tmp_path):
    def scores(clip, index="shared", **arguments):
        return props(clip.tape.Analyze(index=str(tmp_path / index), **arguments), "TapeScore")

    original, edited = scores(clip), clip[:3] + clip[3].std.Invert() + clip[4:]
    assert scores(edited) == scores(edited, "fresh") != original
    assert scores(clip.std.SetFrameProps(_Range=1)) != original
    assert scores(clip, prompts="a cat") == scores(clip, "fresh", prompts=["a cat"]) != original


def test_a_different_scorer_has_its_own_entries():
    names = "ViT-B-32", "RN50x4", "ViT-B-32/laion2b_s34b_b79k"
    assert len({Scorer(name, torch.float32).identity for name in names}) == 3


def test_the_papers_scorer_runs(clip, tmp_path):
    """With random weights, since OpenAI's RN50x4 is a large download."""
    name = Scorer("RN50x4", torch.float32).architecture
    assert open_clip.get_pretrained_cfg(name, "openai")
    torch.manual_seed(0)
    torch.save(open_clip.create_model(name).half().state_dict(), tmp_path / "rn.pt")
    assert np.isfinite(props(clip[:2].tape.Analyze(scorer=f"{name}/{tmp_path / 'rn.pt'}"), "TapeScore")).all()


def test_only_a_neighbourhood_is_analysed(scored, tmp_path):
    asked, frame = set(), to_clip(pan(1, 64, 48))
    tape = frame * 180_000
    watched = tape.std.ModifyFrame(tape, lambda n, f: asked.add(n) or f)
    watched.tape.Restore().get_frame(90_000)
    assert 100 < len(asked) <= 256
    assert max(abs(number - 90_000) for number in asked) < 200


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"clean": [12]}, "from 0 to 11"),
        ({"prompts": []}, "prompts"),
        ({"scorer": "nonsense"}, "list_pretrained"),
        ({"index": "."}, "folder"),
    ],
)
def test_wrong_arguments(clip, arguments, words):
    message = error_of(lambda: clip.tape.Analyze(**arguments))
    assert message.startswith("Analyze: ")
    assert words in message


def test_without_a_network_or_a_cached_model_the_error_says_what_to_do(tmp_path):
    script = SOURCE + "try: clip.tape.Restore().get_frame(0)\nexcept vs.Error as error: print(str(error).strip())"
    folders = {name: str(tmp_path / name) for name in ("HF_HOME", "HF_HUB_CACHE", "VSTAPE_CACHE")}
    run = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | folders | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    (line,) = run.stdout.splitlines()
    assert line.startswith("Restore: the CLIP model ViT-B-32 is not on this computer")
    assert "https://huggingface.co/timm/" in line
