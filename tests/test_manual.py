"""The README's and the guide's commands and scripts, run as printed in a folder outside the checkout.

`pytest -m long tests/test_manual.py` first installs the project as the guide says, with no development packages.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from fractions import Fraction

import numpy as np
import pytest
from captures import capture, described, pictures, sound, woven
from films import scan
from support import ROOT, psnr

from vstape.render.encoder import encode
from vstape.tape.analysis import hub

pytestmark = pytest.mark.skipif(
    sys.platform == "win32" or not all(map(shutil.which, ("bash", "ffmpeg", "uv"))),
    reason="it needs bash, ffmpeg and uv",
)

NTSC = Fraction(30000, 1001)
FRAMES, HIT = 8, 3
FACE = 130
"""Further left there is only one slanted edge, which cannot tell a bend from motion."""
NOT_RUN = "pytest", "--torch-backend", "--device cuda"
"""These tests themselves, and what needs torch's own index or an NVIDIA card."""
INSTALLING = "pip install", "configure_vspipe"
SLOW = "film.vpy", "scorer=", "shelf.html", "--record", "deinterlace.vpy"
OPENING = 'from vapoursynth import core\nclip = core.bs.VideoSource("capture.avi")\n{}clip.set_output()\n'
"""What a fragment of a script takes for granted."""


def blocks(language):
    pages = ((ROOT / name).read_text("utf-8") for name in ("README.md", "docs/guide.md"))
    return [block for page in pages for block in re.findall(rf"^```{language}\n(.*?)^```", page, re.M | re.S)]


LINES = [line for block in blocks("sh") for line in block.splitlines() if not any(word in line for word in NOT_RUN)]
SETUP = [line for line in LINES if any(word in line for word in INSTALLING)]


@pytest.fixture(scope="module", params=["as it is", pytest.param("afresh", marks=pytest.mark.long)])
def shell(request, tmp_path_factory):
    """Runs a line in a folder."""
    home, fresh = tmp_path_factory.mktemp("home"), request.param == "afresh"
    prefix, programs = (home / "venv", home / "venv/bin") if fresh else (sys.prefix, sysconfig.get_path("scripts"))
    environment = os.environ | {
        "VIRTUAL_ENV": str(prefix),
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "XDG_CONFIG_HOME": str(home),
    }

    def run(line, folder):
        # Installing needs the user's own settings for uv, which may name an index.
        settings = os.environ | {"VIRTUAL_ENV": str(prefix)} if "pip install" in line else environment
        command = ["bash", "-o", "pipefail", "-c", line]
        subprocess.run(command, cwd=folder, env=settings, stdin=subprocess.DEVNULL, check=True)

    if fresh:
        subprocess.run(["uv", "venv", "--python", sys.executable, prefix], cwd=home, check=True)
    for line in SETUP:
        if fresh or "pip install" not in line:
            run(line, ROOT)
    return run


@pytest.fixture
def folder(tmp_path):
    """What the manual expects its reader to have. AVI has no tags, so this capture is Matroska under that name."""
    source = capture(tmp_path / "a.mkv", order="bff", combed=True, rate=NTSC, count=FRAMES, hit=[HIT], left=FACE)
    (tmp_path / "tapes").mkdir()
    shutil.copy(source, tmp_path / "tapes")
    source.rename(tmp_path / "capture.avi")
    for script in (ROOT / "scripts").glob("*.vpy"):
        shutil.copy(script, tmp_path)
    return tmp_path


def check_repaired(result, source):
    truth = woven(FRAMES, "bff", FACE)[HIT, 0]
    assert len(pictures(result)) == FRAMES
    assert psnr(pictures(result)[HIT], truth) > psnr(pictures(source)[HIT], truth) + 3


def check_master(result, source):
    check_repaired(result, source)
    assert described(result) == described(source)
    assert sound(result) == sound(source)


def check_recorded(result, source):
    check_master(result, source)
    assert json.loads(result.with_suffix(".mkv.json").read_text())["result"]["name"] == result.name


def check_viewing_copy(result, source):
    found = described(result)
    # FFmpeg reads this rate from any Matroska stream as 19001/317, which is off by a frame in four days.
    assert found["rate"] in (2 * NTSC, Fraction(19001, 317))
    assert found == described(source) | {"format": "yuv420p", "rate": found["rate"], "order": False}
    frames, moments = pictures(result).astype(int), woven(2 * FRAMES, "prog", FACE)[:, 0]
    assert [abs(moments - frame).mean((1, 2)).argmin() for frame in frames] == list(range(2 * FRAMES))
    assert len(sound(result)) == 1


def check_film(result, _):
    frames = pictures(result)
    assert len(frames) == FRAMES
    assert np.abs(frames - np.float32(frames[0]))[:, 12:-12, 12:-12].mean() < 1


def check_shelf(result, _):
    assert '<a href="shelf.reports/a.html">a.mkv</a><td>Damaged in places' in result.read_text("utf-8")


CHECKS = {
    "restored.mkv": check_master,
    "master.mkv": check_recorded,
    "piped.mkv": check_master,
    "family.mp4": check_viewing_copy,
    "piped.mp4": check_viewing_copy,
    "film.mkv": check_film,
    "shelf.html": check_shelf,
}


def case(text, name):
    return pytest.param(text, id=name, marks=[pytest.mark.long] * any(word in text for word in SLOW))


@pytest.mark.parametrize("line", [case(line, line[:60]) for line in LINES if line not in SETUP])
def test_a_command(shell, folder, line):
    if "scan.mov" in line:
        encode(scan("16mm", [(n % 3, 0) for n in range(FRAMES)]), folder / "scan.mov", "ffv1", {}, lambda: None)
    shell(line, folder)
    results = CHECKS.keys() & set(line.split())
    assert results, "give this command's result an entry in CHECKS"
    for name in results:
        CHECKS[name](folder / name, folder / "capture.avi")


@pytest.mark.parametrize("script", [case(script, script.splitlines()[-1]) for script in blocks("python")])
def test_a_script(shell, folder, script):
    if hub.NAMES[0] in script:
        [repository] = hub.PINNED
        (folder / hub.NAMES[0]).symlink_to(hub.weights(f"{repository}/", "ViT-B-32", "ViT-B-32-quickgelu"))
    (folder / "script.vpy").write_text(script if "set_output" in script else OPENING.format(script))
    shell("vspipe -c y4m script.vpy out.y4m", folder)
    check_repaired(folder / "out.y4m", folder / "capture.avi")
