"""These need a CUDA GPU."""

import numpy as np
import pytest
import torch
import vapoursynth as vs
from support import damage, pan, planes, props, psnr, to_clip

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA GPU")


@pytest.mark.parametrize(
    ("format", "order", "options"), [(vs.YUV420P8, 0, {}), (vs.YUV422P10, 2, {"references": 3, "tile": 128})]
)
def test_restore_agrees_with_the_cpu(tmp_path, format, order, options):
    clip = to_clip(damage(pan(7, 160, 90), [2, 5]), format, _FieldBased=order)

    def run(device):
        analysis = clip.tape.Analyze(index=tmp_path / device, device=device)
        result = clip.tape.Restore(analysis, device=device, precision="float32", **options)
        return props(analysis, "TapeScore"), planes(result)

    (wanted_scores, wanted), (scores, found) = run("cpu"), run("cuda")
    assert np.allclose(scores, wanted_scores, atol=5e-3)
    peak = 2**clip.format.bits_per_sample - 1
    assert psnr(planes(clip)[0], wanted[0], peak) < 35
    assert min(psnr(*pair, peak) for pair in zip(found, wanted, strict=True)) > 50
