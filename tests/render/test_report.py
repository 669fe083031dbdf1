"""What a report says about a capture and about a folder."""

import csv
import os
import re
import shutil
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
import vapoursynth as vs
from captures import capture, counter
from support import displaced, noisy, pan, taped, to_clip

from vstape.cli.main import run
from vstape.render.findings import figures
from vstape.render.findings.content import Content, content_of
from vstape.render.findings.measures import measured, timecode
from vstape.render.report import measuring
from vstape.render.report.advice import advice, verdict
from vstape.render.report.page import write_report
from vstape.render.report.passages import passages
from vstape.render.report.pictures import Comparison

NAME = "=1+1 &amp; é.mkv" if sys.platform == "win32" else '=1+1 "<img src=x onerror=document.title=1>" #é%41.mkv'
PAL = Fraction(25)
WIDTH, HEIGHT = 160, 128
JITTER = 3


def report(*words):
    return run(["report", *map(str, words)])


def table(path):
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def stored(path, frames, places=None):
    def paint(place, _):
        return av.VideoFrame.from_ndarray(frames[place].round().clip(0, 255).astype(np.uint8), "yuv444p")

    return counter(path, places or range(len(frames)), format="yuv444p", size=(WIDTH, HEIGHT), paint=paint, sound=None)


def screen(kind, count=1):
    colour = {Content.BLUE_SCREEN: (41, 240, 110), Content.SNOW: (110, 128, 128), Content.BLANK_TAPE: (20, 128, 128)}
    frames = noisy(np.ones((count, 3, HEIGHT, WIDTH)) * np.reshape(colour[kind], (3, 1, 1)))
    frames[:, 0] = noisy(frames[:, 0], 40 * (kind == Content.SNOW))
    return frames


def rows_of(length, **columns):
    """The figures of a sound tape, but for {frame: value} in some columns."""
    rows = np.zeros(length, figures.ROW)
    rows["frame"] = range(length)
    for name, values in columns.items():
        rows[name][list(values)] = list(values.values())
    return rows


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    """Captures with known faults, and their report."""
    top = tmp_path_factory.mktemp("report")
    (top / "tapes/box").mkdir(parents=True)
    sound = taped(pan(24, WIDTH, HEIGHT, 1))
    shifts = np.random.default_rng(0).normal(0, JITTER, (8, HEIGHT))
    stored(top / "tapes/box/worn.mkv", noisy(displaced(sound[:8], shifts)))
    stored(
        top / "tapes/a sound one.mkv",
        np.concatenate([noisy(sound[:8]), *(screen(kind, 2) for kind in list(Content)[1:])]),
    )
    creased = noisy(sound)
    creased[3, 0, 40:48, 20:140] = 235
    stored(top / "tapes" / NAME, creased, [place for place in range(24) if place != 20])
    (top / "tapes/bad.avi").write_text("not video")
    assert report(top / "tapes", top / "shelf.html") == 1
    return top


def page_of(shelf, rank):
    return shelf / table(shelf / "shelf.csv")[rank]["report"]


def test_a_folder_is_ranked_by_what_was_measured(shelf):
    worn, creased, sound, bad = rows = table(shelf / "shelf.csv")
    assert [(row["file"], row["verdict"]) for row in rows] == [
        ("box/worn.mkv", "Damaged throughout"),
        (f"'{NAME}", "Damaged in places"),
        ("a sound one.mkv", "Sound"),
        ("bad.avi", "Failed"),
    ]
    assert float(worn["jitter_pixels"]) == pytest.approx(JITTER, rel=0.2)
    assert float(creased["dropped_per_minute"]) == pytest.approx(60 * 25 / 24)
    assert 1 <= float(creased["lost_percent"]) / (100 * 8 * 120 / (24 * WIDTH * HEIGHT)) < 2
    assert [float(sound[f"{kind}_percent"]) for kind in ("blue_screen", "snow", "blank_tape")] == [14.2857] * 3
    assert "cannot read" in bad["error"]
    assert not any(
        shelf.name in path.read_text("utf-8") for path in shelf.rglob("*") if path.suffix in (".html", ".csv")
    )


