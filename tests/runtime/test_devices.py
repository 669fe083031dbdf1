import pytest
import torch

from vstape.runtime.cache import SharedCache
from vstape.runtime.devices import choose_dtype
from vstape.runtime.throttle import Throttle


def test_bfloat16_is_never_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert choose_dtype("auto", torch.device("cpu")) == torch.float32


def test_a_failure_leaves_the_throttle_and_the_cache_usable():
    throttle, cache = Throttle(1, heavy=True), SharedCache(1)
    with pytest.raises(ZeroDivisionError), throttle.enter():
        cache.get(0, lambda: 1 / 0)
    with throttle.enter():
        assert [cache.get(0, lambda n=n: n) for n in (2, 3)] == [2, 2]
