"""The plugin under vspipe and under previewers."""

import gc
import signal
import subprocess
import sys

import numpy as np
import psutil
import pytest
import vapoursynth as vs
from support import ROOT, SOURCE, damage, luma, pan, planes, program, psnr, to_clip

import vstape

CHAIN = "clip.tape.Restore().tape.Descratch()"


def python(script):
    return subprocess.run(
        [sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout


def raw(clip):
    return b"".join(plane.tobytes() for frame in zip(*planes(clip), strict=True) for plane in frame)


@pytest.fixture
def script(tmp_path):
    def write(lines):
        (tmp_path / "script.vpy").write_text(SOURCE + lines)
        return tmp_path / "script.vpy"

    return write


def test_a_script_that_does_not_call_the_plugin_imports_nothing():
    script = "import sys, vapoursynth as vs; vs.core.tape.Restore; print({'vstape', 'numpy'} & set(sys.modules))"
    assert python(script) == "set()\n"


def test_the_plugin_has_the_python_functions_arguments():
    import inspect

    for name in set(vstape.__all__) - {"TapeError"}:
        native = getattr(vs.core.tape, name.title().replace("_", ""))
        assert [part.split(":")[0] for part in native.signature.split(";")[:-1]] == list(
            inspect.signature(getattr(vstape, name)).parameters
        )


def test_vspipe_gives_the_same_frames_cold_in_chunks_and_on_one_thread(vspipe, script, tmp_path, monkeypatch):
    clip = to_clip(damage(pan(12), [2, 5, 6, 9]), vs.YUV422P8)
    wanted = clip.tape.Restore().tape.Descratch()
    assert psnr(luma(wanted), pan(12)[:, 0]) > psnr(luma(clip), pan(12)[:, 0]) + 10

    def piped(path, threads, first, last):
        command = [vspipe, "-a", f"threads={threads}", "-s", str(first), "-e", str(last), path, "-"]
        return np.frombuffer(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout, np.uint8)

    backwards = piped(script(f"{CHAIN}[::-1].set_output()"), 0, 0, 11).reshape(12, -1)[::-1].ravel()
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path / "empty"))
    path = script(f"core.num_threads = int(threads)\n{CHAIN}.set_output()")
    assert np.array_equal(np.concatenate([piped(path, 1, 0, 4), piped(path, 7, 5, 11)]), backwards)
    # A kernel that this process compiled may round differently from the copy that another process cached.
    assert psnr(np.frombuffer(raw(wanted), np.uint8), backwards) > 60


def test_an_error_under_vspipe_is_one_line(vspipe, script):
    run = subprocess.run([vspipe, script("clip.tape.Restore(clip).set_output()"), "-"], capture_output=True, text=True)
    assert run.returncode
    assert not run.stdout
    assert "Restore: analysis did not come from Analyze" in run.stderr
    assert "Traceback" not in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="signals differ on Windows")
@pytest.mark.parametrize("how", ["interrupt", "closed pipe"])
@pytest.mark.long
def test_vspipe_stops_when_told(vspipe, script, how):
    with subprocess.Popen(
        [vspipe, script(f"clip *= 10_000\n{CHAIN}.set_output()"), "-"], stdout=subprocess.PIPE
    ) as process:
        try:
            assert len(process.stdout.read(100_000)) == 100_000
            if how == "interrupt":
                process.send_signal(signal.SIGINT)
                process.communicate(timeout=60)
            else:
                process.stdout.close()
            process.wait(60)
        finally:
            process.kill()


@pytest.mark.long
def test_python_exits_with_requests_in_flight():
    lines = f"clip *= 100\nresult = {CHAIN}\nresult.get_frame(0)\n"
    lines += "[result.get_frame_async(n) for n in range(1, 30)]\nprint('done')"
    assert python(SOURCE + lines) == "done\n"


def test_two_instances_in_one_script_keep_apart():
    clips = [to_clip(damage(pan(4, name=name), [1])) for name in ("astronaut", "coffee")]
    together = luma(vs.core.std.Interleave([clip.tape.Restore() for clip in clips]))
    assert all(np.array_equal(together[i::2], luma(clip.tape.Restore())) for i, clip in enumerate(clips))


@pytest.mark.long
def test_reloading_in_a_previewer_frees_everything():
    lines = f"""
import gc, psutil
from vsengine.policy import ThreadLocalStore, Policy
from vsengine.vpy import load_code

sizes = []
with Policy(ThreadLocalStore()) as policy:
    for _ in range(21):
        with policy.new_environment() as environment:
            with load_code({SOURCE + CHAIN + ".set_output()"!r}, environment) as script:
                script.result()
                environment.outputs[0].clip.get_frame(5)
        del script, environment
        gc.collect()
        sizes.append(psutil.Process().memory_info().rss)
from vstape.runtime.throttle import Throttle
from vstape.runtime.cache import SharedCache
print(sum(type(thing) in (Throttle, SharedCache) for thing in gc.get_objects()), (sizes[-1] - sizes[5]) // 2**20)
"""
    alive, growth = map(int, python(lines).split())
    assert alive == 0
    assert growth < 40


@pytest.mark.long
def test_memory_is_flat_over_a_long_run():
    clip, sizes = (to_clip(damage(pan(12, 64, 48), [2, 5])) * 40).tape.Restore(), []
    for number, _ in enumerate(clip.frames()):
        if number in (150, 479):
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss)
    assert sizes[1] - sizes[0] < 30 * 2**20


def test_the_survey_leaves_no_far_frame_in_a_cache():
    frames, made = to_clip(pan(4, 64, 48)) * 250, []
    clip = frames.std.ModifyFrame(frames, lambda n, f: made.append(n) or f)
    clip.std.SetVideoCache(mode=1, fixedsize=True, maxsize=100)
    clip.tape.Restore().get_frame(0)
    clip.get_frame(farthest := max(made))
    assert farthest > 900
    assert made.count(farthest) == 2


def test_no_torch_setting_changes():
    import torch

    seen, clip = [], to_clip(pan(4)).tape.Restore()
    before = torch.get_num_threads(), torch.is_grad_enabled()
    luma(clip.std.ModifyFrame(clip, lambda n, f: seen.append((torch.get_num_threads(), torch.is_grad_enabled())) or f))
    assert set(seen) == {before}


def test_vsstubs_describes_the_filters(tmp_path):
    subprocess.run([program("vsstubs"), "-o", tmp_path / "vs.pyi"], check=True, cwd=ROOT, capture_output=True)
    stubs = " ".join((tmp_path / "vs.pyi").read_text().split())
    assert "def Restore(self, /, clip: VideoNode, analysis: VideoNode | None = None, model:" in stubs
