"""The command stops when it is told to, and only then."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest
from captures import counter, numbers, wait_for
from support import program

from vstape.cli.interrupt import MESSAGE, STATUS

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals and a shell")

HEAD = "import os, threading\nimport vapoursynth as vs\nBEGAN = os.path.abspath('began')\n"
# None of these ever ends by itself, so the tests need no clock.
STUCK_IN_A_FRAME = f"""{HEAD}
def stuck(n, f):
    if n % 50 == 45:
        open(f"{{BEGAN}} {{os.getpid()}}", "w").close()
        threading.Event().wait()
    return f
clip = vs.core.std.BlankClip(width=64, height=48, length=200)
clip.std.ModifyFrame(clip, stuck).set_output()
"""
STUCK_IN_A_SOURCE = f"""{HEAD}
os.mkfifo("pipe")
threading.Timer(0.2, lambda: open(BEGAN, "w").close()).start()
vs.core.bs.VideoSource("pipe", cachemode=0).set_output()
"""


@contextmanager
def started(folder, *words, **environment):
    with subprocess.Popen(
        [program("vstape"), *words], cwd=folder, stderr=subprocess.PIPE, env=os.environ | environment, process_group=0
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def interrupt(process, folder):
    workers = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)
    # The pipe closes only when the workers have gone too.
    before, _, after = process.communicate(timeout=60)[1].partition(MESSAGE)
    assert (process.returncode, after) == (STATUS, b"")
    assert b"Traceback" not in before
    assert not list(folder.rglob("*.partial"))
    return len(workers)


@pytest.mark.parametrize(
    ("script", "line", "stuck", "workers"),
    [
        (STUCK_IN_A_SOURCE, "in/a.vpy out.mkv", 1, 0),
        (STUCK_IN_A_FRAME, "in/a.vpy out.mkv", 1, 0),
        (STUCK_IN_A_FRAME, "in out --device cpu,cpu", 2, 3),
    ],
    ids=["indexing", "working", "folder with workers"],
)
def test_ctrl_c_does_not_wait_for_anything(tmp_path, script, line, stuck, workers):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.vpy").write_text(script)
    with started(tmp_path, "restore", *line.split(), "--no-tape", "--chunk", "50", "--field-order", "tff") as process:
        wait_for(lambda: process.poll() is not None or len(list(tmp_path.glob("in/began*"))) == stuck)
        assert interrupt(process, tmp_path) == workers


@pytest.mark.long
def test_ctrl_c_during_a_download(tmp_path, hub):
    hub.stalls = True
    counter(tmp_path / "a.mkv")
    folders = dict.fromkeys(("HF_HOME", "HF_HUB_CACHE", "HF_ASSETS_CACHE", "VSTAPE_CACHE"), str(tmp_path / "cache"))
    with started(tmp_path, "analyze", "a.mkv", HF_ENDPOINT=hub.url, **folders) as process:
        wait_for(lambda: process.poll() is not None or list(tmp_path.rglob("*.partial")))
        interrupt(process, tmp_path)


@pytest.mark.parametrize("streams", ["2>&1 | true", "<&- >&- 2>&-"])
def test_closed_streams_end_nothing(tmp_path, streams):
    (tmp_path / "in").mkdir()
    counter(tmp_path / "in/a.wmv", codec="wmv2", sound="wmav2")
    subprocess.run(
        ["sh", "-c", f'"$0" restore --no-tape in out {streams}', program("vstape")], cwd=tmp_path, check=True
    )
    assert numbers(tmp_path / "out/a.mkv") == [*range(25)]
