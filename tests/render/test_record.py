"""What a result says about how it was made."""

import hashlib
import json
import shutil
from importlib.metadata import version

import av
import numpy as np
import pytest
from captures import capture, copied, counter, pictures, restore
from PIL import Image
from support import props

from vstape.render.source import open_source
from vstape.runtime.weights import PACKAGED


def checksum(path):
    return {"name": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def tags(path):
    with av.open(path) as container:
        return {key.lower(): value for key, value in container.metadata.items()}


def test_the_record_has_checksums_and_restores_own_figures_but_no_path(tmp_path, capsys):
    source, result = capture(tmp_path / "tape.mkv", count=8, hit=[2], dropped=[5]), tmp_path / "out.mkv"
    weights = shutil.copy(PACKAGED / "lite.safetensors", tmp_path / "mine.safetensors")
    Image.new("L", (128, 96), 255).save(tmp_path / "mask.png")
    options = "--model", weights, "--mask", tmp_path / "mask.png", "--noise", 0.5, "--start", 1, "--chunk", 3
    assert restore(source, result, "--record", *options) == 0
    text = (tmp_path / "out.mkv.json").read_text()
    record, signature = json.loads(text), json.loads(tags(result)["encoder_settings"])
    assert (record["sources"], record["result"]) == ([checksum(source)], checksum(result))
    assert signature.items() <= record.items()
    assert (signature["vstape"], signature["weights"]) == (version("vstape"), [checksum(weights)])
    assert signature["settings"].items() >= {"noise": 0.5, "mask": "mask.png", "start": 1}.items()
    assert tmp_path.name not in text + result.read_bytes().decode("latin-1")

    frames, clip = record["frames"], open_source(source).clip
    assert frames["dropped"] == [number == 5 for number in range(1, 8)]
    assert frames["jitter"] == pytest.approx(props(clip.tape.Restore(), "TapeJitter")[1:], abs=1e-5)
    change = abs(pictures(result)[1].astype(int) - pictures(source)[2]).mean()
    assert frames["change"][1] == pytest.approx(change, abs=1e-3)
    said = capsys.readouterr().err
    assert f"jitter {np.mean(frames['jitter']):.2f} pixels" in said
    assert "1 dropped" in said


@pytest.mark.parametrize(("suffix", "tag"), [(".mp4", "keywords"), (".mov", "comment")])
def test_quicktime_files_are_signed_and_keep_their_own_words(tmp_path, suffix, tag):
    plain = tags(copied(counter(tmp_path / "a.mkv", range(2)), f"a{suffix}"))
    assert json.loads(plain[tag])["vstape"] == version("vstape")
    source = counter(tmp_path / "b.mkv", range(2), prepare=lambda file: file.metadata.update({tag: "picnic"}) or ())
    both = tags(copied(source, f"b{suffix}"))
    assert (both[tag], both["encoder_settings"]) == ("picnic", plain[tag])


def test_a_record_replaces_nothing(tmp_path):
    (tmp_path / "out.mkv.json").write_text("mine")
    assert restore(counter(tmp_path / "a.mkv", range(2)), tmp_path / "out.mkv", "--no-tape", "--record") == 1
    assert (tmp_path / "out.mkv.json").read_text() == "mine"
