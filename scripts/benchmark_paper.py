"""The paper's network through the filter, beside the same network in eager float32 with nothing cached or skipped.

The weights are the synthetic ones of the test vectors, which cost the same as the real ones.
"""

import argparse
import resource
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from bench import clips, load, rate, stored, to_clip

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from vectors import synthetic_network

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("width", type=int)
    parser.add_argument("height", type=int)
    parser.add_argument("--windows", type=int, default=2)
    arguments = parser.parse_args()
    width, height, windows = arguments.width, arguments.height, arguments.windows

    network, clip = synthetic_network(), stored(to_clip(load(clips()[0], 5 * windows + 10, width, height)))
    analysis = stored(clip.tape.Analyze(clean=range(0, clip.num_frames, 3)))
    rates = {}
    with tempfile.TemporaryDirectory() as folder:
        torch.save(network.state_dict(), model := f"{folder}/checkpoint.pth")
        for stride in (1, 5):
            restored = clip.tape.Restore(analysis, model, stride=stride)
            # The first window fills the reference cache, as it would early in any real run.
            restored.get_frame(4)
            rates[stride] = rate(partial(restored.std.Trim, 5, length=stride * windows))
            del restored
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"peak memory: {peak:.1f} GB, with CLIP and the baseline's weights")

    window = torch.rand(1, 5, 3, -(-height // 16) * 16, -(-width // 16) * 16)
    with torch.inference_mode():
        start = time.perf_counter()
        network(window, [network.describe(frame) for frame in window.unbind(1)])
    baseline = time.perf_counter() - start
    print(f"{width}x{height}: baseline {baseline:.2f} s a frame")
    for stride, fps in rates.items():
        print(f"stride {stride}: {1 / fps:.2f} s a frame, {baseline * fps:.1f} times the baseline")
