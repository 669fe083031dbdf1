"""Nothing that a job reads is replaced, and a folder hides no work."""

import sys
from pathlib import Path

import pytest
from captures import counter, numbers, restore
from PIL import Image

from vstape.cli.main import run
from vstape.render import jobs
from vstape.render.shelf import shelf

HEAD = "import os, sys\nimport vapoursynth as vs\n"
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="symbolic links need a privilege on Windows")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "line",
    [
        "a.mkv missing/../a.mkv",
        "a.mkv hard.mkv",
        pytest.param("a.mkv here/a.mkv", marks=needs_links),
        pytest.param("here/soft.mkv a.mkv", marks=needs_links),
        "b.mkv a.mkv --mask a.mkv",
        "named.vpy a.mkv",
        "computed.vpy a.mkv",
        "b.mkv a.mkv --mask computed.vpy",
    ],
)
def test_an_input_is_never_replaced(tmp_path, line, capsys):
    counter(tmp_path / "b.mkv", range(3))
    Path("hard.mkv").hardlink_to(counter(tmp_path / "a.mkv", range(3)))
    if "here" in line:
        Path("soft.mkv").symlink_to("a.mkv")
        Path("here").symlink_to(".")
    for name, source in (("named", "'a.mkv'"), ("computed", "'A.MKV'.lower()")):
        Path(f"{name}.vpy").write_text(f"{HEAD}vs.core.bs.VideoSource({source}, cachemode=0).set_output()")
    before = contents(tmp_path)
    assert restore(*line.split(), "--overwrite") == 1
    assert "another file that this job reads" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_report_does_not_replace_what_a_script_reads(capsys):
    Path("cuts.csv").write_text("3")
    Path("a.vpy").write_text(f"{HEAD}vs.core.std.BlankClip(length=int(open('cuts' + '.csv').read())).set_output()")
    assert run(["report", "a.vpy", "cuts.html", "--overwrite"]) == 1
    assert "another file that this job reads" in capsys.readouterr().err
    assert Path("cuts.csv").read_text() == "3"


def test_an_output_that_cannot_be_written_fails_before_the_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(jobs.Built, "make", lambda *_: pytest.fail("the work began"))
    source = counter(tmp_path / "a.mkv", sound="pcm_f64le", size=(16, 2))
    for output, options in ((source / "out.mkv", ()), ("x" * 300 + ".mkv", ()), ("out.mp4", ("--codec", "x265"))):
        assert restore(source, output, "--no-tape", *options) == 1
        assert "cannot write" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [source]


def test_every_capture_gets_a_result_of_its_own(tmp_path):
    names = ["t.avi", "t.MP4", "t.avi.mkv", "T.mov", "t.mkv/a.ts", "disc.VRO"]
    for name in (*names, ".Trash/old.avi", "$RECYCLE.BIN/old.avi", "._t.avi", "notes.txt"):
        (tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "in" / name).touch()
    results = shelf(Path("in"), Path("out"), ".mkv").results
    assert set(results) == {tmp_path / "in" / name for name in names}
    assert len({str(path).lower() for path in (*results.values(), tmp_path / "out/t.mkv")}) == len(names) + 1


@needs_links
def test_links_are_followed_once_and_an_unreadable_folder_is_a_failure(tmp_path, monkeypatch, capsys):
    for folder in ("in/locked", "disk"):
        Path(folder).mkdir(parents=True)
    counter(tmp_path / "disk/a.mkv", range(3))
    for link, target in (("in/second", "disk"), ("disk/loop", "in"), ("in/unplugged", "nowhere")):
        Path(link).symlink_to(tmp_path / target)
    listed = Path.iterdir
    # Permissions do not stop root.
    monkeypatch.setattr(Path, "iterdir", lambda path: listed(path / "absent" if path.name == "locked" else path))
    assert restore("in", "out", "--no-tape") == 1
    *failures, summary = capsys.readouterr().out.splitlines()
    assert summary == "1 restored, 0 already there, 2 failed"
    assert sorted(Path(line.split(": ")[1]).name for line in failures) == ["locked", "unplugged"]
    assert list(contents(Path("out"))) == [Path("out/second/a.mkv")]


def test_each_script_has_its_own_modules_and_its_own_failure(tmp_path, capsys):
    for tape, length in (("b", 3), ("c", 5)):
        Path("in", tape).mkdir(parents=True)
        Path("in", tape, "settings.py").write_text(f"LENGTH = {length}")
        Path("in", tape, "job.vpy").write_text(
            f"{HEAD}sys.path.insert(0, os.getcwd())\nfrom settings import LENGTH\n"
            "vs.core.std.BlankClip(length=LENGTH).set_output()"
        )
    for name, line in (("exits", "sys.exit(0)"), ("crashes", "os._exit(9)")):
        Path(f"in/a {name}.vpy").write_text(HEAD + line)
    assert restore("in", "out", "--no-tape") == 1
    assert capsys.readouterr().out.splitlines()[-1] == "2 restored, 0 already there, 2 failed"
    assert [len(numbers(f"out/{tape}/job.mkv")) for tape in "bc"] == [3, 5]


@pytest.mark.parametrize("trial", [("--end", 4), ("--start", 1)])
def test_a_trial_does_not_pass_for_the_tape(tmp_path, trial, capsys):
    Path("in").mkdir()
    source = counter(tmp_path / "in/a.avi")
    assert restore(source, "out/a.mkv", "--no-tape", *trial) == 0
    assert restore("in", "out", "--no-tape") == 1
    assert "of 25 frames" in capsys.readouterr().out


@pytest.mark.parametrize("mode", ["1", "L", "P", "I;16", "LA", "RGBA"])
def test_a_mask_marks_only_what_was_drawn(mode):
    from vstape.render.mask import drawn

    picture = Image.new("LA", (8, 4), (255 * ("A" in mode), 0))
    picture.paste((255, 255), (2, 1, 5, 3))
    (picture if "A" in mode else picture.convert("L")).convert(mode).save("mask.png")
    found = drawn(Path("mask.png")).get_frame(0)[0].tolist()
    assert found == [[255 * (2 <= x < 5 and 1 <= y < 3) for x in range(8)] for y in range(4)]
