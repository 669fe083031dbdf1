"""A job gives one true result, whatever changes meanwhile."""

import os
from pathlib import Path

import pytest
from captures import counter, numbers, restore, striped

from vstape.render import jobs
from vstape.render.jobs import Built

SCRIPT = """\
import os, sys
import vapoursynth as vs
sys.path.insert(0, os.getcwd())
sys.modules.pop("trim", None)
from trim import FIRST
clip = vs.core.bs.VideoSource("cap.avi", cachemode=0)[FIRST : FIRST + 20]
"""
OLD, NEW = [*range(20)], [*range(100, 120)]


def record(first):
    counter(Path("cap.avi"), codec="rawvideo", sound=None, paint=lambda place, size: striped(first + place, size))
    os.utime("cap.avi", (0, first))


@pytest.fixture(autouse=True)
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    record(0)
    Path("trim.py").write_text("FIRST = 0")
    Path("a.vpy").write_text(SCRIPT + "clip.set_output()\n")


def job(source, *options, midway=lambda: None):
    """Run a job of four pieces, and call `midway` after the second. Return its status and how many pieces it made."""
    made, make = [], Built.make

    def counted(*arguments):
        made.append(make(*arguments))
        if len(made) == 2:
            midway()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Built, "make", counted)
        return restore(source, "out.mkv", "--no-tape", "--chunk", 5, "--end", 19, *options), len(made)


def power_cut():
    raise OSError("the power went")


def test_saving_the_script_or_its_module_changes_nothing():
    def save():
        Path("a.vpy").write_text(SCRIPT + "clip[::-1].set_output()\n")
        Path("trim.py").write_text("FIRST = 3")

    assert job("a.vpy", midway=save) == (0, 4)
    assert numbers("out.mkv") == OLD


@pytest.mark.parametrize("source", ["a.vpy", "cap.avi"])
def test_capturing_again_during_the_job_fails_plainly(source, capsys):
    assert job(source, midway=lambda: record(100))[0] == 1
    assert "cap.avi changed during the job" in capsys.readouterr().err
    assert job(source) == (0, 4)
    assert numbers("out.mkv") == NEW


@pytest.mark.parametrize("source", ["a.vpy", "cap.avi"])
def test_pieces_are_reused_while_the_pixels_are_the_same(source):
    assert job(source, midway=power_cut) == (1, 2)
    Path("cap.avi").touch()
    assert job(source) == (0, 2)
    assert numbers("out.mkv") == OLD


@pytest.mark.parametrize("source", ["a.vpy", "cap.avi"])
def test_pieces_of_an_old_capture_are_not_reused_whatever_its_date(source):
    assert job(source, midway=power_cut) == (1, 2)
    record(100)
    os.utime("cap.avi", (0, 0))
    assert job(source) == (0, 4)
    assert numbers("out.mkv") == NEW


def test_pieces_are_not_reused_after_a_module_changes():
    assert job("a.vpy", midway=power_cut) == (1, 2)
    Path("trim.py").write_text("FIRST = 3")
    assert job("a.vpy") == (0, 4)
    assert numbers("out.mkv") == [*range(3, 23)]


@pytest.mark.parametrize("change", ["option", "scorer", "code", "piece"])
def test_nor_after_any_other_change(change, monkeypatch):
    Path("clip.pt").write_text("old")
    options = ["--scorer", "ViT-B-32/clip.pt"]
    assert job("cap.avi", *options, midway=power_cut) == (1, 2)
    match change:
        case "option":
            options += ["--field-order", "tff"]
        case "scorer":
            Path("clip.pt").write_text("new")
        case "code":
            monkeypatch.setattr(jobs, "own_digest", lambda: "another")
        case "piece":
            for piece in Path().glob("*/*.mkv"):
                piece.write_bytes(piece.read_bytes()[:900])
    assert job("cap.avi", *options) == (0, 4)


@pytest.mark.parametrize("name", ["render/encoder.py", "runtime/packaged/lite.safetensors"])
def test_our_code_and_weights_are_known_by_their_content(tmp_path, monkeypatch, name):
    monkeypatch.setattr(jobs, "__file__", str(tmp_path / "vstape/render/jobs.py"))
    (file := tmp_path / "vstape" / name).parent.mkdir(parents=True)
    digests = set()
    for content in ("old", "new", "old"):
        file.write_text(content)
        digests.add(jobs.own_digest.__wrapped__())
    assert len(digests) == 2


def test_a_worker_that_dies_costs_only_its_piece(caplog):
    dying = """
def once(n, f):
    if n == 7 and os.getpid() != COMMAND and not os.path.exists(MARK):
        open(MARK, "w").close()
        os._exit(9)
    return f
clip.std.ModifyFrame(clip, once).set_output()
"""
    Path("a.vpy").write_text(f"{SCRIPT}COMMAND, MARK = {os.getpid()}, os.path.abspath('di' + 'ed'){dying}")
    assert job("a.vpy", "--device", "cpu,cpu")[0] == 0
    assert numbers("out.mkv") == OLD
    assert caplog.text.count("a worker died") == 1
