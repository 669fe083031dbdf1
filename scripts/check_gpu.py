"""Check the networks on a GPU against the CPU, and time them. Needs neither VapourSynth nor open_clip.

    python scripts/check_gpu.py [DEVICE]

The rates are for the networks alone, one frame at a time. benchmark_speed.py times the whole filters.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
import torch
import torch.nn.functional as F

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
from vectors import error, synthetic_network  # noqa: E402

from vstape.networks import weights  # noqa: E402
from vstape.networks.colour import rgb_to_yuv  # noqa: E402
from vstape.networks.devices import CPU, choose_devices, choose_dtype  # noqa: E402
from vstape.networks.lite.model import Lite  # noqa: E402
from vstape.networks.lite.view import Guide, View  # noqa: E402
from vstape.training.damage import Tape  # noqa: E402


def timed(step: Callable[[], torch.Tensor], device: torch.device, frames: int = 1) -> str:
    repeats = 1 if device == CPU else 20
    step().cpu()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    for _ in range(repeats):
        step().cpu()
    memory = f", {torch.cuda.max_memory_allocated(device) / 1e9:.2f} GB" if device.type == "cuda" else ""
    return f"{frames * repeats / (time.perf_counter() - start):.2f} fps{memory}"


def lite(device: torch.device, dtype: torch.dtype, fields: int) -> Callable[[], torch.Tensor]:
    photo = F.interpolate(
        rgb_to_yuv(torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1) / 255)[None], (576, 750)
    )[0]
    pictures = [Tape(3).play(photo[..., 3 * n : 3 * n + 720], n).picture for n in range(7)]
    network = weights.load("lite", Lite).prepared(device, dtype)
    guides = [Guide(View.of(pictures[3 + offset].to(device), fields), offset) for offset in (-1, 1, -2, 2, -3, 3)]

    def step() -> torch.Tensor:
        raw = View.of(pictures[3].to(device), fields)
        centre = View.of(raw.picture, fields, network.shifts(raw, guides[:2], guides[4:]))
        return network.repair(raw, centre, guides[:4], guides[4:])[0]

    return step


@torch.inference_mode()
def main(device: torch.device) -> bool:
    dtype, passed = choose_dtype("auto", device), True
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, {dtype}")
    for fields in (1, 2):
        step = lite(device, dtype, fields)
        agreement = float(-10 * (step().cpu() - lite(CPU, torch.float32, fields)()).square().mean().log10())
        passed &= agreement > 45
        print(f"lite, 720x576, {fields} field(s): {agreement:.1f} dB from the CPU in float32, {timed(step, device)}")

    published, case = synthetic_network(), np.load(ROOT / "tests" / "data" / "case-160x144-d3.npz")
    for precision, limit in ((torch.float32, 1e-4), (dtype, 3e-2)):
        network = published.prepared(device, precision)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            found = error(network, case, device)
        passed &= found < limit
        print(f"paper, {precision}: relative error {found:.1e}, limit {limit:.0e}")
    side = 128 if device == CPU else 512
    window = torch.rand(1, 5, 3, side, side, device=device)
    features = [network.describe(frame) for frame in window.unbind(1)]
    for keep in ([2], range(5)):
        speed = timed(partial(network, window, features, keep), device, len(keep))
        print(f"paper, {side}x{side}, stride {len(keep)}: {speed}")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(choose_devices(sys.argv[1] if len(sys.argv) > 1 else "cuda")[0]) else "FAILED")
