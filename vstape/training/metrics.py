"""The four measures of the paper's Table 1, from their libraries."""

import contextlib
import gc
import json
import os
import sys
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from pathlib import Path
from statistics import fmean
from unittest import mock

import av
import torch
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch import Tensor

from vstape.errors import TapeError

type Distance = Callable[[Tensor, Tensor], Tensor]
BEST_PSNR = 100.0


def load_lpips() -> Distance:
    try:
        from torchmetrics.image import LearnedPerceptualImagePatchSimilarity
    except ImportError as error:
        raise TapeError("LPIPS is not installed; install vstape with its eval extra, or add --no-lpips") from error
    # The library's own small weights file is in a format that torch now reads only when told that it is trusted.
    trusting = mock.patch.dict(os.environ, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1")
    try:
        with contextlib.redirect_stdout(sys.stderr), trusting, warnings.catch_warnings(action="ignore"):
            return LearnedPerceptualImagePatchSimilarity("alex")
    except OSError as error:
        raise TapeError(
            f"cannot download AlexNet for LPIPS ({error}); run once with a network, or add --no-lpips"
        ) from error


class _Vmaf:
    def __init__(self, log: Path, width: int, height: int) -> None:
        self.log, self.count, self.graph = log, 0, av.filter.Graph()
        meter = self.graph.add("libvmaf", log_path=str(log), log_fmt="json")
        self.entrances = [
            self.graph.add_buffer(None, width, height, av.VideoFormat("yuv444p"), None, Fraction(1, 25))
            for _ in range(2)
        ]
        for position, entrance in enumerate(self.entrances):
            entrance.link_to(meter, 0, position)
        meter.link_to(self.graph.add("buffersink"))
        self.graph.configure()

    def add(self, pictures: Sequence[Tensor]) -> None:
        for entrance, picture in zip(self.entrances, pictures, strict=True):
            pixels = (picture * 255).round().byte().permute(1, 2, 0).contiguous().numpy()
            frame = av.VideoFrame.from_ndarray(pixels, "rgb24").reformat(format="yuv444p")
            frame.pts = self.count
            entrance.push(frame)
        self.count += 1
        self._drain()

    def _drain(self) -> None:
        with contextlib.suppress(av.BlockingIOError, av.EOFError):
            while True:
                self.graph.pull()

    def finish(self) -> float:
        self.graph.push(None)
        self._drain()
        # The filter writes its log when it is freed, and PyAV's graph holds itself in a cycle.
        del self.graph, self.entrances
        gc.collect()
        return json.loads(self.log.read_text())["pooled_metrics"]["vmaf"]["mean"]


def measure(pairs: Iterable[Sequence[Tensor]], lpips: Distance | None) -> dict[str, float]:
    """Means over a video, given each restored frame and its truth as (3, height, width) RGB."""
    values, vmaf = defaultdict(list), None
    with tempfile.TemporaryDirectory() as folder, torch.inference_mode():
        for pair in pairs:
            result, truth = (picture.clamp(0, 1) for picture in pair)
            arrays = truth.numpy(), result.numpy()
            values["PSNR"].append(BEST_PSNR if result.equal(truth) else peak_signal_noise_ratio(*arrays, data_range=1))
            values["SSIM"].append(
                structural_similarity(
                    *arrays, data_range=1, channel_axis=0, gaussian_weights=True, use_sample_covariance=False
                )
            )
            if lpips:
                values["LPIPS"].append(float(lpips(result[None] * 2 - 1, truth[None] * 2 - 1)))
            vmaf = vmaf or _Vmaf(Path(folder, "vmaf.json"), truth.shape[2], truth.shape[1])
            vmaf.add([result, truth])
        assert vmaf
        return {name: fmean(series) for name, series in values.items()} | {"VMAF": vmaf.finish()}
