"""Check the networks on a GPU against the CPU, and time them. Needs neither VapourSynth nor open_clip.

    python scripts/check_gpu.py [DEVICE]

DEVICE may list several GPUs. The default model runs as Restore runs it, from 8-bit planes on the host to corrections
on the host, but with no analysis. benchmark_speed.py times the whole filters.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import skimage.data
import torch
import torch.nn.functional as F

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
from vectors import error, synthetic_network  # noqa: E402
from vstape.networks import weights  # noqa: E402
from vstape.networks.graphs import launch  # noqa: E402
from vstape.networks.host import download, upload  # noqa: E402
from vstape.training.damage import Tape  # noqa: E402

from vstape.runtime.devices import CPU, choose_devices, choose_dtype  # noqa: E402
from vstape.tape.engine import Engine, Window  # noqa: E402
from vstape.tape.lite import Lite, nearest  # noqa: E402
from vstape.video.colour import BT601, rgb_to_yuv  # noqa: E402
from vstape.video.levels import to_bytes  # noqa: E402
from vstape.video.pixel_format import PixelFormat  # noqa: E402

YUV422 = PixelFormat("yuv", BT601, (1, 2), 1, 255, ((16, 219), (128, 224), (128, 224)))
CHECKED = 8


def timed(step: Callable[[], object], device: torch.device, frames: int) -> str:
    step()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    step()
    memory = f", {torch.cuda.max_memory_reserved(device) / 1e9:.2f} GB" if device.type == "cuda" else ""
    return f"{frames / (time.perf_counter() - start):.2f} fps{memory}"


def lite(devices: list[torch.device], dtype: torch.dtype, fields: int) -> Callable[[int], np.ndarray]:
    """A function that restores so many new frames of a damaged PAL pan, and gives the luma steps of the first few."""
    photo = rgb_to_yuv(torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1) / 255)
    photo = F.interpolate(photo[None], (576, 750))[0]
    played = [to_bytes(Tape(3).play(photo[..., 3 * n : 3 * n + 720], n).picture).numpy() for n in range(CHECKED)]
    stored = [[y, u[:, ::2].copy(), v[:, ::2].copy()] for y, u, v in played]
    engine, shot = Engine(weights.load("lite", Lite), (576, 720), 2, devices, dtype), range(0)

    def window(n: int, count: int, device: torch.device) -> Window:
        numbers = [n, *nearest(n, shot, count), *nearest(n, shot, 6)[-2:]]
        frames = [
            SimpleNamespace(format=YUV422, planes=lambda i=i: [upload(plane, device) for plane in stored[i % CHECKED]])
            for i in numbers
        ]
        return Window(numbers, frames, count, fields)

    def align(n: int) -> np.ndarray:
        with engine.throttle.enter(n) as device:
            return engine.shifts(window(n, 2, device), device)

    def repair(shifts: dict[int, np.ndarray], n: int) -> np.ndarray | None:
        with engine.throttle.enter(n) as device:
            around = window(n, 4, device)
            change = engine.change(around, [shifts[other] for other in around.numbers[:5]], device)
            steps = download(launch(PixelFormat.encode, YUV422, change, "yuv", None, True))[0]
            return steps.copy() if n < shot.start + CHECKED else None

    def run(count: int) -> np.ndarray:
        nonlocal shot
        shot = range(shot.stop, shot.stop + count)
        # Each frame is converted twice here, once in each sweep, where Restore does it once.
        with ThreadPoolExecutor(8 * len(devices)) as threads:
            shifts = dict(zip(shot, threads.map(align, shot), strict=True))
            return np.stack(list(threads.map(partial(repair, shifts), shot))[:CHECKED])

    return run


@torch.inference_mode()
def main(devices: list[torch.device]) -> bool:
    device, passed = devices[0], True
    dtype, count = choose_dtype("auto", device), CHECKED if device == CPU else 512 * len(devices)
    print(f"{torch.cuda.get_device_name(device) if device.type == 'cuda' else device}, {dtype}")
    for fields in (1, 2):
        run = lite(devices, dtype, fields)
        errors = run(CHECKED) - lite([CPU], torch.float32, fields)(CHECKED)
        agreement = 10 * np.log10(255**2 / (np.mean(errors**2) + 1e-9))
        passed &= agreement > 45
        speed = timed(partial(run, count), device, count)
        print(f"lite, 720x576, {fields} field(s): {agreement:.1f} dB from the CPU in float32, {speed}")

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
        speed = timed(lambda keep=keep: network(window, features, keep).cpu(), device, len(keep))
        print(f"paper, {side}x{side}, stride {len(keep)}: {speed}")
    return passed


if __name__ == "__main__":
    sys.exit(0 if main(choose_devices(sys.argv[1] if len(sys.argv) > 1 else "cuda")) else "FAILED")
