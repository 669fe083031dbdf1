"""Time every filter through each interface, beside SpotLess. Each measurement has a process of its own.

Rates run from the moment the models are loaded: "cold" has an empty index, and "stored" a full one. For vspipe and
the command, they are whole runs instead, start-up included. "Restore" gets the yardstick's everyday tape, and
"heavy" is Restore on bursts of damage. "AVX2" holds torch and the kernels to that instruction set.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

SIZES = {"352x288": (352, 288, 0), "720x576": (720, 576, 0), "720x576i": (720, 576, 1), "1920x1080": (1920, 1080, 0)}
FILTERS = {
    "spotless": "spotless(clip)",
    "Analyze": "clip.tape.Analyze()",
    "Restore": "clip.tape.Restore()",
    "heavy": "clip.tape.Restore()",
    "AVX2": "clip.tape.Restore()",
    "ScratchMask": "clip.tape.ScratchMask()",
    "Descratch": "clip.tape.Descratch()",
    "SprocketMask": "clip.tape.SprocketMask()",
    "Overscan": "clip.tape.Overscan()",
}
FLAGS = {"Restore": [], "heavy": [], "Descratch": ["--no-tape", "--scratches"], "Overscan": ["--no-tape", "--overscan"]}
KINDS = {"heavy": "heavy", "ScratchMask": "film", "Descratch": "film", "SprocketMask": "scan", "Overscan": "scan"}
SHOT = 48
AVX2 = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
}
PRELUDE = f"""
import json, sys, time
sys.path.append({str(Path(__file__).parent)!r})
from vapoursynth import core
clip = core.bs.VideoSource(SOURCE, cachemode=0)
"""
IN_PROCESS = """
import vstape
from bench import rate, spotless, stored
make = lambda clip: EXPRESSION
make(clip[:2].std.FlipHorizontal()).get_frame(0)
clip = stored(clip)
print(json.dumps([rate(lambda: make(clip)) for _ in range(RUNS)]))
"""
FIRST_FRAME = """
import numpy as np
frames = clip * (180_000 // len(clip) + 1)

def unique(n, f):
    frame = f.copy()
    np.asarray(frame[0])[0, :3] = list(n.to_bytes(3))
    return frame

tape = frames.std.ModifyFrame(frames, unique)[:180_000]
start = time.perf_counter()
import torch
imported = time.perf_counter()
restored = tape.tape.Restore()
made = time.perf_counter()
restored.get_frame(100_000)
print(json.dumps([made - imported, time.perf_counter() - start]))
"""


def run(command: list[str | Path], variables: dict[str, str]) -> tuple[str, float, float]:
    """A process's output, seconds and peak gigabytes."""
    start, environment = time.perf_counter(), os.environ | variables | {"PYTHONDONTWRITEBYTECODE": ""}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True, env=environment)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            sys.exit(log.read())
    return output, time.perf_counter() - start, usage.ru_maxrss / 1e6