def test_a_captures_report_has_its_passages_and_what_would_help(shelf):
    page = page_of(shelf, 1)
    assert [
        (row["file"], row["start"], row["worst_frame"], row["faults"]) for row in table(page.with_suffix(".csv"))
    ] == [
        (f"'{NAME}", "00:00:00.120", "3", "lost signal"),
        (f"'{NAME}", "00:00:00.800", "20", "dropped frames"),
    ]
    html = page.read_text("utf-8")
    assert "Capture those passages again" in html
    assert NAME not in html + (shelf / "shelf.html").read_text("utf-8")
    assert "00:00:00.400 to 00:00:00.480: snow" in page_of(shelf, 2).read_text("utf-8")


def test_a_folder_resumes_and_replaces_nothing_unasked(shelf, tmp_path, capsys):
    shutil.copytree(shelf, tmp_path, dirs_exist_ok=True)
    pages = {path: path.stat().st_mtime_ns for path in (tmp_path / "shelf.reports").rglob("*.html")}
    (tmp_path / "tapes/bad.avi").unlink()
    assert report(tmp_path / "tapes", tmp_path / "shelf.html") == 1
    assert "--overwrite" in capsys.readouterr().err
    for suffix in ("html", "csv"):
        (tmp_path / f"shelf.{suffix}").unlink()
    assert report(tmp_path / "tapes", tmp_path / "shelf.html") == 0
    assert table(tmp_path / "shelf.csv") == table(shelf / "shelf.csv")[:3]
    assert list(pages.values()) == [path.stat().st_mtime_ns for path in pages]


def test_a_capture_resumes_and_is_shown_by_fields(tmp_path, monkeypatch):
    source, stretch, begun = capture(tmp_path / "a.mkv", count=6, hit=[2], combed=True), measuring._stretch, []

    def failing_once(clips, frames, bar):
        begun.append(frames.start)
        if begun == [0, 3]:
            raise OSError("the disk is gone")
        return stretch(clips, frames, bar)

    monkeypatch.setattr(measuring, "STRETCH", 3)
    monkeypatch.setattr(measuring, "_stretch", failing_once)
    monkeypatch.chdir(tmp_path)
    assert [report(source), report(source)] == [1, 0]
    assert begun == [0, 3, 3]
    assert re.search("frame 2, (top|bottom) field", (tmp_path / "a.report.html").read_text("utf-8"))


