import numpy as np
import pytest
from support import damage, pan, to_clip, woven

from vstape.filters.survey import order_of, sample_numbers


def found(frames, flag):
    clip = to_clip(frames, _FieldBased=flag)
    return order_of([clip.get_frame(number) for number in sample_numbers(len(clip))])


@pytest.mark.parametrize("flag", range(3))
@pytest.mark.parametrize("order", range(3))
def test_the_picture_overrules_the_flag(order, flag):
    frames = woven(pan(24), order) if order else pan(12)
    assert found(damage(frames, [3, 7]) + np.random.default_rng(0).normal(0, 3, frames.shape), flag) == order


@pytest.mark.parametrize("flag", range(3))
@pytest.mark.parametrize("count", [1, 9])
def test_the_flag_holds_where_nothing_moves(count, flag):
    assert found(pan(count, speed=0), flag) == flag


@pytest.mark.parametrize("order", [1, 2])
def test_telecine_is_interlaced(order):
    assert found(woven(np.repeat(pan(12), [3, 2] * 6, 0), order), 0) == order
