"""Train parts of the packaged models side by side, on a GPU if there is one. Needs neither VapourSynth nor open_clip.

    python scripts/retrain.py FOOTAGE FOLDER inspector:8 aligner:4 --minutes 10

The number after a part is how many processes make its examples. Each part logs to a file in FOLDER, and those of the
default model end up together in FOLDER/lite.safetensors. Run the same command again to resume.
"""

import argparse
import contextlib
import sys
from multiprocessing import Process
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).parents[1]))
from vstape.runtime import weights
from vstape.tape import models
from vstape.training.session import PARTS, train

# The learning rate, and the batch on a GPU.
SETTINGS = {
    "aligner": (1.5e-3, 32),
    "smoother": (3e-3, 4),
    "steadier": (1e-3, 48),
    "inspector": (2.5e-3, 128),
    "fusion": (1.5e-3, 96),
    "scratches": (2e-3, 32),
    "sprockets": (2e-3, 32),
}
ENDLESS = 10**7


def run(part: str, workers: int, arguments: argparse.Namespace) -> None:
    (rate, batch), output = SETTINGS[part], arguments.folder / f"{part}.safetensors"
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    with output.with_suffix(".log").open("a", buffering=1) as log, contextlib.redirect_stderr(log):
        train(
            arguments.footage,
            output,
            arguments.start if part in PARTS else part,
            part=part,
            steps=ENDLESS,
            rate=rate * arguments.rate,
            batch=batch if torch.cuda.is_available() else None,
            seed=arguments.seed,
            workers=workers,
            minutes=arguments.minutes,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", metavar="PART:WORKERS", help=f"parts are {', '.join(SETTINGS)}")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--start", default="lite", help="a weights file for the default model's parts")
    parser.add_argument("--rate", type=float, default=1, help="multiplies the learning rates")
    parser.add_argument("--seed", type=int, default=100, help="a seed not used before gives new examples")
    arguments = parser.parse_args()

    arguments.folder.mkdir(parents=True, exist_ok=True)
    wanted = {part: int(workers or 0) for part, _, workers in (word.partition(":") for word in arguments.parts)}
    processes = {part: Process(target=run, args=(part, workers, arguments)) for part, workers in wanted.items()}
    for process in processes.values():
        process.start()
    merged = models.load(arguments.start)
    for part, process in processes.items():
        process.join()
        if part in PARTS and not process.exitcode:
            setattr(merged, part, getattr(models.load(arguments.folder / f"{part}.safetensors"), part))
    weights.save(merged, arguments.folder / "lite.safetensors")
    sys.exit(any(process.exitcode for process in processes.values()))
