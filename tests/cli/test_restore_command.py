import signal
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from captures import capture, described, pictures, restore, sound, wait_for
from support import SOURCE, program, psnr

from vstape.render import jobs


@pytest.fixture(scope="module")
def tape(tmp_path_factory):
    return capture(tmp_path_factory.mktemp("tape") / "tape.mkv", order="bff", combed=True)


@pytest.fixture(scope="module")
def restored(tape):
    assert restore(tape, tape.with_name("restored.mkv")) == 0
    return pictures(tape.with_name("restored.mkv"))


def test_a_job_with_no_network_does_not_import_torch(tape, tmp_path):
    script = "import sys; from vstape.cli.main import run; sys.exit(run() or 'torch' in sys.modules)"
    words = "restore", tape, tmp_path / "a.mkv", "--no-tape"
    assert subprocess.run([sys.executable, "-c", script, *words]).returncode == 0


def test_the_command_gives_the_filters_frames(tape, restored):
    from support import luma

    from vstape.render.source import open_source

    assert np.array_equal(restored, luma(open_source(tape).clip.tape.Restore()))
    assert not np.array_equal(restored, pictures(tape))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("ffv1.mkv", {"format": "yuv422p10le", "audio": ["flac", "pcm_s24le"]}),
        ("rgb.mkv", {"format": "bgr0", "order": "prog", "audio": []}),
        ("huffyuv.avi", {"codec": "huffyuv", "order": "bff"}),
        (
            "dv.avi",
            {
                "codec": "dvvideo",
                "format": "yuv411p",
                "size": (720, 480),
                "rate": Fraction(30000, 1001),
                "order": "bff",
                "aspect": Fraction(8, 9),
            },
        ),
        ("mpeg2.mpg", {"codec": "mpeg2video", "format": "yuv420p", "audio": ["mp2"]}),
        ("h264.mp4", {"codec": "libx264", "format": "yuv420p", "audio": ["aac"], "rate": Fraction(30000, 1001)}),
    ],
)
def test_everything_but_the_damage_is_kept(tmp_path, name, settings):
    source, output = capture(tmp_path / name, combed=True, **settings), tmp_path / "out.mkv"
    before = source.read_bytes()
    assert restore(source, output, "--no-tape", "--chunk", 5) == 0
    assert np.array_equal(pictures(output), pictures(source))
    order = settings.get("order", "tff")
    assert described(output) == described(source) | {"order": order != "prog" and order}
    assert sound(output) == sound(source)
    assert source.read_bytes() == before
    assert {path.name for path in tmp_path.iterdir()} == {name, "out.mkv"}


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "x264"), ("a.mkv", "x264"), ("a.mkv", "x265"), ("a.mp4", "x265"), ("a.mov", "prores")]
)
def test_presets_join_their_chunks_in_order(tape, tmp_path, name, codec):
    assert restore(tape, tmp_path / name, "--no-tape", "--chunk", 5, "--codec", codec, "--keep-format") == 0
    result = pictures(tmp_path / name) / (4 if codec == "prores" else 1)
    assert min(psnr(a, b) for a, b in zip(result, pictures(tape), strict=True)) > 30
    ours, theirs = described(tmp_path / name), described(tape)
    for key in ("rate", "aspect", "colours", *["order"] * (codec != "x265")):
        assert ours[key] == theirs[key]
    assert sound(tmp_path / name) == sound(tape)


def test_dropped_frames_are_filled_so_that_sound_stays_in_step(tmp_path):
    source = capture(tmp_path / "drops.avi", codec="huffyuv", dropped=(4, 5))
    assert restore(source, tmp_path / "out.mkv", "--no-tape") == 0
    result = pictures(tmp_path / "out.mkv")
    assert len(result) == 12
    assert np.array_equal(np.delete(result, (4, 5), 0), pictures(source))


def test_a_range_has_the_same_frames_and_exactly_their_sound(tape, restored, tmp_path):
    assert restore(tape, tmp_path / "part.mkv", "--start", 3, "--end", 7) == 0
    assert np.array_equal(pictures(tmp_path / "part.mkv"), restored[3:8])
    frame = 48000 // 25 * 4
    assert sound(tmp_path / "part.mkv") == [(0, sound(tape)[0][1][3 * frame : 8 * frame])]


def test_a_truncated_file_gives_what_is_there_and_says_so(tmp_path, caplog):
    source = capture(tmp_path / "cut.mkv", count=40)
    whole = pictures(source)
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 2])
    assert restore(source, tmp_path / "out.mkv", "--no-tape") == 0
    assert np.array_equal(pictures(tmp_path / "out.mkv")[:15], whole[:15])
    assert "cut short" in caplog.text


