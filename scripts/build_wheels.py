"""Build a wheel for every platform into dist/, from any of them. Needs only uv."""

import os
import subprocess
from pathlib import Path

for target in ("linux-x86_64", "linux-arm64", "windows-x86_64", "darwin-arm64"):
    subprocess.run(
        ["uv", "build", "--wheel"],
        check=True,
        cwd=Path(__file__).parents[1],
        env=os.environ | {"VSTAPE_TARGET": target},
    )
