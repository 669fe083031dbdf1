"""Train a packaged model again, on a GPU if there is one. Needs neither VapourSynth nor open_clip.

    python scripts/retrain.py FOOTAGE FOLDER             carries on from the packaged weights
    python scripts/retrain.py FOOTAGE FOLDER --fresh     starts from nothing

Each stage leaves a file in FOLDER. Run the same command again to resume.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from vstape.training.session import resume_file, train

# Part, steps and learning rate.
STAGES = {
    "lite": [("aligner", 34_000, 3e-3), ("steadier", 18_000, 3e-3), ("fusion", 120_000, 2e-3)],
    "scratches": [("whole", 23_000, 3e-3)],
    "sprockets": [("whole", 20_000, 4e-3)],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", choices=STAGES, default="lite")
    parser.add_argument("--fresh", action="store_true")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of steps")
    parser.add_argument("--seed", type=int, default=100, help="a seed not used before gives new examples")
    arguments = parser.parse_args()

    start, fresh = arguments.model, arguments.fresh
    for part, steps, rate in STAGES[arguments.model]:
        output = arguments.folder / f"{arguments.model}-{part}.safetensors"
        if not output.exists() or resume_file(output).exists():
            pace = rate if arguments.fresh else rate / 2
            train(
                arguments.footage,
                output,
                start,
                fresh,
                part,
                max(1, round(steps * arguments.scale)),
                pace,
                seed=arguments.seed,
            )
        start, fresh = str(output), False
    print(f"The new weights are in {start}")
