"""The synthetic weights and inputs behind the test vectors of the published checkpoint's function."""

import math
import zlib

import numpy as np
import torch

from vstape.tape.paper.model import PaperConfig, SwinUNet


def synthetic_network():
    network = SwinUNet(PaperConfig(published=True)).eval().requires_grad_(False)
    for name, parameter in network.named_parameters():
        noise = np.random.RandomState(zlib.crc32(name.encode())).standard_normal(parameter.shape)
        if name.endswith(("relative_position_bias_table", "pos_embedding")):
            value = noise
        elif noise.ndim > 1:
            value = noise / math.sqrt(noise[0].size)
        else:
            value = name.endswith("weight") + 0.1 * noise
        parameter.copy_(torch.from_numpy(value))
    return network


def inputs(case):
    size = 3, int(case["height"]), int(case["width"])
    return [
        torch.from_numpy(np.random.RandomState(int(case["seed"]) + i).random_sample((int(case[key]), *size))).float()
        for i, key in enumerate(("frames", "references"))
    ]


def error(network, case, device="cpu"):
    frames, references = (tensor.to(device) for tensor in inputs(case))
    with torch.inference_mode():
        output = network(frames[None], [network.describe(reference[None]) for reference in references])[0]
    expected = torch.from_numpy(case["output"])
    return float((output[..., ::3, ::3].cpu() - expected).norm() / expected.norm())
