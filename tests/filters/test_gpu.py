"""The GPU's path: on a CUDA GPU where there is one, and always on an imitation."""

import numpy as np
import pytest
import torch
import vapoursynth as vs
from simulated_gpu import simulate
from support import damage, pan, planes, props, psnr, to_clip

from vstape.networks.devices import choose_devices
from vstape.networks.graphs import launch
from vstape.networks.lanes import Lanes, Shared

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=needs_cuda)])
def gpu(request, monkeypatch):
    """A function that switches to the GPU, and gives its name."""

    def switch():
        if request.param == "cuda":
            return "cuda"
        switch.graphs = simulate(monkeypatch)
        return "cpu"

    switch.graphs = None
    return switch


@pytest.mark.parametrize(
    ("format", "order", "masked", "options"),
    [(vs.YUV420P8, 0, False, {}), (vs.YUV422P10, 2, True, {"references": 3, "tile": 128})],
)
def test_restore_agrees_with_the_cpu(gpu, caplog, tmp_path, format, order, masked, options):
    clip = to_clip(damage(pan(7, 160, 90), [2, 5]), format, _FieldBased=order)
    mask = clip.std.BlankClip(100, 90, vs.GRAY8, color=255).std.AddBorders(60) if masked else None

    def run(device, index):
        analysis = clip.tape.Analyze(index=tmp_path / index, device=device)
        result = clip.tape.Restore(analysis, mask=mask, device=device, precision="float32", **options)
        return props(analysis, "TapeScore"), planes(result)

    (wanted_scores, wanted), (scores, found) = run("cpu", "first"), run(gpu(), "second")
    assert np.allclose(scores, wanted_scores, atol=5e-3)
    peak = 2**clip.format.bits_per_sample - 1
    assert psnr(planes(clip)[0], wanted[0], peak) < 35
    assert min(psnr(*pair, peak) for pair in zip(found, wanted, strict=True)) > 50
    assert "without a CUDA graph" not in caplog.text
    if gpu.graphs is not None:
        assert max(graph.replays for graph in gpu.graphs if len(graph.steps) > 2000) > 1


def test_a_graph_takes_new_data_and_leaves_earlier_results_alone(gpu):
    def scale(pair, factor):
        return [(pair[0] - pair[1]) * factor]

    with Lanes(choose_devices(gpu()), 1).enter(0) as device:
        cases = [(5, 1, 2), (9, 2, 2), (9, 2, 3), (4, 3, 2)]
        results = [launch(scale, torch.tensor([[a], [b]], device=device).unbind(), factor) for a, b, factor in cases]
        assert [int(result) for [result] in results] == [8, 14, 21, 2]
    assert gpu.graphs is None or [graph.replays for graph in gpu.graphs] == [3, 1]


def test_work_that_cannot_be_recorded_still_runs(gpu, caplog):
    def waits(values):
        return values * int(values.max())

    with Lanes(choose_devices(gpu()), 1).enter(0) as device:
        assert [int(launch(waits, torch.full((1,), n, device=device))) for n in (2, 3)] == [4, 9]
    assert caplog.text.count("waits runs slowly, without a CUDA graph") == 1


def test_a_failure_leaves_the_lane_and_the_cache_usable(gpu):
    lanes, shared = Lanes(choose_devices(gpu()), 1, heavy=True), Shared(1)
    with pytest.raises(ZeroDivisionError), lanes.enter(0) as device:
        shared.get(0, device, lambda: 1 / 0)
    with lanes.enter(0) as device:
        assert [int(shared.get(0, device, lambda n=n: torch.full((1,), n, device=device))) for n in (2, 3)] == [2, 2]
