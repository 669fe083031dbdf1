"""The kernels against torch, which trains the same layers."""

import numpy as np
import pytest
import torch

from vstape.film.scratches.network import INPUTS, ScratchConfig, ScratchNet
from vstape.runtime.layers.modules import Convolution, Dense, Norm, mean_line, merged, running_mean
from vstape.runtime.runner import ready

FILTERS = [
    (1, 1, 0, 1),
    (3, 1, 1, 1),
    (3, 1, 2, 2),
    (3, 1, 4, 4),
    (2, 2, 0, 1),
    (4, 2, 1, 1),
    ((4, 1), (4, 1), 0, 1),
    ((5, 3), 1, (2, 1), 1),
]


def agree(function, *inputs, **options):
    quick = ready(function) if isinstance(function, torch.nn.Module) else function
    found = quick(*(None if x is None else x.clone().numpy() for x in inputs), **options)
    np.testing.assert_allclose(found, function(*inputs, **options).detach(), atol=2e-4, rtol=1e-4)


def picture(rng, channels, least=4):
    count, height, width = rng.integers((1, least, least), (3, 22, 40))
    layout = torch.channels_last if rng.random() < 0.7 else torch.contiguous_format
    return torch.randn(count, channels, height, width).contiguous(memory_format=layout)


@pytest.mark.parametrize("shape", FILTERS, ids=str)
def test_a_convolution_of_any_size_matches(shape):
    rng = np.random.default_rng(torch.manual_seed(0).initial_seed())
    for _ in range(20):
        inputs, outputs = rng.choice([1, 5, 8, 16, 24, 40], 2).tolist()
        layer, x = Convolution(inputs, outputs, *shape), picture(rng, inputs)
        agree(layer, x, torch.randn_like(layer(x)) if rng.random() < 0.5 else None, relu=rng.random() < 0.5)


def test_bytes_are_scaled_and_a_skip_may_have_one_column():
    torch.manual_seed(0)
    cells = torch.randint(-127, 128, (2, 5, 13, 12), dtype=torch.int8).movedim(3, 1)
    agree(Convolution(12, 16, 1, gain=1 / 32), cells, torch.randn(2, 16, 5, 1), relu=True)


@pytest.mark.parametrize("reach", [0, 1, 30])
@pytest.mark.parametrize("lead", [(), (2,), (2, 3)])
def test_a_dense_layer_matches(reach, lead):
    torch.manual_seed(0)
    for lines, outputs in ((1, 8), (25, 3), (70, 24)):
        layer, x = Dense(10, outputs, reach), torch.randn(*lead, 10, lines).mT
        for skip in (None, torch.randn(*lead, 1, outputs), torch.randn(*lead, lines, outputs)):
            agree(layer, x, skip, relu=skip is None)


@pytest.mark.parametrize("scale", [(1, 4), (2, 2), (4, 1)])
@pytest.mark.parametrize("channels", [5, 24])
def test_merging_matches(scale, channels):
    coarse = picture(np.random.default_rng(torch.manual_seed(0).initial_seed()), channels)
    fine = torch.randn(*coarse.shape[:2], *np.multiply(coarse.shape[2:], scale))
    agree(merged, fine, coarse, relu=channels > 5)


@pytest.mark.parametrize("reach", [{"down": 3}, {"down": 30}, {"across": 7}])
def test_running_means_match(reach):
    agree(running_mean, picture(np.random.default_rng(torch.manual_seed(0).initial_seed()), 16), **reach)


@pytest.mark.parametrize("size", [1, 3])
def test_a_relu_does_not_hide_an_overflow(size):
    layer = ready(Convolution(8, 8, size, padding=size // 2))
    assert layer(torch.full((1, 8, 4, 4), torch.nan), relu=True).isnan().all()


def test_a_network_of_odd_widths_matches():
    torch.manual_seed(0)
    network, planes = ScratchNet(ScratchConfig(fine=11, coarse=20)), torch.randn(1, INPUTS, 24, 40)
    torch.testing.assert_close(ready(network)(planes), network(planes), atol=2e-4, rtol=1e-4)


def test_normalising_matches():
    torch.manual_seed(0)
    layer = Norm(20)
    for parameter in layer.parameters():
        parameter.data.normal_()
    agree(layer, 5 + torch.randn(2, 20, 7).mT)
    agree(mean_line, torch.randn(2, 7, 20))
