import random

import pytest
import torch

from vstape.errors import TapeError
from vstape.video.tiles import explaining_memory, tiled


@pytest.mark.parametrize("seed", range(30))
def test_tiles_cover_a_picture_exactly_once(seed):
    rng = random.Random(seed)
    picture, tile = torch.rand(16 * rng.randint(1, 50), 8 * rng.randint(1, 100)), rng.randint(128, 500)

    def run(rows, columns):
        assert max(picture[rows, columns].shape) <= tile
        return picture[rows, columns]

    assert torch.allclose(tiled(run, *picture.shape, tile), picture, atol=1e-6)


def test_running_out_of_gpu_memory_names_a_tile(monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (10**9, 10**10))
    for name in ("memory_reserved", "memory_allocated"):
        monkeypatch.setattr(torch.cuda, name, lambda _: 0)
    with pytest.raises(TapeError, match="use tile=448"), explaining_memory(torch.device("cuda", 0), 1920, 3000):
        raise torch.OutOfMemoryError
