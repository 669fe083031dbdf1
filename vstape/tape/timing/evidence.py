"""Measurements of how far each scan line is displaced. Each is often wrong; the aligner learns when."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vstape.tape.picture import Guide, Picture, in_slots, offsets
from vstape.tape.timing.correlation import REACH, SEGMENTS, correlate
from vstape.video import motion
from vstape.video.fields import weave
from vstape.video.warping import warp

GUIDES = 4
"""Two neighbours, then two references."""
TRACKS = 9
"""Estimates of a line's shift: from each guide, from each pair of guides, from each side's blanking, and zero."""
LAGS = (1, 2)
"""A line is also compared with the lines this far above it."""
CUES = 68


def _edges(luma: Tensor) -> Tensor:
    """Horizontal gradient, compressed so that one bright dropout cannot outvote a line."""
    padded = F.pad(luma, (2, 2), mode="replicate")
    gradient = (padded[..., 3:-1] - padded[..., 1:-3]).add_(padded[..., 4:] - padded[..., :-4], alpha=0.4)
    return gradient * gradient.abs().add_(0.05).rsqrt_()


def _vertex(around: Tensor) -> tuple[Tensor, Tensor]:
    """The position and curvature of the parabola through three samples."""
    left, middle, right = around.unbind(-1)
    curvature = (2 * middle - left - right).clamp(min=1e-4)
    return ((right - left) / (2 * curvature)).clamp(-1.5, 1.5), curvature


def _match(lines: Tensor, others: list[Tensor], bias: float) -> tuple[Tensor, Tensor]:
    """Correlate (h, w) lines with the same lines of n others.

    Returns:
        The best displacement, (n, h), and cues to its worth, (n, 7, h).
    """
    by_segment = torch.from_numpy(np.stack([correlate(lines.numpy(), other.numpy()) for other in others]))

    own, other = lines.norm(dim=-1), torch.stack([picture.norm(dim=-1) for picture in others])
    norm = (own * other + 0.05)[..., None]
    total = by_segment.sum(2) / norm
    moves = torch.arange(-REACH, REACH + 1, device=lines.device)
    best = (total - bias * moves.abs().sqrt())[..., 1:-1].argmax(-1, keepdim=True) + 1
    near = best + moves[REACH - 1 : REACH + 2]
    peak = total.gather(-1, near)
    fraction, curvature = _vertex(peak)
    rival = total.masked_fill((moves + REACH - best).abs() < 4, -1).amax(-1)

    # A displaced line moves as a whole. A slanted edge or a moving object moves only a part of it.
    fractions, curvatures = _vertex(
        by_segment.gather(-1, near[:, :, None].expand(-1, -1, SEGMENTS, -1)) / norm[..., None]
    )
    shares = F.normalize(curvatures, 1, -1)
    spread = (shares * (fractions - fraction[..., None]).abs()).sum(-1)
    height = peak[..., 1]
    cues = [(1.02 - height).clamp(min=0.01).log(), (height - rival) * 3, (height - total[..., REACH]) * 3]
    cues += [
        curvature.log() / 2 + 1,
        (spread + 0.02).log() / 2 + 1,
        shares.amax(-1) * 2,
        ((other + 0.1) / (own + 0.1)).log(),
    ]
    return best[..., 0] - REACH + fraction, torch.stack(cues, 1)


def _common_motion(across: Tensor, texture: Tensor) -> Tensor:
    """The horizontal flow that most of each row shares, and how far the row strays from it: (n, 2, rows, 1)."""
    across = across - (across - across.median(-1, keepdim=True).values).median(-2, keepdim=True).values
    common = across.median(-1, keepdim=True).values
    for _ in range(2):
        weights = F.normalize(texture / ((across - common).abs() + 0.3), 1, -1)
        common = (weights * across).sum(-1, keepdim=True)
    return torch.cat([common, (F.normalize(texture, 1, -1) * (across - common).abs()).sum(-1, keepdim=True)], 1)


def _blanking(luma: Tensor) -> tuple[Tensor, Tensor]:
    """Where each line's picture starts and ends against black, (2, h), and cues to their worth, (4, h)."""
    ends = F.pad(torch.stack([luma[:, :64], luma[:, -64:].flip(1)]), (3, 4))
    first = (ends > 0.09).byte().argmax(-1, keepdim=True).clamp(min=3)
    rise = ends.gather(-1, first + torch.arange(-3, 3, device=luma.device))
    level = rise[..., -1]
    position = first[..., 0] - (rise / level[..., None].clamp(min=0.09)).clamp(0, 1).sum(-1)
    cues = torch.cat([level.clamp(0, 1).sqrt() * 2, position.clamp(0, 3) / 2])
    return torch.stack([position[0], -position[1]]), cues


