"""The layers of the small networks. Torch trains, exports and runs them on GPUs, and kernels run them on a CPU.

The kernels make one pass over memory for a convolution, the sum that follows it and the ReLU.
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

_NOTHING = np.empty((0, 0, 0, 0), np.float32)


def on_kernels(x: Tensor) -> bool:
    """Whether this is a plain run on a CPU: no training, export or 16-bit type."""
    return torch.is_inference_mode_enabled() and x.is_cpu and x.dtype in (torch.float32, torch.int8)


def _array(x: Tensor | None) -> NDArray:
    return _NOTHING if x is None else np.ascontiguousarray(x.numpy().transpose(0, 2, 3, 1))


def _tensor(array: NDArray) -> Tensor:
    return torch.from_numpy(array.transpose(0, 3, 1, 2))


def _floor(relu: bool) -> float:
    return 0.0 if relu else -np.inf


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    scale = [1 if side == 1 else int(full // side) for side, full in zip(x.shape[2:], like.shape[2:], strict=True)]
    return x if scale == [1, 1] else F.interpolate(x, scale_factor=scale)


def merged(fine: Tensor, coarse: Tensor, relu: bool = False) -> Tensor:
    """The sum of two (n, channel, y, x) pictures, the second enlarged to the size of the first."""
    if on_kernels(fine) and not fine.shape[1] % LANES:
        return _tensor(direct.merge(_array(fine), _array(coarse), _floor(relu)))
    both = fine + _enlarged(coarse, fine)
    return both.relu_() if relu else both


def running_mean(x: Tensor, down: int = 0, across: int = 0) -> Tensor:
    """Over so many cells each way, along one axis."""
    if not on_kernels(x):
        return F.avg_pool2d(x, (2 * down + 1, 2 * across + 1), 1, (down, across), count_include_pad=False)
    count, height, width, _ = (array := _array(x)).shape
    lines = array.reshape(count, height, -1) if down else array.reshape(count * height, width, -1)
    return _tensor(direct.running_mean(lines, down + across).reshape(array.shape))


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


class Convolution(nn.Conv2d):
    """With `gain`, the input is multiplied by that first."""

    packed: Packed | None = None

    def __init__(self, *arguments: Any, gain: float = 1, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.gain = gain

    def pack(self) -> None:
        """Use the kernels from now on. The weights must not change."""
        assert self.bias is not None
        weights = self.weight.numpy(force=True).transpose(2, 3, 1, 0) * self.gain
        self.packed = Packed(weights, self.bias.numpy(force=True), (self.stride, self.padding, self.dilation))

    def forward(self, x: Tensor, skip: Tensor | None = None, relu: bool = False) -> Tensor:
        """Add `skip`, which for a 1x1 filter may have one column, and then apply a ReLU if asked."""
        if self.packed and on_kernels(x):
            return _tensor(self.packed(x.numpy().transpose(0, 2, 3, 1), _array(skip), relu))
        x = super().forward(x if self.gain == 1 else x.to(self.weight.dtype) * self.gain)
        x = x if skip is None else x.add_(skip)
        return x.relu_() if relu else x


class Dense(nn.Linear):
    """A linear layer on (..., line, channel). With a `reach`, it also sees the lines that far above and below."""

    packed: Packed | None = None

    def __init__(self, inputs: int, outputs: int, reach: int = 0) -> None:
        self.taps, self.reach = 3 if reach else 1, reach
        super().__init__(self.taps * inputs, outputs)

    def pack(self) -> None:
        weights = self.weight.numpy(force=True).T.reshape(1, self.taps, -1, self.out_features)
        self.packed = Packed(weights, self.bias.numpy(force=True), ((1, 1), (0, self.reach), (1, self.reach or 1)))

    def forward(self, x: Tensor, skip: Tensor | None = None, relu: bool = False) -> Tensor:
        """Add `skip`, which may have one line, and then apply a ReLU if asked."""
        if self.packed and on_kernels(x):
            source = x.numpy()
            added = _NOTHING if skip is None else np.ascontiguousarray(skip.numpy().reshape(-1, 1, *skip.shape[-2:]))
            out = self.packed(source.reshape(-1, 1, *source.shape[-2:]), added, relu)
            return torch.from_numpy(out.reshape(*source.shape[:-1], -1))
        if self.reach:
            # As a convolution, this is four times as fast on AMD's processors as torch's matrix product.
            taps = self.weight.view(self.out_features, 1, self.taps, -1).permute(0, 3, 1, 2)
            lines = x.reshape(-1, 1, *x.shape[-2:]).permute(0, 3, 1, 2)
            near = F.conv2d(lines, taps, self.bias, padding=(0, self.reach), dilation=(1, self.reach))
            x = near.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
        else:
            x = super().forward(x)
        x = x if skip is None else x + skip
        return x.relu() if relu else x


def pack(network: nn.Module) -> None:
    """Have a float32 network on the CPU use the kernels."""
    for layer in network.modules():
        if isinstance(layer, Convolution | Dense):
            layer.pack()