def source(kind: str, size: str, frames: int, folder: Path) -> Path:
    """Write an everyday or damaged tape, worn film or a scan, made from the test clips."""
    path, (width, height, interlaced) = folder / f"{kind}-{size}.mkv", SIZES[size]
    if path.exists():
        return path
    import numpy as np
    import torch
    from bench import clips, floats, levels, load, tapes, to_clip

    from vstape.filters.degrade import degrade
    from vstape.render.encoder import encode
    from vstape.simulate.randomness import RandomGenerator
    from vstape.simulate.scans import scan
    from vstape.simulate.wear import wear

    count = frames * (1 + interlaced)
    truth = np.concatenate([load(name, SHOT, width, height) for name in clips()[8:][: -(-count // SHOT)]])[:count]
    truth = tapes.woven(truth) if interlaced else truth
    if kind == "tape":
        truth = tapes.played(tapes.recorded(truth), 0, worn=False)
    elif kind == "film":
        truth = np.concatenate(
            [levels(wear(part, RandomGenerator(i), 9, 28)[0]) for i, part in enumerate(floats(truth).split(10))]
        )
    elif kind == "scan":
        lumas = torch.stack(
            [
                scan(picture[0], RandomGenerator(0), (height, width), "16mm", (n % 3, n % 2)).luma
                for n, picture in enumerate(floats(truth))
            ]
        )
        truth = levels(torch.stack([lumas, 0 * lumas, 0 * lumas], 1))
    clip = to_clip(truth, bool(interlaced))
    clip = degrade(clip, 3) if kind == "heavy" else clip
    encode(clip, path, "ffv1", dict(clip.get_frame(0).props), lambda: None)
    return path


def prepare(name: str, size: str, frames: int, folder: Path) -> tuple[Path, str, dict[str, str]]:
    """A source file, the lines that open it, and an environment with an empty index."""
    kind = KINDS.get(name, "tape")
    # A child's peak memory starts from its parent's, so this process stays small.
    with ProcessPoolExecutor(1) as maker:
        path = maker.submit(source, kind, size, frames, folder).result()
    shutil.rmtree(folder / "cache", ignore_errors=True)
    variables = {"VSTAPE_CACHE": str(folder / "cache")} | (AVX2 if name == "AVX2" else {})
    return path, PRELUDE.replace("SOURCE", repr(str(path))), variables


def first_frame(size: str, frames: int, folder: Path) -> str:
    _, prelude, variables = prepare("Restore", size, frames, folder)
    command = [sys.executable, "-c", prelude + FIRST_FRAME]
    (made, cold), (_, stored) = (json.loads(run(command, variables)[0]) for _ in range(2))
    return f"made in {made:.2f} s; first frame of 180,000 after {cold:.1f} s cold, {stored:.1f} s stored"


def measure(name: str, size: str, interface: str, frames: int, folder: Path) -> list[float]:
    """Frames a second cold, then stored for a filter with an index, and last the peak gigabytes."""
    path, prelude, variables = prepare(name, size, frames, folder)
    expression, runs = FILTERS[name], 2 if name in ("Analyze", "Restore", "heavy", "AVX2") else 1
    if interface == "python" and name != "spotless":
        function = re.sub("(?<=.)(?=[A-Z])", "_", expression.removeprefix("clip.tape.")[:-2]).lower()
        expression = f"vstape.{function}(clip)"
    if interface in ("plugin", "python"):
        script = IN_PROCESS.replace("EXPRESSION", expression).replace("RUNS", str(runs))
        output, _, memory = run([sys.executable, "-c", prelude + script], variables)
        return [*json.loads(output), memory]
    if interface == "vspipe":
        imports = "from bench import spotless" * (name == "spotless")
        (folder / "run.vpy").write_text(f"{prelude}{imports}\n{expression}.set_output()")
        command = ["vspipe", folder / "run.vpy", "--"]
    elif name == "Analyze":
        command = ["vstape", "analyze", path]
    else:
        command = ["vstape", "restore", path, folder / "out.mkv", "--overwrite", *FLAGS[name]]
    results = [run(command, variables) for _ in range(runs)]
    return [*(frames / seconds for _, seconds, _ in results), results[0][2]]


def table(names: list[str], size: str, interface: str, frames: int, rounds: int, folder: Path) -> None:
    """Print medians. The filters take turns, so that a slow spell falls on all of them."""
    names = [name for name in names if interface != "command" or name in ("Analyze", *FLAGS)]
    results = [{name: measure(name, size, interface, frames, folder) for name in names} for _ in range(rounds)]
    medians = {name: [*map(median, zip(*(each[name] for each in results), strict=True))] for name in names}
    for name, (*rates, memory) in medians.items():
        parts = [
            f"{rate:.1f} fps{state * (len(rates) > 1)}"
            + (f" ({rate / medians['spotless'][0]:.2f} of SpotLess)" if "spotless" in names else "")
            for rate, state in zip(rates, (" cold", " stored"), strict=False)
        ]
        print(f"{size:10}{interface:8}{name:13}{', '.join(parts)}, {memory:.1f} GB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--filters", nargs="+", choices=FILTERS, default=list(FILTERS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    interfaces = ["plugin", "vspipe", "command"]
    parser.add_argument("--interfaces", nargs="+", choices=[*interfaces, "python", "first"], default=interfaces)
    parser.add_argument("--frames", type=int, help="by default 96, or 32 at 1920x1080")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes:
            frames = arguments.frames or (32 if size == "1920x1080" else 96)
            for interface in arguments.interfaces:
                if interface == "first":
                    print(f"{size:10}{first_frame(size, frames, Path(scratch))}", flush=True)
                else:
                    table(arguments.filters, size, interface, frames, arguments.rounds, Path(scratch))