def gather(raw: Picture, current: Picture, guides: list[Guide | None], first: bool) -> Tensor:
    """Measure a frame's line shifts, as they would be before any correction.

    Args:
        raw: The frame as captured.
        current: The frame as corrected so far.
        guides: `GUIDES` of them, with None for those that the shot lacks.
        first: Whether lines may still be far out, so that only coarse motion can be trusted.

    Returns:
        (rows, height), for `split`.
    """
    luma, shifts = current.picture[0], current.shifts
    height, width = luma.shape
    slots = [slot for slot, guide in enumerate(guides) if guide]
    views = [guide.view for guide in guides if guide]
    own = _edges(luma)
    others = [own.roll(lag, 0) for lag in LAGS]
    tracks, exists = luma.new_zeros(2, TRACKS, height)
    guide_cues = luma.new_zeros(GUIDES, 11, height)

    if views:
        flow = current.flow_to(views, 16 if first else 4)
        # Warping a guide's edges instead would be quicker, but then the aligner bends the lines of a flash.
        others += [_edges(moved[0]) for moved in warp([view.picture[:1] for view in views], flow)]
        texture = F.adaptive_avg_pool2d(current.pyramid[2].abs(), (flow.shape[2], flow.shape[3]))
        texture = texture.repeat(len(views), 1, 1, 1) + 0.002
        common = motion.resize(_common_motion(flow[:, :1] * (width / 2), texture), (height // raw.fields, 1))
        along, stray = weave(common, raw.fields)[..., 0].unbind(1)
    found, cues = _match(own, others, 0.01 if first else 0.02)

    if views:
        times = offsets([guide for guide in guides if guide], luma)[:, None].expand(-1, height)
        measured = torch.stack([shifts + found[len(LAGS) :] - along, torch.ones_like(along), times], 1)
        tracks[:GUIDES], exists[:GUIDES], distances = in_slots(measured, slots, GUIDES).unbind(1)
        extra = [(stray + 0.05).log() / 2, times.sign(), times.abs().log(), torch.ones_like(stray)]
        guide_cues = in_slots(torch.cat([cues[len(LAGS) :], torch.stack(extra, 1)], 1), slots, GUIDES)
        # Steady motion grows with distance in time and a line's shift does not, so two guides separate them.
        a, b = distances[0::2], distances[1::2]
        apart = (a != b) & (a * b != 0)
        tracks[GUIDES:-3] = tracks[0:GUIDES:2].lerp(tracks[1:GUIDES:2], a / (a - b)).where(apart, 0)
        exists[GUIDES:-3] = apart
    tracks[-3:-1], border_cues = _blanking(raw.picture[0])
    exists[-3:].fill_(1)

    steps = found[: len(LAGS)] + torch.stack([shifts - shifts.roll(lag) for lag in LAGS])
    y = torch.arange(height, device=luma.device)
    general = [(-y / 30).exp(), ((y - height) / 10).exp(), (own.square().mean(1) + 1e-4).log() / 2 + 2]
    general += [(luma - luma.roll(1, 0)).abs().mean(1).add(0.002).log() + 4]
    general += [
        torch.full_like(shifts, first),
        torch.full_like(shifts, raw.fields - 1),
    ]  # `split` relies on this being last.
    parts = [cues[: len(LAGS)].flatten(0, 1), guide_cues.flatten(0, 1), border_cues, torch.stack(general)]
    return torch.cat([shifts[None], tracks, exists, steps, *parts])


def split(evidence: Tensor) -> tuple[Tensor, ...]:
    """A batch of evidence as the shifts so far, tracks, whether each exists, steps, whether each exists, and cues."""
    shifts, tracks, exists, steps, cues = evidence.split([1, TRACKS, TRACKS, len(LAGS), CUES], 1)
    # In an interlaced frame the line above is from another moment, and lining up with it would cancel a pan.
    progressive = 1 - cues[:, -1:]
    return shifts, tracks, exists, steps, torch.cat([progressive, torch.ones_like(progressive)], 1), cues
