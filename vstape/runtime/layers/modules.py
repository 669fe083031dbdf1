"""The layers of the small networks. Torch trains, exports and runs them on GPUs, and kernels run them on a CPU.

The kernels make one pass over memory for a convolution, the sum that follows it and the ReLU. Once they are packed,
layers also take and give arrays, which hold the interpreter lock for less time than tensors do.
"""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from vstape.runtime.layers import direct, winograd
from vstape.runtime.layers.products import panels
from vstape.runtime.simd import LANES

type Values = Any
"""A tensor, or an array among packed layers."""

_NOTHING = np.empty((0, 0, 0, 0), np.float32)


def _cells(x: NDArray | None) -> NDArray:
    return _NOTHING if x is None else np.ascontiguousarray(x.transpose(0, 2, 3, 1))


def _floor(relu: bool) -> float:
    return 0.0 if relu else -np.inf


def rectified(x: Values) -> Values:
    return x.relu() if isinstance(x, Tensor) else np.maximum(x, 0)


def joined(parts: list[Values]) -> Values:
    """Their channels, one after another."""
    return torch.cat(parts, 1) if isinstance(parts[0], Tensor) else np.concatenate(parts, 1)


def merged(fine: Values, coarse: Values, relu: bool = False) -> Values:
    """The sum of two (n, channel, y, x) pictures, with `coarse` enlarged. It may overwrite `fine`."""
    if not isinstance(fine, Tensor):
        if fine.shape[1] % LANES:
            return merged(torch.from_numpy(fine), torch.from_numpy(coarse), relu).numpy()
        return direct.merge(_cells(fine), _cells(coarse), _floor(relu)).transpose(0, 3, 1, 2)
    scale = [int(full // side) for side, full in zip(coarse.shape[2:], fine.shape[2:], strict=True)]
    both = F.interpolate(coarse, scale_factor=scale).add_(fine)
    return both.relu_() if relu else both


def running_mean(x: Values, down: int = 0, across: int = 0) -> Values:
    """Over so many cells each way, along one axis."""
    if isinstance(x, Tensor):
        return F.avg_pool2d(x, (2 * down + 1, 2 * across + 1), 1, (down, across), count_include_pad=False)
    count, height, width, _ = (cells := _cells(x)).shape
    lines = cells.reshape(count, height, -1) if down else cells.reshape(count * height, width, -1)
    return direct.running_mean(lines, down + across).reshape(cells.shape).transpose(0, 3, 1, 2)


def mean_line(x: Values) -> Values:
    """Of (..., line, channel)."""
    return x.mean(-2, keepdim=True) if isinstance(x, Tensor) else np.add.reduce(x, -2, keepdims=True) / x.shape[-2]


class Packed:
    """(row, column, input, output) weights, laid out for the kernels.

    Args:
        steps: The stride, padding and dilation, each down and across.
    """

    def __init__(self, weights: NDArray, bias: NDArray, steps: Any = ((1, 1), (0, 0), (1, 1))) -> None:
        self._outputs, self._shape = len(bias), np.array([weights.shape[:2], *steps])
        self._bias = np.pad(bias, (0, -len(bias) % LANES))
        weights = np.pad(weights, [(0, 0)] * 3 + [(0, -len(bias) % LANES)])
        reach = int(self._shape[-1, 0])
        square = self._shape.T.tolist() == [[3, 1, reach, reach]] * 2 and not weights.shape[2] % LANES
        self._reach = reach if square else 0
        self._matrices = panels(winograd.transformed(weights) if square else weights.reshape(1, -1, len(self._bias)))

    def __call__(self, source: NDArray, skip: NDArray, relu: bool) -> NDArray:
        """From (n, y, x, channel), in any layout."""
        if skip.size and (spare := len(self._bias) - self._outputs):
            skip = np.pad(skip, [(0, 0)] * 3 + [(0, spare)])
        if self._reach:
            source = np.ascontiguousarray(source)
            out = winograd.convolve(source, self._matrices, self._bias, self._reach, skip, _floor(relu))
        else:
            planes = source[:, None] if source.flags.c_contiguous else source.transpose(0, 3, 1, 2)[..., None]
            planes = np.ascontiguousarray(planes)
            out = direct.convolve(planes, self._matrices, self._bias, self._shape, skip, _floor(relu))
        return out[..., : self._outputs]


class Layer(nn.Module):
    """A layer that can add a `skip` to its result, and then apply a ReLU."""

    packed: Packed | None = None

    def pack(self) -> None:
        """Use the kernels from now on. The weights must not change."""
        raise NotImplementedError

    def _by_torch(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _by_kernel(self, packed: Packed, x: NDArray, skip: NDArray | None, relu: bool) -> NDArray:
        raise NotImplementedError

    def forward(self, x: Values, skip: Values = None, relu: bool = False) -> Values:
        if not self.packed:
            x = self._by_torch(x) if skip is None else self._by_torch(x).add_(skip)
            return x.relu_() if relu else x
        if not isinstance(x, Tensor):
            return self._by_kernel(self.packed, x, skip, relu)
        return torch.from_numpy(self._by_kernel(self.packed, x.numpy(), None if skip is None else skip.numpy(), relu))

    def quickest(self, x: Tensor) -> Values:
        """A tensor in the form that this layer and those after it take fastest."""
        return x.numpy() if self.packed else x


class Convolution(Layer, nn.Conv2d):
    """With `gain`, the input is multiplied by that first. For a 1x1 filter, a skip may have one column."""

    def __init__(self, *arguments: Any, gain: float = 1, **options: Any) -> None:
        nn.Conv2d.__init__(self, *arguments, **options)
        self.gain = gain

    def pack(self) -> None:
        assert self.bias is not None
        weights = self.weight.numpy(force=True).transpose(2, 3, 1, 0) * self.gain
        self.packed = Packed(weights, self.bias.numpy(force=True), (self.stride, self.padding, self.dilation))

    def _by_torch(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        return nn.Conv2d.forward(self, x if self.gain == 1 else x * self.gain)

    def _by_kernel(self, packed: Packed, x: NDArray, skip: NDArray | None, relu: bool) -> NDArray:
        return packed(x.transpose(0, 2, 3, 1), _cells(skip), relu).transpose(0, 3, 1, 2)


class Dense(Layer, nn.Linear):
    """A linear layer on (..., line, channel), whose skip may have one line.

    With a `reach`, it also sees the lines that far above and below.
    """

    def __init__(self, inputs: int, outputs: int, reach: int = 0) -> None:
        self.taps, self.reach = 3 if reach else 1, reach
        nn.Linear.__init__(self, self.taps * inputs, outputs)

    def pack(self) -> None:
        weights = self.weight.numpy(force=True).T.reshape(1, self.taps, -1, self.out_features)
        self.packed = Packed(weights, self.bias.numpy(force=True), ((1, 1), (0, self.reach), (1, self.reach or 1)))

    def _by_torch(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if not self.reach:
            return nn.Linear.forward(self, x)
        # As a convolution, this is four times as fast on AMD's processors as torch's matrix product.
        taps = self.weight.view(self.out_features, 1, self.taps, -1).permute(0, 3, 1, 2)
        lines = x.reshape(-1, 1, *x.shape[-2:]).permute(0, 3, 1, 2)
        near = F.conv2d(lines, taps, self.bias, padding=(0, self.reach), dilation=(1, self.reach))
        return near.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)

    def _by_kernel(self, packed: Packed, x: NDArray, skip: NDArray | None, relu: bool) -> NDArray:
        added = _NOTHING if skip is None else np.ascontiguousarray(skip.reshape(-1, 1, *skip.shape[-2:]))
        return packed(x.reshape(-1, 1, *x.shape[-2:]), added, relu).reshape(*x.shape[:-1], -1)


class Norm(nn.LayerNorm):
    """Over the last axis."""

    def pack(self) -> None:
        self._terms = self.weight.numpy(force=True), self.bias.numpy(force=True), self.eps

    def forward(self, x: Values) -> Values:
        if isinstance(x, Tensor):
            return super().forward(x)
        return direct.normalised(np.ascontiguousarray(x).reshape(-1, x.shape[-1]), *self._terms).reshape(x.shape)


def pack(network: nn.Module) -> None:
    """Have a float32 network on the CPU use the kernels."""
    for layer in network.modules():
        if isinstance(layer, Layer | Norm):
            layer.pack()
