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

from vstape.errors import TapeError
from vstape.filters.survey import sample_numbers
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


@pytest.mark.long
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


@pytest.mark.long
def test_a_change_never_gets_a_stale_answer(clip, tmp_path):
    def scores(clip, index="shared", **arguments):
        return props(clip.tape.Analyze(index=str(tmp_path / index), **arguments), "TapeScore")

    original, edited = scores(clip), clip[:3] + clip[3].std.Invert() + clip[4:]
    assert scores(edited) == scores(edited, "fresh") != original
    assert scores(clip.std.SetFrameProps(_Range=1)) != original
    assert scores(clip, prompts="a cat") == scores(clip, "fresh", prompts=["a cat"]) != original


@pytest.mark.parametrize("seed", range(2))
def test_nothing_analysed_before_changes_a_result(tmp_path, seed):
    random = np.random.default_rng(seed)
    frames = damage(pan(4, 64, 48), [2], seed)
    frames[:, 1:, 0::4] += 40
    clip = to_clip(frames, YUV420P8)
    choices = {"_FieldBased": [0, 1, 2], "_Range": [0, 1], "_Matrix": [1, 6], "_ChromaLocation": [0, 1]}
    tags = {name: int(random.choice(values)) for name, values in choices.items()}

    def scores(clip, index):
        return props(clip.tape.Analyze(index=str(tmp_path / index)), "TapeScore")

    for name, values in choices.items():
        other = 0 if name == "_FieldBased" and tags[name] else values[values.index(tags[name]) - 1]
        scores(clip.std.SetFrameProps(**tags | {name: other})[::-1], "used")
    clip = clip.std.SetFrameProps(**tags)
    assert scores(clip, "used") == scores(clip, "fresh")


def test_a_trim_finds_the_default_index(clip, monkeypatch):
    props(clip.tape.Analyze(), "TapeScore")
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert props(clip[3:8].tape.Analyze(), "TapeClean") == [number not in HIT for number in range(3, 8)]


def test_an_entry_serves_any_device_and_precision(clip, tmp_path, monkeypatch):
    def scores(device, dtype):
        monkeypatch.setattr("vstape.filters.analyze.choose_devices", lambda _: [torch.device(device)])
        monkeypatch.setattr("vstape.filters.analyze.choose_dtype", lambda *_: dtype)
        return props(clip[:3].tape.Analyze(index=str(tmp_path / "index")), "TapeScore")

    first = scores("cpu", torch.float32)
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert scores("cuda", torch.float16) == scores("cpu", torch.bfloat16) == first


def test_the_first_releases_default_index_is_found_at_another_length(tmp_path, monkeypatch):
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path))
    (tmp_path / "indexes").mkdir()
    old = tmp_path / "indexes" / "720x608-YUV420P8-1.tapeindex"
    shutil.copy(ROOT / "tests" / "data" / "format-1-608.tapeindex", old)
    clip = core.std.BlankClip(None, 720, 608, YUV420P8, 2, color=[90, 100, 150]).std.RemoveFrameProps()
    monkeypatch.setattr(Scorer, "_model", lambda *_: pytest.fail("CLIP was loaded"))
    assert props(clip.tape.Analyze(), "TapeScore") == [pytest.approx(-0.12623, abs=1e-6)] * 2


def test_every_tag_gets_its_activation_or_is_refused_by_name():
    accepted = set()
    for name, tag in open_clip.list_pretrained():
        try:
            config = open_clip.get_model_config(Scorer(f"{name}/{tag}", torch.float32).architecture)
        except TapeError as error:
            assert f"{name}/{tag}" in str(error)
        else:
            accepted.add(f"{name}/{tag}")
            assert config.get("quick_gelu", False) == open_clip.get_pretrained_cfg(name, tag).get("quick_gelu", False)
    assert {"ViT-B-32/laion400m_e32", "ViT-B-32/laion2b_s34b_b79k"} <= accepted


def test_a_scorer_file_is_known_by_its_content(tmp_path, monkeypatch):
    (file := tmp_path / "clip.pt").write_text("old")
    before = Scorer(f"ViT-B-32/{file}", torch.float32)
    file.write_text("new")
    assert Scorer(f"ViT-B-32/{file}", torch.float32).identity.current != before.identity.current
    monkeypatch.setattr(open_clip, "create_model", lambda *_, **__: None)
    with pytest.raises(TapeError, match="changed during the job"):
        before.embed_prompts(PROMPTS, torch.device("cpu"))


def test_a_different_scorer_has_its_own_entries():
    names = "ViT-B-32", "RN50x4", "ViT-B-32/laion2b_s34b_b79k"
    assert len({Scorer(name, torch.float32).identity for name in names}) == 3


@pytest.mark.long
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
    watched.tape.Analyze().get_frame(90_000)
    asked -= {0, *sample_numbers(len(tape))}
    assert 100 < len(asked) <= 256
    assert max(abs(number - 90_000) for number in asked) < 200


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"clean": [12]}, "from 0 to 11"),
        ({"prompts": []}, "prompts"),
        ({"scorer": "nonsense"}, "list_pretrained"),
        ({"scorer": "coca_ViT-B-32/laion2b_s13b_b90k"}, "'coca_ViT-B-32/laion2b_s13b_b90k' cannot be used"),
        ({"index": "."}, "folder"),
    ],
)
def test_wrong_arguments(clip, arguments, words):
    message = error_of(lambda: clip.tape.Analyze(**arguments))
    assert message.startswith("Analyze: ")
    assert words in message


def test_without_a_network_or_a_cached_model_the_error_says_what_to_do(tmp_path):
    script = SOURCE + "try: clip.tape.Analyze().get_frame(0)\nexcept vs.Error as error: print(str(error).strip())"
    folders = {name: str(tmp_path / name) for name in ("HF_HOME", "HF_HUB_CACHE", "VSTAPE_CACHE")}
    run = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | folders | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    (line,) = run.stdout.splitlines()
    assert line.startswith("Analyze: the CLIP model ViT-B-32 is not on this computer")
    assert "https://huggingface.co/timm/" in line


def test_a_tape_that_is_damaged_throughout_is_said_to_be():
    assert not any(props(to_clip(damage(pan(5), range(5))).tape.Analyze(), "TapeClean"))


def test_a_change_of_light_is_no_damage():
    frames = pan(8)
    frames[3:5, 0] = frames[3:5, 0] / 4 + 12
    assert all(props(to_clip(frames).tape.Analyze(), "TapeClean"))
