"""Moving pictures along a flow."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor


def warp(pictures: Sequence[Tensor] | Tensor, flow: Tensor, cubic: bool = False, fade: bool = False) -> Tensor:
    """Read each (channels, height, width) picture where its flow points.

    Args:
        flow: One for each picture, or one for each of its two fields. It may be on a coarser grid. Its unit is half
            the picture's size, so one flow suits every scale.
        fade: Read zero beyond the edges, where otherwise they repeat.
    """
    fields, (channels, height, width) = len(flow) // len(pictures), pictures[0].shape
    size, result = (width, height // fields), np.empty((len(pictures), channels, height, width), np.float32)
    moves = (flow * flow.new_tensor(size)[:, None, None] / 2).contiguous().numpy()
    kernel = (cv2.INTER_CUBIC if cubic else cv2.INTER_LINEAR) | cv2.WARP_RELATIVE_MAP
    border = cv2.BORDER_CONSTANT if fade else cv2.BORDER_REPLICATE
    across, down = np.empty((2, *size[::-1]), np.float32)
    for number, picture in enumerate(pictures.numpy() if isinstance(pictures, Tensor) else map(Tensor.numpy, pictures)):
        for field in range(fields):
            for move, enlarged in zip(moves[number * fields + field], (across, down), strict=True):
                cv2.resize(move, size, enlarged)
            for plane, target in zip(picture[:, field::fields], result[number, :, field::fields], strict=True):
                cv2.remap(plane, across, down, kernel, target, border)
    return torch.from_numpy(result)
