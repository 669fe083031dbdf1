import os
import threading

import cv2
import pytest
import torch

from vstape.runtime.cache import SharedCache
from vstape.runtime.devices import choose_dtype
from vstape.runtime.throttle import Throttle


def test_bfloat16_is_never_emulated(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    assert choose_dtype("auto", torch.device("cpu")) == torch.float32


def test_a_cpu_with_bfloat16_still_uses_the_kernels(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.ops.mkldnn, "_is_mkldnn_bf16_supported", lambda: True)
    assert [choose_dtype("auto", torch.device("cpu"), each) for each in (False, True)] == [
        torch.bfloat16,
        torch.float32,
    ]


def test_opencv_gets_its_threads_back_when_the_last_frame_leaves():
    usual = cv2.getNumThreads()
    cv2.setNumThreads(3)
    with Throttle(1).enter():
        with Throttle(1).enter():
            pass
        inside = cv2.getNumThreads()
    after = cv2.getNumThreads()
    cv2.setNumThreads(usual)
    assert (inside, after) == (1, 3)


def test_work_is_shared_out_only_while_no_frame_is_being_made(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 2)
    throttle, done, together = Throttle(1), [], threading.Barrier(2, timeout=60)
    with throttle.enter():
        throttle.share([(done.append, [0])])
    throttle.share([(lambda _: together.wait(), range(2)), (done.append, [1])])
    assert done == [1]


def test_a_failure_leaves_the_throttle_and_the_cache_usable():
    throttle, cache = Throttle(1, heavy=True), SharedCache(1)
    with pytest.raises(ZeroDivisionError), throttle.enter():
        cache.get(0, lambda: 1 / 0)
    with throttle.enter():
        assert [cache.get(0, lambda n=n: n) for n in (2, 3)] == [2, 2]
