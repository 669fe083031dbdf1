"""Check the networks on a GPU against the CPU, and time them. Needs neither VapourSynth nor open_clip.

    python scripts/check_gpu.py [DEVICE] [--processes 1 4 8]

The default model runs as Restore runs it, from 8-bit planes to 8-bit planes, on an interlaced PAL pan with everyday
faults. The machine's cores are shared among the processes. benchmark_speed.py times the whole filters.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import Barrier

import cv2
import numpy as np
import skimage.data
import torch
from numpy.typing import NDArray

ROOT = Path(__file__).parents[1]
sys.path[:0] = [str(ROOT), str(ROOT / "tests")]
from vectors import error, synthetic_network  # noqa: E402

from vstape.runtime import weights  # noqa: E402
from vstape.runtime.devices import CPU, WEBGPU, choose_devices, choose_dtype  # noqa: E402
from vstape.runtime.throttle import Throttle  # noqa: E402
from vstape.simulate.tape.playback import EVERYDAY, Tape  # noqa: E402
from vstape.tape.compose import Controls  # noqa: E402
from vstape.tape.engine import Engine  # noqa: E402
from vstape.tape.lite import Lite  # noqa: E402
from vstape.tape.recording import Recording  # noqa: E402
from vstape.tape.stages import Shared  # noqa: E402
from vstape.video.colour import BT601, rgb_to_yuv  # noqa: E402
from vstape.video.pixel_format import PixelFormat  # noqa: E402
from vstape.video.tensors import to_bytes  # noqa: E402

YUV422 = PixelFormat("yuv", BT601, (1, 2), 1, 255, ((16, 219), (128, 224), (128, 224)))
SIZE = HEIGHT, WIDTH = 576, 720
LOOP, SWING, BLANKING = 24, 12, 9
CHECKED, WARMING, SECONDS = 4, 48, 4
LEAST_AGREEMENT = {torch.float32: 50, torch.float16: 48, torch.bfloat16: 48}


@cache
def capture() -> list[list[NDArray]]:
    photo = cv2.resize(skimage.data.astronaut(), (WIDTH + 2 * SWING, HEIGHT)).transpose(2, 0, 1) / np.float32(255)
    photo, tape, frames = rgb_to_yuv(photo), Tape(3, True, EVERYDAY), []
    for number in range(LOOP):
        frame = np.zeros((3, *SIZE), np.float32)
        for field in range(2):
            left = round(SWING * (1 + np.sin((2 * number + field) * np.pi / LOOP)))
            frame[:, field::2, BLANKING:-BLANKING] = photo[:, field::2, left : left + WIDTH - 2 * BLANKING]
        y, u, v = to_bytes(tape.play(torch.from_numpy(frame), number).picture).numpy()
        frames.append([y, u[:, ::2].copy(), v[:, ::2].copy()])
    return frames


class Looped:
    def planes(self, number: int) -> tuple[NDArray, NDArray]:
        return YUV422.narrowed(capture()[number % LOOP])

    def is_lower(self, number: int) -> bool:
        return False

    def references(self, number: int) -> list[int]:
        return []


def restorer(devices: list[torch.device], dtype: torch.dtype) -> Callable[[int], NDArray]:
    throttle = Throttle(HEIGHT * WIDTH)
    shared = Shared(weights.load("lite", Lite), 10**6, devices, dtype, throttle.count)
    engine, frames = Engine(shared, Recording(SIZE, (0, 1), True, (3, 1)), Looped()), capture()

    def restore(number: int) -> NDArray:
        with throttle.enter():
            planes = [plane.copy() for plane in frames[number % LOOP]]
            YUV422.add_narrow(planes, *engine.change(number, Controls())[:2], None)
            return planes[0]

    return restore


def _timed(device: str, threads: int, together: Barrier, rates: multiprocessing.Queue) -> None:
    devices = choose_devices(device)
    restore = restorer(devices, choose_dtype("auto", devices[0], has_kernels=True))
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(restore, range(WARMING)))
        together.wait()
        start, done = time.perf_counter(), WARMING
        while (seconds := time.perf_counter() - start) < SECONDS:
            done += len(list(pool.map(restore, range(done, done + 16 * threads))))
    rates.put((done - WARMING) / seconds)


def rate(device: str, processes: int) -> float:
    context, threads = multiprocessing.get_context("spawn"), max(1, (os.process_cpu_count() or 1) // processes)
    together, rates = context.Barrier(processes), context.Queue()
    for _ in range(processes):
        context.Process(target=_timed, args=(device, threads, together, rates)).start()
    return sum(rates.get() for _ in range(processes))


def lite_agrees(devices: list[torch.device]) -> bool:
    wanted, passed = np.array(list(map(restorer([CPU], torch.float32), range(CHECKED))), float), True
    for dtype, least in LEAST_AGREEMENT.items():
        if devices != [WEBGPU] or dtype != torch.bfloat16:
            errors = list(map(restorer(devices, dtype), range(CHECKED))) - wanted
            agreement = 10 * np.log10(255**2 / (np.mean(errors**2) + 1e-9))
            print(f"lite, {dtype}: {agreement:.1f} dB from the CPU in float32, limit {least}")
            passed &= agreement > least
    return passed


@torch.inference_mode()
def paper_agrees(device: torch.device) -> bool:
    published, case, passed = synthetic_network(), np.load(ROOT / "tests" / "data" / "case-160x144-d3.npz"), True
    for precision, limit in ((torch.float32, 1e-4), (choose_dtype("auto", device), 3e-2)):
        network = published.prepared(device, precision)
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            found = error(network, case, device)
        passed &= found < limit
        print(f"paper, {precision}: relative error {found:.1e}, limit {limit:.0e}")
    side = 128 if device == CPU else 512
    window = torch.rand(1, 5, 3, side, side, device=device)
    features = [network.describe(frame) for frame in window.unbind(1)]
    for keep in ([2], range(5)):
        for _ in range(3):
            start = time.perf_counter()
            network(window, features, keep).cpu()
        print(f"paper, {side}x{side}, stride {len(keep)}: {len(keep) / (time.perf_counter() - start):.1f} fps")
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("--processes", type=int, nargs="*", default=[1, 4])
    arguments = parser.parse_args()
    chosen = choose_devices(arguments.device)
    good = lite_agrees(chosen) & (chosen == [WEBGPU] or paper_agrees(chosen[0]))
    for count in arguments.processes:
        print(f"lite, {count} process(es): {rate(arguments.device, count):.0f} fps")
    sys.exit(0 if good else "FAILED")
