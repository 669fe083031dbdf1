"""These need a WebGPU adapter. `.ci/run` provides Mesa's software one."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import SOURCE, damage, error_of, luma, pan, planes, props, psnr, to_clip

from vstape.errors import TapeError
from vstape.runtime import devices, webgpu
from vstape.runtime.runner import Runner

needs_adapter = pytest.mark.skipif(
    "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER" not in os.environ and bool(devices._obstacle("gpu")),
    reason="there is no GPU",
)


@needs_adapter
def test_restore_agrees_with_the_cpu_and_the_export_is_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("VSTAPE_CACHE", str(tmp_path))
    frames = damage(pan(4, 128, 64), [2])
    frames[1, 0, 30:33] = 235
    clip = to_clip(frames)
    wanted, found = (
        planes(clip.tape.Restore(references=0, device=name, precision="float32")) for name in ("cpu", "gpu")
    )
    assert psnr(planes(clip)[0], wanted[0]) < 35
    assert min(psnr(*pair) for pair in zip(found, wanted, strict=True)) > 50
    graphs = sorted(path.name.split("-")[0] for path in (tmp_path / "graphs").iterdir())
    assert graphs == ["Fusion", "Fusion", "Inspector"], "mosaics have two heights"
    monkeypatch.delattr(torch.onnx, "export")
    assert np.array_equal(luma(clip.tape.Restore(references=0, device="gpu")), found[0])


@needs_adapter
@pytest.mark.long
def test_clip_agrees_with_the_cpu(tmp_path):
    clip = to_clip(damage(pan(2), [1]))
    scores = [props(clip.tape.Analyze(index=tmp_path / name, device=name), "TapeScore") for name in ("cpu", "gpu")]
    assert np.allclose(*scores, atol=5e-3)


@needs_adapter
def test_what_the_gpu_cannot_do_is_refused(small_paper):
    clip = to_clip(pan(2))
    assert "no bfloat16" in error_of(lambda: clip.tape.Restore(device="gpu", precision="bfloat16"))
    assert 'use "cuda" or "cpu"' in error_of(lambda: clip.tape.Restore(model=small_paper, device="gpu"))


def outcome(lines):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    return subprocess.run([sys.executable, "-c", SOURCE + lines], capture_output=True, text=True, env=environment)


def test_telemetry_is_off_before_the_runtime_loads_and_auto_speaks_once():
    result = outcome("""
import os
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"))
sys.addaudithook(watch)
import torch
torch.cuda.is_available = torch.mps.is_available = lambda: False
clip.tape.Restore(), clip.tape.DamageMask()
""")
    assert result.stdout == "1\n"
    assert result.stderr.count("using device=") == 1


def test_without_the_runtime_auto_works_and_gpu_says_what_to_do():
    result = outcome("""
sys.modules["onnxruntime"] = None
print(clip.tape.Restore(references=0).get_frame(0).width)
clip.tape.Restore(device="gpu")
""")
    assert result.stdout == "256\n"
    assert "install vstape under Python 3.14" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(("hardware", "taken"), [(True, "gpu"), (False, "cpu")])
def test_auto_passes_over_a_card_that_fails_its_trial(monkeypatch, caplog, hardware, taken):
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(webgpu, "is_hardware", lambda: hardware)
    monkeypatch.setattr(devices, "_fault", lambda device: "no kernel image" if device.type == "cuda" else None)
    assert devices._best.__wrapped__(True) == taken
    assert "cuda: no kernel image" in caplog.text
    with pytest.raises(TapeError, match="cannot be used: no kernel image"):
        devices.choose_devices("cuda")


def test_an_overflow_in_float16_is_done_again_in_float32():
    class Squares(torch.nn.PReLU):
        def forward(self, x):
            return x.to(self.weight) ** 2

    assert Runner(Squares(), [devices.CPU], torch.float16)(0, np.float32([1000])) == 1e6
