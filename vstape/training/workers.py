"""Making examples in other processes, without which a GPU would wait for one core."""

import copy
import pickle
import queue
import signal
import traceback
from itertools import count
from multiprocessing.queues import Queue
from typing import Any

import cv2
import torch
import torch.multiprocessing
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from vstape.errors import TapeError
from vstape.runtime.devices import CPU, training_dtype
from vstape.simulate.randomness import RandomGenerator

WAITING = 8
"""Clips' worth of examples that each worker may be ahead."""
PATIENCE = 5
"""Seconds between checks that the workers are alive."""


def _work(task: Any, name: tuple[int, ...], made: Queue) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(0)
    try:
        with torch.no_grad():
            for turn in count():
                examples = task.examples(RandomGenerator(type(task).__name__, task.seed, *name, turn))
                # As bytes, because torch would open a file for each tensor.
                made.put(pickle.dumps([torch.stack(parts) for parts in zip(*examples, strict=True)]))
    except Exception:
        made.put(pickle.dumps(traceback.format_exc()))


class Workers:
    def __init__(self, task: Any, number: int, step: int) -> None:
        maker = copy.copy(task)
        maker.model, maker.device, maker.dtype = (
            copy.deepcopy(task.model).cpu().share_memory(),
            CPU,
            training_dtype(CPU),
        )
        self._model = maker.model
        self._made: Queue[bytes] = torch.multiprocessing.Queue(WAITING * number)
        self._processes = [
            torch.multiprocessing.Process(target=_work, args=(maker, (step, index), self._made), daemon=True)
            for index in range(number)
        ]
        for process in self._processes:
            process.start()

    def follow(self, model: nn.Module) -> None:
        """Make further examples with these weights."""
        self._model.load_state_dict(model.state_dict())

    def ready(self) -> bool:
        return not self._made.empty()

    def take(self, device: torch.device) -> list[tuple[Tensor, ...]]:
        parts = None
        while parts is None:
            try:
                parts = pickle.loads(self._made.get(timeout=PATIENCE))
            except queue.Empty:
                if not all(process.is_alive() for process in self._processes):
                    raise TapeError("a worker died, perhaps for lack of memory; use fewer workers") from None
        if isinstance(parts, str):
            raise TapeError(f"a worker failed while making examples:\n{parts}")
        return list(zip(*(part.to(device) for part in parts), strict=True))

    def stop(self) -> None:
        for process in self._processes:
            process.terminate()