def test_a_file_that_is_cut_short_is_said_to_be(tmp_path):
    source = counter(tmp_path / "a.mkv", sound=None, codec="rawvideo")
    source.write_bytes(source.read_bytes()[: source.stat().st_size // 4])
    assert report(source, tmp_path / "a.html") == 0
    assert re.search(r"and cut short.*Copy it again", (tmp_path / "a.html").read_text("utf-8"), re.S)


def test_a_quick_pass_samples_all_through():
    for length in (601, 1000, 540_000):
        frames = [number for span in measuring.stretches(length, quick=True) for number in span]
        assert len(set(frames) & set(range(length))) == 600
        assert np.diff([0, *frames, length]).max() <= length / 24
    assert measuring.stretches(90, quick=True) == [range(90)]


def test_head_switching_is_no_dropout():
    marks = np.zeros((480, 100), bool)
    marks[-10:] = marks[100:104:2, :20] = True
    assert measuring.losses(marks, 2) == (1, 40 / 48_000)


@pytest.mark.parametrize("kind", list(Content)[1:], ids=lambda kind: kind.label)
def test_a_screen_with_no_picture_is_named_and_one_with_a_title_is_not(kind):
    frames = screen(kind, 2)
    frames[1, :, 30:90, 40:120] = pan(1, 80, 60)[0]
    frames[1, 0, 30:90, 40:120] += 100
    assert [content_of(frame) for frame in to_clip(frames, vs.YUV422P10).frames()] == [kind, Content.PICTURE]


@pytest.mark.parametrize(
    ("given", "wanted"),
    [("0333003033330", "3" * 13), ("0000330000", None), ("1" * 40 + "0" * 31 + "1" * 40, None), ("0", None)],
)
def test_a_crease_on_blank_tape_is_blank_tape_and_a_recording_is_not(given, wanted):
    rows = rows_of(len(given), content=dict(enumerate(map(int, given))))
    figures.complete(rows, None)
    assert "".join(map(str, rows["content"])) == (wanted or given)


def test_passages_and_timecodes():
    rows = rows_of(100, lost={3: 0.01, 10: 0.02, 80: 0.5}, hop={60: -2}, content={80: Content.SNOW})
    found = [(each.first, each.last, each.worst, each.damaged, each.faults) for each in passages(rows)]
    assert found == [(3, 10, 10, 2, ["lost signal"]), (60, 60, 60, 1, ["hops"])]
    assert passages(rows_of(5)) == []
    assert timecode(25 * 3723 + 1, PAL) == "01:02:03.040"


def test_measures_do_not_depend_on_length_or_on_blank_tape():
    short = rows_of(1500, dropouts={7: 3}, hop={9: 4})
    long = np.concatenate(
        [short, short, rows_of(2, content={0: Content.SNOW, 1: Content.BLANK_TAPE}, dropouts={0: 99})]
    )
    assert measured(long, PAL) == pytest.approx(measured(short, PAL))
    assert (measured(short, PAL)["dropouts_per_minute"], measured(short, PAL)["hops_per_minute"]) == (3, 1)


def test_a_sound_tape_and_an_empty_one_are_said_to_be():
    sound, empty = rows_of(9), rows_of(1, content={0: Content.BLUE_SCREEN})
    assert (verdict(sound), advice(sound, measured(sound, PAL))) == ("Sound", ["Nothing needs to be done."])
    assert verdict(rows_of(200, lost={5: 0.5})) == "Mostly sound"
    assert verdict(empty) == "No picture"
    assert "Check the cables" in advice(empty, measured(empty, PAL))[0]


def test_six_hours_make_a_small_page(tmp_path):
    rows, random, compared = rows_of(6 * 3600 * 25), np.random.default_rng(0), []
    for name in figures.MEASURED:
        rows[name] = random.random(len(rows)) * (random.random(len(rows)) < 0.001)

    def compare(number):
        compared.append(number)
        return Comparison("top field", (4, 3), "", "", "")

    write_report(tmp_path / "a.html", "a", rows, len(rows), PAL, compare)
    assert len(table(tmp_path / "a.csv")) > 500
    assert len(compared) == 8
    assert (tmp_path / "a.html").stat().st_size < 50_000


PROBE = """<!doctype html><iframe src="shelf.html" width="320" height="600"></iframe><script>
const frame = document.querySelector("iframe"), found = [];
frame.onload = () => {
    const page = frame.contentDocument, slider = page.querySelector("[type=range]");
    found.push(page.documentElement.scrollWidth <= page.documentElement.clientWidth);
    if (!slider) return page.links[1].click();
    const [, after, marks] = page.images, shown = () => getComputedStyle(marks).display;
    slider.value = 20;
    slider.dispatchEvent(new Event("input"));
    found.push([...page.images].filter(image => image.naturalWidth).length, getComputedStyle(after).clipPath, shown());
    page.querySelector("[type=checkbox]").click();
    found.push(shown(), page.title.slice(0, 4));
    document.body.textContent = found.join("|");
};
</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_pages_link_fit_and_work_in_a_narrow_browser(shelf, tmp_path):
    (shelf / "probe.html").write_text(PROBE)
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --allow-file-access-from-files --virtual-time-budget=5000 --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags.split(), f"--user-data-dir={tmp_path}", (shelf / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert "true|true|6|inset(0px 0px 0px 20%)|none|block|=1+1" in dom
