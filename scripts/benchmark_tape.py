"""What the yardstick does not show about the default model: its analysis, real dropouts, references and harm."""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np
import vapoursynth as vs
from bench import SHARED, clips, floats, levels, load, median, psnr, spotless, tapes, to_array, to_clip
from harm import LIMIT
from scipy import ndimage
from torch import stack
from yardstick import FOOTAGE, SUITE, cases

from vstape.simulate.tape.playback import Tape

SIZE = 720, 480


def analysis() -> None:
    found, truth, used = [], [], []
    for kind in ("paper", "vhs", "interlaced"):
        for clip, _, severity in cases(kind, [FOOTAGE / f"{name}.mp4" for name in SUITE[kind]]):
            for frame, level in zip(clip.tape.Analyze().frames(), severity, strict=True):
                found.append(frame.props["TapeClean"] == 1)
                truth.append(level == 0)
                used += list(severity[np.atleast_1d(frame.props.get("TapeReferences", [])).astype(int)] == 0)
    f1 = 2 * np.sum(np.array(found) & truth) / (sum(found) + sum(truth))
    print(f"clean frames: F1 {f1:.3f}; references that are truly clean: {np.mean(used):.1%}")


def dropouts() -> None:
    """Real dropouts and creases, recorded over black and laid on the luma of test clips in lighten mode."""
    overlay = load(SHARED / "footage" / "real" / "tape" / "vhs_dropouts_on_black.mp4", 170, *SIZE)[:, 0]
    scores = defaultdict(list)
    for i, path in enumerate(clips()[1::4]):
        truth = to_array(to_clip(load(path, 12, *SIZE)))
        worn = truth.copy()
        # The passages around the recording's two creases.
        worn[:, 0] = np.maximum(worn[:, 0], overlay[(8, 141)[i % 2] :][:12])
        clip = to_clip(worn)
        peers = {
            f"{peer.__name__} {radius}": partial(peer, radius=radius)
            for peer in (median, spotless)
            for radius in (1, 2, 3)
        }
        hit = worn[:, 0] - truth[:, 0] > 24
        struck = hit.sum((1, 2)) > 20
        for name, apply in ({"no filter": lambda clip: clip, "Restore": vs.core.tape.Restore} | peers).items():
            result = to_array(apply(clip))[:, 0]
            scores[name].append(
                (psnr(result, truth[:, 0])[struck].mean(), psnr(result[hit][None], truth[:, 0][hit][None])[0])
            )
    means = {name: np.mean(values, 0) for name, values in scores.items()}
    means["best classical"] = np.max([means.pop(name) for name in peers], 0)
    for name, (whole, marked) in means.items():
        print(f"real dropouts, {name}: {whole:.1f} dB over damaged frames, {marked:.1f} dB on the damaged pixels")


def creases() -> None:
    """tapes.py's creases on progressive clips."""
    suite = []
    for seed, path in enumerate(clips()[1::4]):
        truth, light = tapes.recorded(load(path, tapes.COUNT, *SIZE)), tapes._rolling(seed)
        worn = truth.copy()
        worn[:, 0] += (235 - worn[:, 0]) * light + np.random.default_rng(seed).normal(0, 1, light.shape)
        suite.append((to_clip(worn), to_array(to_clip(truth)), light > 0.2))
    print(f"progressive creases: {tapes.measure('core.tape.Restore(clip)', suite)['left']:.2f} of the error is left")


def margins() -> None:
    """tapes.py's everyday and worn tapes, on clips that it does not use for either."""
    used = tapes.SUITE["everyday"] + tapes.SUITE["worn"]
    others = [path for path in clips() if path.stem not in used]
    for first, kind in enumerate(("everyday", "worn")):
        suite = list(tapes.cases(kind, others[first::2]))
        own, *peers = (tapes.measure(f"{name}(clip)", suite) for name in ("core.tape.Restore", "degrain", "spotless"))
        gains = (f"{key} {value:.1f} ({value - max(peer[key] for peer in peers):+.1f})" for key, value in own.items())
        print(f"{kind}, {len(suite)} other clips, and over the better of degrain and spotless:", ", ".join(gains))


def bursts() -> None:
    """The middle three frames of a simulated burst of nine."""
    scores = defaultdict(list)
    for seed, path in enumerate(clips()[::2]):
        truth = to_array(to_clip(load(path, 15, *SIZE)))
        tape, worn = Tape(7000 + seed, interlaced=False), floats(truth)
        struck = (number for number in range(10_000) if tape.play(worn[0, :, :8, :8], number).severity)
        worn[3:12] = stack(
            [tape.play(picture, number).picture for picture, number in zip(worn[3:12], struck, strict=False)]
        )
        for count in (None, 0):
            result = to_array(to_clip(levels(worn)).tape.Restore(references=count)[6:9])
            scores[count].append(psnr(result[:, 0], truth[6:9, 0]).mean())
    print(
        f"inside long bursts: {np.mean(scores[None]):.1f} dB by default, {np.mean(scores[0]):.1f} dB with references=0"
    )


def sound() -> None:
    """harm.py's measure, on every test clip as tape would record it with no faults."""
    worst = []
    for path in clips():
        truth = tapes.recorded(tapes.woven(load(path, 16, *SIZE)))
        clip = to_clip(truth + np.random.default_rng(0).normal(0, 1, truth.shape), True)
        errors = np.square(to_array(clip.tape.Restore()) - to_array(to_clip(truth)))[:, 0]
        fields = np.concatenate([errors[:, 0::2], errors[:, 1::2]])
        worst += list(ndimage.uniform_filter(fields, (1, 8, 16)).max((1, 2)) ** 0.5)
    print(
        f"sound clips: {np.sum(np.array(worst) > LIMIT)} of {len(worst)} fields harmed, the worst by {max(worst):.0f}"
    )


def harm() -> None:
    flicker, drift = defaultdict(list), []
    for kind in SUITE:
        for clip, truth, _ in cases(kind, [FOOTAGE / f"{name}.mp4" for name in SUITE[kind][:2]]):
            for name, apply in (("SpotLess", spotless), ("Restore", vs.core.tape.Restore)):
                error = (to_array(apply(clip)) - truth)[:, 0]
                flicker[kind, name].append(np.sqrt(np.mean(np.diff(error, axis=0) ** 2)))
            drift.append(error.mean())
        print(
            f"frame-to-frame error, {kind}:",
            ", ".join(f"{name} {np.mean(flicker[kind, name]):.2f}" for name in ("Restore", "SpotLess")),
        )
    worst, clean = np.abs(drift).max(), np.abs(drift[-2:]).max()
    print(f"mean level: off by at most {worst:.2f} of a step in a clip, {clean:.2f} in a clean one")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (analysis, dropouts, creases, margins, bursts, sound, harm)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
