import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import ROOT, SHARED
from vectors import error, synthetic_network

from vstape.runtime.devices import CPU, choose_dtype
from vstape.tape import models
from vstape.tape.paper.blocks import FusionBlock, _attend
from vstape.tape.paper.model import PaperConfig, SwinUNet

DATA = ROOT / "tests" / "data"
CASES = {path.name: path for folder in (SHARED / "checkpoint", DATA) for path in sorted(folder.glob("case-*.npz"))}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "any name"
    torch.save(synthetic_network().state_dict(), path)
    return models.load(path)


def test_tensors_are_those_of_the_checkpoint(published):
    rows = (line.split("\t") for line in (DATA / "tensors.tsv").read_text().splitlines()[1:])
    found = {name: ",".join(map(str, tensor.shape)) for name, tensor in published.state_dict().items()}
    assert found == {name: shape for name, shape, *_ in rows}


@pytest.mark.parametrize(
    "case",
    [name if path.parent == DATA else pytest.param(name, marks=pytest.mark.long) for name, path in CASES.items()],
)
@pytest.mark.parametrize(("dtype", "limit"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2)], ids=str)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_matches_the_authors_program(published, case, dtype, limit, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no CUDA GPU")
    if device == "cpu" and dtype not in (torch.float32, choose_dtype("auto", CPU)):
        pytest.skip("this processor only emulates bfloat16")
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        assert error(published.prepared(torch.device(device), dtype), np.load(CASES[case]), device) < limit


def slowly(block, frames, references):
    """Equations 1 to 5 for one window: frames is (T, 64, C) and references (D, 64, C)."""
    attention, pool = block.attn, block.attn.dim_reduction
    width = frames.shape[-1]
    heads = [slice(start, start + width // attention.heads) for start in range(0, width, width // attention.heads)]
    scale = (width / attention.heads) ** -0.5
    rows = [[(a // 8 - b // 8 + 7) * 15 + a % 8 - b % 8 + 7 for b in range(64)] for a in range(64)]
    bias = attention.relative_position_bias_table[torch.tensor(rows)]
    keys, values = attention.kv(block.norm_kv(references)).split(width, -1)
    results = []
    for frame in frames:
        query = attention.q(block.norm_q(frame))
        gathered = [
            torch.cat(
                [(query[:, h] @ k[:, h].T * scale + bias[..., i]).softmax(1) @ v[:, h] for i, h in enumerate(heads)], 1
            )
            + pool.pos_embedding
            for k, v in zip(keys, values, strict=True)
        ]
        q, k, v = (
            pool.q_proj(sum(gathered) / len(gathered)),
            pool.k_proj(torch.cat(gathered)),
            pool.v_proj(torch.cat(gathered)),
        )
        fused = pool.out_proj(torch.cat([(q[:, h] @ k[:, h].T * scale).softmax(1) @ v[:, h] for h in heads], 1))
        x = frame + attention.proj(F.gelu(fused))
        results.append(x + block.mlp(block.norm2(x)))
    return torch.stack(results)


@torch.no_grad()
def test_new_weights_follow_the_papers_equations():
    torch.manual_seed(0)
    block = FusionBlock(12, 3, shifted=False, published=False)
    block.attn.relative_position_bias_table.normal_()
    frames, references = torch.randn(3, 1, 16, 24, 12), torch.randn(2, 1, 16, 24, 12)
    result = torch.cat(list(block(dict(enumerate(frames)), list(references), {0, 1, 2}, None).values()))
    for y, x in itertools.product((0, 8), (0, 8, 16)):
        ours, *inputs = (
            each[:, y : y + 8, x : x + 8].flatten(1, 2) for each in (result, frames[:, 0], references[:, 0])
        )
        assert torch.allclose(ours, slowly(block, *inputs), atol=1e-5)


@pytest.mark.parametrize("published", [False, True])
@torch.no_grad()
@pytest.mark.long
def test_skipped_work_and_chunks_change_nothing(published):
    torch.manual_seed(1)
    network = SwinUNet(PaperConfig(8, 2, 12, 2, 2, published))
    window = torch.rand(2, 5, 3, 144, 176)
    references = [network.describe(torch.rand(2, 3, 144, 176)) for _ in range(3)]
    whole = network(window, references)
    network.chunk = 20_000
    for keep in ([2], [0], [4], [1, 2, 3]):
        assert torch.allclose(network(window, references, keep), whole[:, keep], atol=1e-5)


@pytest.mark.parametrize("score", [-200, 0, 200])
def test_bfloat16_attention_survives_any_score(score):
    q, k, v = torch.full((1, 4, 4), score / 2), torch.ones(1, 4, 4), torch.arange(16.0).view(1, 4, 4)
    with torch.inference_mode():
        attended = _attend(q.bfloat16(), k.bfloat16(), v.bfloat16(), 1)
    assert torch.allclose(attended.float(), v.mean(1), atol=0.1)
