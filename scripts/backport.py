"""Copy the package, scripts and tests in a form that Python 3.12 runs, as rented GPU machines often need.

python scripts/backport.py FOLDER
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
FUTURE = 'lint.isort.required-imports=["from __future__ import annotations"]'

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in ("vstape", "scripts", "tests"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    ruff, files = [sys.executable, "-m", "ruff"], ["--isolated", "--quiet", *map(str, folder.rglob("*.py"))]
    for path in folder.rglob("*.py"):
        source = path.read_text("utf-8")
        source = source.replace("os.process_cpu_count(", "os.cpu_count(")
        path.write_text(re.sub(r"(?m)^(\s*except )([\w.]+(?:, [\w.]+)+):", r"\1(\2):", source), "utf-8")
    subprocess.run(
        [*ruff, "check", "--target-version=py314", "--select=I002", "--fix", "--config", FUTURE, *files], check=True
    )