@pytest.mark.parametrize(
    "name", ["two words", "it's", "100%d", "-dash", "été Ñandú", *['"quoted"', "pipe:a"] * (sys.platform != "win32")]
)
def test_awkward_names(tape, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / f"{name}.mkv").write_bytes(tape.read_bytes())
    assert restore("--no-tape", "--", f"{name}.mkv", f"{name} out.mkv") == 0
    assert np.array_equal(pictures(tmp_path / f"{name} out.mkv"), pictures(tape))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_script_with_sound(tmp_path, encoding):
    lines = "clip.resize.Point(format=vs.YUV444PS).set_output()\ncore.std.BlankAudio(length=21168).set_output(1)\n"
    (tmp_path / "a.vpy").write_text(f"# café\n{SOURCE}{lines}", encoding, newline="\r\n")
    assert restore(tmp_path / "a.vpy", tmp_path / "out.mkv", "--no-tape", "--scratches") == 0
    assert len(pictures(tmp_path / "out.mkv")) == 12
    assert sound(tmp_path / "out.mkv") == [(0, bytes(21168 * 4))]


def test_a_mask_file(tape, restored, tmp_path):
    from PIL import Image

    mask = Image.new("RGB", (128, 96))
    mask.paste("white", (0, 48, 128, 96))
    mask.save(tmp_path / "mask.png")
    assert restore(tape, tmp_path / "out.mkv", "--mask", tmp_path / "mask.png") == 0
    assert np.array_equal(pictures(tmp_path / "out.mkv"), np.concatenate([pictures(tape)[:, :48], restored[:, 48:]], 1))


def test_refusals_leave_everything_as_it_was(tape, tmp_path, capsys):
    (tmp_path / "old.mkv").write_text("precious")
    (tmp_path / "bad.vpy").write_text("import vapoursynth\n1 / 0\n")
    (tmp_path / "link.mkv").hardlink_to(tape)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    new = tmp_path / "new.mkv"
    for words, message in [
        ((tape, tmp_path / "old.mkv"), "--overwrite"),
        ((tape, tmp_path / "link.mkv", "--overwrite"), "is the source"),
        ((tmp_path / "old.mkv", new), "cannot read"),
        ((tmp_path / "none.mkv", new), "no file"),
        ((tmp_path / "bad.vpy", new), "line 2"),
        ((tape, tmp_path / "new.gif"), ".mkv"),
        ((tape, tmp_path / "new.mp4", "--codec", "ffv1"), "cannot hold"),
        ((tape, new, "--end", 12), "0 to 11"),
        ((tape, new, "--strength", 2), "strength"),
        ((tape, new, "--overscan"), "no sprocket holes"),
        ((tape, new, "--margin", 0.1), "add --overscan"),
        ((tape, new, "--overscan", "--gauge", "35mm"), "gauge is '35mm'"),
        ((tape, new, "--overscan", "--offset", 0, -2), "offset is -2"),
    ]:
        assert restore(*words) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert restore(tape, tmp_path / "old.mkv", "--overwrite", "--no-tape") == 0
    assert len(pictures(tmp_path / "old.mkv")) == 12


@pytest.mark.parametrize(
    "stop",
    [signal.SIGTERM, *[pytest.param(signal.SIGINT, marks=pytest.mark.long)] * (sys.platform != "win32")],
    ids=lambda stop: stop.name,
)
def test_a_killed_run_resumes_to_the_same_frames(tape, restored, tmp_path, monkeypatch, stop):
    output = tmp_path / "out.mkv"
    with subprocess.Popen([program("vstape"), "restore", tape, output, "--chunk", "1"]) as process:
        wait_for(lambda: list(tmp_path.glob("*/*.mkv")))
        process.send_signal(stop)
        assert process.wait(60)
    assert not output.exists()
    done, encoded, encode = len(list(tmp_path.glob("*/*.mkv"))), [], jobs.encode
    monkeypatch.setattr(jobs, "encode", lambda *arguments: encoded.append(encode(*arguments)))
    assert restore(tape, output, "--chunk", 1) == 0
    assert len(encoded) == 12 - done
    assert np.array_equal(pictures(output), restored)
    assert list(tmp_path.iterdir()) == [output]


def test_a_folder_goes_on_past_a_bad_file_on_several_workers(tape, tmp_path, capsys):
    shelf = tmp_path / "shelf"
    (shelf / "box").mkdir(parents=True)
    for name in ("box/b.mkv", "c.mkv", "c.avi"):
        (shelf / name).write_bytes(tape.read_bytes())
    for name in ("a.mkv", "notes.txt"):
        (shelf / name).write_text("not video")
    for summary in ("3 restored, 0 already there, 1 failed", "0 restored, 3 already there, 1 failed"):
        assert restore(shelf, shelf / "done", "--no-tape", "--device", "cpu,cpu", "--chunk", 4) == 1
        assert capsys.readouterr().out.splitlines()[-1] == summary
    assert all(
        np.array_equal(pictures(shelf / "done" / name), pictures(tape))
        for name in ("box/b.mkv", "c.mkv.mkv", "c.avi.mkv")
    )


def test_sound_that_starts_late_stays_late(tmp_path):
    source = capture(tmp_path / "late.mkv", delay=4800)
    assert restore(source, tmp_path / "out.mkv", "--no-tape") == 0
    with av.open(tmp_path / "out.mkv") as container:
        assert next(container.decode(audio=0)).time == pytest.approx(0.1)
