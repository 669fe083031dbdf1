import threading
from types import SimpleNamespace

from vstape.runtime.cache import SharedCache
from vstape.tape.stages import kept


def test_a_taken_item_is_gone():
    cache = SharedCache(2)
    cache.put("a", 1)
    assert (cache.take("a"), cache.take("a"), "a" in cache) == (1, None, False)


def test_a_thread_that_would_wait_makes_a_later_frame():
    began, helped, made = threading.Event(), threading.Event(), []
    stages = SimpleNamespace(shared=SimpleNamespace(caches={}, in_flight=2, length=2))

    @kept(4)
    def stage(_, frame):
        began.set()
        helped.set() if frame else helped.wait(60)
        made.append(frame)
        return [frame]

    first = threading.Thread(target=stage, args=(stages, 0))
    first.start()
    began.wait()
    assert stage(stages, 0) == [0]
    first.join()
    assert sorted(made) == [0, 1]
