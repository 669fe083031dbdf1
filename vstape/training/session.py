"""Setting up a training run: the model, its task and its data."""

import math
from pathlib import Path
from typing import Any, cast

import torch

from vstape.errors import TapeError
from vstape.film.scratches.network import ScratchConfig, ScratchNet
from vstape.film.sprockets.network import SprocketNet
from vstape.runtime import weights
from vstape.runtime.devices import choose_devices, placed, training_dtype
from vstape.runtime.weights import Network
from vstape.tape import models
from vstape.tape.lite import Lite, LiteConfig
from vstape.tape.paper.model import SwinUNet
from vstape.training import paper, sprockets
from vstape.training.bends import SmootherTask, SteadierTask
from vstape.training.fill import FusionTask
from vstape.training.footage import media_files, paired_files, read
from vstape.training.inspector import InspectorTask
from vstape.training.loop import fit
from vstape.training.scratches import ScratchTask
from vstape.training.timing import AlignerTask

FRESH = {
    "lite": lambda: Lite(LiteConfig()),
    "paper": paper.pretrained,
    "scratches": lambda: ScratchNet(ScratchConfig()),
    "sprockets": sprockets.pretrained,
}
PARTS = {
    "aligner": AlignerTask,
    "smoother": SmootherTask,
    "steadier": SteadierTask,
    "inspector": InspectorTask,
    "fusion": FusionTask,
}
TASKS = {Lite: FusionTask, SwinUNet: paper.PaperTask, ScratchNet: ScratchTask, SprocketNet: sprockets.SprocketTask}
GPU_POOL, GPU_REUSE = 8, 4
"""A GPU learns faster than workers make examples, so it keeps more of them and draws each more often."""


def resume_file(output: Path) -> Path:
    return output.with_name(f"{output.name}.resume")


def train(
    footage: Path,
    output: Path,
    model: str = "lite",
    fresh: bool = False,
    part: str = "fusion",
    steps: int = 5000,
    rate: float | None = None,
    batch: int | None = None,
    seed: int = 0,
    device: str = "auto",
    workers: int = 0,
    minutes: float = math.inf,
) -> None:
    """Train, writing the weights to `output` as it goes. Running it again after an interruption resumes."""
    if fresh and model not in FRESH:
        raise TapeError(f"--fresh needs a kind of model, not a file; use one of {', '.join(FRESH)}")
    where, paired = choose_devices(device, exports=False)[0], (footage / "input" / "videos").is_dir()
    files = [] if paired else media_files(footage)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        network: Any = FRESH[model]() if fresh else models.load(model, ScratchNet, SprocketNet)
    if paired and not isinstance(network, SwinUNet):
        raise TapeError("only the paper's network trains on pairs; for this model, give the gt folder alone")
    network = placed(network, where, torch.float32).train().requires_grad_()

    kind: Any = PARTS[part] if isinstance(network, Lite) else TASKS[type(network)]
    rate = rate or (2e-5 if isinstance(network, SwinUNet) else 3e-3 if fresh else 5e-4)
    task = kind(network, read(files), rate, seed, training_dtype(where))
    task.batch = batch or task.batch
    if workers and where.type == "cuda":
        task.capacity, task.reuse = task.capacity * GPU_POOL, task.reuse * GPU_REUSE
    if isinstance(task, paper.PaperTask):
        task.use(paired_files(footage) if paired else [])
    fit(
        task,
        steps,
        resume_file(output),
        lambda trained: weights.save(cast(Network, trained), output),
        workers,
        60 * minutes,
    )
